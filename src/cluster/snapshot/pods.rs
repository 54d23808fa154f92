//! PodCertificateRequests and ClusterTrustBundles, where they are served.

use std::collections::BTreeSet;

use crate::cluster::object::Object;
use crate::cluster::request::Resource;
use crate::cluster::survey::Server;
use crate::cluster::{ApiError, Client};
use crate::model::existing::{PodCertificates, PodRequest, TrustBundle};
use crate::model::{Outcome, RequestKind, words};
use crate::pki::{self, trust_bundle};

/// A certificate is held against its signer's bundles only if `names` has its request.
pub(crate) async fn read(
    client: &Client,
    server: &Server,
    names: &BTreeSet<String>,
) -> PodCertificates {
    let served = |kind: RequestKind| {
        let mut resources = server.resources.iter().copied();
        resources.find(|resource| resource.kind.name() == kind.to_string())
    };
    let now = client.now().as_second();
    let text =
        |object: &Object, field: &str| object.spec[field].as_str().unwrap_or_default().to_owned();

    let mut bundles = Vec::new();
    let each = |_, object: Object| {
        let anchors = pki::certificates_in(text(&object, "trustBundle").as_bytes());
        bundles.push(TrustBundle {
            name: object.name().to_owned(),
            signer: text(&object, "signerName"),
            expires: trust_bundle::expires(&anchors),
            anchors,
        });
    };
    let has_bundles = list(client, served(RequestKind::ClusterTrustBundle), each).await;

    let mut requests = Vec::new();
    let each = |resource: Resource, object: Object| {
        let Some(status) = resource.kind.read(&object) else {
            return;
        };
        let is_examined = status.outcome == Outcome::Issued && names.contains(object.name());
        let of_signer = bundles
            .iter()
            .filter(|bundle| bundle.signer == status.signer);
        let is_trusted = is_examined.then(|| {
            let anchors: Vec<_> = of_signer
                .flat_map(|bundle| bundle.anchors.clone())
                .collect();
            trust_bundle::vouches_for(&anchors, &status.certificate, client.now().as_second())
        });
        let namespace = object.metadata.namespace.as_deref().unwrap_or_default();
        let since = status.waiting_since.map_or(now, |since| since.as_second());
        requests.push(PodRequest {
            name: object.name().to_owned(),
            pod: format!("{namespace}/{}", text(&object, "podName")),
            signer: status.signer,
            outcome: status.outcome,
            waited: (now - since).max(0),
            reason: status.reason,
            message: words::one_line(&status.message),
            is_trusted,
        });
    };
    let has_requests = list(client, served(RequestKind::PodCertificateRequest), each).await;
    PodCertificates {
        requests,
        bundles,
        lacks_requests: has_requests.is_err(),
        lacks_bundles: has_bundles.is_err(),
    }
}

async fn list(
    client: &Client,
    resource: Option<Resource>,
    mut each: impl FnMut(Resource, Object),
) -> Result<(), ApiError> {
    if let Some(resource) = resource {
        let (path, client) = (resource.collection().path(), client.optional());
        client
            .list(&path, "", |object| each(resource, object))
            .await?;
    }
    Ok(())
}
