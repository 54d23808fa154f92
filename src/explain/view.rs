//! All that is known of one cluster, indexed, and what its rules predict for a request.

use std::borrow::Cow;
use std::collections::HashSet;

use indexmap::IndexSet;

use super::history::History;
use super::host_names::HostNames;
use crate::access::{Access, Right};
use crate::causes::Causes;
use crate::causes::topics::explain::RequesterFacts;
use crate::knowledge::prediction::{Source, distribution_named, judged_as, predict_stored};
use crate::model::existing::{Existing, IdleApprover, Named, Snapshot};
use crate::model::rbac::{BOOTSTRAPPERS, Kind, NODE, NODES, SERVICE_ACCOUNT, Subject};
use crate::model::words::shorten;
use crate::model::{Approval, Kubectl, KubeletRight, Minor, Outcome, Request, Requester, signer};
use crate::rules::Rule;
use crate::suite::Catalog;

/// Anyone who may create a request can make up signers, so approvers are sought for this many.
const MAX_SIGNERS: usize = 20;

/// What the user asked for, and what kind of cluster it is.
pub(crate) struct Options<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) kubectl: &'a Kubectl,
    pub(crate) distribution: &'a str,
    pub(crate) version: Minor,
    pub(crate) api_groups: &'a [String],
    /// Seconds for which a request may go unanswered.
    pub(crate) stall_after: i64,
    pub(crate) named: &'a Named,
}

pub(crate) struct ClusterView<'a> {
    pub(crate) access: Access<'a>,
    /// Those of [`approvers`](Self::approvers) that are not running.
    pub(crate) idle_approvers: Vec<IdleApprover>,
    pub(super) snapshot: &'a Snapshot,
    pub(super) options: Options<'a>,
    pub(super) host_names: HostNames<'a>,
    pub(super) history: History<'a>,
    /// The subjects that are bound to the role with which a joining node creates its request.
    pub(super) bootstrappers: HashSet<&'a Subject>,
}

/// An outcome, and the rule that predicts it.
type Predicted<'a> = (Outcome, Cow<'a, Rule>);

impl<'a> ClusterView<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, options: Options<'a>) -> Self {
        let access = Access::new(snapshot.rbac.as_ref());
        Self {
            bootstrappers: access.bound_to(&KubeletRight::Create.binding(BOOTSTRAPPERS).role),
            access,
            idle_approvers: Vec::new(),
            snapshot,
            options,
            host_names: HostNames::new(snapshot),
            history: History::new(snapshot),
        }
    }

    /// The service accounts that may approve a pending request, each with its signer. One that may do
    /// everything is no approver.
    pub(crate) fn approvers(&self) -> Vec<(&'a Subject, &'a str)> {
        let pending = self
            .snapshot
            .requests
            .iter()
            .filter(|csr| csr.outcome == Outcome::Pending);
        let signers: IndexSet<_> = pending.map(|csr| csr.request.signer()).collect();
        let mut approvers = Vec::new();
        for account in self
            .access
            .holders()
            .filter(|subject| subject.kind == Kind::ServiceAccount)
        {
            let user = account.member();
            if self
                .access
                .names_held(account, Right::Approve)
                .next()
                .is_some()
                && self.access.is_administrator(&user) != Some(true)
            {
                let approves = |signer: &&str| {
                    self.access
                        .holdings(&user, account, Right::Approve, signer)
                        .next()
                        .is_some()
                };
                approvers.extend(
                    signers
                        .iter()
                        .take(MAX_SIGNERS)
                        .copied()
                        .filter(approves)
                        .map(|signer| (account, signer)),
                );
            }
        }
        approvers
    }

    pub(super) fn causes(&self) -> &'a Causes {
        &self.options.catalog.causes
    }

    pub(super) fn is_by_name(&self) -> bool {
        !self.options.named.is_all()
    }

    /// Whether all requests were asked about, and none waits for an approver or a signer.
    pub(super) fn is_quiet(&self) -> bool {
        let waits = |csr: &Existing| matches!(csr.outcome, Outcome::Pending | Outcome::Stalled);
        !self.is_by_name() && !self.snapshot.requests.iter().any(waits)
    }

    pub(super) fn requester_facts(&self, csr: &Existing) -> RequesterFacts {
        let (user, common_name) = (&csr.user, &csr.request.common_name);
        let node = common_name.strip_prefix(NODE);
        // Webhooks borrow a node's subject too, but not the name of a machine.
        let is_machine = node.is_some_and(|name| {
            self.host_names.node(common_name).is_some()
                || user.is_in(NODES)
                || name.starts_with("ip-")
        });
        // No mapping of a cloud's identities gives a kubelet the name of a service account.
        let is_named_by_kubernetes =
            user.name.starts_with(NODE) || user.name.starts_with(SERVICE_ACCOUNT);
        RequesterFacts {
            distribution: self.options.distribution.to_owned(),
            requester: shorten(&user.name, 200),
            common_name: shorten(common_name, 200),
            node: node.map(|name| shorten(name, 200)),
            misnamed_kubelet: is_machine && !is_named_by_kubernetes,
        }
    }

    /// Whether the controller manager approves such a request, if its requester has the right.
    pub(super) fn is_auto_approved(&self, request: &Request) -> bool {
        if !["", signer::KUBELET_CLIENT].contains(&request.signer()) {
            return false;
        }
        let from_token = Request {
            requester: Requester::BootstrapToken,
            ..left_undecided(request)
        };
        predict_stored(&from_token, self.upstream()).outcome() == Some(Outcome::Issued)
    }

    /// The distribution's rule by which its approver leaves the request pending, or denies it.
    pub(super) fn approvers_rule(
        &self,
        request: &Request,
        outcome: Outcome,
    ) -> Option<Cow<'a, Rule>> {
        let (_, rule) =
            predict_stored(&left_undecided(request), self.distribution()?).explained()?;
        is_allowed_by_distribution(&rule, outcome).then_some(rule)
    }

    /// What becomes of a request once it is approved: by the distribution's rules, or else upstream's.
    pub(super) fn after_approval(&self, request: &Request) -> Option<Predicted<'a>> {
        let mut sources = self.distribution().into_iter().chain([self.upstream()]);
        sources.find_map(|source| predict_stored(request, source).explained())
    }

    fn distribution(&self) -> Option<Source<'a>> {
        let distribution = distribution_named(self.options.catalog, self.options.distribution)?;
        Some(Source::Distribution(
            distribution,
            judged_as(self.options.version),
        ))
    }

    fn upstream(&self) -> Source<'a> {
        Source::Upstream(self.options.catalog, self.options.version)
    }
}

/// Whether a rule was written for a distribution, as opposed to inherited from upstream.
pub(super) fn is_distribution_rule(rule: &Rule) -> bool {
    rule.evidence.is_some() && rule.holds_for.is_none()
}

/// Whether it is a distribution's rule, and lists this among its possible outcomes.
pub(super) fn is_allowed_by_distribution(rule: &Rule, outcome: Outcome) -> bool {
    let outcomes = rule.expect.outcome.as_ref();
    is_distribution_rule(rule) && outcomes.is_some_and(|outcomes| outcomes.contains(&outcome))
}

fn left_undecided(request: &Request) -> Request {
    Request {
        approval: Approval::Leave,
        ..request.clone()
    }
}
