//! All traffic to an API server.

pub(crate) mod connection;
