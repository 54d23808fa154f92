use super::*;
use crate::model::{KeyType, signer};

fn user() -> Request {
    Request {
        common_name: "alice".into(),
        ..Request::new(Api::V1, signer::CLIENT, &["client auth"])
    }
}

/// A report with a result for a user's certificate for each key, lifetime and outcome.
fn report(results: &[(&str, Option<i64>, &str)]) -> Report {
    let result = |(index, (key, lifetime, outcome)): (usize, &(&str, Option<i64>, &str))| {
        let request = serde_json::json!({
            "api": "v1", "signer": signer::CLIENT, "usages": ["client auth"], "key": key,
            "common_name": "csrprobe-{run}", "organizations": [], "sans": [],
            "lifetime_seconds": lifetime,
        });
        serde_json::json!({"id": format!("a/{index}"), "request": request, "outcome": outcome})
    };
    let report = serde_json::json!({
        "schema": 1, "tool": {"version": "0"}, "evidence": "measured",
        "cluster": {"version": "v1.34.3", "distribution": "upstream"},
        "run": {"started": "", "complete": true},
        "results": results.iter().enumerate().map(result).collect::<Vec<_>>(),
    });
    Report::from_json(&report.to_string()).unwrap()
}

#[test]
fn each_set_of_rules_gives_its_own_answer() {
    let catalog = Catalog::built_in();
    let eks = distribution_named(catalog, "eks").unwrap();
    for (source, outcome, evidence) in [
        (
            Source::Upstream(catalog, Minor(34)),
            Some(Outcome::Issued),
            Evidence::Documented,
        ),
        (
            Source::Distribution(eks, Minor(34)),
            Some(Outcome::Stalled),
            Evidence::Documented,
        ),
        (
            Source::AnyCluster(catalog, Minor(34)),
            None,
            Evidence::NoData,
        ),
        (
            Source::AnyCluster(catalog, Minor(18)),
            Some(Outcome::Unavailable),
            Evidence::Documented,
        ),
    ] {
        let prediction = predict(&user(), source);
        assert_eq!(
            (prediction.outcome(), prediction.evidence()),
            (outcome, evidence)
        );
    }
}

#[test]
fn one_result_for_the_key_and_one_for_the_lifetime_answer_together() {
    let catalog = Catalog::built_in();
    let alice = Request {
        key: KeyType::Rsa2048,
        lifetime_seconds: None,
        ..user()
    };
    let for_key = ("rsa2048", Some(600), "issued");

    let agreeing = report(&[for_key, ("p256", None, "issued")]);
    let prediction = predict(&alice, Source::Report(catalog, &agreeing));
    assert_eq!(prediction.outcome(), Some(Outcome::Issued));
    assert_eq!(prediction.evidence(), Evidence::Measured);

    let disagreeing = report(&[for_key, ("p256", None, "failed")]);
    let prediction = predict(&alice, Source::Report(catalog, &disagreeing));
    assert!(matches!(
        prediction,
        Prediction::Unknown(Gap::Disagreement(..))
    ));
    assert_eq!(prediction.evidence(), Evidence::NoData);
}

#[test]
fn a_case_answers_only_for_the_request_that_it_sent() {
    let report = report(&[("p256", Some(600), "issued")]);
    let sent = &report.results[0].request;
    let outcome = |request, id| predict(request, Source::Case(&report, id)).outcome();
    assert_eq!(outcome(sent, "a/0"), Some(Outcome::Issued));
    assert_eq!(outcome(sent, "a/1"), None);
    assert_eq!(outcome(&user(), "a/0"), None);
}

#[test]
fn a_stored_request_is_never_predicted_to_be_refused() {
    let legacy = Request {
        signer: Some(signer::LEGACY.into()),
        ..user()
    };
    let source = Source::Upstream(Catalog::built_in(), Minor(21));
    assert_eq!(predict(&legacy, source).outcome(), Some(Outcome::Rejected));
    assert_eq!(
        predict_stored(&legacy, source).outcome(),
        Some(Outcome::Issued)
    );
}
