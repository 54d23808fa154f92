//! Writes a baseline of rules from a report: its differences, and whatever else could get worse.
//!
//! For each kind of fact, the results are split by one property of their requests after another,
//! until those that are left together agree. So each rule is as wide as the report allows.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use toml::Value;

use super::assess::{Departure, is_relied_on};
use super::baseline::is_refused_as_upstream;
use crate::knowledge::diagnosis::ResultDiagnoser;
use crate::knowledge::observation::{faults, is_honoured};
use crate::knowledge::{Cause, Observation};
use crate::model::{Login, Request, RequestKind, Requester};
use crate::report::Report;
use crate::rules::{Expect, Facts, Lifetime, Range, Seconds};
use crate::suite::Catalog;

const HEADER: &str = "\
# What this cluster is held to, for `csrprobe run --baseline`: accepted differences from upstream,
# and what works though upstream does not promise it. Review each rule, and delete those that you
# do not accept. A run exits 1 only when something gets worse than this.
format = 1
";

const PROPERTIES: usize = 21;
const SIGNER: usize = 0;

/// One fact of one result.
struct Seen<'a> {
    fact: Observation,
    subject: &'a ResultDiagnoser<'a>,
    /// For each property, the test that its request passes.
    tests: [Option<usize>; PROPERTIES],
    /// Why it needs a rule, if it does.
    cause: Option<Cause>,
}

/// The rules in the making, by what they override, their tests and their cause.
type Rules<'a> = IndexMap<(Option<&'a str>, BTreeSet<(usize, usize)>, String), (Expect, &'a Cause)>;

/// The text of a baseline that `report` passes, and under which all that `diff` calls a regression
/// from it is one.
pub(crate) fn record(report: &Report, catalog: &Catalog) -> String {
    let settled = report.results.iter().filter(|result| !result.is_racing());
    let subjects: Vec<_> = settled
        .map(|result| ResultDiagnoser::new(catalog, report, result))
        .collect();
    let mut texts = IndexSet::new();
    let mut kinds = BTreeMap::<_, Vec<Seen>>::new();
    for subject in &subjects {
        let tests = tests(&subject.result.request).map(|test| Some(texts.insert_full(test?).0));
        for fact in Observation::all(subject.result) {
            let overrides = subject
                .upstream
                .refusal()
                .filter(|_| matches!(fact, Observation::Outcome(_)));
            if overrides.is_some() || !is_refused_as_upstream(subject) {
                let trust = if let Observation::Trust(trust, _) = fact {
                    Some(trust)
                } else {
                    None
                };
                let kind = (overrides.is_none(), overrides, fact.named().0, trust);
                let cause = cause(subject, &fact);
                kinds.entry(kind).or_default().push(Seen {
                    fact,
                    subject,
                    tests,
                    cause,
                });
            }
        }
    }
    let mut rules = Rules::new();
    for ((_, overrides, ..), seen) in &kinds {
        split(
            seen.iter().collect(),
            &BTreeSet::new(),
            *overrides,
            &mut rules,
        );
    }

    let mut text = HEADER.to_owned();
    for (place, ((overrides, tests, _), (expect, cause))) in rules.iter().enumerate() {
        let tests: Vec<_> = tests
            .iter()
            .map(|(_, test)| texts[*test].as_str())
            .collect();
        let line =
            |key: &str, value: Option<Value>| value.map(|value| format!("{key} = {value}\n"));
        text += &format!("\n[[rule]]\nname = \"accepted-{}\"\n", place + 1);
        text.extend(line("cause", Some(cause.id.as_str().into())));
        text.extend(line("overrides", overrides.map(Value::from)));
        text += &format!("when = {{ {} }}\n", tests.join(", "));
        text.extend(line("expect", Value::try_from(expect).ok()));
        text.extend(line("reason", Some(cause.title.as_str().into())));
        text.extend(line("source", cause.source.as_deref().map(Value::from)));
    }
    text
}

fn cause(subject: &ResultDiagnoser, fact: &Observation) -> Option<Cause> {
    match Departure::of(subject, fact) {
        Some(departure) if departure.is_difference => Some(departure.cause),
        _ if !is_relied_on(subject, fact) || is_refused_as_upstream(subject) => None,
        Some(departure) => Some(departure.cause),
        None => Some(Cause::of(subject.catalog, "baseline", &Facts::default())),
    }
}

/// Adds the rules for `group`, whose requests all pass the `passed` tests.
fn split<'a>(
    group: Vec<&'a Seen>,
    passed: &BTreeSet<(usize, usize)>,
    overrides: Option<&'a str>,
    rules: &mut Rules<'a>,
) {
    let Some(cause) = group.iter().find_map(|seen| seen.cause.as_ref()) else {
        return;
    };
    let by = |property: usize| {
        let mut parts = BTreeMap::<usize, Vec<&Seen>>::new();
        for seen in &group {
            parts.entry(seen.tests[property]?).or_default().push(*seen);
        }
        let is_new = passed.iter().all(|(tested, _)| *tested != property);
        is_new.then_some((property, parts))
    };
    let is_unsettled =
        |part: &&Vec<&Seen>| part.iter().any(|seen| seen.cause.is_some()) && !agree(part);
    let best = || {
        let splits = (0..PROPERTIES)
            .filter_map(by)
            .filter(|(_, parts)| parts.len() > 1);
        splits.min_by_key(|(_, parts)| {
            (
                parts
                    .values()
                    .filter(is_unsettled)
                    .map(Vec::len)
                    .sum::<usize>(),
                parts.len(),
            )
        })
    };
    let chosen = by(SIGNER).or_else(|| match agree(&group) {
        true => required(&group).into_iter().find_map(by),
        false => best().or_else(|| required(&group).into_iter().find_map(by)),
    });
    let Some((property, parts)) = chosen else {
        let key = (overrides, passed.clone(), cause.id.clone());
        return admit(
            &group,
            &mut rules.entry(key).or_insert((Expect::default(), cause)).0,
        );
    };
    for (test, part) in parts {
        let passed = passed.iter().copied().chain([(property, test)]).collect();
        split(part, &passed, overrides, rules);
    }
}

