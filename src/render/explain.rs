//! The findings of `explain`, as text and as JSON.

use serde::Serialize;

use super::page::{Page, plain_title};
use super::screen::{Screen, Tone};
use crate::explain::{Ask, Explanation, Finding, Stage, Verdict};
use crate::model::existing::Issued;
use crate::model::words::{count, one_line, shorten, span};
use crate::model::{Bundle, Evidence, RequestKind};

const MAX_FINDINGS: usize = 30;
const MAX_NAMES: usize = 3;
/// Of a finding that has an approve command, which names no request whose ask is not shown.
const MAX_TO_APPROVE: usize = 20;

/// What was found in one cluster.
#[derive(Serialize)]
pub(crate) struct Explained {
    pub(crate) target: String,
    pub(crate) version: String,
    pub(crate) distribution: String,
    pub(crate) evidence: Evidence,
    #[serde(flatten)]
    pub(crate) explanation: Explanation,
}

pub(crate) fn json(clusters: &[Explained]) -> String {
    format!("{:#}\n", serde_json::json!({ "clusters": clusters }))
}

pub(crate) fn text(clusters: &[Explained]) -> Screen {
    Screen::stacked(clusters.iter().map(cluster))
}

fn cluster(explained: &Explained) -> Screen {
    let Explained {
        target,
        version,
        distribution,
        explanation: found,
        ..
    } = explained;
    let mut page = Page::default();
    let simulated = match explained.evidence {
        Evidence::Simulated => ", simulated",
        _ => "",
    };
    let tally = crate::model::words::tally(&found.counts);
    let tally = match (tally.is_empty(), found.findings.is_empty()) {
        (true, _) => "no requests".to_owned(),
        (false, true) => format!("{tally}. Nothing is stuck."),
        (false, false) => tally,
    };
    let cluster = plain_title(&format!("{distribution} {version}"));
    let title = format!("{target} ({cluster}{simulated}): {tally}");
    page.cells(&[(Tone::Strong, &one_line(&title))]);
    page.some(&found.findings, MAX_FINDINGS, finding);
    page.some(&found.absences, MAX_FINDINGS, |page, absence| {
        page.apart(Tone::Plain, &absence.message);
        page.field("Fix:", absence.fix.as_deref().unwrap_or_default());
        absence.command.iter().for_each(|own| command(page, own));
    });
    found
        .notes
        .iter()
        .for_each(|note| page.apart(Tone::Plain, note));
    page.finish()
}

fn finding(page: &mut Page, finding: &Finding) {
    let (names, approval) = (&finding.names, finding.approval.as_ref());
    let (noun, from) = match finding.kind {
        RequestKind::CertificateSigningRequest => ("request", "From:"),
        RequestKind::PodCertificateRequest => ("PodCertificateRequest", "Pod:"),
        RequestKind::ClusterTrustBundle => return bundle(page, finding),
    };
    let to = match finding.signer.as_str() {
        "" => String::new(),
        signer => format!(" to {signer}"),
    };
    let up_to = if finding.count == 1 { "" } else { "up to " };
    let verdict = match approval.map(|own| own.verdict) {
        Some(Verdict::Unsafe) => ", UNSAFE to approve",
        _ => "",
    };
    let tone = match finding.state {
        _ if !verdict.is_empty() => Tone::Bad,
        Stage::Stalled | Stage::Failed | Stage::Denied => Tone::Bad,
        Stage::Pending | Stage::Approved => Tone::Doubtful,
        // One that was issued may still be of no use.
        Stage::Issued => Tone::Strong,
    };
    page.apart(
        tone,
        &format!(
            "{}: {}{to} (for {up_to}{}){verdict}",
            finding.state,
            count(finding.count, noun),
            span(finding.oldest_seconds)
        ),
    );
    let first = names.iter().take(MAX_NAMES).map(|name| shown(name, 80));
    let first = Vec::from_iter(first).join(", ");
    page.field("Names:", &(first + &more(MAX_NAMES, names.len())));
    let who = shown(&finding.requester, 160) + &more(1, finding.requesters);
    page.field(from, &who);

    let approve = approval.and_then(|own| own.command.as_ref());
    let most = approve.map_or(MAX_NAMES, |_| MAX_TO_APPROVE);
    let asks = &finding.asks[..finding.asks.len().min(most)];
    if finding.state != Stage::Issued {
        for one in asks {
            ask(page, one, finding.asks.len() > 1, approve.is_some());
        }
        page.field("", more(most, finding.asks.len()).trim());
    }
    finding
        .certificate
        .iter()
        .for_each(|own| certificate(page, own));
    for (label, words) in [
        ("Server:", &finding.conditions),
        ("Event:", &finding.events),
    ] {
        words
            .iter()
            .for_each(|said| page.field(label, &format!("\"{said}\"")));
    }
    page.field("Why:", &finding.message);
    page.field("Fix:", finding.fix.as_deref().unwrap_or_default());
    if let Some(own) = finding.command.as_ref().filter(|own| Some(*own) != approve) {
        command(page, own);
    }
    if approve.is_some() {
        let each = MAX_TO_APPROVE / asks.len().max(1);
        let named: Vec<_> = asks
            .iter()
            .flat_map(|one| one.names.iter().take(each))
            .collect();
        let rest = names.len() - named.len();
        command(page, &Ask::command(named));
        if rest > 0 {
            page.field(
                "",
                &format!("That leaves out {rest} older or not shown; --format json has all."),
            );
        }
    }
    page.field("Source:", finding.source.as_deref().unwrap_or_default());
}

