//! Gathers evidence on kube-controller-manager, for a run in which it did too little.
//!
//! It runs both upstream's signers and the approver of kubelets' client certificates. If nothing is
//! signed and yet that approver works, the controller manager is running, and only signing is off.

use std::time::Duration;

use tokio::time::Instant;

use super::run::Run;
use crate::cluster::access;
use crate::cluster::request::State;
use crate::model::rbac::CERTIFICATES;
use crate::model::{ControllerRights, Outcome, Permission, Requester, signer};
use crate::report::{CaseResult, Decider};

const APPROVER_DEADLINE: Duration = Duration::from_secs(5);

/// What was found out. `None` means that it was not asked, or could not be.
#[derive(Default)]
pub(super) struct Examined {
    pub(super) approver_answered: Option<bool>,
    pub(super) rights: Option<ControllerRights>,
    /// Seconds since it renewed its Lease, if that has run out.
    pub(super) lease_lapsed: Option<i64>,
}

/// Asks only if none of upstream's signers answered, or a kubelet's request was left pending.
pub(super) async fn examine(run: &Run, results: &[CaseResult]) -> Examined {
    let mut signers = run.waiter.pacer().stalls.signers_asked();
    signers.retain(|name, _| name.is_empty() || signer::BUILT_IN.contains(&name.as_str()));
    let nothing_signs = !signers.is_empty() && !signers.values().any(|answered| *answered);
    let kubelet_waits = results.iter().any(should_have_been_approved);
    if !nothing_signs && !kubelet_waits {
        return Examined::default();
    }

    let by_cluster = |result: &CaseResult| result.decided_by == Some(Decider::Cluster);
    let approver_answered = if results.iter().any(by_cluster) {
        Some(true)
    } else if kubelet_waits {
        Some(false)
    } else {
        approver_answers(run).await
    };

    // Without a service account, the controller manager may have its rights through groups in its
    // credentials, which a review cannot see. If it approves though the review says that it may not,
    // that is the case here, and the review says nothing about signing either.
    let is_credible = |rights: &ControllerRights| {
        rights.may_approve || rights.service_account || approver_answered != Some(true)
    };
    let client = run.sender.client.optional();
    let rights = access::controller_manager(&client).await;
    let lease = access::lease_lapsed(&client, client.now().as_second()).await;
    Examined {
        approver_answered,
        rights: rights.ok().filter(is_credible),
        lease_lapsed: lease.ok().flatten(),
    }
}

/// Whether a kubelet's request was left pending though it has the bindings that approval takes.
fn should_have_been_approved(result: &CaseResult) -> bool {
    matches!(
        result.request.requester,
        Requester::BootstrapToken | Requester::Node
    ) && result.request.signer() == signer::KUBELET_CLIENT
        && result.missing_bindings.is_empty()
        && result.outcome == Outcome::Pending
}

/// Leaves a control to the approver, if the run may send one that the approver must approve.
async fn approver_answers(run: &Run) -> Option<bool> {
    let sender = &run.sender;
    let control = run
        .waiter
        .pacer()
        .stalls
        .control_for(signer::KUBELET_CLIENT);
    let control = control.filter(|control| control.object().has_node_subject())?;
    let resource = "certificatesigningrequests/nodeclient";
    let right = Permission::new("create", CERTIFICATES, resource);
    if access::lacks(&sender.client.optional(), &right).await {
        return None;
    }
    let mut request = sender.create(&control, &sender.client, false).await.ok()?;
    let deadline = Instant::now() + APPROVER_DEADLINE;
    request.changes_before(deadline).await.ok()?;
    sender.read_again(&mut request).await.ok()?;
    Some(request.state() != State::Pending)
}
