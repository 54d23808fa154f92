//! Why a cluster's existing requests are where they are. Alike requests make one finding.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::predict::upstream_rule;
use crate::manifest::meant_signer;
use crate::model::{Api, Approval, Minor, Outcome, Request, Requester, signer, words};
use crate::report::Binding;
use crate::rules::{Distribution, Expectation, Rule};
use crate::suite::Catalog;

/// Of a server's different words, in one finding.
const MOST_WORDS: usize = 3;

/// One request as it was read from the cluster.
pub(crate) struct Existing {
    pub(crate) name: String,
    pub(crate) username: String,
    pub(crate) groups: Vec<String>,
    pub(crate) request: Request,
    /// `Stalled` for any that is approved and unanswered, however briefly.
    pub(crate) outcome: Outcome,
    /// Seconds since it was approved, or else created.
    pub(crate) waited: i64,
    /// The reason and message of its Denied or Failed condition.
    pub(crate) complaint: Option<String>,
    pub(crate) events: Vec<String>,
    /// What an access review said of automatic approval for its requester.
    pub(crate) review: Option<Review>,
}

/// Whether the controller manager's approver would take a requester's word.
#[derive(Clone, Debug)]
pub(crate) enum Review {
    Allowed,
    /// With the binding that is missing, if the requester is a kubelet that should have it.
    Refused(Option<Binding>),
}

/// What is known of the cluster.
pub(crate) struct Setting<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) distribution: Option<&'a Distribution>,
    pub(crate) version: Minor,
    /// Seconds for which an approved request may go unanswered.
    pub(crate) stall_after: i64,
    /// For each signer that has answered, the seconds since its latest answer's approval.
    pub(crate) answered: BTreeMap<String, i64>,
}

/// Requests that are in one state for one reason.
#[derive(Debug, Serialize)]
pub(crate) struct Explanation {
    pub(crate) state: Stage,
    pub(crate) signer: String,
    #[serde(flatten)]
    pub(crate) cause: Cause,
    pub(crate) count: usize,
    pub(crate) oldest_seconds: i64,
    /// The longest waiting first.
    pub(crate) names: Vec<String>,
    /// How many different users filed them, and the first of those.
    pub(crate) requesters: usize,
    pub(crate) requester: String,
    pub(crate) conditions: Vec<String>,
    pub(crate) events: Vec<String>,
}

/// Where a request is, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Stage {
    Stalled,
    Pending,
    Failed,
    Denied,
    /// Approved too recently to be called stalled.
    Approved,
    Issued,
}

/// Why, and what to do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Cause {
    pub(crate) message: String,
    pub(crate) fix: Option<String>,
    /// A command that is the fix.
    pub(crate) command: Option<String>,
    pub(crate) source: Option<String>,
}

pub(crate) fn explain(requests: &[Existing], setting: &Setting) -> Vec<Explanation> {
    let mut groups = HashMap::<_, Vec<&Existing>>::new();
    for existing in requests {
        let (stage, cause) = setting.diagnose(existing);
        groups.entry((stage, existing.request.signer(), cause)).or_default().push(existing);
    }
    let mut findings: Vec<_> = groups
        .into_iter()
        .map(|((state, signer, cause), mut members)| {
            members.sort_by_key(|one| (Reverse(one.waited), &one.name));
            let mut users: Vec<_> = members.iter().map(|one| &one.username).collect();
            users.sort();
            users.dedup();
            Explanation {
                state,
                signer: signer.to_owned(),
                cause,
                count: members.len(),
                oldest_seconds: members[0].waited,
                names: members.iter().map(|one| one.name.clone()).collect(),
                requesters: users.len(),
                requester: members[0].username.clone(),
                conditions: first_few(members.iter().flat_map(|one| &one.complaint)),
                events: first_few(members.iter().flat_map(|one| &one.events)),
            }
        })
        .collect();
    findings.sort_by_cached_key(|one| (one.state, Reverse(one.count), one.names[0].clone()));
    findings
}

fn first_few<'a>(all: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut few = Vec::new();
    for said in all.map(|said| words::shorten(&words::one_line(said), 400)) {
        if few.len() < MOST_WORDS && !few.contains(&said) {
            few.push(said);
        }
    }
    few
}

