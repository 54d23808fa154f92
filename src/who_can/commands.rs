//! Where a right comes from, and the commands that take it away.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use serde_json::json;

use super::finding::StepBinding;
use crate::access::Holding;
use crate::model::rbac::{Grant, Kind, Rbac};
use crate::model::words::{can_be_quoted, quoted};

/// The bindings behind these holdings, each once.
pub(super) fn bindings(holdings: &[Holding], rbac: &Rbac) -> Vec<StepBinding> {
    let mut bindings = BTreeMap::new();
    for holding in holdings {
        let (grant, binding) = (holding.grant, holding.grant.binding);
        let key = (&binding.namespace, &binding.name, grant.position);
        bindings.entry(key).or_insert_with(|| StepBinding {
            name: binding.name.clone(),
            namespace: Some(binding.namespace.clone()).filter(|namespace| !namespace.is_empty()),
            role: binding.role.clone(),
            aggregated_from: aggregated_from(holding, rbac)
                .into_keys()
                .map(str::to_owned)
                .collect(),
            subject: grant.subject(),
        });
    }
    bindings.into_values().collect()
}

/// The commands that take these holdings away. A role that has the right by aggregation keeps its
/// bindings, since they give much else, and loses the role that brought the right.
pub(super) fn to_take_away(holdings: &[Holding], rbac: &Rbac) -> Vec<String> {
    let mut holdings = holdings.to_vec();
    // Removing a subject from a binding moves those behind it, so the last is removed first.
    holdings.sort_by_key(|holding| (&holding.grant.binding.name, Reverse(holding.grant.position)));
    let mut commands = IndexSet::new();
    for holding in &holdings {
        let sources = aggregated_from(holding, rbac);
        if sources.is_empty() || sources.values().any(|labels| labels.contains(&None)) {
            commands.extend(unbind(&holding.grant));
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

/// The roles in which an aggregated right is written, and the labels by which each is aggregated.
/// `None` stands for a selector that would still match if a label were removed.
///
/// Aggregation can be nested, as `admin` takes in `edit`, so this follows it down to the roles that
/// aggregate nothing themselves.
fn aggregated_from<'a>(
    holding: &Holding<'a>,
    rbac: &'a Rbac,
) -> BTreeMap<&'a str, BTreeSet<Option<&'a str>>> {
    let mut sources = BTreeMap::<_, BTreeSet<_>>::new();
    let attributes = holding.operation.on(holding.name.unwrap_or_default());
    let (mut to_visit, mut visited) = (vec![holding.grant.role], BTreeSet::new());
    while let Some(aggregating) = to_visit.pop() {
        for (name, labels) in &aggregating.aggregates {
            let Some(role) = rbac.role("", name) else {
                continue;
            };
            if !role.rules.iter().any(|rule| rule.allows(&attributes)) {
                continue;
            }
            if role.aggregates.is_empty() {
                let to_remove = sources.entry(name.as_str()).or_default();
                to_remove.extend(labels.iter().map(|label| Some(label.as_str())));
                to_remove.extend(labels.is_empty().then_some(None));
            } else if visited.insert(name) {
                to_visit.push(role);
            }
        }
    }
    sources
}

/// Takes one subject out of a binding. `None` if no command can name the binding.
///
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
