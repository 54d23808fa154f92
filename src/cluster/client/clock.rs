//! Two clocks that can be trusted where this machine's cannot: the server's time of day, and the
//! time for which this process has been running rather than stopped.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, sleep};

const TICK: Duration = Duration::from_millis(500);
/// A tick that comes this late shows that the process was stopped.
const STOPPED: Duration = Duration::from_secs(4);

#[derive(Default)]
pub(crate) struct Clock(Mutex<State>);

#[derive(Default)]
struct State {
    /// How far the server's clock is ahead of ours.
    offset: SignedDuration,
    awake: Duration,
    last_read: Option<Instant>,
    resumed: Option<Instant>,
}

impl Clock {
    /// The time by the server's clock.
    pub(crate) fn now(&self) -> Timestamp {
        let now = Timestamp::now();
        now.checked_add(self.state().offset).unwrap_or(now)
    }

    /// Adjusts to the `Date` header of a reply. That has only whole seconds, so this machine's
    /// clock is used for as long as the two differ by at most two seconds.
    pub(super) fn set(&self, date: &[u8]) {
        if let Ok(date) = DateTimeParser::new().parse_timestamp(date) {
            let offset = date.duration_since(Timestamp::now()) + SignedDuration::from_millis(500);
            let differs = offset.abs() > SignedDuration::from_secs(2);
            self.state().offset = if differs {
                offset
            } else {
                SignedDuration::ZERO
            };
        }
    }

    /// A stopwatch that leaves out the time for which the process was stopped, as by Ctrl-Z.
    ///
    /// Whoever waits on it reads it every [`TICK`], so a longer gap than [`STOPPED`] between two
    /// readings means that the process did not run. Such a gap counts as only that long.
    pub(crate) fn awake(&self) -> Duration {
        let (mut state, now) = (self.state(), Instant::now());
        let passed = now - state.last_read.replace(now).unwrap_or(now);
        state.awake += passed.min(STOPPED);
        state.awake
    }

    /// When the process last went on after having been stopped.
    pub(super) fn resumed(&self) -> Option<Instant> {
        self.state().resumed
    }

    /// Waits until [`Self::awake`] has advanced by `span`.
    pub(super) async fn sleep(&self, span: Duration) {
        let end = self.awake().saturating_add(span);
        while let Some(left) = end.checked_sub(self.awake()).filter(|left| !left.is_zero()) {
            let before = Instant::now();
            sleep(left.min(TICK)).await;
            if before.elapsed() > STOPPED {
                self.state().resumed = Some(Instant::now());
            }
        }
    }

    /// `None` if `work` takes longer than `span` awake.
    pub(super) async fn within<T>(
        &self,
        span: Duration,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.sleep(span) => None,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
