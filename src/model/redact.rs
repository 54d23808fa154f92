//! Makes a server's words safe to print and to publish, and the same from run to run.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{RUN, is_documentation, words};

const LONGEST_MESSAGE: usize = 600;
const LONGEST_NAME: usize = 200;
/// Any piece of a secret that is this long is removed too, because a server that echoes the secret
/// may escape it or cut it short.
const PIECE: usize = 16;

/// Patterns of text that is private in any cluster, each with its placeholder.
static PRIVATE: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    [
        (
            r"(?s)-----BEGIN [A-Z ]+-----.*?(-----END [A-Z ]+-----|$)",
            "{pem}",
        ),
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

/// Numbers joined by dots, with a port if one follows. The whole sequence is matched, so that a part
/// of a longer one is not mistaken for an address.
static DOTTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\d+(?:\.\d+){3})((?:\.\d+)*)(:\d+)?").expect("a valid pattern"));
/// Words joined by colons, matched whole for the same reason.
static COLONS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9A-Za-z]*(?::[0-9A-Za-z]*){2,}").expect("a valid pattern"));

/// Kubernetes' own names and ours, which stay whole even where a context is called `kubernetes`.
static PUBLIC: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\b(certificates\.k8s|k8s|kubernetes)\.io(/(kube[a-z-]*|legacy-unknown))?|(csrprobe-)?\{[a-z]+\}";
    Regex::new(pattern).expect("a valid pattern")
});

