//! The findings of `explain`, as text and as JSON.

use std::collections::{BTreeMap, HashSet};

use serde::{Serialize, Serializer};

use super::page::{Page, plain_title};
use super::screen::Screen;
use super::text::{Claim, Layout};
use crate::assessment::{Checked, Finding, NotChecked, Severity};
use crate::causes::topics::explain::RequestState;
use crate::explain::{Details, Explanation, Requested, Requests, approve_command};
use crate::model::existing::Issued;
use crate::model::words::{count, one_line, shorten, span, tally};
use crate::model::{Bundle, Evidence, Kubectl, RequestKind};
use crate::trust::TrustReport;

const MAX_FINDINGS: usize = 30;
const MAX_NAMES: usize = 3;
/// The most requests that an approve command in the text names.
const MAX_TO_APPROVE: usize = 20;
/// The most characters of a subject with its SANs, unless approval is advised.
const MAX_CONTENTS: usize = 800;

type Fields = Vec<(&'static str, String)>;

/// What was found in one cluster.
pub(crate) struct Explained {
    pub(crate) target: String,
    pub(crate) kubectl: Kubectl,
    pub(crate) version: String,
    pub(crate) distribution: String,
    pub(crate) evidence: Evidence,
    pub(crate) explanation: Explanation,
    /// Every link that was judged. `explanation` has the findings about them.
    pub(crate) links: TrustReport,
    /// Whether objects were named, so that their links are shown even if they work.
    pub(crate) shows_links: bool,
    /// The requests and objects that it has something to say of.
    pub(crate) found: HashSet<String>,
}

pub(crate) fn json(clusters: &[Explained]) -> String {
    #[derive(Serialize)]
    struct Json<'a> {
        clusters: &'a [Explained],
    }
    super::json::json(&Json { clusters })
}

impl Serialize for Explained {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct ClusterJson<'a> {
            target: &'a str,
            version: &'a str,
            distribution: &'a str,
            evidence: Evidence,
            counts: &'a BTreeMap<RequestState, usize>,
            checked: Checked,
            findings: Vec<FindingJson<'a>>,
            absences: Vec<FindingJson<'a>>,
            trust: Vec<&'a Finding<Details>>,
            notes: Vec<&'a str>,
            not_checked: &'a [NotChecked],
        }

        let (explanation, assessment) = (&self.explanation, &self.explanation.assessment);
        let findings = explanation
            .requests()
            .map(|(finding, _)| FindingJson::new(finding));
        ClusterJson {
            target: &self.target,
            version: &self.version,
            distribution: &self.distribution,
            evidence: self.evidence,
            counts: &explanation.counts,
            checked: assessment.checked,
            findings: findings.collect(),
            absences: explanation.absences().map(FindingJson::new).collect(),
            trust: explanation.links().map(|(finding, _)| finding).collect(),
            notes: assessment
                .not_checked
                .iter()
                .map(|gap| gap.why.as_str())
                .collect(),
            not_checked: &assessment.not_checked,
        }
        .serialize(serializer)
    }
}

#[derive(Serialize)]
struct FindingJson<'a> {
    #[serde(flatten)]
    finding: &'a Finding<Details>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    names: &'a [String],
    command: Option<&'a String>,
}

impl<'a> FindingJson<'a> {
    fn new(finding: &'a Finding<Details>) -> Self {
        Self {
            finding,
            names: finding.subject.names(),
            command: finding.commands.first(),
        }
    }
}

pub(crate) fn text(clusters: &[Explained]) -> Screen {
    Screen::stacked(clusters.iter().map(cluster_text))
}

fn cluster_text(explained: &Explained) -> Screen {
    let (explanation, mut page) = (&explained.explanation, Page::default());
    page.first_line(Claim::of(&explanation.assessment), &first_line(explained));
    if explained.shows_links {
        super::trust::table(&mut page, &explained.links.links);
    }
    let links: Vec<_> = explanation.links().collect();
    page.some(&links, MAX_FINDINGS, |page, (finding, details)| {
        super::trust::finding(page, finding, details)
    });
    let requests: Vec<_> = explanation.requests().collect();
    page.some(&requests, MAX_FINDINGS, |page, (finding, requests)| {
        page.line("");
        match requests.kind {
            RequestKind::ClusterTrustBundle => bundle_text(page, finding),
            _ => requests_text(page, finding, requests, &explained.kubectl),
        }
    });
    let absences: Vec<_> = explanation.absences().collect();
    page.some(&absences, MAX_FINDINGS, |page, absence| {
        let layout = Layout {
            heading: absence.cause.text(),
            ..Layout::default()
        };
        page.line("");
        page.finding(absence, &layout);
    });
    page.not_checked(&explanation.assessment.not_checked);
    page.finish()
}

