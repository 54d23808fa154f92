//! Reads roles and bindings, and asks the authorizers. Reviews are posted, and never stored.

use std::collections::{BTreeMap, HashSet};

use futures::{StreamExt, stream};
use k8s_openapi::api::rbac::v1::AggregationRule;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ApiError, Client};
use crate::model::Minor;
use crate::model::rbac::{
    Manager, PolicyRule, Question, Rbac, Reviews, Role, RoleBinding, Roles, Subject,
};
use crate::model::words::shorten;

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const AUTHORIZATION: &str = "/apis/authorization.k8s.io/v1";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    namespace: String,
    name: String,
    labels: BTreeMap<String, String>,
    #[serde(deserialize_with = "without_last_applied")]
    annotations: BTreeMap<String, String>,
    #[serde(rename = "ownerReferences")]
    owners: Vec<OwnerReference>,
}

/// kubectl's annotation holds a copy of the whole object, which would double the memory.
fn without_last_applied<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let mut annotations = BTreeMap::deserialize(deserializer)?;
    annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    Ok(annotations)
}

impl Metadata {
    /// Whatever has marked the object as its own, and so would put it back.
    fn manager(&self) -> Option<Manager> {
        let value = |key: &str| self.labels.get(key).or(self.annotations.get(key));
        let is = |key: &str, wanted: &str| value(key).is_some_and(|found| found == wanted);
        if is("kubernetes.io/bootstrapping", "rbac-defaults") {
            let is_restored = !is("rbac.authorization.kubernetes.io/autoupdate", "false");
            return is_restored.then_some(Manager::ApiServer);
        }
        // A tool that drives Helm comes before Helm, since the change must be made in its source.
        let named = [
            ("argocd.argoproj.io/instance", "the Argo CD application "),
            ("argocd.argoproj.io/tracking-id", "Argo CD, as "),
            (
                "kustomize.toolkit.fluxcd.io/name",
                "the Flux Kustomization ",
            ),
            ("helm.toolkit.fluxcd.io/name", "the Flux HelmRelease "),
            ("olm.owner", "the Operator Lifecycle Manager, for "),
            (
                "objectset.rio.cattle.io/owner-name",
                "the k3s or Rancher add-on ",
            ),
            ("meta.helm.sh/release-name", "the Helm release "),
            (
                "addonmanager.kubernetes.io/mode",
                "the add-on manager, in mode ",
            ),
            ("app.kubernetes.io/managed-by", ""),
        ];
        let by_key = |(key, words): &(&str, &str)| Some(format!("{words}{}", value(key)?));
        let owner = || {
            let owner = self.owners.first()?;
            Some(format!("the controller of {} {}", owner.kind, owner.name))
        };
        let name = named.iter().find_map(by_key).or_else(owner)?;
        Some(Manager::Other(shorten(&name, 200)))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredRole {
    metadata: Metadata,
    rules: Option<Vec<PolicyRule>>,
    aggregation_rule: Option<AggregationRule>,
}

/// Every role and binding. Those in namespaces are left out if they may not be listed.
pub(crate) async fn read(client: &Client) -> Result<Rbac, ApiError> {
    let (cluster_wide, namespaced) = tokio::join!(
        async { tokio::try_join!(roles(client, "cluster"), bindings(client, "cluster")) },
        async { tokio::try_join!(roles(client, ""), bindings(client, "")) },
    );
    let (mut roles, mut bindings) = cluster_wide?;
    let has_namespaced = namespaced.is_ok();
    match namespaced {
        Ok((more_roles, more_bindings)) => {
            roles.extend(more_roles);
            bindings.extend(more_bindings);
        }
        Err(error) if error.code() == Some(403) => {}
        Err(error) => return Err(error),
    }
    Ok(Rbac::new(roles, bindings, has_namespaced))
}

async fn roles(client: &Client, scope: &str) -> Result<Roles, ApiError> {
    let mut stored: Vec<StoredRole> = Vec::new();
    let path = format!("{RBAC}/{scope}roles");
    client.list(&path, "", |role| stored.push(role)).await?;
    let aggregated: Vec<_> = stored
        .iter()
        .map(|role| aggregated_roles(role, &stored))
        .collect();
    let parts: HashSet<_> = aggregated
        .iter()
        .flatten()
        .map(|(name, _)| name.clone())
        .collect();
    let mut roles = Roles::new();
    for (role, aggregates) in stored.into_iter().zip(aggregated) {
        let StoredRole {
            metadata, rules, ..
        } = role;
        let role = Role {
            rules: rules.unwrap_or_default(),
            aggregates,
            is_aggregated: parts.contains(&metadata.name),
            manager: metadata.manager(),
        };
        roles
            .entry(metadata.namespace)
            .or_default()
            .insert(metadata.name, role);
    }
    Ok(roles)
}

/// The roles that `whole` aggregates. With each come the labels whose removal would take it out:
/// one for every selector that picks it, or none if some selector needs no label.
fn aggregated_roles(whole: &StoredRole, roles: &[StoredRole]) -> Vec<(String, Vec<String>)> {
    let rule = whole.aggregation_rule.iter();
    let selectors: Vec<_> = rule
        .flat_map(|rule| rule.cluster_role_selectors.iter().flatten())
        .filter_map(|selector| {
            let label = selector.match_labels.iter().flat_map(BTreeMap::keys).next();
            Some((Selector::try_from(selector.clone()).ok()?, label))
        })
        .collect();
    if selectors.is_empty() {
        return Vec::new();
    }
    let part = |role: &StoredRole| {
        let picking = selectors
            .iter()
            .filter(|(selector, _)| selector.matches(&role.metadata.labels));
        let labels: Vec<_> = picking.map(|(_, label)| label.cloned()).collect();
        (!labels.is_empty() && role.metadata.name != whole.metadata.name).then(|| {
            let labels: Option<_> = labels.into_iter().collect();
            (role.metadata.name.clone(), labels.unwrap_or_default())
        })
    };
    roles.iter().filter_map(part).collect()
}

async fn bindings(client: &Client, scope: &str) -> Result<Vec<RoleBinding>, ApiError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Stored {
        metadata: Metadata,
        role_ref: RoleRef,
        subjects: Option<Vec<Subject>>,
    }
    #[derive(Deserialize)]
    struct RoleRef {
        kind: String,
        name: String,
    }

    let mut bindings = Vec::new();
    let each = |stored: Stored| {
        let is_local = stored.role_ref.kind == "Role";
        let role_namespace = is_local.then(|| stored.metadata.namespace.clone());
        bindings.push(RoleBinding {
            manager: stored.metadata.manager(),
            namespace: stored.metadata.namespace,
            name: stored.metadata.name,
            role_namespace: role_namespace.unwrap_or_default(),
            role: stored.role_ref.name,
            subjects: stored.subjects.unwrap_or_default(),
        });
    };
    let path = format!("{RBAC}/{scope}rolebindings");
    client.list(&path, "", each).await?;
    Ok(bindings)
}

/// The answers that can be had. After a failure nothing more is asked.
pub(crate) async fn reviews<'a>(
    client: &Client,
    questions: impl Iterator<Item = &'a Question>,
) -> Reviews {
    let client = &client.optional();
    let ask = async |question: Question| {
        let (user, asked) = &question;
        let parts = asked.resource.split_once('/');
        let (resource, subresource) = parts.unwrap_or((&asked.resource, ""));
        let spec = json!({ "user": user.name, "groups": user.groups, "resourceAttributes": {
            "namespace": asked.namespace, "verb": asked.verb, "group": asked.group,
            "resource": resource, "subresource": subresource, "name": asked.name,
        }});
        let status = status(client, "SubjectAccessReview", spec).await?;
        Some((question, status["allowed"] == true))
    };
    let (mut questions, mut answers) = (questions.cloned(), Reviews::new());
    // The first review is sent alone, so that a caller without the right is refused only once.
    for batch in [1, usize::MAX] {
        let mut replies = stream::iter(questions.by_ref().take(batch))
            .map(ask)
            .buffered(16);
        while let Some(reply) = replies.next().await {
            let Some((question, allowed)) = reply else {
                return answers;
            };
            answers.insert(question, allowed);
        }
    }
    answers
}

