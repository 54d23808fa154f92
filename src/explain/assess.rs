//! Diagnoses every request, gathers equal diagnoses into findings, and says what was not checked.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexMap;

use super::diagnose::{self, Diagnosis};
use super::finding::{
    Approval, Details, Explanation, Requested, Requests, approve_command, quotes,
};
use super::view::ClusterView;
use super::{approval, certificate, kubelets, pods, repeats};
use crate::access::WantedReviews;
use crate::assessment::{Assessment, Checked, Finding, NotChecked, Severity, Subject};
use crate::causes::Facts;
use crate::causes::topics::explain::{
    PODS_UNREAD, PodsUnread, PodsUnreadFacts, RequestState, UNREAD, Unread, UnreadFacts,
};
use crate::model::existing::{Existing, PodCertificates};
use crate::model::rbac::ReviewsMade;
use crate::model::trust::ClusterInfo;
use crate::model::{Kubectl, Outcome};

/// A request in a finding, and some of what its certificate's holder could do.
struct Member<'a> {
    csr: &'a Existing,
    grants: Vec<String>,
}

/// The access reviews that [`explain`] consults. Their number is limited, so those that bear on a
/// verdict come before those that only add a hint.
pub(crate) fn wanted_reviews(view: &ClusterView) -> WantedReviews {
    let (requests, mut wanted) = (&view.snapshot.requests, WantedReviews::default());
    let pending = requests
        .iter()
        .filter(|csr| csr.outcome == Outcome::Pending);
    for csr in pending.clone() {
        if wanted.has_overflowed() {
            return wanted;
        }
        kubelets::want_auto_approval(csr, view, &mut wanted);
        approval::want_reviews(csr, view, &mut wanted);
    }
    for csr in requests {
        certificate::want_reviews(csr, view, &mut wanted);
    }
    for csr in pending {
        diagnose::want_reviews(csr, &mut wanted);
    }
    if !view.is_by_name() {
        kubelets::want_absences(view, &mut wanted);
    }
    wanted
}

pub(crate) fn explain(
    view: &ClusterView,
    pod_objects: &PodCertificates,
    cluster_info: Option<&ClusterInfo>,
) -> Explanation {
    let mut counts = BTreeMap::new();
    let mut groups = HashMap::<_, Vec<Member>>::new();
    for csr in &view.snapshot.requests {
        let (diagnosis, grants) = diagnose::diagnose(csr, view);
        *counts.entry(diagnosis.state).or_default() += 1;
        let is_shown =
            csr.issued.is_some() && (view.is_by_name() || diagnosis.severity == Severity::Fault);
        if diagnosis.state != RequestState::Issued || is_shown {
            // A finding shows one certificate, so each issued request that was named has its own.
            let issued_name = csr
                .issued
                .as_ref()
                .filter(|_| view.is_by_name())
                .map(|_| &csr.name);
            let group = groups.entry((diagnosis, csr.request.signer(), issued_name));
            group.or_default().push(Member { csr, grants });
        }
    }
    let mut findings: Vec<_> = (groups.into_iter())
        .map(|((diagnosis, ..), members)| finding(diagnosis, members, view.options.kubectl))
        .collect();
    findings.sort_by_cached_key(|finding| {
        let requests = finding.details.requests();
        let urgency = requests.map(|requests| {
            (
                !requests.is_unsafe(),
                requests.state,
                Reverse(requests.count),
            )
        });
        (urgency, finding.subject.names().first().cloned())
    });
    findings.extend(pods::findings(pod_objects, view, &mut counts));
    if !view.is_by_name() {
        // A binding that a pending request lacks has been named with that request.
        let advised: BTreeSet<_> = findings
            .iter()
            .flat_map(|finding| finding.commands.clone())
            .collect();
        let is_new = |finding: &Finding<Details>| {
            !finding
                .commands
                .iter()
                .any(|command| advised.contains(command))
        };
        findings.extend(kubelets::absences(view).into_iter().filter(is_new));
        findings.extend(
            cluster_info
                .into_iter()
                .flat_map(|info| kubelets::unsigned_tokens(info, view)),
        );
        findings.extend(repeats::finding(view));
    }
    Explanation {
        assessment: Assessment {
            checked: Checked::listed(counts.values().sum(), "requests"),
            findings,
            not_checked: not_checked(view, pod_objects),
        },
        counts,
    }
}

fn finding(diagnosis: Diagnosis, mut members: Vec<Member>, kubectl: &Kubectl) -> Finding<Details> {
    members.sort_by_key(|member| (Reverse(member.csr.waited), &member.csr.name));
    let csrs = || members.iter().map(|member| member.csr);
    let (oldest, kind) = (members[0].csr, members[0].csr.request.kind);
    let names: Vec<_> = csrs().map(|csr| csr.name.clone()).collect();
    let requesters: BTreeSet<_> = csrs().map(|csr| &csr.user.name).collect();
    let bind = diagnosis
        .missing_binding
        .as_ref()
        .map(|binding| binding.command(kubectl));
    let approve = diagnosis
        .advises_approval
        .then(|| approve_command(&names, kubectl));
    Finding {
        cause: diagnosis.cause,
        severity: diagnosis.severity,
        subject: Subject::Objects { kind, names },
        commands: bind.into_iter().chain(approve.clone()).collect(),
        details: Details::from(Requests {
            approval: diagnosis.approval.map(|(verdict, cause)| Approval {
                verdict,
                cause,
                command: approve,
            }),
            count: members.len(),
            oldest_seconds: oldest.waited,
            requesters: requesters.len(),
            requester: oldest.user.name.clone(),
            requested: requested(&members),
            conditions: quotes(csrs().flat_map(|csr| &csr.condition)),
            events: quotes(csrs().flat_map(|csr| &csr.events)),
            certificate: oldest.issued.clone(),
            ..Requests::new(kind, diagnosis.state, oldest.request.signer())
        }),
    }
}

