//! Replaces what a shell, a template engine or the reader of a guide fills in.

use std::collections::HashMap;

use crate::scan::text::pattern;
use crate::scan::tree::UNKNOWN;

/// The longest value of a variable that is put in its place.
const LONGEST_VALUE: usize = 500;

/// Which syntaxes are live in a piece of text.
#[derive(Clone, Copy)]
pub(super) struct Mask<'a> {
    /// `None` in a quoted here-document, where the shell expands nothing.
    pub(super) variables: Option<&'a Variables>,
    /// `{name}` is a field of a format string.
    pub(super) is_source: bool,
}

/// The shell variables that are set once, unconditionally.
#[derive(Default)]
pub(super) struct Variables(HashMap<String, String>);

impl Variables {
    /// `lines` come with whether they run only under a condition.
    pub(super) fn of<'a>(lines: impl Iterator<Item = (&'a str, bool)> + Clone) -> Self {
        let mut times: HashMap<&str, usize> = HashMap::new();
        let changes = pattern!(r"\b([A-Za-z_]\w*)[+:]?=|\b(?:read(?: -\w+)*|for) ([A-Za-z_]\w*)");
        for (line, _) in lines
            .clone()
            .filter(|(line, _)| !line.trim_start().starts_with('#'))
        {
            for matched in changes.captures_iter(line) {
                *times.entry(matched.extract::<1>().1[0]).or_default() += 1;
            }
        }
        let assignment = pattern!(
            r#"^\s*(?:export |readonly |local )?(\w+)=(?:"([^"]*)"|'([^']*)'|([^\s"';(]+))\s*(?:#.*)?$"#
        );
        let mut variables = Self::default();
        for matched in lines
            .filter(|(_, is_conditional)| !is_conditional)
            .filter_map(|(line, _)| assignment.captures(line))
        {
            let (_, [name, value]) = matched.extract();
            let value = Mask {
                variables: Some(&variables),
                is_source: false,
            }
            .line(value);
            // An empty value is there to be filled in by hand.
            if times.get(name) == Some(&1) && (1..=LONGEST_VALUE).contains(&value.len()) {
                variables.0.insert(name.to_owned(), value);
            }
        }
        variables
    }
}

impl Mask<'_> {
    pub(super) fn line(self, line: &str) -> String {
        let unknown = UNKNOWN.to_string();
        let actions = pattern!(r"\$?\{\{.*?\}\}|\{%.*?%\}|%\{.*?\}|<%.*?%>");
        let line = actions.replace_all(line, &unknown);
        let Some(variables) = self.variables else {
            return line.into_owned();
        };
        let line = expand(&line, variables);
        let by_hand = pattern!(
            r"`[^`]*`|<[A-Za-z][^<>]*>|__[A-Z][A-Z0-9_]*__|@[A-Z_]+@|%[A-Z_]+%|%(\(\w+\)|\[\d\])?[sdvq]\b"
        );
        let mut line = by_hand.replace_all(&line, &unknown).into_owned();
        if self.is_source {
            line = pattern!(r#"#?\{[^{}:]*\}"#)
                .replace_all(&line, &unknown)
                .into_owned();
        }
        // What sed replaces, and the quotes that end a shell's string around a variable.
        let word = pattern!(r#"(: +|- +)["']?[A-Z][A-Z0-9_]{3,}["']?\s*$"#);
        let line = word.replace(&line, format!("${{1}}{UNKNOWN}"));
        line.replace(&format!("'\"{UNKNOWN}\"'"), &unknown)
    }
}

/// Whether a substitution or an action goes on in the next line.
pub(super) fn is_unfinished(line: &str) -> bool {
    let is_open = |at| closing(&line[at + 1..], '(', ')').is_none();
    line.ends_with('\\')
        || line.find("$(").is_some_and(is_open)
        || line
            .rfind("{{")
            .is_some_and(|at| !line[at..].contains("}}"))
}

fn expand(line: &str, variables: &Variables) -> String {
    let (mut done, mut rest) = (String::new(), line);
    while let Some((before, after)) = rest.split_once('$') {
        // `\$` and `$$` are for a shell that runs later.
        done += before.trim_end_matches('\\');
        let after = after.trim_start_matches('$');
        let length = match after.chars().next() {
            Some('(') => closing(after, '(', ')'),
            Some('{') => closing(after, '{', '}'),
            Some('@' | '*') => Some(1),
            _ => after.find(|c: char| !c.is_alphanumeric() && c != '_'),
        };
        let (reference, after) = after.split_at(length.unwrap_or(after.len()));
        match variables.0.get(reference.trim_matches(['{', '}'])) {
            Some(value) => done += value,
            None => done.push(if reference.is_empty() { '$' } else { UNKNOWN }),
        }
        rest = after;
    }
    done + rest
}

/// The length of `text` up to and with the bracket that closes its first.
pub(super) fn closing(text: &str, open: char, close: char) -> Option<usize> {
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth == 0
    });
    end.map(|end| end + 1)
}

/// Masks a `request` that is empty, cut short with dots, or too short to be one: a guide's reader
/// or a later `sed` puts the real one there.
pub(super) fn mask_abridged_request(lines: &mut [(usize, String)]) {
    let Some(at) = lines
        .iter()
        .position(|(_, line)| line.trim_start().starts_with("request:"))
    else {
        return;
    };
    let indent = |line: &str| line.len() - line.trim_start().len();
    let margin = indent(&lines[at].1);
    let more = lines[at + 1..]
        .iter()
        .take_while(|(_, line)| indent(line) > margin)
        .count();
    let value = &mut lines[at..=at + more];
    let length: usize = value.iter().map(|(_, line)| line.trim().len()).sum();
    if length < 200
        || value
            .iter()
            .any(|(_, line)| line.contains("...") || line.contains('…'))
    {
        value.iter_mut().for_each(|(_, line)| line.clear());
        value[0].1 = format!("{}request: {UNKNOWN}", " ".repeat(margin));
    }
}
