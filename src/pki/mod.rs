//! Keys, requests and certificates.

pub(crate) mod authority;
