//! What works on the cluster, and which software would break there.

use indexmap::IndexSet;

use crate::judge::Judgement;
use crate::knowledge::{Answer, Support};
use crate::model::Outcome;
use crate::render::page::{Detail, Page};
use crate::render::screen::Tone;

const BELOW: &str = "          ";
const ORDINARY: &str = "Ordinary request";

pub(super) fn purposes(page: &mut Page, judgement: &Judgement, detail: Detail) {
    let usual = judgement.usual();
    let is_shown = |answer: &&Answer| {
        !answer.purpose.is_workload && (detail == Detail::Full || !usual.rules_out(answer))
    };
    let answers: Vec<_> = judgement.answers.iter().filter(is_shown).collect();
    if answers.is_empty() {
        return;
    }
    let hint = match detail {
        Detail::Brief => " (--verbose for details)",
        Detail::Full => "",
    };
    page.line("");
    page.cells(&[(Tone::Strong, "What works here"), (Tone::Plain, hint)]);
    let is_like_the_first =
        |answer: &&Answer| answer.support == Support::Unknown && answer.why == answers[0].why;
    if detail == Detail::Brief && answers.len() > 1 && answers.iter().all(is_like_the_first) {
        let text = format!("Every kind of certificate: {}", answers[0].why);
        return page.marked(Tone::Doubtful, &format!("  {:<8}", Support::Unknown), &text);
    }
    let mut caveats = IndexSet::new();
    for answer in answers {
        let falls_short = matches!(answer.support, Support::Partly | Support::No);
        let is_usual = falls_short && usual.is_as_upstream(answer);
        let mut title = answer.purpose.title.clone();
        // A caveat keeps a "no" that is particular to this cluster from being read too widely.
        if let Some(caveat) = &answer.purpose.caveat
            && (detail == Detail::Full || (falls_short && !is_usual))
        {
            title += &format!(" [{}]", caveats.insert_full(caveat).0 + 1);
        }
        if is_usual {
            title += " (normal for this version)";
        }
        let lead = format!("  {:<8}", answer.support);
        if is_usual && detail == Detail::Brief {
            page.marked(Tone::Plain, &lead, &title);
            continue;
        }
        let fix = answer.purpose.fix.as_ref().filter(|_| falls_short);
        let mut obstacles = fix.map_or(Vec::new(), |_| obstacles(judgement, answer, detail));
        // Where other requests fail too, the ordinary one's failure goes first in their list.
        if answer.support == Support::No && !obstacles.is_empty() && answer.is_by_the_first() {
            obstacles.insert(0, format!("{ORDINARY}: {}", answer.why));
        } else {
            title = with_why(&title, answer);
        }
        page.marked(answer.support.into(), &lead, &title);
        for obstacle in obstacles {
            page.wrapped(&format!("{BELOW}- "), &obstacle);
        }
        if let Some(fix) = fix {
            page.marked(Tone::Strong, &format!("{BELOW}Instead: "), fix);
        }
    }
    for (index, caveat) in caveats.iter().enumerate() {
        page.wrapped(&format!("  [{}] ", index + 1), caveat);
    }
}

/// Why the candidates before the one that works do not.
fn obstacles(judgement: &Judgement, answer: &Answer, detail: Detail) -> Vec<String> {
    let mut lines = Vec::new();
    let usual = judgement.usual();
    let before = (answer.candidates.iter().enumerate())
        .take_while(|(_, (_, fitness))| fitness.support != Support::Yes)
        .filter(|(_, (_, fitness))| fitness.support == Support::No && fitness.why != answer.why);
    for (index, (case, fitness)) in before {
        let (domain, signer) = case.request.signer().split_once('/').unwrap_or_default();
        // That a vendor's signer is absent is not worth a line, since most clusters have none.
        let is_absent =
            !["", "kubernetes.io"].contains(&domain) && fitness.outcomes != [Outcome::Issued];
        let request = match (index, signer) {
            (0, _) => ORDINARY.to_owned(),
            (_, "") => format!("Through {}", case.request.api),
            _ => format!("Another request to {signer}"),
        };
        if detail == Detail::Brief && usual.rules_out_case(answer.purpose, case) {
            continue;
        }
        if fitness.is_unavailable() {
            lines.push(fitness.why.clone());
        } else if !is_absent {
            lines.push(format!("{request}: {}", fitness.why));
        }
    }
    lines
}

pub(super) fn workloads(page: &mut Page, judgement: &Judgement, detail: Detail) {
    let usual = judgement.usual();
    let (everywhere, here): (Vec<_>, Vec<_>) = (judgement.answers.iter())
        .filter(|answer| answer.purpose.is_workload && answer.support == Support::No)
        .partition(|answer| usual.is_as_upstream(answer));
    let mut list = |heading: &str, answers: Vec<&Answer>| {
        if !answers.is_empty() {
            page.heading(heading);
        }
        for answer in answers {
            page.wrapped("  - ", &with_why(&answer.purpose.title, answer));
        }
    };
    list("Software that would break here, if you run it", here);
    if detail == Detail::Full {
        let version = judgement.report.minor();
        let heading = format!("Software that breaks on upstream Kubernetes {version} too");
        list(&heading, everywhere);
    }
}

fn with_why(title: &str, answer: &Answer) -> String {
    if answer.why.is_empty() {
        title.to_owned()
    } else {
        format!("{title}: {}", answer.why)
    }
}
