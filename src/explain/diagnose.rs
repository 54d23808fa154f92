//! The facts of one existing request, and the causes that they show.

use super::approval::{self, listed};
use super::finding::Stage;
use super::names::Names;
use super::rights::Rights;
use super::setting::{Setting, is_own, is_vendors};
use super::verdict::Verdict;
use super::witnesses::Witnesses;
use super::{certificate, kubelets};
use crate::knowledge::Cause;
use crate::knowledge::diagnosis::with_rule;
use crate::model::existing::{Existing, Snapshot};
use crate::model::words::span;
use crate::model::{Binding, Minor, Outcome, Requester, signer};
use crate::rules::{Facts, Rule};

/// Requests with equal diagnoses and signers make one finding.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Diagnosis {
    pub(super) stage: Stage,
    /// The first is the cause. The others add to its words.
    pub(super) causes: Vec<Cause>,
    /// The binding that is missing.
    pub(super) binding: Option<Binding>,
    /// For a pending request, the verdict and the id of its cause.
    pub(super) approval: Option<(Verdict, String)>,
    pub(super) may_be_approved: bool,
}

impl Diagnosis {
    fn new(stage: Stage, causes: Vec<Cause>) -> Self {
        Self {
            stage,
            causes,
            binding: None,
            approval: None,
            may_be_approved: false,
        }
    }
}

/// A snapshot, indexed.
pub(super) struct Diagnoser<'a> {
    snapshot: &'a Snapshot,
    setting: &'a Setting<'a>,
    pub(super) rights: Rights<'a>,
    names: Names<'a>,
    witnesses: Witnesses<'a>,
}

