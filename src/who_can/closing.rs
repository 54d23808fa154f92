//! Chooses the least change that closes a subject's paths.
//!
//! | The role that gives the right | The change |
//! |---|---|
//! | Gives nothing else | The subject is taken out of the binding |
//! | Gives more, and only to this subject | The right is taken out of the role |
//! | Gives more, and others rely on it | The subject is moved to a copy without the right |
//! | Aggregates it from another role | That other role is changed, or is no longer aggregated |
//!
//! One rule often gives several of a subject's paths, so they are all closed together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::commands;
use super::finding::PathDetails;
use super::narrowing::{Narrowed, Unwanted, narrow};
use crate::access::{Holding, Right};
use crate::assessment::Finding;
use crate::causes::topics::who_can::{CLOSING, ClosingFacts, PathKind};
use crate::causes::{Causes, Facts};
use crate::model::Kubectl;
use crate::model::rbac::{Grant, Manager, Rbac, Role, Subject};
use crate::model::words::{one_line, shorten};

/// A finding without its commands, and the ways in which its subject holds the path's last right.
pub(super) struct OpenPath<'a> {
    pub(super) finding: Finding<PathDetails>,
    pub(super) to_take_away: Vec<(Right, Holding<'a>)>,
}

/// Adds to each finding the commands that close it, and what else they would change.
pub(super) fn with_commands(
    mut paths: Vec<OpenPath>,
    rbac: &Rbac,
    kubectl: &Kubectl,
    causes: &Causes,
) -> Vec<Finding<PathDetails>> {
    spare_publishers(&mut paths);
    let holders = holders_of_roles(rbac);
    let mut by_subject = BTreeMap::<_, Vec<_>>::new();
    for path in paths {
        let details = &path.finding.details;
        by_subject
            .entry((details.holder.clone(), details.classification))
            .or_default()
            .push(path);
    }

    let mut findings = Vec::new();
    for ((subject, _), paths) in by_subject {
        let mut plan = Plan {
            rbac,
            kubectl,
            holders: &holders,
            commands: Vec::new(),
            facts: ClosingFacts::default(),
            managers: BTreeSet::new(),
        };
        plan.take_away(&subject, paths.iter().flat_map(|path| &path.to_take_away));
        let (commands, effects) = plan.finish(causes);
        for OpenPath {
            mut finding,
            to_take_away,
        } in paths
        {
            if !to_take_away.is_empty() {
                let fix = finding.cause.fix.unwrap_or_default();
                finding.cause.fix = Some(one_line(&format!("{fix} {effects}")));
                finding.commands.clone_from(&commands);
            }
            findings.push(finding);
        }
    }
    findings
}

/// A subject that publishes a signer's bundles does so with the same right by which it can write
/// those without a signer. Taking that away would stop a signer whose `attest` is accepted.
fn spare_publishers(paths: &mut [OpenPath]) {
    let details = paths.iter().map(|path| &path.finding.details);
    let attesting = details.filter(|path| path.kind == PathKind::Attest);
    let publishers: HashSet<_> = attesting.map(|path| path.holder.clone()).collect();
    for OpenPath {
        finding,
        to_take_away,
    } in paths
    {
        if finding.details.kind == PathKind::Bundle && publishers.contains(&finding.details.holder)
        {
            to_take_away.clear();
        }
    }
}

/// For each role by namespace and name, how many subjects bindings name for it.
type Holders<'a> = HashMap<(&'a str, &'a str), usize>;

fn holders_of_roles(rbac: &Rbac) -> Holders<'_> {
    let mut holders = Holders::new();
    for binding in rbac.bindings() {
        *holders
            .entry((&binding.role_namespace, &binding.role))
            .or_default() += binding.subjects.len();
    }
    holders
}

struct Plan<'a> {
    rbac: &'a Rbac,
    kubectl: &'a Kubectl,
    holders: &'a Holders<'a>,
    commands: Vec<String>,
    facts: ClosingFacts,
    managers: BTreeSet<&'a Manager>,
}

