//! Takes single rights out of a role's rules, and leaves all else that they allow.
//!
//! RBAC cannot say "except", so a rule is split. Taking `sign` for the signer `a` out of
//! `approve, sign` on the signers `a, b` leaves two rules: `approve` for both, and `sign` for `b`.

use std::collections::BTreeSet;

use crate::access::Operation;
use crate::model::rbac::{CERTIFICATES, PolicyRule};

/// What a `*` among a rule's verbs can mean in the certificates API.
const VERBS: &str =
    "get list watch create update patch delete deletecollection approve sign attest";
/// The same for its resources.
const RESOURCES: &str = "certificatesigningrequests certificatesigningrequests/approval \
    certificatesigningrequests/status certificatesigningrequests/nodeclient \
    certificatesigningrequests/selfnodeclient podcertificaterequests podcertificaterequests/status \
    clustertrustbundles signers";

/// Operations to take away, each with the name to which its rule is limited, if it is.
pub(super) type Unwanted<'a> = BTreeSet<(Operation, Option<&'a str>)>;

/// A role without some rights.
pub(super) struct Narrowed<'a> {
    /// All of its rules afterwards.
    pub(super) rules: Vec<PolicyRule>,
    pub(super) replacements: Vec<Replacement<'a>>,
}

pub(super) struct Replacement<'a> {
    pub(super) index: usize,
    pub(super) old: &'a PolicyRule,
    pub(super) new: Vec<PolicyRule>,
}

impl Narrowed<'_> {
    /// Whether a `*` has become a list, which will not cover what Kubernetes adds later.
    pub(super) fn spells_out_a_wildcard(&self) -> bool {
        let mut old = self.replacements.iter().map(|replacement| replacement.old);
        old.any(|rule| {
            rule.verbs
                .iter()
                .chain(&rule.resources)
                .any(|entry| entry == "*")
        })
    }
}

/// `None` if a rule has a wildcard that no list could replace, such as one for all API groups.
pub(super) fn narrow<'a>(rules: &'a [PolicyRule], unwanted: &Unwanted) -> Option<Narrowed<'a>> {
    let (mut remaining, mut replacements) = (Vec::new(), Vec::new());
    for (index, old) in rules.iter().enumerate() {
        let mut pieces = vec![old.clone()];
        for (operation, name) in unwanted {
            let split: Option<Vec<_>> = pieces
                .into_iter()
                .map(|piece| without(piece, *operation, *name))
                .collect();
            pieces = split?.concat();
        }
        if pieces != std::slice::from_ref(old) {
            replacements.push(Replacement {
                index,
                old,
                new: pieces.clone(),
            });
        }
        remaining.extend(pieces);
    }
    Some(Narrowed {
        rules: remaining,
        replacements,
    })
}

fn without(
    rule: PolicyRule,
    Operation { verb, resource }: Operation,
    name: Option<&str>,
) -> Option<Vec<PolicyRule>> {
    let has_name = name.map_or(rule.resource_names.is_empty(), |name| {
        rule.resource_names.iter().any(|listed| listed == name)
    });
    if !rule.concerns(verb, CERTIFICATES, resource) || !has_name {
        return Some(vec![rule]);
    }
    let is_for_any_group = rule.api_groups.iter().any(|group| group == "*");
    if is_for_any_group || rule.resources.iter().any(|entry| entry.starts_with("*/")) {
        return None;
    }

    let other_groups = PolicyRule {
        api_groups: except(&rule.api_groups, CERTIFICATES, ""),
        ..rule.clone()
    };
    let rule = PolicyRule {
        api_groups: vec![CERTIFICATES.to_owned()],
        ..rule
    };
    let other_resources = PolicyRule {
        resources: except(&rule.resources, resource, RESOURCES),
        ..rule.clone()
    };
    let rule = PolicyRule {
        resources: vec![resource.to_owned()],
        ..rule
    };
    let other_verbs = PolicyRule {
        verbs: except(&rule.verbs, verb, VERBS),
        ..rule.clone()
    };
    let other_names = name.map(|name| PolicyRule {
        verbs: vec![verb.to_owned()],
        resource_names: except(&rule.resource_names, name, "*"),
        ..rule
    });
    // A rule without names would allow every name.
    let other_names = other_names.filter(|rule| !rule.resource_names.is_empty());
    let mut pieces = vec![other_groups, other_resources, other_verbs];
    pieces.retain(|rule| {
        [&rule.api_groups, &rule.resources, &rule.verbs]
            .iter()
            .all(|list| !list.is_empty())
    });
    pieces.extend(other_names);
    Some(pieces)
}

/// `entries` without `unwanted`, and with the words of `wildcard` in place of a `*`.
fn except(entries: &[String], unwanted: &str, wildcard: &str) -> Vec<String> {
    let spelt_out = entries.iter().flat_map(|entry| match entry.as_str() {
        "*" => wildcard.split_whitespace().collect(),
        entry => vec![entry],
    });
    spelt_out
        .filter(|entry| *entry != unwanted)
        .map(str::to_owned)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::Right;
    use crate::model::rbac::Attributes;

    #[test]
    fn a_narrowed_role_allows_all_that_it_did_but_the_unwanted_right() {
        let mut random = fastrand::Rng::with_seed(1);
        let sign = Right::Sign.operations()[0];
        let mut changed = 0;
        for _ in 0..500 {
            let mut some_of = |words: &[&str]| {
                let chosen = words.iter().filter(|_| random.bool());
                Vec::from_iter(chosen.map(|word| (*word).to_owned()))
            };
            let rules = [PolicyRule {
                verbs: some_of(&["sign", "approve", "*"]),
                api_groups: some_of(&[CERTIFICATES, "apps"]),
                resources: some_of(&["signers", "clustertrustbundles", "*"]),
                resource_names: some_of(&["a.io/a", "a.io/b", "*"]),
                urls: Vec::new(),
            }];
            let narrowed = narrow(&rules, &[(sign, Some("a.io/a"))].into()).unwrap();
            changed += narrowed.replacements.len();
            for verb in VERBS.split_whitespace() {
                for (group, resource) in [
                    (CERTIFICATES, "signers"),
                    (CERTIFICATES, "clustertrustbundles"),
                    ("apps", "signers"),
                ] {
                    for name in ["a.io/a", "a.io/b", "a.io/c"] {
                        let asked = Attributes::new(verb, group, resource, name);
                        let is_unwanted =
                            asked == sign.on("a.io/a") && !rules[0].resource_names.is_empty();
                        let is_allowed = narrowed.rules.iter().any(|rule| rule.allows(&asked));
                        assert_eq!(
                            is_allowed,
                            rules[0].allows(&asked) && !is_unwanted,
                            "{asked} by {rules:?}"
                        );
                    }
                }
            }
        }
        assert!(changed > 30, "{changed}");
    }
}
