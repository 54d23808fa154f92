//! Text in tones. A tone only repeats what the words say, and `cli` decides what it looks like.

use std::fmt;

use crate::assessment::{Severity, Status};
use crate::knowledge::Support;

/// What a stretch of text is to the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain,
    /// A heading or a label.
    Strong,
    Good,
    Doubtful,
    Bad,
}

impl From<Status> for Tone {
    fn from(status: Status) -> Self {
        match status {
            Status::Passed(_) => Self::Good,
            Status::Failed => Self::Bad,
            Status::Unknown => Self::Doubtful,
        }
    }
}

impl From<Severity> for Tone {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Fault => Self::Bad,
            Severity::Warning => Self::Doubtful,
            Severity::Information => Self::Strong,
        }
    }
}

impl From<Support> for Tone {
    fn from(support: Support) -> Self {
        match support {
            Support::Yes => Self::Good,
            Support::No => Self::Bad,
            Support::Partly | Support::Depends | Support::Unknown => Self::Doubtful,
        }
    }
}

/// Finished text. It displays without its tones.
#[derive(Debug, Default)]
pub(crate) struct Screen(Vec<(Tone, String)>);

impl Screen {
    pub(crate) fn push(&mut self, tone: Tone, text: &str) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some((last, so_far)) if *last == tone => so_far.push_str(text),
            _ => self.0.push((tone, text.to_owned())),
        }
    }

    pub(crate) fn then(mut self, next: Self) -> Self {
        self.0.extend(next.0);
        self
    }

    /// One after the other, with a blank line between two.
    pub(crate) fn stacked(all: impl IntoIterator<Item = Self>) -> Self {
        let mut whole = Self::default();
        for one in all {
            if !whole.0.is_empty() {
                whole.push(Tone::Plain, "\n");
            }
            whole.0.extend(one.0);
        }
        whole
    }

    pub(crate) fn stretches(&self) -> impl Iterator<Item = (Tone, &str)> {
        self.0.iter().map(|(tone, text)| (*tone, text.as_str()))
    }
}

impl fmt::Display for Screen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(_, text)| f.write_str(text))
    }
}
