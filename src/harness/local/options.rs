//! What the builder hands to the launcher of each distribution.

use std::path::PathBuf;
use std::time::Duration;

use crate::harness::{Distribution, Observer, Simulation};

/// What the caller has chosen. The builder's method of the same name documents each field.
#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub(super) distribution: Distribution,
    pub(super) version: Option<String>,
    pub(super) bin_dir: Option<PathBuf>,
    pub(super) simulation: Option<Simulation>,
    pub(super) stock_rate_limits: bool,
    pub(super) certificate_lifetime: Option<Duration>,
    pub(super) apiserver_args: Vec<String>,
    pub(super) controller_manager_args: Vec<String>,
    pub(super) observer: Observer,
}
