//! Runs every case side by side, cleans up, and completes the report.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::case::{Finished, Silence};
use super::pacer::Stall;
use super::run::Run;
use crate::cluster::access::Permission;
use crate::cluster::watch::Watch;
use crate::cluster::{ApiError, Client, kinds, object};
use crate::model::{
    Api, Approval, Case, Minor, Outcome, Profile, Redactor, Request, Requester, is_control,
};
use crate::plan::Mode;
use crate::report::{CaseResult, Report};

/// How many requests of one signer may be on their way to approval.
const LANE_WIDTH: usize = 4;
/// How many more a silent signer may have, since its requests will all wait out the deadline.
const AHEAD: u32 = 12;
/// The same while calls are scarce. More would slow the other lanes until their signers stood idle.
const SCARCELY_AHEAD: u32 = 2;
/// How many of one lane's cases may be open, which bounds memory and the objects in the cluster.
const MAX_OPEN: usize = 192;
const CLEANUP_PATIENCE: Duration = Duration::from_secs(10);

/// A run that has read the cluster and has written nothing.
pub(crate) struct Prepared {
    pub(super) run: Run,
    /// It has the results that need no request.
    pub(super) report: Report,
    pub(super) to_run: Vec<Case>,
    /// Names to keep out of the report, and what stands in for each.
    pub(super) names: Vec<(String, &'static str)>,
    /// Who the server takes us for, if it would say.
    pub(crate) identity: Option<String>,
    pub(crate) missing: Vec<Permission>,
    /// How many requests of other csrprobe runs are in the cluster.
    pub(crate) leftovers: usize,
}

/// What a run will send.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Volume {
    pub(crate) stored: usize,
    pub(crate) dry_run: usize,
    pub(crate) node_subjects: usize,
    pub(crate) v1beta1: usize,
}

impl Prepared {
    pub(crate) fn id(&self) -> &str {
        &self.run.id
    }

    pub(crate) fn title(&self) -> String {
        self.report.title()
    }

    pub(crate) fn minor(&self) -> Minor {
        self.report.minor()
    }

    /// The requests that the cases will store. Controls come on top.
    pub(crate) fn stored(&self) -> Vec<Request> {
        let requests = self.to_run.iter().map(|case| &case.request);
        requests
            .flat_map(|own| self.run.policy.stored(own))
            .collect()
    }

    /// The resources of which it will make objects beside requests.
    pub(crate) fn scaffold(&self) -> Vec<&'static str> {
        let aim = self.run.setting.aim.as_ref();
        self.run.policy.scaffold(aim.map(|aim| aim.name))
    }

    pub(crate) fn volume(&self) -> Volume {
        let mut volume = Volume::default();
        for Case { request, .. } in &self.to_run {
            match self.run.policy.mode(request) {
                Mode::Store => volume.stored += 1,
                Mode::DryRun => volume.dry_run += 1,
                Mode::Review(_) => continue,
            }
            volume.node_subjects += usize::from(request.has_node_subject());
            volume.v1beta1 += usize::from(request.api == Api::V1beta1);
        }
        volume
    }

    /// Runs every case and cleans up, also when `interrupt` fires or the server is lost.
    /// `progress` is told each outcome as it is known.
    pub(crate) async fn run(
        self,
        interrupt: &CancellationToken,
        progress: impl Fn(Outcome),
    ) -> Report {
        let (run, mut report) = (Arc::new(self.run), self.report);
        report.results.iter().for_each(|own| progress(own.outcome));

        // The silences are by the place of their result.
        let (known, mut silences) = (report.results.len(), BTreeMap::new());
        let all = async {
            let each = |done: Finished| {
                progress(done.result.outcome);
                silences.extend(done.silence.map(|own| (report.results.len(), own)));
                report.results.push(done.result);
            };
            run.all_cases(&self.to_run, each).await?;
            if run.setting.aim.is_some() {
                return Ok(());
            }
            (
                report.run.approver_answered,
                report.cluster.controller_manager,
            ) = run
                .examine_controller_manager(&report.results[known..])
                .await;
            Ok::<_, ApiError>(())
        };
        let cut_short = tokio::select! {
            biased;
            () = interrupt.cancelled() => Some((Outcome::Skipped, "the run was interrupted".to_owned())),
            fault = run.client.lost() => Some((Outcome::Error, format!("the API server stopped answering: {fault}"))),
            ended = all => ended.err().map(|fault| (Outcome::Error, format!("cannot follow requests: {fault}"))),
        };
        run.ended.cancel();
        run.client.give_up();
        run.tasks.close();
        run.tasks.wait().await;

        let client = run.client.with_patience(CLEANUP_PATIENCE);
        let remaining = run.ledger.sweep(&client, &run.id).await;
        run.compare_certificates(&mut report.results);
        report.run.left_behind = remaining.count;
        report.run.finalizers = remaining.finalizers.into_iter().collect();
        report.run.signers = run.pacer().summary();
        report.run.complete = cut_short.is_none();
        if report.run.complete {
            attach_events(&client.optional(), &silences, &mut report.results).await;
        }
        if report.run.signers.values().any(|answered| *answered) {
            for (place, silence) in &silences {
                withdraw_unwitnessed(&mut report.results[*place], silence);
            }
        }

        let (outcome, why) =
            cut_short.unwrap_or((Outcome::Error, "the case ended without a result".to_owned()));
        let ended = report.results[known..].iter().map(|own| own.id.as_str());
        let ended: BTreeSet<_> = ended.collect();
        let open = self.to_run.iter().filter(|case| !ended.contains(&*case.id));
        let open: Vec<_> = open
            .map(|case| CaseResult::new(case, outcome, &why))
            .collect();
        report.results.extend(open);
        report.results.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        let mut secrets = run.client.connection().secrets();
        secrets.push(run.token.secret().to_owned());
        report.redact(&Redactor::new(&run.id, secrets, self.names));
        report
    }
}

