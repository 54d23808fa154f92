//! Installing the programs from conda-forge.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::Wanted;
use super::folder::{names, path};
use crate::harness::Distribution;
use crate::harness::error::{Context, Error};
use crate::harness::launcher::{Event, Observer};
use crate::harness::process;

/// The packages that hold a distribution's programs. The first has Kubernetes' version.
pub(in crate::harness) fn packages(distribution: Distribution) -> &'static [&'static str] {
    match distribution {
        Distribution::Upstream => &["kubernetes-server", "etcd"],
        Distribution::Kubeadm => &["kubernetes-node"],
        Distribution::K3s | Distribution::K0s => &[],
    }
}

/// Leaves the programs, and nothing else, in `into`.
pub(super) fn install(
    distribution: Distribution,
    installer: Option<&Path>,
    wanted: Wanted,
    into: &Path,
    observer: &Observer,
) -> Result<(), Error> {
    if !cfg!(unix) {
        return Err(Error::failed(
            "install",
            "it has no control plane for this platform",
        ));
    }
    let (first, others) = (packages(distribution).split_first())
        .ok_or(format!("it has no {distribution}"))
        .cannot("install")?;
    let installer = installer
        .ok_or("neither micromamba nor mamba is on PATH")
        .cannot("install")?;
    let programs = names(distribution);
    observer.emit(Event::Installing {
        what: format!("{} from conda-forge, for {wanted}", programs.join(", ")),
    });
    let first = match wanted {
        Wanted::Any => (*first).to_owned(),
        Wanted::Minor(minor) => format!("{first}={minor}"),
        Wanted::Exactly(release) => format!("{first}=={release}"),
    };
    let prefix = into.join("environment");
    let mut create = Command::new(installer);
    // The programs are static and need no dependencies. `--quiet` would hide why it failed.
    create.args(["create", "--yes", "--no-deps"]);
    create
        .args([
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(&prefix);
    create.arg(first).args(others);
    process::run(&mut create, observer)?;

    // A copy is safe from whatever happens later to the installer's own package cache.
    let copied = programs.iter().try_for_each(|program| {
        let size = fs::copy(path(&prefix.join("bin"), program), path(into, program));
        size.map(drop)
            .cannot(format!("take {program} from its package"))
    });
    copied.and(remove_environment(installer, &prefix, observer))
}

fn remove_environment(installer: &Path, prefix: &Path, observer: &Observer) -> Result<(), Error> {
    // Only the installer can also take it off the user's list of environments.
    let mut remove = Command::new(installer);
    remove
        .args(["env", "remove", "--yes", "--quiet", "--prefix"])
        .arg(prefix);
    let _ = process::run(&mut remove, observer);
    if prefix.exists() {
        fs::remove_dir_all(prefix).cannot(format!("remove {}", prefix.display()))?;
    }
    Ok(())
}
