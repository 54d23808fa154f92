//! What a caller may choose about a run, and the defaults.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::cluster::Limits;
use crate::model::{Profile, ProfileOptions};
use crate::pki::Keys;
use crate::plan::Policy;

/// API calls a second on a cluster that csrprobe started.
const THROWAWAY_QPS: f64 = 2000.0;

/// How a run is to go.
#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub(crate) policy: Policy,
    /// How long a request must go unanswered before it can be a stall. `None` picks a default.
    pub(crate) stall_after: Option<Duration>,
    /// Whether csrprobe set up every controller in the cluster, and so knows that each is prompt.
    pub(crate) controllers_are_known: bool,
    /// API calls a second. `None` is gentle on someone's cluster, and fast on a throwaway one.
    pub(crate) qps: Option<f64>,
    pub(crate) concurrency: usize,
    /// The distribution to record, in place of the one that is detected.
    pub(crate) distribution: Option<String>,
    /// The ConfigMaps that tell distributions apart, as `namespace/name`.
    pub(crate) config_maps: Vec<String>,
    pub(crate) profile: ProfileInputs,
    pub(crate) keys: Arc<Keys>,
}

/// What `signer` or `approver` was given. For `run` it is empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProfileInputs {
    /// The part that goes into the report. The other fields may be private.
    pub(crate) options: Option<ProfileOptions>,
    /// The certificates of `--ca`.
    pub(crate) authorities: Option<Vec<Vec<u8>>>,
    pub(crate) annotations: BTreeMap<String, String>,
    /// The real node to act as.
    pub(crate) node: Option<String>,
}

impl ProfileInputs {
    pub(super) fn name(&self) -> Option<Profile> {
        self.options.as_ref().map(|options| options.name)
    }
}

impl Options {
    pub(crate) const STALL_AFTER: std::ops::RangeInclusive<Duration> =
        Duration::from_millis(100)..=Duration::from_secs(3600);

    /// Controls prove a stall, so the deadline can be short where every controller is known.
    /// Elsewhere it must allow for a slow controller that has not been seen to answer yet.
    pub(super) fn stall_after(&self) -> Duration {
        let seconds = if self.controllers_are_known { 1 } else { 10 };
        self.stall_after.unwrap_or(Duration::from_secs(seconds))
    }

    pub(super) fn limits(&self) -> Limits {
        let qps = self.qps.or(self.policy.throwaway.then_some(THROWAWAY_QPS));
        Limits {
            qps: qps.unwrap_or(Limits::default().qps),
            concurrency: self.concurrency,
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            policy: Policy::default(),
            stall_after: None,
            controllers_are_known: false,
            qps: None,
            concurrency: Limits::default().concurrency,
            distribution: None,
            config_maps: Vec::new(),
            profile: ProfileInputs::default(),
            keys: Arc::default(),
        }
    }
}
