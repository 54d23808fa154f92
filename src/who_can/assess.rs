//! Weighs RBAC against the access reviews, and classifies each candidate's path.

use std::collections::{HashMap, HashSet};

use super::baseline::Accepted;
use super::closing::{self, OpenPath};
use super::commands;
use super::finding::{Administrator, Classification, PathDetails, PathReport, Step};
use super::search::{Candidate, EVERY_SIGNER, Requirement, Search};
use crate::access::{Access, Holding, Right};
use crate::assessment::{self, Assessment, Checked, Finding, NotChecked};
use crate::causes::topics::who_can::{
    HIDDEN_PATH, HiddenPath, HiddenPathFacts, PATH, PathFacts, PathKind,
};
use crate::causes::{Cause, Facts, Version};
use crate::knowledge::prediction::distribution_named;
use crate::model::rbac::{AUTHENTICATED, Kind, ReviewsMade, Subject};
use crate::model::words::{one_line, shorten};
use crate::model::{Kubectl, signer};
use crate::suite::Catalog;

/// The most subjects that are named as holding the rest of a split path.
const MAX_PARTNERS: usize = 5;
/// The most bindings of one subject that a step lists, other than those which close the path.
const MAX_BINDINGS: usize = 10;

/// What is known of a cluster beside its RBAC.
pub(crate) struct Setting<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) distribution: &'a str,
    pub(crate) kubectl: &'a Kubectl,
    /// The words of an authorizer that cannot list its rules, if there is one.
    pub(crate) other_authorizer: Option<&'a str>,
    /// Whether admission keeps a node from asking in another node's name, if that is known.
    pub(crate) nodes_are_restricted: Option<bool>,
}

pub(crate) fn assess(
    search: &Search,
    access: &Access,
    setting: &Setting,
    mut accepted: Accepted,
) -> PathReport {
    let causes = &setting.catalog.causes;
    let mut classifier = Classifier::new(search, access, setting);
    let paths = (search.candidates.iter())
        .filter_map(|candidate| classifier.path(candidate, &mut accepted));
    let mut findings =
        closing::with_commands(paths.collect(), search.rbac, setting.kubectl, causes);
    if let Some(known) = &accepted.administrators {
        let newcomers = search.administrators.difference(known);
        findings.extend(newcomers.map(|subject| classifier.new_administrator(subject)));
    }
    sort_by_harm(&mut findings);

    let mut requirements = search
        .candidates
        .iter()
        .flat_map(|candidate| &candidate.requirements);
    let facts = Facts::new(HiddenPathFacts {
        other_authorizer: setting.other_authorizer.map(|words| shorten(words, 200)),
        contradicted: requirements.any(|requirement| contradicts_rbac(requirement, access)),
        reviews: access.reviews_made(),
        namespaced: search.rbac.has_namespaced,
        baseline_lacks_administrators: accepted.has_baseline && accepted.administrators.is_none(),
    });
    let (mut not_checked, mut notes, mut is_complete) = (Vec::new(), Vec::new(), true);
    for (id, what) in gaps(&facts) {
        let cause = causes.named(&HIDDEN_PATH, id, &facts);
        if ![
            HiddenPath::IndirectPaths,
            HiddenPath::AdministratorsNotCompared,
        ]
        .contains(&id)
        {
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
            checked: Checked::listed(search.rbac.bindings().len(), "bindings"),
            findings,
            not_checked,
        },
        is_complete,
        notes,
        administrators: search.administrators.iter().map(administrator).collect(),
        stale: accepted.unused(),
    }
}

