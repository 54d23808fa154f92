//! Waits for a slot in the window and for an answer, as the pacer and the stall detector advise,
//! and sends the controls that they ask for.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Notify, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::pacing::{Pacer, Slot};
use super::sender::{RequestError, Sender, SentRequest};
use super::stall::{APPROVER, Advice, Stall, StallDetector, Ticket, Unanswered};
use crate::cluster::ApiError;
use crate::cluster::request::{Resource, State};
use crate::cluster::watch::{Watch, WatchEvent};
use crate::model::Case;

/// How long a controller's backlog is waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// How many requests past their deadline are read at once while API calls are scarce.
const FINAL_READS: usize = 3;
/// How often advice that depends on time alone is asked for again.
const TICK: Duration = Duration::from_millis(50);
/// How often an unanswered control is read.
const CONTROL_POLL: Duration = Duration::from_secs(1);
/// The pause before a control that could not be sent is tried again.
const CONTROL_RETRY: Duration = Duration::from_millis(250);
/// How far a watch may lag behind a read before it is taken to be broken.
const WATCH_LAG: Duration = Duration::from_millis(200);

pub(super) struct Waiter {
    sender: Arc<Sender>,
    pub(super) stall_after: Duration,
    pacer: Mutex<Pacer>,
    pacer_changed: Notify,
    /// Many deadlines pass together, and their reads must not crowd out the other calls.
    final_reads: Semaphore,
    /// Notified when a watch is seen to have missed something.
    stale_watch: Notify,
}

/// A slot in the window, which is given back when this is dropped.
pub(super) struct HeldSlot {
    waiter: Arc<Waiter>,
    slot: Slot,
}

/// Why a control gave no evidence.
#[derive(Debug, thiserror::Error)]
enum ControlError {
    #[error("no request is known to suit it")]
    NoModel,
    #[error("the cluster's approver denied it")]
    Denied,
    #[error(transparent)]
    Request(#[from] RequestError),
}

impl Waiter {
    pub(super) fn new(sender: Arc<Sender>, pacer: Pacer) -> Self {
        Self {
            sender,
            stall_after: pacer.stalls.stall_after(),
            pacer: Mutex::new(pacer),
            pacer_changed: Notify::new(),
            final_reads: Semaphore::new(FINAL_READS),
            stale_watch: Notify::new(),
        }
    }

    pub(super) fn pacer(&self) -> MutexGuard<'_, Pacer> {
        let mut pacer = self.pacer.lock().unwrap_or_else(PoisonError::into_inner);
        let last_outage = self.sender.client.last_outage();
        pacer.stalls.set_last_outage(last_outage);
        pacer
    }

    /// Follows every request of `resource` until the run ends.
    pub(super) async fn watch(self: &Arc<Self>, resource: Resource) -> Result<(), ApiError> {
        let watch = Watch::start(&self.sender.client, resource, &self.sender.run_id).await?;
        let waiter = self.clone();
        self.sender.tasks.spawn(async move {
            let observe = |event| waiter.observe(event);
            watch.follow(&waiter.stale_watch, observe).await;
        });
        Ok(())
    }

    /// Passes an event of our own on to its request. Other people's show who has a backlog.
    fn observe(&self, event: WatchEvent) {
        let (object, status) = (&event.request.object, &event.request.status);
        if object.run() == Some(&self.sender.run_id) {
            return self.sender.created.pass_on(event);
        }
        if event.deleted {
            return;
        }
        let (controller, queued) = match status.state {
            State::Issued | State::Failed => (status.signer.as_str(), status.waiting_since),
            State::Approved if status.is_from_node => (APPROVER, object.created()),
            _ => return,
        };
        if let Some(queued) = queued {
            let stalls = &mut self.pacer().stalls;
            stalls.answered_someone_else(controller, queued, Instant::now());
        }
    }

