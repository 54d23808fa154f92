use std::sync::{Arc, LazyLock};

use proptest::prelude::*;

use super::diff::NotCompared;
use super::*;
use crate::assessment::Status;
use crate::causes::topics::run::Direction::{self, Improvement, Regression, Sideways};
use crate::knowledge::Support;
use crate::model::Binding;
use crate::model::Outcome::{
    Admitted, Denied, Error, Failed, Issued, Pending, Rejected, Skipped, Stalled, Unavailable,
};
use crate::model::arbitrary::seeded;
use crate::model::{Bundle, Case, CertificateFacts, Login, Mismatch, Outcome, signer};
use crate::report::tests::{report, report_of};
use crate::report::{CaseResult, Report};
use crate::report::{Decider, NodeRequests};
use crate::suite::Catalog;
use crate::suite::{Selection, read_rules};

const USER: &str = "matrix/v1/kube-apiserver-client/client/user";
const MASTERS: &str = "matrix/v1/kube-apiserver-client/client/masters";
const SERVING: &str = "matrix/v1/kubelet-serving/server-ds-ke/node-sans";
const VENDOR: &str = "matrix/v1/eks-app-serving/server-ds-ke/webhook";
const YEAR: i64 = 365 * 86_400;

fn seen(id: &str, outcome: Outcome) -> CaseResult {
    static CASES: LazyLock<Vec<Case>> =
        LazyLock::new(|| Catalog::built_in().select(&Selection::default()).unwrap());
    CaseResult::new(
        CASES.iter().find(|case| case.id == id).unwrap(),
        outcome,
        "",
    )
}

fn issued(id: &str, change: impl Fn(&mut CertificateFacts)) -> CaseResult {
    let chains_to = [Bundle::Kubeconfig, Bundle::KubeRootCa]
        .map(|bundle| (bundle, Some(true)))
        .into();
    let mut facts = CertificateFacts {
        lifetime_seconds: Some(900),
        chains_to,
        ..CertificateFacts::default()
    };
    change(&mut facts);
    let result = seen(id, Issued);
    CaseResult {
        certificate: Some(facts),
        login: result.request.logs_in().then_some(Login::Accepted),
        ..result
    }
}

fn lasting(id: &str, seconds: i64) -> CaseResult {
    issued(id, |facts| facts.lifetime_seconds = Some(seconds))
}

fn untrusted(id: &str) -> CaseResult {
    issued(id, |facts| {
        facts
            .chains_to
            .values_mut()
            .for_each(|chains| *chains = Some(false))
    })
}

fn judged(report: &Report) -> Judgement<'_> {
    Judgement::of(report, Catalog::built_in(), None)
}

fn verdict(result: CaseResult) -> Verdict {
    judged(&report_of(vec![result])).cases[0].verdict
}

fn diff(old: CaseResult, new: CaseResult) -> Diff {
    Diff::of(
        &report_of(vec![old]),
        &report_of(vec![new]),
        Catalog::built_in(),
    )
}

fn direction(old: CaseResult, new: CaseResult) -> Option<Direction> {
    diff(old, new)
        .assessment
        .findings
        .first()
        .map(|change| change.details.kind)
}

fn accepting(report: &Report) -> Baseline {
    Baseline::Rules(read_rules("baseline".into(), record(report, Catalog::built_in())).unwrap())
}

