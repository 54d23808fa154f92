//! Weighs RBAC against the access reviews, and classifies each candidate's path.

use std::collections::{HashMap, HashSet};

use super::baseline::Accepted;
use super::commands;
use super::finding::{Administrator, Classification, PathDetails, PathReport, Step};
use super::search::{Candidate, Requirement, Search};
use crate::access::{Access, Holding, Right};
use crate::assessment::{self, Assessment, Checked, Finding, NotChecked};
use crate::causes::topics::who_can::{
    HIDDEN_PATH, HiddenPath, HiddenPathFacts, PATH, PathFacts, PathKind,
};
use crate::causes::{Cause, Causes, Facts, Version};
use crate::model::rbac::{AUTHENTICATED, BOOTSTRAPPERS, Kind, Rbac, ReviewsMade, Subject};
use crate::model::words::{one_line, shorten};

/// The most subjects that are named as holding the rest of a split path.
const MAX_PARTNERS: usize = 5;
/// The most bindings of one subject that a step lists, other than those which close the path.
const MAX_BINDINGS: usize = 10;

/// `other_authorizer` holds the words of an authorizer that cannot list its rules, if there is one.
pub(crate) fn assess(
    search: &Search,
    access: &Access,
    other_authorizer: Option<&str>,
    mut accepted: Accepted,
    causes: &Causes,
) -> PathReport {
    let mut classifier = Classifier::new(search, access, causes);
    let mut findings: Vec<_> = (search.candidates.iter())
        .filter_map(|candidate| classifier.finding(candidate, &mut accepted))
        .collect();
    findings.sort_by_cached_key(|path| (path.details.classification, path.details.holder.clone()));

    let mut requirements = search
        .candidates
        .iter()
        .flat_map(|candidate| &candidate.requirements);
    let facts = Facts::new(HiddenPathFacts {
        other_authorizer: other_authorizer.map(|words| shorten(words, 200)),
        contradicted: requirements.any(|requirement| contradicts_rbac(requirement, access)),
        reviews: access.reviews_made(),
        namespaced: search.rbac.has_namespaced,
    });
    let (mut not_checked, mut notes, mut is_complete) = (Vec::new(), Vec::new(), true);
    for (id, what) in gaps(&facts) {
        let cause = causes.named(&HIDDEN_PATH, id, &facts);
        if id != HiddenPath::IndirectPaths {
            let how = cause.fix.as_deref().unwrap_or_default();
            notes.push(one_line(&format!("{} {how}", cause.text())));
            // A path that was not confirmed is still shown.
            is_complete &= id == HiddenPath::SomeReviews;
        }
        not_checked.push(NotChecked::of_cause(what, &cause));
    }

    let administrator = |subject: &Subject| Administrator {
        subject: subject.clone(),
        bindings: (access.administrator_grants(subject))
            .map(|grant| grant.binding.name.clone())
            .collect(),
    };
    PathReport {
        assessment: Assessment {
            checked: Checked::listed(search.rbac.binding_count(), "bindings"),
            findings,
            not_checked,
        },
        is_complete,
        notes,
        administrators: search.administrators.iter().map(administrator).collect(),
        stale: accepted.unused(),
    }
}

/// Why paths may be missing or unconfirmed, each with the name of what was not checked.
pub(super) fn gaps(facts: &HiddenPathFacts) -> Vec<(HiddenPath, &'static str)> {
    let mut gaps = Vec::new();
    if facts.other_authorizer.is_some() {
        gaps.push((HiddenPath::AnotherAuthorizer, "Other authorizers"));
    } else if facts.contradicted {
        gaps.push((HiddenPath::ReviewsContradictRbac, "Other authorizers"));
    }
    match facts.reviews {
        ReviewsMade::None => gaps.push((HiddenPath::NoReviews, "Access reviews")),
        ReviewsMade::Some => gaps.push((HiddenPath::SomeReviews, "Some access reviews")),
        ReviewsMade::All => {}
    }
    if !facts.namespaced {
        gaps.push((HiddenPath::NoRoleBindings, "Rights in namespaces"));
    }
    gaps.push((HiddenPath::IndirectPaths, "Indirect paths"));
    gaps
}

fn contradicts_rbac(requirement: &Requirement, access: &Access) -> bool {
    match access.review(&requirement.question) {
        Some(true) => !is_expected(requirement),
        // A refusal of what only the Node authorizer would allow shows that a cluster has none.
        Some(false) => requirement.by_rbac,
        None => false,
    }
}

/// Whether RBAC gives the right, or the Node authorizer, which lets kubelets create requests.
fn is_expected(requirement: &Requirement) -> bool {
    let (user, _) = &requirement.question;
    requirement.by_rbac || (requirement.right == Right::Create && user.is_node())
}

/// For each right that a subject lacks, some of those who could bring it.
type Partners = HashMap<Right, Vec<Subject>>;

