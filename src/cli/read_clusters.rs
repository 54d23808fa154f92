//! Reads each target in turn, for the commands that change nothing.

use tokio_util::sync::CancellationToken;

use super::failure::{Failure, unreachable};
use super::interrupt;
use super::output::note;
use super::target::{Cluster, Target, TargetArgs, launch, stop};
use crate::assessment::Status;
use crate::cluster::connection::Connection;
use crate::cluster::{ApiError, Client, Limits};
use crate::model::Kubectl;
use crate::model::words::one_line;
use crate::suite::Catalog;
use crate::{explain, pki};

/// Access reviews are cheap, and are all that is sent in numbers.
const LIMITS: Limits = Limits {
    qps: 1000.0,
    concurrency: 16,
};

/// What was read from the targets.
pub(super) struct Clusters<T> {
    pub(super) read: Vec<T>,
    /// The names of the targets that could not be read.
    pub(super) unread: Vec<String>,
}

impl<T> Clusters<T> {
    /// For targets that cannot even be opened, as when their kubeconfig is missing.
    pub(super) fn all_unread(targets: &TargetArgs) -> Self {
        Self {
            read: Vec::new(),
            unread: targets.names_as_given(),
        }
    }

    /// The gravest status of any target. That of one which was not read is unknown.
    pub(super) fn status(&self, status_of: impl Fn(&T) -> Status) -> Status {
        let unread = self.unread.iter().map(|_| Status::Unknown);
        let statuses = self.read.iter().map(status_of).chain(unread);
        statuses.max().unwrap_or(Status::Unknown)
    }
}

/// A target that cannot be read is reported on stderr, and does not stop the others.
pub(super) async fn read_each<T>(
    targets: &[Target],
    read: impl AsyncFn(&str, &Client, &Kubectl) -> Result<T, ApiError>,
) -> Result<Clusters<T>, Failure> {
    read_until(&interrupt::listen()?, targets, read).await
}

/// The same, for a command that listens for signals already.
pub(super) async fn read_until<T>(
    interrupt: &CancellationToken,
    targets: &[Target],
    read: impl AsyncFn(&str, &Client, &Kubectl) -> Result<T, ApiError>,
) -> Result<Clusters<T>, Failure> {
    let mut clusters = Clusters {
        read: Vec::new(),
        unread: Vec::new(),
    };
    for target in targets {
        match read_target(target, &read, interrupt).await {
            Ok(cluster) => clusters.read.push(cluster),
            Err(Failure::Untested(message)) => {
                note(&format!("error: {}", super::program::as_typed(&message)));
                clusters.unread.push(target.name.clone());
            }
            Err(failure) => return Err(failure),
        }
    }
    Ok(clusters)
}

async fn read_target<T>(
    target: &Target,
    read: &impl AsyncFn(&str, &Client, &Kubectl) -> Result<T, ApiError>,
    interrupt: &CancellationToken,
) -> Result<T, Failure> {
    let (connection, throwaway) = match &target.cluster {
        Cluster::Existing(connection) => (connection.clone()?, None),
        Cluster::Throwaway(launcher) => {
            let cluster = launch(launcher.clone(), "", interrupt).await?;
            let connection = Connection::open(Some(cluster.kubeconfig()), None);
            (connection.map_err(Failure::untested)?, Some(cluster))
        }
    };
    let kubectl = target.kubectl();
    let client = Client::new(connection, LIMITS, None);
    let answer = interrupt.run_until_cancelled(read(&target.name, &client, &kubectl));
    let answer = answer.await.ok_or(Failure::Interrupted);
    if let Some(cluster) = throwaway {
        stop(cluster).await?;
    }
    answer?.map_err(|error| failure(&client, &error))
}

/// After a 401, this adds what can be seen in the kubeconfig's client certificate.
fn failure(client: &Client, error: &ApiError) -> Failure {
    let failure = unreachable(client.connection(), error);
    let certificate = client.connection().client_certificate();
    match certificate.and_then(|der| pki::read_issued(&der)) {
        Some(certificate) if error.code() == Some(401) => {
            let causes = &Catalog::built_in().causes;
            let seen = explain::unauthorized(&certificate, client.now(), causes);
            Failure::Untested(format!("{}\n{}", failure.message(), one_line(&seen)))
        }
        _ => failure,
    }
}