impl Run {
    async fn all_cases(
        self: &Arc<Self>,
        cases: &[Case],
        mut each: impl FnMut(Finished),
    ) -> Result<(), ApiError> {
        let stored: Vec<_> = (cases.iter().map(|case| &*case.request))
            .filter(|request| self.policy.mode(request) == Mode::Store)
            .collect();
        if let Err(why) = self.set_up(&stored).await {
            let failed = |case| CaseResult::new(case, Outcome::Error, &why).into();
            cases.iter().map(failed).for_each(each);
            return Ok(());
        }
        let mut resources: Vec<_> = stored.into_iter().map(kinds::resource).collect();
        resources.sort_by_key(|resource| (resource.kind.name(), resource.api));
        resources.dedup_by_key(|resource| resource.kind.name());
        for resource in resources {
            let watch = Watch::start(&self.client, resource, &self.id).await?;
            self.spawn(|run| async move {
                let observe = |event| run.observe(event);
                watch.follow(&run.stale_watch, observe).await;
            });
        }
        if (self.setting.aim.as_ref()).is_some_and(|aim| aim.name == Profile::Approver) {
            self.approver_cases(cases, &mut each).await;
            return Ok(());
        }
        let (sender, mut results) = mpsc::unbounded_channel();
        for lane in lanes(cases) {
            self.spawn(|run| run.lane(lane, sender.clone()));
        }
        drop(sender);
        while let Some(done) = results.recv().await {
            each(done);
        }
        Ok(())
    }

    async fn lane(self: Arc<Self>, cases: Vec<Case>, results: mpsc::UnboundedSender<Finished>) {
        let places = Arc::new(Semaphore::new(LANE_WIDTH));
        let open = Arc::new(Semaphore::new(MAX_OPEN));
        let ahead = Arc::new(Semaphore::new(AHEAD as usize));
        for case in cases {
            let is_open = open.clone().acquire_owned().await;
            let is_silent = self.pacer().signer(case.request.signer()).silent;
            let share = match self.pacer().calls_are_scarce(Instant::now()) {
                true => AHEAD / SCARCELY_AHEAD,
                false => 1,
            };
            let place = tokio::select! {
                biased;
                place = places.clone().acquire_owned() => place.ok(),
                place = ahead.clone().acquire_many_owned(share), if is_silent => place.ok(),
            };
            let results = results.clone();
            self.spawn(|run| async move {
                let done = match (run.policy.mode(&case.request), case.request.requester) {
                    (Mode::Review(why), _) => run.review(&case, why).await.into(),
                    (Mode::DryRun, _) => run.dry_run(&case).await.into(),
                    (Mode::Store, Requester::Runner) => {
                        run.store(&case, &run.client, place).await.0
                    }
                    (Mode::Store, _) => {
                        drop(place);
                        Box::pin(run.kubelet(&case)).await
                    }
                };
                results.send(done).ok();
                drop(is_open);
            });
        }
    }
}

/// One lane a signer, so that a silent one holds up no other. Requests that are not ours to
/// approve will wait out the deadline, and slow keys take seconds to make: both have their own.
fn lanes(cases: &[Case]) -> Vec<Vec<Case>> {
    let mut lanes = BTreeMap::<_, Vec<Case>>::new();
    let (controls, others): (Vec<_>, Vec<_>) = cases.iter().partition(|case| is_control(&case.id));
    for case in controls.into_iter().chain(others) {
        let lane = match (case.request.approval, case.request.key) {
            (Approval::Leave | Approval::Deny, _) => (0, ""),
            (_, key) if key.is_slow() => (1, ""),
            _ => (2, case.request.signer()),
        };
        lanes.entry(lane).or_default().push(case.clone());
    }
    lanes.into_values().collect()
}

/// Takes back a stall that rested only on no signer having answered anything.
fn withdraw_unwitnessed(result: &mut CaseResult, silence: &Silence) {
    if silence.stall == Stall::NothingAnswers && result.outcome != Outcome::Denied {
        result.outcome = Outcome::Error;
        result.message = "nothing answered until after this request's deadline, and then signing began; run again".to_owned();
        result.missing_bindings.clear();
    }
}

/// Events outlive their objects, so one list at the end serves every case. They are optional.
async fn attach_events(
    client: &Client,
    silences: &BTreeMap<usize, Silence>,
    results: &mut [CaseResult],
) {
    let mut by_kind = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (place, Silence { kind, name, .. }) in silences {
        by_kind.entry(*kind).or_default().insert(&**name, *place);
    }
    for (kind, places) in by_kind {
        let found = object::events(client, kind, |name| places.contains_key(name)).await;
        for (name, events) in found.unwrap_or_default() {
            results[places[&*name]].events = events;
        }
    }
}
