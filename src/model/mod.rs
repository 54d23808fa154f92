//! The vocabulary that every other module shares. It imports none of them.

mod version;

pub(crate) use version::Minor;
