//! Makes a server's words safe to print and to publish, and alike from run to run.

use std::net::IpAddr;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::CaseResult;
use crate::model::{RUN, is_documentation, words};

const LONGEST_MESSAGE: usize = 600;

/// What is private whoever's it is, and what stands in for it.
static PRIVATE: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    [
        (r"(?s)-----BEGIN [A-Z ]+-----.*?(-----END [A-Z ]+-----|$)", "{pem}"),
        // Validation echoes the whole request, as Go bytes or as base64.
        (r"\[\]byte\{[^}]*\}", "{data}"),
        (r"eyJ[\w-]+\.[\w-]+\.[\w-]*", "{token}"),
        (r"(?i)\bbearer [\w.~+/=-]{8,}", "Bearer {token}"),
        (r"[A-Za-z0-9+/]{80,}=*", "{data}"),
        (r#"https?://[^\s"']+"#, "{url}"),
        (r#"arn:aws[\w-]*:[^\s"']+"#, "{arn}"),
        (r"[\w.+-]+@[\w-]+(\.[\w-]+)+", "{email}"),
        (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "{uid}"),
    ]
    .map(|(pattern, replacement)| (Regex::new(pattern).expect("a valid pattern"), replacement))
    .into()
});

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\d{1,3}(?:\.\d{1,3}){3})(?::\d+)?|([0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]+)")
        .expect("a valid pattern")
});

/// Knows what is private about one run.
#[derive(Default)]
pub(crate) struct Redactor {
    run: String,
    secrets: Vec<String>,
    names: Vec<(String, &'static str)>,
}

impl Redactor {
    /// `secrets` go wherever they stand; `names` only as whole words.
    pub(crate) fn new(
        run: &str,
        secrets: Vec<String>,
        mut names: Vec<(String, &'static str)>,
    ) -> Self {
        names.retain(|(name, _)| !name.is_empty());
        names.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        let secrets = secrets.into_iter().filter(|secret| !secret.is_empty()).collect();
        Self { run: run.to_owned(), secrets, names }
    }

    /// Cleans every piece of foreign text in a result.
    pub(crate) fn result(&self, result: &mut CaseResult) {
        let details = result.certificate.iter_mut().flat_map(|facts| &mut facts.details);
        let texts = [&mut result.message]
            .into_iter()
            .chain(&mut result.reason)
            .chain(&mut result.login_message)
            .chain(&mut result.events)
            .chain(details);
        for text in texts.filter(|text| !text.is_empty()) {
            *text = self.text(text);
        }
    }

    pub(crate) fn text(&self, text: &str) -> String {
        let mut text = self.without_secrets(text);
        for (pattern, replacement) in PRIVATE.iter() {
            text = pattern.replace_all(&text, regex::NoExpand(replacement)).into_owned();
        }
        text = without_addresses(&text);
        for (name, replacement) in &self.names {
            text = replace_word(&text, name, replacement);
        }
        if !self.run.is_empty() {
            text = without_run(&text, &self.run);
        }
        words::shorten(&words::one_line(&text), LONGEST_MESSAGE)
    }

    /// For the user's own terminal, where addresses and names help.
    pub(crate) fn without_secrets(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "{secret}"))
    }

    /// Whether the text still holds an address, a URL, a token or the like.
    pub(crate) fn finds_private(text: &str) -> bool {
        PRIVATE.iter().any(|(pattern, _)| pattern.is_match(text)) || without_addresses(text) != text
    }
}

fn without_addresses(text: &str) -> String {
    let replace = |found: &Captures| {
        let address = found.get(1).or(found.get(2)).map_or("", |address| address.as_str());
        match address.parse::<IpAddr>() {
            Ok(address) if !is_documentation(address) => "{address}".to_owned(),
            _ => found[0].to_owned(),
        }
    };
    ADDRESS.replace_all(text, replace).into_owned()
}

/// Object names end in `<run>-<number>`, and the number depends on timing.
fn without_run(text: &str, run: &str) -> String {
    let mut pieces = text.split(run);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |done, piece| {
        let numbered =
            piece.strip_prefix('-').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        done + RUN
            + numbered.map_or(piece, |rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()))
    })
}

fn replace_word(text: &str, word: &str, replacement: &str) -> String {
    let joins = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '{' | '}');
    let mut done = String::new();
    let mut from = 0;
    for (at, _) in text.match_indices(word) {
        let (before, after) = (&text[..at], &text[at + word.len()..]);
        // A context called `kubernetes` must not eat `kubernetes.io`.
        let goes_on = after.strip_prefix('.').unwrap_or(after).starts_with(joins);
        if !before.ends_with(joins) && !goes_on {
            done.push_str(&text[from..at]);
            done.push_str(replacement);
            from = at + word.len();
        }
    }
    done + &text[from..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redact(text: &str) -> String {
        let names = vec![("kubernetes".into(), "{context}"), ("alice".into(), "{user}")];
        Redactor::new("x7k2", vec!["hunter2".into()], names).text(text)
    }

    #[test]
    fn private_words_go() {
        assert_eq!(redact(r#"User "alice" sent hunter2"#), r#"User "{user}" sent {secret}"#);
        assert_eq!(
            redact(r#"Post "https://hook.corp:443/v": dial tcp 10.0.0.1:443 or [fd00::1]"#),
            r#"Post "{url}": dial tcp {address} or [{address}]"#
        );
        assert_eq!(redact("bob@example.com arn:aws:iam::1:role/x"), "{email} {arn}");
        assert_eq!(redact("in kubernetes."), "in {context}.");
    }

    #[test]
    fn useful_words_stay() {
        let text = "kubernetes.io/kubelet-serving wants system:node:a at 192.0.2.1, said malice at 12:30:00";
        assert_eq!(redact(text), text);
        assert!(!Redactor::finds_private(text));
    }

    #[test]
    fn runs_read_alike() {
        assert_eq!(
            redact(r#""csrprobe-x7k2-17" for x7k2.invalid: []byte{0x2d, 0x2d}: bad"#),
            r#""csrprobe-{run}" for {run}.invalid: {data}: bad"#
        );
    }
}
