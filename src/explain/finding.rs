//! What `explain` found.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde::Serialize;

use super::verdict::Verdict;
use crate::assessment::{Assessment, Finding, Severity};
use crate::causes::topics::explain::RequestState;
use crate::causes::{Cause, Weight};
use crate::model::existing::Issued;
use crate::model::{Kubectl, RequestKind, words};
use crate::trust;

/// The most conditions, and the most Events, that one finding quotes.
const MAX_QUOTES: usize = 3;
/// The most names that one sentence lists.
const MAX_LISTED: usize = 5;

/// What was found in one cluster.
#[derive(Debug)]
pub(crate) struct Explanation {
    /// All the requests that were asked about, including those without a finding.
    pub(crate) counts: BTreeMap<RequestState, usize>,
    pub(crate) assessment: Assessment<Details>,
}

impl Explanation {
    /// The findings about requests and bundles that exist.
    pub(crate) fn requests(&self) -> impl Iterator<Item = (&Finding<Details>, &Requests)> {
        let findings = self.assessment.findings.iter();
        findings.filter_map(|finding| Some((finding, finding.details.requests()?)))
    }

    /// The findings about the cluster as a whole, such as why a request may never have been created.
    pub(crate) fn absences(&self) -> impl Iterator<Item = &Finding<Details>> {
        let findings = self.assessment.findings.iter();
        findings.filter(|finding| matches!(finding.details, Details::Cluster))
    }

    /// The findings about certificates that are in use.
    pub(crate) fn links(&self) -> impl Iterator<Item = (&Finding<Details>, &trust::Details)> {
        self.assessment
            .findings
            .iter()
            .filter_map(|finding| match &finding.details {
                Details::Link(link) => Some((finding, link)),
                Details::Requests(_) | Details::Cluster => None,
            })
    }
}

/// What a finding is about.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Details {
    Requests(Box<Requests>),
    Link(trust::Details),
    Cluster,
}

impl Details {
    pub(crate) fn requests(&self) -> Option<&Requests> {
        match self {
            Self::Requests(requests) => Some(requests),
            Self::Link(_) | Self::Cluster => None,
        }
    }
}

impl From<Requests> for Details {
    fn from(requests: Requests) -> Self {
        Self::Requests(Box::new(requests))
    }
}

/// Requests that are in one state for one reason, and that approval would treat alike. The
/// finding's subject has their names, the longest waiting first.
#[derive(Debug, Serialize)]
pub(crate) struct Requests {
    pub(crate) kind: RequestKind,
    pub(crate) state: RequestState,
    pub(crate) signer: String,
    /// Only for pending requests.
    pub(crate) approval: Option<Approval>,
    pub(crate) count: usize,
    pub(crate) oldest_seconds: i64,
    /// How many different users filed them.
    pub(crate) requesters: usize,
    /// Who filed the first.
    pub(crate) requester: String,
    #[serde(rename = "asks")]
    pub(crate) requested: Vec<Requested>,
    pub(crate) conditions: Vec<String>,
    pub(crate) events: Vec<String>,
    pub(crate) certificate: Option<Box<Issued>>,
}

impl Requests {
    /// One object, of which nothing more is known.
    pub(super) fn new(kind: RequestKind, state: RequestState, signer: &str) -> Self {
        Self {
            kind,
            state,
            signer: signer.to_owned(),
            approval: None,
            count: 1,
            oldest_seconds: 0,
            requesters: 0,
            requester: String::new(),
            requested: Vec::new(),
            conditions: Vec::new(),
            events: Vec::new(),
            certificate: None,
        }
    }

    pub(crate) fn is_unsafe(&self) -> bool {
        let approval = self.approval.as_ref();
        approval.is_some_and(|approval| approval.verdict == Verdict::Unsafe)
    }
}

/// Whether pending requests may be approved.
#[derive(Debug, Serialize)]
pub(crate) struct Approval {
    pub(crate) verdict: Verdict,
    pub(crate) cause: String,
    /// Only if they check out, and approval would get them issued.
    pub(crate) command: Option<String>,
}

/// What one requester asks for, in one request or in several equal ones.
#[derive(Debug, Serialize)]
pub(crate) struct Requested {
    /// The newest first.
    pub(crate) names: Vec<String>,
    pub(crate) requester: String,
    pub(crate) common_name: String,
    pub(crate) organizations: Vec<String>,
    pub(crate) sans: Vec<String>,
    pub(crate) usages: Vec<String>,
    /// `None` if the signer chooses.
    pub(crate) lifetime_seconds: Option<i64>,
    /// For a pending request for another identity, some of what that identity may do.
    pub(crate) grants: Vec<String>,
}

/// Whether it is a fault or a wait that has lasted `limit` seconds. Nothing says since when a
/// certificate or a CA has been at fault, so that counts at once.
pub(crate) fn has_lasted(finding: &Finding<Details>, limit: i64) -> bool {
    let is_fault = finding.severity == Severity::Fault;
    match finding.details.requests() {
        Some(requests)
            if requests.kind != RequestKind::ClusterTrustBundle
                && requests.state != RequestState::Issued =>
        {
            (is_fault || requests.state.is_waiting()) && requests.oldest_seconds >= limit
        }
        _ => is_fault,
    }
}

/// Only requests with plain names check out, so none of these needs quotes.
pub(crate) fn approve_command<'a>(
    names: impl IntoIterator<Item = &'a String>,
    kubectl: &Kubectl,
) -> String {
    let names: Vec<_> = names.into_iter().map(String::as_str).collect();
    kubectl.command(&format!("certificate approve {}", names.join(" ")))
}

/// One cause with the id of the first of `causes`, the words of all, and the fixes of `advising`.
pub(super) fn combine(causes: &[&Cause], advising: &[&Cause]) -> Cause {
    let texts: Vec<_> = causes.iter().map(|cause| cause.text()).collect();
    let fixes: IndexSet<_> = advising
        .iter()
        .filter_map(|cause| cause.fix.as_deref())
        .collect();
    let fix = words::one_line(&Vec::from_iter(fixes).join(" "));
    Cause {
        id: causes
            .first()
            .map(|cause| cause.id.clone())
            .unwrap_or_default(),
        title: texts.join(" "),
        fix: Some(fix).filter(|fix| !fix.is_empty()),
        source: causes.iter().find_map(|cause| cause.source.clone()),
        ..Cause::default()
    }
}

/// `severity`, unless a team has given its cause the weight of a fault.
pub(super) fn weighted(severity: Severity, cause: &Cause) -> Severity {
    if cause.weight == Some(Weight::Fault) {
        Severity::Fault
    } else {
        severity
    }
}

/// The first few different texts of a server, each on one line.
pub(super) fn quotes(texts: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut quotes = IndexSet::new();
    for text in texts {
        quotes.insert(words::excerpt(text.as_ref(), 400));
        if quotes.len() == MAX_QUOTES {
            break;
        }
    }
    quotes.into_iter().collect()
}

/// `a and b`, or `a and b and ... and more`. `None` if there are no names.
pub(super) fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let names = names.into_iter().take(MAX_LISTED + 1);
    let mut names: Vec<_> = names
        .map(|name| words::shorten(name.as_ref(), 320))
        .collect();
    if let Some(last) = names.get_mut(MAX_LISTED) {
        *last = "more".to_owned();
    }
    (!names.is_empty()).then(|| names.join(" and "))
}
