//! Findings as annotations, which is how CI systems show them. SARIF and GitHub's workflow commands
//! both have this text.

use crate::assessment::{Finding, Subject};
use crate::model::words::one_line;

/// How a command introduces one of its findings.
pub(super) struct Heading {
    pub(super) title: String,
    /// The name of what the finding is about. It may be empty.
    pub(super) name: String,
}

/// The heading, the reason and the fix, each on a line.
pub(super) fn message<D>(finding: &Finding<D>, heading: &Heading) -> String {
    let Heading { title, name } = heading;
    let mut lines = vec![
        if name.is_empty() {
            title.clone()
        } else {
            format!("{name}: {title}")
        },
        finding.cause.text(),
    ];
    lines.extend(finding.cause.fix.iter().map(|fix| format!("Fix: {fix}")));
    let lines: Vec<_> = lines.iter().map(|line| one_line(line)).collect();
    lines.join("\n")
}

/// The file and the line, if the finding has them. The file has `/`, and no leading `./`.
pub(super) fn place<D>(finding: &Finding<D>) -> Option<(String, usize)> {
    let Subject::Place { file, line } = &finding.subject else {
        return None;
    };
    let file = file.replace(std::path::MAIN_SEPARATOR, "/");
    Some((file.trim_start_matches("./").to_owned(), *line))
}
