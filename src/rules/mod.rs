//! The rule language: properties of a request and a range of versions, mapped to expected facts;
//! and facts, mapped to causes.

mod cause;
mod distribution;
mod expect;
mod pattern;
mod rule;
mod values;
mod when;

pub(crate) use cause::{Entry, Facts, Phrases, Text, Weight};
pub(crate) use distribution::{Distribution, config_maps, detect};
pub(crate) use expect::{Expect, Lifetime, Trust};
pub(crate) use rule::{Field, Grade, MatchingRules, NEWEST, OLDEST, Rule, Scope};
pub(crate) use values::{Range, Seconds, WordOr};

#[cfg(test)]
mod tests;
