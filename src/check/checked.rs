//! Every sighting against everything asked about, and what only the whole shows.

use std::collections::BTreeMap;

use super::against::Against;
use super::predict::predict;
use super::prediction::{Prediction, Reason, assumption};
use crate::judge::Status;
use crate::knowledge::Cause;
use crate::model::Outcome;
use crate::rules::Facts;
use crate::scan::FoundRequest;
use crate::suite::Catalog;

/// One request, and an answer for each thing that it was checked against, under that thing's name.
pub(crate) struct Checked<'a> {
    pub(crate) found: &'a FoundRequest,
    pub(crate) answers: Vec<(&'a str, Prediction)>,
}

pub(crate) fn check<'a>(
    requests: &'a [FoundRequest],
    all: &'a [(String, Against)],
    catalog: &Catalog,
) -> Vec<Checked<'a>> {
    let check_one = |found| {
        let answer = |(name, against): &'a (String, Against)| {
            let mut answer = predict(found, against, catalog);
            answer.warnings.extend(name_taken(found, against, catalog));
            (name.as_str(), answer)
        };
        let answers = all.iter().map(answer).collect();
        Checked { found, answers }
    };
    let mut checked: Vec<_> = requests.iter().map(check_one).collect();
    excuse_other_branches(&mut checked, catalog);
    checked
}

impl Checked<'_> {
    pub(crate) fn has(&self, status: Status) -> bool {
        (self.answers.iter()).any(|(_, answer)| answer.status() == status)
    }
}

/// Whoever approves or fetches by that name would get somebody else's certificate.
fn name_taken(found: &FoundRequest, against: &Against, catalog: &Catalog) -> Option<Reason> {
    let Against::Live(_, keys) = against else {
        return None;
    };
    let (theirs, own) = (
        keys.get(found.exact_name.as_ref()?)?,
        found.public_key.as_ref(),
    );
    let facts = Facts::default()
        .with("name", &found.name)
        .with("key_known", own.is_some());
    let cause = Cause::named(catalog, "sighting", "name-taken", &facts);
    (own != Some(theirs)).then(|| Reason::new(found.line, &cause))
}

/// A script that asks for the version, and has a branch for one that is served, takes that branch.
fn excuse_other_branches(all: &mut [Checked], catalog: &Catalog) {
    let is_unavailable = |answer: &Prediction| answer.outcome == Some(Outcome::Unavailable);
    let mut served = BTreeMap::new();
    for Checked { found, answers } in &*all {
        for (against, _) in answers.iter().filter(|(_, answer)| !is_unavailable(answer)) {
            served.extend(
                found
                    .version_guard
                    .map(|guard| ((found.file.clone(), guard, *against), found.line)),
            );
        }
    }
    for Checked { found, answers } in all {
        let Some(guard) = found.version_guard else {
            continue;
        };
        for (against, answer) in answers
            .iter_mut()
            .filter(|(_, answer)| is_unavailable(answer))
        {
            let other = served.get(&(found.file.clone(), guard, *against));
            let facts = Facts::default()
                .with("line", guard)
                .maybe("other_line", other);
            answer.assumes.push(assumption(catalog, "guard", facts));
            answer.is_moot = other.is_some();
        }
    }
}
