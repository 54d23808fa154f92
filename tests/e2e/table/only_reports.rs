//! `--only-reports`: a team's own clusters.

use serde_json::{Value, json};

use super::controllers;
use super::fixtures::{FORMATS, published, result_mut, table};
use crate::support::{Desk, USER};

#[test]
fn each_cluster_has_a_column_and_a_quick_run_is_complete() {
    let desk = fleet();
    let table = table(&desk, ". --only-reports");
    let sections = table["sections"].as_array().unwrap().iter();
    let spans = sections.flat_map(|section| section["spans"].as_array().unwrap());
    let shown = |span: &Value| json!([span["name"], span["versions"], span["older"]]);
    // Nothing is merged, and an old cluster is not put out of sight.
    assert_eq!(
        Value::from_iter(spans.map(shown)),
        json!([
            ["prod", "1.24", false],
            ["prod", "1.33", false],
            ["prod", "1.34", false]
        ])
    );
    let cases = desk.json("1.34.json")["results"].as_array().unwrap().len();
    assert_eq!(table["cases"].as_array().unwrap().len(), cases);

    for format in ["markdown", "csv", "json", "markdown --brief all.md"] {
        let ran = desk.run(&format!("table . --only-reports --format {format}"));
        let text = ran.exits(0).says("prod").stdout;
        for word in ["Amazon EKS", "⚠", "standard cases"] {
            assert!(!text.contains(word), "{format} has {word}");
        }
    }
    desk.run("table . --only-reports")
        .says("# Which certificate requests work on these clusters")
        .says(&format!("| {cases} cases |"));
    // Beside the published columns it is only a part of what they hold.
    desk.run("table .").says("⚠ incomplete: it holds");
}

#[test]
fn a_run_that_fell_short_is_still_incomplete() {
    let desk = fleet();
    let mut report = desk.json("1.34.json");
    report["run"]["complete"] = json!(false);
    result_mut(&mut report, USER)["outcome"] = json!("error");
    desk.write("1.34.json", report.to_string());
    for format in FORMATS {
        desk.run(&format!("table 1.34.json --only-reports --format {format}"))
            .exits(0)
            .says("the run did not finish")
            .says("1 case ended in an error");
    }
}

#[test]
fn a_selection_does_not_clear_a_signer() {
    let desk = Desk::new();
    controllers::alter(&desk, "cert-manager-ca", "part", |report| {
        let results = report["results"].as_array_mut().unwrap();
        results.retain(|result| result["id"] != "signer/denied/client");
    });
    let ran = desk.run("table . --only-reports").exits(0);
    let ran = ran.says("?&nbsp;no fault in ").says(" selected cases |");
    assert!(!ran.stdout.contains('⚠'), "{}", ran.stdout);
}

/// Three clusters named `prod`: the quick suite's part of three published reports.
pub(super) fn fleet() -> Desk {
    let desk = Desk::new();
    let plan = desk.run("plan --suite quick").exits(0).stdout;
    let quick: Vec<_> = plan.split_whitespace().collect();
    for minor in ["1.24", "1.33", "1.34"] {
        let mut report = published(minor, |id| quick.contains(&id));
        report["label"] = json!("prod");
        desk.write(&format!("{minor}.json"), report.to_string());
    }
    desk
}