/// The different things that are asked for. The newest comes first, since that is the request that
/// a kubelet still waits for.
fn requested(members: &[Member]) -> Vec<Requested> {
    let mut by_contents = IndexMap::new();
    for Member { csr, grants } in members.iter().rev() {
        let request = &csr.request;
        let names = (&request.common_name, &request.organizations, &request.sans);
        let contents = (
            &csr.user.name,
            names,
            &request.usages,
            request.lifetime_seconds,
            grants,
        );
        let requested = by_contents.entry(contents).or_insert_with(|| Requested {
            names: Vec::new(),
            requester: csr.user.name.clone(),
            common_name: request.common_name.clone(),
            organizations: request.organizations.clone(),
            sans: request.sans.clone(),
            usages: request.usages().to_vec(),
            lifetime_seconds: request.lifetime_seconds,
            grants: grants.clone(),
        });
        requested.names.push(csr.name.clone());
    }
    by_contents.into_values().collect()
}

fn not_checked(view: &ClusterView, pod_objects: &PodCertificates) -> Vec<NotChecked> {
    let (snapshot, causes) = (view.snapshot, view.causes());
    let reviews_made = view.access.reviews_made();
    let facts = Facts::new(UnreadFacts {
        pending: snapshot
            .requests
            .iter()
            .any(|csr| csr.outcome == Outcome::Pending),
        quiet: view.is_quiet(),
        all: !view.is_by_name(),
        empty: view.is_quiet() && snapshot.requests.is_empty(),
        events: !snapshot.lacks_events,
        reviews: reviews_made != ReviewsMade::None,
        all_reviews: reviews_made == ReviewsMade::All,
        rbac: snapshot.rbac.is_some(),
        namespaced: snapshot
            .rbac
            .as_ref()
            .is_some_and(|rbac| rbac.has_namespaced),
        nodes: snapshot.nodes.is_some(),
        service: snapshot.api_server_addresses.is_some(),
        services: snapshot.services.is_some()
            || !snapshot.requests.iter().any(Existing::is_pending_with_sans),
        client_cas: snapshot.front_proxy.is_some(),
        tokens: snapshot.tokens.is_some(),
        controller_manager: !snapshot.lacks_controller_manager,
        other_requests: !snapshot.lacks_others,
    });
    let mut not_checked = Vec::new();
    for (id, what) in pick_unread(&facts) {
        not_checked.push(NotChecked::of_cause(
            what,
            &causes.named(&UNREAD, id, &facts),
        ));
    }

    let pod_facts = Facts::new(PodsUnreadFacts {
        requests: !pod_objects.lacks_requests,
        bundles: !pod_objects.lacks_bundles,
    });
    for (is_read, id, what) in [
        (
            pod_facts.requests,
            PodsUnread::NoPodRequests,
            "Pods' requests",
        ),
        (
            pod_facts.bundles,
            PodsUnread::NoTrustBundles,
            "Trust bundles",
        ),
    ] {
        if !is_read {
            not_checked.push(NotChecked::of_cause(
                what,
                &causes.named(&PODS_UNREAD, id, &pod_facts),
            ));
        }
    }

    let of_teams = [
        causes.all(&UNREAD, &facts),
        causes.all(&PODS_UNREAD, &pod_facts),
    ];
    not_checked.extend(
        of_teams
            .iter()
            .flatten()
            .map(|cause| NotChecked::of_cause(&cause.id, cause)),
    );
    not_checked
}

/// What was needed and could not be read, each with the name of what therefore went unchecked.
pub(super) fn pick_unread(facts: &UnreadFacts) -> Vec<(Unread, &'static str)> {
    let UnreadFacts {
        pending,
        all,
        reviews,
        rbac,
        nodes,
        ..
    } = *facts;
    let checks = [
        (!facts.events, Unread::NoEvents, "What controllers reported"),
        (pending && !reviews && !rbac, Unread::NoRights, "Rights"),
        (
            all && !pending && !reviews && !rbac,
            Unread::NoBootstrapRights,
            "Kubelets' rights",
        ),
        (
            pending && !reviews && rbac,
            Unread::NoReviews,
            "Other authorizers",
        ),
        (
            reviews && !facts.all_reviews,
            Unread::SomeReviews,
            "Some access reviews",
        ),
        (pending && reviews && !rbac, Unread::NoRbac, "Roles"),
        (
            pending && rbac && !facts.namespaced,
            Unread::NoRoleBindings,
            "Rights in namespaces",
        ),
        (
            pending && !nodes,
            Unread::NoNodes,
            "Nodes' names and addresses",
        ),
        (
            pending && nodes && !facts.service,
            Unread::NoService,
            "The API server's address",
        ),
        (
            nodes && !facts.services,
            Unread::NoServices,
            "Services' names and addresses",
        ),
        (
            pending && !facts.client_cas,
            Unread::NoClientCas,
            "The front proxy's CA",
        ),
        (
            all && !facts.tokens,
            Unread::TokensUnknown,
            "Whether nodes can join",
        ),
        (
            !facts.controller_manager,
            Unread::NoControllerManager,
            "The controller manager's health",
        ),
        (
            !facts.other_requests,
            Unread::NoOtherRequests,
            "Whether signers and approvers are at work",
        ),
    ];
    let unread = checks.into_iter().filter(|(holds, ..)| *holds);
    unread.map(|(_, id, what)| (id, what)).collect()
}
