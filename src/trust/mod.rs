//! Whether the certificates that are in use are trusted, and until when. Pure.
//!
//! A *link* is one party that verifies another's certificate against some CAs. `links` makes them
//! from what was read, `judge` says how each fares, and `rotation` how it would fare with other CAs.

mod assess;
mod file_links;
mod judge;
mod link;
mod links;
mod lookup;
mod rotation;

pub(crate) use assess::{Details, Options, TrustReport, assess, refusal};
pub(crate) use judge::{Judged, State};
pub(crate) use rotation::Rotation;

#[cfg(test)]
mod tests;
