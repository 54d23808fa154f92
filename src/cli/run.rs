//! `csrprobe run`.

use std::cell::RefCell;

use super::deliver;
use super::destination::{BaselineSource, Destination, DestinationArgs};
use super::exit::{Done, Failure, mishap};
use super::options::{self, DetailArgs, PaceArgs, PolicyArgs, SelectionArgs};
use super::output::{OutputFile, note, show};
use super::session::Session;
use super::target::{Cluster, Target, TargetArgs};
use crate::judge::{Judgement, Status};
use crate::model::words::quoted;
use crate::render::fleet;
use crate::render::prometheus::Metrics;
use crate::render::summary::{self, Summary};
use crate::report::{Origin, OriginKind, Report};
use crate::runner::{Options, Setting};
use crate::suite::Catalog;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Do not ask before writing to a cluster
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    detail: DetailArgs,
    /// The name of the report's column in tables; `{target}` in it stands for the target's name
    #[arg(long, value_name = "TEXT", value_parser = label)]
    label: Option<String>,
    /// Take the cluster for this distribution, such as eks, instead of detecting it
    #[arg(long, value_name = "NAME")]
    distribution: Option<String>,
    /// Where the cluster's programs came from: release:NAME, package:NAME or source:REPOSITORY@COMMIT
    #[arg(long, value_name = "KIND:WHAT", value_parser = origin)]
    origin: Option<(OriginKind, String)>,
    /// One way in which the cluster differs from a default installation; repeat for several
    #[arg(long, value_name = "TEXT", value_parser = sentence)]
    deviation: Vec<String>,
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

impl Args {
    /// Adds what the user knows to what a launcher knew. No command then gives this very cluster.
    fn state_origin(&self, origin: &mut Option<Origin>) {
        if self.origin.is_some() || !self.deviation.is_empty() {
            let origin = origin.get_or_insert_default();
            if let Some(stated) = self.origin.clone() {
                (origin.kind, origin.name) = stated;
            }
            origin.deviations.extend(self.deviation.clone());
            origin.reproduced_by = None;
        }
    }
}

pub(super) async fn main(args: Args) -> Done {
    with(args, "run", Setting::default()).await
}

/// `command` is the start of the command line, for running a case again.
pub(super) async fn with(args: Args, command: &str, setting: Setting) -> Done {
    let (catalog, cases) = args.selection.select(&args.policy, setting.aim.as_ref())?;
    let mut policy = args.policy.policy();
    policy.real_node = setting.node.is_some();
    let lacking = setting.aim.iter().flat_map(|aim| policy.lacks_for(aim));
    let lacking: Vec<_> = lacking.map(|allow| allow.to_string()).collect();
    let options = Options {
        policy,
        setting,
        distribution: options::distribution(args.distribution.as_deref(), &catalog)?,
        ..args.pace.options()
    };
    let targets = args.targets.targets()?;
    let is_foreign = |target: &Target| matches!(target.cluster, Cluster::Existing(_));
    if !lacking.is_empty() && !options.policy.dry_run && targets.iter().any(is_foreign) {
        let lacking = lacking.join(",");
        return Err(Failure::usage(format!(
            "on a cluster that csrprobe did not start, this needs --allow {lacking}"
        )));
    }
    let destinations = args.destinations.check(&targets)?;
    let metrics_file = args.destinations.metrics(&destinations)?;
    let session = Session {
        cases: &cases,
        distributions: &catalog.distributions,
        options,
        yes: args.yes,
        selectable: command == "run",
        parallel: args.parallel.into(),
    };

    let ending = Ending {
        args: &args,
        command,
        catalog: &catalog,
        is_fleet: targets.len() > 1,
        metrics: RefCell::default(),
        summary: RefCell::default(),
    };
    let mut ended = Vec::new();
    let each = |index: usize, report| {
        ended.push((
            index,
            ending.of(&targets[index], &destinations[index], report),
        ));
    };
    session.run(&targets, each).await?;

    let metrics = metrics_file.map_or(Ok(()), |file| file.write(&ending.metrics.borrow().text()));
    ended.sort_by_key(|(index, _)| *index);
    let (rows, mut done): (Vec<_>, Vec<_>) = ended.into_iter().map(|(_, end)| end).unzip();
    if !ending.is_fleet {
        let done = metrics.and(done.remove(0));
        return match ending.summary.take() {
            Some(summary) => deliver::screen(summary, &destinations[0], done),
            None => done,
        };
    }
    show(&fleet::table(&rows, &catalog.purposes, mishap(&metrics)))?;
    metrics?;
    let statuses = done.into_iter().map(|done| done.unwrap_or(Status::Unknown));
    Ok(statuses.max().unwrap_or(Status::Unknown))
}

