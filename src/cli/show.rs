//! `csrprobe show`.

use std::path::PathBuf;

use super::destination::{Destination, Printed};
use super::failure::{Done, Failure};
use super::options::{self, CaseFiles, DetailArgs, Format};
use super::output::OutputFile;
use crate::judge::Judgement;
use crate::render::summary::{self, Summary};
use crate::report::Report;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A report that `run --report` wrote
    report: PathBuf,
    /// Exit 1 only for what is worse than this report or file of rules
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write JUnit XML here
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Take the cluster for this distribution, whatever the report says
    #[arg(long, value_name = "NAME")]
    distribution: Option<String>,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    detail: DetailArgs,
    #[command(flatten)]
    files: CaseFiles,
}

pub(super) fn main(args: &Args) -> Done {
    let catalog = args.files.catalog()?;
    let mut report = Report::read(&args.report).map_err(Failure::usage)?;
    if let Some(distribution) = options::distribution(args.distribution.as_deref(), &catalog)? {
        report.cluster.distribution = distribution;
    }
    let baseline = args
        .baseline
        .as_deref()
        .map(super::baseline::read)
        .transpose()?;
    let junit = args.junit.as_deref().map(OutputFile::check).transpose()?;
    let destination = Destination {
        report: None,
        junit,
        baseline: None,
    };
    destination.check_format(args.format)?;

    let judgement = Judgement::of(&report, &catalog, baseline.as_ref());
    let printed = match args.format {
        Format::Text => {
            let rerun = args.files.rerun(&report);
            Printed::Text(Summary::of(
                &judgement,
                rerun.as_deref(),
                args.detail.detail(),
            ))
        }
        Format::Json => Printed::Json(summary::as_json(&args.report.to_string_lossy(), &judgement)),
    };
    destination.print(printed, destination.write(&judgement))
}
