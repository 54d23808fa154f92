//! All traffic to an API server.

pub(crate) mod admin;
pub(crate) mod connection;