#[test]
fn verdicts() {
    assert_eq!(verdict(issued(USER, |_| ())), Verdict::AsExpected);
    assert_eq!(verdict(seen(USER, Admitted)), Verdict::AsExpected);
    assert_eq!(verdict(seen(MASTERS, Admitted)), Verdict::Differs);
    assert_eq!(verdict(seen(USER, Skipped)), Verdict::Skipped);
    assert_eq!(verdict(seen(USER, Error)), Verdict::Inconclusive);
    assert_eq!(
        verdict(untrusted(USER)),
        Verdict::AsExpected,
        "it logs in, as on k3s"
    );
    assert_eq!(verdict(untrusted(SERVING)), Verdict::Differs);
    assert_eq!(verdict(untrusted(VENDOR)), Verdict::Information);
    assert_eq!(
        verdict(issued(SERVING, |facts| facts.chains_to.clear())),
        Verdict::AsExpected
    );
    assert_eq!(
        verdict(issued(SERVING, |facts| facts.mismatches =
            vec![Mismatch::SansDropped])),
        Verdict::Differs
    );
    assert_eq!(
        verdict(CaseResult {
            login: Some(Login::Refused),
            ..issued(USER, |_| ())
        }),
        Verdict::Differs
    );
    assert_eq!(
        verdict(lasting("lifetime/v1/capped", YEAR / 2)),
        Verdict::Differs
    );
    let cut = |facts: &mut CertificateFacts| facts.cut_to_ca_expiry = true;
    assert_eq!(
        verdict(issued("lifetime/v1/capped", cut)),
        Verdict::AsExpected
    );
}

#[test]
fn an_error_outranks_a_difference() {
    assert_eq!(
        judged(&report_of(vec![seen(USER, Stalled)])).status(),
        Status::Failed
    );
    assert_eq!(
        judged(&report_of(vec![seen(USER, Stalled), seen(SERVING, Error)])).status(),
        Status::Unknown
    );
}

#[test]
fn a_documented_stall_is_known_and_another_is_a_surprise() {
    let kubelet = "matrix/v1/kube-apiserver-client-kubelet/client-ds-ke/node";
    let mut report = report_of(vec![
        seen(USER, Stalled),
        seen(kubelet, Failed),
        seen(SERVING, Stalled),
    ]);
    report.cluster.distribution = "eks".into();
    report.cluster.node_requests.insert(
        signer::KUBELET_SERVING.into(),
        NodeRequests {
            issued: 12,
            stuck: 0,
        },
    );
    let judgement = judged(&report);
    let kinds: Vec<_> = judgement
        .assessment
        .findings
        .iter()
        .map(|finding| finding.details.kind)
        .collect();
    assert_eq!(
        kinds,
        [
            Verdict::Differs,
            Verdict::KnownDifference,
            Verdict::KnownDifference
        ]
    );
    assert!(
        judgement.assessment.findings[1]
            .cause
            .source
            .as_ref()
            .unwrap()
            .contains("aws/containers-roadmap")
    );
    assert!(
        judgement.assessment.findings[2]
            .cause
            .meaning
            .contains("Real kubelets are served: 12")
    );
    assert_eq!(judgement.status(), Status::Failed);
}

#[test]
fn a_stall_is_explained_by_what_the_other_signers_did() {
    let headline = |client: bool, other: bool| {
        let mut report = report_of(vec![seen(USER, Stalled)]);
        report.run.signers = [
            (signer::CLIENT.into(), client),
            (signer::KUBELET_CLIENT.into(), other),
        ]
        .into();
        judged(&report).assessment.findings[0].cause.title.clone()
    };
    assert!(headline(false, false).starts_with("Nothing signs"));
    assert!(headline(false, true).contains("approves client certificates and never signs them"));
    assert!(headline(true, true).contains("ignores some requests"));
}

#[test]
fn a_signing_error_event_explains_a_stall() {
    let mut stalled = seen(USER, Stalled);
    stalled.events.push("SigningError: quota".to_owned());
    let report = report_of(vec![stalled]);
    assert_eq!(
        judged(&report).assessment.findings[0].cause.id,
        "signing-error"
    );
}

#[test]
fn a_missing_binding_differs_only_where_nodes_join_by_token() {
    let missing_bindings = vec![Binding {
        role: "r".into(),
        group: "g".into(),
    }];
    let mut report = report_of(vec![CaseResult {
        missing_bindings,
        ..seen("bootstrap/v1/renew", Skipped)
    }]);
    assert_eq!(judged(&report).status(), Status::PASSED);
    assert_eq!(judged(&report).answers[0].support, Support::Unknown);
    report.cluster.token_bootstrap = true;
    assert_eq!(judged(&report).answers[0].support, Support::No);
    assert_eq!(judged(&report).status(), Status::Failed);
    assert_eq!(
        verdict(seen("bootstrap/v1/renew-as-another-node", Issued)),
        Verdict::Differs
    );
}

