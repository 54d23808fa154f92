//! Whether a pending request may be approved. This is the only place that decides it.
//!
//! A request is `unsafe` if some harm is shown, and it `checks-out` only if every condition in
//! [`ChecksOut`] is proven. Anything between the two is `unverified`. Causes only put the
//! [`Reason`] into words: they can make a verdict stricter, and never milder.

use serde::{Serialize, Serializer};

pub(crate) use self::proof::ChecksOut;
use self::proof::{GainsNoRights, PlainName, ReadWhole, VouchedIdentity, VouchedNames};
use crate::causes::Weight;
use crate::causes::topics::explain::{
    ApprovalFacts, ApprovalReason as Reason, NodeObject, Platform, RequesterKind,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Verdict {
    /// It would gain rights or claim another's names, or it was not understood whole.
    Unsafe,
    /// The cluster cannot vouch for it.
    Unverified,
    ChecksOut(ChecksOut),
}

impl Verdict {
    /// The stricter of this verdict and the one that a cause's `weight` stands for.
    pub(super) fn at_least(self, weight: Option<Weight>) -> Self {
        match (self, weight) {
            (_, None) => self,
            (Self::Unsafe, _) | (_, Some(Weight::Fault)) => Self::Unsafe,
            (_, Some(Weight::Information | Weight::Inconclusive)) => Self::Unverified,
        }
    }

    pub(super) fn checks_out(self) -> bool {
        matches!(self, Self::ChecksOut(_))
    }
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(match self {
            Self::Unsafe => "unsafe",
            Self::Unverified => "unverified",
            Self::ChecksOut(_) => "checks-out",
        })
    }
}

pub(super) fn decide(request: &ApprovalFacts) -> (Verdict, Reason) {
    if let Some(reason) = harm(request) {
        return (Verdict::Unsafe, reason);
    }
    if let Some(reason) = doubt(request) {
        return (Verdict::Unverified, reason);
    }
    match prove(request) {
        Some(proof) => (Verdict::ChecksOut(proof), proof.reason()),
        None => (Verdict::Unverified, Reason::NamesUnverified),
    }
}

/// The gravest harm that approval would do.
fn harm(request: &ApprovalFacts) -> Option<Reason> {
    use RequesterKind::{Administrator, Bootstrapper, Node, Other};
    let is_from_node = request.requester == Node;
    let node_exists = request.node_object == Some(NodeObject::Present);
    if !request.readable {
        Some(Reason::RequestUnreadable)
    } else if request.is_misnamed_eks_kubelet {
        Some(Reason::EksNodeMapping)
    } else if request.front_proxy == Some(true) && request.requester != Administrator {
        Some(Reason::PassesForTheFrontProxy)
    } else if request.platform.is_some() && is_only_what_platforms_ask(request) {
        None
    } else if is_from_node && !request.cn_is_requester && request.node_object.is_some() {
        Some(Reason::NodeAsksInAnotherName)
    } else if request.gains_rights {
        Some(Reason::GainsRights)
    } else if request.taken_names.is_some() {
        Some(Reason::ClaimsTakenNames)
    } else if request.is_ca {
        Some(Reason::AsksForACa)
    } else if is_from_node && node_exists && request.unlisted_names.is_some() {
        Some(Reason::NodeClaimsUnlistedNames)
    } else if request.joins {
        // A bootstrapper is meant to ask for an identity other than its own.
        node_exists.then_some(Reason::JoinsAsAnExistingNode)
    } else if request.claims_identity && request.requester != Administrator {
        Some(Reason::ClaimsAnotherIdentity)
    } else if node_exists && matches!(request.requester, Bootstrapper | Other) {
        Some(Reason::ClaimsANode)
    } else {
        None
    }
}

/// A platform's request is for another identity by design, but never for any of these.
fn is_only_what_platforms_ask(request: &ApprovalFacts) -> bool {
    !request.becomes_administrator && !request.is_ca && request.taken_names.is_none()
}

