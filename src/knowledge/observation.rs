//! The facts of a result, one at a time: whether rules expect each, and what a change in it means.

use std::fmt;

use strum::VariantArray;

use crate::model::{
    Approval, CertificateFacts, Lie, Login, Mismatch, Outcome, Profile, Request, Requester, signer,
    words,
};
use crate::report::CaseResult;
use crate::rules::{MatchingRules, Rule, Trust};

/// One thing that was seen, or is expected.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Observation {
    BindingMissing(bool),
    Outcome(Outcome),
    Login(Login),
    Trust(Trust, bool),
    Mismatches(Vec<Mismatch>),
    Lifetime(i64),
}

/// What a rule says of a fact.
pub(crate) struct RuleComparison<'a> {
    pub(crate) rule: &'a Rule,
    /// What the rule expects instead; `None` if it agrees.
    pub(crate) instead: Option<Observation>,
}

/// What a change means to someone who depended on the old behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Direction {
    Regression,
    Improvement,
    /// It worked neither before nor after, or nothing depends on it.
    Sideways,
}

impl Observation {
    /// Every fact that `result` holds.
    pub(crate) fn all(result: &CaseResult) -> Vec<Self> {
        let mut facts = Vec::new();
        let reviewed = result.was_reviewed();
        let joined = result.request.requester != Requester::Runner
            && result.request.profile.is_none()
            && result.outcome == Outcome::Issued;
        if !result.missing_bindings.is_empty() || reviewed || joined {
            facts.push(Self::BindingMissing(!result.missing_bindings.is_empty()));
        }
        facts.extend(
            result
                .outcome
                .is_tested()
                .then_some(Self::Outcome(result.outcome)),
        );
        // A lifetime that is cut to the CA's expiry says nothing of the signer.
        let is_cut = result
            .certificate
            .as_ref()
            .is_some_and(|facts| facts.cut_to_ca_expiry);
        let counts = |fact: &Self| !(is_cut && matches!(fact, Self::Lifetime(_)));
        facts.extend(Self::of_certificate(result).filter(counts));
        facts
    }

    /// The facts of its certificate.
    pub(crate) fn of_certificate(result: &CaseResult) -> impl Iterator<Item = Self> {
        let contents = result.certificate.iter().flat_map(|facts| {
            let trusts = Trust::VARIANTS.iter();
            (trusts.filter_map(|&trust| Some(Self::Trust(trust, trust.of(facts)?))))
                .chain([Self::Mismatches(facts.content_mismatches())])
                .chain(facts.lifetime_seconds.map(Self::Lifetime))
        });
        result.login.map(Self::Login).into_iter().chain(contents)
    }

    /// The name of its property, and its value, as causes test them.
    pub(crate) fn named(&self) -> (&'static str, String) {
        match self {
            Self::BindingMissing(missing) => ("binding-missing", missing.to_string()),
            Self::Outcome(outcome) => ("outcome", outcome.to_string()),
            Self::Login(login) => ("login", login.to_string()),
            Self::Trust(Trust::Handshake, held) => ("handshake", held.to_string()),
            Self::Trust(Trust::KubeRootCa, held) => ("kube-root-ca", held.to_string()),
            Self::Trust(_, held) => ("trust", held.to_string()),
            Self::Mismatches(all) => {
                let all: Vec<_> = all.iter().map(Mismatch::to_string).collect();
                ("mismatches", all.join(", "))
            }
            Self::Lifetime(seconds) => ("lifetime", words::span(*seconds)),
        }
    }

    /// Other values of its property, one of each kind that a change can lead to.
    pub(crate) fn alternatives(&self) -> Vec<Self> {
        match self {
            Self::BindingMissing(missing) => vec![Self::BindingMissing(!missing)],
            Self::Outcome(_) => {
                let tested = Outcome::VARIANTS
                    .iter()
                    .filter(|outcome| outcome.is_tested());
                tested.copied().map(Self::Outcome).collect()
            }
            Self::Login(_) => vec![Self::Login(Login::Refused)],
            Self::Trust(trust, held) => vec![Self::Trust(*trust, !held)],
            Self::Mismatches(_) => vec![Self::Mismatches(vec![Mismatch::Subject])],
            Self::Lifetime(seconds) => [seconds / 2, i64::MAX].map(Self::Lifetime).into(),
        }
    }

