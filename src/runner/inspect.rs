//! Finds out whether an issued certificate works: its contents, a TLS handshake and a login. For a
//! signer under test, it also compares the certificates with each other.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::sleep;

use super::identity;
use super::sender::{Sender, SentRequest};
use crate::cluster::Client;
use crate::cluster::connection::Identity;
use crate::cluster::login::try_login;
use crate::model::words::span;
use crate::model::{
    Api, Bundle, CertificateFacts, Login, Mismatch, Request, Requester, is_control,
};
use crate::pki::{self, Bundles, Marks};
use crate::report::CaseResult;

/// A signer that does not backdate may be this many seconds ahead of the API server.
const SKEW: i64 = 10;

pub(super) struct Inspector {
    pub(super) run_id: String,
    pub(super) client: Client,
    /// The API version in which an older server is asked who we are.
    pub(super) api: Api,
    /// The CAs that certificates are verified against.
    pub(super) bundles: Bundles,
    pub(super) may_log_in_as_node: bool,
    /// The serial number and names of each certificate of a profile, by case id.
    pub(super) marks: Mutex<BTreeMap<String, Marks>>,
}

/// Someone to act as.
pub(super) struct Actor {
    /// It has opened no connection yet.
    pub(super) client: Client,
    /// The notAfter of its certificate, if it has one, in seconds since the epoch.
    pub(super) expires: Option<i64>,
}

impl Inspector {
    /// Whether the certificate for `request` will be tried out, which takes its key.
    pub(super) fn needs_key(&self, request: &Request) -> bool {
        self.logs_in(request) || request.serves()
    }

    /// Whether the certificate is tried at a login: a user's is, and a kubelet's with consent.
    fn logs_in(&self, request: &Request) -> bool {
        let is_for_the_kubelet =
            !matches!(request.requester, Requester::Runner | Requester::OtherNode)
                && request.has_usage("client auth")
                && request.may_keep_key();
        request.logs_in() || (is_for_the_kubelet && self.may_log_in_as_node)
    }

    /// Adds to `result` what the certificate holds and whether it works. If it was tried at a login,
    /// this returns a new client that uses it.
    pub(super) async fn inspect(
        &self,
        sent: SentRequest,
        result: &mut CaseResult,
    ) -> Option<Actor> {
        let (logs_in, serves) = (self.logs_in(&result.request), result.request.serves());
        let request = result.request.for_run(&self.run_id);
        let (pem, public_key) = (&sent.stored.status.certificate, &sent.built.public_key);
        let asked = pki::Asked {
            request: &request,
            public_key,
            extras: &[],
            now: self.client.now().as_second(),
        };
        let issued = pki::examine(pem, &asked, &self.bundles);
        if let Some(marks) = issued.marks.filter(|_| request.profile.is_some()) {
            let mut by_case = self.marks.lock().unwrap_or_else(PoisonError::into_inner);
            by_case.insert(result.id.clone(), marks);
        }
        let facts = result.certificate.insert(issued.facts);
        let (not_before, not_after) = issued.validity?;
        let asked = sent.stored.object.created();
        let now = self.check_dates(not_before, not_after, asked, facts).await;
        let (chain, key) = (issued.chain?, sent.built.key?);

        let roots = self.bundles.get(&Bundle::KubeRootCa);
        if serves && let (Some(host), Some(roots)) = (request.host(), roots) {
            let tried = pki::handshake(&chain, &key, host, roots, now).await;
            facts.handshake = tried.as_ref().map(Result::is_ok);
            facts.details.extend(tried.and_then(Result::err));
        }
        if !logs_in {
            return None;
        }

        let was_valid = !facts.mismatches.contains(&Mismatch::Expired);
        let connect = || {
            let (chain, pkcs8_key) = (chain.clone(), key.0.clone());
            let identity = Identity::Certificate { chain, pkcs8_key };
            self.client.acting_as(identity)
        };
        let tried = async { try_login(&connect()?, self.api, &request.common_name).await };
        let not_tried = |why: String| Some(format!("the login could not be tried: {why}"));
        match tried.await {
            Ok(None) => result.login = Some(Login::Accepted),
            Ok(Some(_)) if was_valid && self.client.now().as_second() >= not_after => {
                result.login_message = not_tried("the certificate had run out by then".to_owned());
            }
            Ok(Some((failure, words))) => {
                result.login = Some(failure.login());
                result.login_failure = Some(failure);
                result.login_message = Some(words);
            }
            Err(error) => result.login_message = not_tried(error.to_string()),
        }
        Some(Actor {
            client: connect().ok()?,
            expires: Some(not_after),
        })
    }

