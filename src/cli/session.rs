//! Takes cases to one or more clusters: look at each, ask once, and run them side by side.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::cleanup::remaining::left_behind;
use super::confirm::consent;
use super::exit::Failure;
use super::output::note;
use super::progress::Progress;
use super::target::{Cluster, Target, launch, stop};
use super::{interrupt, program};
use crate::cluster::ApiError;
use crate::cluster::connection::Connection;
use crate::harness::Launcher;
use crate::model::words::count;
use crate::model::{Api, Case, Outcome, ProfileOptions, Requester};
use crate::pki::Keys;
use crate::render::page::plain_title;
use crate::report::{CaseResult, Redactor, Report};
use crate::rules::{self, Distribution};
use crate::runner::{self, Options, Prepared, Volume};

/// The lifetime of certificates on the control plane that shows their expiry.
const SHORT_LIFETIME: Duration = Duration::from_secs(15);

/// What to run, wherever it runs.
pub(super) struct Session<'a> {
    pub(super) cases: &'a [Case],
    pub(super) distributions: &'a [Distribution],
    pub(super) options: Options,
    pub(super) yes: bool,
    /// Whether the command has the flags that leave cases out.
    pub(super) selectable: bool,
    /// The most clusters at work at once.
    pub(super) parallel: usize,
}

/// A session under way.
struct Active<'a> {
    session: &'a Session<'a>,
    interrupt: CancellationToken,
    is_fleet: bool,
}

impl Session<'_> {
    /// Hands each target's index and report to `each`, as it ends. An error of the session's own
    /// means that nothing was written to any cluster.
    pub(super) async fn run(
        &self,
        targets: &[Target],
        mut each: impl FnMut(usize, Result<Report, Failure>),
    ) -> Result<(), Failure> {
        let active = &Active {
            session: self,
            interrupt: interrupt::listen()?,
            is_fleet: targets.len() > 1,
        };
        let look_at = async |target: &Target| {
            let looked = active.look_at(target).await;
            // Whoever answers the question should know which clusters it leaves out.
            if let (Err(failure), true) = (&looked, active.is_fleet && !self.yes) {
                note(&format!("Left out: {}: {}", target.name, failure.message()));
            }
            looked
        };
        let looks = stream::iter(targets).map(look_at).buffered(self.parallel);
        let looked: Vec<_> = active
            .interrupt
            .run_until_cancelled(looks.collect())
            .await
            .ok_or(Failure::Interrupted)?;

        let volumes: Vec<_> = looked
            .iter()
            .flatten()
            .flatten()
            .map(Prepared::volume)
            .collect();
        // Dry runs reach audit logs and metrics too.
        warn(&volumes, self.selectable);
        let prepared = looked.iter().flatten().flatten();
        consent(prepared, self.yes, &active.interrupt).await?;

        let runs = std::iter::zip(targets, looked).enumerate();
        let mut runs =
            stream::iter(runs)
                .map(|(index, (target, looked))| async move {
                    (index, active.run_on(target, looked).await)
                })
                .buffer_unordered(self.parallel);
        while let Some((index, report)) = runs.next().await {
            each(index, report);
        }
        Ok(())
    }
}

