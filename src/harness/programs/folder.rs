//! A folder that holds a distribution's programs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::release::{Release, Wanted};
use crate::harness::{Distribution, Error, Observer, process};
use crate::model::words::with_causes;
use crate::report::OriginKind;

pub(in crate::harness) const ETCD: &str = "etcd";
pub(in crate::harness) const APISERVER: &str = "kube-apiserver";
pub(in crate::harness) const CONTROLLER_MANAGER: &str = "kube-controller-manager";

/// A folder that holds every one of a distribution's [`names`].
#[derive(Clone, Debug)]
pub(in crate::harness) struct Programs {
    pub(in crate::harness) dir: PathBuf,
    /// The release of Kubernetes; for upstream, the API server's.
    pub(in crate::harness) release: Release,
    /// The controller manager's, which differs in a folder that mimics an upgrade under way.
    pub(in crate::harness) controller_manager: Release,
    pub(in crate::harness) origin: OriginKind,
    /// Whether they came from the caller's folder or PATH. Nobody else can then get the very same
    /// programs, so a report does not claim to be reproducible.
    pub(in crate::harness) are_user_supplied: bool,
}

impl Programs {
    /// Takes the programs in the caller's own folder.
    pub(in crate::harness) fn in_bin_dir(
        distribution: Distribution,
        dir: &Path,
        wanted: Wanted,
        observer: &Observer,
    ) -> Result<Self, Error> {
        let unusable = |problem| Error::BinDir {
            dir: dir.into(),
            problem,
        };
        let absolute = dir
            .canonicalize()
            .map_err(|error| unusable(error.to_string()))?;
        Self::inspect(distribution, absolute, wanted, observer).map_err(|error| match error {
            Error::Cancelled => error,
            Error::BinDir { problem, .. } => unusable(problem),
            other => unusable(with_causes(&other)),
        })
    }

    pub(in crate::harness) fn path(&self, program: &str) -> PathBuf {
        path(&self.dir, program)
    }

    /// Checks that the programs are there, that they run, and that they are the ones wanted.
    pub(super) fn inspect(
        distribution: Distribution,
        dir: PathBuf,
        wanted: Wanted,
        observer: &Observer,
    ) -> Result<Self, Error> {
        let unusable = |problem| Error::BinDir {
            dir: dir.clone(),
            problem,
        };
        let missing = missing(distribution, &dir);
        if !missing.is_empty() {
            return Err(unusable(format!("it has no {}", missing.join(" and no "))));
        }
        let ask = |program, question: &str| {
            let mut command = Command::new(path(&dir, program));
            let output = process::run(command.args(question.split(' ')), observer)?;
            let mut versions = output
                .split_whitespace()
                .filter(|word| word.starts_with('v'));
            versions.find_map(Release::parse).ok_or_else(|| {
                let output = output.trim();
                unusable(format!(
                    "`{program} {question}` names no release: {output:.200}"
                ))
            })
        };
        let release = match distribution {
            Distribution::Upstream => ask(APISERVER, "--version"),
            Distribution::Kubeadm => ask("kubeadm", "version --output short"),
            Distribution::K3s => ask("k3s", "--version"),
            Distribution::K0s => ask("k0s", "version"),
        }?;
        if !wanted.accepts(release) {
            let problem = format!("they are Kubernetes {release}, not {wanted}");
            return Err(unusable(problem));
        }
        let controller_manager = match distribution {
            Distribution::Upstream => ask(CONTROLLER_MANAGER, "--version")?,
            _ => release,
        };
        Ok(Self {
            dir,
            release,
            controller_manager,
            origin: OriginKind::Unknown,
            are_user_supplied: true,
        })
    }
}

/// The programs that make up a distribution.
pub(super) fn names(distribution: Distribution) -> &'static [&'static str] {
    match distribution {
        Distribution::Upstream => &[ETCD, APISERVER, CONTROLLER_MANAGER],
        Distribution::Kubeadm => &["kubeadm"],
        Distribution::K3s => &["k3s"],
        Distribution::K0s => &["k0s"],
    }
}

pub(super) fn path(dir: &Path, program: &str) -> PathBuf {
    dir.join(format!("{program}{}", env::consts::EXE_SUFFIX))
}

pub(super) fn missing(distribution: Distribution, dir: &Path) -> Vec<&'static str> {
    let is_missing = |program: &&str| {
        let found = path(dir, program).metadata();
        !found.is_ok_and(|file| file.is_file() && file.len() > 0)
    };
    let names = names(distribution).iter().copied();
    names.filter(is_missing).collect()
}
