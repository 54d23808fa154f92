//! `csrprobe explain`. It only reads; access reviews are the one thing that it posts.

use std::collections::BTreeSet;
use std::time::Duration;

use super::failure::{Done, Failure};
use super::options::{self, CaseFiles};
use super::output::{print, show};
use super::program::program;
use super::read_clusters::{Clusters, read_each};
use super::target::TargetArgs;
use crate::assessment::Finding;
use crate::cluster::{ApiError, Client, rbac, signals, snapshot, survey};
use crate::explain::{self, ClusterView, Details, Options};
use crate::model::{Evidence, Kubectl};
use crate::render::explain::{self as render, Explained};
use crate::render::prometheus::Metrics;
use crate::rules;
use crate::suite::Catalog;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The requests to explain [default: all that are not issued]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Exit 1 if a request has waited this long for an approver or a signer
    #[arg(long, value_name = "DURATION", value_parser = options::duration)]
    fail_after: Option<Duration>,
    /// Take the cluster for this distribution, such as eks, instead of detecting it
    #[arg(long, value_name = "NAME")]
    distribution: Option<String>,
    /// How long an approved request may go unanswered
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = options::duration)]
    stall_after: Duration,
    #[command(flatten)]
    files: CaseFiles,
    #[command(flatten)]
    targets: TargetArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Prometheus,
}

pub(super) async fn main(args: Args) -> Done {
    let catalog = &args.files.catalog()?;
    options::distribution(args.distribution.as_deref(), catalog)?;
    let names: BTreeSet<_> = args.names.iter().map(|name| bare_name(name)).collect();
    if (names.iter()).any(|name| matches!(*name, "" | "." | "..") || name.contains(['/', '%'])) {
        return Err(Failure::usage(
            "a request's name is not empty, `.` or `..`, and has no `/` or `%`",
        ));
    }
    let read = async |target: &str, client: &Client, kubectl: &Kubectl| {
        explain_cluster(target, client, kubectl, &names, &args, catalog).await
    };
    let clusters = read_each(&args.targets.targets()?, read).await?;

    let mut absent = names.clone();
    for (finding, _) in clusters
        .read
        .iter()
        .flat_map(|cluster| cluster.explanation.requests())
    {
        for name in finding.subject.names() {
            absent.remove(name.as_str());
        }
    }
    let has_some = !clusters.read.is_empty() && (names.is_empty() || absent.len() < names.len());
    match args.format {
        Format::Prometheus => print(&metrics(&clusters))?,
        Format::Text if has_some => show(&render::text(&clusters.read))?,
        Format::Json if has_some => print(&render::json(&clusters.read))?,
        _ => {}
    }
    // A name that was not found may be in a cluster that could not be read.
    if !absent.is_empty() && clusters.unread.is_empty() {
        return Err(Failure::usage(format!(
            "no request is named {}. Kubernetes deletes one an hour after its answer, and a \
             pending one after a day; `{} explain` with no name shows the rest",
            Vec::from_iter(absent).join(" or "),
            program()
        )));
    }
    let is_overdue = |finding: &Finding<Details>| match (&finding.details, args.fail_after) {
        (Some(requests), Some(limit)) => {
            requests.state.is_waiting() && requests.oldest_seconds >= seconds(limit)
        }
        _ => false,
    };
    Ok(clusters.status(|cluster| cluster.explanation.assessment.status_failing_on(is_overdue)))
}

/// The name alone, from `csr/NAME` or what `kubectl get -o name` prints.
fn bare_name(given: &str) -> &str {
    const KINDS: [&str; 3] = [
        "certificatesigningrequest",
        "podcertificaterequest",
        "clustertrustbundle",
    ];
    match given.split_once('/') {
        Some((kind, name))
            if kind == "csr" || KINDS.iter().any(|known| kind.starts_with(known)) =>
        {
            name
        }
        _ => given,
    }
}

fn seconds(span: Duration) -> i64 {
    span.as_secs().try_into().unwrap_or(i64::MAX)
}

fn metrics(clusters: &Clusters<Explained>) -> String {
    let (mut metrics, now) = (Metrics::default(), jiff::Timestamp::now().as_second());
    for cluster in &clusters.read {
        metrics.explained(cluster);
        metrics.explain_ended(&cluster.target, true, now);
    }
    for target in &clusters.unread {
        metrics.explain_ended(target, false, now);
    }
    metrics.text()
}

async fn explain_cluster(
    target: &str,
    client: &Client,
    kubectl: &Kubectl,
    names: &BTreeSet<&str>,
    args: &Args,
    catalog: &Catalog,
) -> Result<Explained, ApiError> {
    let server = survey::contact(client).await?;
    let unserved =
        || ApiError::Unreachable("it does not serve certificate signing requests".into());
    let api = server.apis.first().copied().ok_or_else(unserved)?;
    let config_maps = rules::config_maps(&catalog.distributions);
    let (snapshot, pods, signals, simulation) = tokio::join!(
        snapshot::read(client, api, names),
        snapshot::pods::read(client, &server, names),
        signals::read(client, &server, &config_maps),
        survey::simulation(client)
    );
    let snapshot = snapshot?;
    let detected = || rules::detect(&catalog.distributions, &signals).to_owned();
    let distribution = args.distribution.clone().unwrap_or_else(detected);
    let options = Options {
        catalog,
        kubectl,
        distribution: &distribution,
        version: server.minor,
        api_groups: &signals.api_groups,
        stall_after: seconds(args.stall_after),
        names,
    };
    let mut view = ClusterView::new(&snapshot, options);
    let wanted = explain::wanted_reviews(&view);
    let answers = rbac::reviews(client, wanted.questions()).await;
    view.access.record(&wanted, answers);
    let explanation = explain::explain(&view, &pods);
    Ok(Explained {
        target: target.to_owned(),
        kubectl: kubectl.clone(),
        version: server.version,
        distribution,
        evidence: simulation?.map_or(Evidence::Measured, |_| Evidence::Simulated),
        explanation,
    })
}