    /// Waits until a request to `signer` may be approved.
    pub(super) async fn slot_for(self: &Arc<Self>, signer: &str) -> Result<HeldSlot, RequestError> {
        let client = &self.sender.client;
        let give_up = client.awake() + self.stall_after + LONGEST_WAIT;
        while client.awake() < give_up {
            let changed = self.pacer_changed.notified();
            let advice = self.pacer().admit(signer, Instant::now());
            match advice {
                Advice::Go(slot) => {
                    let waiter = self.clone();
                    return Ok(HeldSlot { waiter, slot });
                }
                Advice::GiveUp(trouble) => return Err(trouble.into()),
                Advice::Wait(controls) => self.send_controls(controls),
            }
            timeout(TICK, changed).await.ok();
        }
        Err(RequestError::Backlog("signer"))
    }

    /// Waits until the request is answered, or is known to have been left unanswered.
    pub(super) async fn await_answer(
        self: &Arc<Self>,
        request: &mut SentRequest,
    ) -> Result<(), RequestError> {
        // When the cluster approves a request, the wait for its signer starts afresh.
        while !request.is_answered() && request.stall.is_none() {
            self.await_change(request).await?;
        }
        Ok(())
    }

    async fn await_change(self: &Arc<Self>, request: &mut SentRequest) -> Result<(), RequestError> {
        let since = Instant::now();
        let controller = match request.state() {
            State::Pending => APPROVER.to_owned(),
            _ => request.signer().to_owned(),
        };
        if request.state() == State::Approved {
            self.pacer().stalls.mark_asked(&controller);
        }

        let is_slow_at = since + (self.stall_after / 2).min(Duration::from_secs(1));
        if request.changes_before(is_slow_at).await? {
            return Ok(());
        }
        let now = Instant::now();
        let controls = self.pacer().stalls.start_controls_early(&controller, now);
        self.send_controls(controls);
        if request.changes_before(since + self.stall_after).await? {
            return Ok(());
        }
        self.await_proof(request, &controller, since, StallDetector::is_stall)
            .await
    }

    /// Waits until the approver under test has decided a request that was created at `since`, or is
    /// known to have refused it. `with_honest` says whether honest requests were sent along with it.
    pub(super) async fn await_decision(
        self: &Arc<Self>,
        request: &mut SentRequest,
        since: Instant,
        with_honest: bool,
    ) -> Result<(), RequestError> {
        if request.state() != State::Pending {
            return Ok(());
        }
        let is_refusal = |stalls: &mut StallDetector, unanswered: &Unanswered, now| {
            stalls.is_refusal(unanswered, with_honest, now)
        };
        self.await_proof(request, APPROVER, since, is_refusal).await
    }

    /// Puts `question` to the detector until it has an answer or the request changes. An answer
    /// counts only if a fresh read then finds the request unchanged, since a watch can miss events.
    async fn await_proof(
        self: &Arc<Self>,
        request: &mut SentRequest,
        controller: &str,
        since: Instant,
        question: impl Fn(&mut StallDetector, &Unanswered, Instant) -> Advice<Stall>,
    ) -> Result<(), RequestError> {
        let state = request.state();
        let unanswered = Unanswered {
            controller,
            since,
            queued: request.stored.status.waiting_since,
        };
        let give_up = self.sender.client.awake() + LONGEST_WAIT;
        let verdict = loop {
            if self.sender.client.awake() >= give_up {
                let is_approver = controller == APPROVER;
                let who = if is_approver { "approver" } else { "signer" };
                return Err(RequestError::Backlog(who));
            }
            let advice = question(&mut self.pacer().stalls, &unanswered, Instant::now());
            match advice {
                Advice::Go(stall) => break Ok(stall),
                Advice::GiveUp(trouble) => break Err(trouble),
                Advice::Wait(controls) => self.send_controls(controls),
            }
            if request.changes_before(Instant::now() + TICK).await? {
                return Ok(());
            }
        };

        let calls_are_scarce = self.pacer().calls_are_scarce(Instant::now());
        let permit = if calls_are_scarce {
            self.final_reads.acquire().await.ok()
        } else {
            None
        };
        self.sender.read_again(request).await?;
        drop(permit);
        if request.state() == state {
            request.stall = Some(verdict?);
        } else {
            self.check_watch(request).await;
        }
        Ok(())
    }

