//! Where a right comes from, and the commands that take it away.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use serde_json::json;

use super::finding::Bound;
use super::holders::Held;
use crate::model::rbac::{Attributes, CERTIFICATES, Grant, Kind, Rbac};
use crate::model::words::{can_be_quoted, quoted};

/// Each binding once.
pub(super) fn bindings(held: &[Held], rbac: &Rbac) -> Vec<Bound> {
    let mut all = BTreeMap::new();
    for one @ (_, grant) in held {
        let binding = grant.binding;
        let place = (&binding.namespace, &binding.name, grant.position);
        all.entry(place).or_insert_with(|| Bound {
            name: binding.name.clone(),
            namespace: Some(binding.namespace.clone()).filter(|own| !own.is_empty()),
            role: binding.role.clone(),
            aggregated_from: sources(one, rbac).into_keys().map(str::to_owned).collect(),
            subject: grant.subject(),
        });
    }
    all.into_values().collect()
}

/// A role that got the right by aggregation keeps its bindings, since they give much else.
pub(super) fn commands(held: &[Held], rbac: &Rbac) -> Vec<String> {
    let mut held = held.to_vec();
    // Removing a subject moves those behind it.
    held.sort_by_key(|(_, grant)| (&grant.binding.name, Reverse(grant.position)));
    let mut commands = IndexSet::new();
    for one in &held {
        let sources = sources(one, rbac);
        if sources.is_empty() || sources.values().any(|labels| labels.contains(&None)) {
            commands.extend(unbind(&one.1));
            continue;
        }
        for (role, labels) in sources.into_iter().filter(|(role, _)| can_be_quoted(role)) {
            let labels = labels.into_iter().flatten();
            let labels: Vec<_> = labels.map(|key| quoted(&format!("{key}-"))).collect();
            let role = quoted(&format!("clusterrole/{role}"));
            commands.insert(format!("kubectl label {role} {}", labels.join(" ")));
        }
    }
    commands.into_iter().collect()
}

/// The roles in which an aggregated right is written, and the labels that pull each in. `None`
/// stands for a selector that no removal of a label escapes.
fn sources<'a>(
    (form, grant): &Held<'a>,
    rbac: &'a Rbac,
) -> BTreeMap<&'a str, BTreeSet<Option<&'a str>>> {
    let name = form.name.unwrap_or_default();
    let asked = Attributes::new(form.verb, CERTIFICATES, form.resource, name);
    let (mut sources, mut seen) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
    let mut wholes = vec![grant.role];
    while let Some(whole) = wholes.pop() {
        for (name, labels) in &whole.aggregates {
            let part = rbac.role("", name);
            match part.filter(|part| part.rules.iter().any(|rule| rule.allows(&asked))) {
                Some(part) if part.aggregates.is_empty() => {
                    let own = sources.entry(name.as_str()).or_default();
                    own.extend(labels.iter().map(|label| Some(label.as_str())));
                    own.extend(labels.is_empty().then_some(None));
                }
                Some(part) if seen.insert(name) => wholes.push(part),
                _ => {}
            }
        }
    }
    sources
}

/// The patch fails, and removes nobody else, if the subjects have moved since they were read.
fn unbind(grant: &Grant) -> Option<String> {
    let binding = grant.binding;
    if !can_be_quoted(&binding.name) {
        return None;
    }
    // A name may start with a hyphen, so it never stands alone.
    let object = match binding.namespace.as_str() {
        "" => quoted(&format!("clusterrolebinding/{}", binding.name)),
        namespace => format!(
            "{} -n {}",
            quoted(&format!("rolebinding/{}", binding.name)),
            quoted(namespace)
        ),
    };
    if binding.subjects.len() == 1 {
        return Some(format!("kubectl delete {object}"));
    }
    let subject = &binding.subjects[grant.position];
    let mut value = json!(subject);
    if subject.kind != Kind::ServiceAccount {
        value["apiGroup"] = json!("rbac.authorization.k8s.io");
    }
    let path = format!("/subjects/{}", grant.position);
    let patch = json!([
        { "op": "test", "path": path, "value": value },
        { "op": "remove", "path": path },
    ]);
    let patch = quoted(&safe_as_yaml(&patch.to_string()));
    Some(format!("kubectl patch {object} --type=json -p {patch}"))
}

/// kubectl reads a JSON patch as YAML, in which some characters beyond ASCII break a line or are
/// not allowed. Both formats read the escape `\uXXXX` alike.
fn safe_as_yaml(json: &str) -> String {
    let mut escaped = String::new();
    for character in json.chars() {
        match u32::from(character) {
            code @ 0x7f..=0xffff => escaped += &format!("\\u{code:04x}"),
            _ => escaped.push(character),
        }
    }
    escaped
}
