//! `csrprobe baseline`, and reading what it writes.

use std::path::{Path, PathBuf};

use super::failure::Failure;
use super::options::CaseFiles;
use super::output::OutputFile;
use crate::judge::{self, Baseline};
use crate::report::{LARGEST, Report};
use crate::{input, suite};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The report whose differences are to be accepted
    report: PathBuf,
    /// Write the baseline here
    #[arg(long, value_name = "FILE", default_value = "-")]
    out: PathBuf,
    #[command(flatten)]
    files: CaseFiles,
}

pub(super) fn main(args: &Args) -> Result<(), Failure> {
    let catalog = args.files.catalog()?;
    let report = Report::read(&args.report).map_err(Failure::usage)?;
    let out = OutputFile::check(&args.out)?;
    if !report.is_whole() {
        return Err(Failure::untested(format!(
            "{}: the run is incomplete or has errors, so it makes no baseline",
            args.report.display()
        )));
    }
    out.write(&judge::record(&report, &catalog))
}

/// A report, or a file of rules; the contents say which.
pub(super) fn read(path: &Path) -> Result<Baseline, Failure> {
    let (text, name) = (
        input::read_text(path, LARGEST).map_err(Failure::usage)?,
        path.display(),
    );
    let named_json = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    match text.trim_start().chars().next() {
        first if named_json || first == Some('{') => match Report::from_json(&text) {
            Ok(report) => Ok(Baseline::Report(Box::new(report))),
            Err(cause) => Err(Failure::usage(format!("{name}: {cause}"))),
        },
        None => Err(Failure::usage(format!(
            "{name}: the file is empty; a baseline that accepts nothing holds `format = 1`"
        ))),
        Some(_) => suite::read_rules(name.to_string(), text)
            .map(Baseline::Rules)
            .map_err(Failure::usage),
    }
}
