//! Decides when another request may be approved.
//!
//! Upstream's signers share one client, which is limited to 20 calls a second. If a run approved
//! its 400 requests at once, they would queue for 20 s, and so would a real kubelet's request behind
//! them. So an approved request holds a slot in a small window until it is answered:
//!
//! ```text
//! window of 4:  [A B C D]    E waits for a slot.
//! A is issued:  [B C D E]
//! D is issued:  [E F G H]    D overtook B and C. The signer may be ignoring those, so their slots
//!                            are free too, while they go on waiting for their deadline.
//! ```
//!
//! A signer that has never answered has no slots in that window. It gets one request, and its others
//! wait to see what happens. If it stays quiet for a second while other signers answer, it is taken
//! for silent: its requests cannot build a queue, so they all go ahead and wait out the deadline
//! together. All this is learnt from replies, and never from what the rules expect.
//!
//! Like the [`StallDetector`] that it builds on, the pacer is pure, and is told the time.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::stall::{Advice, StallDetector, Ticket};
use crate::model::Case;

/// How long a signer gets for its first answer before its other requests stop waiting for it.
const FIRST_ANSWER: Duration = Duration::from_secs(1);

const SMALLEST_WINDOW: usize = 2;
const LARGEST_WINDOW: usize = 12;
/// On a shared cluster, how many of our requests someone else may find in the signers' queue.
const QUEUED: usize = 4;
/// Upstream's signers answer one request in this time, once their burst is spent.
const STOCK_INTERVAL: Duration = Duration::from_millis(50);
/// The window grows while requests spend less than this in a queue, and shrinks otherwise.
const GOOD_WAIT: Duration = Duration::from_millis(300);

pub(super) struct Pacer {
    pub(super) stalls: StallDetector,
    window: Window,
    /// For each signer, the slots that its requests hold: their numbers, and when each was taken.
    slots: BTreeMap<String, BTreeMap<u64, Instant>>,
    slots_given: u64,
    /// A moving average of the time from approval to answer.
    usual_wait: Duration,
}

/// Permission to approve one request.
pub(super) struct Slot {
    number: u64,
    pub(super) ticket: Ticket,
}

impl Pacer {
    /// `is_shared` says whether others may be using the cluster.
    pub(super) fn new(stalls: StallDetector, is_shared: bool) -> Self {
        Self {
            stalls,
            window: Window::new(is_shared),
            slots: BTreeMap::new(),
            slots_given: 0,
            usual_wait: Duration::from_millis(100),
        }
    }

    /// Whether a request to `signer` may be approved now.
    pub(super) fn admit(&mut self, signer: &str, now: Instant) -> Advice<Slot> {
        if !self.stalls.has_answered(signer) {
            return self.admit_before_first_answer(signer, now);
        }
        if let Some(trouble) = self.stalls.trouble(signer) {
            Advice::GiveUp(trouble)
        } else if self.is_full() {
            Advice::Wait(self.free_stale_slots(now))
        } else {
            Advice::Go(self.take_slot(signer, now))
        }
    }

    fn admit_before_first_answer(&mut self, signer: &str, now: Instant) -> Advice<Slot> {
        let first_request = self.slots_of(signer).min();
        let Some(first_request) = first_request.filter(|_| !self.stalls.is_silent(signer)) else {
            return Advice::Go(self.take_slot(signer, now));
        };

        // The first request may be one that the signer ignores, so a control gets its time as well.
        let control = self.stalls.control_out_since(signer);
        let since = control.map_or(first_request, |control| control.max(first_request));
        let waited = now - since;
        let others_answer = self.stalls.is_cleared_by_any(since);
        let seems_silent =
            (others_answer && waited >= FIRST_ANSWER) || waited >= self.stalls.stall_after();
        if seems_silent && !self.stalls.has_backlog(signer, None, now) {
            self.stalls.mark_silent(signer);
            return Advice::Go(self.take_slot(signer, now));
        }

        if waited < self.stale_after() {
            Advice::Wait(Vec::new())
        } else if control.is_none() && self.stalls.has_expected_request(signer) {
            Advice::Wait(self.stalls.start_controls([signer.to_owned()], now))
        } else if others_answer {
            Advice::Wait(Vec::new())
        } else {
            Advice::Wait(self.stalls.start_witnesses(now))
        }
    }

