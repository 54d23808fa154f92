//! Finds each embedded object by its `kind` line, and reads every request that the template or
//! script around it can produce.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::branches::{self, Branch, Branches};
use super::excerpt::{self, Line, Margin};
use super::mask::{self, Mask, Variables};
use super::openssl::{self, Command};
use crate::causes::topics::scan::ProblemId;
use crate::model::{Api, words};
use crate::rules::Field;
use crate::scan::error::MAX_REQUESTS;
use crate::scan::found::{Form, FoundRequest, Problem, Property};
use crate::scan::object::{self, KIND};
use crate::scan::text::{FileText, pattern};
use crate::scan::tree::Node;
use crate::scan::yaml;

/// How many renderings of one object are tried. Any further conditions are assumed to be true.
const MAX_RENDERINGS: usize = 32;

/// What is known of the file from outside it.
pub(crate) struct Context<'a> {
    pub(crate) is_source: bool,
    pub(crate) is_kustomization: bool,
    /// The script that fills the file in.
    pub(crate) script: Option<&'a str>,
}

pub(crate) fn read(text: &mut FileText, context: &Context) {
    if !text.other_lines().any(|(_, line)| line.contains(KIND)) {
        return;
    }
    let lines = excerpt::lines_of(text.text);
    let texts = || lines.iter().map(|(_, line)| &**line);
    let shell = Branches::of(texts(), branches::of_shell);
    let variables = if context.is_source {
        Variables::default()
    } else {
        Variables::of(
            (texts().enumerate()).map(|(at, line)| (line, shell.around(at).next().is_some())),
        )
    };
    let mask = Mask {
        variables: Some(&variables),
        is_source: context.is_source,
    };
    let reader = Reader {
        context,
        template: Branches::of(texts(), branches::of_template),
        commands: openssl::commands(context.script.unwrap_or(text.text), mask),
        lines: &lines,
        shell,
        mask,
    };
    reader.read_blocks(text);
    // In source code, braces hold the language's own expressions.
    if !context.is_source {
        reader.read_braces(text);
    }
}

struct Reader<'a> {
    context: &'a Context<'a>,
    lines: &'a [(usize, Cow<'a, str>)],
    template: Branches,
    shell: Branches,
    commands: Vec<Command>,
    mask: Mask<'a>,
}

