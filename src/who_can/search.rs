//! Finds the subjects that may hold a path to a certificate.
//!
//! A path is a short list of rights, and its last right is the rare one. Many users may create
//! requests, but few may `approve`. So the search starts from the last right:
//!
//! 1. Take each subject that a binding gives some right on the certificates API, and make up a
//!    member of it, with the groups that its name implies.
//! 2. For each kind of path, see for which signers that member holds the last right. Each such
//!    signer makes a [`Candidate`].
//! 3. For each right of a candidate, note whether RBAC gives it, and the one access review that
//!    would settle it.
//!
//! For example, suppose that `system:serviceaccounts` may create requests, that
//! `system:serviceaccounts:ci` may update their approval, and that the service account `ci/robot`
//! may `approve` for `kubernetes.io/*`. Neither group has a last right, so they make no candidate.
//! The robot makes one for each built-in signer. Its name puts it in both groups, so it holds all
//! three rights of each.
//!
//! An authorizer other than RBAC may allow what no binding shows. So three large groups are always
//! candidates for every path, and the reviews decide.
//!
//! A candidate does not keep the bindings that give its rights. Every subject inherits those of
//! `system:authenticated`, so copies of them would grow with the square of the cluster's size.

use std::collections::BTreeSet;

use strum::VariantArray;

use crate::access::{Access, Holding, Right, WantedReviews, signer_domain};
use crate::causes::topics::who_can::PathKind;
use crate::model::rbac::{
    ANONYMOUS, AUTHENTICATED, Attributes, Kind, MASTERS, NODE, NODES, Question, Rbac,
    SERVICE_ACCOUNTS, Subject, UNAUTHENTICATED, User,
};
use crate::model::{Minor, RequestKind, signer};

/// Stands for a rule that names no signer.
pub(super) const EVERY_SIGNER: &str = "*";
/// The groups that are reviewed even if no binding gives them anything.
const ALWAYS_REVIEWED: [&str; 3] = [AUTHENTICATED, SERVICE_ACCOUNTS, NODES];
/// The first version in which approving and signing take a right on the signer.
const HAS_SIGNERS: Minor = Minor(18);

/// The paths that a cluster's RBAC suggests.
pub(crate) struct Search<'a> {
    pub(super) rbac: &'a Rbac,
    pub(super) version: Minor,
    /// The kinds of object that the cluster serves.
    served: &'a [RequestKind],
    /// The subjects that may do everything. They hold every path, and are no candidates.
    pub(super) administrators: BTreeSet<Subject>,
    pub(super) candidates: Vec<Candidate<'a>>,
}

/// A subject that has a path's last right, or may have it from another authorizer.
pub(super) struct Candidate<'a> {
    pub(super) subject: Subject,
    pub(super) kind: PathKind,
    pub(super) signer: &'a str,
    pub(super) requirements: Vec<Requirement>,
}

impl Candidate<'_> {
    pub(super) fn is_between_nodes(&self) -> bool {
        self.kind == PathKind::NodeClient && self.subject.member().is_node()
    }
}

/// One right that a candidate needs.
pub(super) struct Requirement {
    pub(super) right: Right,
    pub(super) by_rbac: bool,
    /// The access review that settles it.
    pub(super) question: Question,
}

impl<'a> Search<'a> {
    pub(crate) fn new(
        rbac: &'a Rbac,
        access: &Access<'a>,
        version: Minor,
        served: &'a [RequestKind],
    ) -> Self {
        let is_administrator = |subject: &&Subject| {
            access.administrator_grants(subject).next().is_some() && !is_everyone(subject)
        };
        let administrators = access.holders().filter(is_administrator).cloned();
        let mut search = Self {
            rbac,
            version,
            served,
            administrators: administrators.chain([Subject::group(MASTERS)]).collect(),
            candidates: Vec::new(),
        };
        let always_reviewed = ALWAYS_REVIEWED.map(Subject::group);
        for subject in &always_reviewed {
            search.add_candidates(access, subject, true);
        }
        for subject in access.holders() {
            if !always_reviewed.contains(subject) {
                search.add_candidates(access, subject, false);
            }
        }
        search
    }

    /// The access reviews that would confirm the paths, or show some that RBAC does not.
    pub(crate) fn wanted_reviews(&self) -> WantedReviews {
        let mut wanted = WantedReviews::default();
        for candidate in &self.candidates {
            for Requirement { question, .. } in &candidate.requirements {
                wanted.add(&question.0, question.1.clone());
            }
        }
        wanted
    }

    pub(super) fn is_administrator(&self, subject: &Subject) -> bool {
        let member = subject.member();
        let mut subjects = member.subjects();
        subjects.any(|subject| self.administrators.contains(&subject))
    }

    /// Whether a node, or all nodes, might get other nodes' certificates, unless admission stops that.
    pub(crate) fn has_path_between_nodes(&self) -> bool {
        let is_bound = |candidate: &Candidate| {
            candidate
                .requirements
                .last()
                .is_some_and(|last| last.by_rbac)
        };
        (self.candidates.iter())
            .any(|candidate| candidate.is_between_nodes() && is_bound(candidate))
    }

    /// A path of a single right is followed only where its API is on. Otherwise every role with a
    /// wildcard would be reported for an API that nobody can reach.
    fn is_served(&self, kind: PathKind) -> bool {
        match kind {
            PathKind::Bundle => self.served.contains(&RequestKind::ClusterTrustBundle),
            PathKind::PodCertificate => self.served.contains(&RequestKind::PodCertificateRequest),
            _ => true,
        }
    }

