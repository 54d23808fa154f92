//! `csrprobe who-can`. It only reads; access reviews are the one thing that it posts.

use std::path::{Path, PathBuf};

use super::exit::{Done, Failure};
use super::output::{print, show};
use super::target::TargetArgs;
use super::visit;
use crate::cluster::{ApiError, Client, rbac, survey};
use crate::input;
use crate::judge::Status;
use crate::model::Evidence;
use crate::render::who_can::{self as render, Reviewed};
use crate::suite::Catalog;
use crate::who_can::{self, Baseline, Holders, Standing};

const LARGEST_BASELINE: u64 = 64 << 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Accept the paths in this file, the JSON of an earlier who-can
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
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
    let baseline = args.baseline.as_deref().map(baseline).transpose()?;
    let targets = args.targets.targets()?;
    let (mut clusters, unread) = visit::each(&targets, review).await?;
    for cluster in &mut clusters {
        let accept = |own: &Baseline| own.apply(&cluster.target, &mut cluster.answer);
        baseline.iter().for_each(accept);
    }
    if !clusters.is_empty() {
        match args.format {
            Format::Text => show(&render::text(&clusters)),
            Format::Json => print(&render::json(&clusters)),
        }?;
    }
    let mut paths = clusters.iter().flat_map(|one| &one.answer.paths);
    Ok(match () {
        () if !unread.is_empty() => Status::Unknown,
        () if paths.any(|path| path.standing == Standing::Unexpected) => Status::Failed,
        () => Status::Passed,
    })
}

fn baseline(path: &Path) -> Result<Baseline, Failure> {
    let text = input::read_text(path, LARGEST_BASELINE).map_err(Failure::usage)?;
    Baseline::from_json(&text)
        .map_err(|cause| Failure::usage(format!("{}: {cause}", path.display())))
}

async fn review(target: &str, client: &Client) -> Result<Reviewed, ApiError> {
    let server = survey::contact(client).await?;
    let (rbac, simulation, other) = tokio::join!(
        rbac::read(client),
        survey::simulation(client),
        rbac::other_authorizer(client)
    );
    let rbac = rbac?;
    let holders = Holders::new(&rbac, server.minor);
    let reviews = rbac::reviews(client, holders.questions()).await;
    Ok(Reviewed {
        target: target.to_owned(),
        version: server.version,
        evidence: simulation?.map_or(Evidence::Measured, |_| Evidence::Simulated),
        answer: who_can::answer(&holders, &reviews, other.as_deref(), Catalog::built_in()),
    })
}
