//! What is wrong with a certificate: one that was issued, or our own that a server has refused.

use jiff::Timestamp;

use super::finding::{combine, weighted};
use super::view::ClusterView;
use crate::access::WantedReviews;
use crate::assessment::Severity;
use crate::causes::topics::explain::{
    CertificateCause, CertificateFacts, Chains, ISSUED, IssuedFacts, UNAUTHORIZED,
};
use crate::causes::{Cause, Causes, Facts, Span};
use crate::model::existing::{Certificate, Existing, Issued};
use crate::model::rbac::User;
use crate::model::words::shorten;
use crate::model::{Bundle, Mismatch, signer};

/// All that is wrong with an issued request's certificate, the gravest first, and then what else
/// is worth knowing. Of a request that was not named, only what is surely a fault is said.
pub(super) fn examine(csr: &Existing, view: &ClusterView) -> (Cause, Severity) {
    let Some(issued) = &csr.issued else {
        return (Cause::default(), Severity::Information);
    };
    let facts = Facts::about(&csr.request, issued_facts(csr, issued, view));
    let mut found = Vec::new();
    for cause in view.causes().all(&ISSUED, &facts) {
        // A team's cause is something wrong, unless its weight says otherwise.
        let severity = if cause.weight.is_none() {
            Severity::Warning
        } else {
            Severity::Information
        };
        found.push((weighted(severity, &cause), cause));
    }
    let has_team_complaint = found
        .iter()
        .any(|(severity, _)| *severity != Severity::Information);
    for (id, severity) in pick_causes(&facts, csr.request.purpose()) {
        let is_said =
            view.is_by_name() || (severity == Severity::Fault && is_fault_for_any_use(id, csr));
        if is_said && !(has_team_complaint && id == CertificateCause::Issued) {
            let cause = view.causes().named(&ISSUED, id, &facts);
            found.push((weighted(severity, &cause), cause));
        }
    }
    found.sort_by_key(|(severity, _)| *severity);
    let causes: Vec<_> = found.iter().map(|(_, cause)| cause).collect();
    let gravest = found
        .first()
        .map_or(Severity::Information, |(severity, _)| *severity);
    (combine(&causes, &causes), gravest)
}

/// A short-lived certificate may outlast its use, and another signer's need not be for the API server
/// or for pods at all.
fn is_fault_for_any_use(id: CertificateCause, csr: &Existing) -> bool {
    use CertificateCause::*;
    let is_for_the_cluster = signer::BUILT_IN.contains(&csr.request.signer());
    matches!(
        id,
        CertificateUnusable | ChainInvalid | CertificateNotYetValid
    ) || (is_for_the_cluster && id != CertificateExpired)
}

/// Adds the reviews that [`examine`] consults.
pub(super) fn want_reviews(csr: &Existing, view: &ClusterView, wanted: &mut WantedReviews) {
    let leaf = csr.issued.as_ref().and_then(|issued| issued.chain.first());
    if let Some(holder) = leaf.and_then(logs_in_as).filter(|_| view.is_by_name()) {
        view.access
            .want_gains(wanted, &holder, &User::without_rights());
    }
}

/// `purpose` is what the request is evidently for: `client` or `serving`.
pub(super) fn pick_causes(
    facts: &IssuedFacts,
    purpose: Option<&str>,
) -> Vec<(CertificateCause, Severity)> {
    use CertificateCause::*;
    use Severity::{Fault, Information, Warning};

    if !facts.readable {
        return vec![(CertificateUnusable, Fault)];
    }
    let certificate = &facts.certificate;
    let (for_client, for_server) = (purpose == Some("client"), purpose == Some("serving"));
    let is_valid = facts.chain_fault.is_none();
    let lacks_sans = !facts.has_sans && !facts.sans_dropped;
    // The API server may well have a CA of its own for kubelets.
    let distrust_of_pods = if facts.by_node { Information } else { Fault };
    let checks = [
        (facts.other_key, CertificateUnusable, Fault),
        (!is_valid, ChainInvalid, Fault),
        (certificate.expired.is_some(), CertificateExpired, Fault),
        (certificate.early.is_some(), CertificateNotYetValid, Fault),
        (
            for_server && !certificate.server_auth,
            CertificateLacksServerAuth,
            Fault,
        ),
        (
            for_client && !certificate.client_auth,
            CertificateLacksClientAuth,
            Fault,
        ),
        (for_server && lacks_sans, CertificateLacksSans, Fault),
        (
            facts.sans_dropped || facts.other_subject,
            CertificateAltered,
            Fault,
        ),
        (
            for_client && certificate.user.is_none(),
            CertificateNamesNobody,
            Fault,
        ),
        (
            for_client && is_valid && facts.client_ca == Some(Chains::No),
            SignerNotAClientCa,
            Fault,
        ),
        (
            for_server && is_valid && facts.pods_ca == Some(Chains::No),
            PodsDoNotTrustSigner,
            distrust_of_pods,
        ),
        (facts.cut_to_ca, LifetimeCutToCa, Warning),
        (facts.capped && !facts.cut_to_ca, LifetimeCapped, Warning),
        (facts.intermediate, IntermediatesReturned, Information),
        (
            for_client && facts.client_ca == Some(Chains::Unknown),
            ClientCaUnknown,
            Information,
        ),
        (
            for_server && facts.pods_ca == Some(Chains::Unknown),
            PodsCaUnknown,
            Information,
        ),
        (for_client && facts.unbound, NothingBound, Information),
    ];
    let found = checks.into_iter().filter(|(holds, ..)| *holds);
    let mut causes: Vec<_> = found.map(|(_, id, severity)| (id, severity)).collect();
    if causes.iter().all(|(_, severity)| *severity == Information) {
        causes.insert(0, (Issued, Information));
    }
    causes
}

