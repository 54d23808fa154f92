//! The library's way in: choose cases, run them on a cluster, and read the verdicts.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::cluster::connection::Connection;
use crate::harness::{KindCluster, LocalCluster, Throwaway};
use crate::judge::{Judgement, Verdict};
use crate::model::{Case, Outcome};
use crate::plan::Allow;
use crate::rules;
use crate::runner::{self, Options};
use crate::suite::{Catalog, Selection, Suite};

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A selection of cases, and how to run them.
///
/// Running blocks and prints nothing. It may be called inside or outside a tokio runtime.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Probe {
    selection: Selection,
    case_files: Vec<PathBuf>,
    options: Options,
}

/// Why there are no results.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A case file, a glob or a kubeconfig is wrong, or the selection is empty.
    #[error(transparent)]
    Input(Cause),
    /// The cluster could not be reached.
    #[error(transparent)]
    Unreachable(Cause),
}

/// What a run found, judged by upstream's rules.
#[derive(Clone, Debug)]
pub struct Results {
    cases: Vec<CaseVerdict>,
    as_expected: bool,
    summary: String,
    report: String,
}

/// One case's result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CaseVerdict {
    /// The case's id, such as `matrix/v1/kube-apiserver-client/client/user`.
    pub id: String,
    /// What happened.
    pub outcome: Outcome,
    /// What that means.
    pub verdict: Verdict,
    /// The cause and the fix, for people; empty if there is nothing to say.
    pub explanation: String,
}

impl Probe {
    /// The standard suite.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses the suite.
    pub fn suite(mut self, suite: Suite) -> Self {
        self.selection.suite = suite;
        self
    }

    /// Keeps only the cases that this glob or another such matches, as `--only` does.
    pub fn only(mut self, glob: impl Into<String>) -> Self {
        self.selection.only.push(glob.into());
        self
    }

    /// Leaves out the cases that this glob matches, as `--skip` does.
    pub fn skip(mut self, glob: impl Into<String>) -> Self {
        self.selection.skip.push(glob.into());
        self
    }

    /// Adds a case file, or a folder of them, as `--cases` does.
    pub fn cases(mut self, path: impl Into<PathBuf>) -> Self {
        self.case_files.push(path.into());
        self
    }

    /// Sets how long an approved request may go unanswered, between 0.1 s and an hour.
    pub fn stall_after(mut self, deadline: Duration) -> Self {
        let (least, most) = Options::STALL_AFTER.into_inner();
        self.options.stall_after = Some(deadline.clamp(least, most));
        self
    }

    /// Consents to something on a cluster that is reached by kubeconfig, as `--allow` does.
    pub fn allow(mut self, allow: Allow) -> Self {
        self.options.policy.allowed.push(allow);
        self
    }

    /// The ids of the selected cases, sorted. It needs no cluster.
    pub fn ids(&self) -> Result<Vec<String>, Error> {
        Ok(self.select()?.1.into_iter().map(|case| case.id).collect())
    }

    /// Runs on a local control plane.
    pub fn run_local(&self, cluster: &LocalCluster) -> Result<Results, Error> {
        self.run(cluster.kubeconfig(), None, Some(cluster))
    }

    /// Runs on a kind cluster.
    pub fn run_kind(&self, cluster: &KindCluster) -> Result<Results, Error> {
        self.run(cluster.kubeconfig(), None, Some(cluster))
    }

    /// Runs on any cluster, under the safety rules for one that csrprobe did not start, and
    /// without asking first. `None` is the file's current context.
    pub fn run_kubeconfig(
        &self,
        kubeconfig: impl AsRef<Path>,
        context: Option<&str>,
    ) -> Result<Results, Error> {
        self.run(kubeconfig.as_ref(), context, None)
    }

    fn select(&self) -> Result<(Catalog, Vec<Case>), Error> {
        let catalog =
            Catalog::with(&self.case_files).map_err(|error| Error::Input(error.into()))?;
        let cases = catalog
            .select(&self.selection)
            .map_err(|error| Error::Input(error.into()))?;
        Ok((catalog, cases))
    }

    fn run(
        &self,
        kubeconfig: &Path,
        context: Option<&str>,
        throwaway: Option<&dyn Throwaway>,
    ) -> Result<Results, Error> {
        let (catalog, cases) = self.select()?;
        let mut options = self.options.clone();
        options.policy.throwaway = throwaway.is_some();
        options.distribution = throwaway.map(Throwaway::distribution);
        options.config_maps = rules::config_maps(&catalog.distributions);
        let detect = |seen: &_| rules::detect(&catalog.distributions, seen).to_owned();
        let run = async {
            let connection = Connection::open(Some(kubeconfig), context)
                .map_err(|error| Error::Input(error.into()))?;
            let prepared = runner::prepare(connection, &cases, detect, &options).await;
            Ok(prepared
                .map_err(|error| Error::Unreachable(error.into()))?
                .run(&CancellationToken::new(), drop)
                .await)
        };
        // A runtime cannot be entered from within another, so this one gets its own thread.
        let on_new_runtime = || {
            tokio::runtime::Runtime::new()
                .map_err(|error| Error::Unreachable(error.into()))?
                .block_on(run)
        };
        let mut report = std::thread::scope(|scope| scope.spawn(on_new_runtime).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        report.cluster.origin = throwaway.map(Throwaway::origin);

        let judgement = Judgement::of(&report, &catalog, None);
        let cases = judgement.cases.iter().map(|case| CaseVerdict {
            id: case.result.id.clone(),
            outcome: case.result.outcome,
            verdict: case.verdict,
            explanation: case.explanation.clone(),
        });
        Ok(Results {
            cases: cases.collect(),
            as_expected: judgement.status().has_passed(),
            summary: crate::render::summary::summary(&judgement, None),
            report: report.to_json(),
        })
    }
}

impl Results {
    /// Whether `csrprobe run` would have exited 0.
    pub fn is_as_expected(&self) -> bool {
        self.as_expected
    }

    /// Every selected case, sorted by id.
    pub fn cases(&self) -> &[CaseVerdict] {
        &self.cases
    }

    /// The case with this id, if it was selected.
    pub fn case(&self, id: &str) -> Option<&CaseVerdict> {
        self.cases.get(
            self.cases
                .binary_search_by(|case| case.id.as_str().cmp(id))
                .ok()?,
        )
    }

    /// The screen that `csrprobe run` prints. Its wording may change between releases.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The report, as `--report` writes it.
    pub fn report_json(&self) -> &str {
        &self.report
    }
}