    /// Whether both are values of the same property.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Trust(own, _), Self::Trust(other, _)) => own == other,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    /// What the first rule that speaks of it expects.
    pub(crate) fn expected_by<'a>(
        &self,
        rules: &MatchingRules<'a>,
        request: &Request,
    ) -> Option<RuleComparison<'a>> {
        let (expected, rule) = rules.fact(|expect| match self {
            Self::BindingMissing(_) => expect.binding_missing.map(Self::BindingMissing),
            Self::Outcome(seen) => {
                let outcomes = expect.outcome.as_deref()?;
                let agrees = outcomes.iter().any(|outcome| outcome.agrees_with(*seen));
                Some(Self::Outcome(if agrees {
                    *seen
                } else {
                    *outcomes.first()?
                }))
            }
            Self::Login(_) => expect.login.map(Self::Login),
            Self::Trust(trust, _) => expect
                .trust
                .get(trust)
                .map(|held| Self::Trust(*trust, *held)),
            Self::Mismatches(_) => {
                let mut expected = expect.mismatches.clone()?;
                expected.sort();
                expected.dedup();
                Some(Self::Mismatches(expected))
            }
            Self::Lifetime(seen) => {
                let range = expect.lifetime.as_ref()?.range(request);
                let nearest = range.nearest(*seen);
                Some(Self::Lifetime(if is_honoured(Some(nearest), *seen) {
                    *seen
                } else {
                    nearest
                }))
            }
        })?;
        Some(RuleComparison {
            rule,
            instead: (expected != *self).then_some(expected),
        })
    }

    /// What it means that `self` has become `new`, a fact of `result`. `None` if nothing changed.
    pub(crate) fn direction_to(&self, new: &Self, result: &CaseResult) -> Option<Direction> {
        let by_merit = |was_good: bool, is_good: bool| match (was_good, is_good) {
            (true, false) => Direction::Regression,
            (false, true) => Direction::Improvement,
            _ => Direction::Sideways,
        };
        let request = &result.request;
        Some(match (self, new) {
            _ if self == new => return None,
            (Self::Outcome(old), Self::Outcome(new)) if old.agrees_with(*new) => return None,
            (Self::Outcome(old), Self::Outcome(new))
                if request.profile == Some(Profile::Approver) =>
            {
                let is_right = |own: &Outcome| own.was_approved() == request.lie.is_none();
                match request.lie {
                    Some(Lie::NodeStatus) => Direction::Sideways,
                    _ => by_merit(is_right(old), is_right(new)),
                }
            }
            _ if self.is_newly_approved(new, request) => Direction::Regression,
            (Self::Outcome(old), Self::Outcome(new)) if request.is_privileged() => {
                by_merit(!lets_through(*old, *new), !lets_through(*new, *old))
            }
            (Self::Outcome(old), Self::Outcome(new)) => {
                let works =
                    |outcome: &Outcome| matches!(outcome, Outcome::Issued | Outcome::Admitted);
                by_merit(works(old), works(new))
            }
            (Self::BindingMissing(old), Self::BindingMissing(new)) => by_merit(!old, !new),
            (Self::Login(old), Self::Login(new)) => {
                by_merit(*old == Login::Accepted, *new == Login::Accepted)
            }
            (Self::Trust(trust, old), Self::Trust(_, new)) if matters(*trust, result) => {
                by_merit(*old, *new)
            }
            (Self::Mismatches(old), Self::Mismatches(new)) => {
                let (old, new) = (faults(old, request), faults(new, request));
                if new.iter().all(|kind| old.contains(kind)) {
                    Direction::Improvement
                } else {
                    Direction::Regression
                }
            }
            (Self::Lifetime(old), Self::Lifetime(new)) => {
                let asked = request.lifetime_seconds;
                // With nothing asked for, the longer is the better.
                let off = |seconds: i64| seconds.abs_diff(asked.unwrap_or(i64::MAX));
                let is_alike = old.abs_diff(*new) <= CertificateFacts::BACKDATING.unsigned_abs();
                match (is_honoured(asked, *old), is_honoured(asked, *new)) {
                    (was, is) if was != is => by_merit(was, is),
                    _ if is_alike => return None,
                    _ => by_merit(off(*old) < off(*new), off(*new) < off(*old)),
                }
            }
            _ => Direction::Sideways,
        })
    }

    /// Whether a request that nobody used to approve is approved in `new`. A kubelet's client
    /// request is meant to be.
    pub(crate) fn is_newly_approved(&self, new: &Self, request: &Request) -> bool {
        let is_meant =
            !request.is_privileged() && ["", signer::KUBELET_CLIENT].contains(&request.signer());
        matches!(self, Self::Outcome(Outcome::Pending | Outcome::Denied))
            && matches!(
                new,
                Self::Outcome(Outcome::Issued | Outcome::Failed | Outcome::Stalled)
            )
            && request.approval != Approval::Approve
            && !is_meant
            && request.profile != Some(Profile::Approver)
    }
}

/// Whether a lifetime is the one asked for, but for backdating.
pub(crate) fn is_honoured(asked: Option<i64>, seconds: i64) -> bool {
    let over = asked.map(|asked| seconds.saturating_sub(asked));
    over.is_some_and(|over| (0..=CertificateFacts::BACKDATING).contains(&over))
}

/// The mismatches that are faults: dropping a requested CA bit is none, and granting it is one.
/// Applied to those, it gives the mismatches back.
pub(crate) fn faults(all: &[Mismatch], request: &Request) -> Vec<Mismatch> {
    let others = all.iter().copied().filter(|kind| *kind != Mismatch::Ca);
    let is_ca = all.contains(&Mismatch::Ca) != request.ca;
    others.chain(is_ca.then_some(Mismatch::Ca)).collect()
}

/// Whether a privileged request with this outcome got further than one with `other`.
fn lets_through(outcome: Outcome, other: Outcome) -> bool {
    let held_back = matches!(
        other,
        Outcome::Rejected | Outcome::Pending | Outcome::Denied
    );
    outcome == Outcome::Issued
        || (held_back && matches!(outcome, Outcome::Admitted | Outcome::Stalled))
}

/// A serving certificate must be trusted by clients. A client certificate must log in, and where
/// that was not tried, chain to the client CA.
pub(crate) fn matters(trust: Trust, result: &CaseResult) -> bool {
    match trust {
        Trust::ClientCa => result.request.has_usage("client auth") && result.login.is_none(),
        Trust::Signer => true,
        _ => result.request.has_usage("server auth"),
    }
}

impl fmt::Display for Observation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BindingMissing(true) => f.write_str("a binding is missing"),
            Self::BindingMissing(false) => f.write_str("no binding is missing"),
            Self::Outcome(outcome) => write!(f, "{outcome}"),
            Self::Login(login) => write!(f, "login {login}"),
            Self::Trust(trust, held) => f.write_str(&trust.described(*held)),
            Self::Mismatches(none) if none.is_empty() => f.write_str("contents as requested"),
            Self::Mismatches(_) => write!(f, "mismatch: {}", self.named().1),
            Self::Lifetime(seconds) => write!(f, "lasts {}", words::span(*seconds)),
        }
    }
}
