//! Writes any assessment as SARIF 2.1.0, for code scanning.

use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::annotation::{self, Heading};
use super::json::json;
use super::text::sentence;
use crate::assessment::{Assessment, Finding, Severity};
use crate::causes::Cause;
use crate::causes::reference::{Description, describe};
use crate::suite::Catalog;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// A result for each finding that `heading` gives a heading, and a rule for each of their causes.
/// What was not checked, and the lines of `summary`, become notifications.
pub(super) fn sarif<D>(
    assessment: &Assessment<D>,
    heading: impl Fn(&Finding<D>) -> Option<Heading>,
    summary: &[String],
    catalog: &Catalog,
) -> String {
    let mut rules = IndexMap::new();
    let mut results = Vec::new();
    for finding in &assessment.findings {
        let Some(heading) = heading(finding) else {
            continue;
        };
        let entry = rules.entry(&finding.cause.id);
        results.push(result(finding, &heading, entry.index()));
        entry.or_insert_with(|| rule(&finding.cause, catalog));
    }

    let notification = |level, text: &str| json!({"level": level, "message": message(text)});
    let not_checked = assessment.not_checked.iter().map(|gap| {
        let level = if gap.required { "warning" } else { "note" };
        notification(level, &format!("Not checked: {}", sentence(gap)))
    });
    let summary = summary.iter().map(|line| notification("note", line));

    json(&json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "csrprobe",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.into_values().collect::<Vec<_>>(),
            }},
            "invocations": [{
                "executionSuccessful": true,
                "toolExecutionNotifications": not_checked.chain(summary).collect::<Vec<_>>(),
            }],
            "results": results,
        }],
    }))
}

/// GitHub requires all three texts. The long two are those of the reference.
fn rule(cause: &Cause, catalog: &Catalog) -> Value {
    // A team's rule may name a cause that no case file has. Then there are only the rule's words.
    let description = describe(catalog, &cause.id).unwrap_or_else(|| Description {
        text: cause.text(),
        fix: cause.fix.clone(),
        source: cause.source.clone(),
    });
    let name = cause.id.replace(['-', '.'], " ");
    let mut rule = json!({
        "id": cause.id,
        "shortDescription": {"text": format!("Certificate request: {name}")},
        "fullDescription": message(&description.text),
        "help": message(&description.help()),
    });
    if let Some(link) = description
        .source
        .filter(|source| source.starts_with("http"))
    {
        rule["helpUri"] = link.into();
    }
    rule
}

fn result<D>(finding: &Finding<D>, heading: &Heading, rule_index: usize) -> Value {
    let level = match finding.severity {
        Severity::Fault => "error",
        Severity::Warning => "warning",
        Severity::Information => "note",
    };
    let locations = annotation::place(finding).map(|(file, line)| {
        json!({"physicalLocation": {
            "artifactLocation": {"uri": uri(&file)},
            "region": {"startLine": line},
        }})
    });
    json!({
        "ruleId": finding.cause.id,
        "ruleIndex": rule_index,
        "level": level,
        "message": message(&annotation::message(finding, heading)),
        "locations": locations.as_slice(),
    })
}

/// Brackets would make a link in SARIF's plain text.
fn message(text: &str) -> Value {
    json!({"text": text.replace('[', "\\[").replace(']', "\\]")})
}

fn uri(file: &str) -> String {
    const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(file, IN_A_PATH))
}
