//! Finds uses of the API from which no whole request can be read, so that they are reported as
//! unknown and do not pass unnoticed.

use std::collections::BTreeMap;

use super::found::{FoundRequest, Problem};
use super::object::api_of;
use super::text::{FileText, pattern};
use crate::causes::topics::scan::ProblemId;
use crate::model::Api;
use crate::rules::Field;

/// How many lines apart the parts of one object may be.
const NEAR: usize = 8;

/// How a line uses the API.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    V1beta1,
    LegacySigner,
    /// v1, or a version that the line does not show.
    Other,
}

/// Finds objects that could not be parsed. An object is recognised by its API version together with
/// its kind or its `request` field, or by the name of its Terraform resource.
pub(super) fn of_objects(text: &mut FileText) {
    let lines: Vec<_> = text
        .other_lines()
        .filter(|(_, line)| !is_comment(line))
        .collect();
    let has_kind = |line| {
        pattern!(r"(\b|\\[nt])[kK]ind[[:^word:]]{1,8}CertificateSigningRequest\b").is_match(line)
    };
    let version = |line| {
        Some(
            pattern!(r"certificates\.k8s\.io/(v1beta1|v1|[${<%])")
                .find(line)?
                .as_str(),
        )
    };
    for (index, &(number, line)) in lines.iter().enumerate() {
        if !line.contains("ertificate") {
            continue;
        }
        let near = lines
            .iter()
            .skip(index.saturating_sub(NEAR))
            .take(2 * NEAR + 1);
        let mut near = near
            .filter(|(other, _)| other.abs_diff(number) <= NEAR)
            .map(|(_, line)| *line);
        let resource = pattern!(r#"^[^#]*"kubernetes_certificate_signing_request(_v1)?""#);
        let api = if let Some(matched) = resource.captures(line) {
            Some(matched.get(1).map_or(Api::V1beta1, |_| Api::V1))
        } else if has_kind(line)
            && let Some(first) = near.clone().find_map(version)
        {
            api_of(first).filter(|_| near.filter_map(version).all(|other| other == first))
        } else if let Some(api_version) = version(line)
            && !near.clone().any(has_kind)
            && near.any(|line| line.trim_start().starts_with("request:"))
        {
            api_of(api_version)
        } else {
            continue;
        };
        let why = Problem::new(number, ProblemId::ObjectUnread);
        let lines = number.saturating_sub(1)..=number;
        text.add(FoundRequest::partial(text.file, api, why), lines);
    }
}

/// Commands that name the removed version, as `kubectl get csr.v1beta1.certificates.k8s.io` does.
pub(super) fn in_commands(text: &mut FileText) {
    let names_v1beta1 = |line: &str| {
        line.contains("v1beta1")
            && pattern!(
                r"(?i)\b(certificatesigningrequests?|csr)\.v1beta1\.certificates|certificates\.k8s\.io/v1beta1/certificatesigningrequests"
            )
            .is_match(line)
    };
    let lines = (text.other_lines()).filter(|(_, line)| !is_comment(line) && names_v1beta1(line));
    let lines: Vec<_> = lines.map(|(number, _)| number).collect();
    add(text, &lines, Some(Api::V1beta1), ProblemId::Command);
}

/// Source code: one request for each way in which the file uses the API.
pub(super) fn in_source(text: &mut FileText) {
    let lines = text.other_lines().filter(|(_, line)| !is_comment(line));
    let code = |line: &'_ str| {
        pattern!(r"\s(//|#)\s")
            .find(line)
            .map_or(line.len(), |comment| comment.start())
    };
    let lines: Vec<_> = lines
        .map(|(number, line)| (number, &line[..code(line)]))
        .collect();
    let has = |pattern: &regex::Regex| lines.iter().any(|(_, line)| pattern.is_match(line));
    // Other libraries have a CertificateSigningRequest too.
    let is_kubernetes =
        pattern!(r"(?i)k8s|kube|V1(beta1)?Certificate|CertificatesV1").is_match(text.text);
    // From 1.33, v1beta1 is served again for these kinds, so the version alone proves nothing.
    let has_newer_kinds = has(pattern!(
        r"(?i)cluster_?trust_?bundle|pod_?certificate_?request"
    ));
    let request = pattern!(
        r#"[cC]ertificateSigningRequest|_certificate_signing_request|/v1\w*/certificatesigningrequests|Resource: *"certificatesigningrequests"|client-go/util/certificate(/csr)?""#
    );
    let versioned = pattern!(
        r"(?i)certificates(?:\W{0,4}|\.k8s\.io\W.{0,14}?)(v1beta1|v1)(?:\b|api|_api)|(v1beta1|v1)\W{0,3}_?certificate_?signing"
    );

    let mut uses: BTreeMap<Use, Vec<usize>> = BTreeMap::new();
    let mut has_v1 = false;
    for &(number, line) in lines.iter().filter(|_| is_kubernetes) {
        let names_request = request.is_match(line);
        let matched = versioned
            .captures(line)
            .filter(|_| names_request || !has_newer_kinds);
        let version = matched.and_then(|matched| matched.get(1).or(matched.get(2)));
        let usage = match version.map(|version| version.len() > 2) {
            _ if pattern!(r"kubernetes\.io/legacy-unknown|LegacyUnknownSigner").is_match(line) => {
                Use::LegacySigner
            }
            Some(true) => Use::V1beta1,
            None if !names_request => continue,
            _ => Use::Other,
        };
        has_v1 |= version.is_some() && usage == Use::Other;
        uses.entry(usage).or_default().push(number);
    }
    let has_v1beta1 = uses.contains_key(&Use::V1beta1)
        || text
            .requests
            .iter()
            .any(|found| found.request.api == Api::V1beta1);
    // In a file that names only v1beta1, a line without a version is part of that same use.
    if has_v1beta1 && !has_v1 {
        uses.remove(&Use::Other);
    }
    for (usage, lines) in uses {
        let api = match usage {
            Use::Other => has_v1.then_some(Api::V1),
            _ => Some(Api::V1beta1),
        };
        let found = add(text, &lines, api, ProblemId::Source);
        if let Some(found) = found.filter(|_| usage == Use::LegacySigner) {
            (found.hints).insert(
                Field::Api,
                Problem::new(found.line, ProblemId::LegacySigner),
            );
        }
    }
}

/// One request for all of `lines`, at the first. A comment on any of them accepts it.
fn add<'a>(
    text: &'a mut FileText,
    lines: &[usize],
    api: Option<Api>,
    cause: ProblemId,
) -> Option<&'a mut FoundRequest> {
    let (first, others) = lines.split_first()?;
    let mut found = FoundRequest::partial(text.file, api, Problem::new(*first, cause));
    found.is_ignored = lines.iter().any(|line| text.is_ignored(*line));
    found.other_lines = others.to_vec();
    text.requests.push(found);
    text.requests.last_mut()
}

fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    ["#", "//", "/*", "* ", "<!--"]
        .iter()
        .any(|mark| line.starts_with(mark))
}
