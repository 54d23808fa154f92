//! For scripts.

use serde_json::{Value, json};

use super::wording::{Results, evidence, outcome};
use crate::check::{Checked, Prediction, Reason};
use crate::scan::FoundRequest;

pub(crate) fn json(results: &Results) -> String {
    let entries = |Checked { found, answers }: &Checked| -> Vec<Value> {
        let entries = answers
            .iter()
            .map(|(against, answer)| entry(found, against, answer));
        entries.collect()
    };
    let ignored = (results.ignored.iter()).map(|one| json!({"file": one.file, "line": one.line}));
    let all = json!({
        "results": results.checked.iter().flat_map(entries).collect::<Vec<_>>(),
        "notes": results.notes,
        "ignored": ignored.collect::<Vec<_>>(),
        "files": results.files,
    });
    format!("{all:#}\n")
}

fn entry(found: &FoundRequest, against: &str, answer: &Prediction) -> Value {
    let upstream = answer.upstream.as_ref().map(|upstream| {
        let Reason { line, message, fix, cause } = &upstream.note;
        json!({"outcome": outcome(upstream), "line": line, "message": message, "fix": fix, "cause": cause})
    });
    json!({
        "file": found.file,
        "line": answer.note.line,
        "name": found.name,
        "against": against,
        "outcome": outcome(answer),
        "message": answer.note.message,
        "fix": answer.note.fix,
        "cause": answer.note.cause,
        "evidence": evidence(answer),
        "assumes": answer.assumes,
        "grade": answer.grade.map(|grade| grade.to_string()),
        "source": answer.source,
        "warnings": answer.warnings,
        "upstream": upstream,
        "sent": !answer.is_moot,
        "other_lines": found.other_lines,
        "client": found.client,
    })
}
