use super::*;
use crate::cluster::csr;
use crate::model::signer::{BUILT_IN, CLIENT, KUBELET_SERVING as SERVING};
use crate::model::{Api, Defect, Profile, Request};

const WAIT: Advice<Stall> = Advice::Wait(Vec::new());
const WITNESSED: Advice<Stall> = Advice::Go(Stall::Witnessed);

/// A detector and a clock that moves only when told.
struct Scene {
    detector: StallDetector,
    now: Instant,
}

impl Scene {
    /// A run against upstream's signers, with a deadline of 2 s.
    fn of_signers() -> Self {
        Self::new(2, &csr::controls(Api::V1, true))
    }

    /// A test of an approver, with a deadline of 10 s.
    fn of_approver() -> Self {
        Self::new(10, &[])
    }

    fn new(deadline_seconds: u64, controls: &[Control]) -> Self {
        Self {
            detector: StallDetector::new(Duration::from_secs(deadline_seconds), controls),
            now: Instant::now(),
        }
    }

    fn pass(&mut self, milliseconds: u64) {
        self.now += Duration::from_millis(milliseconds);
    }

    /// Puts a request into the queue of `name`.
    fn queue(&mut self, name: &str) -> Ticket {
        self.pass(1);
        self.detector.ticket(name, self.now)
    }

    fn answer(&mut self, ticket: &Ticket) {
        self.pass(1);
        let name = &ticket.controller;
        let case = case(Request::new(Api::V1, name, &["client auth"]));
        self.detector.answered(name, &case, Some(ticket), self.now);
    }

    /// Sends a control that is answered at once.
    fn control(&mut self, name: &str) {
        self.slow_control(name, 0);
    }

    fn slow_control(&mut self, name: &str, milliseconds: u64) {
        let ticket = self.queue(name);
        self.pass(milliseconds);
        self.answer(&ticket);
        self.detector.control_ended(name, None);
    }

    fn controls_hang(&mut self, names: &[&str], milliseconds: u64) {
        let queued = self.now;
        self.pass(milliseconds);
        for name in names {
            self.detector.control_unanswered(name, queued, self.now);
        }
    }

    fn is_stall(&mut self, ticket: &Ticket) -> Advice<Stall> {
        self.detector.is_stall(&unanswered(ticket), self.now)
    }

    fn is_refusal(&mut self, ticket: &Ticket) -> Advice<Stall> {
        self.detector
            .is_refusal(&unanswered(ticket), false, self.now)
    }
}

fn case(request: Request) -> Case {
    Case::from_request(String::new(), request)
}

fn unanswered(ticket: &Ticket) -> Unanswered<'_> {
    Unanswered {
        controller: &ticket.controller,
        since: ticket.taken,
        queued: Some(Timestamp::UNIX_EPOCH),
    }
}

fn send_control(name: &str) -> Advice<Stall> {
    Advice::Wait(vec![name.to_owned()])
}

#[test]
fn being_overtaken_once_is_no_stall() {
    for name in [CLIENT, APPROVER] {
        let mut scene = Scene::of_signers();
        scene.control(name);
        let [ignored, second, third] = [(); 3].map(|()| scene.queue(name));
        scene.answer(&second);
        scene.answer(&third);
        scene.pass(2000);
        assert_eq!(scene.is_stall(&ignored), send_control(name));
        scene.control(name);
        assert_eq!(scene.is_stall(&ignored), WITNESSED);
    }
}

#[test]
fn other_signers_prove_nothing_about_one_that_is_known_to_run() {
    let mut scene = Scene::of_signers();
    scene.control(CLIENT);
    let (to_running, to_unknown) = (scene.queue(CLIENT), scene.queue("example.com/x"));
    scene.control(SERVING);
    scene.control(SERVING);
    scene.pass(2000);
    assert_eq!(scene.is_stall(&to_running), send_control(CLIENT));
    assert_eq!(scene.is_stall(&to_unknown), WITNESSED);
}

