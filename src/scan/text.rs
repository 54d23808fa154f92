//! One file's text, the requests found in it so far, and the lines that they account for.

use std::ops::RangeInclusive;

use super::found::FoundRequest;

/// A comment with this text tells `check` to ignore the request beside it.
pub(super) const IGNORE: &str = "csrprobe:ignore";

/// Stands for a line of Markdown that is not code. It ends any object.
pub(super) const PROSE: &str = "```";

/// Compiles a pattern on first use.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is valid"));
        &*PATTERN
    }};
}
pub(super) use pattern;

pub(super) struct FileText<'a> {
    pub(super) file: &'a str,
    pub(super) text: &'a str,
    pub(super) requests: Vec<FoundRequest>,
    /// By line number.
    covered: Vec<bool>,
    ignored: Vec<bool>,
    starts: Vec<usize>,
}

impl<'a> FileText<'a> {
    /// `text` is what readers search. It has the same lines as `whole`, the file itself, except that
    /// some may be blanked out.
    pub(super) fn new(file: &'a str, text: &'a str, whole: &str) -> Self {
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes());
        let starts: Vec<_> = [0].into_iter().chain(breaks.map(|at| at + 1)).collect();
        let ignored = whole.split('\n').map(|line| line.contains(IGNORE));
        Self {
            file,
            text,
            requests: Vec::new(),
            covered: vec![false; starts.len() + 1],
            ignored: [false].into_iter().chain(ignored).collect(),
            starts,
        }
    }

    /// The line that holds the byte at `offset`.
    pub(super) fn line_at(&self, offset: usize) -> usize {
        self.starts.partition_point(|start| *start <= offset)
    }

    /// The lines that no request accounts for.
    pub(super) fn other_lines(&self) -> impl Iterator<Item = (usize, &'a str)> {
        std::iter::zip(1.., self.text.lines()).filter(|(line, _)| !self.is_covered(*line))
    }

    pub(super) fn is_covered(&self, line: usize) -> bool {
        self.covered.get(line) == Some(&true)
    }

    pub(super) fn is_ignored(&self, line: usize) -> bool {
        self.ignored.get(line) == Some(&true)
    }

    pub(super) fn cover(&mut self, lines: RangeInclusive<usize>) {
        let covered = self.covered.iter_mut().take(lines.end() + 1);
        covered.skip(*lines.start()).for_each(|line| *line = true);
    }

    /// Adds an object. A comment on one of its lines accepts it, as does one just above: there
    /// may be a code fence and a `cat <<EOF` between.
    pub(super) fn add(&mut self, mut found: FoundRequest, lines: RangeInclusive<usize>) {
        let above = (1..*lines.start()).rev().take(3);
        let mut near = (above.take_while(|line| !self.is_covered(*line))).chain(lines.clone());
        found.is_ignored = near.any(|line| self.is_ignored(line));
        self.requests.push(found);
        self.cover(lines);
    }
}
