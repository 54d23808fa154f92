//! Decides whether a report may join the published ones: measured, whole, standard, anonymous,
//! and at one with the rules of its distribution.

use std::path::Path;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde_json::Value;

use super::column::Home;
use super::{controllers, reported};
use crate::knowledge::diagnosis::ResultDiagnoser;
use crate::knowledge::lookup;
use crate::model::{RUN, words};
use crate::report::{Redactor, Report};
use crate::suite::{Catalog, Standard};

/// The folder of the reports of signers and approvers.
const CONTROLLERS: &str = "controllers";

/// Domains that the standard cases, upstream, the providers' own controllers and public signers name.
const PUBLIC_DOMAINS: [&str; 10] = [
    "kubernetes.io",
    "k8s.io",
    "beta.eks.amazonaws.com",
    "gke.io",
    "openshift.io",
    "liqo.io",
    "cert-manager.io",
    "podcert.ate.dev",
    "cluster.local",
    "example.com",
];

static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*""#));
static HOST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)(?:[a-z0-9{}-]+\.)+",
        r"(?:com|net|org|edu|gov|mil|biz|info|app|dev|cloud|goog|tech|[a-z]{2}",
        r"|corp|home|internal|intranet|lan|local|svc|invalid)\b"
    ))
});
static USER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)\b(?:user|username|serviceaccount|context) ["']([^"']+)["']"#));
static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bk8s-aws-v1\.|\bya29\.|\bgh[pousr]_\w{20}|\bsha256~",
        r"|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|\b\d{12}\b|(?i:\b(?:password|secret|token)=\S)"
    ))
});

/// Something that keeps a report from being published.
pub(crate) struct Problem {
    pub(crate) line: Option<usize>,
    pub(crate) cause: String,
}

/// `text` is the file that `report` was read from. No problem quotes what may be private.
pub(crate) fn problems(
    text: &str,
    report: &Report,
    standard: &Standard,
    catalog: &Catalog,
) -> Vec<Problem> {
    let mut causes = Vec::new();
    let of_profile = report.run.profile.as_ref().map(controllers::standard);
    let standard = of_profile.as_ref().unwrap_or(standard);
    match Home::of(report) {
        Home::Simulations => causes.push("it is simulated; only measurements are published".into()),
        _ if of_profile.is_some() => {
            let origin = report.cluster.origin.as_ref();
            // The origin that csrprobe fills in by itself is the control plane's.
            let is_named = origin.is_some_and(|origin| origin.reproduced_by.is_none());
            if !is_named || report.label.is_none() {
                let again = "run again with --label and --origin";
                causes.push(format!("it does not say which program was tested; {again}"));
            }
        }
        Home::Distribution(name) if lookup::distribution(catalog, &name).is_none() => causes
            .push("its distribution is not a known one; run again with --distribution NAME".into()),
        _ => {}
    }
    if reported::date(report).is_none() {
        causes.push("run.started is not an RFC 3339 time".into());
    }
    let gaps = reported::gaps(report, Some(standard)).into_iter();
    causes.extend(gaps.map(|gap| format!("incomplete: {gap}; run the whole standard suite again")));

    if report.run.suite_revision > Some(catalog.revision()) {
        causes.push("it ran a later revision of the suite; use a newer csrprobe".into());
    }
    let standard = standard.at(report.run.suite_revision);
    let mut foreign = report.results.iter().filter(|result| {
        let found = standard.binary_search_by(|case| case.id.cmp(&result.id));
        !found.is_ok_and(|index| *standard[index].request == result.request.stored())
    });
    if let Some(first) = foreign.next() {
        let count = words::count(foreign.count() + 1, "result");
        causes.push(format!(
            "not from the standard cases: {count}, the first being {}",
            first.id
        ));
    }
    if let (Ok(given), Ok(kept)) = (serde_json::from_str(text), serde_json::to_value(report)) {
        let unknown = unknown_field(&sorted(given), &kept);
        causes.extend(unknown.map(|path| format!("{path} is not a field of reports; remove it")));
    }
    let whole_file = causes
        .into_iter()
        .map(|cause| Problem { line: None, cause });
    whole_file.chain(private_lines(text)).collect()
}

/// Each rule of the report's distribution that a result contradicts, with the first such result.
pub(crate) fn contradictions(report: &Report, catalog: &Catalog) -> impl Iterator<Item = Problem> {
    let mut by_rule = IndexMap::new();
    // The rules of a distribution describe its own signers and approvers, not one that was added.
    for result in (report.results.iter()).filter(|result| result.request.profile.is_none()) {
        for cause in ResultDiagnoser::new(catalog, report, result)
            .account()
            .contradictions
        {
            by_rule
                .entry(cause.id)
                .or_insert((0, &result.id, cause.title))
                .0 += 1;
        }
    }
    by_rule.into_iter().map(|(rule, (count, first, what))| {
        let count = words::count(count, "result");
        let cause = words::one_line(&format!(
            "the rule {rule} is contradicted by {count}, the first being {first}. {what} Correct the rule in cases/"
        ));
        Problem { line: None, cause }
    })
}