/// The words of an authorizer that cannot list its rules, such as a webhook, if there is one.
pub(crate) async fn other_authorizer(client: &Client) -> Option<String> {
    let spec = json!({ "namespace": "default" });
    let status = status(&client.optional(), "SelfSubjectRulesReview", spec).await?;
    let words = status["evaluationError"].as_str().unwrap_or_default();
    (status["incomplete"] == true).then(|| words.to_owned())
}

/// Whether admission refuses a node's request for another node's name. `None` if the API server's
/// metrics, which name its admission plugins and feature gates, cannot be read.
pub(crate) async fn nodes_are_restricted(client: &Client, version: Minor) -> Option<bool> {
    // NodeRestriction began to check these requests in 1.31.
    if version < Minor(31) {
        return Some(false);
    }
    let metrics = client.optional().get_text("/metrics").await.ok()?;
    let series = |metric: &'static str, name: &'static str| {
        let label = format!("name=\"{name}\"");
        metrics
            .lines()
            .find(move |line| line.starts_with(metric) && line.contains(&label))
    };
    let gate = series(
        "kubernetes_feature_enabled",
        "AllowInsecureKubeletCertificateSigningRequests",
    );
    let is_admitting = series("apiserver_admission_controller_", "NodeRestriction").is_some();
    Some(is_admitting && gate.is_none_or(|line| line.ends_with(" 0")))
}

async fn status(client: &Client, kind: &str, spec: Value) -> Option<Value> {
    let path = format!("{AUTHORIZATION}/{}s", kind.to_lowercase());
    let body = json!({ "apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec });
    let mut reply: Value = client.post(&path, &body).await.ok()?;
    reply.get_mut("status").map(Value::take)
}
