//! The findings of `who-can`, as text and as JSON.

use indexmap::IndexSet;
use serde::Serialize;

use super::page::Page;
use super::screen::{Screen, Tone};
use crate::model::Evidence;
use crate::model::rbac::Subject;
use crate::model::words::{count, shorten};
use crate::who_can::{Answer, Bound, Finding, Standing, Step};

const MAX_FINDINGS: usize = 50;
const MAX_NAMES: usize = 10;

/// What was found in one cluster.
#[derive(Serialize)]
pub(crate) struct Reviewed {
    pub(crate) target: String,
    pub(crate) version: String,
    pub(crate) evidence: Evidence,
    #[serde(flatten)]
    pub(crate) answer: Answer,
}

pub(crate) fn json(clusters: &[Reviewed]) -> String {
    format!("{:#}\n", serde_json::json!({ "clusters": clusters }))
}

pub(crate) fn text(clusters: &[Reviewed]) -> Screen {
    Screen::stacked(clusters.iter().map(cluster))
}

fn cluster(reviewed: &Reviewed) -> Screen {
    let (answer, mut page) = (&reviewed.answer, Page::default());
    // One subject's paths that differ only in the signer are shown as one.
    let of = |standing| -> Vec<&[Finding]> {
        let key = |one: &Finding| (one.standing, one.path, one.split);
        let alike = (answer.paths).chunk_by(|a, b| a.subject == b.subject && key(a) == key(b));
        alike.filter(|all| all[0].standing == standing).collect()
    };
    let unexpected = of(Standing::Unexpected);
    let tally = match (unexpected.len(), answer.complete) {
        (0, true) => "no unexpected path to a certificate".to_owned(),
        (0, false) => "no unexpected path to a certificate in what could be seen".to_owned(),
        (paths, _) => format!("{} to a certificate", count(paths, "unexpected path")),
    };
    let simulated = match reviewed.evidence {
        Evidence::Simulated => ", simulated",
        _ => "",
    };
    let Reviewed {
        target, version, ..
    } = reviewed;
    let tone = match (unexpected.len(), answer.complete) {
        (0, true) => Tone::Good,
        (0, false) => Tone::Doubtful,
        _ => Tone::Bad,
    };
    page.toned(
        tone,
        "",
        &format!("{target} ({version}{simulated}): {tally}"),
    );
    page.some(&unexpected, MAX_FINDINGS, |page, all| in_full(page, all));

    for (standing, heading) in [
        (Standing::Accepted, "Accepted by the baseline:"),
        (
            Standing::Stock,
            "Expected, for Kubernetes' own controllers, bootstrap tokens and nodes:",
        ),
        (
            Standing::Refused,
            "Allowed by RBAC, and refused by an access review:",
        ),
        (
            Standing::Incomplete,
            "With some of the rights that it takes, but not all:",
        ),
    ] {
        let found = of(standing);
        if !found.is_empty() {
            page.heading(heading);
            page.some(&found, MAX_FINDINGS, |page, all| in_brief(page, all));
        }
    }
    page.heading("Cluster administrators, who have every one of these rights:");
    let administrators = answer.administrators.iter().map(|one| &one.subject);
    page.wrapped("  - ", &some(administrators.map(named), ", "));
    if !answer.stale.is_empty() {
        page.heading("In the baseline, and no longer needed there:");
        page.some(&answer.stale, MAX_FINDINGS, |page, one| {
            page.wrapped("  - ", one);
        });
    }
    answer
        .notes
        .iter()
        .for_each(|note| page.apart(Tone::Plain, note));
    page.finish()
}

fn in_full(page: &mut Page, all: &[Finding]) {
    let first = &all[0];
    let split = match first.split {
        true => ", with the rights of another subject,",
        false => "",
    };
    page.apart(
        Tone::Bad,
        &format!("{}{split} {}", named(&first.subject), first.title),
    );
    for one in all {
        page.field("Gets:", &format!("{}: {}", signer(one), one.becomes));
    }
    let steps = all.iter().flat_map(|one| &one.steps);
    for step in steps.map(step).collect::<IndexSet<_>>() {
        page.field("Needs:", &step);
    }
    page.field(
        "Review:",
        match all.iter().all(|one| one.confirmed == Some(true)) {
            true => "Access reviews confirm what it holds.",
            false => "Not confirmed by access reviews.",
        },
    );
    let fixes: IndexSet<_> = all.iter().flat_map(|one| &one.fix).collect();
    fixes.iter().for_each(|fix| page.field("Fix:", fix));
    for command in all
        .iter()
        .flat_map(|one| &one.close)
        .collect::<IndexSet<_>>()
    {
        page.line(&format!("            {command}"));
    }
}

fn in_brief(page: &mut Page, all: &[Finding]) {
    let first = &all[0];
    let lacking = first.steps.iter().filter(|step| !step.held);
    let lacking: Vec<_> = lacking.map(|step| step.right.as_str()).collect();
    let last = all.iter().flat_map(|one| one.steps.last());
    let bindings: IndexSet<_> = (last.flat_map(|step| &step.bindings))
        .map(|binding| shorten(&binding.name, 120))
        .collect();
    let mut line = format!(
        "{}: {} for {}",
        named(&first.subject),
        first.path,
        some(all.iter().map(signer), ", ")
    );
    if !bindings.is_empty() {
        line += &format!(", through the binding {}", some(bindings.into_iter(), ", "));
    }
    if !lacking.is_empty() {
        line += &format!("; lacks {}", lacking.join(" and "));
    }
    page.wrapped("  - ", &line);
}

fn step(step: &Step) -> String {
    let source = match step.bindings.as_slice() {
        _ if !step.held => {
            let holders = step.held_by.iter().map(named);
            format!("only by also being {}", some(holders, " or "))
        }
        [] => "by an authorizer other than RBAC".to_owned(),
        bindings => format!("by {}", some(bindings.iter().map(binding), "; by ")),
    };
    format!("{}, {source}", step.right)
}

fn binding(bound: &Bound) -> String {
    let name = match &bound.namespace {
        Some(namespace) => format!("RoleBinding {namespace}/{}", bound.name),
        None => format!("ClusterRoleBinding {}", bound.name),
    };
    let parts = match bound.aggregated_from.as_slice() {
        [] => String::new(),
        parts => format!(", aggregated from {}", parts.join(" and ")),
    };
    let (role, subject) = (&bound.role, named(&bound.subject));
    format!("{name} (role {role}{parts}, for {subject})")
}

fn signer(finding: &Finding) -> String {
    match finding.signer.as_str() {
        "*" => "any signer".to_owned(),
        name => shorten(name, 120),
    }
}

fn named(subject: &Subject) -> String {
    shorten(&subject.to_string(), 160)
}

fn some(all: impl ExactSizeIterator<Item = String>, joint: &str) -> String {
    let rest = all.len().saturating_sub(MAX_NAMES);
    let first = all.take(MAX_NAMES).collect::<Vec<_>>().join(joint);
    match rest {
        0 => first,
        _ => format!("{first} and {rest} more"),
    }
}
