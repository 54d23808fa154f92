//! Why one CertificateSigningRequest is in its state, and what to do about it.

use std::borrow::Cow;

use super::finding::{combine, listed, weighted};
use super::verdict::Verdict;
use super::view::{ClusterView, is_allowed_by_distribution, is_distribution_rule};
use super::{approval, certificate, kubelets};
use crate::access::{Right, WantedReviews};
use crate::assessment::Severity;
use crate::causes::topics::explain::{
    AfterApproval, AutoApproval, ControllerIdentity, EXPLAIN, EXPLAINED_BY_RULE, PENDING,
    PendingClue, PendingFacts, RequestState, SignerOff, StateFacts,
};
use crate::causes::{Cause, Facts, Span};
use crate::model::existing::Existing;
use crate::model::{Binding, Minor, Outcome, Request, Requester, signer};
use crate::rules::Rule;

/// Requests with equal diagnoses and signers make one finding.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Diagnosis {
    pub(super) state: RequestState,
    pub(super) cause: Cause,
    pub(super) severity: Severity,
    /// The binding without which the controller manager does not approve it.
    pub(super) missing_binding: Option<Binding>,
    /// For a pending request, the verdict and the id of its cause.
    pub(super) approval: Option<(Verdict, String)>,
    /// It checks out, and approval would get it issued.
    pub(super) advises_approval: bool,
}

impl Diagnosis {
    fn new(state: RequestState, cause: Cause, severity: Severity) -> Self {
        Self {
            state,
            cause,
            severity,
            missing_binding: None,
            approval: None,
            advises_approval: false,
        }
    }
}

/// The diagnosis and, for a pending request, some of what its certificate's holder could do.
pub(super) fn diagnose(csr: &Existing, view: &ClusterView) -> (Diagnosis, Vec<String>) {
    let (state, rule) = match csr.outcome {
        Outcome::Pending => return diagnose_pending(csr, view),
        Outcome::Denied => (
            RequestState::Denied,
            view.approvers_rule(&csr.request, Outcome::Denied),
        ),
        Outcome::Failed => (RequestState::Failed, matching_rule(csr, view)),
        Outcome::Stalled => match matching_rule(csr, view) {
            None if csr.waited < view.options.stall_after => (RequestState::Approved, None),
            rule => (RequestState::Stalled, rule),
        },
        _ => {
            let (cause, severity) = certificate::examine(csr, view);
            return (
                Diagnosis::new(RequestState::Issued, cause, severity),
                Vec::new(),
            );
        }
    };
    let rule = rule.as_deref();
    let cause = state_cause(csr, view, state_facts(csr, view, state, rule), rule);
    let severity = match state {
        RequestState::Approved => weighted(Severity::Information, &cause),
        _ => Severity::Fault,
    };
    // `combine` keeps only what is shown, so that nothing else sets two findings apart.
    let cause = combine(&[&cause], &[&cause]);
    (Diagnosis::new(state, cause, severity), Vec::new())
}

/// A pending request raises three questions: why nobody has approved it, whether it is safe to
/// approve, and whether approval would get it issued. The finding answers all three, but it advises
/// only on the first obstacle. An unsafe request should not be helped along, and there is no use in
/// approving one that would then fail.
fn diagnose_pending(csr: &Existing, view: &ClusterView) -> (Diagnosis, Vec<String>) {
    let judged = approval::judge(csr, view);
    let is_unsafe = judged.verdict == Verdict::Unsafe;
    let rule = view.approvers_rule(&csr.request, Outcome::Pending);
    let rule = rule.as_deref();
    let auto_approval = kubelets::auto_approval(csr, view);
    // Binding the role would have the request approved, so that is never advised for an unsafe one.
    let lacks_binding =
        auto_approval == Some(AutoApproval::Refused) && rule.is_none() && !is_unsafe;
    let missing_binding = kubelets::approval_binding(csr).filter(|_| lacks_binding);
    let facts = StateFacts {
        review: auto_approval,
        role: missing_binding.as_ref().map(|binding| binding.role.clone()),
        ..state_facts(csr, view, RequestState::Pending, rule)
    };

    let clues = clues(
        csr,
        view,
        pending_facts(csr, view, facts.clone(), is_unsafe),
        rule,
    );
    let needs_general_reason =
        !is_unsafe && (clues.reasons.is_empty() || missing_binding.is_some());
    let general_reason = needs_general_reason.then(|| state_cause(csr, view, facts, rule));
    let why_pending: Vec<_> = clues.reasons.iter().chain(&general_reason).collect();
    let safety = vec![&judged.cause];
    let predicted_failure = predicted_failure(csr, view);
    let failure: Vec<_> = predicted_failure.iter().collect();
    let hints: Vec<_> = clues.hints.iter().collect();

    let (said, advising) = if is_unsafe {
        (
            vec![&safety, &why_pending, &failure, &hints],
            vec![&safety, &why_pending, &hints],
        )
    } else if predicted_failure.is_some() {
        (
            vec![&why_pending, &safety, &failure, &hints],
            vec![&failure, &hints],
        )
    } else {
        (
            vec![&why_pending, &safety, &hints],
            vec![&why_pending, &safety, &hints],
        )
    };
    let [said, advising]: [Vec<&Cause>; 2] =
        [said, advising].map(|parts| parts.into_iter().flatten().copied().collect());
    let severity = if is_unsafe {
        Severity::Fault
    } else {
        Severity::Warning
    };
    let diagnosis = Diagnosis {
        state: RequestState::Pending,
        cause: combine(&said, &advising),
        severity: said.iter().copied().fold(severity, weighted),
        missing_binding,
        approval: Some((judged.verdict, judged.cause.id.clone())),
        advises_approval: judged.verdict.checks_out() && predicted_failure.is_none(),
    };
    (diagnosis, judged.grants)
}

