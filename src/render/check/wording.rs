//! What every format is made from, and the words that they share.

use crate::check::{Checked, Prediction, Reason};
use crate::judge::Status;
use crate::model::{Evidence, words};
use crate::scan::{Files, FoundRequest};

/// All that a check found.
pub(crate) struct Results<'a> {
    pub(crate) checked: &'a [Checked<'a>],
    /// The places that a comment accepts.
    pub(crate) ignored: &'a [FoundRequest],
    pub(crate) files: &'a Files,
    pub(crate) notes: &'a [String],
}

impl Results<'_> {
    /// `3 requests: 1 would not be issued.`
    pub(super) fn verdict(&self) -> String {
        let having =
            |test: &dyn Fn(&Checked) -> bool| self.checked.iter().filter(|one| test(one)).count();
        let all = self.checked.len();
        let moot = having(&|one| one.answers.iter().all(|(_, answer)| answer.is_moot));
        let assuming = having(&|one| {
            one.answers
                .iter()
                .any(|(_, it)| !it.is_moot && !it.assumes.is_empty())
        });
        let counts = [
            (
                having(&|one| one.has(Status::Failed)),
                "would not be issued",
            ),
            (
                having(&|one| one.has(Status::Unknown)),
                "could not be predicted",
            ),
        ];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let mut verdict: Vec<_> = counts
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        if verdict.is_empty() && all > moot {
            let which = match (all, moot) {
                (1, _) => "it".to_owned(),
                (_, 0) => "all".to_owned(),
                _ => (all - moot).to_string(),
            };
            let hedge = if assuming > 0 {
                ", if what is assumed holds"
            } else {
                ""
            };
            let fate = match having(&|one| one.found.request.is_csr()) {
                0 => "admitted",
                requests if requests == all => "issued once approved",
                _ => "admitted, or issued once approved",
            };
            verdict.push(format!("{which} would be {fate}{hedge}"));
        }
        verdict.extend((moot > 0).then(|| format!("{moot} would not be sent")));
        let mut text = match all {
            0 => "No requests.".to_owned(),
            _ => format!(
                "{}: {}.",
                words::count(all, "request"),
                verdict.join(", and ")
            ),
        };
        if !self.ignored.is_empty() {
            text += &format!(
                " {} accepted by a comment.",
                words::count(self.ignored.len(), "place")
            );
        }
        text
    }
}

/// The answers of one request. Those that are the same in every word come once.
pub(super) fn distinct<'a>(checked: &'a Checked) -> Vec<(String, &'a Prediction)> {
    let words = |answer: &'a Prediction| {
        let upstream = answer.upstream.as_ref().map(|one| &one.note);
        (headline(answer), &answer.note, upstream, answer.is_moot)
    };
    let mut groups: Vec<(String, &Prediction)> = Vec::new();
    for (name, answer) in &checked.answers {
        match groups
            .iter_mut()
            .find(|(_, other)| words(other) == words(answer))
        {
            Some((names, _)) => *names += &format!(", {name}"),
            None => groups.push(((*name).to_owned(), answer)),
        }
    }
    groups
}

/// Each warning once, under `warning`, or `1.21: warning` if it is not in every answer.
pub(super) fn warnings<'a>(Checked { answers, .. }: &'a Checked) -> Vec<(String, &'a Reason)> {
    let mut all: Vec<(String, &Reason)> = Vec::new();
    for warning in answers.iter().flat_map(|(_, answer)| &answer.warnings) {
        let with_it = answers
            .iter()
            .filter(|(_, answer)| answer.warnings.contains(warning));
        let names: Vec<_> = with_it.map(|(name, _)| *name).collect();
        let title = match names.len() < answers.len() {
            true => format!("{}: warning", names.join(", ")),
            false => "warning".to_owned(),
        };
        if all.iter().all(|(_, shown)| *shown != warning) {
            all.push((title, warning));
        }
    }
    all
}

/// `issued (documented), if the subject has O=system:nodes`.
pub(super) fn headline(answer: &Prediction) -> String {
    let mut text = outcome(answer);
    if answer.outcome.is_some() {
        text += &match answer.grade {
            Some(grade) if answer.evidence == Evidence::Documented => {
                format!(" (known from {})", grade.described())
            }
            _ => format!(" ({})", evidence(answer)),
        };
    }
    if !answer.assumes.is_empty() {
        text += &format!(", if {}", answer.assumes.join(", and "));
    }
    text.extend(
        (answer.upstream.iter()).map(|upstream| format!("; upstream: {}", outcome(upstream))),
    );
    text
}

/// The object's name, or who the client is.
pub(super) fn subject(found: &FoundRequest) -> String {
    let Some(client) = &found.client else {
        return found.name.clone();
    };
    let mut text = client.user.clone();
    text.extend(
        client
            .impersonated_user
            .iter()
            .map(|user| format!(" as {user}")),
    );
    if !client.user_agent.is_empty() {
        text += &format!(" with {}", client.user_agent);
    }
    text += &format!(", {}", words::count(client.count, "call"));
    text.extend(
        client
            .last_seen
            .map(|time| format!(", the last at {time:.0}")),
    );
    text
}

pub(super) fn evidence(answer: &Prediction) -> String {
    match answer.evidence {
        Evidence::NoData => "unknown".to_owned(),
        evidence => evidence.to_string(),
    }
}

pub(super) fn outcome(answer: &Prediction) -> String {
    (answer.outcome).map_or("unknown".to_owned(), |outcome| outcome.to_string())
}