fn bundle(page: &mut Page, finding: &Finding) {
    page.heading(&format!(
        "ClusterTrustBundle {}",
        shown(&finding.names[0], 253)
    ));
    page.field("Why:", &finding.message);
    page.field("Fix:", finding.fix.as_deref().unwrap_or_default());
}

/// Nothing is cut from one that may be approved.
fn ask(page: &mut Page, ask: &Ask, is_one_of_several: bool, in_full: bool) {
    let mut parts = vec![subject(&ask.common_name, &ask.organizations)];
    parts.extend(list("SANs", &ask.sans));
    parts.push(format!("usages {}", ask.usages.join(", ")));
    parts.push(match ask.lifetime_seconds {
        Some(seconds) => format!("lifetime {}", span(seconds)),
        None => "lifetime the signer's longest, usually a year".to_owned(),
    });
    let mut text = parts.join("; ");
    if is_one_of_several {
        let names = shown(&ask.names[0], 80) + &more(1, ask.names.len());
        text = format!("{names}, from {}: {text}", shown(&ask.requester, 160));
    }
    page.field(
        "Asks:",
        &shorten(&text, if in_full { usize::MAX } else { 800 }),
    );
    page.field("Grants:", &ask.grants.join("; "));
}

fn certificate(page: &mut Page, issued: &Issued) {
    let Some((leaf, rest)) = issued.chain.split_first() else {
        return;
    };
    let mut parts = vec![subject(&leaf.common_name, &leaf.organizations)];
    parts.extend(list("SANs", &leaf.sans));
    parts.push(format!("usages {}", leaf.usages.join(", ")));
    page.field("Holds:", &shorten(&parts.join("; "), 800));
    let lifetime = span(issued.facts.lifetime_seconds.unwrap_or_default());
    let dates = format!(
        "from {} to {} ({lifetime})",
        leaf.not_before, leaf.not_after
    );
    page.field("Valid:", &dates);
    let returned = rest
        .iter()
        .map(|own| format!(", a returned intermediate from {}", own.issuer));
    let issuer = leaf.issuer.clone() + &returned.collect::<String>();
    page.field("Issuer:", &shorten(&issuer, 800));
    let trust = [Bundle::ClientCa, Bundle::KubeRootCa, Bundle::Kubeconfig].map(|bundle| {
        let answer = match issued.facts.chains_to(bundle) {
            Some(true) => "yes",
            Some(false) => "no",
            None => "unknown",
        };
        format!("to {}: {answer}", bundle.described())
    });
    page.field("Chains:", &trust.join("; "));
}

fn subject(common_name: &str, organizations: &[String]) -> String {
    let groups = organizations
        .iter()
        .map(|own| format!(", O={}", shown(own, usize::MAX)));
    format!(
        "CN={}{}",
        shown(common_name, usize::MAX),
        groups.collect::<String>()
    )
}

fn list(label: &str, names: &[String]) -> Option<String> {
    let names: Vec<_> = names.iter().map(|own| shown(own, usize::MAX)).collect();
    (!names.is_empty()).then(|| format!("{label} {}", names.join(", ")))
}

/// A requester chooses these names, so one that could pass for more than a name is quoted.
fn shown(name: &str, limit: usize) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:@/*".contains(c);
    match shorten(name, limit) {
        name if !name.is_empty() && name.chars().all(is_plain) => name,
        name => format!("{name:?}"),
    }
}

fn more(shown: usize, all: usize) -> String {
    match all.saturating_sub(shown) {
        0 => String::new(),
        rest => format!(" and {rest} more"),
    }
}

fn command(page: &mut Page, command: &str) {
    page.line(&format!("            {command}"));
}
