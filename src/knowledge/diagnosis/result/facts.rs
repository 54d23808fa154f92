//! What a report holds of one result, under the names that `cases/causes/results.toml` declares.

use crate::causes::Cause;
use crate::knowledge::diagnosis::cause::direction;
use crate::knowledge::observation::{faults, is_honoured};
use crate::model::{Bundle, LoginFailure, Mismatch, signer, words};
use crate::report::{CaseResult, Report};
use crate::rules::Facts;
use crate::suite::Catalog;

pub(super) fn of<'a>(catalog: &Catalog, report: &Report, result: &'a CaseResult) -> Facts<'a> {
    let (request, name, at_expiry) = (&result.request, result.signer(), result.at_expiry());
    let facts = Facts::of(request)
        .with("outcome", result.outcome)
        .with("requester", request.requester)
        .with("approval", request.approval)
        .with("key", request.key)
        .with("racing", result.is_racing())
        .maybe("signer", Some(name).filter(|name| !name.is_empty()))
        .with(
            "vendor",
            !name.is_empty() && !signer::BUILT_IN.contains(&name),
        )
        .with("binding_missing", !result.missing_bindings.is_empty())
        .maybe("gatekeeper", gatekeeper(&result.message))
        .maybe(
            "signing_error",
            result
                .events
                .iter()
                .find(|own| own.starts_with("SigningError:")),
        )
        .maybe("login_failure", result.login_failure)
        .with(
            "tls_alert",
            result.login_failure == Some(LoginFailure::TlsAlert),
        )
        .maybe("expired_401", at_expiry.map(|(expired, _)| expired))
        .maybe("reconnected", at_expiry.map(|(_, reconnected)| reconnected));
    with_certificate(with_cluster(facts, report, name), catalog, result)
}

/// What the rest of the run shows of the cluster, and of the signer `name`.
fn with_cluster<'a>(facts: Facts<'a>, report: &Report, name: &str) -> Facts<'a> {
    let (cluster, signers) = (&report.cluster, &report.run.signers);
    let nodes = cluster.node_requests.get(name).copied().unwrap_or_default();
    let other = signers.iter().find(|(_, answered)| **answered);
    let rights = cluster.controller_manager;
    facts
        .maybe("signer_answered", signers.get(name))
        .maybe("other_signer", other.map(|(name, _)| name))
        .with("nothing_signs", nothing_signs(report))
        .maybe("approver_answered", report.run.approver_answered)
        .maybe("controller_account", rights.map(|own| own.service_account))
        .maybe(
            "controller_allowed",
            rights.map(|own| own.may_approve && own.may_sign),
        )
        .with("nodes_issued", nodes.issued)
        .with("nodes_stuck", nodes.stuck)
        .with("token_bootstrap", cluster.token_bootstrap)
}

fn with_certificate<'a>(facts: Facts<'a>, catalog: &Catalog, result: &CaseResult) -> Facts<'a> {
    let Some(certificate) = &result.certificate else {
        return facts;
    };
    let has = |kind| certificate.mismatches.contains(&kind);
    let (seconds, asked) = (
        certificate.lifetime_seconds,
        result.request.lifetime_seconds,
    );
    let missed = seconds.filter(|seconds| !is_honoured(asked, *seconds));
    let mismatches = faults(&certificate.content_mismatches(), &result.request);
    let in_words =
        |kind| Cause::of(catalog, "mismatch", &Facts::default().with("seen", kind)).title;
    let in_words: Vec<_> = mismatches.iter().map(in_words).collect();
    facts
        .maybe(
            "chains_to_pods_ca",
            certificate.chains_to(Bundle::KubeRootCa),
        )
        .maybe(
            "chains_to_client_ca",
            certificate.chains_to(Bundle::ClientCa),
        )
        .with("intermediates", certificate.intermediates > 0)
        .with("is_ca", mismatches.contains(&Mismatch::Ca))
        .with("expired", has(Mismatch::Expired))
        .with("not_yet_valid", has(Mismatch::NotYetValid))
        .maybe(
            "mismatches",
            (!in_words.is_empty()).then(|| in_words.join("; ")),
        )
        .maybe("lifetime", seconds.map(words::span))
        .maybe(
            "direction",
            missed.zip(asked).map(|(own, asked)| direction(own, asked)),
        )
        .with("lifetime_ignored", has(Mismatch::LifetimeIgnored))
        .with("lifetime_capped", has(Mismatch::LifetimeCapped))
        .with("cut_to_ca_expiry", certificate.cut_to_ca_expiry)
}

/// A single silent signer proves nothing about the others, unless it is 1.17's only one.
fn nothing_signs(report: &Report) -> bool {
    let signers = &report.run.signers;
    let tried = signer::BUILT_IN
        .iter()
        .filter(|name| signers.contains_key(**name));
    (tried.count() > 1 || signers.contains_key("")) && !signers.values().any(|answered| *answered)
}

/// The webhook or policy that a refusal names.
fn gatekeeper(message: &str) -> Option<String> {
    let named = |start: &str, quote: char| {
        let (name, _) = message.split_once(start)?.1.split_once(quote)?;
        Some(format!("{start}{name}{quote}"))
    };
    named("admission webhook \"", '"').or_else(|| named("ValidatingAdmissionPolicy '", '\''))
}