/// The cause that the facts show; or else the rule's own words; or else that the signer is off.
fn state_cause(
    csr: &Existing,
    view: &ClusterView,
    facts: StateFacts,
    rule: Option<&Rule>,
) -> Cause {
    let (causes, facts) = (
        view.causes(),
        Facts::about(&csr.request, facts).with_rule(rule),
    );
    if let Some(cause) = causes.first(&EXPLAIN, &facts) {
        return cause;
    }
    match rule {
        Some(rule) => Cause {
            id: Cause::of_rule(rule, &facts).id,
            ..causes.choose(&EXPLAINED_BY_RULE, &facts)
        },
        None => causes.named(&EXPLAIN, signer_off(csr.request.signer()), &facts),
    }
}

pub(super) fn signer_off(signer: &str) -> SignerOff {
    match signer {
        signer::CLIENT => SignerOff::ClientSignerOff,
        signer::KUBELET_CLIENT => SignerOff::KubeletClientSignerOff,
        signer::KUBELET_SERVING => SignerOff::KubeletServingSignerOff,
        _ => SignerOff::LegacySignerOff,
    }
}

/// Why approving a pending request would only lead to a failure or a stall.
fn predicted_failure(csr: &Existing, view: &ClusterView) -> Option<Cause> {
    let request = &csr.request;
    let (outcome, rule) = view.after_approval(request)?;
    // Upstream's rules take every other signer for absent, which says nothing about this cluster.
    // They are believed only for a name that is reserved or misspelt, and has answered nothing.
    let may_be_served = is_third_party(request)
        && !is_distribution_rule(&rule)
        && (has_answered(request, view)
            || (!request.signer().starts_with("kubernetes.io/")
                && meant_signer(request, view).is_none()));
    let would = match outcome {
        Outcome::Failed => AfterApproval::Fail,
        Outcome::Stalled if !may_be_served => AfterApproval::Stall,
        _ => return None,
    };
    let facts = StateFacts {
        would: Some(would),
        ..state_facts(csr, view, RequestState::Approved, Some(&rule))
    };
    Some(state_cause(csr, view, facts, Some(&rule)))
}

/// The rule that predicts the failure or the stall that a request has met with.
fn matching_rule<'a>(csr: &Existing, view: &ClusterView<'a>) -> Option<Cow<'a, Rule>> {
    let (usual_outcome, rule) = view.after_approval(&csr.request)?;
    let predicts_it =
        usual_outcome == csr.outcome || is_allowed_by_distribution(&rule, csr.outcome);
    // Upstream's rule that other signers are absent is wrong for one that is seen to answer.
    let is_disproved = is_third_party(&csr.request)
        && !is_distribution_rule(&rule)
        && has_answered(&csr.request, view);
    (predicts_it && !is_disproved).then_some(rule)
}

fn is_third_party(request: &Request) -> bool {
    request.signer.is_some() && !signer::BUILT_IN.contains(&request.signer())
}

fn has_answered(request: &Request, view: &ClusterView) -> bool {
    view.history.last_answered(request.signer()).is_some()
}

/// The known signer of which this one's name seems to be a misspelling.
fn meant_signer(request: &Request, view: &ClusterView) -> Option<&'static str> {
    signer::meant(request.signer()).filter(|_| !has_answered(request, view))
}