    /// Notes an answer of `signer`, and frees the slots of the requests that it has overtaken.
    pub(super) fn answered(
        &mut self,
        signer: &str,
        case: &Case,
        ticket: Option<&Ticket>,
        now: Instant,
    ) {
        self.stalls.answered(signer, case, ticket, now);
        let Some(ticket) = ticket else { return };
        if let Some(slots) = self.slots.get_mut(signer) {
            slots.retain(|_, taken| *taken > ticket.taken);
        }
        let wait = now - ticket.taken;
        self.usual_wait = (self.usual_wait * 3 + wait.min(Duration::from_secs(2))) / 4;
        self.window.answered_after(wait);
    }

    pub(super) fn release(&mut self, slot: &Slot) {
        if let Some(slots) = self.slots.get_mut(&slot.ticket.controller) {
            slots.remove(&slot.number);
        }
    }

    /// Whether API calls should be saved for keeping a signer busy. They are rationed on someone
    /// else's cluster, and that matters while a signer is answering our requests.
    pub(super) fn calls_are_scarce(&self, now: Instant) -> bool {
        let answering = self.stalls.answering();
        let mut last_answers = answering.filter_map(|signer| self.stalls.last_answer(signer));
        self.window.is_shared && last_answers.any(|last| now - last < FIRST_ANSWER)
    }

    /// When each of the slots that `signer` holds was taken.
    fn slots_of(&self, signer: &str) -> impl Iterator<Item = Instant> {
        let slots = self.slots.get(signer).into_iter();
        slots.flat_map(BTreeMap::values).copied()
    }

    fn is_full(&self) -> bool {
        let answering = self.stalls.answering();
        let held = answering.flat_map(|signer| self.slots_of(signer));
        held.count() >= self.window.size
    }

    fn take_slot(&mut self, signer: &str, now: Instant) -> Slot {
        self.slots_given += 1;
        let number = self.slots_given;
        if !self.stalls.is_silent(signer) {
            let slots = self.slots.entry(signer.to_owned()).or_default();
            slots.insert(number, now);
        }
        let ticket = self.stalls.ticket(signer, now);
        Slot { number, ticket }
    }

    /// Keeps a full window moving, and returns the signers that need a control for that.
    ///
    /// If every slot is held by a request that is being ignored, nothing can overtake them, so a
    /// control must. The slots of a signer that has stopped are taken back for the others.
    fn free_stale_slots(&mut self, now: Instant) -> Vec<String> {
        let is_stale = |signer: &&String| {
            let Some(newest) = self.slots_of(signer).max() else {
                return false;
            };
            let last_answer = self.stalls.last_answer(signer).unwrap_or(newest);
            now - newest.max(last_answer) >= self.stale_after()
        };
        let stale: Vec<_> = self.stalls.answering().filter(is_stale).cloned().collect();
        for signer in &stale {
            if self.stalls.trouble(signer).is_some() {
                self.slots.remove(signer);
            }
        }
        self.stalls.start_controls(stale, now)
    }

    /// How long a signer may be idle before it is worth a control.
    fn stale_after(&self) -> Duration {
        (self.usual_wait * 2).clamp(Duration::from_millis(30), Duration::from_millis(750))
    }
}

/// How many approved requests may await an answer: enough to keep the signers busy, and few enough
/// that someone else's request does not wait long behind ours. All signers that answer share it,
/// because upstream's share one rate limit.
struct Window {
    size: usize,
    /// Whether anyone else may be using the cluster.
    is_shared: bool,
    /// The shortest time from approval to answer. Whatever a request takes beyond it is counted as
    /// time in a queue.
    fastest: Duration,
}

impl Window {
    fn new(is_shared: bool) -> Self {
        Self {
            size: 4,
            is_shared,
            fastest: Duration::MAX,
        }
    }