/// What is done with each target as soon as it ends, so that only its row stays in memory.
struct Ending<'a> {
    args: &'a Args,
    command: &'a str,
    catalog: &'a Catalog,
    is_fleet: bool,
    metrics: RefCell<Metrics>,
    /// That of a single target. It is shown last, when all that can fail has been tried.
    summary: RefCell<Option<Summary>>,
}

impl Ending<'_> {
    fn of(
        &self,
        target: &Target,
        destination: &Destination,
        report: Result<Report, Failure>,
    ) -> (fleet::Row, Done) {
        let name = &target.name;
        let (row, done) = match report {
            Ok(report) => self.judge(target, destination, report),
            Err(failure) => {
                for old in destination
                    .outputs()
                    .map(OutputFile::absolute)
                    .filter(|old| old.is_file())
                {
                    note(&format!(
                        "{name}: {} is still that of an earlier run.",
                        old.display()
                    ));
                }
                (fleet::Row::untested(name), Err(failure))
            }
        };
        let status = *done.as_ref().unwrap_or(&Status::Unknown);
        let now = jiff::Timestamp::now().as_second();
        self.metrics.borrow_mut().run_ended(name, status, now);
        let Err(failure) = &done else {
            return (row, done);
        };
        if self.is_fleet {
            note(&format!("{name}: error: {}", failure.message()));
        }
        (row.failed(failure.message()), done)
    }

    fn judge(
        &self,
        target: &Target,
        destination: &Destination,
        mut report: Report,
    ) -> (fleet::Row, Done) {
        let (args, name) = (self.args, &target.name);
        report.label = args
            .label
            .as_ref()
            .map(|label| label.replace("{target}", name));
        args.state_origin(&mut report.cluster.origin);
        let (files, policy) = (args.selection.files.flags(), args.policy.flags());
        let named = args
            .distribution
            .iter()
            .map(|name| format!(" --distribution {}", quoted(name)));
        let policy = policy + &named.collect::<String>();
        let rerun = format!(
            "{} {}{}{files}{policy}",
            super::program(),
            self.command,
            target.flags
        );
        // A baseline that has gone since the start must not cost the report.
        let baseline = destination
            .baseline
            .as_ref()
            .map(BaselineSource::get)
            .transpose();
        let judgement = Judgement::of(
            &report,
            self.catalog,
            baseline.as_ref().ok().and_then(Option::as_deref),
        );
        let detail = args.detail.detail();
        self.metrics.borrow_mut().judged(name, &judgement);
        let mut done = deliver::files(&judgement, destination);
        if self.is_fleet {
            let shown = show(&summary::member(&judgement, name, Some(&rerun), detail));
            done = done.and_then(|status| shown.map(|()| status));
        } else {
            let summary = Summary::of(&judgement, Some(&rerun), detail);
            self.summary.replace(Some(summary));
        }
        if let (Ok(_), Some(file)) = (&done, &destination.report)
            && args.destinations.names_the_reports()
        {
            note(&format!(
                "{name}: the report is {}",
                file.absolute().display()
            ));
        }
        (
            fleet::Row::of(name, &judgement, detail),
            done.and_then(|status| baseline.map(|_| status)),
        )
    }
}

fn origin(text: &str) -> Result<(OriginKind, String), String> {
    let (kind, name) = text.split_once(':').unwrap_or_default();
    match kind.trim().to_lowercase().parse() {
        Ok(OriginKind::Unknown) | Err(_) => {
            Err("it must start with release:, package: or source:".into())
        }
        Ok(OriginKind::Source) if !name.contains('@') => Err(
            "a source is a repository and a commit, as in source:openshift/microshift@8e16b12"
                .into(),
        ),
        Ok(kind) => Ok((kind, sentence(name)?)),
    }
}

fn label(text: &str) -> Result<String, String> {
    words_up_to(100, text)
}

fn sentence(text: &str) -> Result<String, String> {
    words_up_to(400, text)
}

fn words_up_to(most: usize, text: &str) -> Result<String, String> {
    match text.trim() {
        "" => Err("it is empty".to_owned()),
        text if text.chars().count() > most => Err(format!("it is over {most} characters")),
        text => Ok(text.to_owned()),
    }
}