fn state_facts(
    csr: &Existing,
    view: &ClusterView,
    state: RequestState,
    rule: Option<&Rule>,
) -> StateFacts {
    let (request, snapshot) = (&csr.request, view.snapshot);
    let last_answered = view.history.last_answered(request.signer());
    let controller_lacks = snapshot.controller_rights.and_then(|rights| {
        let may_take_next_step = match state {
            RequestState::Pending => rights.may_approve,
            _ => rights.may_sign,
        };
        let identity = if rights.service_account {
            ControllerIdentity::Account
        } else {
            ControllerIdentity::User
        };
        (!may_take_next_step).then_some(identity)
    });
    let api_groups = view.options.api_groups;
    let domain = request.signer().split_once('/').map(|(domain, _)| domain);
    StateFacts {
        who: view.requester_facts(csr),
        state,
        would: None,
        review: None,
        role: None,
        meant_signer: rule
            .and_then(|_| meant_signer(request, view))
            .map(str::to_owned),
        answering: last_answered.is_some(),
        overtaken: last_answered.is_some_and(|seconds_ago| seconds_ago < csr.waited),
        vendor: is_third_party(request),
        cert_manager: matches!(
            domain,
            Some("issuers.cert-manager.io" | "clusterissuers.cert-manager.io")
        ),
        has_events: !csr.events.is_empty(),
        events_known: !snapshot.lacks_events,
        cert_manager_absent: !api_groups.is_empty()
            && !api_groups.iter().any(|group| group == "cert-manager.io"),
        lease_lapsed: snapshot.lease_lapsed.map(Span),
        controller_lacks,
    }
}

/// Whether the requester might try to approve its own request. A kubelet never does.
fn may_try_to_approve(csr: &Existing) -> bool {
    csr.request.requester == Requester::Runner
}

/// Adds the reviews that [`pending_facts`] consults.
pub(super) fn want_reviews(csr: &Existing, wanted: &mut WantedReviews) {
    if may_try_to_approve(csr) {
        for right in [Right::WriteApproval, Right::Approve, Right::Update] {
            wanted.add_right(&csr.user, right, csr.request.signer());
        }
    }
}

/// What is known of those who might approve a request: an approver, or its own requester.
fn pending_facts(
    csr: &Existing,
    view: &ClusterView,
    request: StateFacts,
    is_unsafe: bool,
) -> PendingFacts {
    let difference = view.history.difference(csr);
    let lacks = difference
        .as_ref()
        .and_then(|difference| listed(&difference.lacks));
    let adds = difference
        .as_ref()
        .and_then(|difference| listed(&difference.adds));
    let may = |right| {
        if !may_try_to_approve(csr) {
            return None;
        }
        view.access.may(&csr.user, right, csr.request.signer())
    };
    let idle_approvers = view
        .idle_approvers
        .iter()
        .filter(|idle| idle.signer == csr.request.signer());
    PendingFacts {
        request,
        is_unsafe,
        differs: lacks.is_some() || adds.is_some(),
        approver_waits: difference.is_some() && csr.waited >= view.options.stall_after,
        lacks,
        adds,
        idle_approver: listed(
            idle_approvers.map(|idle| format!("{} in {}", idle.workload, idle.namespace)),
        ),
        may_decide: may(Right::WriteApproval) == Some(true),
        may_update: may(Right::Update) == Some(true),
        // 1.17 has no rights on signers.
        lacks_approve: view.options.version >= Minor(18) && may(Right::Approve) == Some(false),
    }
}

/// What other objects show about a pending request.
struct Clues {
    /// These say why it is pending.
    reasons: Vec<Cause>,
    /// These may be worth knowing.
    hints: Vec<Cause>,
}

fn clues(csr: &Existing, view: &ClusterView, facts: PendingFacts, rule: Option<&Rule>) -> Clues {
    let (causes, facts) = (
        view.causes(),
        Facts::about(&csr.request, facts).with_rule(rule),
    );
    // A team's cause is a reason, unless it has a weight.
    let of_teams = causes.all(&PENDING, &facts).into_iter();
    let (mut reasons, mut hints): (Vec<_>, Vec<_>) =
        of_teams.partition(|cause| cause.weight.is_none());
    for clue in pick_clues(&facts) {
        let cause = causes.named(&PENDING, clue, &facts);
        match clue {
            PendingClue::ApproverNotRunning
            | PendingClue::ApproverPassesOver
            | PendingClue::ApproverLeavesIt
            | PendingClue::RequesterLacksApprove => {
                reasons.push(cause);
            }
            PendingClue::PlainUpdate | PendingClue::SignerUnseen => hints.push(cause),
        }
    }
    Clues { reasons, hints }
}

pub(super) fn pick_clues(facts: &PendingFacts) -> Vec<PendingClue> {
    let mut clues = Vec::new();
    let is_for_controller_manager = facts.request.review.is_some();
    if !is_for_controller_manager && facts.idle_approver.is_some() {
        clues.push(PendingClue::ApproverNotRunning);
    } else if !is_for_controller_manager && facts.differs {
        clues.push(PendingClue::ApproverPassesOver);
    } else if !is_for_controller_manager && facts.approver_waits {
        clues.push(PendingClue::ApproverLeavesIt);
    }
    if facts.may_decide && facts.lacks_approve {
        clues.push(PendingClue::RequesterLacksApprove);
    }
    if !is_for_controller_manager && facts.may_update {
        clues.push(PendingClue::PlainUpdate);
    }
    if facts.request.cert_manager && !facts.request.answering {
        clues.push(PendingClue::SignerUnseen);
    }
    clues
}
