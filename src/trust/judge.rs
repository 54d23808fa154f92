//! Says of one link whether it works, and until when.

use jiff::Timestamp;
use serde::Serialize;

use super::link::{Link, Use};
use crate::assessment::Severity;
use crate::causes::topics::trust::{LinkCause, LinkKind};
use crate::model::ChainFault;
use crate::model::rbac::NODE;
use crate::model::trust::{Called, Described, rotates_its_cas};
use crate::pki::{self, Role, Wanted};

const DAY: i64 = 86_400;

/// The worst comes first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum State {
    Broken,
    /// It works, or was not seen to fail, and a certificate that it needs ends soon.
    Ending,
    Warning,
    Unknown,
    Works,
}

/// A link, judged.
#[derive(Serialize)]
pub(crate) struct Judged {
    pub(crate) link: LinkKind,
    pub(crate) verifier: String,
    pub(crate) presenter: String,
    pub(crate) object: Option<String>,
    pub(crate) state: State,
    /// When the first certificate that it needs ends.
    pub(crate) until: Option<Timestamp>,
    pub(crate) certificate: Option<Described>,
    /// The CA that vouches for it.
    pub(crate) ca: Option<Described>,
    #[serde(skip)]
    pub(super) cause: Option<(LinkCause, Severity)>,
    #[serde(skip)]
    pub(super) chain_fault: Option<ChainFault>,
    #[serde(skip)]
    pub(super) strict_objection: Option<&'static str>,
    /// The certificate that `until` is of.
    #[serde(skip)]
    pub(crate) ending: Option<Described>,
    /// Whether its certificate was verified, by us or by the API server, or there is none to verify.
    #[serde(skip)]
    pub(super) is_checked: bool,
}

pub(super) struct Judge<'a> {
    pub(super) now: i64,
    pub(super) expires_within: i64,
    pub(super) distribution: &'a str,
    pub(super) metrics_server_fails: bool,
}

