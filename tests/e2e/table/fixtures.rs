//! Folders of published and altered reports, and helpers that read a table's JSON.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Desk, USER};

pub(super) const FORMATS: [&str; 4] = ["markdown", "html", "csv", "json"];
pub(super) const HOSTILE: &str = "=1+1 </script><img id=pwned src=x onerror=alert(1)> | [a](https://x.invalid) \
                       **b** <!-- \"'><svg/onload=alert(1)>\n# c {{ 7*7 }}";

pub(super) fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A folder with the published reports of these versions.
pub(super) fn desk_with(minors: &[&str]) -> Desk {
    let desk = Desk::new();
    for name in minors.iter().map(|minor| format!("upstream/{minor}.json")) {
        desk.write(
            &name,
            std::fs::read(project("reports").join(&name)).unwrap(),
        );
    }
    desk
}

/// A folder with a few cases of the published report of each version.
pub(super) fn desk_with_few(minors: &[&str]) -> Desk {
    let desk = Desk::new();
    for minor in minors {
        let report = published(minor, is_among_few);
        desk.write(&format!("upstream/{minor}.json"), report.to_string());
    }
    desk
}

/// The published report of a version, with only the results whose ids are wanted. It has one
/// result a line, so the others need not be parsed.
pub(super) fn published(minor: &str, is_wanted: impl Fn(&str) -> bool) -> Value {
    let text = std::fs::read_to_string(project(&format!("reports/upstream/{minor}.json"))).unwrap();
    let (head, results) = text.split_once("\"results\": [\n").unwrap();
    let lines = results.lines().map(|line| line.trim_end_matches(','));
    let kept: Vec<_> = lines
        .filter(|line| line.split('"').nth(3).is_some_and(&is_wanted))
        .collect();
    serde_json::from_str(&format!("{head}\"results\": [{}]}}", kept.join(","))).unwrap()
}

/// Writes `NAME.json`: the published report of 1.34, changed.
pub(super) fn alter(desk: &Desk, name: &str, change: impl FnOnce(&mut Value)) {
    let text = std::fs::read(project("reports/upstream/1.34.json")).unwrap();
    let mut report = serde_json::from_slice(&text).unwrap();
    change(&mut report);
    desk.write(&format!("{name}.json"), format!("{report:#}"));
}

/// Writes `NAME.json`: a few cases of the report of 1.34, changed. Its table is much quicker to make.
pub(super) fn alter_few(desk: &Desk, name: &str, change: impl FnOnce(&mut Value)) {
    let mut report = published("1.34", is_among_few);
    change(&mut report);
    desk.write(&format!("{name}.json"), format!("{report:#}"));
}

fn is_among_few(id: &str) -> bool {
    id == USER || id.starts_with("keys/") || id.starts_with("lifetime/")
}

pub(super) fn result_mut<'a>(report: &'a mut Value, id: &str) -> &'a mut Value {
    report["results"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .find(|result| result["id"] == id)
        .unwrap()
}

/// Reports with markup in every field that holds free text.
pub(super) fn hostile_desk() -> Desk {
    let desk = Desk::new();
    for (name, minor) in [("old", 33), ("new", 34), ("simulated", 34)] {
        alter_few(&desk, name, |report| {
            report["label"] = json!(HOSTILE);
            report["cluster"]["version"] = json!(format!("v1.{minor}.0-{HOSTILE}"));
            report["cluster"]["distribution"] = json!(HOSTILE);
            match name {
                "old" => return report["run"]["started"] = json!(HOSTILE),
                "simulated" => report["cluster"]["simulation"] = json!(HOSTILE),
                _ => {}
            }
            let user = result_mut(report, USER);
            user["outcome"] = json!("failed");
            for field in ["message", "reason", "stored_signer", "login_message"] {
                user[field] = json!(HOSTILE);
            }
            let odd = &mut result_mut(report, "keys/v1/p384")["request"];
            (odd["signer"], odd["usages"]) = (json!(HOSTILE), json!([HOSTILE]));
        });
    }
    desk
}

pub(super) fn table(desk: &Desk, reports: &str) -> Value {
    let ran = desk.run(&format!("table {reports} --format json")).exits(0);
    serde_json::from_str(&ran.stdout).unwrap()
}

#[track_caller]
fn position(table: &Value, list: &str, key: &str, value: &str) -> usize {
    let found = table[list]
        .as_array()
        .unwrap()
        .iter()
        .position(|item| item[key] == value);
    found.unwrap_or_else(|| panic!("{list} has no {value}"))
}

pub(super) fn at<'a>(table: &'a Value, pool: &str, index: &Value) -> &'a Value {
    &table[pool][usize::try_from(index.as_u64().unwrap()).unwrap()]
}

pub(super) fn headings<'a>(table: &'a Value, section: &str) -> Vec<&'a Value> {
    let spans = &table["sections"][position(table, "sections", "id", section)]["spans"];
    spans
        .as_array()
        .unwrap()
        .iter()
        .map(|span| &span["versions"])
        .collect()
}

pub(super) fn answer<'a>(table: &'a Value, column: &str, purpose: &str) -> &'a Value {
    let column = &table["columns"][position(table, "columns", "id", column)];
    at(
        table,
        "answers",
        &column["answers"][position(table, "purposes", "name", purpose)],
    )
}

pub(super) fn cell<'a>(table: &'a Value, column: &str, id: &str) -> &'a Value {
    let column = &table["columns"][position(table, "columns", "id", column)];
    at(
        table,
        "cells",
        &column["cells"][position(table, "cases", "id", id)],
    )
}
