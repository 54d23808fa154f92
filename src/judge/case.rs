//! Judges one result by upstream's rules, by the rules of a baseline, and by its profile's checks.

use std::collections::BTreeMap;

use super::baseline::{BaselineRules, is_refused_as_upstream};
use super::verdict::Verdict;
use crate::causes::topics::run::{
    Direction, IN_USE, InUseCause, InUseFacts, UNTESTED, Untested, UntestedFacts,
};
use crate::causes::{Cause, Facts, Span, Weight};
use crate::knowledge::Observation;
use crate::knowledge::diagnosis::{Difference, ProfileCheck, ResultDiagnoser};
use crate::model::trust::{DiscoveryFault, rotates_its_cas};
use crate::model::{Outcome, Requester, signer};
use crate::report::CaseResult;
use crate::rules::Rule;

/// One thing to say of a result. Those with the same verdict and cause later make one finding.
pub(super) struct Conclusion {
    pub(super) verdict: Verdict,
    pub(super) cause: Cause,
    /// What was seen, beside what was expected.
    pub(super) seen: Option<String>,
    /// It is a fault on any cluster, whatever that cluster is held to.
    pub(super) is_always_a_fault: bool,
    /// What the test did not cover, if that is what it says.
    pub(super) not_covered: Option<&'static str>,
}

impl Conclusion {
    pub(super) fn new(verdict: Verdict, cause: Cause) -> Self {
        Self {
            verdict,
            cause,
            seen: None,
            is_always_a_fault: false,
            not_covered: None,
        }
    }

    /// The cause and the fix, in a few lines.
    pub(super) fn explanation(&self) -> String {
        let lines = [
            Some(self.cause.title.clone()),
            self.seen.as_ref().map(|seen| format!("Seen: {seen}")),
            Some(self.cause.meaning.clone()),
            self.cause.fix.as_ref().map(|fix| format!("Fix: {fix}")),
        ];
        let lines = lines.into_iter().flatten().filter(|line| !line.is_empty());
        Vec::from_iter(lines).join("\n")
    }
}

/// An observation that upstream's rules do not expect.
pub(super) struct Departure {
    pub(super) expected: Observation,
    pub(super) cause: Cause,
    /// Whether it fails a run that has no baseline.
    pub(super) counts: bool,
    is_always_a_fault: bool,
}

impl Departure {
    pub(super) fn of(diagnoser: &ResultDiagnoser, seen: &Observation) -> Option<Self> {
        let request = &diagnoser.result.request;
        let comparison = seen.expected_by(&diagnoser.upstream, request)?;
        let expected = comparison.instead;
        let expected =
            expected.filter(|expected| !seen.is_cut_short_of(expected, diagnoser.result))?;
        let Difference { cause, weight } = diagnoser.difference(seen, &expected, comparison.rule);
        let is_mandatory = seen
            .expected_by(&diagnoser.upstream.mandatory(), request)
            .is_some();
        // Managed clusters join nodes in other ways, so the rules for a kubelet's requests hold only
        // where nodes join by bootstrap token.
        let applies =
            request.requester == Requester::Runner || diagnoser.report.cluster.token_bootstrap;
        Some(Self {
            expected,
            cause,
            counts: weight.map_or(is_mandatory && applies, |weight| weight == Weight::Fault),
            is_always_a_fault: weight == Some(Weight::Fault),
        })
    }
}

/// Whether `seen` could get worse in a way that upstream's rules would let pass. A baseline must
/// then record it. For example, upstream has no opinion of a vendor's signer, so without a rule in
/// the baseline that signer could stop issuing unnoticed.
pub(super) fn is_relied_on(diagnoser: &ResultDiagnoser, seen: &Observation) -> bool {
    // A later run may try no login, and then chaining to the client CA is what matters.
    let result = &CaseResult {
        login: None,
        ..diagnoser.result.clone()
    };
    let (request, rules) = (&result.request, diagnoser.upstream.mandatory());
    let is_worse = |old: &Observation, new: &Observation| {
        old.direction_to(new, result) == Some(Direction::Regression)
    };
    let is_kubelets = request.requester != Requester::Runner;
    // Upstream's rules for a kubelet hold only while nodes are seen to join by token. Whatever
    // breaks joining may remove that evidence too, so those rules cannot be counted on.
    let is_caught_by_upstream = |future: &Observation| {
        let expected = future
            .expected_by(&rules, request)
            .and_then(|comparison| comparison.instead);
        !is_kubelets && expected.is_some_and(|expected| is_worse(&expected, future))
    };
    let is_in_use = !is_kubelets
        || diagnoser.report.cluster.token_bootstrap
        || result.outcome == Outcome::Issued;
    seen.alternatives().iter().any(|future| {
        let matters =
            is_in_use || request.is_privileged() || seen.is_newly_approved(future, request);
        matters && is_worse(seen, future) && !is_caught_by_upstream(future)
    })
}

