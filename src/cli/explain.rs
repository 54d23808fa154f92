//! `csrprobe explain`. It only reads; access reviews are the one thing that it posts.

use std::collections::BTreeSet;
use std::time::Duration;

use super::exit::{Done, Failure};
use super::options::{self, CaseFiles};
use super::output::{print, show};
use super::program::program;
use super::target::TargetArgs;
use super::visit;
use crate::cluster::{ApiError, Client, rbac, signals, snapshot, survey};
use crate::explain::{self, Finding, Setting};
use crate::judge::Status;
use crate::model::Evidence;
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
    let ask =
        async |target: &str, client: &Client| read(target, client, &names, &args, catalog).await;
    let (clusters, unread) = visit::each(&args.targets.targets()?, ask).await?;

    let findings = || clusters.iter().flat_map(|one| &one.explanation.findings);
    let mut absent = names.clone();
    for name in findings().flat_map(|finding| &finding.names) {
        absent.remove(name.as_str());
    }
    let has_some = !clusters.is_empty() && (names.is_empty() || absent.len() < names.len());
    match args.format {
        Format::Prometheus => print(&metrics(&clusters, &unread))?,
        Format::Text if has_some => show(&render::text(&clusters))?,
        Format::Json if has_some => print(&render::json(&clusters))?,
        _ => {}
    }
    let is_overdue = |finding: &Finding| {
        let limit = args.fail_after.map(seconds);
        finding.state.is_waiting() && limit.is_some_and(|limit| finding.oldest_seconds >= limit)
    };
    match () {
        () if !unread.is_empty() => Ok(Status::Unknown),
        () if !absent.is_empty() => Err(Failure::usage(format!(
            "no request is named {}. Kubernetes deletes one an hour after its answer, and a \
             pending one after a day; `{} explain` with no name shows the rest",
            Vec::from_iter(absent).join(" or "),
            program()
        ))),
        () if findings().any(is_overdue) => Ok(Status::Failed),
        () => Ok(Status::Passed),
    }
}

/// The name alone, from `csr/NAME` or what `kubectl get -o name` prints.
fn bare_name(given: &str) -> &str {
    const KINDS: [&str; 3] = [
        "certificatesigningrequest",
        "podcertificaterequest",
        "clustertrustbundle",
    ];
    match given.split_once('/') {
        Some((kind, name)) if kind == "csr" || KINDS.iter().any(|own| kind.starts_with(own)) => {
            name
        }
        _ => given,
    }
}

fn seconds(span: Duration) -> i64 {
    span.as_secs().try_into().unwrap_or(i64::MAX)
}

fn metrics(clusters: &[Explained], unread: &[String]) -> String {
    let (mut metrics, now) = (Metrics::default(), jiff::Timestamp::now().as_second());
    for cluster in clusters {
        metrics.explained(cluster);
        metrics.explain_ended(&cluster.target, true, now);
    }
    for target in unread {
        metrics.explain_ended(target, false, now);
    }
    metrics.text()
}

async fn read(
    target: &str,
    client: &Client,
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
    let mut snapshot = snapshot?;
    let detected = || rules::detect(&catalog.distributions, &signals).to_owned();
    let distribution = args.distribution.clone().unwrap_or_else(detected);
    let setting = Setting {
        catalog,
        distribution: &distribution,
        version: server.minor,
        api_groups: &signals.api_groups,
        stall_after: seconds(args.stall_after),
        is_by_name: !names.is_empty(),
    };
    let mut explanation = explain::explain(&snapshot, &setting);
    snapshot.reviews = rbac::reviews(client, std::mem::take(&mut explanation.questions)).await;
    if !snapshot.reviews.is_empty() {
        explanation = explain::explain(&snapshot, &setting);
    }
    explain::pods::add(&mut explanation, &pods, names, snapshot.now, &setting);
    Ok(Explained {
        target: target.to_owned(),
        version: server.version,
        distribution,
        evidence: simulation?.map_or(Evidence::Measured, |_| Evidence::Simulated),
        explanation,
    })
}
