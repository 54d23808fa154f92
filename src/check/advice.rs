//! Advice that fits what a request is evidently for.

use super::against::Against;
use super::answer::Answer;
use super::words::Words;
use crate::causes::topics::check::{ADVICE, AdviceFacts, KUBECTL, WANTED};
use crate::causes::{Facts, Version};
use crate::model::{Outcome, Request};
use crate::rules::Field;
use crate::scan::{Form, FoundRequest, Property};

/// Warns of a certificate that would not do its job, and gives a failure the fix that suits it.
pub(super) fn add(answer: &mut Answer, request: &Request, against: &Against, words: Words) {
    let facts = Facts::about(request, facts_of(answer, words.found, request, against));

    if !answer.is_unavailable()
        && let Some(cause) = words.causes.first(&KUBECTL, &facts)
    {
        answer
            .warnings
            .push(words.place(cause, Some(Field::Lifetime)));
    }
    if answer.likely_outcome() == Some(Outcome::Issued) {
        if let Some(cause) = words.causes.first(&ADVICE, &facts) {
            answer
                .warnings
                .push(words.place(cause, Some(Field::Request)));
        }
        return;
    }
    // If the field at fault is misspelt, correcting it is the better fix.
    let mut hints = words.found.hints.values();
    let is_misspelt = hints.any(|hint| hint.line == answer.reason.line);
    if !is_misspelt && let Some(wanted) = words.causes.first(&WANTED, &facts) {
        answer.reason.append(&wanted.text());
        if let Some(upstream) = &mut answer.predicted.upstream {
            upstream.reason.cause.fix.clone_from(&wanted.fix);
        }
        answer.reason.cause.fix = wanted.fix;
    }
}

fn facts_of(
    answer: &Answer,
    found: &FoundRequest,
    request: &Request,
    against: &Against,
) -> AdviceFacts {
    let name = if found.unknown.contains(&Property::CommonName) {
        ""
    } else {
        &request.common_name
    };
    let is_a_host = name.contains('.') && !name.contains(['@', ' ']);
    let is_a_service = name.ends_with(".svc") || name.contains(".svc.");
    let cause = &answer.reason.cause;
    AdviceFacts {
        outcome: answer.likely_outcome(),
        cause: cause.rule.as_ref().unwrap_or(&cause.id).clone(),
        version: Version(against.version()),
        distribution: against.distribution_name().map(str::to_owned),
        server_auth: request.has_usage("server auth"),
        client_auth: request.has_usage("client auth"),
        names_a_service: is_a_service || request.host().is_some(),
        names_a_person: !name.is_empty() && !is_a_host && request.sans.is_empty(),
        wants_a_ca: request.ca || request.has_usage("cert sign"),
        by_kubectl: found.form == Form::Manifest,
    }
}