/// The most harmful come first. One subject's paths of one kind stay together, at the rank of their
/// worst, because the text shows them as one.
fn sort_by_harm(findings: &mut [Finding<PathDetails>]) {
    let group = |path: &PathDetails| (path.classification, path.holder.clone(), path.kind);
    let mut worst = HashMap::new();
    for finding in findings.iter() {
        let rank = worst.entry(group(&finding.details)).or_insert(u8::MAX);
        *rank = finding.cause.rank.min(*rank);
    }
    findings.sort_by_cached_key(|finding| {
        let group = group(&finding.details);
        (group.0, worst[&group], group.1, group.2)
    });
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
    if facts.baseline_lacks_administrators {
        gaps.push((HiddenPath::AdministratorsNotCompared, "New administrators"));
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
    let is_creating = [Right::Create, Right::CreatePodRequests].contains(&requirement.right);
    requirement.by_rbac || (is_creating && user.is_node())
}

/// For each right that a subject lacks, some of those who could bring it.
type Partners = HashMap<Right, Vec<Subject>>;

struct Classifier<'a> {
    search: &'a Search<'a>,
    access: &'a Access<'a>,
    setting: &'a Setting<'a>,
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
    fn new(search: &'a Search<'a>, access: &'a Access<'a>, setting: &'a Setting<'a>) -> Self {
        let mut classifier = Self {
            search,
            access,
            setting,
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
    fn path(&mut self, candidate: &'a Candidate, accepted: &mut Accepted) -> Option<OpenPath<'a>> {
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

        let restricted = self
            .setting
            .nodes_are_restricted
            .filter(|_| candidate.is_between_nodes());
        let is_refused = restricted == Some(true)
            || (requirements.iter())
                .any(|requirement| requirement.by_rbac && !self.is_met(requirement));
        let stock_paths = self.setting.catalog.stock_paths.iter();
        let stock: Vec<_> = stock_paths
            .filter(|stock| {
                stock.covers(
                    subject,
                    candidate.kind,
                    candidate.signer,
                    self.search.version,
                )
            })
            .collect();
        let distribution = self.setting.distribution;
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
        } else if stock.iter().any(|stock| stock.holds_on(distribution)) {
            Classification::Stock
        } else if accepted.take(subject, candidate.kind, candidate.signer, split) {
            Classification::Accepted
        } else {
            Classification::Unexpected
        };

        // On a cluster that was not recognised, this may be the provider's own binding after all.
        let stock_on = stock.iter().find_map(|stock| stock.distributions.first());
        let stock_on =
            stock_on.filter(|_| distribution_named(self.setting.catalog, distribution).is_none());
        let (mut steps, mut to_take_away) = (Vec::new(), Vec::new());
        for requirement in requirements {
            let is_last = requirement.right == last.right;
            let (holdings, more_bindings) = self.holdings(candidate, requirement, is_last);
            if is_last && classification.needs_a_decision() && stock_on.is_none() {
                to_take_away.extend(holdings.iter().map(|holding| (last.right, *holding)));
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
            by_node: subject.member().is_node(),
            restricted,
            vendor: !candidate.signer.contains('*')
                && !signer::BUILT_IN.contains(&candidate.signer),
            stock_on: stock_on.cloned(),
        });
        let cause = self.setting.catalog.causes.choose(&PATH, &facts);
        let finding = Finding {
            cause: Cause {
                fix: cause.fix.filter(|_| classification.needs_a_decision()),
                ..cause
            },
            severity: classification.severity(),
            subject: assessment::Subject::User(subject.clone()),
            commands: Vec::new(),
            details: PathDetails {
                holder: subject.clone(),
                kind: candidate.kind,
                signer: candidate.signer.to_owned(),
                classification,
                split,
                confirmed: self.is_confirmed(candidate),
                steps,
            },
        };
        Some(OpenPath {
            finding,
            to_take_away,
        })
    }

    /// No command is printed, since the wrong one would lock the cluster's administrators out.
    fn new_administrator(&self, subject: &Subject) -> Finding<PathDetails> {
        let facts = Facts::new(PathFacts {
            path: PathKind::Administrator,
            signer: EVERY_SIGNER.to_owned(),
            version: Version(self.search.version),
            by_rbac: true,
            by_node: false,
            restricted: None,
            vendor: false,
            stock_on: None,
        });
        let grants = self.access.administrator_grants(subject);
        let step = Step {
            right: "everything".to_owned(),
            held: true,
            bindings: grants
                .map(|grant| commands::binding(&grant, Vec::new()))
                .collect(),
            more_bindings: false,
            held_by: Vec::new(),
        };
        Finding {
            cause: self.setting.catalog.causes.choose(&PATH, &facts),
            severity: Classification::Unexpected.severity(),
            subject: assessment::Subject::User(subject.clone()),
            commands: Vec::new(),
            details: PathDetails {
                holder: subject.clone(),
                kind: PathKind::Administrator,
                signer: EVERY_SIGNER.to_owned(),
                classification: Classification::Unexpected,
                split: false,
                confirmed: None,
                steps: vec![step],
            },
        }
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
