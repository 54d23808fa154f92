//! The second table: what `signer` and `approver` found. It has a grid for each profile, with a row
//! for each case and a column for each report.

use std::collections::BTreeSet;

use serde::Serialize;

use super::column::{quotation, tidy};
use super::reported::{date, gaps};
use crate::judge::{Judged, Judgement, Status, Verdict};
use crate::knowledge::{Cause, lookup};
use crate::model::{Evidence, Outcome, Profile, ProfileOptions, Request, is_control, words};
use crate::report::Report;
use crate::suite::{Catalog, Standard};

const TITLES: [(Profile, &str); 3] = [
    (Profile::Approver, "Approvers of kubelet-serving"),
    (Profile::Signer, "Signers"),
    (Profile::Pods, "Pod certificate signers"),
];

/// The reports of one profile.
#[derive(Debug, Serialize)]
pub(crate) struct Grid {
    pub(crate) profile: Profile,
    pub(crate) title: &'static str,
    /// The ids of the rows. A case in an API that no report's server has is left out.
    pub(crate) cases: Vec<String>,
    pub(crate) columns: Vec<Controller>,
}

/// One report of a signer or an approver.
#[derive(Debug, Serialize)]
pub(crate) struct Controller {
    /// Unlike every other's.
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) signer: Option<String>,
    pub(crate) server: String,
    pub(crate) evidence: Evidence,
    pub(crate) date: String,
    pub(crate) origin: Option<String>,
    pub(crate) deviations: Vec<String>,
    /// What the command was told.
    pub(crate) given: Vec<String>,
    /// How the report falls short of a finished run of its profile.
    pub(crate) gaps: Vec<String>,
    pub(crate) mark: Mark,
    pub(crate) verdict: String,
    /// The gravest first.
    pub(crate) findings: Vec<Found>,
    /// One for each row; `None` where the report lacks the case.
    pub(crate) cells: Vec<Option<Seen>>,
}

/// A cause, and how many cases show it.
#[derive(Debug, Serialize)]
pub(crate) struct Found {
    pub(crate) mark: Mark,
    pub(crate) cases: usize,
    #[serde(flatten)]
    pub(crate) cause: Cause,
}

/// What one controller did with one case.
#[derive(Debug, Serialize)]
pub(crate) struct Seen {
    pub(crate) mark: Mark,
    /// The outcome. An approver is not judged by what the signer does next, so there it may be `approved`.
    pub(crate) result: String,
    /// The gravest of the column's findings that this case shows.
    pub(crate) finding: Option<usize>,
    /// The server's or the controller's own words.
    pub(crate) message: String,
    #[serde(skip)]
    pub(crate) request: Request,
}

/// A verdict, as far as a table tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Mark {
    AsExpected,
    Fault,
    Information,
    Inconclusive,
}

/// The grids of those `reports` that have a profile. Columns are sorted by name.
pub(super) fn grids(reports: &[&Report], only_reports: bool, catalog: &Catalog) -> Vec<Grid> {
    let grid = |(profile, title)| {
        let mut own: Vec<_> = reports
            .iter()
            .filter_map(|report| Some((*report, report.run.profile.as_ref()?)))
            .filter(|(_, aim)| aim.name == profile)
            .collect();
        own.sort_by_cached_key(|(report, aim)| name(report, aim).to_lowercase());
        let results = own.iter().flat_map(|(report, _)| &report.results);
        let served = results.filter(|result| result.outcome != Outcome::Unavailable);
        let ids: BTreeSet<_> = served.map(|result| result.id.clone()).collect();
        let mut cases = Vec::from_iter(ids);
        cases.sort_by_key(|id| !is_control(id));
        let column = |((report, aim), number)| {
            let id = format!("{profile}-{number}");
            Controller::of(id, report, aim, &cases, only_reports, catalog)
        };
        let columns: Vec<_> = own.into_iter().zip(1..).map(column).collect();
        (!columns.is_empty()).then_some(Grid {
            profile,
            title,
            cases,
            columns,
        })
    };
    TITLES.into_iter().filter_map(grid).collect()
}

/// The cases of a whole run of this profile.
pub(super) fn standard(aim: &ProfileOptions) -> Standard {
    let standard = Catalog::built_in().standard_for(Some(aim));
    standard.expect("the built-in cases are valid")
}

