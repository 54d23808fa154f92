//! How to start the cluster of a report again.

use super::prediction::evidence_of;
use crate::model::{Evidence, is_name};
use crate::report::{Report, ReproducedBy};

/// The flags by which `run` starts a cluster like the report's, if there are any. A report is
/// someone else's text, so the flags are put together here and never copied from it.
pub(crate) fn target_flags(report: &Report) -> Option<String> {
    let (cluster, minor) = (&report.cluster, report.minor());
    let launcher = cluster.origin.as_ref().map(|origin| origin.reproduced_by);
    if evidence_of(report) != Evidence::Measured {
        let name = cluster.simulation.as_ref().filter(|name| is_name(name))?;
        return (launcher != Some(None)).then(|| format!("--local {minor} --simulate {name}"));
    }
    let patch = cluster.version.split(['.', '+', '-']).nth(2);
    let release = || Some(format!("{minor}.{}", patch?.parse::<u32>().ok()?));
    match (launcher??, cluster.distribution.as_str()) {
        (ReproducedBy::Local, "upstream") => Some(format!("--local {minor}")),
        (ReproducedBy::Local, name) if is_name(name) => {
            Some(format!("--local {name}@{}", release()?))
        }
        (ReproducedBy::Local, _) => None,
        (ReproducedBy::Kind, _) => Some(format!("--kind kindest/node:v{}", release()?)),
    }
}
