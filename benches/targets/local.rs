//! `run --local`, from the start of the control plane to its removal.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{available_parallelism, scope};
use std::time::Instant;

use serde_json::{Value, json};

use crate::Table;
use crate::program::{Desk, Run, plane};

const STANDARD: &str = "run --local 1.34 --report r.json";
const LOADED_RUNS: usize = 50;

pub fn beside_a_start(table: &mut Table) {
    start("1.34");
    let pair = |_| (start("1.34"), Desk::new().run(STANDARD, &[0]));
    let (mut starts, mut runs): (Vec<_>, Vec<_>) = (0..7).map(pair).unzip();
    starts.sort_by(f64::total_cmp);
    runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let (start, run) = (starts[3], &runs[3]);
    let figure = format!(
        "The standard suite in {:.1} s, against {start:.1} s for a bare start",
        run.seconds
    );
    table.at_most(&figure, run.seconds / start, 2.5, "×");
    table.memory("Peak memory", run, 60.0);
}

/// A short deadline must find what a long one finds on an idle machine.
pub fn loaded(table: &mut Table) {
    let patient = Desk::new().run(&format!("{STANDARD} --stall-after 10s"), &[0]);
    let (expected, is_over) = (facts(&patient), AtomicBool::new(false));
    let runs = scope(|scope| {
        for _ in 0..2 * available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let run = |_| Desk::new().run(STANDARD, &[0, 1, 3]);
        let runs = scope.spawn(move || Vec::from_iter((0..LOADED_RUNS).map(run)));
        let runs = runs.join();
        is_over.store(true, Ordering::Relaxed);
        runs.unwrap()
    });
    let changed = runs.iter().filter(|run| facts(run) != expected).count();
    let mean = runs.iter().map(|run| run.seconds).sum::<f64>() / LOADED_RUNS as f64;
    let figure = format!("Of {LOADED_RUNS} runs of {mean:.1} s, those with any other outcome");
    table.at_most(&figure, changed as f64, 0.0, "");
}

pub fn versions(table: &mut Table) {
    let versions = ["1.31", "1.32", "1.33", "1.34"];
    let run = |targets: &str| Desk::new().run(&format!("run --local {targets}"), &[0]);
    for version in versions {
        start(version);
    }
    let in_turn: f64 = versions.map(|version| run(version).seconds).iter().sum();
    let at_once = run(&versions.join(" --local ")).seconds;
    let figure = format!("Four versions at once in {at_once:.1} s, against {in_turn:.1} s in turn");
    table.at_most(&figure, at_once / in_turn, 1.1, "×");
}

/// The seconds until a control plane signs. The first call also gets its programs.
fn start(version: &str) -> f64 {
    let started = Instant::now();
    let _cluster = plane(version).start().unwrap();
    started.elapsed().as_secs_f64()
}

fn facts(run: &Run) -> Vec<Value> {
    let facts = |result: &Value| {
        json!([
            result["id"],
            result["outcome"],
            result["login"],
            result["steps"]
        ])
    };
    run.results.iter().map(facts).collect()
}