impl<'a> Plan<'a> {
    fn take_away<'h>(
        &mut self,
        subject: &Subject,
        holdings: impl Iterator<Item = &'h (Right, Holding<'a>)>,
    ) where
        'a: 'h,
    {
        let mut by_grant = BTreeMap::<_, (Grant, Unwanted)>::new();
        let mut by_source = BTreeMap::<_, (BTreeSet<_>, Unwanted)>::new();
        for (right, holding) in holdings {
            let (grant, unwanted) = (holding.grant, (holding.operation, holding.name));
            if grant.subject() != *subject {
                self.facts.group = Some(shorten(&grant.subject().to_string(), 160));
            }
            self.facts.all_signers |=
                right.is_on_signers() && holding.name.is_none_or(|name| name.ends_with('*'));
            let sources = commands::aggregated_from(holding, self.rbac);
            if sources.is_empty() {
                // Removing a subject from a binding moves those behind it, so the last goes first.
                let key = (
                    &grant.binding.namespace,
                    &grant.binding.name,
                    Reverse(grant.position),
                );
                by_grant
                    .entry(key)
                    .or_insert((grant, Unwanted::new()))
                    .1
                    .insert(unwanted);
            }
            for (source, labels) in sources {
                let entry = by_source.entry(source).or_default();
                entry.0.extend(labels);
                entry.1.insert(unwanted);
            }
        }
        for (grant, unwanted) in by_grant.into_values() {
            self.change_grant(grant, &unwanted);
        }
        for (name, (labels, unwanted)) in by_source {
            if let Some(role) = self.rbac.role("", name) {
                self.change_aggregated(name, role, labels.into_iter().collect(), &unwanted);
            }
        }
    }

    fn change_grant(&mut self, grant: Grant<'a>, unwanted: &Unwanted) {
        let (binding, role) = (grant.binding, grant.role);
        let Some(narrowed) = narrow(&role.rules, unwanted) else {
            self.facts.uneditable_role = Some(shorten(&binding.role, 120));
            return;
        };
        let is_the_subjects_alone =
            self.holders[&(binding.role_namespace.as_str(), binding.role.as_str())] == 1
                && !role.is_aggregated
                && role.manager != Some(Manager::ApiServer);
        if narrowed.rules.is_empty() {
            self.add(commands::unbind(&grant, self.kubectl), &binding.manager);
        } else if is_the_subjects_alone {
            self.edit(&binding.role_namespace, &binding.role, role, &narrowed);
        } else {
            self.facts.copied_role = Some(shorten(&binding.role, 120));
            self.facts.spelt_out |= narrowed.spells_out_a_wildcard();
            self.add(
                commands::rebind(&grant, &narrowed.rules, self.kubectl),
                &binding.manager,
            );
        }
    }

    /// `labels` are those by which the role is aggregated. `None` if removing them would not do.
    fn change_aggregated(
        &mut self,
        name: &str,
        role: &'a Role,
        labels: Option<Vec<&str>>,
        unwanted: &Unwanted,
    ) {
        let is_bound_itself = self.holders.contains_key(&("", name));
        let narrowed = narrow(&role.rules, unwanted).filter(|_| !is_bound_itself);
        if let Some(narrowed) = narrowed {
            self.facts.aggregated_role = Some(shorten(name, 120));
            self.edit("", name, role, &narrowed);
        } else if let Some(labels) = labels {
            self.facts.unlabelled_role = Some(shorten(name, 120));
            self.add(
                commands::unlabel(name, &labels, self.kubectl),
                &role.manager,
            );
        } else {
            self.facts.uneditable_role = Some(shorten(name, 120));
        }
    }

    fn edit(&mut self, namespace: &str, name: &str, role: &'a Role, narrowed: &Narrowed) {
        self.facts.spelt_out |= narrowed.spells_out_a_wildcard();
        self.add(
            commands::edit_role(namespace, name, narrowed, self.kubectl),
            &role.manager,
        );
    }

    fn add(&mut self, command: Option<String>, manager: &'a Option<Manager>) {
        self.commands.extend(command);
        self.managers.extend(manager);
    }

    /// The commands, and sentences on what else they do.
    fn finish(mut self, causes: &Causes) -> (Vec<String>, String) {
        let managers: Vec<_> = self.managers.iter().map(ToString::to_string).collect();
        self.facts.managers = (!managers.is_empty()).then(|| managers.join(" and "));
        let effects = causes.all(&CLOSING, &Facts::new(self.facts));
        let effects: Vec<_> = effects.into_iter().map(|effect| effect.title).collect();
        (self.commands, effects.join(" "))
    }
}
