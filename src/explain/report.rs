//! Gathers alike requests into findings.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};

use super::diagnose::{Diagnoser, Diagnosis};
use super::finding::{Approval, Ask, Explanation, Finding, Stage};
use super::kubelets;
use super::setting::Setting;
use super::verdict::Verdict;
use crate::knowledge::Cause;
use crate::model::existing::{Existing, Snapshot};
use crate::model::{Binding, Outcome, words};
use crate::rules::Facts;

/// Of a server's different words, in one finding.
const MAX_WORDS: usize = 3;

/// A request, and what its certificate's holder could do.
type Member<'a> = (&'a Existing, Vec<String>);

/// If the result has `questions`, add their answers to the snapshot and call this again.
pub(crate) fn explain(snapshot: &Snapshot, setting: &Setting) -> Explanation {
    let diagnoser = Diagnoser::new(snapshot, setting);
    let (mut groups, mut counts) = (HashMap::<_, Vec<Member>>::new(), BTreeMap::new());
    for one in &snapshot.requests {
        let (diagnosis, grants) = diagnoser.diagnose(one);
        *counts.entry(diagnosis.stage).or_default() += 1;
        if diagnosis.stage != Stage::Issued || setting.is_by_name {
            // No two certificates are alike.
            let own = one.issued.as_ref().map(|_| &one.name);
            let key = (diagnosis, one.request.signer(), own);
            groups.entry(key).or_default().push((one, grants));
        }
    }
    let findings = groups.into_iter();
    let mut findings: Vec<_> = findings
        .map(|(key, members)| finding(key.0, members))
        .collect();
    findings.sort_by_cached_key(|one| {
        let is_unsafe = (one.approval.as_ref()).is_some_and(|own| own.verdict == Verdict::Unsafe);
        (
            !is_unsafe,
            one.state,
            Reverse(one.count),
            one.names[0].clone(),
        )
    });

    let is_quiet = !setting.is_by_name && !counts.keys().any(|stage: &Stage| stage.is_waiting());
    let absences = is_quiet.then(|| kubelets::absences(snapshot, setting, &diagnoser.rights));
    let questions = diagnoser.rights.questions();
    let is_pending = |one: &Existing| one.outcome == Outcome::Pending;
    let facts = Facts::default()
        .with("pending", snapshot.requests.iter().any(is_pending))
        .with("empty", is_quiet && snapshot.requests.is_empty())
        .with("events", !snapshot.lacks_events)
        .with(
            "reviews",
            !snapshot.reviews.is_empty() || questions.is_empty(),
        )
        .with("rbac", snapshot.rbac.is_some())
        .with("nodes", snapshot.nodes.is_some())
        .with("service", snapshot.service_addresses.is_some());
    let notes = Cause::all(setting.catalog, "unread", &facts);
    Explanation {
        counts,
        findings,
        absences: absences.unwrap_or_default(),
        notes: notes.map(|note| note.text()).collect(),
        questions,
    }
}

fn finding(diagnosis: Diagnosis, mut members: Vec<Member>) -> Finding {
    members.sort_by_key(|(one, _)| (Reverse(one.waited), &one.name));
    let requests = || members.iter().map(|(one, _)| *one);
    let (first, causes) = (members[0].0, &diagnosis.causes);
    let names: Vec<_> = requests().map(|one| one.name.clone()).collect();
    let approve = diagnosis.may_be_approved.then(|| Ask::command(&names));
    let fixes: IndexSet<_> = causes.iter().filter_map(|own| own.fix.as_deref()).collect();
    Finding {
        kind: first.request.kind,
        state: diagnosis.stage,
        signer: first.request.signer().to_owned(),
        cause: causes.first().map(|own| own.id.clone()).unwrap_or_default(),
        message: Vec::from_iter(causes.iter().map(Cause::text)).join(" "),
        fix: (!fixes.is_empty()).then(|| words::one_line(&Vec::from_iter(fixes).join(" "))),
        command: (diagnosis.binding.as_ref().map(Binding::command)).or(approve.clone()),
        source: causes.iter().find_map(|own| own.source.clone()),
        approval: diagnosis.approval.map(|(verdict, cause)| Approval {
            verdict,
            cause,
            command: approve,
        }),
        count: members.len(),
        oldest_seconds: first.waited,
        names,
        requesters: BTreeSet::from_iter(requests().map(|one| &one.user.name)).len(),
        requester: first.user.name.clone(),
        asks: asks(&members),
        conditions: first_few(requests().flat_map(|one| &one.condition)),
        events: first_few(requests().flat_map(|one| &one.events)),
        certificate: first.issued.clone(),
    }
}

/// The newest first, since that is the one that a kubelet still waits for.
fn asks(members: &[Member]) -> Vec<Ask> {
    let mut asks = IndexMap::new();
    for (one, grants) in members.iter().rev() {
        let request = &one.request;
        let subject = (&request.common_name, &request.organizations, &request.sans);
        let key = (
            &one.user.name,
            subject,
            &request.usages,
            request.lifetime_seconds,
            grants,
        );
        let ask = asks.entry(key).or_insert_with(|| Ask {
            names: Vec::new(),
            requester: one.user.name.clone(),
            common_name: request.common_name.clone(),
            organizations: request.organizations.clone(),
            sans: request.sans.clone(),
            usages: request.usages().to_vec(),
            lifetime_seconds: request.lifetime_seconds,
            grants: grants.clone(),
        });
        ask.names.push(one.name.clone());
    }
    asks.into_values().collect()
}

pub(super) fn first_few<'a>(all: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut few = Vec::new();
    for said in all.map(|said| words::excerpt(said, 400)) {
        if few.len() < MAX_WORDS && !few.contains(&said) {
            few.push(said);
        }
    }
    few
}