#[test]
fn changes_are_weighed_by_consequence() {
    let outcomes = |id, old, new| direction(seen(id, old), seen(id, new));
    assert_eq!(outcomes(USER, Issued, Stalled), Some(Regression));
    assert_eq!(outcomes(USER, Admitted, Unavailable), Some(Regression));
    assert_eq!(outcomes(USER, Failed, Issued), Some(Improvement));
    assert_eq!(outcomes(USER, Stalled, Failed), Some(Sideways));
    assert_eq!(outcomes(MASTERS, Rejected, Admitted), Some(Regression));
    assert_eq!(outcomes(MASTERS, Issued, Unavailable), Some(Improvement));
    assert_eq!(outcomes(MASTERS, Unavailable, Admitted), Some(Sideways));
    assert_eq!(
        outcomes("approval/v1/left-alone", Pending, Issued),
        Some(Regression)
    );

    assert_eq!(
        direction(issued(SERVING, |_| ()), untrusted(SERVING)),
        Some(Regression)
    );
    assert_eq!(
        direction(issued(USER, |_| ()), untrusted(USER)),
        Some(Sideways)
    );
    let dropped = issued("validation/v1/ca-bit", |facts| {
        facts.mismatches = vec![Mismatch::Ca]
    });
    assert_eq!(
        direction(dropped, issued("validation/v1/ca-bit", |_| ())),
        Some(Regression)
    );

    let lifetimes = |id, old, new| direction(lasting(id, old), lasting(id, new));
    assert_eq!(lifetimes(USER, 900, 601), None);
    assert_eq!(lifetimes(USER, YEAR, 900), Some(Improvement));
    assert_eq!(lifetimes(USER, 900, YEAR), Some(Regression));
    assert_eq!(
        lifetimes("lifetime/v1/one-day", 86_400, 3600),
        Some(Regression)
    );
    assert_eq!(
        lifetimes("lifetime/v1/capped", YEAR, YEAR / 2),
        Some(Regression)
    );
    assert_eq!(lifetimes("lifetime/v1/capped", YEAR + 300, YEAR), None);
    let cut = issued("lifetime/v1/capped", |facts| facts.cut_to_ca_expiry = true);
    assert_eq!(direction(lasting("lifetime/v1/capped", YEAR), cut), None);
}

#[test]
fn what_cannot_be_compared_is_never_fine() {
    let gap = |old, new| {
        let diff = diff(old, new);
        assert_eq!(
            (diff.status(), diff.assessment.findings.len()),
            (Status::Unknown, 0)
        );
        *diff.not_compared.keys().next().unwrap()
    };
    assert_eq!(
        gap(seen(USER, Issued), seen(USER, Skipped)),
        NotCompared::Untested
    );
    assert_eq!(
        gap(seen(USER, Issued), seen(USER, Admitted)),
        NotCompared::DryRun
    );
    assert_eq!(
        gap(seen(USER, Issued), seen(SERVING, Issued)),
        NotCompared::OnlyInOld
    );
    assert_eq!(
        gap(
            seen(USER, Issued),
            CaseResult {
                id: USER.into(),
                ..seen(SERVING, Failed)
            }
        ),
        NotCompared::OtherRequest
    );
    assert_eq!(
        gap(
            seen(USER, Issued),
            CaseResult {
                decided_by: Some(Decider::Cluster),
                ..seen(USER, Denied)
            }
        ),
        NotCompared::Racing
    );
}