impl Judge<'_> {
    pub(super) fn judge(&self, link: &Link) -> Judged {
        let described = |all: Option<&[Vec<u8>]>| {
            Vec::from_iter(
                all.into_iter()
                    .flatten()
                    .filter_map(|der| pki::describe(der)),
            )
        };
        let (chain, trusted) = (described(link.chain), described(link.trusted));
        let verified = link
            .chain
            .zip(link.trusted)
            .map(|(chain, trusted)| self.verify(link, chain, trusted));
        let ca = verified
            .as_ref()
            .and_then(|verified| pki::describe(verified.as_ref().ok()?));
        // Without a chain it is not known which CA is in use, so a bundle lasts as long as its last one.
        // A kubelet's link only borrows the pods' bundle, whose dates are judged there.
        let last_ca = || {
            trusted
                .iter()
                .max_by_key(|found| found.not_after)
                .filter(|_| chain.is_empty() && link.kind != LinkKind::Kubelet)
        };
        let signing_ca = || {
            link.trusted?.iter().find(|der| {
                link.chain
                    .is_some_and(|chain| pki::descends_from(chain, std::slice::from_ref(der)))
            })
        };
        let failed_ca = if ca.is_none() {
            signing_ca().and_then(|der| pki::describe(der))
        } else {
            None
        };
        let authority = ca.as_ref().or(failed_ca.as_ref()).or_else(last_ca);
        let ending = chain
            .iter()
            .chain(authority)
            .min_by_key(|found| found.not_after)
            .cloned();

        let is_strict_link =
            [LinkKind::Kubeconfig, LinkKind::Pods].contains(&link.kind) && link.file.is_none();
        let root = verified
            .as_ref()
            .and_then(|verified| verified.as_ref().ok());
        let mut judged = Judged {
            link: link.kind,
            verifier: link.verifier.clone(),
            presenter: link.presenter.clone(),
            object: link.object.clone(),
            state: State::Unknown,
            until: ending.as_ref().map(|found| found.not_after),
            certificate: chain.first().cloned(),
            ca,
            cause: None,
            chain_fault: verified.as_ref().and_then(|verified| verified.err()),
            strict_objection: link
                .chain
                .zip(root)
                .filter(|_| is_strict_link)
                .and_then(|(chain, root)| pki::strict_objection(chain, root)),
            ending,
            is_checked: verified.is_some() || link.called.is_some() || link.gap.is_none(),
        };
        judged.cause = self
            .fault(link, &judged)
            .map(|cause| (cause, Severity::Fault));
        judged.cause = judged
            .cause
            .or_else(|| Some((warning(link, &judged)?, Severity::Warning)));
        judged.state = match judged.cause {
            Some((LinkCause::CaEndsSoon | LinkCause::CertificateEndsSoon, _)) => State::Ending,
            Some((_, Severity::Fault)) => State::Broken,
            Some(_) => State::Warning,
            None if judged.is_checked => State::Works,
            None => State::Unknown,
        };
        judged
    }

    /// The CA that vouches for the chain for longest. A CA that was renewed with its old key may be
    /// in a bundle twice.
    fn verify<'a>(
        &self,
        link: &Link,
        chain: &[Vec<u8>],
        trusted: &'a [Vec<u8>],
    ) -> Result<&'a Vec<u8>, ChainFault> {
        let role = match &link.use_as {
            Use::Server(host) => Role::Server(host.as_deref()),
            Use::Client => Role::Client,
            Use::Unknown => Role::Any,
        };
        let wanted = Wanted {
            now: self.now,
            role,
        };
        let first = pki::verify(chain, trusted, wanted)?;
        let vouches =
            |root: &&Vec<u8>| pki::verify(chain, std::slice::from_ref(root), wanted).is_ok();
        let all = trusted[first + 1..]
            .iter()
            .filter(vouches)
            .chain([&trusted[first]]);
        Ok(all
            .max_by_key(|root| pki::describe(root).map(|found| found.not_after))
            .unwrap_or(&trusted[first]))
    }

    /// What is broken, or else what soon will be.
    fn fault(&self, link: &Link, judged: &Judged) -> Option<LinkCause> {
        use LinkCause::*;
        let is_refused = matches!(link.called, Some(Called::Refused(_)));
        match link.known {
            Some(KubeletSelfSigned) => {
                return (is_refused || self.metrics_server_fails).then_some(KubeletSelfSigned);
            }
            // Nobody looks at its dates either.
            Some(VerificationSkipped) => return None,
            Some(
                known @ (KeyMismatch
                | NodeWithoutAddresses
                | NoCertificate
                | PassesForTheFrontProxy),
            ) => return Some(known),
            _ => {}
        }
        if link.trusted.is_some_and(<[_]>::is_empty) {
            return Some(BundleEmpty);
        }
        let (leaf, ending) = (judged.certificate.as_ref(), judged.ending.as_ref());
        let is_leaf = ending.is_some() && ending == leaf;
        let has_ended = ending.is_some_and(|found| found.not_after.as_second() < self.now);
        let is_login = matches!(link.use_as, Use::Client);
        // The API server may have a CA of its own for kubelets.
        let may_be_trusted = |fault: &ChainFault| {
            *fault == ChainFault::UnknownAuthority && link.kind == LinkKind::Kubelet && !is_refused
        };
        match judged.chain_fault.filter(|fault| !may_be_trusted(fault)) {
            Some(ChainFault::UnknownAuthority) if !has_ended => Some(if is_login {
                SignerNotAClientCa
            } else {
                WrongCa
            }),
            _ if has_ended && link.kind == LinkKind::TrustBundle => Some(TrustBundleExpired),
            _ if has_ended => Some(if is_leaf {
                CertificateExpired
            } else {
                CaExpired
            }),
            _ if leaf.is_some_and(|leaf| leaf.not_before.as_second() > self.now) => {
                Some(CertificateNotYetValid)
            }
            Some(ChainFault::Name) => Some(CertificateLacksName),
            Some(_) => Some(ChainInvalid),
            None if is_refused => Some(ApiServerCannotConnect),
            None => ending
                .filter(|found| self.ends_too_soon(found, is_leaf, link.kind))
                .map(|_| {
                    if is_leaf {
                        CertificateEndsSoon
                    } else {
                        CaEndsSoon
                    }
                }),
        }
    }

    /// A certificate that is short-lived by design is renewed before its last tenth, so only that
    /// tenth counts. Kubelets, webhooks and OpenShift renew what lasts up to 90 days.
    fn ends_too_soon(&self, certificate: &Described, is_leaf: bool, kind: LinkKind) -> bool {
        let (start, end) = (
            certificate.not_before.as_second(),
            certificate.not_after.as_second(),
        );
        let is_backends = [LinkKind::Webhook, LinkKind::ApiService].contains(&kind);
        // A caBundle may hold the server's own self-signed certificate.
        let is_renewed = rotates_its_cas(self.distribution)
            || certificate.common_name.starts_with(NODE)
            || is_backends && (is_leaf || !certificate.is_ca);
        let longest_short_life = match (is_renewed, is_backends, is_leaf) {
            (true, ..) => 91 * DAY,
            // Some webhooks make themselves a new CA every week.
            (_, true, _) => 8 * DAY,
            (_, _, true) => 2 * DAY,
            _ => 0,
        };
        let margin = if end - start <= longest_short_life {
            (end - start) / 10
        } else {
            i64::MAX
        };
        end - self.now < self.expires_within.min(margin)
    }
}

fn warning(link: &Link, judged: &Judged) -> Option<LinkCause> {
    let pods_distrust = judged.chain_fault.map(|_| LinkCause::PodsDoNotTrustSigner);
    (link.known).or(pods_distrust).or(judged
        .strict_objection
        .map(|_| LinkCause::StrictClientsRefuse))
}
