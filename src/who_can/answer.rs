//! Weighs RBAC against the access reviews, and says how each path stands.

use std::collections::{HashMap, HashSet};

use super::close;
use super::finding::{Administrator, Answer, Finding, Standing, Step};
use super::holders::{Candidate, Holders, Need, giving};
use super::path::{Path, Right};
use crate::knowledge::Cause;
use crate::model::rbac::{AUTHENTICATED, Kind, Reviews, Subject};
use crate::model::words::shorten;
use crate::rules::{Facts, Weight};
use crate::suite::Catalog;

/// Of those who hold the rest of a split path.
const MAX_PARTNERS: usize = 5;

/// `other_authorizer` holds the words of one that cannot list its rules.
pub(crate) fn answer(
    holders: &Holders,
    reviews: &Reviews,
    other_authorizer: Option<&str>,
    catalog: &Catalog,
) -> Answer {
    let scales = Scales::new(holders, reviews);
    let found = holders.candidates.iter();
    let mut paths: Vec<_> = found
        .filter_map(|one| scales.finding(one, catalog))
        .collect();
    paths.sort_by_cached_key(|one| (one.standing, one.subject.clone()));

    let needs = || holders.candidates.iter().flat_map(|one| &one.needs);
    let contradicts = |need: &Need| {
        let review = reviews.get(&need.question);
        review.is_some_and(|allowed| *allowed != is_foreseen(need))
            // A cluster may do without the Node authorizer.
            && !(need.held.is_empty() && is_foreseen(need))
    };
    let made = match needs().all(|need| reviews.contains_key(&need.question)) {
        _ if reviews.is_empty() => "none",
        true => "all",
        false => "some",
    };
    let facts = Facts::default()
        .maybe(
            "other_authorizer",
            other_authorizer.map(|said| shorten(said, 200)),
        )
        .with("contradicted", needs().any(contradicts))
        .with("reviews", made)
        .with("namespaced", holders.rbac.has_namespaced);
    let gaps: Vec<_> = Cause::all(catalog, "hidden-path", &facts).collect();
    let administrators = holders
        .administrators
        .iter()
        .map(|(subject, grants)| Administrator {
            subject: subject.clone(),
            bindings: grants
                .iter()
                .map(|grant| grant.binding.name.clone())
                .collect(),
        });
    Answer {
        complete: gaps
            .iter()
            .all(|gap| gap.weight == Some(Weight::Information)),
        paths,
        administrators: administrators.collect(),
        stale: Vec::new(),
        notes: gaps.iter().map(Cause::text).collect(),
    }
}

/// Whether RBAC gives it, or the Node authorizer, which lets kubelets create requests.
fn is_foreseen(need: &Need) -> bool {
    !need.held.is_empty() || (need.right == Right::Create && need.question.0.is_node())
}

struct Scales<'a> {
    holders: &'a Holders<'a>,
    reviews: &'a Reviews,
    /// The paths that are held from end to end.
    whole: HashSet<(&'a Subject, Path, &'a str)>,
    /// Who holds each right and may be in anyone's company, the groups first.
    partners: HashMap<Right, Vec<&'a Subject>>,
}

impl<'a> Scales<'a> {
    fn new(holders: &'a Holders<'a>, reviews: &'a Reviews) -> Self {
        let mut scales = Self {
            holders,
            reviews,
            whole: HashSet::new(),
            partners: HashMap::new(),
        };
        for one in &holders.candidates {
            if one.needs.iter().all(|need| scales.holds(need)) {
                scales.whole.insert((&one.subject, one.path, one.signer));
            }
        }
        for (subject, held) in &holders.held {
            if subject.name == AUTHENTICATED
                || !has_unknown_groups(subject)
                || holders.is_administrator(subject)
            {
                continue;
            }
            for right in [
                Right::Create,
                Right::Approval,
                Right::Status,
                Right::Bundles,
            ] {
                if !giving(right, "", held).is_empty() {
                    scales.partners.entry(right).or_default().push(subject);
                }
            }
        }
        scales
    }

    fn holds(&self, need: &Need) -> bool {
        let review = self.reviews.get(&need.question);
        review.copied().unwrap_or_else(|| is_foreseen(need))
    }

    fn is_whole(&self, subject: &Subject, like: &Candidate) -> bool {
        self.whole.contains(&(subject, like.path, like.signer))
    }

