//! Finds out which certificate signing requests work on a Kubernetes cluster.
//!
//! [`Probe`] runs cases, and [`harness`] starts throwaway clusters to run them on.
//!
//! ```no_run
//! use csrprobe::harness::LocalCluster;
//! use csrprobe::{Probe, Suite};
//!
//! let cluster = LocalCluster::builder().version("1.34").start()?;
//! let results = Probe::new().suite(Suite::Quick).run_local(&cluster)?;
//! assert!(results.is_as_expected(), "{}", results.summary());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod access;
mod assessment;
mod causes;
mod check;
mod cli;
mod cluster;
mod explain;
pub mod harness;
mod input;
mod judge;
mod knowledge;
mod model;
mod pem_files;
mod pki;
mod plan;
mod probe;
mod render;
mod report;
mod rules;
mod runner;
mod scan;
mod suite;
mod table;
mod trust;
mod verify;
mod who_can;

/// The whole command-line program, for the binary.
#[doc(hidden)]
pub use cli::main;
pub use judge::Verdict;
pub use model::Outcome;
pub use plan::Allow;
pub use probe::{CaseVerdict, Error, Probe, Results};
pub use suite::Suite;