    /// Compares a certificate's dates with the API server's clock, never ours, and returns the time
    /// at which to verify it. If it ran out after it was `asked` for, that is not the signer's fault.
    async fn check_dates(
        &self,
        not_before: i64,
        not_after: i64,
        asked: Option<Timestamp>,
        facts: &mut CertificateFacts,
    ) -> i64 {
        let now = self.client.now();
        let asked = asked.unwrap_or(now).as_second();
        let now = now.as_second().max(asked);
        let (mismatch, detail) = if not_after < asked {
            let detail = format!("it had expired {} earlier", span(asked - not_after));
            (Mismatch::Expired, detail)
        } else if not_before > now + SKEW {
            let detail = format!("it becomes valid {} later", span(not_before - now));
            (Mismatch::NotYetValid, detail)
        } else {
            if not_before > now {
                sleep(Duration::from_secs(not_before.abs_diff(now) + 1)).await;
            }
            return now.max(not_before).min(not_after);
        };
        facts.mismatches.push(mismatch);
        facts
            .details
            .push(format!("{detail}, by the API server's clock"));
        now
    }

    /// Adds the faults that show only when a profile's certificates are compared with each other, or
    /// with `--identity`.
    ///
    /// Of two certificates that clash, the later one is blamed. Controls count as earliest, because
    /// they are sent again with any case that is rerun, so the rerun shows the same fault.
    pub(super) fn compare_certificates(&self, sender: &Sender, results: &mut [CaseResult]) {
        let by_case = self.marks.lock().unwrap_or_else(PoisonError::into_inner);
        let mut issued: Vec<_> = results
            .iter_mut()
            .filter_map(|result| Some((by_case.get(&result.id)?, result)))
            .collect();
        issued.sort_by_cached_key(|(_, result)| (!is_control(&result.id), result.id.clone()));

        let profile = sender.profile.options.as_ref();
        let template = profile.and_then(|profile| profile.identity.as_deref());
        let mut earlier = Vec::new();
        for (marks, result) in issued {
            let account = result.request.service_account.clone();
            let pod = sender.pod(account.as_deref());
            let identity = pod.zip(template).map(|(pod, template)| pod.fill(template));
            let certificate = Compared { marks, account };
            let all_pods = sender.pods.get().into_iter().flat_map(BTreeMap::values);
            let foreign = pod.and_then(|pod| identity::foreign_name(marks, pod, all_pods));
            if let Some(facts) = &mut result.certificate {
                if let Some(name) = foreign {
                    facts.mismatches.push(Mismatch::IdentityForeign);
                    facts.details.push(format!("it also names {name}"));
                }
                for (mismatch, detail) in certificate.faults(&earlier, identity.as_deref()) {
                    facts.mismatches.push(mismatch);
                    facts.details.push(detail);
                }
            }
            earlier.push(certificate);
        }
    }
}

/// A certificate of a profile.
struct Compared<'a> {
    marks: &'a Marks,
    /// For a pod's certificate, the pod's service account.
    account: Option<String>,
}

impl Compared<'_> {
    /// `identity` is the name that `--identity` expects in this certificate.
    fn faults(&self, earlier: &[Self], identity: Option<&str>) -> Vec<(Mismatch, String)> {
        let marks = self.marks;
        let mut faults = Vec::new();
        if earlier
            .iter()
            .any(|other| other.marks.serial == marks.serial)
        {
            let detail = "another certificate of this run has the same issuer and serial number";
            faults.push((Mismatch::SerialRepeated, detail.to_owned()));
        }

        let names = if marks.sans.is_empty() {
            format!("its subject is `{}`, and it has no SAN", marks.subject)
        } else {
            format!("its SANs are {}", marks.sans.join(", "))
        };
        let shares_identity =
            |other: &Self| other.account != self.account && other.marks.shares_identity(marks);
        if self.account.is_some() && marks.subject.is_empty() && marks.sans.is_empty() {
            faults.push((Mismatch::Nameless, names.clone()));
        } else if earlier.iter().any(shares_identity) {
            faults.push((Mismatch::IdentityShared, names.clone()));
        }
        if identity.is_some_and(|name| !marks.names(name)) {
            faults.push((Mismatch::Identity, names));
        }
        faults
    }
}
