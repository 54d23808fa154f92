//! Scripts that stand in for programs which tests cannot use, above all for kind.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::support::Desk;

/// The built program.
pub const CSRPROBE: &str = env!("CARGO_BIN_EXE_csrprobe");

/// Where the system's own tools are.
pub const SYSTEM_PATH: &str = "/usr/bin:/bin";

/// Keeps a file in `clusters` for each cluster, and logs how many there are at each creation.
const KIND: &str = r#"
if [ "$1" = delete ]; then rm -f "clusters/$4"; exit; fi
touch "clusters/$4"
ls clusters | wc -l >> counts
echo "$*" >> creations
case "$*" in *--config*) for last; do :; done; cp "$last" config;; esac
"#;

/// A kind whose clusters are control planes that the test has started.
pub struct Kind(Desk);

impl Kind {
    /// `create` is the shell code that ends a creation.
    pub fn new(create: &str) -> Self {
        let desk = Desk::new();
        std::fs::create_dir(desk.path("clusters")).unwrap();
        desk.write("creations", "");
        script(
            &desk,
            "bin/kind",
            &format!("cd '{}'{KIND}{create}", desk.path("").display()),
        );
        Self(desk)
    }

    /// A PATH on which `kind` is this script.
    pub fn search_path(&self) -> String {
        format!("{}:{SYSTEM_PATH}", self.0.path("bin").display())
    }

    /// One of `bin/kind`, `creations`, `counts` and the last `config`.
    pub fn read(&self, name: &str) -> String {
        self.0.read(name)
    }

    /// How many clusters have been created and not deleted.
    pub fn clusters(&self) -> usize {
        self.0.path("clusters").read_dir().unwrap().count()
    }
}

/// The shell code with which [`Kind`] hands out a control plane.
pub fn hand_out(kubeconfig: &Path) -> String {
    format!("cp '{}' \"$KUBECONFIG\"", kubeconfig.display())
}

/// The shell code with which [`Kind`] fails as the real one does.
pub const NO_SUCH_IMAGE: &str =
    "echo 'ERROR: failed to create cluster: failed to pull image' >&2; exit 1";

/// Writes a shell script that can be run.
pub fn script(desk: &Desk, name: &str, code: &str) -> PathBuf {
    let path = desk.write(name, format!("#!/bin/sh\n{code}\n"));
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}

/// A file of this project.
pub fn project(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// The names in a folder, sorted.
pub fn listing(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}
