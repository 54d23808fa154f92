//! What an object that a server stored, as `kubectl get csr -o yaml` prints it, tells of its past.

use super::fields::shown;
use crate::causes::topics::scan::ProblemId;
use crate::model::{Api, signer, words};
use crate::scan::found::{Form, FoundRequest, Problem};
use crate::scan::tree::Node;

pub(super) fn read(found: &mut FoundRequest, object: &Node) {
    let text = |node: &Node, key| node.get(key).and_then(Node::text).map(str::to_owned);
    let (Some(metadata), Some(spec)) = (object.get("metadata"), object.get("spec")) else {
        return;
    };
    let set_by_a_server = ["uid", "resourceVersion", "creationTimestamp"];
    if set_by_a_server
        .iter()
        .all(|key| metadata.get(key).is_none())
    {
        return;
    }
    let Some(username) = text(spec, "username") else {
        return;
    };
    (found.form, found.username) = (Form::Recorded, Some(username));

    // The object's own apiVersion is only the one in which it was read.
    let is_legacy = found
        .request
        .signer
        .as_deref()
        .is_none_or(|name| name == signer::LEGACY);
    let api = sent_as(metadata).or(is_legacy.then_some(Api::V1beta1));
    found.set_api(api);
    if api.is_none() {
        (found.warnings).push(Problem::new(metadata.line, ProblemId::DumpNoManagedFields));
    }

    let conditions = object
        .get("status")
        .and_then(|status| status.get("conditions"));
    for condition in conditions.and_then(Node::items).unwrap_or_default() {
        let cause = match text(condition, "type").as_deref() {
            Some("Denied") => ProblemId::DumpDenied,
            Some("Failed") => ProblemId::DumpFailed,
            _ => continue,
        };
        let said: Vec<_> = ["reason", "message"]
            .iter()
            .flat_map(|key| text(condition, key))
            .collect();
        let said = words::excerpt(shown(&said.join(": ")), 300);
        (found.warnings).push(Problem::new(condition.line, cause).with_said(said));
    }
    let certificate = object
        .get("status")
        .and_then(|status| status.get("certificate"));
    found.was_issued = certificate.is_some();
}

/// The API version of the client that wrote the spec.
fn sent_as(metadata: &Node) -> Option<Api> {
    let version = |text: &str| text.rsplit('/').next()?.parse().ok();
    let managers = metadata.get("managedFields").and_then(Node::items);
    let wrote_spec = |manager: &&Node| {
        (manager.get("fieldsV1")).is_some_and(|fields| fields.written("f:spec").is_some())
    };
    if let Some(creator) = managers.unwrap_or_default().iter().find(wrote_spec) {
        return version(creator.get("apiVersion")?.text()?);
    }
    let annotations = metadata.get("annotations")?;
    let applied = annotations.get("kubectl.kubernetes.io/last-applied-configuration")?;
    let applied: serde_json::Value = serde_json::from_str(applied.text()?).ok()?;
    version(applied["apiVersion"].as_str()?)
}