struct Classifier<'a> {
    search: &'a Search<'a>,
    access: &'a Access<'a>,
    causes: &'a Causes,
    /// The paths that are held from end to end, each as its subject, kind and signer.
    whole_paths: HashSet<(&'a Subject, PathKind, &'a str)>,
    /// The users and groups of people who hold each of the rights that come before a last one.
    /// The groups come first.
    people: HashMap<Right, Vec<&'a Subject>>,
    /// Partners that have been worked out, by the path's kind and signer, the kind of its subject,
    /// and the rights that the subject lacks.
    known_partners: HashMap<(PathKind, &'a str, Kind, Vec<Right>), Partners>,
}

impl<'a> Classifier<'a> {
    fn new(search: &'a Search<'a>, access: &'a Access<'a>, causes: &'a Causes) -> Self {
        let mut classifier = Self {
            search,
            access,
            causes,
            whole_paths: HashSet::new(),
            people: HashMap::new(),
            known_partners: HashMap::new(),
        };
        for candidate in &search.candidates {
            let mut requirements = candidate.requirements.iter();
            if requirements.all(|requirement| classifier.is_met(requirement)) {
                let path = (&candidate.subject, candidate.kind, candidate.signer);
                classifier.whole_paths.insert(path);
            }
        }
        for subject in access.holders() {
            if subject.name == AUTHENTICATED
                || !is_people(subject)
                || search.is_administrator(subject)
            {
                continue;
            }
            for right in [
                Right::Create,
                Right::WriteApproval,
                Right::WriteStatus,
                Right::WriteBundles,
            ] {
                if classifier.is_bound_to(subject, right, "") {
                    classifier.people.entry(right).or_default().push(subject);
                }
            }
        }
        classifier
    }

    /// `None` for a subject that only shares what one of its groups has.
    fn finding(
        &mut self,
        candidate: &'a Candidate,
        accepted: &mut Accepted,
    ) -> Option<Finding<PathDetails>> {
        let (subject, requirements) = (&candidate.subject, &candidate.requirements);
        let last = requirements.last()?;
        let is_whole = self.has_whole_path(subject, candidate);
        if !self.is_bound_to(subject, last.right, candidate.signer) {
            let member = subject.member();
            let mut groups = member.groups.iter().map(|group| Subject::group(group));
            let is_inherited =
                groups.any(|group| group != *subject && self.has_whole_path(&group, candidate));
            if is_inherited || !is_whole {
                return None;
            }
        }

        let is_refused = (requirements.iter())
            .any(|requirement| requirement.by_rbac && !self.is_met(requirement));
        let mut partners = if is_whole || is_refused {
            Partners::new()
        } else {
            self.partners(candidate)
        };
        let split = !partners.is_empty();
        let classification = if is_refused {
            Classification::Refused
        } else if !is_whole && !split {
            Classification::Incomplete
        } else if is_stock(subject, candidate.kind, self.search.rbac) {
            Classification::Stock
        } else if accepted.take(subject, candidate.kind, candidate.signer, split) {
            Classification::Accepted
        } else {
            Classification::Unexpected
        };

        let (mut steps, mut closing_commands) = (Vec::new(), Vec::new());
        for requirement in requirements {
            let is_last = requirement.right == last.right;
            let (holdings, more_bindings) = self.holdings(candidate, requirement, is_last);
            if is_last && classification.needs_a_decision() {
                closing_commands = commands::to_take_away(&holdings, self.search.rbac);
            }
            steps.push(Step {
                right: requirement.question.1.to_string(),
                held: self.is_met(requirement),
                bindings: commands::bindings(&holdings, self.search.rbac),
                more_bindings,
                held_by: partners.remove(&requirement.right).unwrap_or_default(),
            });
        }
        let facts = Facts::new(PathFacts {
            path: candidate.kind,
            signer: candidate.signer.to_owned(),
            version: Version(self.search.version),
            by_rbac: last.by_rbac,
        });
        let cause = self.causes.choose(&PATH, &facts);
        Some(Finding {
            cause: Cause {
                fix: cause.fix.filter(|_| classification.needs_a_decision()),
                ..cause
            },
            severity: classification.severity(),
            subject: assessment::Subject::User(subject.clone()),
            commands: closing_commands,
            details: PathDetails {
                holder: subject.clone(),
                kind: candidate.kind,
                signer: candidate.signer.to_owned(),
                classification,
                split,
                confirmed: self.is_confirmed(candidate),
                steps,
            },
        })
    }

    /// A review outranks RBAC.
    fn is_met(&self, requirement: &Requirement) -> bool {
        let review = self.access.review(&requirement.question);
        review.unwrap_or_else(|| is_expected(requirement))
    }

    /// Whether reviews allowed every right that the candidate seems to hold.
    fn is_confirmed(&self, candidate: &Candidate) -> Option<bool> {
        let mut all_allowed = true;
        for requirement in &candidate.requirements {
            if is_expected(requirement) || self.is_met(requirement) {
                all_allowed &= self.access.review(&requirement.question)?;
            }
        }
        Some(all_allowed)
    }

