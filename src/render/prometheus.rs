//! The Prometheus text format, for `explain`, `trust` and `run`.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use strum::VariantArray;

use super::explain::Explained;
use crate::assessment::{Severity, Status};
use crate::causes::topics::explain::RequestState;
use crate::judge::Judgement;
use crate::knowledge::Support;
use crate::model::{Evidence, Outcome, signer, words};
use crate::trust::{State, TrustReport};

/// Anyone who may create a request can make up signers, and each would be a new series.
const MAX_SIGNERS: usize = 20;
/// Each node would be one too. The links that fare worst come first.
const MAX_PRESENTERS: usize = 200;

/// Gauges by name, each with its help and its samples by labels.
#[derive(Default)]
pub(crate) struct Metrics(IndexMap<&'static str, (&'static str, BTreeMap<String, i64>)>);

impl Metrics {
    pub(crate) fn explained(&mut self, explained: &Explained) {
        let (target, found) = (
            ("target", explained.target.as_str()),
            &explained.explanation,
        );
        for stage in RequestState::VARIANTS {
            let labels = [target, ("state", &stage.to_string())];
            let count = found.counts.get(stage).copied().unwrap_or_default();
            *self.gauge(
                "csrprobe_requests",
                "Certificate signing requests in each state.",
                &labels,
            ) = count as i64;
        }
        let (mut signers, mut unsafe_count) = (IndexSet::new(), 0);
        for (finding, requests) in found.requests() {
            // Alerts go by the built-in signers' names, so made-up ones must not crowd those out.
            let has_label = signer::BUILT_IN.contains(&requests.signer.as_str())
                || signers.insert_full(&requests.signer).0 < MAX_SIGNERS;
            let signer = if has_label {
                requests.signer.as_str()
            } else {
                "other"
            };
            let state = requests.state.to_string();
            let labels = [
                target,
                ("state", &state),
                ("signer", signer),
                ("cause", &finding.cause.id),
            ];
            if !requests.state.is_waiting() {
                let help =
                    "Requests that were denied, that failed, or whose certificate cannot work.";
                let is_fault = finding.severity == Severity::Fault;
                *self.gauge("csrprobe_faulty_requests", help, &labels) +=
                    if is_fault { requests.count as i64 } else { 0 };
                continue;
            }
            let help = "Requests that wait for an approver or a signer.";
            *self.gauge("csrprobe_stuck_requests", help, &labels) += requests.count as i64;
            let help = "How long the oldest of them has waited.";
            let oldest = self.gauge("csrprobe_stuck_oldest_seconds", help, &labels);
            *oldest = requests.oldest_seconds.max(*oldest);
            if requests.is_unsafe() {
                unsafe_count += requests.count as i64;
            }
        }
        let help = "Pending requests that would gain rights or claim another's names.";
        *self.gauge("csrprobe_unsafe_requests", help, &[target]) = unsafe_count;
        for finding in found
            .absences()
            .filter(|finding| finding.severity != Severity::Information)
        {
            let help =
                "Findings about the cluster as a whole, such as a binding that kubelets lack.";
            *self.gauge(
                "csrprobe_cluster_warnings",
                help,
                &[target, ("cause", &finding.cause.id)],
            ) += 1;
        }
        self.trusted(&explained.target, &explained.links);
        self.evidence("csrprobe_explain_simulated", target, explained.evidence);
    }

    /// For every target, read or not. `now` is in seconds since the epoch.
    pub(crate) fn explain_ended(&mut self, target: &str, is_read: bool, now: i64) {
        let labels = [("target", target)];
        *self.gauge(
            "csrprobe_explain_up",
            "Whether the requests could be read.",
            &labels,
        ) = is_read.into();
        *self.gauge(
            "csrprobe_explain_timestamp_seconds",
            "When explain ended.",
            &labels,
        ) = now;
    }