/// What a person must check before approving a request in which no harm was found.
fn doubt(request: &ApprovalFacts) -> Option<Reason> {
    let is_from_node = request.requester == RequesterKind::Node;
    let outlives_token = request.requester_has_token
        && request.requester != RequesterKind::Administrator
        && request.cn_is_requester
        && !request.serves;
    if request.platform == Some(Platform::NetworkIdentity) {
        Some(Reason::NetworkIdentity)
    } else if request.platform == Some(Platform::VirtualKubelet) {
        Some(Reason::VirtualKubelet)
    } else if request.joins {
        Some(Reason::NewNode)
    } else if request.becomes_administrator || request.front_proxy == Some(true) {
        Some(Reason::MakesAnAdministrator)
    } else if request.claims_identity && request.cn_is_reserved {
        Some(Reason::MakesASystemUser)
    } else if !request.rights_known {
        Some(Reason::RightsUnknown)
    } else if is_from_node && request.node_object == Some(NodeObject::Unknown) {
        Some(Reason::NodeUnknown)
    } else if is_from_node && request.node_object == Some(NodeObject::Absent) {
        Some(Reason::NodeAbsent)
    } else if request.serves && !request.names_known {
        Some(Reason::NamesUnknown)
    } else if request.doubtful_names.is_some() {
        Some(Reason::NodeListsUnrelatedNames)
    } else if request.front_proxy.is_none() {
        Some(Reason::FrontProxyUnknown)
    } else if !request.has_plain_name {
        Some(Reason::OddName)
    } else if outlives_token {
        Some(Reason::OutlivesItsToken)
    } else {
        None
    }
}

fn prove(request: &ApprovalFacts) -> Option<ChecksOut> {
    Some(ChecksOut::new(
        ReadWhole::prove(request)?,
        PlainName::prove(request)?,
        GainsNoRights::prove(request)?,
        VouchedIdentity::prove(request)?,
        VouchedNames::prove(request)?,
    ))
}

/// The fields of these types are private to this module, so the only way to have one is to pass
/// its test. Each test stands alone, and does not rely on `harm` or `doubt` having run.
mod proof {
    use super::{ApprovalFacts, NodeObject, Reason, RequesterKind};

    /// The evidence that approving a request is harmless.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub(crate) struct ChecksOut {
        identity: Voucher,
        serves: bool,
    }

    /// Who stands behind the identity that a request asks for.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    enum Voucher {
        Node,
        Administrator,
        Requester,
    }

    impl ChecksOut {
        pub(super) fn new(
            _: ReadWhole,
            _: PlainName,
            _: GainsNoRights,
            VouchedIdentity(identity): VouchedIdentity,
            VouchedNames { serves }: VouchedNames,
        ) -> Self {
            Self { identity, serves }
        }

        pub(super) fn reason(self) -> Reason {
            match self.identity {
                Voucher::Node => Reason::NodesOwn,
                Voucher::Administrator if self.serves => Reason::ServerFiledByAnAdministrator,
                Voucher::Administrator => Reason::FiledByAnAdministrator,
                Voucher::Requester => Reason::RequestersOwn,
            }
        }
    }

    /// What is shown of the request is all that a signer would read in it.
    pub(super) struct ReadWhole(());

    impl ReadWhole {
        pub(super) fn prove(request: &ApprovalFacts) -> Option<Self> {
            request.readable.then_some(Self(()))
        }
    }

    /// An approve command would name this request and no other.
    pub(super) struct PlainName(());

    impl PlainName {
        pub(super) fn prove(request: &ApprovalFacts) -> Option<Self> {
            request.has_plain_name.then_some(Self(()))
        }
    }

    /// The certificate's rights are known, and the requester has them already.
    pub(super) struct GainsNoRights(());

    impl GainsNoRights {
        pub(super) fn prove(request: &ApprovalFacts) -> Option<Self> {
            let gains = request.gains_rights || request.becomes_administrator || request.is_ca;
            let is_no_proxy = request.front_proxy == Some(false);
            (request.rights_known && is_no_proxy && !gains).then_some(Self(()))
        }
    }

    /// The subject is the requester's, or an administrator chose it.
    pub(super) struct VouchedIdentity(Voucher);

    impl VouchedIdentity {
        pub(super) fn prove(request: &ApprovalFacts) -> Option<Self> {
            let is_requesters = request.cn_is_requester && !request.claims_identity;
            let node_exists = request.node_object == Some(NodeObject::Present);
            let voucher = match request.requester {
                RequesterKind::Administrator => Some(Voucher::Administrator),
                RequesterKind::Node => (is_requesters && node_exists).then_some(Voucher::Node),
                RequesterKind::Bootstrapper | RequesterKind::Other => {
                    is_requesters.then_some(Voucher::Requester)
                }
            };
            voucher.map(Self)
        }
    }

    /// The certificate names no server, or only servers that the requester may speak for.
    pub(super) struct VouchedNames {
        serves: bool,
    }

    impl VouchedNames {
        pub(super) fn prove(request: &ApprovalFacts) -> Option<Self> {
            let are_free = request.names_known && request.taken_names.is_none();
            let may_use_them = match request.requester {
                RequesterKind::Administrator => are_free,
                RequesterKind::Node => {
                    are_free && request.unlisted_names.is_none() && request.doubtful_names.is_none()
                }
                RequesterKind::Bootstrapper | RequesterKind::Other => false,
            };
            let serves = request.serves;
            (!serves || may_use_them).then_some(Self { serves })
        }
    }
}
