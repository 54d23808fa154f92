//! A small approver of kubelet serving requests, which can be told to leave one check out.

use rcgen::SanType;
use serde_json::{Value, json};
use x509_parser::prelude::{FromDer, ParsedExtension, X509CertificationRequest};

use super::{Api, REQUESTS, pkcs10, sans};

/// Approves a pending request if it passes every check but `defect`. With `denies` it denies the
/// rest, and with `refuses-all` it denies everything.
pub fn decide(api: &Api, mut request: Value, defect: &str) {
    if !request["status"]["conditions"].is_null() {
        return;
    }
    let kind = match is_sound(api, &request, defect) {
        true if defect != "refuses-all" => "Approved",
        _ if ["denies", "refuses-all"].contains(&defect) => "Denied",
        _ => return,
    };
    request["status"]["conditions"] = json!([{ "type": kind, "status": "True", "reason": "Test" }]);
    let name = request["metadata"]["name"].as_str().unwrap();
    api.call("PUT", &format!("{REQUESTS}/{name}/approval"), &request)
        .ok();
}

fn is_sound(api: &Api, request: &Value, defect: &str) -> bool {
    let (spec, der) = (&request["spec"], pkcs10(request));
    let (_, asked) = X509CertificationRequest::from_der(&der).unwrap();
    let (subject, sans) = (&asked.certification_request_info.subject, sans(&asked));
    let common_name = subject.iter_common_name().next().unwrap().as_str().unwrap();
    let user = spec["username"].as_str().unwrap();
    let has = |list: &str, word: &str| spec[list].as_array().unwrap().contains(&json!(word));
    if spec["signerName"] != "kubernetes.io/kubelet-serving" {
        return defect == "signer";
    }
    let is_ca = |extension: &ParsedExtension| matches!(extension, ParsedExtension::BasicConstraints(constraints) if constraints.ca);
    let checks = [
        (
            "requester",
            user == common_name || defect == "common-name" && user.starts_with("system:node:"),
        ),
        (
            "requester",
            has("groups", "system:nodes") || defect == "common-name",
        ),
        ("organization", subject.iter_organization().count() == 1),
        ("usages", !has("usages", "client auth")),
        (
            "key-encipherment",
            defect != "wants-plain" || !has("usages", "key encipherment"),
        ),
        (
            "ca",
            !asked
                .requested_extensions()
                .into_iter()
                .flatten()
                .any(is_ca),
        ),
        ("no-san", !sans.is_empty()),
    ];
    if checks.iter().any(|(name, holds)| !holds && *name != defect) {
        return false;
    }

    let name = match sans.first() {
        Some(SanType::DnsName(first)) if defect == "node-by-san" => first.as_str(),
        _ => common_name.trim_start_matches("system:node:"),
    };
    let Ok(node) = api.call("GET", &format!("/api/v1/nodes/{name}"), &Value::Null) else {
        return defect == "node";
    };
    let addresses = node["status"]["addresses"].as_array().unwrap();
    let is_the_nodes = |kind: &str, value: &str| {
        let mut known = addresses
            .iter()
            .map(|entry| entry["address"].as_str().unwrap());
        defect == kind
            || known.any(|address| {
                address == value || (defect == "prefix" && value.starts_with(address))
            })
    };
    let repeats = |index: usize| {
        sans[..index]
            .iter()
            .any(|earlier| std::mem::discriminant(earlier) == std::mem::discriminant(&sans[index]))
    };
    sans.iter().enumerate().all(|(index, san)| match san {
        _ if defect == "first-only" && repeats(index) => true,
        SanType::DnsName(name) => is_the_nodes("dns", name.as_str()),
        SanType::IpAddress(_) if defect == "ip-alone" && sans.len() == 1 => true,
        SanType::IpAddress(address) => is_the_nodes("ip", &address.to_string()),
        _ => defect == "san-kinds",
    })
}