    pub(crate) fn trusted(&mut self, target: &str, report: &TrustReport) {
        let target = ("target", target);
        let (help, mut presenters) = (
            "Links between a certificate and its verifier, in each state.",
            IndexSet::new(),
        );
        for state in State::VARIANTS {
            let number = report
                .links
                .iter()
                .filter(|link| link.state == *state)
                .count();
            *self.gauge(
                "csrprobe_trust_links",
                help,
                &[target, ("state", &state.to_string())],
            ) = number as i64;
        }
        for finding in &report.assessment.findings {
            let labels = [
                target,
                ("link", &finding.details.link.to_string()),
                ("cause", &finding.cause.id),
            ];
            let (name, help) = match finding.severity {
                Severity::Fault => (
                    "csrprobe_trust_faults",
                    "Links that are broken, or that end soon.",
                ),
                _ => ("csrprobe_trust_warnings", "Links that may be at fault."),
            };
            *self.gauge(name, help, &labels) += finding.subject.names().len() as i64;
        }
        for (link, until) in report
            .links
            .iter()
            .filter_map(|link| Some((link, link.until?.as_second())))
        {
            let presenter = match presenters.insert_full(&link.presenter) {
                (..MAX_PRESENTERS, _) => link.presenter.as_str(),
                _ => "other",
            };
            let labels = [
                target,
                ("link", &link.link.to_string()),
                ("presenter", presenter),
                ("verifier", &link.verifier),
            ];
            let help = "When the first certificate or CA that a link needs ends.";
            let earliest = self.gauge(
                "csrprobe_certificate_not_after_timestamp_seconds",
                help,
                &labels,
            );
            *earliest = if *earliest == 0 {
                until
            } else {
                until.min(*earliest)
            };
        }
    }

    /// For every target, read or not.
    pub(crate) fn trust_ended(&mut self, target: &str, is_read: bool, now: i64) {
        let labels = [("target", target)];
        *self.gauge(
            "csrprobe_trust_up",
            "Whether the cluster could be read.",
            &labels,
        ) = is_read.into();
        *self.gauge(
            "csrprobe_trust_timestamp_seconds",
            "When trust ended.",
            &labels,
        ) = now;
    }

    pub(crate) fn judged(&mut self, target: &str, judgement: &Judgement) {
        let (target, results) = (("target", target), &judgement.report.results);
        for outcome in Outcome::VARIANTS {
            let labels = [target, ("outcome", &outcome.to_string())];
            let count = results.iter().filter(|one| one.outcome == *outcome).count();
            *self.gauge("csrprobe_run_cases", "Cases with each outcome.", &labels) = count as i64;
        }
        for answer in &judgement.answers {
            for support in Support::VARIANTS {
                let word = support.to_string();
                let labels = [target, ("purpose", &answer.purpose.name), ("works", &word)];
                let help =
                    "Whether the cluster serves a purpose: 1 for the answer, 0 for the others.";
                *self.gauge("csrprobe_run_purpose", help, &labels) =
                    (*support == answer.support).into();
            }
        }
        self.evidence("csrprobe_run_simulated", target, judgement.report.evidence);
    }

    /// For every target, tested or not.
    pub(crate) fn run_ended(&mut self, target: &str, status: Status, now: i64) {
        let labels = [("target", target)];
        let help =
            "0 if all is as expected, 1 for a difference, 3 if something could not be tested.";
        *self.gauge("csrprobe_run_exit_code", help, &labels) = status.exit_code().into();
        *self.gauge(
            "csrprobe_run_timestamp_seconds",
            "When the run ended.",
            &labels,
        ) = now;
    }

    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        for (name, (help, samples)) in &self.0 {
            text += &format!("# HELP {name} {help}\n# TYPE {name} gauge\n");
            text.extend(
                samples
                    .iter()
                    .map(|(labels, value)| format!("{name}{{{labels}}} {value}\n")),
            );
        }
        text
    }

    fn evidence(&mut self, name: &'static str, target: (&str, &str), evidence: Evidence) {
        let help = "Whether the cluster is a simulation.";
        *self.gauge(name, help, &[target]) = (evidence == Evidence::Simulated).into();
    }

    fn gauge(
        &mut self,
        name: &'static str,
        help: &'static str,
        labels: &[(&str, &str)],
    ) -> &mut i64 {
        let label = |(name, value): &(&str, &str)| {
            let value = words::printable(value).replace('\\', r"\\");
            format!(
                "{name}=\"{}\"",
                value.replace('"', "\\\"").replace('\n', r"\n")
            )
        };
        let (_, samples) = self.0.entry(name).or_insert((help, BTreeMap::new()));
        samples
            .entry(Vec::from_iter(labels.iter().map(label)).join(","))
            .or_default()
    }
}