    /// Nothing for a subject that only shares what one of its groups has.
    fn finding(&self, one: &Candidate, catalog: &Catalog) -> Option<Finding> {
        let (subject, rbac, last) = (&one.subject, self.holders.rbac, one.needs.last()?);
        let is_whole = self.is_whole(subject, one);
        let is_own = (last.held.iter()).any(|(_, grant)| grant.subject() == *subject);
        let mut groups = subject
            .member()
            .groups
            .into_iter()
            .map(|own| Subject::group(&own));
        let is_shared = groups.any(|group| group != *subject && self.is_whole(&group, one));
        if !is_own && (is_shared || !is_whole) {
            return None;
        }

        let is_refused = (one.needs.iter()).any(|need| !need.held.is_empty() && !self.holds(need));
        let mut partners = match is_whole || is_refused {
            true => HashMap::new(),
            false => self.partners(one),
        };
        let split = !partners.is_empty();
        let standing = match () {
            () if is_refused => Standing::Refused,
            () if !is_whole && !split => Standing::Incomplete,
            () if one.path.is_stock_for(subject, rbac) => Standing::Stock,
            () => Standing::Unexpected,
        };
        let claimed = (one.needs.iter()).filter(|need| is_foreseen(need) || self.holds(need));
        let reviews: Option<Vec<_>> = claimed
            .map(|need| self.reviews.get(&need.question))
            .collect();
        let step = |need: &Need| Step {
            right: need.question.1.to_string(),
            held: self.holds(need),
            bindings: close::bindings(&need.held, rbac),
            held_by: partners.remove(&need.right).unwrap_or_default(),
        };
        let facts = Facts::default()
            .with("path", one.path)
            .with("signer", one.signer)
            .with("version", self.holders.version)
            .with("by_rbac", !last.held.is_empty());
        let cause = Cause::of(catalog, "path", &facts);
        Some(Finding {
            subject: subject.clone(),
            path: one.path,
            signer: one.signer.to_owned(),
            standing,
            split,
            confirmed: reviews.map(|reviews| reviews.into_iter().all(|allowed| *allowed)),
            cause: cause.id,
            title: cause.title,
            becomes: cause.meaning,
            steps: one.needs.iter().map(step).collect(),
            fix: cause.fix.filter(|_| standing == Standing::Unexpected),
            close: match standing {
                Standing::Unexpected => close::commands(&last.held, rbac),
                _ => Vec::new(),
            },
        })
    }

    /// For each right that the subject lacks, who could bring it; nothing unless all can be had.
    /// The cluster does not know who is in a group, so any user may be in any group.
    fn partners(&self, one: &Candidate) -> HashMap<Right, Vec<Subject>> {
        let lacking = one.needs.iter().filter(|need| !self.holds(need));
        let lacking: Vec<_> = lacking.map(|need| need.right).collect();
        let holding = |right: &Right| {
            let all = self.partners.get(right).into_iter().flatten().copied();
            let all =
                all.take_while(|own| own.kind == Kind::Group || one.subject.kind == Kind::Group);
            all.filter(|own| !self.is_whole(own, one))
        };
        // Nobody is two users, so what no group brings, one user must.
        let by_no_group = |right: &&Right| {
            holding(right)
                .next()
                .is_none_or(|own| own.kind != Kind::Group)
        };
        let by_user: Vec<_> = lacking.iter().filter(by_no_group).collect();
        let is_enough = |own: &&Subject| {
            let brings = |right: &&Right| !giving(**right, "", &self.holders.held[*own]).is_empty();
            own.kind == Kind::Group || by_user.iter().all(brings)
        };
        let brought = |right: &Right| {
            let some = holding(right).filter(is_enough).take(MAX_PARTNERS);
            let some: Vec<_> = some.cloned().collect();
            (!some.is_empty() && has_unknown_groups(&one.subject)).then_some((*right, some))
        };
        let all: Option<_> = lacking.iter().map(brought).collect();
        all.unwrap_or_default()
    }
}

/// Whether it stands for people, whose groups an identity provider chooses. Those of service
/// accounts, nodes, bootstrap tokens and Kubernetes' own programs follow from their names.
fn has_unknown_groups(subject: &Subject) -> bool {
    !subject.member().name.starts_with("system:")
}
