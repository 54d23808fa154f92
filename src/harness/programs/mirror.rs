//! Where each distribution's makers publish its releases, and under which names.

use std::env::{self, consts};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::download::{architecture, executable, save, text, unpack_etcd, without_login};
use super::{APISERVER, CONTROLLER_MANAGER, ETCD, Release, Wanted};
use crate::harness::error::Context;
use crate::harness::{Distribution, Error, Observer};

/// One etcd serves every Kubernetes version.
pub(super) const ETCD_VERSION: &str = "v3.5.21";

/// Base URLs, without a trailing slash.
pub(super) struct Mirrors {
    pub(super) kubernetes: String,
    pub(super) etcd: String,
    pub(super) k3s: String,
    pub(super) k3s_channels: String,
    pub(super) k0s: String,
    pub(super) k0s_channels: String,
}

impl Mirrors {
    pub(super) fn from_environment() -> Self {
        let base = |name, default: &str| {
            let named = env::var(format!("CSRPROBE_{name}")).ok();
            let named = named.as_deref().filter(|url| !url.is_empty());
            named.unwrap_or(default).trim_end_matches('/').into()
        };
        let github = |repository| format!("https://github.com/{repository}/releases/download");
        Self {
            kubernetes: base("KUBERNETES_MIRROR", "https://dl.k8s.io/release"),
            etcd: base("ETCD_MIRROR", &github("etcd-io/etcd")),
            k3s: base("K3S_MIRROR", &github("k3s-io/k3s")),
            k3s_channels: base("K3S_CHANNELS", "https://update.k3s.io/v1-release/channels"),
            k0s: base("K0S_MIRROR", &github("k0sproject/k0s")),
            k0s_channels: base("K0S_CHANNELS", "https://updates.k0sproject.io"),
        }
    }

    /// Leaves the programs in `into`. After an error, nothing there may be used.
    pub(super) fn download(
        &self,
        distribution: Distribution,
        wanted: Wanted,
        into: &Path,
        observer: &Observer,
    ) -> Result<(), Error> {
        let arch = architecture(consts::OS, consts::ARCH)?;
        let tag = self.resolve(distribution, wanted, observer)?.1;
        let get = |program: &str, url: &str, sums: &str| {
            save(url, sums, &mut executable(&into.join(program))?, observer)
        };
        let of_kubernetes = |program| {
            let url = format!("{}/{tag}/bin/linux/{arch}/{program}", self.kubernetes);
            get(program, &url, &format!("{url}.sha256"))
        };
        let folder = |base| format!("{base}/{}", tag.replace('+', "%2B"));
        match distribution {
            Distribution::Kubeadm => of_kubernetes("kubeadm"),
            Distribution::K3s => {
                let (folder, suffix) = (folder(&self.k3s), format!("-{arch}"));
                let url = format!("{folder}/k3s{}", suffix.trim_end_matches("-amd64"));
                get("k3s", &url, &format!("{folder}/sha256sum-{arch}.txt"))
            }
            Distribution::K0s => {
                let folder = folder(&self.k0s);
                let url = format!("{folder}/k0s-{tag}-{arch}");
                get("k0s", &url, &format!("{folder}/sha256sums.txt"))
            }
            Distribution::Upstream => {
                of_kubernetes(APISERVER)?;
                of_kubernetes(CONTROLLER_MANAGER)?;
                let base = format!("{}/{ETCD_VERSION}", self.etcd);
                let url = format!("{base}/etcd-{ETCD_VERSION}-linux-{arch}.tar.gz");
                let mut archive = tempfile::tempfile_in(into).cannot("create a file for etcd")?;
                save(&url, &format!("{base}/SHA256SUMS"), &mut archive, observer)?;
                unpack_etcd(archive, executable(&into.join(ETCD))?)
                    .cannot(format!("unpack {}", without_login(&url)))
            }
        }
    }

    /// The newest release that is wanted, and its tag. For an exact version of k3s or k0s, that is
    /// its first build.
    pub(super) fn resolve(
        &self,
        distribution: Distribution,
        wanted: Wanted,
        observer: &Observer,
    ) -> Result<(Release, String), Error> {
        // This takes in a suffix such as `-rc.1`, so that prereleases can be left out below.
        static TAG: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"v1\.\d+\.\d+[\w.+-]*").expect("a valid pattern"));

        architecture(consts::OS, consts::ARCH)?;
        let (kubernetes, k0s) = (&self.kubernetes, &self.k0s_channels);
        let url = match (distribution, wanted) {
            (Distribution::K3s, Wanted::Exactly(release)) => {
                return Ok((release, format!("v{release}+k3s1")));
            }
            (Distribution::K0s, Wanted::Exactly(release)) => {
                return Ok((release, format!("v{release}+k0s.0")));
            }
            (_, Wanted::Exactly(release)) => return Ok((release, format!("v{release}"))),
            (Distribution::K3s, _) => self.k3s_channels.clone(),
            (Distribution::K0s, Wanted::Minor(minor)) => {
                format!("{k0s}/stable/v{minor}/index.yaml")
            }
            (Distribution::K0s, Wanted::Any) => format!("{k0s}/latest/index.yaml"),
            (_, Wanted::Minor(minor)) => format!("{kubernetes}/stable-{minor}.txt"),
            (_, Wanted::Any) => format!("{kubernetes}/stable.txt"),
        };
        let listing = text(&url, observer)?;
        let tags = TAG.find_iter(&listing).map(|tag| tag.as_str());
        tags.filter(|tag| !tag.contains('-'))
            .filter_map(|tag| Some((Release::parse(tag)?, tag.to_owned())))
            .filter(|(release, _)| wanted.accepts(*release))
            .max()
            .ok_or(format!("it names no release of {wanted}"))
            .cannot(format!("use {}", without_login(&url)))
    }
}
