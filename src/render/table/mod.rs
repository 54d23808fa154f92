//! The compatibility table, with a module for each format.

pub(crate) mod badge;
pub(crate) mod brief;
pub(crate) mod csv;
pub(crate) mod html;
pub(crate) mod json;
pub(crate) mod markdown;
mod templates;
