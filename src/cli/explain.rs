//! `csrprobe explain`. It only reads; access reviews are the one thing that it posts.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::failure::{Done, Failure};
use super::options::{self, CaseFiles};
use super::output::{note, print, show};
use super::program::program;
use super::read_clusters::{Clusters, read_until};
use super::target::{Target, TargetArgs};
use super::{interrupt, listen, named};
use crate::assessment::Finding;
use crate::cluster::trust::{self as gather, Depth};
use crate::cluster::{ApiError, Client, rbac, signals, snapshot, survey};
use crate::explain::{self, ClusterView, Details, Options};
use crate::model::existing::{Named, TrustBundle};
use crate::model::trust::{ENDS_SOON, InUse};
use crate::model::{Evidence, Kubectl};
use crate::render::explain::{self as render, Explained};
use crate::render::prometheus::Metrics;
use crate::suite::Catalog;
use crate::{rules, trust};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A request's name, or an object such as node/NAME or validatingwebhookconfiguration/NAME [default: all that is amiss]
    #[arg(value_name = "NAME | KIND/NAME")]
    names: Vec<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Also make a TLS handshake with each kubelet and webhook; it sends no credential and no request
    #[arg(long)]
    connect: bool,
    /// Keep running, and serve the Prometheus metrics at this address, such as :9469
    #[arg(long, value_name = "ADDRESS", value_parser = listen::address, conflicts_with_all = ["names", "format", "fail_after", "local", "kind"])]
    listen: Option<SocketAddr>,
    /// With --listen, the pause before the cluster is read again
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = options::duration, requires = "listen")]
    interval: Duration,
    /// Exit 1 for any fault; a request counts once it has waited, or been denied or failed, for this long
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

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Prometheus,
}

pub(super) async fn main(args: Args) -> Done {
    let catalog = &args.files.catalog()?;
    options::distribution(args.distribution.as_deref(), catalog)?;
    let named = named::parse(&args.names)?;
    let question = Question {
        args: &args,
        catalog,
        named: &named,
    };
    if let Some(address) = args.listen {
        return monitor(address, &question).await;
    }
    let targets = args.targets.targets();
    if targets.is_err() && args.format == Format::Prometheus {
        print(&metrics(&Clusters::all_unread(&args.targets)))?;
    }
    let clusters = question.of_all(&targets?, &interrupt::listen()?).await?;

    let mut absent: BTreeSet<_> = named.requests.iter().chain(&named.objects).collect();
    let asked = absent.len();
    absent.retain(|name| {
        !clusters
            .read
            .iter()
            .any(|cluster| cluster.found.contains(*name))
    });
    let has_some = !clusters.read.is_empty() && (asked == 0 || absent.len() < asked);
    match args.format {
        Format::Prometheus => print(&metrics(&clusters))?,
        Format::Text if has_some => show(&render::text(&clusters.read))?,
        Format::Json if has_some => print(&render::json(&clusters.read))?,
        _ => {}
    }
    // A name that was not found may be in a cluster that could not be read.
    if !absent.is_empty() && clusters.unread.is_empty() {
        return Err(not_found(absent));
    }
    let limit = args.fail_after.map(seconds);
    let fails =
        |finding: &Finding<Details>| limit.is_some_and(|limit| explain::has_lasted(finding, limit));
    Ok(clusters.status(|cluster| cluster.explanation.assessment.status_failing_on(fails)))
}

fn not_found(absent: BTreeSet<&String>) -> Failure {
    let (objects, requests): (Vec<_>, Vec<_>) = absent
        .into_iter()
        .map(String::as_str)
        .partition(|name| name.contains('/'));
    let what = match objects.as_slice() {
        [] => format!(
            "no request is named {}. Kubernetes deletes one an hour after its answer, and a pending one after a day",
            requests.join(" or ")
        ),
        _ => format!(
            "there is no {} that has a certificate or a request",
            objects.join(" or ")
        ),
    };
    Failure::usage(format!(
        "{what}; `{} explain` with no name shows the rest",
        program()
    ))
}

