//! The rule language: properties of a request and a range of versions, mapped to what is
//! expected of its result.

mod distribution;
mod expect;
mod pattern;
mod rule;
mod stock_path;
mod values;
mod when;

pub(crate) use distribution::{Distribution, config_maps, detect};
pub(crate) use expect::{Expect, Lifetime, Trust};
pub(crate) use pattern::{any_matches, matches};
pub(crate) use rule::{Field, Grade, MatchingRules, NEWEST, OLDEST, Rule, Scope};
pub(crate) use stock_path::StockPath;
pub(crate) use values::{Range, Seconds, WordOr};
pub(crate) use when::When;

#[cfg(test)]
mod tests;
