//! Paths that someone has accepted: the JSON of an earlier `who-can`, whole or cut down.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::finding::Classification;
use crate::causes::topics::who_can::PathKind;
use crate::model::rbac::Subject;

#[derive(Debug, Default, Deserialize)]
pub(crate) struct Baseline {
    clusters: Vec<Cluster>,
}

#[derive(Debug, Deserialize)]
struct Cluster {
    target: Option<String>,
    paths: Vec<Entry>,
    administrators: Option<Vec<Administrator>>,
}

#[derive(Debug, Deserialize)]
struct Administrator {
    subject: Subject,
}

#[derive(Debug, Deserialize)]
struct Entry {
    subject: Subject,
    path: PathKind,
    signer: String,
    standing: Option<Classification>,
    #[serde(default)]
    split: bool,
}

/// What a baseline accepts on one target.
pub(crate) struct Accepted {
    /// By subject, kind and signer. The value says whether the path was split when it was accepted.
    paths: BTreeMap<(Subject, PathKind, String), bool>,
    /// `None` without a baseline for this target, or if that does not list them.
    pub(super) administrators: Option<BTreeSet<Subject>>,
    pub(super) has_baseline: bool,
}

impl Baseline {
    pub(crate) fn from_json(text: &str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(text)
    }

    /// A baseline of one cluster serves every target.
    pub(crate) fn for_target(&self, target: &str) -> Accepted {
        let applies = |cluster: &&Cluster| {
            self.clusters.len() == 1 || cluster.target.as_deref() == Some(target)
        };
        let mut accepted = BTreeMap::new();
        for entry in self
            .clusters
            .iter()
            .filter(applies)
            .flat_map(|cluster| &cluster.paths)
        {
            // Nobody has agreed to a path that was harmless when the file was written.
            let is_agreed = entry.standing.is_none_or(Classification::needs_a_decision);
            if is_agreed && entry.path != PathKind::Administrator {
                let path = (
                    entry.subject.canonical(""),
                    entry.path,
                    entry.signer.clone(),
                );
                accepted.insert(path, entry.split);
            }
        }
        let listed = self
            .clusters
            .iter()
            .filter(applies)
            .find_map(|cluster| cluster.administrators.as_ref());
        let subject = |administrator: &Administrator| administrator.subject.canonical("");
        Accepted {
            paths: accepted,
            administrators: listed.map(|listed| listed.iter().map(subject).collect()),
            has_baseline: !self.clusters.is_empty(),
        }
    }
}

impl Accepted {
    /// Whether this path is accepted, which uses its entry up. An entry for a split path does not
    /// accept the whole one.
    pub(super) fn take(
        &mut self,
        subject: &Subject,
        kind: PathKind,
        signer: &str,
        is_split: bool,
    ) -> bool {
        let entry = self
            .paths
            .remove(&(subject.clone(), kind, signer.to_owned()));
        entry.is_some_and(|was_split| is_split || !was_split)
    }

    /// The entries that no path has used, in words.
    pub(super) fn unused(self) -> Vec<String> {
        let paths = self.paths.into_keys();
        paths
            .map(|(subject, kind, signer)| format!("{subject}: {kind} for {signer}"))
            .collect()
    }
}
