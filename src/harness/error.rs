//! Why a throwaway cluster could not be started or controlled.

use std::path::PathBuf;
use std::process::ExitStatus;

use super::{Distribution, Simulation};

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a throwaway cluster could not be started or controlled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text given as a version is not one.
    #[error("`{0}` is not a Kubernetes version such as 1.34 or 1.34.3")]
    BadVersion(String),

    /// The text names neither a version nor a distribution.
    #[error(
        "`{0}` is not a Kubernetes version such as 1.34 or 1.34.3, nor a distribution such as \
         k3s or k3s@1.35; choose from {names}",
        names = listed(Distribution::ALL)
    )]
    UnknownDistribution(String),

    /// The distribution cannot do what was asked for.
    #[error("{distribution} cannot be started {how}")]
    Unsupported {
        /// The distribution that was chosen.
        distribution: Distribution,
        /// What was asked for, such as `as a simulation`.
        how: String,
    },

    /// The version is older than any that can be started.
    #[error("Kubernetes {0} is too old: a local control plane needs 1.17 or later")]
    TooOld(String),

    /// An extra argument for a program is not a flag.
    #[error("`{0}` is not a flag: write --name or --name=value")]
    BadFlag(String),

    /// The folder of programs lacks one, or holds another version.
    #[error("cannot use the programs in {}: {problem}", dir.display())]
    BinDir {
        /// The folder that was named.
        dir: PathBuf,
        /// What is wrong with it.
        problem: String,
    },

    /// No simulation has this name.
    #[error("there is no simulation `{0}`; choose from {names}", names = listed(Simulation::ALL))]
    UnknownSimulation(String),

    /// This version lacks flags that the simulation needs.
    #[error("the `{simulation}` simulation needs Kubernetes {needs} or later, not {version}")]
    CannotSimulate {
        /// What was asked for.
        simulation: Simulation,
        /// The oldest version that can do it.
        needs: String,
        /// The version that was found.
        version: String,
    },

    /// No source has the programs.
    #[error(
        "cannot get the programs for {wanted}. Tried:\n  - {}\n\
         Name a folder that has them with --bin-dir, or use --kind.",
        tried.join("\n  - ")
    )]
    Unavailable {
        /// The version that was looked for.
        wanted: String,
        /// Each source, and why it did not have them.
        tried: Vec<String>,
    },

    /// The kind program is not there, or cannot be run.
    #[error("cannot find the program `{}`: install kind and put it on PATH, or use --local", .0.display())]
    NoKind(PathBuf),

    /// The configuration file for kind cannot be read, by this library or by kind.
    #[error("bad kind configuration: {0}")]
    KindConfig(String),

    /// A program ended when it should not have.
    #[error("{program} stopped ({status}). Its log ends:\n{log}")]
    Exited {
        /// The program's name.
        program: String,
        /// How it ended.
        status: ExitStatus,
        /// The last lines of its output.
        log: String,
    },

    /// The programs run, but the cluster did not become ready.
    #[error("gave up waiting for {what}: {last}\nThe log of {program} ends:\n{log}")]
    NotReady {
        /// What was awaited.
        what: String,
        /// What the last attempt found.
        last: String,
        /// The program that should have done it.
        program: String,
        /// The last lines of its output.
        log: String,
    },

    /// A step failed, such as writing a file or starting a process.
    #[error("cannot {action}")]
    Failed {
        /// The step.
        action: String,
        /// Why it failed.
        #[source]
        cause: Cause,
    },

    /// The caller asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// Whether the request itself is wrong, so that trying it again cannot help.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Self::BadVersion(_)
                | Self::UnknownDistribution(_)
                | Self::Unsupported { .. }
                | Self::TooOld(_)
                | Self::BadFlag(_)
                | Self::BinDir { .. }
                | Self::UnknownSimulation(_)
                | Self::CannotSimulate { .. }
                | Self::KindConfig(_)
        )
    }

    pub(super) fn failed(action: impl Into<String>, cause: impl Into<Cause>) -> Self {
        Self::Failed {
            action: action.into(),
            cause: cause.into(),
        }
    }
}

fn listed(choices: &[impl ToString]) -> String {
    let names: Vec<_> = choices.iter().map(ToString::to_string).collect();
    names.join(", ")
}

/// Names the step that an error comes from.
pub(super) trait Context<T> {
    /// `action` completes the sentence "cannot ...".
    fn cannot(self, action: impl Into<String>) -> Result<T, Error>;
}

impl<T, E: Into<Cause>> Context<T> for Result<T, E> {
    fn cannot(self, action: impl Into<String>) -> Result<T, Error> {
        self.map_err(|cause| Error::failed(action, cause))
    }
}