    /// Whether `subject` holds the whole of a path of the same kind and signer as `like`.
    fn has_whole_path(&self, subject: &Subject, like: &Candidate) -> bool {
        self.whole_paths
            .contains(&(subject, like.kind, like.signer))
    }

    /// Whether a binding that names this very subject gives the right.
    fn is_bound_to(&self, subject: &Subject, right: Right, signer: &str) -> bool {
        let member = subject.member();
        let mut holdings = self.access.holdings(&member, subject, right, signer);
        holdings.next().is_some()
    }

    /// The ways in which a candidate holds a right, and whether some were left out. All of the
    /// subject's own bindings for the last right are needed to close the path. Of the others a few
    /// are enough, or else every finding would repeat all that is bound to `system:authenticated`.
    fn holdings(
        &self,
        candidate: &Candidate,
        requirement: &Requirement,
        is_last: bool,
    ) -> (Vec<Holding<'a>>, bool) {
        let (member, _) = &requirement.question;
        let (mut listed, mut has_more) = (Vec::new(), false);
        for holder in member.subjects() {
            let lists_all = is_last && holder == candidate.subject;
            let limit = if lists_all { usize::MAX } else { MAX_BINDINGS };
            let mut holdings =
                self.access
                    .holdings(member, &holder, requirement.right, candidate.signer);
            listed.extend(holdings.by_ref().take(limit));
            has_more |= holdings.next().is_some();
        }
        (listed, has_more)
    }

    /// Who could bring the rights that a candidate lacks. It is empty unless all can be had.
    fn partners(&mut self, candidate: &'a Candidate) -> Partners {
        if !is_people(&candidate.subject) {
            return Partners::new();
        }
        let unmet = candidate
            .requirements
            .iter()
            .filter(|requirement| !self.is_met(requirement));
        let lacking: Vec<_> = unmet.map(|requirement| requirement.right).collect();
        let key = (
            candidate.kind,
            candidate.signer,
            candidate.subject.kind,
            lacking,
        );
        if let Some(partners) = self.known_partners.get(&key) {
            return partners.clone();
        }
        let partners = self.find_partners(candidate, &key.3).unwrap_or_default();
        self.known_partners.insert(key, partners.clone());
        partners
    }

    /// The cluster does not know who is in a group, so any person may be in any group. But a
    /// person is only one user, so every right that no group grants must be granted to the same
    /// user.
    ///
    /// For example, the group `security` may `approve`, and lacks the other two rights. If `devs`
    /// may create requests and `alice` may write their approval, then alice in both groups has the
    /// path. If `bob` may create them instead of `devs`, nobody has it.
    fn find_partners(&self, candidate: &Candidate, lacking: &[Right]) -> Option<Partners> {
        let is_group = |subject: &Subject| subject.kind == Kind::Group;
        let holders_of = |right: Right| {
            let people = self.people.get(&right).into_iter().flatten().copied();
            people
                // A candidate that is a user cannot also be another user.
                .take_while(|partner| is_group(partner) || is_group(&candidate.subject))
                // A partner with the whole path has a finding of its own.
                .filter(|partner| !self.has_whole_path(partner, candidate))
        };
        let needs_a_user = |right: &Right| !holders_of(*right).next().is_some_and(is_group);
        let from_a_user: Vec<_> = lacking.iter().copied().filter(needs_a_user).collect();
        let brings_enough = |partner: &&Subject| {
            let mut rights = from_a_user.iter();
            is_group(partner) || rights.all(|right| self.is_bound_to(partner, *right, ""))
        };

        let mut partners = Partners::new();
        for &right in lacking {
            let holders = holders_of(right).filter(brings_enough).take(MAX_PARTNERS);
            let holders: Vec<_> = holders.cloned().collect();
            if holders.is_empty() {
                return None;
            }
            partners.insert(right, holders);
        }
        Some(partners)
    }
}

/// Whether a subject stands for people, whose groups an identity provider chooses. The groups of
/// service accounts, nodes, bootstrap tokens and Kubernetes' own programs follow from their names.
fn is_people(subject: &Subject) -> bool {
    !subject.member().name.starts_with("system:")
}

/// Whether the subject is one of Kubernetes' controllers, or a kubelet on a path for kubelets.
fn is_stock(subject: &Subject, kind: PathKind, rbac: &Rbac) -> bool {
    let member = subject.member();
    let controller_binding = format!("system:controller:{}", subject.name);
    let is_controller = subject.kind == Kind::ServiceAccount
        && subject.namespace == "kube-system"
        && (rbac.grants(subject)).any(|grant| grant.binding.name == controller_binding);
    let is_kubelet = member.is_node() || member.is_in(BOOTSTRAPPERS);
    is_controller
        || member.name == "system:kube-controller-manager"
        || (is_kubelet && matches!(kind, PathKind::NodeClient | PathKind::SelfNodeClient))
}
