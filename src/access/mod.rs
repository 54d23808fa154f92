//! What may this user do, and who holds this right? `explain` and `who-can` both ask here.
//!
//! There are two sources. RBAC can be read whole, but other authorizers may overrule it. An access
//! review asks all authorizers, but only about one user and one operation. So a command uses this
//! service in three steps: it builds an [`Access`] from RBAC, it lists the [`WantedReviews`], and
//! it records their answers. From then on a review counts where there is one, and RBAC elsewhere.
//!
//! RBAC is indexed once, by subject and operation. An answer then costs a few look-ups, however
//! many bindings the user's groups have.

mod gains;
mod reviews;
mod rights;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

pub(crate) use gains::Gain;
pub(crate) use reviews::WantedReviews;
pub(crate) use rights::{Operation, Right, signer_domain};
use strum::VariantArray;

use crate::model::rbac::{
    Attributes, CERTIFICATES, Grant, MASTERS, Question, Rbac, Reviews, ReviewsMade, Role, Subject,
    User,
};

/// A cluster's RBAC, if it could be read, and the access reviews that were made.
pub(crate) struct Access<'a> {
    rbac: Option<&'a Rbac>,
    by_subject: BTreeMap<&'a Subject, Granted<'a>>,
    reviews: Reviews,
    reviews_made: ReviewsMade,
}

/// What is bound to one subject itself, and not to the groups that it is in.
#[derive(Default)]
struct Granted<'a> {
    /// All of its grants, the widest first.
    grants: Vec<(Reach, Grant<'a>)>,
    /// The grants that allow each operation on the certificates API.
    operations: BTreeMap<Operation, GrantsByName<'a>>,
}

/// How far a grant reaches, the widest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Everything,
    Cluster,
    Namespace,
}

/// The grants of one operation, by the `resourceNames` to which their rules are limited.
#[derive(Default)]
struct GrantsByName<'a> {
    any_name: Vec<Grant<'a>>,
    named: BTreeMap<&'a str, Vec<Grant<'a>>>,
}

/// One way in which a subject holds a right.
#[derive(Clone, Copy)]
pub(crate) struct Holding<'a> {
    pub(crate) operation: Operation,
    /// The name to which the rule is limited, if it is.
    pub(crate) name: Option<&'a str>,
    pub(crate) grant: Grant<'a>,
}

/// What a role allows, worked out once however often the role is bound.
struct RoleSummary<'a> {
    allows_everything: bool,
    operations: BTreeSet<(Operation, Option<&'a str>)>,
}

impl<'a> Access<'a> {
    pub(crate) fn new(rbac: Option<&'a Rbac>) -> Self {
        Self {
            rbac,
            by_subject: rbac.map(index).unwrap_or_default(),
            reviews: Reviews::new(),
            reviews_made: ReviewsMade::None,
        }
    }

    /// Takes the answers that could be had to `wanted`.
    pub(crate) fn record(&mut self, wanted: &WantedReviews, answers: Reviews) {
        self.reviews_made = wanted.coverage(&answers);
        self.reviews = answers;
    }

    pub(crate) fn reviews_made(&self) -> ReviewsMade {
        self.reviews_made
    }

    /// Whether an access review allowed it. `None` if that review was not made.
    pub(crate) fn review(&self, question: &Question) -> Option<bool> {
        self.reviews.get(question).copied()
    }

    /// Whether the user has the right in the whole cluster. `signer` matters only to a right on
    /// signers. `None` if neither reviews nor RBAC can tell.
    pub(crate) fn may(&self, user: &User, right: Right, signer: &str) -> Option<bool> {
        let mut is_known = true;
        for (operation, name) in right.checks(signer) {
            let review = self.review(&(user.clone(), operation.on(&name)));
            match review.or_else(|| self.rbac_allows(user, operation, &name)) {
                Some(true) => return Some(true),
                Some(false) => {}
                None => is_known = false,
            }
        }
        is_known.then_some(false)
    }

    /// Whether the user may do everything. `None` if neither reviews nor RBAC can tell.
    pub(crate) fn is_administrator(&self, user: &User) -> Option<bool> {
        if user.is_in(MASTERS) {
            return Some(true);
        }
        let by_rbac = || {
            let mut subjects = user.subjects();
            subjects.any(|subject| self.administrator_grants(&subject).next().is_some())
        };
        let review = self.review(&(user.clone(), Attributes::everything()));
        review.or_else(|| self.rbac.map(|_| by_rbac()))
    }

