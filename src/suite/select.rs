//! Chooses the cases of a run.

use std::collections::BTreeSet;
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};

use super::expand::{Expanded, SIGNER, SIGNER_PATH, expand};
use super::{Catalog, Suite, error::SuiteError};
use crate::model::{Api, Case, ProfileOptions, Requester, is_control, is_id, words};

/// Which cases to run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    pub(crate) suite: Suite,
    /// Globs. A whole id selects its case from any suite.
    pub(crate) only: Vec<String>,
    pub(crate) skip: Vec<String>,
    pub(crate) api: Option<Api>,
    pub(crate) no_node_subjects: bool,
    /// Nodes are said to join by token, so a kubelet's cases are wanted, whatever else is.
    pub(crate) bootstrap: bool,
    /// The profile to choose from, in place of the cases of `run`.
    pub(crate) aim: Option<ProfileOptions>,
}

/// The standard suite, each case with the revision that brought it.
pub(crate) struct Standard(Vec<(Case, u32)>);

impl Standard {
    /// Its cases in one revision, sorted by id. Reports that name none ran the first.
    pub(crate) fn at(&self, revision: Option<u32>) -> Vec<&Case> {
        let held = self
            .0
            .iter()
            .filter(|(_, first)| *first <= revision.unwrap_or(1));
        held.map(|(case, _)| case).collect()
    }
}

impl Catalog {
    /// The selected cases, sorted by id. A glob that matches nothing is an error, and so is an
    /// empty selection.
    pub(crate) fn select(&self, selection: &Selection) -> Result<Vec<Case>, SuiteError> {
        let only = Globs::new("--only", &selection.only)?;
        let skip = Globs::new("--skip", &selection.skip)?;
        let mut all = self.aimed(selection.suite, selection.aim.as_ref())?;
        let unmatched = |all: &Expanded| only.unmatched(all).or(skip.unmatched(all));
        if unmatched(&all).is_some() {
            all = self.aimed(Suite::Exhaustive, selection.aim.as_ref())?;
        }
        if let Some(glob) = unmatched(&all) {
            return Err(SuiteError::Other(no_match(glob, &all)));
        }

        let is_needed = |id: &str| selection.aim.is_some() && is_control(id);
        all.retain(|id, (request, ..)| {
            (is_needed(id) || !skip.matches(id))
                && selection.api.is_none_or(|api| api == request.api)
                && !(selection.no_node_subjects && request.has_node_subject())
        });
        let is_chosen = |id: &String, suite: Suite| {
            (suite <= selection.suite || only.ids.contains(id))
                && (selection.only.is_empty() || only.matches(id))
        };
        let is_kubelets =
            |requester| matches!(requester, Requester::BootstrapToken | Requester::Node);
        let mut kubelets = all
            .iter()
            .filter(|(_, (request, ..))| is_kubelets(request.requester))
            .peekable();
        if selection.bootstrap && kubelets.peek().is_none() {
            let cause =
                "--bootstrap-group needs the bootstrap/ cases, and the other flags leave them out";
            return Err(SuiteError::Other(cause.to_owned()));
        }
        let adds_kubelets =
            selection.bootstrap && !kubelets.any(|(id, (_, suite, _))| is_chosen(id, *suite));
        let has_any = all.iter().any(|(id, (_, suite, _))| is_chosen(id, *suite));
        all.retain(|id, (request, suite, _)| {
            is_chosen(id, *suite)
                || (has_any && is_needed(id))
                || (adds_kubelets && is_kubelets(request.requester))
        });
        let cases: Vec<_> = all
            .into_iter()
            .map(|(id, (request, ..))| Case { id, request })
            .collect();
        if cases.is_empty() {
            let suite = selection.suite;
            return Err(SuiteError::Other(format!(
                "the selection is empty: no case of the {suite} suite passes every filter; try a larger --suite or fewer filters"
            )));
        }
        Ok(cases)
    }

