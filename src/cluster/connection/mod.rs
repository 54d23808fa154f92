//! Kubeconfigs, credentials and transport.
