//! What `explain` takes over from `trust`.

use super::finding::{Details, Explanation};
use crate::assessment::{Finding, Severity};
use crate::causes::topics::trust::{LinkCause, LinkKind};
use crate::trust::TrustReport;

impl Explanation {
    /// Adds the faults in `report`, ahead of the other findings. If objects were named, it adds their
    /// warnings too.
    pub(crate) fn add_links(&mut self, report: &TrustReport, is_by_name: bool) {
        // A failed call to a webhook is all that can be seen of a stale bundle without a handshake.
        let failed_calls: &str = LinkCause::WebhookCallsFailed.into();
        let is_said = |id: &str| self.requests().any(|(finding, _)| finding.cause.id == id);
        let mut findings = Vec::new();
        for finding in &report.assessment.findings {
            let is_repeat =
                finding.details.link == LinkKind::KubeletLogin && is_said(&finding.cause.id);
            if (is_by_name
                || finding.severity == Severity::Fault
                || finding.cause.id == failed_calls)
                && !is_repeat
            {
                findings.push(Finding {
                    cause: finding.cause.clone(),
                    severity: finding.severity,
                    subject: finding.subject.clone(),
                    commands: finding.commands.clone(),
                    details: Details::Link(finding.details.clone()),
                });
            }
        }
        self.assessment.findings.splice(..0, findings);
        self.assessment
            .not_checked
            .extend_from_slice(&report.assessment.not_checked);
    }
}