/// How the authorizer names the caller. It escapes the name, and the run may not know the name at
/// all, so the known names do not cover this.
static CALLER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"User "(?:[^"\\]|\\.)*""#).expect("a valid pattern"));

/// Knows what is private about one run.
#[derive(Default)]
pub(crate) struct Redactor {
    run: String,
    /// The secrets that are shorter than a piece.
    short: Vec<String>,
    /// Every piece of the other secrets.
    pieces: HashSet<[u8; PIECE]>,
    names: Vec<(String, &'static str)>,
}

impl Redactor {
    /// `secrets` are removed wherever they stand. `names` are replaced by their placeholders, and
    /// only as whole words.
    pub(crate) fn new(
        run: &str,
        secrets: Vec<String>,
        mut names: Vec<(String, &'static str)>,
    ) -> Self {
        names.retain(|(name, _)| !name.is_empty());
        names.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        let pieces = secrets
            .iter()
            .flat_map(|secret| secret.as_bytes().array_windows());
        let pieces = pieces.copied().collect();
        let short = secrets
            .into_iter()
            .filter(|secret| (1..PIECE).contains(&secret.len()));
        Self {
            run: run.to_owned(),
            short: short.collect(),
            pieces,
            names,
        }
    }

    /// A server's message, made safe to publish.
    pub(crate) fn text(&self, text: &str) -> String {
        let mut text = self.without_secrets(text);
        for (pattern, replacement) in PRIVATE.iter() {
            text = pattern
                .replace_all(&text, regex::NoExpand(replacement))
                .into_owned();
        }
        text = without_caller(&without_addresses(&text));
        if !self.run.is_empty() {
            text = without_run(&text, &self.run);
        }
        for (name, replacement) in &self.names {
            text = replace_word(&text, name, replacement);
        }
        words::excerpt(&text, LONGEST_MESSAGE)
    }

    /// A server's word for something, such as its version, made safe to print.
    pub(crate) fn name(&self, name: &str) -> String {
        words::excerpt(&self.without_secrets(name), LONGEST_NAME)
    }

    /// Removes only the secrets. This is for the user's own terminal, where addresses and names help.
    pub(crate) fn without_secrets(&self, text: &str) -> String {
        let (mut kept, mut secret_until) = (String::new(), 0);
        for (offset, character) in text.char_indices() {
            let rest = &text.as_bytes()[offset..];
            let piece = rest
                .first_chunk()
                .filter(|piece| self.pieces.contains(*piece));
            let whole = || {
                self.short
                    .iter()
                    .find(|secret| rest.starts_with(secret.as_bytes()))
            };
            match piece.map(|_| PIECE).or_else(|| whole().map(String::len)) {
                Some(length) => {
                    kept.push_str(if offset >= secret_until {
                        "{secret}"
                    } else {
                        ""
                    });
                    secret_until = secret_until.max(offset + length);
                }
                None if offset >= secret_until => kept.push(character),
                None => {}
            }
        }
        kept
    }

    /// Whether the text still holds an address, a URL, a token or the like.
    pub(crate) fn finds_private(text: &str) -> bool {
        PRIVATE.iter().any(|(pattern, _)| pattern.is_match(text)) || without_addresses(text) != text
    }
}

/// Replaces every IP address except those for documentation, which the cases use.
fn without_addresses(text: &str) -> String {
    let text = DOTTED.replace_all(text, without_ipv4);
    let without_ipv6 = |found: &Captures| without_ipv6(&found[0]);
    COLONS.replace_all(&text, without_ipv6).into_owned()
}

fn without_ipv4(found: &Captures) -> String {
    let (first_four, further_numbers, port) = (&found[1], &found[2], found.get(3));
    // An X.509 object identifier looks like an address. Only three families have just four numbers.
    let oid_prefixes = if further_numbers.is_empty() {
        ["2.5.4.", "2.5.29.", "1.3.101."]
    } else {
        ["0.", "1.", "2."]
    };
    let is_oid = port.is_none()
        && oid_prefixes
            .iter()
            .any(|prefix| first_four.starts_with(prefix));
    if !is_oid && is_private_address(first_four) {
        "{address}".to_owned()
    } else {
        found[0].to_owned()
    }
}

/// `joined` is words joined by colons. An address in it may have a label before it or a port after
/// it, as in `addr:fd00::1`. So up to three words are cut off at either end, at single colons, and
/// the first remainder that parses is the address.
fn without_ipv6(joined: &str) -> String {
    let is_single =
        |&colon: &usize| !joined[..colon].ends_with(':') && !joined[colon + 1..].starts_with(':');
    let colons = joined.match_indices(':').map(|(colon, _)| colon);
    let cuts: Vec<_> = colons.filter(is_single).collect();
    let starts = cuts.iter().take(3).map(|colon| colon + 1);
    for start in [0].into_iter().chain(starts) {
        let ends = cuts.iter().rev().take(3).copied();
        for end in [joined.len()].into_iter().chain(ends) {
            let candidate = joined.get(start..end).unwrap_or_default();
            if is_private_address(candidate) {
                return format!("{}{{address}}{}", &joined[..start], &joined[end..]);
            }
            if candidate.parse::<IpAddr>().is_ok() {
                return joined.to_owned();
            }
        }
    }
    joined.to_owned()
}

fn is_private_address(text: &str) -> bool {
    let address = text.parse::<IpAddr>();
    address.is_ok_and(|address| !is_documentation(address) && text != "::")
}

/// Replaces the user in an authorizer's message, unless it is one of the run's made-up nodes.
fn without_caller(text: &str) -> String {
    let replace = |found: &Captures| {
        if found[0].starts_with("User \"system:node:csrprobe-") {
            found[0].to_owned()
        } else {
            r#"User "{user}""#.to_owned()
        }
    };
    CALLER.replace_all(text, replace).into_owned()
}

/// Replaces the run id by `{run}`. In an object's name the id is followed by `-<number>`, which is
/// dropped too, because the number depends on timing.
fn without_run(text: &str, run: &str) -> String {
    let is_digit = |character: char| character.is_ascii_digit();
    let mut pieces = text.split(run);
    let mut replaced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        replaced += RUN;
        replaced += match piece.strip_prefix('-') {
            Some(numbered) if numbered.starts_with(is_digit) => {
                numbered.trim_start_matches(is_digit)
            }
            _ => piece,
        };
    }
    replaced
}

/// Replaces `word` in upper or lower case, unless it is part of a longer word or of a public name.
fn replace_word(text: &str, word: &str, replacement: &str) -> String {
    let mut public = PUBLIC.find_iter(text).peekable();
    let (mut done, mut from) = (String::new(), 0);
    let (lower, word) = (text.to_ascii_lowercase(), word.to_ascii_lowercase());
    for (start, _) in lower.match_indices(&word) {
        let end = start + word.len();
        while public.next_if(|name| name.end() <= start).is_some() {}
        let is_public = public
            .peek()
            .is_some_and(|name| name.start() <= start && end <= name.end());
        let goes_on = text[..start].ends_with(char::is_alphanumeric)
            || text[end..].starts_with(char::is_alphanumeric);
        if !is_public && !goes_on {
            done.extend([&text[from..start], replacement]);
            from = end;
        }
    }
    done + &text[from..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redact(text: &str) -> String {
        let names = vec![
            ("kubernetes".into(), "{context}"),
            ("alice".into(), "{user}"),
        ];
        Redactor::new("x7k2", vec!["hunter2".into()], names).text(text)
    }

    #[test]
    fn private_words_are_replaced() {
        assert_eq!(
            redact(r#"User "alice" sent hunter2"#),
            r#"User "{user}" sent {secret}"#
        );
        assert_eq!(
            redact(r#"Post "https://hook.corp:443/v": dial tcp 10.0.0.1:443 or [fd00::1]"#),
            r#"Post "{url}": dial tcp {address} or [{address}]"#
        );
        assert_eq!(
            redact("bob@example.com arn:aws:iam::1:role/x"),
            "{email} {arn}"
        );
        assert_eq!(redact("in kubernetes."), "in {context}.");
    }

    #[test]
    fn a_name_is_replaced_whatever_it_is_joined_to() {
        for text in [
            "alice-dev",
            "team_alice",
            "ns-alice_x",
            "alice.corp",
            "Alice's",
            "oidc:alice",
        ] {
            let expected = text.to_lowercase().replace("alice", "{user}");
            assert_eq!(redact(text), expected);
        }
        assert_eq!(redact("kubernetes-prod"), "{context}-prod");
    }

    #[test]
    fn an_address_is_replaced_whatever_it_is_joined_to() {
        for (text, kept) in [
            ("dial fd00::1: refused", "dial {address}: refused"),
            (
                "addr:fd00::1 ip_fd00::2 ::1",
                "addr:{address} ip_{address} {address}",
            ),
            ("fd00:1:2:3:4:5:6:7:443", "{address}:443"),
            (
                "2.5.29.17:443 10.0.0.1.443 x10.0.0.1",
                "{address} {address} x{address}",
            ),
        ] {
            assert_eq!(redact(text), kept);
        }
    }

    #[test]
    fn a_caller_is_replaced_in_any_spelling() {
        assert_eq!(
            redact(r#"User "a\"b &lt;c&gt;" cannot"#),
            r#"User "{user}" cannot"#
        );
    }

    #[test]
    fn a_secret_is_replaced_though_it_is_escaped_or_cut() {
        let secret = "0123456789abcdefghij+ABCDEFGHIJKLMNOPQRSTé";
        let redactor = Redactor::new("", vec![secret.into()], Vec::new());
        for (echo, kept) in [
            (format!("é {secret} é"), "é {secret} é"),
            (secret.replace('+', "%2B"), "{secret}%2B{secret}"),
            (format!("{}...", &secret[..18]), "{secret}..."),
        ] {
            assert_eq!(redactor.without_secrets(&echo), kept);
        }
    }

    #[test]
    fn useful_words_stay() {
        let text = "kubernetes.io/kubelet-serving wants system:node:a at 192.0.2.1, said malice at 12:30:00";
        let more =
            "k8s::admission, policy::add, a :: b, 2.5.29.17, 1.3.6.1.5.5.7.3.2, 2001:db8:1::1";
        for text in [text, more] {
            assert_eq!(redact(text), text);
            assert!(!Redactor::finds_private(text));
        }
    }

    #[test]
    fn runs_read_alike() {
        assert_eq!(
            redact(r#""csrprobe-x7k2-17" for x7k2.invalid: []byte{0x2d, 0x2d}: bad"#),
            r#""csrprobe-{run}" for {run}.invalid: {data}: bad"#
        );
    }
}