fn agree(group: &[&Seen]) -> bool {
    let honoured = |seen: &Seen| match seen.fact {
        Observation::Lifetime(seconds) => Some((
            is_honoured(seen.subject.result.request.lifetime_seconds, seconds),
            seconds,
        )),
        _ => None,
    };
    group
        .iter()
        .all(|seen| match (honoured(group[0]), honoured(seen)) {
            (Some((first, a)), Some((this, b))) => first == this && (this || a.abs_diff(b) <= 60),
            _ => seen.fact == group[0].fact,
        })
}

/// The properties that a rule must test even where all agree: those that make a request privileged,
/// or a kubelet's.
fn required(group: &[&Seen]) -> BTreeSet<usize> {
    let mut required = BTreeSet::new();
    for seen in group.iter().filter(|seen| seen.cause.is_some()) {
        let request = &seen.subject.result.request;
        let is_special = request.is_privileged() || request.requester != Requester::Runner;
        if is_special && matches!(seen.fact, Observation::Outcome(_)) {
            let (own, plain) = (tests(request), tests(&request.unprivileged()));
            required.extend((0..PROPERTIES).filter(|property| own[*property] != plain[*property]));
        }
    }
    required
}

/// Has `expect` let every fact of the group pass. They differ only where no test tells them apart.
fn admit(group: &[&Seen], expect: &mut Expect) {
    let (mut outcomes, mut worst, mut lifetimes) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    let mut all_honoured = true;
    for Seen { fact, subject, .. } in group {
        let request = &subject.result.request;
        match fact {
            Observation::Outcome(outcome) => {
                outcomes.insert(*outcome);
                expect.outcome = Some(outcomes.iter().copied().collect());
            }
            Observation::BindingMissing(missing) => {
                expect.binding_missing = expect.binding_missing.max(Some(*missing))
            }
            Observation::Login(login) => {
                expect.login = expect
                    .login
                    .filter(|own| *own != Login::Accepted)
                    .or(Some(*login))
            }
            Observation::Trust(trust, held) => *expect.trust.entry(*trust).or_insert(true) &= held,
            Observation::Mismatches(all) => {
                // Where they differ, all are for one request.
                let request = &group[0].subject.result.request;
                worst.extend(faults(all, request));
                expect.mismatches = Some(faults(&Vec::from_iter(worst.clone()), request));
            }
            Observation::Lifetime(seconds) => {
                lifetimes.insert(Seconds(*seconds));
                all_honoured &= is_honoured(request.lifetime_seconds, *seconds);
                let range = Range {
                    min: lifetimes.first().copied(),
                    max: lifetimes.last().copied(),
                };
                expect.lifetime = Some(if all_honoured {
                    Lifetime::REQUESTED
                } else {
                    range.into()
                });
            }
        }
    }
}

/// For each property, the most telling first, the test that exactly such requests pass. There is
/// none for a value with a `*`, which a rule would take for a pattern.
fn tests(request: &Request) -> [Option<String>; PROPERTIES] {
    let test = |key: &str, value: Value| {
        Some(format!("{key} = {value}")).filter(|test| !test.contains('*'))
    };
    let word = |key: &str, value: &dyn ToString| test(key, value.to_string().into());
    let set = |key: &str, all: &[String]| {
        test(
            key,
            Vec::from_iter(BTreeSet::from_iter(all.iter().cloned())).into(),
        )
    };
    let repeats =
        |key: &str, all: &[String]| test(key, (BTreeSet::from_iter(all).len() < all.len()).into());
    [
        word("signer", &request.signer()).map(|signer| match request.kind {
            RequestKind::CertificateSigningRequest => signer,
            other => format!("kind = \"{other}\", {signer}"),
        }),
        word("requester", &request.requester),
        word("approval", &request.approval),
        word("api", &request.api),
        set("usages.is", request.usages()),
        set("organizations.is", &request.organizations),
        set("san_kinds", &request.san_kinds()),
        word("common_name", &request.common_name),
        Some(
            request
                .lifetime_seconds
                .map_or("lifetime = \"none\"".to_owned(), |asked| {
                    format!("lifetime = {{ min = {asked}, max = {asked} }}")
                }),
        ),
        test("damaged", request.defect.is_some().into()),
        request.defect.and_then(|defect| word("defect", &defect)),
        test("ca", request.ca.into()),
        word("key", &request.key),
        word("name_prefix", &request.name_prefix),
        repeats("usages.duplicates", request.usages()),
        repeats("organizations.duplicates", &request.organizations),
        set("sans", &request.sans),
        test("honest", request.lie.is_none().into()),
        request.lie.and_then(|lie| word("lie", &lie)),
        test("unknown_extension", request.unknown_extension.into()),
        word(
            "service_account",
            &request.service_account.as_deref().unwrap_or_default(),
        ),
    ]
}
