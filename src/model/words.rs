//! Small helpers for text that people read.

use std::collections::BTreeMap;
use std::fmt::Display;

/// The candidate that `given` was most likely meant to be.
pub(crate) fn nearest<'a>(
    given: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let given: String = given
        .chars()
        .take(200)
        .flat_map(char::to_lowercase)
        .collect();
    candidates
        .into_iter()
        .min_by_key(|candidate| strsim::osa_distance(&given, &candidate.to_lowercase()))
}

/// ``unknown signer `x`; the nearest is `y` ``.
pub(crate) fn unknown<'a>(
    kind: &str,
    given: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> String {
    match nearest(given, candidates) {
        Some(nearest) => format!("unknown {kind} `{given}`; the nearest is `{nearest}`"),
        None => format!("unknown {kind} `{given}`"),
    }
}

/// `1 case`, `2 cases`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `3 issued, 1 failed`.
pub(crate) fn tally(counts: &BTreeMap<impl Display, usize>) -> String {
    counts
        .iter()
        .map(|(what, count)| format!("{count} {what}"))
        .collect::<Vec<_>>()
        .join(", ")
}

/// `text` as one word for a POSIX shell, which passes on exactly `text`.
///
/// Before a command is shown, control characters are removed from it, runs of white space are
/// joined, and `csrprobe` after a backtick is respelt. Any of these could turn one object's name
/// into another's. So a name that they would touch is written with octal escapes, which they leave
/// alone: `admins` and a carriage return becomes `"$(printf 'admins\015')"`.
pub(crate) fn quoted(text: &str) -> String {
    if !can_be_quoted(text) {
        // Expanding this unset variable makes the shell refuse the whole command.
        return "\"${A_NAME_WITH_A_NUL_BYTE?}\"".to_owned();
    }
    let is_left_alone =
        |c: char| c == ' ' || c.is_alphanumeric() || (c.is_ascii_graphic() && c != '`');
    if text.chars().all(is_left_alone)
        && !text.contains("  ")
        && let Ok(word) = shlex::try_quote(text)
    {
        return word.into_owned();
    }
    let mut escaped = String::new();
    for (index, byte) in text.bytes().enumerate() {
        // printf would take a leading hyphen for an option.
        let is_inner_hyphen = byte == b'-' && index > 0;
        if byte.is_ascii_alphanumeric() || b"_.:/@=,".contains(&byte) || is_inner_hyphen {
            escaped.push(char::from(byte));
        } else {
            escaped += &format!("\\{byte:03o}");
        }
    }
    // `$(...)` drops line feeds at the end. `$'...'` keeps them, but older releases of dash lack it.
    if text.ends_with('\n') {
        format!("$'{escaped}'")
    } else {
        format!("\"$(printf '{escaped}')\"")
    }
}

/// Whether a command can name `text`. No argument of a program can hold a NUL byte.
pub(crate) fn can_be_quoted(text: &str) -> bool {
    !text.contains('\0')
}

/// An error and its causes, joined by colons. A cause that the message already quotes is left out.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        // Some errors quote their cause themselves.
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}

/// A span of seconds in its largest useful unit: `15 min`, `45 d`.
pub(crate) fn span(seconds: i64) -> String {
    let rounded = |unit: i64| seconds.saturating_add(unit / 2) / unit;
    match seconds {
        ..120 => format!("{seconds} s"),
        120..7_200 => format!("{} min", rounded(60)),
        7_200..172_800 => format!("{} h", rounded(3_600)),
        _ => format!("{} d", rounded(86_400)),
    }
}

/// Foreign text on one line, without anything that a terminal would act on.
pub(crate) fn one_line(text: &str) -> String {
    printable(text)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

/// Keeps line feeds and tabs; replaces other control characters and direction overrides.
pub(crate) fn printable(text: &str) -> String {
    text.chars()
        .filter(|&c| c != '\r')
        .map(|c| match c {
            '\n' | '\t' => c,
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
                '\u{fffd}'
            }
            _ if c.is_control() => '\u{fffd}',
            _ => c,
        })
        .collect()
}

/// At most `limit` characters, with `...` where text was cut.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// At most `limit` characters of foreign text, on one line.
pub(crate) fn excerpt(text: &str, limit: usize) -> String {
    shorten(&one_line(text), limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_the_nearest_name() {
        let said = unknown("usage", "Client Auth", ["server auth", "client auth"]);
        assert_eq!(
            said,
            "unknown usage `Client Auth`; the nearest is `client auth`"
        );
    }

    #[test]
    fn control_sequences_are_defused() {
        assert_eq!(
            one_line("a\x1b[2Jb\r\n\u{9b}c\u{202e}"),
            "a\u{fffd}[2Jb \u{fffd}c\u{fffd}"
        );
    }

    #[test]
    #[cfg(unix)]
    fn a_quoted_name_reaches_the_program_whatever_is_done_to_its_line() {
        let echoed = |shell: &str, name: &str| {
            let word = quoted(name);
            assert_eq!(one_line(&word), word);
            assert!(!word.contains('`'), "{word}");
            let mut command = std::process::Command::new(shell);
            let output = command.arg("-c").arg(format!("printf %s {word}")).output();
            let output = output.unwrap();
            output
                .status
                .success()
                .then(|| String::from_utf8(output.stdout).unwrap())
        };
        for name in [
            "",
            "plain",
            " it's $HOME ",
            "two  spaces",
            "admins\r",
            "a\nb\t",
            "-n\u{1b}[2J%s\\n!",
            "\u{202e}zoë\u{a0}1",
            "`csrprobe x`",
        ] {
            assert_eq!(echoed("sh", name).as_deref(), Some(name));
            assert_eq!(echoed("bash", name).as_deref(), Some(name));
        }
        assert_eq!(echoed("bash", "admins\n").as_deref(), Some("admins\n"));
        assert_ne!(echoed("sh", "admins\n").as_deref(), Some("admins"));
        assert_eq!(echoed("sh", "admins\0"), None);
        assert_eq!(echoed("bash", "admins\0"), None);
    }

    #[test]
    fn spans_use_the_largest_useful_unit() {
        let spans = [15, 900, 86_400, 3_888_000].map(span);
        assert_eq!(spans, ["15 s", "15 min", "24 h", "45 d"]);
    }
}