impl Active<'_> {
    /// Reads an existing cluster, and says what is about to happen there.
    async fn look_at(&self, target: &Target) -> Result<Option<Prepared>, Failure> {
        let Cluster::Existing(connection) = &target.cluster else {
            return Ok(None);
        };
        let connection = connection.clone()?;
        let prepared = self
            .prepare(
                connection.clone(),
                self.session.cases,
                self.session.options.clone(),
            )
            .await?;
        let Volume {
            stored, dry_run, ..
        } = prepared.volume();
        let mut lines = vec![
            format!(
                "Server:   {} ({})",
                connection.server(),
                plain_title(&prepared.title())
            ),
            format!("Context:  {}", connection.context()),
            format!(
                "Identity: {}",
                prepared.identity.as_deref().unwrap_or("unknown")
            ),
            format!(
                "Requests: {stored} to create and {dry_run} by dry run, as run {}",
                prepared.id()
            ),
        ];
        if prepared.leftovers > 0 {
            let (leftovers, flags) = (count(prepared.leftovers, "request"), &target.flags);
            lines.push(format!("Leftover: {leftovers} of other csrprobe runs. If those have ended: {} cleanup{flags}", program()));
        }
        if !prepared.missing.is_empty() {
            lines.push(format!(
                "Missing permissions (`{} plan{} --rbac` prints the role):",
                program(),
                String::from_iter(
                    self.session
                        .options
                        .setting
                        .aim
                        .iter()
                        .map(ProfileOptions::plan_flags)
                )
            ));
            lines.extend(
                prepared
                    .missing
                    .iter()
                    .map(|permission| format!("  - {permission}")),
            );
        }
        note(&lines.join("\n"));
        Ok(Some(prepared))
    }

    async fn run_on(
        &self,
        target: &Target,
        looked: Result<Option<Prepared>, Failure>,
    ) -> Result<Report, Failure> {
        let prefix = if self.is_fleet {
            format!("{}: ", target.name)
        } else {
            String::new()
        };
        let cases = self.session.cases;
        match (&target.cluster, looked?) {
            (_, Some(prepared)) => {
                let cleanup = format!(
                    "{} cleanup{} --run {}",
                    program(),
                    target.flags,
                    prepared.id()
                );
                let progress = Progress::new(&prefix, cases.len());
                let run = prepared.run(&self.interrupt, |outcome| progress.count(outcome));
                let report = interrupt::guarded(Some(&cleanup), run).await;
                if let Some(words) = left_behind(&report.run, &cleanup) {
                    note(&words);
                }
                Ok(report)
            }
            (Cluster::Throwaway(launcher), None) => self.on_throwaways(launcher, &prefix).await,
            (Cluster::Existing(_), None) => Err(Failure::Interrupted),
        }
    }

    /// Cases about expiry get a cluster of their own, if its certificates can last seconds.
    async fn on_throwaways(
        &self,
        launcher: &Arc<dyn Launcher>,
        prefix: &str,
    ) -> Result<Report, Failure> {
        let run = async |launcher, cases: &[Case]| self.on_throwaway(launcher, cases, prefix).await;
        let cases = self.session.cases;
        let expires = |case: &Case| case.request.requester == Requester::ExpiringNode;
        let short_lived = launcher.with_certificate_lifetime(SHORT_LIFETIME);
        let Some(short_lived) = short_lived.filter(|_| cases.iter().any(expires)) else {
            return run(launcher.clone(), cases).await;
        };
        let (expiring, usual): (Vec<_>, Vec<_>) = cases.iter().cloned().partition(expires);
        if usual.is_empty() {
            return run(short_lived.into(), &expiring).await;
        }
        let mut report = run(launcher.clone(), &usual).await?;
        match run(short_lived.into(), &expiring).await {
            Ok(second) => {
                report.run.complete &= second.run.complete;
                report.results.extend(second.results);
            }
            Err(failure) => {
                let outcome = if matches!(failure, Failure::Interrupted) {
                    Outcome::Skipped
                } else {
                    Outcome::Error
                };
                let why =
                    Redactor::default().text(failure.message().lines().next().unwrap_or_default());
                report.run.complete = false;
                report.results.extend(
                    expiring
                        .iter()
                        .map(|case| CaseResult::new(case, outcome, &why)),
                );
            }
        }
        report.results.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(report)
    }

    async fn on_throwaway(
        &self,
        launcher: Arc<dyn Launcher>,
        cases: &[Case],
        prefix: &str,
    ) -> Result<Report, Failure> {
        let mut options = self.session.options.clone();
        // A starting API server leaves a core idle. Few servers still have v1beta1.
        let current = cases.iter().filter(|case| case.request.api == Api::V1);
        options.keys = Arc::new(Keys::ahead(current.map(|case| case.request.key)));
        let cluster = launch(launcher, prefix, &self.interrupt).await?;
        options.policy.throwaway = true;
        options.controllers_are_known = cluster.controllers_are_known();
        let connection = Connection::open(Some(cluster.kubeconfig()), None);
        let (distribution, mut origin) = (cluster.distribution(), cluster.origin());
        if *options.distribution.get_or_insert(distribution.clone()) != distribution {
            origin.reproduced_by = None;
        }
        let run = async {
            let connection = connection.map_err(Failure::untested)?;
            let progress = Progress::new(prefix, cases.len());
            let prepared = self
                .interrupt
                .run_until_cancelled(self.prepare(connection, cases, options))
                .await;
            let prepared = prepared.ok_or(Failure::Interrupted)??;
            Ok(prepared
                .run(&self.interrupt, |outcome| progress.count(outcome))
                .await)
        };
        let mut report: Result<Report, Failure> = run.await;
        if let Ok(report) = &mut report {
            report.cluster.origin = Some(origin);
        }
        if let Err(failure) = stop(cluster).await {
            note(&format!("{prefix}error: {}", failure.message()));
            report
                .iter_mut()
                .for_each(|report| report.run.left_behind += 1);
        }
        report
    }

    async fn prepare(
        &self,
        connection: Connection,
        cases: &[Case],
        mut options: Options,
    ) -> Result<Prepared, Failure> {
        options.config_maps = rules::config_maps(self.session.distributions);
        let detect = |seen: &_| rules::detect(self.session.distributions, seen).to_owned();
        let prepared = runner::prepare(connection.clone(), cases, detect, &options).await;
        prepared.map_err(|error| unreachable(&connection, &error))
    }
}

/// A failed call to an API server, in words that hold no secret.
pub(super) fn unreachable(connection: &Connection, error: &ApiError) -> Failure {
    let cause =
        Redactor::new("", connection.secrets(), Vec::new()).without_secrets(&error.to_string());
    let cause = crate::model::words::excerpt(&cause, 600);
    Failure::untested(format!(
        "cannot use {} (context {}): {cause}",
        connection.server(),
        connection.context()
    ))
}

fn warn(volumes: &[Volume], selectable: bool) {
    if volumes.iter().any(|volume| volume.node_subjects > 0) {
        note("Warning:  some requests name a made-up node, which can trip security alerts.");
        if selectable {
            note("          --no-node-subjects leaves them out.");
        }
    }
    if volumes.iter().any(|volume| volume.v1beta1 > 0) {
        let way_out = if selectable {
            "; --api v1 leaves them out"
        } else {
            ""
        };
        note(&format!(
            "Warning:  v1beta1 requests show in the cluster's deprecated-API metrics{way_out}."
        ));
    }
}