#[test]
fn a_signer_that_stops_is_an_error() {
    let mut scene = Scene::of_signers();
    scene.control(CLIENT);
    let waiting = scene.queue(CLIENT);
    scene.pass(2000);
    assert_eq!(scene.is_stall(&waiting), send_control(CLIENT));
    // A control that is slow to be sent is not held against the signer.
    scene.pass(60_000);
    assert_eq!(scene.is_stall(&waiting), WAIT);
    scene.controls_hang(&[CLIENT], 9900);
    assert_eq!(scene.is_stall(&waiting), WAIT);
    scene.controls_hang(&[CLIENT], 10_000);
    let stopped = Trouble::SignerStopped(CLIENT.to_owned());
    assert_eq!(scene.is_stall(&waiting), Advice::GiveUp(stopped));
}

#[test]
fn controls_that_cannot_be_sent_are_tried_three_times() {
    let mut scene = Scene::of_signers();
    scene.control(CLIENT);
    let waiting = scene.queue(CLIENT);
    for _ in 0..3 {
        assert_eq!(scene.is_stall(&waiting), send_control(CLIENT));
        scene.detector.control_ended(CLIENT, Some("refused".into()));
    }
    let trouble = Trouble::NoControl("refused".into());
    assert_eq!(scene.is_stall(&waiting), Advice::GiveUp(trouble));
}

#[test]
fn other_peoples_backlog_is_no_stall() {
    let mut scene = Scene::of_signers();
    let waiting = scene.queue(CLIENT);
    scene.control(SERVING);
    scene.control(SERVING);
    scene.pass(3000);
    let (older, newer, now) = (Timestamp::UNIX_EPOCH, Timestamp::MAX, scene.now);
    scene.detector.answered_someone_else(CLIENT, older, now);
    assert_eq!(scene.is_stall(&waiting), WAIT);
    scene.detector.answered_someone_else(CLIENT, newer, now);
    assert_eq!(scene.is_stall(&waiting), WITNESSED);
}

#[test]
fn after_an_outage_a_request_gets_time_to_be_retried() {
    let mut scene = Scene::of_signers();
    let waiting = scene.queue(CLIENT);
    scene.pass(100);
    scene.detector.set_last_outage(Some(scene.now));
    scene.control(CLIENT);
    scene.control(CLIENT);
    scene.pass(14_000);
    assert_eq!(scene.is_stall(&waiting), WAIT);
    scene.pass(1000);
    assert_eq!(scene.is_stall(&waiting), WITNESSED);
}

#[test]
fn a_control_that_was_ignored_makes_way_for_a_copy_of_an_answered_request() {
    let mut scene = Scene::of_signers();
    scene.detector.start_controls_early(SERVING, scene.now);
    let answered = scene.queue(SERVING);
    scene.answer(&answered);
    let ignored = scene.queue(SERVING);
    scene.controls_hang(&[SERVING], 10_000);
    assert_eq!(scene.is_stall(&ignored), send_control(SERVING));
}

#[test]
fn when_nothing_answers_the_controls_get_the_whole_deadline() {
    let mut scene = Scene::of_signers();
    let waiting = scene.queue(CLIENT);
    scene.pass(500);
    let started = scene.detector.start_controls_early(CLIENT, scene.now);
    assert_eq!(started.len(), 3);
    scene.controls_hang(&BUILT_IN, 4900);
    assert_eq!(scene.is_stall(&waiting), WAIT);
    scene.controls_hang(&BUILT_IN, 5000);
    assert_eq!(scene.is_stall(&waiting), Advice::Go(Stall::NothingAnswers));
}

