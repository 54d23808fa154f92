//! `csrprobe lab`.

use std::path::PathBuf;
use std::sync::Arc;

use super::failure::Failure;
use super::interrupt;
use super::output::{note, print};
use super::target::{launch, local_builder, stop};
use crate::harness::Simulation;
use crate::model::words::quoted;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A Kubernetes version such as 1.34, or kubeadm, k3s or k0s, each with an optional @VERSION
    what: Option<String>,
    /// Arrange the control plane to fail in a known way
    #[arg(long, value_name = "NAME", value_parser = super::options::simulation())]
    simulate: Option<Simulation>,
    /// Take the control plane's programs from this folder
    #[arg(long, value_name = "DIR")]
    bin_dir: Option<PathBuf>,
    /// Keep the signer's own limit of 20 requests a second
    #[arg(long)]
    stock_rate_limits: bool,
}

pub(super) async fn main(args: Args) -> Result<(), Failure> {
    let builder = local_builder(args.what.as_deref(), args.simulate, args.bin_dir)?;
    let builder = if args.stock_rate_limits {
        builder.stock_rate_limits()
    } else {
        builder
    };
    let interrupt = interrupt::listen()?;
    let cluster = launch(Arc::new(builder), "", &interrupt).await?;
    let kubeconfig = cluster.kubeconfig().to_string_lossy().into_owned();
    let what = args
        .simulate
        .map(|name| format!(" (simulated: {name})"))
        .unwrap_or_default();
    note(&format!(
        "The control plane is up{what}; Ctrl-C stops it. Try: kubectl --kubeconfig {} get csr",
        quoted(&kubeconfig)
    ));
    let printed = print(&format!("{kubeconfig}\n"));
    if printed.is_ok() {
        interrupt.cancelled().await;
    }
    stop(cluster).await.and(printed)
}
