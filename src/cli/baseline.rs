//! `csrprobe baseline`.

use std::path::PathBuf;

use super::exit::{Done, Failure};
use super::options::CaseFiles;
use super::output::OutputFile;
use crate::judge::{Baseline, Status};
use crate::report::Report;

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

pub(super) fn main(args: &Args) -> Done {
    let catalog = args.files.catalog()?;
    let report = Report::read(&args.report).map_err(Failure::usage)?;
    let out = OutputFile::check(&args.out)?;
    if std::fs::canonicalize(&args.report).is_ok_and(|report| report == out.absolute()) {
        return Err(Failure::usage("--out names the report itself"));
    }
    if !report.is_whole() {
        return Err(Failure::untested(format!(
            "{}: the run is incomplete or has errors, so it makes no baseline",
            args.report.display()
        )));
    }
    out.write(&Baseline::accepting(&report, &catalog))?;
    Ok(Status::AsExpected)
}
