//! `csrprobe who-can`. It only reads; access reviews are the one thing that it posts.

use std::path::{Path, PathBuf};

use super::failure::{Done, Failure};
use super::options;
use super::output::{print, show};
use super::read_clusters::read_each;
use super::target::TargetArgs;
use crate::access::Access;
use crate::cluster::{ApiError, Client, rbac, signals, survey};
use crate::model::{Evidence, Kubectl};
use crate::render::who_can::{self as render, ClusterPaths};
use crate::suite::Catalog;
use crate::who_can::{self, Baseline, Search, Setting};
use crate::{input, rules};

const LARGEST_BASELINE: u64 = 64 << 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Accept the paths in this file, the JSON of an earlier who-can
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Take the cluster for this distribution, such as eks, instead of detecting it
    #[arg(long, value_name = "NAME")]
    distribution: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    targets: TargetArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

pub(super) async fn main(args: Args) -> Done {
    let baseline = match &args.baseline {
        Some(path) => read_baseline(path)?,
        None => Baseline::default(),
    };
    let distribution = options::distribution(args.distribution.as_deref(), Catalog::built_in())?;
    let read = async |target: &str, client: &Client, kubectl: &Kubectl| {
        find_paths(target, client, kubectl, distribution.as_deref(), &baseline).await
    };
    let clusters = read_each(&args.targets.targets()?, read).await?;
    if !clusters.read.is_empty() {
        match args.format {
            Format::Text => show(&render::text(&clusters.read))?,
            Format::Json => print(&render::json(&clusters.read))?,
        }
    }
    Ok(clusters.status(|cluster| cluster.report.assessment.status()))
}

fn read_baseline(path: &Path) -> Result<Baseline, Failure> {
    let text = input::read_text(path, LARGEST_BASELINE).map_err(Failure::usage)?;
    Baseline::from_json(&text).map_err(|error| {
        let path = path.display();
        Failure::usage(format!(
            "{path}: not the output of `csrprobe who-can --format json`: {error}"
        ))
    })
}

async fn find_paths(
    target: &str,
    client: &Client,
    kubectl: &Kubectl,
    distribution: Option<&str>,
    baseline: &Baseline,
) -> Result<ClusterPaths, ApiError> {
    let server = survey::contact(client).await?;
    let catalog = Catalog::built_in();
    let config_maps = rules::config_maps(&catalog.distributions);
    let (signals, rbac, simulation, other_authorizer) = tokio::join!(
        signals::read(client, &server, &config_maps),
        rbac::read(client),
        survey::simulation(client),
        rbac::other_authorizer(client)
    );
    let rbac = rbac?;
    let mut access = Access::new(Some(&rbac));
    let served = server.kinds();
    let search = Search::new(&rbac, &access, server.minor, &served);
    let wanted = search.wanted_reviews();
    access.record(&wanted, rbac::reviews(client, wanted.questions()).await);
    let distribution =
        distribution.unwrap_or_else(|| rules::detect(&catalog.distributions, &signals));
    let nodes_are_restricted = if search.has_path_between_nodes() {
        rbac::nodes_are_restricted(client, server.minor).await
    } else {
        None
    };
    let setting = Setting {
        catalog,
        distribution,
        kubectl,
        other_authorizer: other_authorizer.as_deref(),
        nodes_are_restricted,
    };
    let report = who_can::assess(&search, &access, &setting, baseline.for_target(target));
    Ok(ClusterPaths {
        target: target.to_owned(),
        version: server.version,
        distribution: distribution.to_owned(),
        evidence: simulation?.map_or(Evidence::Measured, |_| Evidence::Simulated),
        report,
    })
}