impl Controller {
    fn of(
        id: String,
        report: &Report,
        aim: &ProfileOptions,
        cases: &[String],
        only_reports: bool,
        catalog: &Catalog,
    ) -> Self {
        let judgement = Judgement::of(report, catalog, None);
        let of_the_whole = gaps(report, Some(&standard(aim)));
        let is_whole = of_the_whole.is_empty();
        let gaps = match only_reports {
            true => gaps(report, None),
            false => of_the_whole,
        };
        let faults = judgement.with(Verdict::is_difference).len();
        // A fault stands however little else was tested; the want of one takes a whole run.
        let (mark, verdict) = match judgement.status() {
            _ if faults > 0 => (Mark::Fault, words::count(faults, "fault")),
            Status::Passed if is_whole => (Mark::AsExpected, "no fault".to_owned()),
            Status::Passed if gaps.is_empty() => {
                let tested = words::count(report.results.len(), "selected case");
                (Mark::Inconclusive, format!("no fault in {tested}"))
            }
            _ => (Mark::Inconclusive, Mark::Inconclusive.to_string()),
        };
        let cell = |id: &String| {
            let judged = judgement.cases.iter().find(|case| case.result.id == *id);
            judged.map(|judged| Seen::of(judged, &judgement))
        };
        let findings = judgement.findings.iter().map(|finding| Found {
            mark: match finding.kind {
                Verdict::AsExpected => Mark::Information,
                verdict => Mark::of(verdict),
            },
            cases: finding.cases.len(),
            cause: finding.cause.clone(),
        });
        let origin = report.cluster.origin.as_ref();
        let deviations = origin.iter().flat_map(|origin| &origin.deviations);
        Self {
            id,
            name: name(report, aim),
            signer: aim.signer.as_deref().map(quotation),
            server: tidy(&report.cluster.version),
            evidence: lookup::evidence(report),
            date: date(report).unwrap_or_else(|| "undated".to_owned()),
            origin: origin.map(|origin| quotation(&origin.to_string())),
            deviations: deviations.map(|text| quotation(text)).collect(),
            given: given(aim),
            gaps,
            mark,
            verdict,
            findings: findings.collect(),
            cells: cases.iter().map(cell).collect(),
        }
    }
}

impl Seen {
    fn of(judged: &Judged, judgement: &Judgement) -> Self {
        let Judged { result, .. } = judged;
        let is_approvers = result.request.profile == Some(Profile::Approver);
        let was_approved = result.outcome.was_approved() && result.decided_by.is_some();
        Self {
            mark: Mark::of(judged.verdict),
            result: match is_approvers && was_approved {
                true => "approved".to_owned(),
                false => result.outcome.to_string(),
            },
            finding: (judgement.findings.iter()).position(|one| one.cases.contains(&result.id)),
            message: quotation(&result.message),
            request: Request::clone(&result.request),
        }
    }
}

impl Mark {
    fn of(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Inconclusive | Verdict::Skipped => Self::Inconclusive,
            Verdict::Differs | Verdict::KnownDifference => Self::Fault,
            Verdict::Accepted | Verdict::Information => Self::Information,
            Verdict::AsExpected => Self::AsExpected,
        }
    }
}

/// The label, or else the signer's name, or else the cluster's. A simulation always says so.
fn name(report: &Report, aim: &ProfileOptions) -> String {
    let label = report.label.as_deref().map(tidy);
    let label = label.filter(|label| !label.is_empty());
    let name = label
        .or(aim.signer.as_deref().map(tidy))
        .unwrap_or_else(|| {
            let cluster = &report.cluster;
            tidy(&format!("{} {}", cluster.distribution, cluster.version))
        });
    match lookup::evidence(report) {
        Evidence::Measured => name,
        _ => format!("{name} (simulated)"),
    }
}

fn given(aim: &ProfileOptions) -> Vec<String> {
    let annotations = aim.annotations.iter();
    let flags = (aim.ca_file.then(|| "--ca".to_owned()).into_iter())
        .chain(annotations.map(|key| format!("--annotate {key}")))
        .chain(aim.identity.iter().map(|text| format!("--identity {text}")))
        .chain(aim.real_node.then(|| "--as-node".to_owned()));
    flags.map(|flag| quotation(&flag)).collect()
}
