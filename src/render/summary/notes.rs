//! What is worth knowing of a run, and is no fault.

use std::cmp::Ordering;

use crate::judge::{Finding, Judgement, Verdict};
use crate::knowledge::lookup;
use crate::model::words::count;
use crate::model::{Bundle, BundleState, Evidence, Minor};
use crate::render::page::{Detail, Page};
use crate::report::Report;
use crate::rules::Trust;

/// The most notes that are shown.
const MAX_SHOWN: usize = 12;

/// Those that bear on the first line, and go right below it.
pub(super) fn foremost(page: &mut Page, judgement: &Judgement) {
    for note in judgement.findings.iter().filter(|own| is_foremost(own)) {
        page.wrapped("  - ", &note.cause.title);
        page.old_fix(note);
    }
    if let Some(note) = beyond_the_rules(judgement.report.minor()) {
        page.wrapped("  - ", &note);
    }
}

fn is_foremost(finding: &Finding<Verdict>) -> bool {
    finding.kind == Verdict::AsExpected && finding.cause.rank == 0
}

/// That a version is judged by another's rules, if it is.
pub(crate) fn beyond_the_rules(version: Minor) -> Option<String> {
    let rules = lookup::judged_as(version);
    let which = match version.cmp(&rules) {
        Ordering::Equal => return None,
        Ordering::Greater => "newer than the rules, so it is judged by the newest",
        Ordering::Less => "older than the rules, so it is judged by the oldest",
    };
    Some(format!(
        "Kubernetes {version} is {which}, those of {rules}."
    ))
}

pub(super) fn others(page: &mut Page, judgement: &Judgement, detail: Detail) {
    let report = judgement.report;
    // Nothing is routine about a signer or an approver under test.
    let in_full = detail == Detail::Full || report.run.profile.is_some();
    let mut notes =
        judgement.with(|kind| matches!(kind, Verdict::Information | Verdict::AsExpected));
    let graver = judgement.with(|verdict| verdict < Verdict::Information);
    notes.retain(|note| {
        let is_said = graver.iter().any(|finding| {
            (&finding.cause.id, &finding.cause.instance) == (&note.cause.id, &note.cause.instance)
        });
        let is_routine = note.kind == Verdict::AsExpected && note.cause.is_routine();
        !is_foremost(note) && !is_said && (in_full || !is_routine)
    });
    let lines = [
        trust(report).filter(|_| in_full),
        real_nodes(report, detail),
        simulated(report),
    ];
    let lines: Vec<String> = lines.into_iter().flatten().collect();
    if notes.is_empty() && lines.is_empty() {
        return;
    }
    page.heading("For information");
    page.some(&notes, MAX_SHOWN, |page, note| {
        page.brief(note, "");
        match detail {
            _ if note.commands.is_empty() => {}
            Detail::Brief => page.field("Fix:", note.cause.fix.as_deref().unwrap_or_default()),
            Detail::Full => page.old_fix(note),
        }
    });
    lines.iter().for_each(|line| page.wrapped("  - ", line));
}

/// How the issued certificates stand with each bundle.
fn trust(report: &Report) -> Option<String> {
    let certificates: Vec<_> = report
        .results
        .iter()
        .filter_map(|result| result.certificate.as_ref())
        .collect();
    let standing = |trust: Trust| {
        let chained = certificates
            .iter()
            .filter(|facts| trust.of(facts) == Some(true))
            .count();
        // A signer under test is not meant to chain to the cluster's CAs.
        if report.run.profile.is_some() && chained == 0 {
            return None;
        }
        let name = trust.bundle().described();
        Some(match report.cluster.bundles.get(&trust.bundle())? {
            BundleState::Absent if trust.bundle() == Bundle::ClusterTrust => return None,
            BundleState::Absent => format!("{name} is absent"),
            BundleState::Unreadable => format!("{name} could not be read"),
            BundleState::Present => match chained {
                0 => format!("none chains to {name}"),
                all if all == certificates.len() => format!("all chain to {name}"),
                1 => format!("1 chains to {name}"),
                some => format!("{some} chain to {name}"),
            },
        })
    };
    let bundles = [
        Trust::Signer,
        Trust::Kubeconfig,
        Trust::KubeRootCa,
        Trust::ClientCa,
        Trust::ClusterTrustBundle,
    ];
    let all: Vec<_> = bundles.into_iter().filter_map(standing).collect();
    let issued = count(certificates.len(), "issued certificate");
    (!certificates.is_empty() && !all.is_empty()).then(|| format!("{issued}: {}.", all.join("; ")))
}

fn real_nodes(report: &Report, detail: Detail) -> Option<String> {
    let counts = report.cluster.node_requests.values();
    let (issued, stuck) = counts.fold((0_usize, 0_usize), |(issued, stuck), own| {
        (
            issued.saturating_add(own.issued),
            stuck.saturating_add(own.stuck),
        )
    });
    let advice = if stuck > 0 {
        "; `csrprobe explain` says why"
    } else {
        ""
    };
    (stuck > 0 || (issued > 0 && detail == Detail::Full))
        .then(|| format!("Real nodes' own requests: {issued} issued, {stuck} stuck{advice}."))
}

fn simulated(report: &Report) -> Option<String> {
    (lookup::evidence(report) == Evidence::Simulated)
        .then(|| "This cluster is simulated, so it is no evidence about any provider.".to_owned())
}