    /// Waits for any change until `deadline`, and then reads the request. This proves no stall.
    pub(super) async fn await_change_until(
        &self,
        request: &mut SentRequest,
        deadline: Instant,
    ) -> Result<(), RequestError> {
        if !request.changes_before(deadline).await? {
            self.sender.read_again(request).await?;
        }
        Ok(())
    }

    /// Tells the pacer if the request's signer has issued or failed it.
    pub(super) fn note_answer(&self, case: &Case, request: &SentRequest, ticket: Option<&Ticket>) {
        if request.state() >= State::Failed {
            self.pacer()
                .answered(request.signer(), case, ticket, Instant::now());
            self.pacer_changed.notify_waiters();
        }
    }

    /// Restarts the watch if it has not brought what a read has just found.
    async fn check_watch(&self, request: &SentRequest) {
        if request.is_ahead_of_watch() {
            sleep(WATCH_LAG).await;
        }
        if request.is_ahead_of_watch() {
            self.stale_watch.notify_waiters();
        }
    }

    fn send_controls(self: &Arc<Self>, controllers: Vec<String>) {
        for controller in controllers {
            let waiter = self.clone();
            self.sender.tasks.spawn(async move {
                let failure = waiter.control(&controller).await.err();
                if failure.is_some() {
                    sleep(CONTROL_RETRY).await;
                }
                let failure = failure.map(|error| error.to_string());
                waiter.pacer().stalls.control_ended(&controller, failure);
                waiter.pacer_changed.notify_waiters();
            });
        }
    }

    /// Sends one control to `controller`, and tells the detector how it fares.
    async fn control(&self, controller: &str) -> Result<(), ControlError> {
        let case = self.pacer().stalls.control_for(controller);
        let case = case.ok_or(ControlError::NoModel)?;
        // The ticket is taken before the create, since the cluster's approver may be faster than we are.
        let ticket = self.pacer().stalls.ticket(controller, Instant::now());
        let mut request = self.sender.create_as_requester(&case).await?;
        let ended = self.await_control(controller, &case, &mut request).await;

        if controller != APPROVER {
            // v1beta1 may have stored it for another signer than the ticket is for.
            let ticket = (request.signer() == controller).then_some(&ticket);
            self.note_answer(&case, &request, ticket);
        } else if ended.is_ok() {
            let stalls = &mut self.pacer().stalls;
            stalls.answered(APPROVER, &case, Some(&ticket), Instant::now());
        }
        let sender = self.sender.clone();
        let delete = async move { sender.delete(&request.stored).await };
        self.sender.tasks.spawn(delete);
        ended
    }

    /// Waits for as long as the run lasts. The detector says when that has been too long.
    async fn await_control(
        &self,
        controller: &str,
        case: &Case,
        request: &mut SentRequest,
    ) -> Result<(), ControlError> {
        let is_for_approver = controller == APPROVER;
        let is_answered = |request: &SentRequest| {
            if is_for_approver {
                request.state() != State::Pending
            } else {
                request.is_answered()
            }
        };
        let approval = case.procedure().approval;
        self.sender.decide(request, approval).await?;
        if request.state() == State::Denied {
            return Err(ControlError::Denied);
        }
        if !is_for_approver {
            self.pacer().stalls.mark_asked(request.signer());
        }

        let queued = Instant::now();
        while !is_answered(request) {
            let next_read = Instant::now() + CONTROL_POLL;
            if request.changes_before(next_read).await? {
                continue;
            }
            let read = Instant::now();
            self.sender.read_again(request).await?;
            if !is_answered(request) {
                let stalls = &mut self.pacer().stalls;
                stalls.control_unanswered(controller, queued, read);
            }
            self.check_watch(request).await;
        }
        if is_for_approver && request.state() == State::Denied {
            return Err(ControlError::Denied);
        }
        Ok(())
    }
}

impl HeldSlot {
    pub(super) fn ticket(&self) -> &Ticket {
        &self.slot.ticket
    }
}

impl Drop for HeldSlot {
    fn drop(&mut self) {
        self.waiter.pacer().release(&self.slot);
        self.waiter.pacer_changed.notify_waiters();
    }
}