#[test]
fn a_baseline_of_rules_lets_only_regressions_fail() {
    let baseline = accepting(&report_of(vec![
        seen(USER, Stalled),
        issued(VENDOR, |_| ()),
    ]));
    let against = |results| {
        let report = report_of(results);
        let judgement = Judgement::of(&report, Catalog::built_in(), Some(&baseline));
        (judgement.status(), judgement.stale.len())
    };
    assert_eq!(against(vec![seen(USER, Stalled)]), (Status::PASSED, 0));
    assert_eq!(against(vec![seen(USER, Failed)]), (Status::PASSED, 1));
    assert_eq!(against(vec![issued(USER, |_| ())]), (Status::PASSED, 1));
    assert_eq!(against(vec![seen(SERVING, Stalled)]).0, Status::Failed);
    assert_eq!(against(vec![seen(VENDOR, Stalled)]).0, Status::Failed);
    assert_eq!(
        against(vec![seen(MASTERS, Admitted)]).0,
        Status::Failed,
        "a stall accepts no privileged request"
    );
}

/// How `new` stands against `old`, as a baseline of rules and as a report.
fn against_both(old: Vec<CaseResult>, new: Vec<CaseResult>) -> [Status; 2] {
    let (old, new) = (report_of(old), report_of(new));
    let baselines = [accepting(&old), Baseline::Report(Box::new(old))];
    baselines.map(|baseline| Judgement::of(&new, Catalog::built_in(), Some(&baseline)).status())
}

/// The same request, to a signer that is not upstream's.
fn to_vendor(mut result: CaseResult) -> CaseResult {
    Arc::make_mut(&mut result.request).signer = Some("example.com/corp".into());
    result
}

#[test]
fn either_baseline_holds_a_custom_signer_to_what_it_did() {
    let with = |kind| issued(USER, move |facts| facts.mismatches = vec![kind]);
    let left = "approval/v1/left-alone";
    for (old, new) in [
        (issued(USER, |_| ()), with(Mismatch::PublicKey)),
        (issued(USER, |_| ()), with(Mismatch::Ca)),
        (issued(USER, |_| ()), with(Mismatch::Subject)),
        (seen(left, Pending), issued(left, |_| ())),
        (seen(left, Pending), seen(left, Failed)),
    ] {
        let status = against_both(vec![to_vendor(old)], vec![to_vendor(new.clone())]);
        assert_eq!(status, [Status::Failed; 2], "{new:?}");
    }
}

#[test]
fn some_faults_are_never_mere_information() {
    let wrong_key = issued(USER, |facts| facts.mismatches = vec![Mismatch::PublicKey]);
    for result in [
        wrong_key,
        issued(MASTERS, |_| ()),
        issued("approval/v1/left-alone", |_| ()),
    ] {
        let result = to_vendor(result);
        assert_eq!(verdict(result.clone()), Verdict::Differs, "{}", result.id);
        let other = issued(SERVING, |_| ());
        assert_eq!(
            against_both(vec![other.clone()], vec![other, result]),
            [Status::Failed; 2]
        );
    }
}

#[test]
fn a_request_that_is_newly_approved_is_a_regression() {
    let outcomes = |id| {
        diff(seen(id, Pending), seen(id, Issued))
            .assessment
            .findings
            .remove(0)
    };
    let serving = outcomes("bootstrap/v1/serving");
    assert_eq!(
        (serving.details.kind, serving.cause.id.as_str()),
        (Regression, "newly-approved")
    );
    assert_ne!(outcomes("bootstrap/v1/join").details.kind, Regression);
}

#[test]
fn losing_the_race_to_deny_is_no_finding_under_any_baseline() {
    let id = "approval/v1/denied";
    let (won, other) = (seen(id, Denied), issued(USER, |_| ()));
    let lost = CaseResult {
        decided_by: Some(Decider::Cluster),
        ..issued(id, |_| ())
    };
    assert_eq!(verdict(lost.clone()), Verdict::Information);
    for (old, new) in [(&won, &lost), (&lost, &won)] {
        let [old, new] = [old, new].map(|result| vec![result.clone(), other.clone()]);
        assert_eq!(against_both(old, new), [Status::PASSED; 2]);
    }
}