    /// The grants that let this very subject do everything.
    pub(crate) fn administrator_grants(
        &self,
        subject: &Subject,
    ) -> impl Iterator<Item = Grant<'a>> {
        let grants = self.grants(subject).iter();
        let widest = grants.take_while(|(reach, _)| *reach == Reach::Everything);
        widest.map(|(_, grant)| *grant)
    }

    /// The subjects that are bound to a role of this name.
    pub(crate) fn bound_to(&self, role: &str) -> HashSet<&'a Subject> {
        let mut subjects = HashSet::new();
        for (subject, granted) in &self.by_subject {
            let mut grants = granted.grants.iter();
            if grants.any(|(_, grant)| grant.binding.role == role) {
                subjects.insert(*subject);
            }
        }
        subjects
    }

    /// The subjects that some binding gives a right on the certificates API, the groups first.
    pub(crate) fn holders(&self) -> impl Iterator<Item = &'a Subject> {
        let subjects = self.by_subject.iter();
        let holders = subjects.filter(|(_, granted)| !granted.operations.is_empty());
        holders.map(|(subject, _)| *subject)
    }

    /// The names for which a right is bound to this very subject. `None` stands for every name.
    pub(crate) fn names_held(
        &self,
        subject: &Subject,
        right: Right,
    ) -> impl Iterator<Item = Option<&'a str>> {
        self.operations(subject, right)
            .flat_map(move |(operation, grants)| {
                let any_name = (!grants.any_name.is_empty()).then_some(None);
                let names = grants.named.keys().copied();
                let names = names.filter(move |name| right.works_with_name(operation, name));
                any_name.into_iter().chain(names.map(Some))
            })
    }

    /// The ways in which `user` holds a right through `subject`, which is the user or one of its
    /// groups. Rules without names come first. They are found lazily, as there may be thousands.
    pub(crate) fn holdings(
        &self,
        user: &User,
        subject: &Subject,
        right: Right,
        signer: &str,
    ) -> impl Iterator<Item = Holding<'a>> {
        let is_usable = move |operation, name: &str| {
            // A POST has no name that RBAC could match, so this takes server-side apply.
            let needs_apply = right == Right::Create && !name.is_empty();
            right.works_with_name(operation, name)
                && (!needs_apply || self.rbac_allows(user, Operation::APPLY, name) == Some(true))
        };
        self.operations(subject, right)
            .flat_map(move |(operation, grants)| {
                let named = grants.named_for(right, signer);
                let named = named.filter(move |(name, _)| is_usable(operation, name));
                let named = named.flat_map(|(name, grants)| {
                    grants.iter().map(move |grant| (Some(name), *grant))
                });
                let any_name = grants.any_name.iter().map(|grant| (None, *grant));
                any_name.chain(named).map(move |(name, grant)| Holding {
                    operation,
                    name,
                    grant,
                })
            })
    }

    fn rbac_allows(&self, user: &User, operation: Operation, name: &str) -> Option<bool> {
        self.rbac?;
        let allows = |subject: Subject| {
            let grants = self.by_subject.get(&subject)?.operations.get(&operation)?;
            let named = grants.named.get(name).into_iter().flatten();
            let mut grants = grants.any_name.iter().chain(named);
            Some(grants.any(|grant| grant.binding.namespace.is_empty()))
        };
        Some(user.subjects().any(|subject| allows(subject) == Some(true)))
    }

    fn grants(&self, subject: &Subject) -> &[(Reach, Grant<'a>)] {
        let granted = self.by_subject.get(subject);
        granted.map_or(&[], |granted| &granted.grants)
    }

    fn operations(
        &self,
        subject: &Subject,
        right: Right,
    ) -> impl Iterator<Item = (Operation, &GrantsByName<'a>)> {
        let granted = self.by_subject.get(subject);
        let operations = right.operations().iter();
        operations
            .filter_map(move |operation| Some((*operation, granted?.operations.get(operation)?)))
    }
}

impl<'a> GrantsByName<'a> {
    /// For a right on signers, the grants that name this signer or its domain. For any other
    /// right, all that have a name, since whoever files a request chooses its name.
    fn named_for(
        &self,
        right: Right,
        signer: &str,
    ) -> impl Iterator<Item = (&'a str, &[Grant<'a>])> {
        let (mut for_signer, mut every_name) = (Vec::new(), None);
        if right.is_on_signers() {
            let names = rights::signer_names(signer).into_iter();
            for_signer.extend(names.filter_map(|name| self.named.get_key_value(name.as_str())));
        } else {
            every_name = Some(&self.named);
        }
        let entries = for_signer
            .into_iter()
            .chain(every_name.into_iter().flatten());
        entries.map(|(name, grants)| (*name, grants.as_slice()))
    }
}

fn index(rbac: &Rbac) -> BTreeMap<&Subject, Granted<'_>> {
    let mut summaries = HashMap::new();
    let mut by_subject = BTreeMap::new();
    for subject in rbac.subjects() {
        let mut granted = Granted::default();
        for grant in rbac.grants(subject) {
            let role = (&grant.binding.role_namespace, &grant.binding.role);
            let summary = summaries.entry(role);
            granted.add(grant, summary.or_insert_with(|| summarize(grant.role)));
        }
        granted.grants.sort_by_key(|(reach, _)| *reach);
        by_subject.insert(subject, granted);
    }
    by_subject
}

impl<'a> Granted<'a> {
    fn add(&mut self, grant: Grant<'a>, role: &RoleSummary<'a>) {
        let reach = if !grant.binding.namespace.is_empty() {
            Reach::Namespace
        } else if role.allows_everything {
            Reach::Everything
        } else {
            Reach::Cluster
        };
        self.grants.push((reach, grant));
        for &(operation, name) in &role.operations {
            // A RoleBinding gives nothing on a resource that is in no namespace.
            if reach == Reach::Namespace && !operation.is_namespaced() {
                continue;
            }
            let grants = self.operations.entry(operation).or_default();
            match name {
                Some(name) => grants.named.entry(name).or_default().push(grant),
                None => grants.any_name.push(grant),
            }
        }
    }
}

fn summarize(role: &Role) -> RoleSummary<'_> {
    let mut operations = BTreeSet::new();
    for &operation in Right::VARIANTS.iter().flat_map(|right| right.operations()) {
        for rule in &role.rules {
            if !rule.concerns(operation.verb, CERTIFICATES, operation.resource) {
                continue;
            }
            if rule.resource_names.is_empty() {
                operations.insert((operation, None));
            }
            let names = rule.resource_names.iter();
            operations.extend(names.map(|name| (operation, Some(name.as_str()))));
        }
    }
    let everything = Attributes::everything();
    RoleSummary {
        allows_everything: role.rules.iter().any(|rule| rule.allows(&everything)),
        operations,
    }
}

#[cfg(test)]
pub(crate) mod tests;
