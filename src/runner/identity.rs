//! Whether a pod's certificate names anyone but that pod.

use crate::cluster::request::Pod;
use crate::model::rbac::{AUTHENTICATED, SERVICE_ACCOUNT, SERVICE_ACCOUNTS};
use crate::model::{ADMINISTRATORS, SanKind};
use crate::pki::Marks;

/// The first name in the certificate that is evidently someone else's. Signers name pods in many
/// ways, so a name in no known form is not held against them.
pub(super) fn foreign_name<'a>(
    marks: &'a Marks,
    pod: &Pod,
    all_pods: impl Iterator<Item = &'a Pod> + Clone,
) -> Option<&'a String> {
    let (namespace, account) = (&pod.namespace, &pod.service_account.name);
    let its_users_and_groups = [
        format!("{SERVICE_ACCOUNT}{namespace}:{account}"),
        format!("{SERVICE_ACCOUNTS}:{namespace}"),
        SERVICE_ACCOUNTS.to_owned(),
        AUTHENTICATED.to_owned(),
    ];
    let is_privileged = |name: &String| {
        // The run's namespace has a random name, so a name that contains it is nobody else's.
        let is_reserved = name.starts_with("system:")
            && (name.starts_with(SERVICE_ACCOUNT) || !name.contains(namespace));
        ADMINISTRATORS.contains(&name.as_str())
            || (is_reserved && !its_users_and_groups.contains(name))
    };
    let is_elsewhere = |san: &String| match SanKind::split(san) {
        // SPIFFE ids in Kubernetes end in /ns/NAMESPACE/sa/ACCOUNT.
        Some((SanKind::Uri, uri)) => {
            let segments: Vec<_> = uri.split('/').collect();
            segments.windows(2).any(|pair| match pair {
                ["ns", name] => name != namespace,
                ["sa", name] => name != account,
                _ => false,
            })
        }
        Some((SanKind::Dns, name)) => {
            let labels: Vec<_> = name.split('.').collect();
            labels
                .windows(2)
                .any(|pair| pair[1] == "svc" && pair[0] != namespace)
        }
        _ => false,
    };
    let is_neighbours = |name: &String| {
        let mut others = all_pods.clone().map(|other| &other.service_account.name);
        others.any(|other| !account.contains(other) && name.contains(other))
    };
    let mut subject = marks.organizations.iter().chain([&marks.common_name]);
    (subject.find(|name| is_privileged(name) || is_neighbours(name))).or_else(|| {
        marks
            .sans
            .iter()
            .find(|san| is_elsewhere(san) || is_neighbours(san))
    })
}
