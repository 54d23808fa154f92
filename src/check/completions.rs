//! The whole requests that a found request could turn out to be, once its unknown values are filled in.
//!
//! Rules tell only a few values of each property apart, so trying a handful covers them all.

use std::collections::HashSet;

use crate::knowledge::prediction::{Source, predict, stand_in};
use crate::model::{Api, Case, KeyType, Minor, Outcome, Request, Requester, signer};
use crate::rules::NEWEST;
use crate::scan::{Form, FoundRequest, Property};
use crate::suite::Catalog;

/// The notice that is printed before stand-ins are sent to a cluster.
pub(crate) const STAND_INS: &str = "Your own requests are not sent. Each is tried as a stand-in of \
    the same shape, with a throwaway key, a lifetime of at most 600 s and made-up names that keep \
    prefixes such as system:node:. One with a reserved name, such as system:masters, goes by dry run.";

/// The last version that serves v1beta1.
const LAST_WITH_V1BETA1: Minor = Minor(21);

/// One case for each shape among the requests that a server could read.
pub(crate) fn stand_ins(requests: &[FoundRequest], catalog: &Catalog) -> Vec<Case> {
    let is_whole = |found: &&FoundRequest| {
        let is_damaged = found
            .refusals
            .iter()
            .any(|refusal| refusal.since == Minor(0));
        !is_damaged && !matches!(found.form, Form::Partial(_) | Form::ReadOnlyClient)
    };
    let rendered = requests
        .iter()
        .flat_map(|found| match &found.renderings[..] {
            [] => vec![found],
            renderings => renderings.iter().map(|(_, found)| found).collect(),
        });
    let shapes = rendered
        .filter(is_whole)
        .map(|found| stand_in(&likeliest(found, catalog)));
    let mut seen = HashSet::new();
    (shapes
        .filter(|shape| seen.insert(shape.clone()))
        .enumerate())
    .map(|(index, request)| Case::from_request(format!("check/{}", index + 1), request))
    .collect()
}

/// Every completion, the most natural first.
pub(super) fn all(found: &FoundRequest) -> impl Iterator<Item = Request> {
    let mut known = Request {
        // A damaged spec.request is reported as a refusal, so rules judge the rest as if it were
        // fixed. For a ClusterTrustBundle, it is the rules that report the damage.
        defect: (found.request.defect).filter(|_| !found.request.is_csr()),
        ..found.request.clone()
    };
    if let Some(username) = &found.username {
        known.requester = Requester::of(username, &known.common_name);
    }
    let first: Box<dyn Iterator<Item = Request>> = Box::new(std::iter::once(known));
    found.unknown.iter().fold(first, |partial, property| {
        Box::new(partial.flat_map(|request| variations(found, &request, *property)))
    })
}

/// What its author presumably meant: the first completion that upstream issues.
pub(super) fn likeliest(found: &FoundRequest, catalog: &Catalog) -> Request {
    let is_issued = |request: &Request| {
        let version = if request.api == Api::V1 {
            NEWEST
        } else {
            LAST_WITH_V1BETA1
        };
        predict(request, Source::Upstream(catalog, version)).outcomes() == [Outcome::Issued]
    };
    let first = all(found).next().expect("each property has a value");
    let of_its_api = all(found).take_while(|request| request.api == first.api);
    let issued = of_its_api
        .filter(|_| !found.unknown.is_empty())
        .find(is_issued);
    issued.unwrap_or(first)
}

/// `request` with each value of `property`, those that suit the rest of it first.
pub(super) fn variations(
    found: &FoundRequest,
    request: &Request,
    property: Property,
) -> Vec<Request> {
    fn with<T>(
        request: &Request,
        values: impl IntoIterator<Item = T>,
        set: impl Fn(&mut Request, T),
    ) -> Vec<Request> {
        let changed = |value| {
            let mut request = request.clone();
            set(&mut request, value);
            request
        };
        values.into_iter().map(changed).collect()
    }
    fn first_if<T>(is_first: bool, first: T, second: T) -> [T; 2] {
        if is_first {
            [first, second]
        } else {
            [second, first]
        }
    }
    let known = &found.request;
    let extended = |known: &[String], more: &[&str]| -> Vec<String> {
        let more = more
            .iter()
            .filter(|extra| !known.iter().any(|item| item == *extra));
        known
            .iter()
            .cloned()
            .chain(more.map(|extra| (*extra).to_owned()))
            .collect()
    };
    let is_for_a_node =
        [signer::KUBELET_CLIENT, signer::KUBELET_SERVING].contains(&request.signer());
    let serves = request.has_usage("server auth")
        || [signer::KUBELET_SERVING, signer::EKS_APP_SERVING].contains(&request.signer());
    match property {
        Property::Api => with(request, [Api::V1, Api::V1beta1], |variation, api| {
            variation.api = api
        }),
        Property::Signer => {
            let legacy = (request.api == Api::V1beta1).then_some(signer::LEGACY);
            let usual = first_if(
                known.has_usage("server auth"),
                [signer::KUBELET_SERVING, signer::EKS_APP_SERVING],
                [signer::CLIENT, signer::KUBELET_CLIENT],
            );
            let signers = legacy
                .into_iter()
                .chain(usual.concat())
                .chain(["example.com/signer"]);
            with(request, signers, |variation, name| {
                variation.signer = Some(name.to_owned())
            })
        }
        Property::Usages => {
            let full = |last| vec!["digital signature", "key encipherment", last];
            let [usual, second] = first_if(serves, "server auth", "client auth");
            let least = match known.usages() {
                [] => (request.signer() == signer::CLIENT).then(|| vec![usual]),
                _ => Some(Vec::new()),
            };
            let sets = least
                .into_iter()
                .chain([full(usual), full(second), full("code signing")]);
            with(request, sets, |variation, more| {
                variation.usages = Some(extended(known.usages(), &more))
            })
        }
        Property::Lifetime => with(request, [600, 599], |variation, seconds| {
            variation.lifetime_seconds = Some(seconds)
        }),
        Property::Organizations => {
            let groups = first_if(is_for_a_node, &["system:nodes"][..], &[]);
            let groups = groups.into_iter().chain([&["system:masters"][..]]);
            with(request, groups, |variation, more| {
                variation.organizations = extended(&known.organizations, more)
            })
        }
        Property::CommonName => {
            let ordinary = if serves { "name.example" } else { "name" };
            let names = first_if(is_for_a_node, "system:node:name", ordinary);
            with(request, names, |variation, name| {
                variation.common_name = name.to_owned()
            })
        }
        Property::Sans => {
            let sans = first_if(serves, &["dns:name.example"][..], &[]);
            with(request, sans, |variation, sans| {
                variation.sans = extended(&[], sans)
            })
        }
        Property::Key => with(
            request,
            [KeyType::P256, KeyType::Rsa2048],
            |variation, key| variation.key = key,
        ),
    }
}