/// Judges the results of one report, one after another.
pub(super) struct CaseJudge<'a> {
    baseline: Option<BaselineRules<'a>>,
    /// For the index of each baseline rule that applied to some result, whether it was needed.
    is_needed: BTreeMap<usize, bool>,
}

impl<'a> CaseJudge<'a> {
    pub(super) fn new(baseline: Option<&'a [Rule]>) -> Self {
        Self {
            baseline: baseline.map(BaselineRules::new),
            is_needed: BTreeMap::new(),
        }
    }

    /// The baseline's rules that applied to some result, and were never needed.
    pub(super) fn stale_rules(&self) -> Vec<&'a Rule> {
        let unneeded = self.is_needed.iter().filter(|(_, is_needed)| !**is_needed);
        unneeded
            .filter_map(|(index, _)| self.baseline.as_ref()?.rules.get(*index))
            .collect()
    }

    /// All that rules say of the result. Nothing, or only notes, means that it was tested, that a
    /// rule expects its outcome, and that no rule expects anything else of it.
    pub(super) fn conclusions(&mut self, diagnoser: &ResultDiagnoser) -> Vec<Conclusion> {
        let result = diagnoser.result;
        if result.outcome == Outcome::Error {
            return vec![untested(diagnoser, Untested::NotTested, &result.message)];
        }
        let baseline = self.baseline.as_ref();
        let applying = baseline.map_or(Vec::new(), |baseline| baseline.applying_to(diagnoser));
        if applying.is_empty() && is_refused_as_upstream(diagnoser) {
            return Vec::new();
        }

        let (mut conclusions, mut is_lifetime_said) = (Vec::new(), false);
        for seen in Observation::all(result) {
            if let Some(conclusion) = self.judge(diagnoser, &seen, &applying) {
                is_lifetime_said |= matches!(seen, Observation::Lifetime(_));
                conclusions.push(conclusion);
            }
        }
        let departs = !conclusions.is_empty();
        if let (None, Some(why)) = (result.login, &result.login_message) {
            conclusions.push(untested(diagnoser, Untested::LoginNotTested, why));
        }
        if result.outcome == Outcome::Skipped && !departs {
            conclusions.push(untested(diagnoser, Untested::Skipped, &result.message));
        } else if !departs && diagnoser.upstream.outcome().is_none() {
            let why = "No rule says what to expect of this request.";
            conclusions.push(untested(diagnoser, Untested::NotTested, why));
        }

        // A note adds nothing to a difference. One of rank 0 is shown all the same.
        let differs = departs
            && conclusions
                .iter()
                .any(|conclusion| conclusion.verdict < Verdict::Information);
        for note in diagnoser.notes() {
            let is_needless = differs || (note.is_about_lifetime && is_lifetime_said);
            if note.cause.rank == 0 || !is_needless {
                conclusions.push(Conclusion::new(Verdict::AsExpected, note.cause));
            }
        }
        conclusions
    }

    /// `None` if `seen` is as upstream has it, and no worse than the baseline. `applying` holds the
    /// indexes of the baseline's rules for this result.
    fn judge(
        &mut self,
        diagnoser: &ResultDiagnoser,
        seen: &Observation,
        applying: &[usize],
    ) -> Option<Conclusion> {
        let result = diagnoser.result;
        let departure = Departure::of(diagnoser, seen);
        let is_worse_than =
            |before: &Observation| before.direction_to(seen, result) == Some(Direction::Regression);
        // Who wins a race to approve is chance, so no baseline applies to such a result.
        let baseline = self.baseline.as_ref().filter(|_| !result.is_racing());
        let by_upstream = departure.as_ref().map(|departure| &departure.expected);
        let recorded =
            baseline.and_then(|baseline| baseline.expected(applying, diagnoser, seen, by_upstream));

        if let Some((index, instead)) = &recorded {
            // A dry run cannot show that a rule is no longer needed.
            if *seen != Observation::Outcome(Outcome::Admitted) {
                let is_needed = self.is_needed.entry(*index).or_default();
                *is_needed = *is_needed
                    || (instead.is_none()
                        && (departure.is_some() || is_relied_on(diagnoser, seen)));
            }
            if let Some(before) = instead.as_ref().filter(|before| is_worse_than(before)) {
                let cause = diagnoser.change(before, seen, Direction::Regression);
                return Some(Conclusion {
                    seen: Some(format!("{seen} (baseline: {before})")),
                    ..Conclusion::new(Verdict::Differs, cause)
                });
            }
        }

        let departure = departure?;
        let is_harmless = result.is_racing() || !is_worse_than(&departure.expected);
        let verdict = if recorded.is_some() {
            Verdict::Accepted
        } else if !departure.counts || (self.baseline.is_some() && is_harmless) {
            Verdict::Information
        } else if diagnoser.distribution_rule(seen).is_some() {
            Verdict::KnownDifference
        } else {
            Verdict::Differs
        };
        let standard = result.request.profile.map_or("upstream", |_| "expected");
        Some(Conclusion {
            seen: Some(format!("{seen} ({standard}: {})", departure.expected)),
            is_always_a_fault: departure.is_always_a_fault,
            ..Conclusion::new(verdict, departure.cause)
        })
    }
}