    fn add_candidates(&mut self, access: &Access<'a>, subject: &Subject, is_always_reviewed: bool) {
        if self.is_administrator(subject) {
            return;
        }
        let member = subject.member();
        for &kind in PathKind::VARIANTS {
            let rights = rights_of(kind, self.version);
            let Some(&last_right) = rights.last().filter(|_| self.is_served(kind)) else {
                continue;
            };
            // A subject that adds no right to those of its groups has only the paths that they have.
            let adds_a_right =
                (rights.iter()).any(|right| access.names_held(subject, *right).next().is_some());
            if !can_use(subject, &member, kind) || !(adds_a_right || is_always_reviewed) {
                continue;
            }

            let mut names = BTreeSet::from_iter(is_always_reviewed.then_some(None));
            // Only a right on signers leads somewhere else for each name.
            let limit = if last_right.is_on_signers() {
                usize::MAX
            } else {
                1
            };
            for holder in member.subjects() {
                names.extend(access.names_held(&holder, last_right).take(limit));
            }
            let mut signers: Vec<_> = (names.into_iter())
                .flat_map(|name| signers_reached(kind, name, self.version))
                .collect();
            // The built-in signers give the most, so they come first.
            signers.sort_by_key(|name| (!signer::BUILT_IN.contains(name), *name));
            signers.dedup();

            for signer in signers {
                let requirement = |right: &Right| requirement(access, &member, *right, signer);
                self.candidates.push(Candidate {
                    subject: subject.clone(),
                    kind,
                    signer,
                    requirements: rights.iter().map(requirement).collect(),
                });
            }
        }
    }
}

/// The rights that a path takes. The last makes it this path, and is the one to take away.
fn rights_of(kind: PathKind, version: Minor) -> &'static [Right] {
    let has_signers = version >= HAS_SIGNERS;
    match kind {
        PathKind::Approve if has_signers => &[Right::Create, Right::WriteApproval, Right::Approve],
        PathKind::Approve => &[Right::Create, Right::WriteApproval],
        PathKind::NodeClient => &[Right::Create, Right::NodeClient],
        PathKind::SelfNodeClient => &[Right::Create, Right::SelfNodeClient],
        PathKind::Sign if has_signers => &[Right::WriteStatus, Right::Sign],
        PathKind::Sign => &[Right::WriteStatus],
        PathKind::Attest => &[Right::WriteBundles, Right::Attest],
        PathKind::Bundle => &[Right::WriteBundlesWithoutSigner],
        PathKind::PodCertificate => &[Right::CreatePodRequests],
        PathKind::Administrator => &[],
    }
}

/// The signers that are worth a finding each, when a path's last right is held for `name`.
fn signers_reached(kind: PathKind, name: Option<&str>, version: Minor) -> Vec<&str> {
    match kind {
        PathKind::NodeClient | PathKind::SelfNodeClient => vec![signer::KUBELET_CLIENT],
        PathKind::Approve | PathKind::Sign if version < HAS_SIGNERS => vec![EVERY_SIGNER],
        PathKind::Bundle | PathKind::PodCertificate | PathKind::Administrator => vec![EVERY_SIGNER],
        PathKind::Sign | PathKind::Attest => vec![name.unwrap_or(EVERY_SIGNER)],
        // Each built-in signer issues something different, so each gets its own finding.
        PathKind::Approve => {
            let covers = |signer: &&str| {
                name.is_none_or(|name| {
                    name == *signer || signer_domain(signer).as_deref() == Some(name)
                })
            };
            let mut signers: Vec<_> = signer::BUILT_IN.into_iter().filter(covers).collect();
            if signers.is_empty() || name.is_none() {
                signers.push(name.unwrap_or(EVERY_SIGNER));
            }
            // Only v1beta1 takes a request for the legacy signer, and 1.22 removed v1beta1.
            signers.retain(|signer| *signer != signer::LEGACY || version < Minor(22));
            signers
        }
    }
}

/// Whether a path can lead anywhere for this subject. The approver honours `selfnodeclient` only
/// for a requester that has a node's name, which a member of most groups might have.
fn can_use(subject: &Subject, member: &User, kind: PathKind) -> bool {
    kind != PathKind::SelfNodeClient
        || member.name.starts_with(NODE)
        || (subject.kind == Kind::Group && !member.name.starts_with("system:"))
}

/// If one of these is an administrator, that is a finding and no reason to pass over it.
fn is_everyone(subject: &Subject) -> bool {
    [AUTHENTICATED, UNAUTHENTICATED, ANONYMOUS, SERVICE_ACCOUNTS].contains(&subject.name.as_str())
}

/// The review asks about the broadest way in which RBAC gives the right, or else the usual way.
fn requirement(access: &Access, member: &User, right: Right, signer: &str) -> Requirement {
    let narrowness = |holding: &Holding| {
        let is_in_namespace = !holding.grant.binding.namespace.is_empty();
        (is_in_namespace, holding.name.is_some())
    };
    let broadest = (member.subjects())
        .filter_map(|holder| access.holdings(member, &holder, right, signer).next())
        .min_by_key(narrowness);
    let signer_name = if right.is_on_signers() && signer != EVERY_SIGNER {
        signer
    } else {
        ""
    };
    let attributes = match broadest {
        Some(holding) => Attributes {
            namespace: holding.grant.binding.namespace.clone(),
            ..holding.operation.on(holding.name.unwrap_or(signer_name))
        },
        None => right.operations()[0].on(signer_name),
    };
    Requirement {
        right,
        by_rbac: broadest.is_some(),
        question: (member.clone(), attributes),
    }
}
