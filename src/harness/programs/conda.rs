//! Installing the programs from conda-forge.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{ALL, Wanted, path};
use crate::harness::error::{Context, Error};
use crate::harness::observer::{Event, Observer};
use crate::harness::process;

/// Leaves the three programs, and nothing else, in `into`.
pub(super) fn install(
    installer: Option<&Path>,
    wanted: Wanted,
    into: &Path,
    observer: &Observer,
) -> Result<(), Error> {
    if !cfg!(unix) {
        return Err(Error::failed("install", "it has no control plane for this platform"));
    }
    let installer = installer.ok_or("neither micromamba nor mamba is on PATH").cannot("install")?;
    observer.emit(Event::Installing { what: format!("{wanted} and etcd from conda-forge") });
    let server = match wanted {
        Wanted::Any => "kubernetes-server".into(),
        Wanted::Minor(minor) => format!("kubernetes-server={minor}"),
        Wanted::Exactly(release) => format!("kubernetes-server=={release}"),
    };
    let prefix = into.join("environment");
    let mut create = Command::new(installer);
    // The programs are static, so they need none of their dependencies.
    create.args(["create", "--yes", "--quiet", "--no-deps"]);
    create.args(["--override-channels", "--channel", "conda-forge", "--prefix"]).arg(&prefix);
    create.args([&server, "etcd"]);
    process::run(&mut create, observer)?;

    for program in ALL {
        // A copy is safe from whatever happens later to the installer's own package cache.
        fs::copy(path(&prefix.join("bin"), program), path(into, program))
            .cannot(format!("take {program} from its package"))?;
    }
    fs::remove_dir_all(&prefix).cannot(format!("remove {}", prefix.display()))
}