/// The role in which `username` files a request for `common_name`.
pub(crate) fn requester(username: &str, common_name: &str) -> Requester {
    match username {
        _ if username.starts_with("system:bootstrap:") => Requester::BootstrapToken,
        _ if !username.starts_with("system:node:") => Requester::Runner,
        _ if username == common_name => Requester::Node,
        _ => Requester::OtherNode,
    }
}

impl Setting<'_> {
    /// Whether it is pending and is one that the controller manager approves for the right users.
    pub(crate) fn turns_on_rights(&self, existing: &Existing) -> bool {
        let by_token = Request { requester: Requester::BootstrapToken, ..left(&existing.request) };
        existing.outcome == Outcome::Pending
            && existing.request.requester != Requester::OtherNode
            && matches!(self.upstream(&by_token), Some((Outcome::Issued, _)))
    }

    fn diagnose(&self, existing: &Existing) -> (Stage, Cause) {
        let request = &existing.request;
        match existing.outcome {
            Outcome::Pending => (Stage::Pending, self.pending(existing)),
            Outcome::Stalled => self.unanswered(existing),
            Outcome::Failed => {
                let cause = self.foretold(request, Outcome::Failed).unwrap_or_else(|| {
                    Cause::new(
                        "Its signer refused it, for a reason that is in none of the known rules.",
                        "Mend what the condition names.",
                    )
                });
                (Stage::Failed, cause.then("A failed request is final, so create a new one."))
            }
            Outcome::Denied => {
                let cause = self.own_rule(&left(request), Outcome::Denied).map(Cause::of);
                let cause = cause.unwrap_or_else(|| {
                    Cause::new(
                        "A person or an approver denied it; Kubernetes itself never does.",
                        "Settle it with whoever the condition's reason points to.",
                    )
                });
                (Stage::Denied, cause.then("A denial is final, so create a new request."))
            }
            _ => {
                let message = "Its certificate is in status.certificate.".to_owned();
                (Stage::Issued, Cause { message, ..Cause::default() })
            }
        }
    }

    fn pending(&self, existing: &Existing) -> Cause {
        let request = &existing.request;
        let own = self.own_rule(&left(request), Outcome::Pending);
        let mut cause = match (&existing.review, own) {
            (Some(Review::Refused(Some(binding))), None) => Cause {
                command: Some(binding.command()),
                ..Cause::new(
                    &format!(
                        "An access review shows that the requester lacks the role {}, without which \
                         the controller manager approves nothing and leaves no Event.",
                        binding.role
                    ),
                    "If nodes are meant to be approved automatically, bind the role:",
                )
            },
            (_, Some(rule)) => Cause::of(rule),
            (Some(Review::Refused(None)), _) => Cause::new(
                "The controller manager approves a kubelet's client request only for a requester \
                 that may create nodeclient requests, and an access review shows that this one may not.",
                "If it is genuine, approve it with `kubectl certificate approve`.",
            ),
            (Some(Review::Allowed), _) => Cause::new(
                "An access review shows that the controller manager should approve it by itself, and \
                 it has not yet. It retries ever more slowly after a refusal.",
                "If this lasts, check that kube-controller-manager runs, with its csrapproving \
                 controller. Or approve it with `kubectl certificate approve`.",
            ),
            (None, _) => match self.upstream(&left(request)) {
                Some((_, rule)) => Cause::of(&rule),
                None => Cause::new(
                    "Nobody has approved it.",
                    "Approve it with `kubectl certificate approve`.",
                ),
            },
        };
        let approved = (self.own_rules(request).and_then(|rules| rules.outcome()))
            .map(|(outcomes, rule)| (outcomes[0], self.hinted(request, rule)))
            .or_else(|| {
                self.upstream(request).map(|(outcome, rule)| (outcome, self.hinted(request, &rule)))
            })
            .filter(|(outcome, _)| !(*outcome == Outcome::Stalled && self.is_answering(request)));
        if let Some((outcome @ (Outcome::Failed | Outcome::Stalled), later)) = approved {
            let verb = if outcome == Outcome::Failed { "fail" } else { "stall" };
            cause.message += &format!(" If approved, it is expected to {verb}. {}", later.message);
            (cause.fix, cause.source) = (later.fix.or(cause.fix), later.source);
        }
        cause
    }

    fn unanswered(&self, existing: &Existing) -> (Stage, Cause) {
        let request = &existing.request;
        let is_upstreams = request.signer.is_none() || signer::BUILT_IN.contains(&request.signer());
        // Upstream takes any other signer for absent, but one that has answered is not.
        let foretold = self.foretold(request, Outcome::Stalled).filter(|_| {
            is_upstreams
                || self.own_rule(request, Outcome::Stalled).is_some()
                || !self.is_answering(request)
        });
        if let Some(cause) = foretold {
            return (Stage::Stalled, cause);
        }
        if existing.waited < self.stall_after {
            let message = "It was approved a moment ago, and its signer has not answered yet.";
            return (Stage::Approved, Cause::new(message, "Look again shortly."));
        }
        let overtaken =
            self.answered.get(request.signer()).is_some_and(|since| *since < existing.waited);
        let cause = match (overtaken, is_upstreams) {
            (true, _) => Cause::new(
                "Its signer has answered a request that was approved later, so it runs and passes \
                 this one over.",
                "Read the signer's log. `csrprobe run` shows which requests this cluster signs.",
            ),
            (false, true) => Cause::new(
                "Upstream's signer would have answered it. This one has answered nothing that was \
                 approved since: it is down or far behind, has no CA or an expired one, or the \
                 provider does not run it.",
                "Check that kube-controller-manager runs, with --cluster-signing-cert-file and \
                 --cluster-signing-key-file. On a managed cluster, pass --distribution if it was \
                 not detected, or try `csrprobe run`.",
            ),
            (false, false) => Cause::new(
                "Its signer has answered nothing that was approved since.",
                "Check that the controller that serves this signer runs, and read its log.",
            ),
        };
        (Stage::Stalled, cause)
    }

    /// The words of the distribution's rule that expects `outcome`, or else of upstream's.
    fn foretold(&self, request: &Request, outcome: Outcome) -> Option<Cause> {
        if let Some(rule) = self.own_rule(request, outcome) {
            return Some(Cause::of(rule));
        }
        let own_says_otherwise =
            self.own_rules(request).is_some_and(|rules| rules.outcome().is_some());
        let (_, rule) =
            self.upstream(request).filter(|(usual, _)| *usual == outcome && !own_says_otherwise)?;
        Some(self.hinted(request, &rule))
    }

    /// The rule's words, and the signer that was meant if the name looks misspelt.
    fn hinted(&self, request: &Request, rule: &Rule) -> Cause {
        match meant_signer(request.signer()).filter(|_| !self.is_answering(request)) {
            Some(meant) => Cause {
                message: format!("The nearest known signer is `{meant}`. {}", rule.reason),
                fix: Some(format!("Create a new request, for `{meant}`.")),
                ..Cause::of(rule)
            },
            None => Cause::of(rule),
        }
    }

    /// Whether a signer that is not upstream's has been seen at work.
    fn is_answering(&self, request: &Request) -> bool {
        !signer::BUILT_IN.contains(&request.signer())
            && request.signer.is_some()
            && self.answered.contains_key(request.signer())
    }

    fn own_rules(&self, request: &Request) -> Option<Expectation<'_>> {
        Some(Expectation::of(&self.distribution?.rules, request, self.version))
    }

    fn own_rule(&self, request: &Request, outcome: Outcome) -> Option<&Rule> {
        let (outcomes, rule) = self.own_rules(request)?.outcome()?;
        outcomes.contains(&outcome).then_some(rule)
    }

    /// A stored request got past validation, which v1 would not always have let it.
    fn upstream(&self, request: &Request) -> Option<(Outcome, Rule)> {
        let on =
            |api| upstream_rule(self.catalog, &Request { api, ..request.clone() }, self.version);
        [request.api, Api::V1beta1]
            .into_iter()
            .filter_map(on)
            .find(|(outcome, _)| !outcome.is_turned_away())
    }
}

/// The request as one that nobody has decided.
fn left(request: &Request) -> Request {
    Request { approval: Approval::Leave, ..request.clone() }
}

impl Cause {
    fn new(message: &str, fix: &str) -> Self {
        Self { message: message.to_owned(), fix: Some(fix.to_owned()), ..Self::default() }
    }

    fn of(rule: &Rule) -> Self {
        let Rule { reason, fix, source, .. } = rule.clone();
        Self { message: reason, fix, source, command: None }
    }

    /// Adds a last step to the fix.
    fn then(self, step: &str) -> Self {
        let fix = self.fix.map_or(step.to_owned(), |fix| format!("{fix} {step}"));
        Self { fix: Some(fix), ..self }
    }
}