    /// The cases of `run`, or those of one profile with the signer's name filled in.
    fn aimed(&self, largest: Suite, aim: Option<&ProfileOptions>) -> Result<Expanded, SuiteError> {
        let mut all = expand(&self.files, largest)?;
        all.retain(|id, (request, ..)| {
            request.profile == aim.map(|aim| aim.name)
                && aim.is_none_or(|aim| aim.real_node == id.starts_with("approver/as-node/"))
        });
        if let Some(name) = aim.and_then(|aim| aim.signer.as_deref()) {
            let (_, path) = name.split_once('/').unwrap_or_default();
            for signer in all
                .values_mut()
                .flat_map(|(request, ..)| &mut Arc::make_mut(request).signer)
            {
                *signer = signer.replace(SIGNER, name).replace(SIGNER_PATH, path);
            }
        }
        Ok(all)
    }

    /// The standard suite, in all its revisions.
    pub(crate) fn standard(&self) -> Result<Standard, SuiteError> {
        self.standard_for(None)
    }

    /// The same, or what a whole run of one profile has.
    pub(crate) fn standard_for(
        &self,
        aim: Option<&ProfileOptions>,
    ) -> Result<Standard, SuiteError> {
        let all = self.aimed(Suite::Standard, aim)?.into_iter();
        let held = all.filter(|(_, (_, suite, _))| *suite <= Suite::Standard);
        Ok(Standard(
            held.map(|(id, (request, _, first))| (Case { id, request }, first))
                .collect(),
        ))
    }

    /// The cases that purposes name, sorted by id.
    pub(crate) fn candidates(&self) -> Result<&[Case], SuiteError> {
        if let Some(known) = self.candidates.get() {
            return Ok(known);
        }
        let all = self.purposes.iter().flat_map(|purpose| &purpose.candidates);
        let only = all.map(|candidate| candidate.id().to_owned()).collect();
        let cases = self.select(&Selection {
            only,
            ..Selection::default()
        })?;
        Ok(self.candidates.get_or_init(|| cases))
    }
}

/// Globs, with those that are whole ids kept apart, since there may be thousands.
struct Globs {
    ids: BTreeSet<String>,
    patterns: Vec<GlobMatcher>,
}

impl Globs {
    fn new(flag: &str, globs: &[String]) -> Result<Self, SuiteError> {
        let compile = |glob: &String| {
            if glob.len() > 1000 || glob.matches('{').count() > 20 {
                return Err(format!(
                    "{flag}: a glob may have 1000 bytes and 20 pairs of braces"
                ));
            }
            let built = GlobBuilder::new(glob).literal_separator(true).build();
            built
                .map(|glob| glob.compile_matcher())
                .map_err(|error| format!("{flag}: {error}"))
        };
        let patterns = globs.iter().filter(|glob| !is_id(glob)).map(compile);
        Ok(Self {
            ids: globs.iter().filter(|glob| is_id(glob)).cloned().collect(),
            patterns: patterns
                .collect::<Result<_, _>>()
                .map_err(SuiteError::Other)?,
        })
    }

    fn matches(&self, id: &str) -> bool {
        self.ids.contains(id) || self.patterns.iter().any(|glob| glob.is_match(id))
    }

    fn unmatched(&self, all: &Expanded) -> Option<&str> {
        let id = self
            .ids
            .iter()
            .find(|id| !all.contains_key(*id))
            .map(String::as_str);
        let is_unmatched = |glob: &&GlobMatcher| !all.keys().any(|id| glob.is_match(id));
        id.or_else(|| Some(self.patterns.iter().find(is_unmatched)?.glob().glob()))
    }
}

/// Suggests the glob with each segment replaced by the nearest one that exists in its place.
fn no_match(glob: &str, all: &Expanded) -> String {
    let mut ids: Vec<Vec<&str>> = all.keys().map(|id| id.split('/').collect()).collect();
    let mut mended = Vec::new();
    for (place, given) in glob.trim_end_matches('/').split('/').enumerate() {
        if given.contains("**") {
            break;
        }
        let mut here: Vec<&str> = ids.iter().filter_map(|id| id.get(place).copied()).collect();
        here.dedup();
        if given.contains('*') && !here.is_empty() {
            mended.push("*");
        } else if let Some(nearest) = words::nearest(given, here) {
            ids.retain(|id| id.get(place) == Some(&nearest));
            mended.push(nearest);
        }
    }
    if ids.iter().all(|id| id.len() > mended.len()) {
        mended.push("**");
    }
    match mended.as_slice() {
        ["**"] => format!("no case matches `{glob}`; `csrprobe plan` lists the ids"),
        _ => format!(
            "no case matches `{glob}`; the nearest is `{}`",
            mended.join("/")
        ),
    }
}
