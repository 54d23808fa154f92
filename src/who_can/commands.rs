//! Where a right comes from, and the commands that change roles and bindings.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::finding::StepBinding;
use super::narrowing::{Narrowed, Replacement};
use crate::access::Holding;
use crate::model::Kubectl;
use crate::model::rbac::{Grant, Kind, PolicyRule, Rbac};
use crate::model::words::{can_be_quoted, quoted};

const RBAC: &str = "rbac.authorization.k8s.io";

/// The bindings behind these holdings, each once.
pub(super) fn bindings(holdings: &[Holding], rbac: &Rbac) -> Vec<StepBinding> {
    let mut bindings = BTreeMap::new();
    for holding in holdings {
        let (grant, binding) = (holding.grant, holding.grant.binding);
        let key = (&binding.namespace, &binding.name, grant.position);
        bindings.entry(key).or_insert_with(|| {
            let sources = aggregated_from(holding, rbac).into_keys();
            self::binding(&grant, sources.map(str::to_owned).collect())
        });
    }
    bindings.into_values().collect()
}

pub(super) fn binding(grant: &Grant, aggregated_from: Vec<String>) -> StepBinding {
    let binding = grant.binding;
    StepBinding {
        name: binding.name.clone(),
        namespace: Some(binding.namespace.clone()).filter(|namespace| !namespace.is_empty()),
        role: binding.role.clone(),
        aggregated_from,
        subject: grant.subject(),
    }
}

/// The roles in which an aggregated right is written, and the labels by which each is aggregated.
/// `None` stands for a selector that would still match if a label were removed.
///
/// Aggregation can be nested, as `admin` takes in `edit`, so this follows it down to the roles that
/// aggregate nothing themselves.
pub(super) fn aggregated_from<'a>(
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
pub(super) fn unbind(grant: &Grant, kubectl: &Kubectl) -> Option<String> {
    let binding = grant.binding;
    let object = object("rolebinding", &binding.namespace, &binding.name)?;
    if binding.subjects.len() == 1 {
        return Some(kubectl.command(&format!("delete {object}")));
    }
    let path = format!("/subjects/{}", grant.position);
    let operations = json!([
        { "op": "test", "path": path, "value": subject_as_stored(grant) },
        { "op": "remove", "path": path },
    ]);
    Some(patch(&object, &operations, kubectl))
}

/// Replaces some of a role's rules. The patch fails if one of them has changed since it was read.
pub(super) fn edit_role(
    namespace: &str,
    name: &str,
    narrowed: &Narrowed,
    kubectl: &Kubectl,
) -> Option<String> {
    let mut operations = Vec::new();
    // Removing a rule moves those behind it, so the last comes first.
    for Replacement { index, old, new } in narrowed.replacements.iter().rev() {
        let path = format!("/rules/{index}");
        operations.push(json!({ "op": "test", "path": path, "value": old }));
        operations.push(json!({ "op": "remove", "path": path }));
        operations.extend(
            new.iter()
                .map(|rule| json!({ "op": "add", "path": path, "value": rule })),
        );
    }
    Some(patch(
        &object("role", namespace, name)?,
        &operations.into(),
        kubectl,
    ))
}

/// Binds the subject to a new role with these rules, and only then takes it out of its binding.
pub(super) fn rebind(grant: &Grant, rules: &[PolicyRule], kubectl: &Kubectl) -> Option<String> {
    let (binding, subject) = (grant.binding, grant.subject());
    let parts = [&binding.name, &subject.namespace, &subject.name];
    let parts: Vec<_> = parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .map(String::as_str)
        .collect();
    let name = parts.join("-").replace(
        |c: char| !c.is_ascii_alphanumeric() && !".:-".contains(c),
        "-",
    );
    let (kind, metadata) = match binding.namespace.as_str() {
        "" => ("ClusterRole", json!({ "name": name })),
        namespace => ("Role", json!({ "name": name, "namespace": namespace })),
    };
    let version = "rbac.authorization.k8s.io/v1";
    let role = json!({ "apiVersion": version, "kind": kind, "metadata": metadata, "rules": rules });
    let new_binding = json!({
        "apiVersion": version, "kind": format!("{kind}Binding"), "metadata": metadata,
        "roleRef": { "apiGroup": RBAC, "kind": kind, "name": name },
        "subjects": [subject_as_stored(grant)],
    });
    // Each step waits for the one before it, so a role that has this name already is never bound.
    let create = |object: Value| {
        let manifest = quoted(&safe_as_yaml(&object.to_string()));
        format!("printf %s {manifest} | {}", kubectl.command("create -f -"))
    };
    Some(format!(
        "{} && {} && {}",
        create(role),
        create(new_binding),
        unbind(grant, kubectl)?
    ))
}

/// Takes a ClusterRole out of the roles that aggregate it by these labels.
pub(super) fn unlabel(role: &str, labels: &[&str], kubectl: &Kubectl) -> Option<String> {
    let labels: Vec<_> = labels
        .iter()
        .map(|key| quoted(&format!("{key}-")))
        .collect();
    Some(kubectl.command(&format!(
        "label {} {}",
        object("role", "", role)?,
        labels.join(" ")
    )))
}

/// How kubectl names a `role` or a `rolebinding`. A name may start with a hyphen, so it never
/// stands alone.
fn object(resource: &str, namespace: &str, name: &str) -> Option<String> {
    can_be_quoted(name).then(|| match namespace {
        "" => quoted(&format!("cluster{resource}/{name}")),
        _ => format!(
            "{} -n {}",
            quoted(&format!("{resource}/{name}")),
            quoted(namespace)
        ),
    })
}

fn subject_as_stored(grant: &Grant) -> Value {
    let subject = &grant.binding.subjects[grant.position];
    let mut value = json!(subject);
    if subject.kind != Kind::ServiceAccount {
        value["apiGroup"] = json!(RBAC);
    }
    value
}

fn patch(object: &str, operations: &Value, kubectl: &Kubectl) -> String {
    let operations = quoted(&safe_as_yaml(&operations.to_string()));
    kubectl.command(&format!("patch {object} --type=json -p {operations}"))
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