fn first_line(explained: &Explained) -> String {
    let explanation = &explained.explanation;
    let mut findings = explanation.assessment.findings.iter();
    let is_all_clear = explanation.requests().next().is_none()
        && findings.all(|finding| finding.severity == Severity::Information)
        && explanation.assessment.not_checked.is_empty();
    let requests = match explanation.counts.is_empty() {
        true => "no requests".to_owned(),
        false => tally(&explanation.counts),
    };
    let unusable = explanation.requests().filter(|(finding, requests)| {
        requests.state == RequestState::Issued && finding.severity == Severity::Fault
    });
    let requests = match unusable.map(|(_, requests)| requests.count).sum::<usize>() {
        0 => requests,
        number => format!("{requests}, of which {number} cannot work"),
    };
    let summary = match super::trust::faults(&explained.links.links) {
        Some(faults) => format!("{faults}; {requests}"),
        None if is_all_clear && !explanation.counts.is_empty() => {
            format!("{requests}. Nothing is stuck.")
        }
        None => requests,
    };
    let simulated = match explained.evidence {
        Evidence::Simulated => ", simulated",
        _ => "",
    };
    let cluster = plain_title(&format!("{} {}", explained.distribution, explained.version));
    one_line(&format!(
        "{} ({cluster}{simulated}): {summary}",
        explained.target
    ))
}

fn bundle_text(page: &mut Page, finding: &Finding<Details>) {
    let layout = Layout {
        heading: format!(
            "ClusterTrustBundle {}",
            name_text(&finding.subject.names()[0], 253)
        ),
        why: finding.cause.text(),
        ..Layout::default()
    };
    page.finding(finding, &layout);
}

fn requests_text(
    page: &mut Page,
    finding: &Finding<Details>,
    requests: &Requests,
    kubectl: &Kubectl,
) {
    let names = finding.subject.names();
    let approve_all = requests
        .approval
        .as_ref()
        .and_then(|approval| approval.command.as_ref());
    let limit = if approve_all.is_some() {
        MAX_TO_APPROVE
    } else {
        MAX_NAMES
    };
    let shown = &requests.requested[..requests.requested.len().min(limit)];

    let first_names: Vec<_> = names
        .iter()
        .take(MAX_NAMES)
        .map(|name| name_text(name, 80))
        .collect();
    let from = match requests.kind {
        RequestKind::PodCertificateRequest => "Pod:",
        _ => "From:",
    };
    let mut fields = vec![
        (
            "Names:",
            first_names.join(", ") + &and_more(MAX_NAMES, names.len()),
        ),
        (
            from,
            name_text(&requests.requester, 160) + &and_more(1, requests.requesters),
        ),
    ];
    if requests.state != RequestState::Issued {
        // Nothing is cut from a request whose approval is advised.
        let length = if approve_all.is_some() {
            usize::MAX
        } else {
            MAX_CONTENTS
        };
        for requested in shown {
            let text = requested_text(requested, requests.requested.len() > 1);
            fields.push(("Asks:", shorten(&text, length)));
            fields.push(("Grants:", requested.grants.join("; ")));
        }
        fields.push(("", and_more(limit, requests.requested.len())));
    }
    if let Some(issued) = &requests.certificate {
        fields.extend(certificate_fields(issued));
    }
    for (label, quotes) in [
        ("Server:", &requests.conditions),
        ("Event:", &requests.events),
    ] {
        fields.extend(quotes.iter().map(|quote| (label, format!("\"{quote}\""))));
    }
    let layout = Layout {
        heading: heading(requests),
        fields,
        why: finding.cause.text(),
        ..Layout::default()
    };
    let Some(approve_all) = approve_all else {
        return page.finding(finding, &layout);
    };

    // The printed command names only requests whose contents the reader has just seen.
    let names_each = MAX_TO_APPROVE / shown.len().max(1);
    let to_approve = shown
        .iter()
        .flat_map(|requested| requested.names.iter().take(names_each));
    let to_approve: Vec<_> = to_approve.collect();
    let left_out = names.len() - to_approve.len();
    let other_commands = finding
        .commands
        .iter()
        .filter(|command| *command != approve_all);
    let shortened = Finding {
        cause: finding.cause.clone(),
        severity: finding.severity,
        subject: finding.subject.clone(),
        commands: other_commands
            .cloned()
            .chain([approve_command(to_approve, kubectl)])
            .collect(),
        details: (),
    };
    page.finding(&shortened, &layout);
    if left_out > 0 {
        page.field(
            "",
            &format!(
                "The command leaves out {left_out} older or not shown; --format json has all."
            ),
        );
    }
}

