//! A report's results as cells of the full matrix.

use super::cell::Cell;
use super::column::{CaseRow, NO_DATA, Pools, quotation};
use super::turns::Turns;
use crate::knowledge::diagnosis::ResultDiagnoser;
use crate::knowledge::{Known, Observation, fitness, lookup};
use crate::model::Outcome;
use crate::report::{CaseResult, ClusterFacts, Report, RunFacts};
use crate::suite::Catalog;

/// A cell for each row. `before` is another report with its cells: neighbours differ in little, and
/// the same result on a like cluster under the same rules has the same account.
pub(super) fn cells(
    report: &Report,
    before: Option<(&Report, &[usize])>,
    catalog: &Catalog,
    rows: &[CaseRow],
    pools: &mut Pools,
) -> Vec<usize> {
    let before =
        before.and_then(|(other, cells)| Some((other, cells, turns(other, report, catalog)?)));
    let cell = |(index, row): (usize, &CaseRow)| match (&before, report.result(&row.id)) {
        (Some((other, cells, turns)), Some(result))
            if other.result(&row.id) == Some(result) && !turns.touch(&result.request) =>
        {
            cells[index]
        }
        _ => cell(report, row, catalog, pools),
    };
    rows.iter().enumerate().map(cell).collect()
}

/// The rules that hold for only one of two reports. `None` if their clusters or runs differ in more
/// than version, origin and time.
fn turns<'a>(one: &Report, other: &Report, catalog: &'a Catalog) -> Option<Turns<'a>> {
    let setting = |report: &Report| {
        let cluster = ClusterFacts {
            version: String::new(),
            origin: None,
            ..report.cluster.clone()
        };
        let run = RunFacts {
            started: String::new(),
            ..report.run.clone()
        };
        (report.evidence, cluster, run)
    };
    let versions = [one.minor(), other.minor()];
    let is_alike = setting(one) == setting(other) && versions.map(lookup::judged_as) == versions;
    let own = lookup::distribution(catalog, &one.cluster.distribution);
    let rules = own.into_iter().flat_map(|own| &own.rules);
    is_alike.then(|| Turns::between(rules.chain(&catalog.rules), versions))
}

fn cell(report: &Report, row: &CaseRow, catalog: &Catalog, pools: &mut Pools) -> usize {
    let Some(known @ Known::Result(_, result)) = Known::in_report(report, &row.id, &row.request)
    else {
        return NO_DATA;
    };
    let account = ResultDiagnoser::new(catalog, report, result).account();
    let (words, facts) = observations(result);
    let cell = Cell {
        evidence: known.evidence(),
        outcomes: vec![result.outcome],
        but: fitness::caveat(&known, &row.request),
        words,
        facts,
        reasons: pools.reasons(account.reasons),
        contradicts: pools.reasons(account.contradictions),
    };
    pools.cells.insert_full(cell).0
}

/// The server's words, and ours for everything else that was seen.
fn observations(result: &CaseResult) -> (Vec<String>, Vec<String>) {
    let (mut said, mut facts) = (Vec::new(), Vec::new());
    match result.outcome {
        Outcome::Skipped | Outcome::Error | Outcome::Unavailable => &mut facts,
        _ => &mut said,
    }
    .push(result.message.clone());
    said.extend(result.events.iter().chain(&result.login_message).cloned());

    facts.extend(
        result
            .request
            .dry_run
            .then(|| "sent by server-side dry run".to_owned()),
    );
    facts.extend(
        result
            .reason
            .iter()
            .map(|reason| format!("condition reason: {reason}")),
    );
    facts.extend(
        result
            .stored_signer
            .iter()
            .map(|signer| match signer.as_str() {
                "" => "the server dropped the signer's name".to_owned(),
                signer => format!("the server chose the signer {signer}"),
            }),
    );
    let of_certificate = Observation::of_certificate(result)
        .filter(|fact| !matches!(fact, Observation::Mismatches(_)));
    facts.extend(of_certificate.map(|fact| fact.to_string()));
    facts.extend(
        result
            .certificate
            .iter()
            .flat_map(|facts| facts.details.clone()),
    );
    let failed = result.steps.iter().filter(|step| !step.ok);
    facts.extend(failed.map(|step| format!("failed step: {}", step.name)));
    let missing = result.missing_bindings.iter();
    facts.extend(
        missing.map(|binding| format!("{} is not bound to {}", binding.role, binding.group)),
    );

    let clean = |texts: Vec<String>| {
        let lines = texts.iter().map(|text| quotation(text));
        lines.filter(|text| !text.is_empty()).collect()
    };
    (clean(said), clean(facts))
}