#[test]
fn a_signers_control_is_a_plain_copy_and_the_approvers_an_exact_one() {
    let plain = Request::new(Api::V1, CLIENT, &["client auth"]);
    let odd = Request {
        key: KeyType::Rsa4096,
        lifetime_seconds: None,
        ca: true,
        defect: Some(Defect::PemLabel),
        name_prefix: "csr-".into(),
        approval: Approval::Leave,
        requester: Requester::Node,
        ..plain.clone()
    };
    let control_after = |name: &str, answered: &Request| {
        let Scene { mut detector, now } = Scene::of_signers();
        detector.answered(name, &case(answered.clone()), None, now);
        Request::clone(&detector.control_for(name).unwrap().request)
    };
    assert_eq!(control_after(CLIENT, &odd), plain);
    assert_eq!(control_after(APPROVER, &odd), odd);

    let of_profile = Request {
        profile: Some(Profile::Signer),
        ..odd
    };
    let control = control_after(CLIENT, &of_profile);
    assert_eq!((control.key, control.lifetime_seconds), (odd.key, None));
    assert!(!control.ca);
}

#[test]
fn a_lie_is_refused_only_after_two_later_controls() {
    let mut scene = Scene::of_approver();
    scene.control(APPROVER);
    let lie = scene.queue(APPROVER);
    for _ in 0..2 {
        scene.pass(20_000);
        assert_eq!(scene.is_refusal(&lie), send_control(APPROVER));
        scene.control(APPROVER);
    }
    scene.pass(20_000);
    assert_eq!(scene.is_refusal(&lie), WITNESSED);
    assert!(scene.detector.signers_asked().is_empty());
}

#[test]
fn an_approver_must_be_quiet_for_the_whole_deadline_however_prompt_it_is() {
    for (second_control, quiet_period) in [(10, 10_000), (1000, 10_000)] {
        let mut scene = Scene::of_approver();
        let lie = scene.queue(APPROVER);
        scene.control(APPROVER);
        scene.slow_control(APPROVER, second_control);
        scene.pass(quiet_period - 1);
        assert_eq!(scene.is_refusal(&lie), WAIT);
        scene.pass(1);
        assert_eq!(scene.is_refusal(&lie), WITNESSED);
    }
}

#[test]
fn any_decision_starts_the_quiet_period_afresh() {
    let mut scene = Scene::of_approver();
    let lie = scene.queue(APPROVER);
    scene.control(APPROVER);
    scene.control(APPROVER);
    scene.pass(4000);
    scene.detector.approver_decided(scene.now);
    scene.pass(9999);
    assert_eq!(scene.is_refusal(&lie), WAIT);
    scene.pass(1);
    assert_eq!(scene.is_refusal(&lie), WITNESSED);
}

#[test]
fn an_approver_that_stops_has_refused_nothing() {
    let mut scene = Scene::of_approver();
    scene.control(APPROVER);
    let lie = scene.queue(APPROVER);
    assert_eq!(scene.is_refusal(&lie), send_control(APPROVER));
    scene.controls_hang(&[APPROVER], 29_900);
    assert_eq!(scene.is_refusal(&lie), WAIT);
    scene.controls_hang(&[APPROVER], 30_000);
    let stopped = Advice::GiveUp(Trouble::ApproverStopped);
    assert_eq!(scene.is_refusal(&lie), stopped);

    // A later lie still gets its time, since an approval would be a fault all the same.
    let later = scene.queue(APPROVER);
    assert_eq!(scene.is_refusal(&later), WAIT);
    scene.pass(10_000);
    assert_eq!(scene.is_refusal(&later), stopped);
}

#[test]
fn without_an_approved_control_silence_is_unchecked() {
    for (with_honest, deadline) in [(false, 10_000), (true, 15_000)] {
        let mut scene = Scene::of_approver();
        let lie = scene.queue(APPROVER);
        let mut ask_after = |milliseconds| {
            scene.pass(milliseconds);
            let Scene { detector, now } = &mut scene;
            detector.is_refusal(&unanswered(&lie), with_honest, *now)
        };
        assert_eq!(ask_after(deadline - 1), WAIT);
        assert_eq!(ask_after(1), Advice::Go(Stall::Unchecked));
    }
}