impl Reader<'_> {
    /// Objects in YAML's block style.
    fn read_blocks(&self, text: &mut FileText) {
        let kinds = (self.lines.iter().enumerate())
            .filter(|(_, (number, line))| line.contains(KIND) && !text.is_covered(*number));
        let kinds: Vec<_> = kinds
            .filter_map(|(at, (_, line))| Some((at, Margin::of(line)?)))
            .collect();
        let mut seen = BTreeSet::new();
        for (kind, margin) in kinds.into_iter().take(MAX_REQUESTS + 1) {
            if seen.contains(&kind) {
                continue;
            }
            let enclosing: Vec<_> = self.template.around(kind).collect();
            let cut = margin.cut(kind, self.lines.len(), |at| {
                let is_shown = !self.template.is_control(at) && self.is_kept(at, &enclosing);
                is_shown.then(|| &*self.lines[at].1)
            });
            seen.extend(cut.iter().map(|line| line.index));
            let (Some(first), Some(last)) = (cut.first(), cut.last()) else {
                continue;
            };
            let lines = self.number(first.index)..=self.number(last.index);
            let Some(mut renderings) = self.renderings(text.file, &cut, &enclosing) else {
                continue;
            };
            let Some((_, mut found)) = renderings.first().cloned() else {
                text.cover(lines);
                continue;
            };
            if renderings.len() > 1 {
                found.renderings = std::mem::take(&mut renderings);
            }
            let guard = self.template.guard(kind).or(self.shell.guard(kind));
            found.version_guard = guard.map(|at| self.number(at));
            text.add(found, lines);
        }
    }

    /// Whether the line is printed when the `taken` branches are, and the first of any other.
    fn is_kept(&self, index: usize, taken: &[Branch]) -> bool {
        let is_ruled_out = |(condition, branch): Branch| {
            taken
                .iter()
                .any(|other| other.0 == condition && other.1 != branch)
        };
        !self.template.around(index).any(is_ruled_out)
    }

    /// The different requests that the conditions inside an object can make of it. `None`: one
    /// of them cannot be read.
    fn renderings(
        &self,
        file: &str,
        cut: &[Line],
        around: &[Branch],
    ) -> Option<Vec<(Vec<usize>, FoundRequest)>> {
        let inside = cut.iter().flat_map(|line| self.template.around(line.index));
        let inside: BTreeSet<_> = inside
            .map(|(index, _)| index)
            .filter(|index| around.iter().all(|branch| branch.0 != *index))
            .collect();
        let mut choices = vec![Vec::new()];
        // From the last, so that the spec's conditions count before those of labels.
        for index in inside.into_iter().rev() {
            let condition = &self.template.conditions[index];
            let ways = condition.branches.len() + usize::from(!condition.has_else);
            let is_room = choices.len() * ways <= MAX_RENDERINGS;
            let ways = if is_room
                || condition.is_about_version && choices.len() * ways <= 4 * MAX_RENDERINGS
            {
                ways
            } else {
                1
            };
            let with = |branch| {
                choices
                    .iter()
                    .map(move |taken: &Vec<Branch>| [&taken[..], &[(index, branch)]].concat())
            };
            choices = (0..ways).flat_map(with).collect();
        }
        let mut renderings: Vec<(Vec<usize>, FoundRequest)> = Vec::new();
        for (attempt, taken) in choices.iter().enumerate() {
            let kept: Vec<_> = cut
                .iter()
                .filter(|line| self.is_kept(line.index, taken))
                .cloned()
                .collect();
            let node = match self.parse(&kept) {
                Some(node) => node,
                // Conditions may depend on each other, so that this choice is never made.
                None if attempt > 0 => continue,
                None => return None,
            };
            let Some(found) = self.read_request(file, &node, &kept) else {
                continue;
            };
            let is_same = |(_, other): &(_, FoundRequest)| {
                (&other.request, &other.unknown, &other.refusals)
                    == (&found.request, &found.unknown, &found.refusals)
            };
            if !renderings.iter().any(is_same) {
                let starts = taken.iter().rev().filter_map(|&(index, branch)| {
                    self.template.conditions[index].branches.get(branch)
                });
                renderings.push((starts.map(|at| self.number(*at)).collect(), found));
            }
        }
        Some(renderings)
    }

    fn parse(&self, cut: &[Line]) -> Option<Node> {
        let opener = cut
            .first()?
            .index
            .checked_sub(1)
            .map_or("", |at| &self.lines[at].1);
        // What a quoted here-document holds goes to kubectl as it stands.
        let is_literal = pattern!(r#"<<-? ?['"\\]"#).is_match(opener)
            && pattern!(r"\bkubectl +(create|apply)").is_match(opener)
            && !pattern!(r"\b(envsubst|sed)\b").is_match(opener);
        let has_shell_only = |line: &Line| line.text.contains(['$', '`']);
        let variables = self
            .mask
            .variables
            .filter(|_| !(is_literal && cut.iter().any(has_shell_only)));
        let lines = excerpt::to_yaml(
            cut,
            Mask {
                variables,
                ..self.mask
            },
        );
        let lines = lines
            .into_iter()
            .map(|line| (self.number(line.index), line.text));
        let mut lines: Vec<_> = lines.collect();
        if variables.is_some() {
            mask::mask_abridged_request(&mut lines);
        }
        yaml::of_lines(&lines)
    }

    /// Objects in JSON, or in YAML's flow style.
    fn read_braces(&self, text: &mut FileText) {
        let kind =
            pattern!(r#"[{,]\s*(\\?"kind\\?"\s*:\s*\\?"|kind: +["']?)CertificateSigningRequest\b"#);
        let kinds = kind.find_iter(text.text).map(|matched| matched.end());
        let kinds: Vec<_> = kinds
            .filter(|at| !text.is_covered(text.line_at(*at)))
            .collect();
        for kind in kinds.into_iter().take(MAX_REQUESTS + 1) {
            let Some((start, end)) = excerpt::braces_around(text.text, kind) else {
                continue;
            };
            let lines = text.line_at(start)..=text.line_at(end - 1);
            let before = text.text[..start]
                .rsplit('\n')
                .next()
                .filter(|before| before.len() < 500);
            if before.is_some_and(|before| before.trim_start().starts_with('#')) {
                continue;
            }
            let source = text.text[start..end].replace("\\\"", "\"");
            let masked = source
                .lines()
                .map(|line| self.mask.line(line.trim_end_matches('\\').trim()));
            let masked: Vec<_> = lines.clone().zip(masked).collect();
            let cut = [Line {
                index: 0,
                text: source,
            }];
            match yaml::of_lines(&masked).map(|node| self.read_request(text.file, &node, &cut)) {
                Some(Some(found)) => text.add(found, lines),
                Some(None) => text.cover(lines),
                None => {}
            }
        }
    }

    /// `None` for a mere reference to a request, in a version that is still served.
    fn read_request(&self, file: &str, node: &Node, cut: &[Line]) -> Option<FoundRequest> {
        let version = node.get("apiVersion").or(node.get("api_version"));
        let api = version.and_then(Node::text).and_then(object::api_of);
        let spec = node.get("spec");
        let is_whole = spec.is_some_and(|spec| spec.written("request").is_some() || spec.is_open());
        let has_body = spec.is_some() || node.is_open() || node.get("definition").is_some();
        if !has_body && api != Some(Api::V1beta1) {
            return None;
        }
        let mut found = object::read(file, node, None);
        if !is_whole || version.is_none() {
            let cause = if self.context.is_kustomization {
                ProblemId::KustomizePatch
            } else {
                ProblemId::Fragment
            };
            found.form = Form::Partial(Problem::new(node.line, cause));
            found.set_api(api);
        }
        let written = |key: &str| {
            cut.iter()
                .find_map(|line| line.text.trim_start().strip_prefix(key))
        };
        if let Some(name) = written("name:").filter(|_| found.name.contains('*')) {
            let name = object::shown(name.trim().trim_matches(['"', '\'']));
            found.name = words::excerpt(name, 80);
        }
        if found.unknown.contains(&Property::Key) && found.refusals.is_empty() {
            let source = written("request:").or(cut.first().map(|line| &*line.text));
            let line = found.line_of(Some(Field::Request));
            if let Some(subject) =
                openssl::subject_for(&self.commands, source.unwrap_or_default(), line)
            {
                found.set_subject(subject);
            }
        }
        Some(found)
    }

    fn number(&self, index: usize) -> usize {
        self.lines[index.min(self.lines.len() - 1)].0
    }
}
