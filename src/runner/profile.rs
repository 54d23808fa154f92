//! What a profile adds to a run: objects that its requests speak of, and checks across certificates.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use tokio::time::sleep;

use super::run::Run;
use crate::cluster::ApiError;
use crate::cluster::request::Pod;
use crate::cluster::scaffold::{self, Draft, NODES};
use crate::model::{Mismatch, Profile, ProfileOptions, Request};
use crate::pki::Marks;
use crate::plan::Allow;
use crate::report::CaseResult;

/// Controllers read new objects from caches. They get a twentieth of the deadline, within these.
const CACHES: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(5));

impl Run {
    /// Makes what the `stored` requests need. The error says what could not be made.
    pub(super) async fn set_up(self: &Arc<Self>, stored: &[&Request]) -> Result<(), String> {
        let Some(aim) = self.setting.aim.as_ref().filter(|_| !stored.is_empty()) else {
            return Ok(());
        };
        match (aim.name, &self.setting.node) {
            (Profile::Signer, _) => return Ok(()),
            (Profile::Approver, Some(name)) => {
                return match scaffold::node(&self.client.optional(), name).await {
                    Err(error) if error.is(404) => {
                        Err("no Node has the name that --as-node gives".into())
                    }
                    _ => Ok(()),
                };
            }
            (Profile::Approver, None) => {
                for node in NODES {
                    self.make(Draft::node(node, &self.id)).await?;
                }
            }
            (Profile::Pods, _) => self.make_pods(aim, stored).await?,
        }
        self.await_caches().await;
        Ok(())
    }

    pub(super) async fn await_caches(&self) {
        sleep((self.stall_after / 20).clamp(CACHES.0, CACHES.1)).await;
    }

    async fn make_pods(
        self: &Arc<Self>,
        aim: &ProfileOptions,
        stored: &[&Request],
    ) -> Result<(), String> {
        let (run, signer) = (&self.id, aim.signer.as_deref().unwrap_or_default());
        let node = match self.policy.allows(Allow::Nodes) {
            true => self.make(Draft::node(NODES[0], run)).await?,
            false => Pod::invented(run).node,
        };
        let (namespace, _) = self.make(Draft::namespace(run)).await?;
        let accounts = stored.iter().filter_map(|own| own.service_account.clone());
        let mut pods = BTreeMap::new();
        for name in accounts.collect::<BTreeSet<_>>() {
            let service_account = self.make(Draft::service_account(&name, run)).await?;
            let draft = Draft::pod(&service_account.0, &node.0, signer, run);
            let pod = Pod {
                namespace: namespace.clone(),
                pod: self.make(draft).await?,
                service_account,
                node: node.clone(),
            };
            pods.insert(name, pod);
        }
        self.pods.get_or_init(|| pods);
        Ok(())
    }

    /// Creates an object, and returns its name and UID.
    async fn make(self: &Arc<Self>, draft: Draft) -> Result<(String, String), String> {
        let (name, client) = (draft.planned.name().to_owned(), self.client.clone());
        self.ledger.open(&draft.planned);
        let call = async move { draft.create(&client).await };
        let cannot = |error: ApiError| format!("cannot create {name}: {error}");
        let made = self.record_create(name.clone(), call, |own| own).await;
        let uid = made.map_err(cannot)?.uid().unwrap_or_default().to_owned();
        Ok((name, uid))
    }

    /// Notes what is wrong with a certificate only beside the others, or beside `--identity`.
    /// Controls come first, so that a case that is run again with them shows the same.
    pub(super) fn compare_certificates(&self, results: &mut [CaseResult]) {
        let marks = self.marks.lock().unwrap_or_else(PoisonError::into_inner);
        let mut all: Vec<_> = results
            .iter_mut()
            .filter_map(|result| Some((marks.get(&result.id)?, result)))
            .collect();
        all.sort_by_cached_key(|(_, own)| (!crate::model::is_control(&own.id), own.id.clone()));
        let mut earlier: Vec<(&Marks, Option<String>)> = Vec::new();
        for (own, result) in all {
            let account = result.request.service_account.clone();
            let mut found = Vec::new();
            if earlier.iter().any(|(other, _)| other.serial == own.serial) {
                let detail =
                    "another certificate of this run has the same issuer and serial number";
                found.push((Mismatch::SerialRepeated, detail.to_owned()));
            }
            let names = match own.sans.is_empty() {
                true => format!("its subject is `{}`, and it has no SAN", own.subject),
                false => format!("its SANs are {}", own.sans.join(", ")),
            };
            if account.is_some() && own.subject.is_empty() && own.sans.is_empty() {
                found.push((Mismatch::Nameless, names.clone()));
            } else if (earlier.iter())
                .any(|(other, whose)| *whose != account && other.shares_identity(own))
            {
                found.push((Mismatch::IdentityShared, names.clone()));
            }
            if self
                .identity(&result.request)
                .is_some_and(|name| !own.names(&name))
            {
                found.push((Mismatch::Identity, names));
            }
            earlier.push((own, account));
            if let Some(facts) = &mut result.certificate {
                for (mismatch, detail) in found {
                    facts.mismatches.push(mismatch);
                    facts.details.push(detail);
                }
            }
        }
    }

    /// The name that `--identity` expects in the certificate for `request`.
    fn identity(&self, request: &Request) -> Option<String> {
        let template = self.setting.aim.as_ref()?.identity.as_ref()?;
        Some(self.pod(request)?.fill(template))
    }
}
