//! The subject that a script's own `openssl req` gives its request.

use super::mask::Mask;
use crate::scan::found::Subject;
use crate::scan::text::pattern;
use crate::scan::tree::UNKNOWN;

const MAX_COMMANDS: usize = 200;

/// A command that makes a request.
pub(super) struct Command {
    line: usize,
    /// The name of the file that it writes, as [`plain`] gives it.
    out: Option<String>,
    subject: Option<Subject>,
}

pub(super) fn commands(text: &str, mask: Mask) -> Vec<Command> {
    let command = pattern!(r"(?m)^[^#\n]*\bopenssl +req\b((?:.*\\\n)*.*)");
    let mut commands = Vec::new();
    let sans = configured_sans(text, mask);
    for matched in command.captures_iter(text).take(MAX_COMMANDS) {
        let arguments = matched[1].replace("\\\n", " ");
        let words = shlex::Shlex::new(first_command(&mask.line(&arguments))).collect::<Vec<_>>();
        let has = |flag: &str| words.iter().any(|word| word == flag);
        if has("-x509") || !(has("-new") || has("-newkey")) {
            continue;
        }
        let values = |flag: &'static str| {
            words
                .windows(2)
                .filter(move |pair| pair[0] == flag)
                .map(|pair| &pair[1])
        };
        let added = values("-addext").find_map(|value| value.split_once("subjectAltName"));
        let has_unknown_flags = words.windows(2).any(|pair| {
            let takes_a_value =
                pattern!("^-(key|keyout|newkey|out|subj|days|passin|passout)$").is_match(&pair[0]);
            pair[1].starts_with(UNKNOWN) && !takes_a_value
        });
        let sans = match added {
            Some((_, list)) => sans_in(list),
            None if has("-config") => sans.clone(),
            None if has_unknown_flags => None,
            None => Some(Vec::new()),
        };
        let out = pattern!(r"-out +(\S+)").captures(&arguments);
        commands.push(Command {
            line: text[..matched.get_match().start()].matches('\n').count() + 1,
            out: out.and_then(|out| Some(plain(&out[1]).rsplit('/').next()?.to_owned())),
            subject: values("-subj").next().map(|name| subject(name, sans)),
        });
    }
    commands
}

/// The subject of the request that `source`, the text after `request:` on `line`, puts in.
pub(super) fn subject_for<'a>(
    commands: &'a [Command],
    source: &str,
    line: usize,
) -> Option<&'a Subject> {
    let source = plain(source);
    let is_read = |command: &&Command| {
        let mut files = source.split(|c: char| c.is_whitespace() || "/<>|(`".contains(c));
        files.any(|file| !file.is_empty() && Some(file) == command.out.as_deref())
    };
    let names_a_file = pattern!(r"\.(csr|pem|req)\b").is_match(&source);
    let mut read = commands.iter().filter(is_read);
    let command = match commands {
        [only] if !names_a_file || only.out.is_none() => only,
        _ => (read.clone().rfind(|command| command.line < line)).or(read.next())?,
    };
    command.subject.as_ref()
}

/// Up to what ends a command: a pipe, `;`, `&`, or the `)` of a substitution around it.
fn first_command(text: &str) -> &str {
    let command = pattern!(r#"^(?:"[^"]*"|'[^']*'|\([^()]*\)|\\.|[^"'|;&()\\])*"#);
    command.find(text).map_or(text, |matched| matched.as_str())
}

/// Without the marks by which two spellings of one path differ.
fn plain(text: &str) -> String {
    text.replace(['"', '\'', '{', '}', ';', ')'], "")
}

/// Reads `/O=group/CN=name`. A variable is taken to stay within its own part.
fn subject(name: &str, sans: Option<Vec<String>>) -> Subject {
    let mut subject = Subject {
        sans,
        ..Subject::default()
    };
    let two = format!("{UNKNOWN}{UNKNOWN}");
    for part in pattern!(r"(?:\\.|[^/+\\])+").find_iter(name) {
        let (key, value) = part.as_str().split_once('=').unwrap_or((part.as_str(), ""));
        match key.trim() {
            "CN" | "commonName" => subject.common_name = value.to_owned(),
            "O" | "organizationName" => subject.organizations.push(value.to_owned()),
            _ => {}
        }
        // `/CN=$NAME$GROUPS` and `$SUBJECT` bring parts of their own.
        if key.contains(UNKNOWN) || value.contains(&two) {
            subject.organizations.push(UNKNOWN.to_string());
        }
        if key.contains(UNKNOWN) && subject.common_name.is_empty() {
            subject.common_name = UNKNOWN.to_string();
        }
    }
    subject
}

/// The SANs of a configuration that the script itself writes, if it writes just one.
fn configured_sans(text: &str, mask: Mask) -> Option<Vec<String>> {
    let mut lists = pattern!(r"(?m)^\s*subjectAltName *(=.*)").captures_iter(text);
    let list = lists
        .next()
        .filter(|_| lists.next().is_none() && text.contains("req_extensions"))?;
    if !list[1].contains('@') {
        return sans_in(&mask.line(&list[1]));
    }
    let names = pattern!(r"(?m)^\s*(DNS|IP|URI|email)\.\d+ *= *(.*)").captures_iter(text);
    let names: Vec<_> = names
        .map(|name| format!("{}:{}", &name[1], mask.line(&name[2])))
        .collect();
    sans_in(&names.join(","))
}

/// Reads `=DNS:name,IP:address`.
fn sans_in(list: &str) -> Option<Vec<String>> {
    let san = |entry: &str| {
        let (kind, name) = entry.trim().split_once(':')?;
        let kind = kind.to_lowercase();
        ["dns", "ip", "uri", "email"]
            .contains(&kind.as_str())
            .then(|| format!("{kind}:{name}"))
    };
    list.trim_start_matches([' ', '='])
        .split(',')
        .map(san)
        .collect()
}
