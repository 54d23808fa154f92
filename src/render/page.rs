//! Text for a terminal, wrapped and free of control sequences.

use super::screen::{Screen, Tone};
use crate::judge::Finding;
use crate::model::words;

const WIDTH: usize = 80;

/// How much is said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    /// What sets this cluster apart.
    Brief,
    Full,
}

/// Text in the making. Everything that is added is made printable.
#[derive(Default)]
pub(crate) struct Page {
    screen: Screen,
    /// What the last finding said, which the next does not repeat.
    last: Said,
}

#[derive(Clone, Default)]
struct Said {
    why: String,
    fix: String,
    source: String,
}

impl Page {
    /// A paragraph whose later lines hang under the end of `lead`.
    pub(crate) fn wrapped(&mut self, lead: &str, text: &str) {
        self.paragraph((Tone::Plain, lead), (Tone::Plain, text));
    }

    /// The same, with `lead` in a tone.
    pub(crate) fn marked(&mut self, tone: Tone, lead: &str, text: &str) {
        self.paragraph((tone, lead), (Tone::Plain, text));
    }

    /// The same, with `text` in a tone.
    pub(crate) fn toned(&mut self, tone: Tone, lead: &str, text: &str) {
        self.paragraph((Tone::Plain, lead), (tone, text));
    }

    fn paragraph(&mut self, (lead_tone, lead): (Tone, &str), (tone, text): (Tone, &str)) {
        let lead = words::printable(lead);
        let hanging = " ".repeat(lead.chars().count().min(WIDTH / 2));
        let options = textwrap::Options::new(WIDTH)
            .initial_indent(&lead)
            .subsequent_indent(&hanging)
            .break_words(false)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
        let mut indent = (lead_tone, lead.as_str());
        for line in textwrap::wrap(&words::one_line(text), options) {
            self.cells(&[indent, (tone, line.strip_prefix(indent.1).unwrap_or(&line))]);
            indent = (Tone::Plain, &hanging);
        }
    }

    /// One line, however long, so that a command in it can be copied.
    pub(crate) fn line(&mut self, text: &str) {
        self.cells(&[(Tone::Plain, text)]);
    }

    /// The same, in several tones.
    pub(crate) fn cells(&mut self, cells: &[(Tone, &str)]) {
        let last = cells.iter().rposition(|(_, text)| !text.trim().is_empty());
        for (place, (tone, text)) in cells[..last.map_or(0, |last| last + 1)].iter().enumerate() {
            let text = words::printable(text).replace('\n', " ");
            let is_last = Some(place) == last;
            self.screen
                .push(*tone, if is_last { text.trim_end() } else { &text });
        }
        self.screen.push(Tone::Plain, "\n");
    }

    /// A blank line and a title.
    pub(crate) fn heading(&mut self, text: &str) {
        self.last = Said::default();
        self.apart(Tone::Strong, text);
    }

    /// A blank line and a paragraph.
    pub(crate) fn apart(&mut self, tone: Tone, text: &str) {
        self.line("");
        self.toned(tone, "", text);
    }

    /// A labelled paragraph under a finding. An empty one is left out.
    pub(crate) fn field(&mut self, label: &str, text: &str) {
        if !text.is_empty() {
            self.marked(Tone::Strong, &format!("    {label:<8}"), text);
        }
    }

    /// What happened, why, and the fix. `rerun` is the start of the command that runs one case, if
    /// the target is known.
    pub(crate) fn old_finding<K>(
        &mut self,
        tone: Tone,
        finding: &Finding<K>,
        mark: &str,
        rerun: Option<&str>,
        detail: Detail,
    ) {
        let cases = words::count(finding.cases.len(), "case");
        self.toned(
            tone,
            "  * ",
            &format!("{} ({cases}{mark})", finding.cause.title),
        );
        if detail == Detail::Full && !title_says_what_changed(finding) {
            self.field("Seen:", &seen(finding));
        }
        finding.words.iter().for_each(|words| {
            self.field("Detail:", &format!("\"{}\"", words::shorten(words, 260)))
        });
        let now = Said {
            why: finding.cause.meaning.clone(),
            fix: finding.cause.fix.clone().unwrap_or_default(),
            source: finding.cause.source.clone().unwrap_or_default(),
        };
        let last = std::mem::replace(&mut self.last, now.clone());
        for (label, now, last) in [("Why:", now.why, last.why), ("Fix:", now.fix, last.fix)] {
            let is_said = now == last && !now.is_empty();
            self.field(label, if is_said { "As above." } else { &now });
        }
        self.commands(finding);
        if now.source != last.source {
            self.field("Source:", &now.source);
        }
        match (finding.cases.first(), rerun) {
            (Some(id), Some(rerun)) => self.cells(&[
                (Tone::Strong, "    Rerun:  "),
                (Tone::Plain, &format!("{rerun} --only {id}")),
            ]),
            (id, _) => self.field("Case:", id.map_or("", String::as_str)),
        }
    }

    pub(crate) fn old_fix<K>(&mut self, finding: &Finding<K>) {
        self.field("Fix:", finding.cause.fix.as_deref().unwrap_or_default());
        self.commands(finding);
    }

    fn commands<K>(&mut self, finding: &Finding<K>) {
        finding
            .commands
            .iter()
            .for_each(|command| self.line(&format!("            {command}")));
    }

    /// A finding in one paragraph.
    pub(crate) fn brief<K>(&mut self, finding: &Finding<K>, after: &str) {
        let count = words::count(finding.cases.len(), "case");
        self.wrapped("  - ", &format!("{} ({count}){after}", finding.cause.title));
    }

    /// Shows the first `most` of `items`, and counts the rest.
    pub(crate) fn some<T>(
        &mut self,
        items: &[T],
        most: usize,
        mut show: impl FnMut(&mut Self, &T),
    ) {
        items.iter().take(most).for_each(|item| show(self, item));
        if items.len() > most {
            self.line(&format!("  ... and {} more", items.len() - most));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.screen.stretches().next().is_none()
    }

    pub(crate) fn finish(self) -> Screen {
        self.screen
    }
}

/// A report's title. To a newcomer, upstream is plain Kubernetes.
pub(crate) fn plain_title(title: &str) -> String {
    match title.strip_prefix("upstream v") {
        Some(rest) => format!("Kubernetes v{rest}"),
        None => title.to_owned(),
    }
}

/// Whether the title has both sides of the one change that was seen.
pub(crate) fn title_says_what_changed<K>(finding: &Finding<K>) -> bool {
    let title = &finding.cause.title;
    matches!(finding.seen.as_slice(), [(only, _)] if only
        .split_once(" -> ")
        .is_some_and(|(old, new)| title.contains(old) && title.contains(new)))
}

/// What a finding's cases showed, the commonest first.
pub(crate) fn seen<K>(finding: &Finding<K>) -> String {
    match finding.seen.as_slice() {
        [(only, _)] => only.clone(),
        many => {
            let counted = many
                .iter()
                .take(3)
                .map(|(seen, count)| format!("{count} {seen}"));
            counted
                .chain((many.len() > 3).then(|| "others".to_owned()))
                .collect::<Vec<_>>()
                .join("; ")
        }
    }
}
