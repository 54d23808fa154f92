//! Who holds which right by RBAC, and so who may hold a whole path.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;
use strum::VariantArray;

use super::path::{POD_STATUS, Path, Right, covers};
use crate::model::rbac::{
    ANONYMOUS, AUTHENTICATED, Attributes, CERTIFICATES, Grant, MASTERS, NODES, Question, Rbac,
    Role, SERVICE_ACCOUNTS, Subject, UNAUTHENTICATED, User,
};
use crate::model::{Minor, signer};

/// Keeps the time that the reviews take from growing with the cluster.
const MAX_REVIEWS: usize = 300;
/// The groups that are asked about even if no binding gives them anything.
const PROBED: [&str; 3] = [AUTHENTICATED, SERVICE_ACCOUNTS, NODES];

/// What a cluster's RBAC says about the certificates API.
pub(crate) struct Holders<'a> {
    pub(super) rbac: &'a Rbac,
    pub(super) version: Minor,
    /// What is bound to each subject itself.
    pub(super) held: BTreeMap<Subject, Vec<Held<'a>>>,
    /// Those who may do everything, and the bindings that say so.
    pub(super) administrators: BTreeMap<Subject, Vec<Grant<'a>>>,
    pub(super) candidates: Vec<Candidate<'a>>,
}

/// One form of a right, as a role has it.
#[derive(Clone, Copy)]
pub(super) struct Form<'a> {
    pub(super) right: Right,
    pub(super) verb: &'static str,
    pub(super) resource: &'static str,
    /// `None` for every name.
    pub(super) name: Option<&'a str>,
}

pub(super) type Held<'a> = (Form<'a>, Grant<'a>);

/// A subject that has a path's last right, or may have it from another authorizer.
pub(super) struct Candidate<'a> {
    pub(super) subject: Subject,
    pub(super) path: Path,
    pub(super) signer: &'a str,
    pub(super) needs: Vec<Need<'a>>,
}

/// One right on a path.
pub(super) struct Need<'a> {
    pub(super) right: Right,
    /// The review that settles it.
    pub(super) question: Question,
    pub(super) held: Vec<Held<'a>>,
}

impl<'a> Holders<'a> {
    pub(crate) fn new(rbac: &'a Rbac, version: Minor) -> Self {
        let mut holders = Self {
            rbac,
            version,
            held: BTreeMap::new(),
            administrators: BTreeMap::from([(Subject::group(MASTERS), Vec::new())]),
            candidates: Vec::new(),
        };
        let (mut known, everything) = (HashMap::new(), Attributes::everything());
        for subject in rbac.subjects() {
            for grant in rbac.grants(subject) {
                let role = (&grant.binding.role_namespace, &grant.binding.role);
                let forms = known.entry(role).or_insert_with(|| forms(grant.role));
                if !forms.is_empty() && grant.allows(&everything) && !is_everyone(subject) {
                    let own = holders.administrators.entry(subject.clone());
                    own.or_default().push(grant);
                }
                let in_reach = |form: &&Form| {
                    grant.binding.namespace.is_empty() || form.resource == POD_STATUS
                };
                for form in forms.iter().filter(in_reach) {
                    let own = holders.held.entry(subject.clone());
                    own.or_default().push((*form, grant));
                }
            }
        }
        let probed = PROBED.map(Subject::group);
        let others = holders.held.keys().filter(|own| !probed.contains(own));
        holders.candidates = (probed.iter().chain(others))
            .flat_map(|subject| holders.candidates_for(subject, probed.contains(subject)))
            .collect();
        holders
    }

    /// The access reviews that would confirm the paths, or show some that RBAC does not.
    pub(crate) fn questions(&self) -> Vec<Question> {
        let mut questions = IndexSet::new();
        let mut needs = self.candidates.iter().flat_map(|one| &one.needs);
        while let Some(need) = needs.next().filter(|_| questions.len() < MAX_REVIEWS) {
            questions.insert(&need.question);
        }
        questions.into_iter().cloned().collect()
    }

