//! `csrprobe run`.

use super::destination::{Destination, DestinationArgs};
use super::exit::{Done, Failure};
use super::options::{self, PaceArgs, PolicyArgs, SelectionArgs};
use super::output::{OutputFile, note, print};
use super::session::Session;
use super::target::TargetArgs;
use crate::judge::{Judgement, Status};
use crate::render::{fleet, junit::junit, summary};
use crate::runner::Options;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Do not ask before writing to a cluster
    #[arg(long, short)]
    yes: bool,
    /// The name of the report's column in tables
    #[arg(long, value_name = "TEXT", value_parser = label)]
    label: Option<String>,
    /// Take the cluster for this distribution, such as eks, instead of detecting it
    #[arg(long, value_name = "NAME")]
    distribution: Option<String>,
    #[command(flatten)]
    targets: TargetArgs,
    /// The most clusters to work on at once
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..=256))]
    #[arg(help_heading = "Target")]
    parallel: u16,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    destinations: DestinationArgs,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    pace: PaceArgs,
}

pub(super) async fn main(args: Args) -> Done {
    let (catalog, cases) = args.selection.select()?;
    let options = Options {
        policy: args.policy.policy(),
        distribution: options::distribution(args.distribution.as_deref(), &catalog)?,
        label: args.label.clone(),
        ..args.pace.options()
    };
    let targets = args.targets.targets()?;
    let destinations = args.destinations.check(&targets)?;
    let session = Session {
        cases: &cases,
        distributions: &catalog.distributions,
        options,
        yes: args.yes,
        parallel: args.parallel.into(),
    };

    let is_fleet = targets.len() > 1;
    let mut ended = Vec::new();
    let each = |index: usize, report: Result<_, Failure>| {
        let (target, destination) = (&targets[index], &destinations[index]);
        let rerun = format!(
            "{} run{}{}{}",
            super::program(),
            target.flags,
            args.selection.files.flags(),
            args.policy.flags()
        );
        let (row, done) = match report {
            Ok(report) => {
                let judgement = Judgement::of(&report, &catalog, destination.baseline.as_deref());
                let screen = match is_fleet {
                    true => summary::member(&judgement, &target.name, &rerun),
                    false => summary::summary(&judgement, &rerun),
                };
                (
                    fleet::Row::of(&target.name, &judgement),
                    deliver(&judgement, &screen, destination),
                )
            }
            Err(failure) => (fleet::Row::untested(&target.name, failure.message()), Err(failure)),
        };
        if let (true, Err(failure)) = (is_fleet, &done) {
            note(&format!("{}: error: {}", target.name, failure.message()));
        }
        ended.push((index, row, done));
    };
    session.run(&targets, each).await?;

    ended.sort_by_key(|(index, ..)| *index);
    let (rows, mut done): (Vec<_>, Vec<_>) =
        ended.into_iter().map(|(_, row, done)| (row, done)).unzip();
    if !is_fleet {
        return done.remove(0);
    }
    print(&fleet::table(&rows, &catalog.purposes))?;
    Ok(done
        .into_iter()
        .map(|done| done.unwrap_or(Status::Untested))
        .max()
        .unwrap_or(Status::Untested))
}

/// Tries every output, whichever fails.
pub(super) fn deliver(judgement: &Judgement, screen: &str, destination: &Destination) -> Done {
    let stdout_is_taken =
        [&destination.report, &destination.junit].into_iter().flatten().any(OutputFile::is_stdout);
    if stdout_is_taken {
        note(screen);
    }
    let written = [
        destination.report.as_ref().map(|file| file.write(&judgement.report.to_json())),
        destination
            .junit
            .as_ref()
            .map(|file| file.write(&junit(judgement).map_err(Failure::untested)?)),
        (!stdout_is_taken).then(|| print(screen)),
    ];
    written.into_iter().flatten().collect::<Result<(), _>>()?;
    Ok(judgement.status())
}

fn label(text: &str) -> Result<String, String> {
    match text.trim() {
        "" => Err("it is empty".to_owned()),
        text if text.chars().count() > 100 => Err("it is over 100 characters".to_owned()),
        text => Ok(text.to_owned()),
    }
}
