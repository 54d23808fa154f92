//! Runs the built program, prints each figure beside its target as a Markdown table, and fails if
//! one is missed. `cargo bench --bench targets -- NAME...` runs only those scenarios.

#[allow(
    dead_code,
    reason = "shared with the end-to-end tests, which use all of it"
)]
#[path = "../../tests/e2e/support/api.rs"]
mod api;
mod baseline;
mod local;
mod offline;
mod pacing;
mod profiles;
mod program;
mod reading;
mod scale;
mod trust;

use std::process::ExitCode;

type Scenario = (&'static str, fn(&mut Table));

const SCENARIOS: &[Scenario] = &[
    ("stock-1.34", |table| pacing::stock(table, "1.34")),
    ("stock-1.21", |table| pacing::stock(table, "1.21")),
    ("slow", pacing::slow),
    ("tenfold", scale::tenfold),
    ("crowd", scale::crowd),
    ("local", local::beside_a_start),
    ("loaded", local::loaded),
    ("versions", local::versions),
    ("fleet", scale::fleet),
    ("profiles", profiles::commands),
    ("check", offline::check),
    ("baseline", baseline::growth),
    ("limits", offline::limits),
    ("explain", reading::explain),
    ("who-can", reading::who_can),
    ("trust", trust::large),
    ("rbac-growth", reading::growth),
];

fn main() -> ExitCode {
    let (flags, names): (Vec<_>, Vec<_>) = std::env::args()
        .skip(1)
        .partition(|argument| argument.starts_with('-'));
    // `cargo test --all-targets` runs this program too, without the flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        return ExitCode::SUCCESS;
    }
    let known: Vec<_> = SCENARIOS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!(
            "unknown scenario `{unknown}`; there are: {}",
            known.join(", ")
        );
        return ExitCode::from(2);
    }

    println!("| Scenario | Figure | Measured | Target | Met |\n|---|---|---|---|---|");
    let mut missed = false;
    for &(scenario, measure) in SCENARIOS {
        if names.is_empty() || names.iter().any(|name| name == scenario) {
            let measured = std::panic::catch_unwind(|| {
                let mut table = Table {
                    scenario,
                    missed: false,
                };
                measure(&mut table);
                table.missed
            });
            missed |= measured.unwrap_or_else(|_| {
                println!("| `{scenario}` | could not be measured | | | **no** |");
                true
            });
        }
    }
    ExitCode::from(u8::from(missed))
}

/// The rows of one scenario.
struct Table {
    scenario: &'static str,
    missed: bool,
}

impl Table {
    fn at_most(&mut self, figure: &str, measured: f64, target: f64, unit: &str) {
        self.row(
            figure,
            measured,
            &format!("≤ {target}{unit}"),
            unit,
            measured <= target,
        );
    }

    fn at_least(&mut self, figure: &str, measured: f64, target: f64, unit: &str) {
        self.row(
            figure,
            measured,
            &format!("≥ {target}{unit}"),
            unit,
            measured >= target,
        );
    }

    fn memory(&mut self, figure: &str, run: &program::Run, megabytes: f64) {
        match run.megabytes {
            Some(peak) => self.at_most(figure, peak, megabytes, " MB"),
            None => println!("| `{}` | {figure} | not measured | | |", self.scenario),
        }
    }

    fn row(&mut self, figure: &str, measured: f64, target: &str, unit: &str, met: bool) {
        self.missed |= !met;
        let digits = if measured >= 20.0 || measured.fract() == 0.0 {
            0
        } else {
            2
        };
        let met = if met { "yes" } else { "**no**" };
        println!(
            "| `{}` | {figure} | {measured:.digits$}{unit} | {target} | {met} |",
            self.scenario
        );
    }
}