/// Adds what the checks of a signer or an approver find. If they find a fault, or that the test
/// proves nothing, that replaces what the rules said of the result.
pub(super) fn add_profile_checks(conclusions: &mut Vec<Conclusion>, diagnoser: &ResultDiagnoser) {
    let checks = diagnoser.profile_checks();
    let is_decisive = |check| matches!(check, ProfileCheck::Fault | ProfileCheck::Inconclusive);
    if checks.iter().any(|(check, _)| is_decisive(*check)) {
        conclusions.retain(|conclusion| {
            matches!(conclusion.verdict, Verdict::Inconclusive | Verdict::Skipped)
        });
    }
    conclusions.extend(checks.into_iter().map(|(check, cause)| match check {
        ProfileCheck::Fault => Conclusion::new(Verdict::Differs, cause),
        ProfileCheck::Inconclusive => Conclusion::new(Verdict::Inconclusive, cause),
        ProfileCheck::Information => Conclusion::new(Verdict::Information, cause),
        ProfileCheck::Note => Conclusion::new(Verdict::AsExpected, cause),
        ProfileCheck::NotCovered(what) => Conclusion {
            not_covered: Some(what),
            ..Conclusion::new(Verdict::AsExpected, cause)
        },
    }));
}

/// Adds what a result shows of the cluster's own CAs. That is no difference from upstream, so no rule
/// or baseline accepts it.
pub(super) fn add_faults_in_use(conclusions: &mut Vec<Conclusion>, diagnoser: &ResultDiagnoser) {
    let (cluster, result) = (&diagnoser.report.cluster, diagnoser.result);
    if result.request.profile.is_some() || result.outcome == Outcome::Unavailable {
        return;
    }
    let left = result
        .certificate
        .as_ref()
        .and_then(|facts| facts.ca_ends_in_seconds);
    // Only the built-in signers' CAs are sure to be meant to last.
    let is_meant_to_last =
        signer::BUILT_IN.contains(&result.signer()) && !rotates_its_cas(&cluster.distribution);
    let ending = left
        .filter(|_| is_meant_to_last)
        .map(|_| (InUseCause::CaEndsSoon, Verdict::Differs));
    let discovery = cluster
        .discovery_fault
        .filter(|_| result.request.requester == Requester::BootstrapToken);
    let discovery = discovery.map(|fault| match fault {
        DiscoveryFault::WrongCa => (InUseCause::WrongCa, Verdict::Differs),
        // Nodes that get the CA from a file need no signature.
        DiscoveryFault::Unsigned => (InUseCause::ClusterInfoUnsigned, Verdict::Information),
    });
    for (id, verdict) in ending.into_iter().chain(discovery) {
        let facts = Facts::new(InUseFacts {
            left: left.map(|seconds| Span((seconds / 86_400 + 1) * 86_400)),
        });
        conclusions.push(Conclusion::new(
            verdict,
            diagnoser.catalog.causes.named(&IN_USE, id, &facts),
        ));
    }
}

fn untested(diagnoser: &ResultDiagnoser, id: Untested, message: &str) -> Conclusion {
    let verdict = match id {
        Untested::Skipped => Verdict::Skipped,
        Untested::LoginNotTested | Untested::NotTested => Verdict::Inconclusive,
    };
    let facts = Facts::new(UntestedFacts {
        outcome: diagnoser.result.outcome,
        message: message.to_owned(),
    });
    Conclusion::new(
        verdict,
        diagnoser.catalog.causes.named(&UNTESTED, id, &facts),
    )
}