/// What is wrong with the report's place, which is `<distribution>/<minor>[-<variant>].json`,
/// or for a signer or an approver `controllers/<name>.json`.
pub(crate) fn misplaced(path: &Path, report: &Report) -> Option<Problem> {
    let is_in = |folder: &str| path.parent().is_some_and(|parent| parent.ends_with(folder));
    if report.run.profile.is_some() {
        return (!is_in(CONTROLLERS)).then(|| Problem {
            line: None,
            cause: format!("it belongs in {CONTROLLERS}/"),
        });
    }
    let (folder, minor) = (Home::of(report).name(), report.minor().to_string());
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let rest = stem.strip_prefix(&minor);
    let is_placed =
        is_in(&folder) && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('-'));
    (!is_placed).then(|| Problem {
        line: None,
        cause: format!("it belongs in {folder}/{minor}.json"),
    })
}

/// Reads every string as it stands in the file, so keys and repeated fields are seen too.
fn private_lines(text: &str) -> impl Iterator<Item = Problem> {
    let mut harmless = std::collections::HashSet::new();
    text.lines().zip(1..).filter_map(move |(line, number)| {
        let kind = STRING
            .find_iter(line)
            .map(|found| found.as_str())
            .find_map(|literal| {
                if harmless.contains(literal) {
                    return None;
                }
                let kind =
                    private_kind(&serde_json::from_str::<String>(literal).unwrap_or_default());
                harmless.extend(kind.is_none().then_some(literal));
                kind
            })?;
        let cause = format!("it seems to hold {kind}; replace that with {{private}}");
        Some(Problem {
            line: Some(number),
            cause,
        })
    })
}

fn private_kind(text: &str) -> Option<&'static str> {
    let is_public = |host: &str| {
        let under = |domain| {
            host.strip_suffix(domain)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        host.ends_with(".invalid") || PUBLIC_DOMAINS.into_iter().any(under)
    };
    let is_made_up =
        |name: &str| name.contains(RUN) || name.starts_with('{') || name == "system:anonymous";
    if Redactor::finds_private(text) {
        Some("an address, a URL, an e-mail address, a token or a key")
    } else if SECRET.is_match(text) {
        Some("a secret or an account number")
    } else if HOST.find_iter(text).any(|host| !is_public(host.as_str())) {
        Some("a host name")
    } else if USER.captures_iter(text).any(|found| !is_made_up(&found[1])) {
        Some("a user's name")
    } else {
        None
    }
}

/// The report with its results in the order in which they are read.
fn sorted(mut report: Value) -> Value {
    if let Some(results) = report.get_mut("results").and_then(Value::as_array_mut) {
        results.sort_by(|a, b| a["id"].as_str().cmp(&b["id"].as_str()));
    }
    report
}

/// The first field of `given` that reading dropped, unless it is as good as absent.
fn unknown_field(given: &Value, kept: &Value) -> Option<String> {
    match given {
        Value::Object(fields) => fields.iter().find_map(|(key, value)| {
            let name = words::excerpt(key, 40);
            match kept.get(key) {
                Some(kept) => Some(format!(".{name}{}", unknown_field(value, kept)?)),
                None => holds_something(value).then(|| format!(".{name}")),
            }
        }),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            Some(format!(
                "[{index}]{}",
                unknown_field(item, kept.get(index)?)?
            ))
        }),
        _ => None,
    }
}

fn holds_something(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_secrets_are_found() {
        for text in [
            "dial tcp 10.1.2.3:443",
            "node ip-10-1-2-3.ec2.internal",
            r#"admission webhook "policy.acme.de" denied the request"#,
            "ABCD.gr7.us-east-1.eks.amazonaws.com",
            "notkubernetes.io",
            r#"User "alice" cannot create"#,
            "token abcdef.0123456789abcdef",
            "account 123456789012",
        ] {
            assert!(private_kind(text).is_some(), "{text}");
        }
    }

    #[test]
    fn what_every_report_holds_is_not() {
        for text in [
            "certificatesigningrequests.certificates.k8s.io \"csrprobe-{run}\" is forbidden",
            "beta.eks.amazonaws.com/app-serving",
            "dns:vault-{run}.ns.svc.cluster.invalid",
            "spec.signerName: Invalid value",
            r#"User "{user}" and user "system:node:csrprobe-{run}" at 192.0.2.1"#,
            "v1.30.4-eks-a737599",
            "v1.30.5-gke.1014001",
        ] {
            assert_eq!(private_kind(text), None, "{text}");
        }
    }
}
