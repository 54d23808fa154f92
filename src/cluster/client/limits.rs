//! What all the calls to one server share: the limits on their rate, and the record of their
//! failures, by which a server that keeps failing counts as lost.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::cluster::ApiError;

/// Calls that were not sent within the last this long may be caught up on at once.
const BURST: Duration = Duration::from_millis(100);

/// How hard the API server may be worked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) qps: f64,
    pub(crate) concurrency: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            qps: 200.0,
            concurrency: 16,
        }
    }
}

pub(super) struct RateLimiter {
    interval: Duration,
    /// When the next call may be sent.
    next: Mutex<Instant>,
    in_flight: Semaphore,
}

impl RateLimiter {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            interval: Duration::from_secs_f64(1.0 / limits.qps),
            next: Mutex::new(Instant::now()),
            in_flight: Semaphore::new(limits.concurrency),
        }
    }

    /// Waits until a call may be sent. The call counts as in flight until the permit is dropped.
    ///
    /// Each call books the next free time, and moves that on by one interval. At 200 calls a
    /// second, calls that arrive together after a quiet spell get 20 times that have already passed
    /// (the [`BURST`]), and the rest go out 5 ms apart.
    pub(super) async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        let permit = self.in_flight.acquire().await.ok();
        let due = {
            let mut next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
            let now = Instant::now();
            let due = (*next).max(now.checked_sub(BURST).unwrap_or(now));
            *next = due + self.interval;
            due
        };
        if due > Instant::now() {
            sleep_until(due).await;
        }
        permit
    }

    /// Delays every call, because the server has said that it is overloaded.
    pub(super) fn hold(&self, pause: Duration) {
        let mut next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
        *next = (*next).max(Instant::now() + pause);
    }
}

/// When a server was last unavailable, and whether it has failed for so long that it is lost.
pub(super) struct Health {
    /// How long calls may go on failing before the server counts as lost.
    pub(super) patience: Duration,
    state: Mutex<HealthState>,
    pub(super) gave_up: CancellationToken,
}

#[derive(Default)]
pub(super) struct HealthState {
    /// This and `last_answer` are readings of [`Client::awake`](super::Client::awake).
    failing_since: Option<Duration>,
    last_answer: Duration,
    pub(super) last_outage: Option<Instant>,
    pub(super) lost: Option<ApiError>,
}

impl Health {
    pub(super) fn new(patience: Duration) -> Arc<Self> {
        Arc::new(Self {
            patience,
            state: Mutex::default(),
            gave_up: CancellationToken::new(),
        })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, HealthState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn answered(&self, now: Duration) {
        let mut state = self.state();
        (state.failing_since, state.last_answer) = (None, now);
    }

    /// Notes a call that failed in a way that may pass. The failures count from when the first of
    /// them was sent, or from the last answer to any call if that came later.
    pub(super) fn failed(&self, sent: Duration, now: Duration, error: &ApiError) {
        let mut state = self.state();
        if error.is_outage() {
            state.last_outage = Some(Instant::now());
        }
        let since = state.last_answer.max(sent);
        if now.saturating_sub(*state.failing_since.get_or_insert(since)) >= self.patience {
            state.lost.get_or_insert_with(|| error.clone());
            self.gave_up.cancel();
        }
    }
}