    pub(super) fn is_administrator(&self, subject: &Subject) -> bool {
        let is_one = |own: Subject| self.administrators.contains_key(&own);
        subject.member().subjects().any(is_one)
    }

    fn candidates_for(&self, subject: &Subject, is_probed: bool) -> Vec<Candidate<'a>> {
        if self.is_administrator(subject) {
            return Vec::new();
        }
        let member = subject.member();
        let held = member.subjects().filter_map(|own| self.held.get(&own));
        let held: Vec<_> = held.flatten().copied().collect();
        let mut candidates = Vec::new();
        for &path in Path::VARIANTS {
            let rights = path.rights(self.version);
            let last = (held.iter()).filter(|(form, _)| Some(&form.right) == rights.last());
            let names = last.map(|(form, _)| form.name);
            let mut signers: Vec<_> = (names.chain(is_probed.then_some(None)))
                .flat_map(|name| path.signers(name, self.version))
                .collect();
            // The gravest first.
            signers.sort_by_key(|own| (!signer::BUILT_IN.contains(own), *own));
            signers.dedup();
            for signer in signers.into_iter().filter(|_| path.is_open_to(subject)) {
                let need = |&right| need(right, signer, &member, &held);
                candidates.push(Candidate {
                    subject: subject.clone(),
                    path,
                    signer,
                    needs: rights.iter().map(need).collect(),
                });
            }
        }
        candidates
    }
}

/// That all of these are administrators is no reason to pass over them.
fn is_everyone(subject: &Subject) -> bool {
    [AUTHENTICATED, UNAUTHENTICATED, ANONYMOUS, SERVICE_ACCOUNTS].contains(&subject.name.as_str())
}

fn forms(role: &Role) -> Vec<Form<'_>> {
    let mut forms = Vec::new();
    for &right in Right::VARIANTS {
        for &(verb, resource) in right.forms() {
            let rules = role.rules.iter();
            for rule in rules.filter(|rule| rule.concerns(verb, CERTIFICATES, resource)) {
                let names = rule.resource_names.iter();
                let names = names.filter(|name| right.is_given_for(verb, name));
                let every = rule.resource_names.is_empty().then_some(None);
                let names = names.map(|name| Some(name.as_str())).chain(every);
                forms.extend(names.map(|name| Form {
                    right,
                    verb,
                    resource,
                    name,
                }));
            }
        }
    }
    forms
}

/// Those of `all` that give this right, the broadest first.
pub(super) fn giving<'a>(right: Right, signer: &str, all: &[Held<'a>]) -> Vec<Held<'a>> {
    let applies = |name: &str| {
        let is_for_it = |form: &Form| form.name.is_none_or(|own| own == name);
        (all.iter()).any(|(form, _)| form.right == Right::Apply && is_for_it(form))
    };
    let gives = |(form, _): &&Held| match right {
        _ if form.right != right => false,
        Right::Create => form.name.is_none_or(applies),
        _ => !right.is_on_signers() || covers(form.name, signer),
    };
    let mut held: Vec<_> = all.iter().filter(gives).copied().collect();
    held.sort_by_key(|(form, grant)| (!grant.binding.namespace.is_empty(), form.name.is_some()));
    held
}

fn need<'a>(right: Right, signer: &str, member: &User, all: &[Held<'a>]) -> Need<'a> {
    let held = giving(right, signer, all);
    let first = held.first();
    let (verb, resource) = first.map_or(right.forms()[0], |(form, _)| (form.verb, form.resource));
    let of_signer = Some(signer).filter(|name| right.is_on_signers() && name.contains('/'));
    let name = first.and_then(|(form, _)| form.name).or(of_signer);
    let asked = Attributes {
        namespace: first.map_or_else(String::new, |(_, grant)| grant.binding.namespace.clone()),
        ..Attributes::new(verb, CERTIFICATES, resource, name.unwrap_or_default())
    };
    Need {
        right,
        question: (member.clone(), asked),
        held,
    }
}