impl<'a> Diagnoser<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, setting: &'a Setting<'a>) -> Self {
        Self {
            snapshot,
            setting,
            rights: Rights::new(snapshot),
            names: Names::new(snapshot),
            witnesses: Witnesses::new(snapshot),
        }
    }

    /// Beside the diagnosis, what the certificate's holder could do.
    pub(super) fn diagnose(&self, one: &Existing) -> (Diagnosis, Vec<String>) {
        let (request, outcome, catalog) = (&one.request, one.outcome, self.setting.catalog);
        let rule = match outcome {
            Outcome::Pending => return self.pending(one),
            Outcome::Denied => self.setting.undecided_by(request, outcome),
            Outcome::Failed | Outcome::Stalled => self.foretold(one),
            _ => {
                let now = self.snapshot.now;
                let causes = |issued| certificate::causes(one, issued, now, &self.rights, catalog);
                let causes = one.issued.as_deref().map(causes).unwrap_or_default();
                return (Diagnosis::new(Stage::Issued, causes), Vec::new());
            }
        };
        let stage = match outcome {
            Outcome::Failed => Stage::Failed,
            Outcome::Denied => Stage::Denied,
            _ if rule.is_none() && one.waited < self.setting.stall_after => Stage::Approved,
            _ => Stage::Stalled,
        };
        let cause = Cause::of(catalog, "explain", &self.facts(one, stage, rule.as_ref()));
        (Diagnosis::new(stage, vec![cause]), Vec::new())
    }

    fn pending(&self, one: &Existing) -> (Diagnosis, Vec<String>) {
        let (request, setting, rights) = (&one.request, self.setting, &self.rights);
        let is_automatic =
            setting.is_auto_approved(request) && request.requester != Requester::OtherNode;
        let review = is_automatic.then(|| kubelets::is_approved_unasked(one, rights));
        let vetted = approval::vet(one, self.snapshot, setting, &self.names, rights);
        let is_unsafe = vetted.verdict == Verdict::Unsafe;

        let rule = setting.undecided_by(request, Outcome::Pending);
        // Binding the role would have the request approved.
        let binding = kubelets::approval_binding(one)
            .filter(|_| review == Some(Some(false)) && rule.is_none() && !is_unsafe);
        let review = review.map(|allowed| match allowed {
            Some(true) => "allowed",
            Some(false) => "refused",
            None => "unknown",
        });
        let facts = (self.facts(one, Stage::Pending, rule.as_ref()))
            .maybe("review", review)
            .maybe("role", binding.as_ref().map(|own| &own.role));
        let why = Cause::of(setting.catalog, "explain", &facts);
        let facts = self.with_approvers(one, facts).with("unsafe", is_unsafe);
        let (mut causes, hints): (Vec<_>, Vec<_>) =
            Cause::all(setting.catalog, "pending", &facts).partition(|own| own.weight.is_none());

        let (mut vetting, mut doom) = (vetted.cause, self.doom(one));
        let approval = Some((vetted.verdict, vetting.id.clone()));
        let may_be_approved = vetted.verdict.checks_out() && doom.is_none();
        if is_unsafe {
            doom.iter_mut().for_each(|doom| doom.fix = None);
            causes.insert(0, vetting);
        } else {
            causes.extend((causes.is_empty() || binding.is_some()).then_some(why));
            if doom.is_some() {
                causes.iter_mut().for_each(|cause| cause.fix = None);
                vetting.fix = None;
            }
            causes.push(vetting);
        }
        causes.extend(doom.into_iter().chain(hints));
        let diagnosis = Diagnosis {
            binding,
            approval,
            may_be_approved,
            ..Diagnosis::new(Stage::Pending, causes)
        };
        (diagnosis, vetted.grants)
    }

    /// Why approval would only lead to a failure or a stall.
    fn doom(&self, one: &Existing) -> Option<Cause> {
        let (request, catalog) = (&one.request, self.setting.catalog);
        let (outcome, rule) = self.setting.expected(request)?;
        // Upstream takes any other signer for absent, which says nothing about this cluster.
        let is_anyones = is_vendors(request)
            && !is_own(&rule)
            && !request.signer().starts_with("kubernetes.io/")
            && self.meant_signer(one).is_none();
        let is_at_work = is_vendors(request) && self.witnesses.answered(request.signer()).is_some();
        let verb = match outcome {
            Outcome::Failed => "fail",
            Outcome::Stalled if is_own(&rule) || !(is_anyones || is_at_work) => "stall",
            _ => return None,
        };
        let facts = self
            .facts(one, Stage::Approved, Some(&rule))
            .with("would", verb);
        Some(Cause::of(catalog, "explain", &facts))
    }

    /// The rule that expects the request's outcome.
    fn foretold(&self, one: &Existing) -> Option<Rule> {
        let (usual, rule) = self.setting.expected(&one.request)?;
        let is_allowed = is_own(&rule) && rule.expect.outcome.as_ref()?.contains(&one.outcome);
        let is_at_work = is_vendors(&one.request)
            && !is_own(&rule)
            && self.witnesses.answered(one.request.signer()).is_some();
        ((usual == one.outcome || is_allowed) && !is_at_work).then_some(rule)
    }

    fn meant_signer(&self, one: &Existing) -> Option<&'static str> {
        let name = one.request.signer();
        signer::meant(name).filter(|_| self.witnesses.answered(name).is_none())
    }

    fn facts<'r>(&self, one: &'r Existing, stage: Stage, rule: Option<&Rule>) -> Facts<'r> {
        let (request, setting) = (&one.request, self.setting);
        let answered = self.witnesses.answered(request.signer());
        let controller = self.snapshot.controller_rights;
        let lacking = controller.filter(|own| match stage {
            Stage::Pending => !own.may_approve,
            _ => !own.may_sign,
        });
        let lacking = lacking.map(|own| match own.service_account {
            true => "account",
            false => "user",
        });
        let has_cert_manager = setting
            .api_groups
            .iter()
            .any(|own| own == "cert-manager.io");
        let facts = approval::of_kubelet(one, setting, &self.names, Facts::of(request))
            .with("state", stage)
            .maybe("meant_signer", rule.and_then(|_| self.meant_signer(one)))
            .with("answering", answered.is_some())
            .with(
                "overtaken",
                answered.is_some_and(|since| since < one.waited),
            )
            .with("vendor", is_vendors(request))
            .with("has_events", !one.events.is_empty())
            .with("events_known", !self.snapshot.lacks_events)
            .with(
                "cert_manager_absent",
                !has_cert_manager && !setting.api_groups.is_empty(),
            )
            .maybe("lease_lapsed", self.snapshot.lease_lapsed.map(span))
            .maybe("controller_lacks", lacking);
        with_rule(rule, facts)
    }

    /// Adds what is known of those who might approve it: an approver, or its own requester.
    fn with_approvers<'r>(&self, one: &Existing, mut facts: Facts<'r>) -> Facts<'r> {
        if let Some(difference) = self.witnesses.difference(one) {
            let [lacks, adds] =
                [difference.lacks, difference.adds].map(|all| listed(all.into_iter()));
            facts = (facts.with("differs", lacks.is_some() || adds.is_some()))
                .with("approver_waits", one.waited >= self.setting.stall_after)
                .maybe("lacks", lacks)
                .maybe("adds", adds);
        }
        // A kubelet never tries.
        if one.request.requester != Requester::Runner {
            return facts;
        }
        let may = |verb, resource| self.rights.may_here(&one.user, verb, resource) == Some(true);
        let may_write = |resource| may("update", resource) | may("patch", resource);
        let may_approve = self.rights.may_approve(&one.user, one.request.signer());
        facts
            .with(
                "may_decide",
                may_write("certificatesigningrequests/approval"),
            )
            .with("may_update", may("update", "certificatesigningrequests"))
            .with(
                "lacks_approve",
                may_approve == Some(false) && self.setting.version >= Minor(18),
            )
    }
}