/// Reads the targets again and again, until a signal comes. Their kubeconfig is read each time too.
async fn monitor(address: SocketAddr, question: &Question<'_>) -> Done {
    let (args, interrupt) = (question.args, interrupt::listen()?);
    let cannot_listen = |error| Failure::usage(format!("cannot listen on {address}: {error}"));
    let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
    note(&format!(
        "Serving http://{}/metrics",
        listener.local_addr().map_err(cannot_listen)?
    ));
    let (publish, latest) = watch::channel(Bytes::new());
    tokio::spawn(listen::serve(listener, latest));
    loop {
        let clusters = match args.targets.targets() {
            Ok(targets) => question.of_all(&targets, &interrupt).await?,
            Err(failure) => {
                note(&format!("error: {}", failure.message()));
                Clusters::all_unread(&args.targets)
            }
        };
        publish.send_replace(metrics(&clusters).into());
        drop(clusters);
        let pause = interrupt.run_until_cancelled(tokio::time::sleep(args.interval));
        pause.await.ok_or(Failure::Interrupted)?;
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

struct Question<'a> {
    args: &'a Args,
    catalog: &'a Catalog,
    named: &'a Named,
}

impl Question<'_> {
    async fn of_all(
        &self,
        targets: &[Target],
        interrupt: &CancellationToken,
    ) -> Result<Clusters<Explained>, Failure> {
        let read = async |target: &str, client: &Client, kubectl: &Kubectl| {
            self.of_cluster(target, client, kubectl).await
        };
        read_until(interrupt, targets, read).await
    }

    async fn of_cluster(
        &self,
        target: &str,
        client: &Client,
        kubectl: &Kubectl,
    ) -> Result<Explained, ApiError> {
        let Self {
            args,
            catalog,
            named,
        } = *self;
        let server = survey::contact(client).await?;
        let unserved =
            || ApiError::Unreachable("it does not serve certificate signing requests".into());
        let api = server.apis.first().copied().ok_or_else(unserved)?;
        let config_maps = rules::config_maps(&catalog.distributions);
        let (snapshot, pods, mut in_use, signals, simulation) = tokio::join!(
            snapshot::read(client, api, named),
            snapshot::pods::read(client, &server, &named.requests),
            self.certificates_in_use(client),
            signals::read(client, &server, &config_maps),
            survey::simulation(client)
        );
        let mut snapshot = snapshot?;
        let issued = std::mem::take(&mut snapshot.issued_to_kubelets);
        let detected = || rules::detect(&catalog.distributions, &signals).to_owned();
        let distribution = args.distribution.clone().unwrap_or_else(detected);
        let options = Options {
            catalog,
            kubectl,
            distribution: &distribution,
            version: server.minor,
            api_groups: &signals.api_groups,
            stall_after: seconds(args.stall_after),
            named,
        };
        let mut view = ClusterView::new(&snapshot, options);
        let (wanted, approvers) = (explain::wanted_reviews(&view), view.approvers());
        let (answers, idle_approvers) = tokio::join!(
            rbac::reviews(client, wanted.questions()),
            snapshot::approvers::idle(client, &approvers)
        );
        view.access.record(&wanted, answers);
        view.idle_approvers = idle_approvers;
        let cluster_info = in_use
            .cluster
            .as_ref()
            .and_then(|cluster| cluster.cluster_info.as_ref());
        let mut explanation = explain::explain(&view, &pods, cluster_info);

        if let Some(cluster) = &mut in_use.cluster {
            // A bundle that has expired is among the findings already.
            let is_valid =
                |bundle: &TrustBundle| bundle.expires.is_some_and(|end| end > snapshot.now);
            (cluster.issued, cluster.bundles) =
                (issued, pods.bundles.into_iter().filter(is_valid).collect());
        }
        let options = trust::Options {
            causes: &catalog.causes,
            distribution: &distribution,
            expires_within: ENDS_SOON,
            rotation: None,
            objects: &named.objects,
            is_brief: true,
        };
        let links = trust::assess(&in_use, &options);
        explanation.add_links(&links, !named.is_all());

        let of_requests = explanation
            .requests()
            .flat_map(|(finding, _)| finding.subject.names());
        let of_nodes = snapshot
            .requests
            .iter()
            .filter_map(|csr| named.node_of(csr));
        let of_links = links.links.iter().filter_map(|link| link.object.as_ref());
        // An object whose kind could not be listed may well exist.
        let is_unsure = in_use
            .cluster
            .is_some_and(|cluster| !cluster.unread.is_empty());
        let unsure = named.objects.iter().filter(|_| is_unsure);
        Ok(Explained {
            found: of_requests
                .chain(of_nodes)
                .chain(of_links)
                .chain(unsure)
                .cloned()
                .collect(),
            shows_links: !named.objects.is_empty(),
            target: target.to_owned(),
            kubectl: kubectl.clone(),
            version: server.version,
            distribution,
            evidence: simulation?.map_or(Evidence::Measured, |_| Evidence::Simulated),
            explanation,
            links,
        })
    }

    /// Nothing if only requests were named.
    async fn certificates_in_use(&self, client: &Client) -> InUse {
        if !self.named.is_all() && self.named.objects.is_empty() {
            return InUse::default();
        }
        let depth = Depth {
            connect: self.args.connect,
            objects: &self.named.objects,
        };
        let (connection, cluster) = tokio::join!(
            gather::our_connection(client, None),
            gather::read_beside_requests(client, depth)
        );
        InUse {
            now: client.now().as_second(),
            connection,
            cluster: Some(cluster),
            ..InUse::default()
        }
    }
}
