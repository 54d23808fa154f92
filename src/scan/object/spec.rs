//! The signer, usages and lifetime that a manifest asks for.

use std::collections::HashSet;

use super::fields::{self, quoted, shown};
use super::payload;
use crate::causes::topics::scan::ProblemId;
use crate::model::{Api, USAGES, signer, words};
use crate::rules::Field;
use crate::scan::found::{FoundRequest, Problem, Property};
use crate::scan::tree::{Node, UNKNOWN, Value};

pub(super) fn read(found: &mut FoundRequest, object: &Node) {
    let spec = object.written("spec").unwrap_or(object);
    let field = |key| object.get("spec").and_then(|spec| spec.get(key));
    for (part, key) in [
        (Field::Request, "request"),
        (Field::Signer, "signerName"),
        (Field::Usages, "usages"),
        (Field::Lifetime, "expirationSeconds"),
    ] {
        found
            .lines
            .insert(part, spec.written(key).unwrap_or(spec).line);
    }
    let is_unknown = |key| field(key).map_or(spec.is_open(), Node::is_unknown);
    found.set_known(Property::Signer, !is_unknown("signerName"));
    found.set_known(Property::Usages, !is_unknown("usages"));
    found.set_known(
        Property::Lifetime,
        !field("expirationSeconds").is_some_and(Node::is_unknown),
    );

    if is_unknown("request") {
        found.forget_subject()
    } else {
        payload::read(found, field("request"))
    }
    if let Some(node) = field("signerName") {
        read_signer(found, node);
    }
    if let Some(items) = field("usages").and_then(Node::items) {
        found.set_known(Property::Usages, !items.iter().any(Node::is_unknown));
        let known = items.iter().filter(|item| !item.is_unknown());
        set_usages(
            found,
            known.map(|item| (item.line, item.text().unwrap_or_default())),
        );
    }
    if let Some(node) = field("expirationSeconds") {
        read_lifetime(found, node);
    }
    let is_asked_for = |group: &Node| group.text() != Some("system:authenticated");
    // What a server stored has a username beside its groups.
    if let (Some(groups), None) = (field("groups"), field("username"))
        && groups
            .items()
            .is_some_and(|groups| groups.iter().any(is_asked_for))
    {
        found
            .warnings
            .push(Problem::new(groups.line, ProblemId::GroupsIgnored));
    }
}

fn read_signer(found: &mut FoundRequest, node: &Node) {
    let name = node.pattern().unwrap_or_default();
    if node.is_unknown() {
        // Upstream treats all of a vendor's signers alike, so its domain is enough.
        let domain = name.split_once('/').map(|(domain, _)| domain);
        if domain.is_some_and(|domain| domain != "kubernetes.io" && !domain.contains(UNKNOWN)) {
            found.request.signer = Some(shown(name).replace(UNKNOWN, "x"));
            found.set_known(Property::Signer, true);
        }
        return;
    }
    set_signer(found, node.line, name);
    // v1beta1 picks a signer only where the field is absent.
    if node.text() == Some("") && found.request.api == Api::V1beta1 {
        found.refuse_since(18, Problem::new(node.line, ProblemId::SignerEmpty));
    }
}

pub(crate) fn set_signer(found: &mut FoundRequest, line: usize, name: &str) {
    found.request.signer = (!name.is_empty()).then(|| shown(name).to_owned());
    let misspelt = || {
        let problem = Problem::new(line, ProblemId::SignerMisspelt).with_given(quoted(name));
        Some(problem.with_meant(signer::meant(name)?))
    };
    let problem = fields::unexpanded(line, "spec.signerName", name).or_else(misspelt);
    found
        .hints
        .extend(problem.map(|problem| (Field::Signer, problem)));
}

pub(crate) fn set_usages<'a>(
    found: &mut FoundRequest,
    usages: impl Iterator<Item = (usize, &'a str)> + Clone,
) {
    let shown_usages = usages.clone().map(|(_, usage)| shown(usage).to_owned());
    found.request.usages = Some(shown_usages.collect());
    let unknown = usages.clone().find(|(_, usage)| !USAGES.contains(usage));
    let mut seen = HashSet::new();
    let problem = match (
        unknown,
        usages.clone().find(|(_, usage)| !seen.insert(*usage)),
    ) {
        (Some((line, "")), _) => Problem::new(line, ProblemId::UsageEmpty),
        (Some((line, usage)), _) if usage.contains(',') || usage.contains(" - ") => {
            Problem::new(line, ProblemId::UsagesJoined).with_given(quoted(usage))
        }
        (Some((line, usage)), _) => Problem::new(line, ProblemId::UsageMisspelt)
            .with_given(quoted(usage))
            .with_meant(words::nearest(usage, USAGES).unwrap_or_default()),
        (None, Some((line, usage))) if found.request.api == Api::V1 => {
            Problem::new(line, ProblemId::UsageRepeated).with_given(usage)
        }
        _ => return,
    };
    found.hints.insert(Field::Usages, problem);
}

/// Servers before 1.22 have no such field, and drop whatever is there.
fn read_lifetime(found: &mut FoundRequest, node: &Node) {
    let meant = node.text().and_then(|text| {
        let duration = || Some(humantime::parse_duration(text).ok()?.as_secs());
        text.parse().ok().or_else(duration)
    });
    let problem = |cause| fields::of_type(cause, "spec.expirationSeconds", node);
    let problem = match (&node.value, meant) {
        (Value::Unknown(_), _) => return,
        (&Value::Number(seconds), _) if f64::from(seconds as i32) == seconds => {
            found.request.lifetime_seconds = Some(seconds as i64);
            return;
        }
        (Value::Number(seconds), _) if seconds.fract() == 0.0 => {
            problem(ProblemId::LifetimeTooLarge)
        }
        (Value::Number(_), _) => problem(ProblemId::LifetimeFraction),
        (_, Some(seconds)) => problem(ProblemId::LifetimeText).with_meant(seconds),
        (_, None) => problem(ProblemId::LifetimeNotANumber),
    };
    found.refuse_since(22, problem);
}
