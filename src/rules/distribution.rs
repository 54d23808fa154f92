//! What is publicly known of a distribution, and how to recognise it.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::pattern::any_matches;
use super::rule::{Grade, Rule, Scope};
use crate::model::{Minor, Signals};

/// A Kubernetes distribution and its documented rules.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Distribution {
    pub(crate) name: String,
    pub(crate) title: String,
    /// The distribution that this is a variant of, as GKE Autopilot is of GKE.
    refines: Option<String>,
    #[serde(default)]
    detect: Signals,
    /// Any of these rules it out, whatever `detect` finds.
    #[serde(default)]
    detect_unless: Signals,
    stock_signer: Option<StockSigner>,
    /// First the rules that follow from the version, then its own, and then the stock signer's if it
    /// runs that signer.
    #[serde(skip)]
    pub(crate) rules: Vec<Rule>,
}

/// The statement that a distribution signs with kube-controller-manager.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct StockSigner {
    since: Option<Minor>,
    evidence: Grade,
    source: String,
}

impl Distribution {
    /// Gives it the rules of its file, and those of `upstream` that hold for it.
    pub(crate) fn with_rules(mut self, of_file: Vec<Rule>, upstream: &[Rule]) -> Self {
        let is_universal = |rule: &&Rule| rule.holds_for == Some(Scope::EveryDistribution);
        let (universal, rest): (Vec<_>, Vec<_>) = upstream.iter().partition(is_universal);
        self.rules = universal.into_iter().cloned().chain(of_file).collect();
        let Some(stock) = &self.stock_signer else {
            return self;
        };
        // The stock signer's rules apply only to requests that reach it. Upstream's other rules are
        // about admission and approval, which may differ here, so their requests are left out.
        let mut settled = Vec::new();
        for rule in rest {
            let has_outcome = rule.expect.outcome.is_some();
            if rule.holds_for.is_none() {
                settled.extend(has_outcome.then(|| rule.when.clone()));
                continue;
            }
            let mut rule = rule.clone();
            rule.unless
                .extend(settled.iter().filter(|_| has_outcome).cloned());
            rule.since = rule.since.max(stock.since);
            rule.reason = format!("{} runs the stock signer. {}", self.title, rule.reason);
            (rule.evidence, rule.source) = (Some(stock.evidence), Some(stock.source.clone()));
            self.rules.push(rule);
        }
        self
    }
}

impl Signals {
    /// The strongest first: what the control plane says outranks what a node says. An
    /// installer's ConfigMap is last, since other distributions are built on installers.
    fn ranked(&self) -> [&[String]; 9] {
        [
            &self.version,
            &self.api_groups,
            &self.host,
            &self.node_labels,
            &self.node_annotations,
            &self.provider_id,
            &self.os_image,
            &self.ca_names,
            &self.config_maps,
        ]
    }

    /// The rank of the strongest of these patterns that matches.
    fn strongest_in(&self, seen: &Self) -> Option<usize> {
        std::iter::zip(self.ranked(), seen.ranked())
            .position(|(patterns, seen)| seen.iter().any(|text| any_matches(patterns, text)))
    }
}

/// The ConfigMaps whose presence [`detect`] must be told of.
pub(crate) fn config_maps(distributions: &[Distribution]) -> Vec<String> {
    let signals = distributions
        .iter()
        .flat_map(|distribution| [&distribution.detect, &distribution.detect_unless]);
    let names: BTreeSet<_> = signals
        .flat_map(|signals| signals.config_maps.clone())
        .collect();
    names.into_iter().collect()
}

/// The name of the distribution that `seen` points to. Only a control plane of csrprobe's own is
/// `upstream`: a plain version says nothing of who set the signers up.
pub(crate) fn detect<'a>(distributions: &'a [Distribution], seen: &Signals) -> &'a str {
    let best = |parent: Option<&str>| {
        distributions
            .iter()
            .filter(|distribution| distribution.refines.as_deref() == parent)
            .filter(|distribution| distribution.detect_unless.strongest_in(seen).is_none())
            .filter_map(|distribution| {
                Some((
                    distribution.detect.strongest_in(seen)?,
                    distribution.name.as_str(),
                ))
            })
            .min()
            .map(|(_, name)| name)
    };
    match best(None) {
        Some(name) => best(Some(name)).unwrap_or(name),
        None if seen.ca_names == [Signals::OUR_CA] => "upstream",
        None => "unrecognised",
    }
}
