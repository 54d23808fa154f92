//! `csrprobe verify`.

use std::path::{Path, PathBuf};

use super::failure::{Done, Failure};
use super::output::print;
use super::table::report_files;
use crate::assessment::{Assessment, Finding, Status, Subject};
use crate::model::words;
use crate::report::{self, Report};
use crate::suite::{Catalog, Standard};
use crate::verify::{self, Checks, ReportFile};

/// The most findings that are listed for one report.
const MAX_FINDINGS: usize = 20;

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
    let (mut statuses, mut errors) = (Vec::new(), Vec::new());
    for file in &files {
        match assess(file, args, &standard) {
            Ok(assessment) => {
                print(&listed(file, &assessment.findings))?;
                statuses.push(assessment.status());
            }
            Err(failure) => errors.push(failure.message().to_owned()),
        }
    }
    if !errors.is_empty() {
        return Err(Failure::usage(errors.join("\nerror: ")));
    }
    let reports = words::count(files.len(), "report");
    let unfit = statuses.iter().filter(|status| !status.has_passed());
    match unfit.count() {
        0 => print(&format!("{reports} fit to publish\n"))?,
        unfit => print(&format!("{unfit} of {reports} not fit to publish\n"))?,
    }
    Ok(statuses.into_iter().max().unwrap_or(Status::Unknown))
}

fn assess(file: &Path, args: &Args, standard: &Standard) -> Result<Assessment<()>, Failure> {
    let text = crate::input::read_text(file, report::LARGEST).map_err(Failure::usage)?;
    let report = Report::from_json(&text)
        .map_err(|error| Failure::usage(format!("{}: {error}", file.display())))?;
    let checks = Checks {
        // A report that is named on the command line may lie anywhere.
        location: !args.reports.iter().any(|named| named == file),
        rules: !args.skip_rules,
    };
    let file = ReportFile {
        path: &std::path::absolute(file).unwrap_or_else(|_| file.to_owned()),
        text: &text,
        report: &report,
    };
    Ok(verify::assess(&file, checks, standard, Catalog::built_in()))
}

fn listed(file: &Path, findings: &[Finding<()>]) -> String {
    let file = words::one_line(&file.display().to_string());
    let mut text = String::new();
    for finding in findings.iter().take(MAX_FINDINGS) {
        let message = finding.cause.text();
        text += &match finding.subject {
            Subject::Place { line, .. } => format!("{file}:{line}: {message}\n"),
            _ => format!("{file}: {message}\n"),
        };
    }
    if findings.len() > MAX_FINDINGS {
        text += &format!("{file}: and {} more\n", findings.len() - MAX_FINDINGS);
    }
    text
}