    /// Takes in the time from one approval to its answer.
    fn answered_after(&mut self, wait: Duration) {
        self.fastest = self.fastest.min(wait);
        let size = if wait - self.fastest < GOOD_WAIT {
            self.size + 1
        } else {
            self.size - 1
        };
        // A signer's burst hides its rate limit, and by the time that answers slow down the queue has
        // formed. So a shared cluster has a fixed limit: the requests that may be queued, and those
        // that are on the network meanwhile. With 160 ms to the fastest answer that is 4 + 3.
        let in_transit = self.fastest.div_duration_f64(STOCK_INTERVAL) as usize;
        let largest = if self.is_shared {
            LARGEST_WINDOW.min(QUEUED + in_transit)
        } else {
            LARGEST_WINDOW
        };
        self.size = size.clamp(SMALLEST_WINDOW, largest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::csr;
    use crate::model::signer::CLIENT;
    use crate::model::{Api, Request};

    /// A pacer on a shared cluster, with a 2 s deadline and a clock that moves only when told.
    struct Scene {
        pacer: Pacer,
        now: Instant,
    }

    impl Scene {
        fn new() -> Self {
            let stalls = StallDetector::new(Duration::from_secs(2), &csr::controls(Api::V1, true));
            Self {
                pacer: Pacer::new(stalls, true),
                now: Instant::now(),
            }
        }

        fn pass(&mut self, milliseconds: u64) {
            self.now += Duration::from_millis(milliseconds);
        }

        fn approve(&mut self, signer: &str) -> Option<Ticket> {
            self.pass(1);
            match self.pacer.admit(signer, self.now) {
                Advice::Go(slot) => Some(slot.ticket),
                _ => None,
            }
        }

        fn fill_window(&mut self, signer: &str) -> Vec<Ticket> {
            std::iter::from_fn(|| self.approve(signer)).collect()
        }

        fn answer(&mut self, ticket: &Ticket) {
            self.pass(1);
            let request = Request::new(Api::V1, &ticket.controller, &["client auth"]);
            let case = Case::from_request(String::new(), request);
            self.pacer
                .answered(&ticket.controller, &case, Some(ticket), self.now);
        }

        fn control(&mut self, signer: &str) {
            self.pass(1);
            let ticket = self.pacer.stalls.ticket(signer, self.now);
            self.answer(&ticket);
            self.pacer.stalls.control_ended(signer, None);
        }
    }

    #[test]
    fn the_window_follows_the_wait() {
        let mut scene = Scene::new();
        (0..20).for_each(|_| scene.control(CLIENT));
        let tickets = scene.fill_window(CLIENT);
        assert_eq!(tickets.len(), 4);

        scene.pass(600);
        tickets.iter().for_each(|ticket| scene.answer(ticket));
        assert_eq!(scene.fill_window(CLIENT).len(), 2);
    }

    #[test]
    fn a_window_full_of_ignored_requests_is_freed_by_a_control() {
        let mut scene = Scene::new();
        (0..20).for_each(|_| scene.control(CLIENT));
        assert_eq!(scene.fill_window(CLIENT).len(), 4);
        scene.pass(100);
        let advice = scene.pacer.admit(CLIENT, scene.now);
        assert!(matches!(advice, Advice::Wait(controls) if controls == [CLIENT]));
        scene.control(CLIENT);
        assert_eq!(scene.fill_window(CLIENT).len(), 4);
    }

    #[test]
    fn a_silent_signer_stops_holding_its_requests_back() {
        let mut scene = Scene::new();
        scene.approve("example.com/x").unwrap();
        assert!(scene.approve("example.com/x").is_none());
        scene.control(CLIENT);
        scene.control(CLIENT);
        scene.pass(1000);
        assert!((0..100).all(|_| scene.approve("example.com/x").is_some()));
    }

    #[test]
    fn calls_are_scarce_only_while_a_signer_is_answering() {
        let mut scene = Scene::new();
        assert!(!scene.pacer.calls_are_scarce(scene.now));
        scene.control(CLIENT);
        assert!(scene.pacer.calls_are_scarce(scene.now));
        scene.pass(1000);
        assert!(!scene.pacer.calls_are_scarce(scene.now));
    }

    /// The window's size after twenty answers with each of these waits, in milliseconds.
    fn size_after(is_shared: bool, waits: &[u64]) -> usize {
        let mut window = Window::new(is_shared);
        for wait in waits.iter().flat_map(|wait| [*wait; 20]) {
            window.answered_after(Duration::from_millis(wait));
        }
        window.size
    }

    #[test]
    fn the_window_leaves_room_for_others_only_on_a_shared_cluster() {
        assert_eq!(size_after(true, &[10]), 4);
        assert_eq!(size_after(false, &[10]), 12);
    }

    #[test]
    fn a_queue_shrinks_the_window_and_a_distant_server_does_not() {
        assert_eq!(size_after(true, &[10, 400]), 2);
        assert_eq!(size_after(true, &[10, 400, 100]), 4);
        assert_eq!(size_after(true, &[160, 400]), 7);
        assert_eq!(size_after(true, &[2000]), 12);
    }
}