fn issued_facts(csr: &Existing, issued: &Issued, view: &ClusterView) -> IssuedFacts {
    let (request, seen) = (&csr.request, &issued.facts);
    let Some(leaf) = issued.chain.first() else {
        return IssuedFacts::default();
    };
    // A request that cannot be read would differ from every certificate.
    let has = |mismatch| request.defect.is_none() && seen.mismatches.contains(&mismatch);
    let chains_to = |bundle| match seen.chains_to(bundle) {
        Some(true) => Chains::Yes,
        Some(false) => Chains::No,
        None => Chains::Unknown,
    };
    let is_unbound = logs_in_as(leaf)
        .filter(|_| view.is_by_name())
        .is_some_and(|holder| {
            let are_rights_known = view.access.is_administrator(&holder).is_some();
            are_rights_known
                && view
                    .access
                    .gains(&holder, &User::without_rights())
                    .is_empty()
        });
    IssuedFacts {
        certificate: certificate_facts(leaf, view.snapshot.now),
        readable: true,
        other_key: has(Mismatch::PublicKey),
        other_subject: has(Mismatch::Subject),
        sans_dropped: has(Mismatch::SansDropped),
        has_sans: !leaf.sans.is_empty(),
        capped: has(Mismatch::LifetimeCapped),
        cut_to_ca: seen.cut_to_ca_expiry,
        lifetime: seen.lifetime_seconds.map(Span),
        asked: request.lifetime_seconds.map(Span),
        by_node: csr.user.is_node(),
        unbound: is_unbound,
        chain_fault: seen.chain_fault,
        chain_fault_text: seen.chain_fault.map(|fault| fault.to_string()),
        intermediate: seen.intermediates > 0,
        client_ca: Some(chains_to(Bundle::ClientCa)),
        pods_ca: Some(chains_to(Bundle::KubeRootCa)),
    }
}

/// The user that a certificate names, if a client may use it.
fn logs_in_as(certificate: &Certificate) -> Option<User> {
    let user = || User::new(&certificate.common_name, &certificate.organizations);
    certificate.allows("client auth").then(user)
}

/// What can be seen in the client certificate with which csrprobe got a 401, and what to do.
pub(crate) fn unauthorized(certificate: &Certificate, now: Timestamp, causes: &Causes) -> String {
    let facts = Facts::new(certificate_facts(certificate, now.as_second()));
    let cause = causes.choose(&UNAUTHORIZED, &facts);
    format!("{} {}", cause.text(), cause.fix.unwrap_or_default())
}

fn certificate_facts(certificate: &Certificate, now: i64) -> CertificateFacts {
    let if_positive = |seconds: i64| (seconds > 0).then_some(Span(seconds));
    let usages = match certificate.usages.as_slice() {
        [] => "none".to_owned(),
        usages => usages.join(", "),
    };
    CertificateFacts {
        user: Some(shorten(&certificate.common_name, 200)).filter(|name| !name.is_empty()),
        issuer: shorten(&certificate.issuer, 200),
        usages: shorten(&usages, 200),
        not_before: certificate.not_before.to_string(),
        not_after: certificate.not_after.to_string(),
        expired: if_positive(now - certificate.not_after.as_second()),
        early: if_positive(certificate.not_before.as_second() - now),
        client_auth: certificate.allows("client auth"),
        server_auth: certificate.allows("server auth"),
    }
}
