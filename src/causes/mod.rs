//! The words for a cause. Rust decides, and `cases/causes/` describes.
//!
//! A command gathers the typed [`Facts`] of a [`Topic`], and asks the [`Causes`] for words. Where
//! a verdict depends on which cause it is, Rust picks the cause from an enum and the case file
//! only words it. Elsewhere the case file's `when` picks among the causes.

mod cause;
mod entry;
mod facts;
mod library;
pub(crate) mod reference;
mod schema;
mod text;
pub(crate) mod topics;

pub(crate) use cause::Cause;
pub(crate) use entry::{Entry, Weight};
pub(crate) use facts::{Facts, LifetimeDirection, Span, Version};
pub(crate) use library::{CauseFile, Causes};
pub(crate) use schema::check_fix_of_rule;
pub(crate) use text::{Phrases, Text};

#[cfg(test)]
pub(crate) mod tests;
