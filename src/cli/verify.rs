//! `csrprobe verify`.

use std::path::{Path, PathBuf};

use super::exit::{Done, Failure};
use super::output::print;
use super::table::report_files;
use crate::judge::Status;
use crate::model::words;
use crate::report::{self, Report};
use crate::suite::{Catalog, Standard};
use crate::table::verify::{self, Problem};

/// The most problems that are listed for one report.
const MAX_PROBLEMS: usize = 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Reports, or folders in which they lie as DISTRIBUTION/VERSION.json
    #[arg(value_name = "REPORT|DIR", required = true)]
    reports: Vec<PathBuf>,
    /// Accept a report that contradicts the rules of its distribution
    #[arg(long)]
    skip_rules: bool,
}

pub(super) fn main(args: &Args) -> Done {
    let standard = Catalog::built_in().standard().map_err(Failure::usage)?;
    let files = report_files(&args.reports)?;
    let (mut unfit, mut errors) = (0, Vec::new());
    for file in &files {
        match problems(file, args, &standard) {
            Ok(problems) if problems.is_empty() => {}
            Ok(problems) => {
                unfit += 1;
                print(&listed(file, &problems))?;
            }
            Err(error) => errors.push(error),
        }
    }
    if !errors.is_empty() {
        return Err(Failure::usage(errors.join("\nerror: ")));
    }
    let reports = words::count(files.len(), "report");
    match unfit {
        0 => print(&format!("{reports} fit to publish\n")).map(|()| Status::Passed),
        _ => print(&format!("{unfit} of {reports} not fit to publish\n")).map(|()| Status::Failed),
    }
}

/// Only a report that was found in a folder has a place to keep to.
fn problems(file: &Path, args: &Args, standard: &Standard) -> Result<Vec<Problem>, String> {
    let text = crate::input::read_text(file, report::LARGEST).map_err(|error| error.to_string())?;
    let report =
        Report::from_json(&text).map_err(|cause| format!("{}: {cause}", file.display()))?;
    let place = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    let misplaced = verify::misplaced(&place, &report)
        .filter(|_| !args.reports.iter().any(|named| named == file));
    let others = verify::problems(&text, &report, standard, Catalog::built_in());
    let rules = (!args.skip_rules).then(|| verify::contradictions(&report, Catalog::built_in()));
    let rules = rules.into_iter().flatten();
    Ok(misplaced.into_iter().chain(others).chain(rules).collect())
}

fn listed(file: &Path, problems: &[Problem]) -> String {
    let file = words::one_line(&file.display().to_string());
    let line = |problem: &Problem| match problem.line {
        Some(line) => format!("{file}:{line}: {}\n", problem.cause),
        None => format!("{file}: {}\n", problem.cause),
    };
    let more = problems.len().saturating_sub(MAX_PROBLEMS);
    let more = (more > 0).then(|| format!("{file}: and {more} more\n"));
    problems
        .iter()
        .take(MAX_PROBLEMS)
        .map(line)
        .chain(more)
        .collect()
}