/// Such as `pending: 2 requests to SIGNER (for up to 4 min), UNSAFE to approve`.
fn heading(requests: &Requests) -> String {
    let noun = match requests.kind {
        RequestKind::PodCertificateRequest => "PodCertificateRequest",
        _ => "request",
    };
    let mut heading = format!("{}: {}", requests.state, count(requests.count, noun));
    if !requests.signer.is_empty() {
        heading += &format!(" to {}", requests.signer);
    }
    let up_to = if requests.count == 1 { "" } else { "up to " };
    heading += &format!(" (for {up_to}{})", span(requests.oldest_seconds));
    if requests.is_unsafe() {
        heading += ", UNSAFE to approve";
    }
    heading
}

fn requested_text(requested: &Requested, is_one_of_several: bool) -> String {
    let contents = contents_text(
        &requested.common_name,
        &requested.organizations,
        &requested.sans,
        &requested.usages,
    );
    let lifetime = match requested.lifetime_seconds {
        Some(seconds) => span(seconds),
        None => "the signer's longest, usually a year".to_owned(),
    };
    let text = format!("{contents}; lifetime {lifetime}");
    if !is_one_of_several {
        return text;
    }
    let names = name_text(&requested.names[0], 80) + &and_more(1, requested.names.len());
    format!(
        "{names}, from {}: {text}",
        name_text(&requested.requester, 160)
    )
}

fn certificate_fields(issued: &Issued) -> Fields {
    let Some((leaf, intermediates)) = issued.chain.split_first() else {
        return Vec::new();
    };
    let contents = contents_text(
        &leaf.common_name,
        &leaf.organizations,
        &leaf.sans,
        &leaf.usages,
    );
    let lifetime = span(issued.facts.lifetime_seconds.unwrap_or_default());
    let mut issuer = leaf.issuer.clone();
    for intermediate in intermediates {
        issuer += &format!(", a returned intermediate from {}", intermediate.issuer);
    }
    let chains = [Bundle::ClientCa, Bundle::KubeRootCa, Bundle::Kubeconfig].map(|bundle| {
        let answer = match issued.facts.chains_to(bundle) {
            Some(true) => "yes",
            Some(false) => "no",
            None => "unknown",
        };
        format!("to {}: {answer}", bundle.described())
    });
    vec![
        ("Holds:", shorten(&contents, MAX_CONTENTS)),
        (
            "Valid:",
            format!(
                "from {} to {} ({lifetime})",
                leaf.not_before, leaf.not_after
            ),
        ),
        ("Issuer:", shorten(&issuer, MAX_CONTENTS)),
        ("Chains:", chains.join("; ")),
    ]
}

/// Such as `CN=a, O=b; SANs dns:c; usages server auth`.
fn contents_text(
    common_name: &str,
    organizations: &[String],
    sans: &[String],
    usages: &[String],
) -> String {
    let in_full = |name: &str| name_text(name, usize::MAX);
    let mut text = format!("CN={}", in_full(common_name));
    for organization in organizations {
        text += &format!(", O={}", in_full(organization));
    }
    if !sans.is_empty() {
        let sans: Vec<_> = sans.iter().map(|san| in_full(san)).collect();
        text += &format!("; SANs {}", sans.join(", "));
    }
    format!("{text}; usages {}", usages.join(", "))
}

/// A requester chooses these names, so one that could pass for more than a name is quoted.
fn name_text(name: &str, limit: usize) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:@/*".contains(c);
    let name = shorten(name, limit);
    if !name.is_empty() && name.chars().all(is_plain) {
        name
    } else {
        format!("{name:?}")
    }
}

/// ` and 5 more`, or nothing if all are shown.
fn and_more(shown: usize, total: usize) -> String {
    match total.saturating_sub(shown) {
        0 => String::new(),
        left_out => format!(" and {left_out} more"),
    }
}