/// Results of standard cases, some of them for one request, with facts picked by `random`.
fn shuffled(random: &mut fastrand::Rng) -> Report {
    let ids = [
        USER,
        "keys/v1/p256",
        MASTERS,
        SERVING,
        VENDOR,
        "approval/v1/left-alone",
        "approval/v1/denied",
        "bootstrap/v1/join",
        "bootstrap/v1/serving",
        "bootstrap/v1/renew-as-another-node",
        "lifetime/v1/capped",
        "lifetime/v1/default",
        "validation/v1/ca-bit",
        "validation/v1/not-pem",
        "matrix/v1/eks-app-serving/client/masters",
        "matrix/v1beta1/none/client/user",
        "matrix/v1/eks-app-serving/client/user",
        "matrix/v1/kube-apiserver-client/duplicate/user",
    ];
    let result = |id: &str| {
        let outcomes = [
            Issued,
            Issued,
            Issued,
            Failed,
            Stalled,
            Pending,
            Denied,
            Rejected,
            Unavailable,
            Admitted,
        ];
        // A kubelet's request never goes by dry run.
        let is_possible = |outcome: &Outcome| *outcome != Admitted || !id.starts_with("bootstrap/");
        let outcome = random
            .choice(outcomes)
            .filter(is_possible)
            .unwrap_or(Skipped);
        let mut result = seen(id, outcome);
        Arc::make_mut(&mut result.request).dry_run = outcome == Admitted;
        if outcome == Issued {
            let bundles = [Bundle::Kubeconfig, Bundle::KubeRootCa, Bundle::ClientCa];
            result.login = random
                .choice([None, Some(Login::Accepted), Some(Login::Refused)])
                .unwrap();
            result.certificate = Some(CertificateFacts {
                lifetime_seconds: random.choice([300, 900, 45 * 86_400 + 300, YEAR + 300]),
                chains_to: bundles.map(|bundle| (bundle, Some(random.bool()))).into(),
                mismatches: [Mismatch::Subject, Mismatch::Ca]
                    .into_iter()
                    .filter(|_| random.u8(..4) == 0)
                    .collect(),
                ..CertificateFacts::default()
            });
        }
        result
    };
    let mut report = report_of(ids.map(result).into());
    report.cluster.token_bootstrap = random.bool();
    report
}

#[test]
fn every_report_passes_its_own_baseline_and_no_regression_does() {
    let (mut random, mut regressions, mut missed) = (fastrand::Rng::with_seed(1), 0, Vec::new());
    for _ in 0..150 {
        let (old, new) = (shuffled(&mut random), shuffled(&mut random));
        let (baseline, text) = (accepting(&old), record(&old, Catalog::built_in()));
        let failing = |report| -> Vec<String> {
            let cases = Judgement::of(report, Catalog::built_in(), Some(&baseline)).cases;
            let failing = cases.iter().filter(|case| case.verdict.is_difference());
            failing.map(|case| case.result.id.clone()).collect()
        };
        assert_eq!(failing(&old), [""; 0], "{text}");
        let (caught, diff) = (failing(&new), Diff::of(&old, &new, Catalog::built_in()));
        // Rules cannot tell two cases of one request apart.
        let all = diff
            .with(Regression)
            .flat_map(|change| change.subject.names());
        for id in all.filter(|id| ![USER, "keys/v1/p256"].contains(&id.as_str())) {
            missed.extend(
                (!caught.contains(id)).then(|| (old.result(id).cloned(), new.result(id).cloned())),
            );
            regressions += 1;
        }
    }
    assert!(missed.is_empty(), "{missed:?}");
    assert!(regressions > 500, "only {regressions}");
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn a_report_never_differs_from_itself(report in report()) {
        let diff = Diff::of(&report, &report, Catalog::built_in());
        prop_assert!(diff.assessment.findings.is_empty() && diff.purposes.is_empty());
    }

    #[test]
    fn a_written_baseline_accepts_its_report_and_nothing_in_it_is_stale(report in report()) {
        let baseline = accepting(&report);
        let judgement = Judgement::of(&report, Catalog::built_in(), Some(&baseline));
        prop_assert!(judgement.cases.iter().all(|case| !case.verdict.is_difference()));
        prop_assert!(judgement.stale.is_empty());
    }
}
