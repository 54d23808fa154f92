//! Advice that fits what a request was evidently for.

use super::against::Against;
use super::prediction::{Prediction, Reason};
use crate::knowledge::Cause;
use crate::model::{Outcome, Request};
use crate::rules::{Facts, Field};
use crate::scan::{Form, FoundRequest, Property};
use crate::suite::Catalog;

/// Warns of a certificate that would not do its job, and gives a failure the fix that suits it.
pub(super) fn add(
    answer: &mut Prediction,
    found: &FoundRequest,
    request: &Request,
    against: &Against,
    catalog: &Catalog,
) {
    let is_named = !found.unknown.contains(&Property::CommonName);
    let name = if is_named { &request.common_name } else { "" };
    let is_a_host = name.contains('.') && !name.contains(['@', ' ']);
    let is_a_service = name.ends_with(".svc") || name.contains(".svc.") || request.host().is_some();
    let facts = Facts::of(request)
        .maybe("outcome", answer.likely())
        .with("cause", &answer.note.cause)
        .with("version", against.version())
        .maybe("distribution", against.distribution())
        .with("server_auth", request.has_usage("server auth"))
        .with("client_auth", request.has_usage("client auth"))
        .with("names_a_service", is_a_service)
        .with(
            "names_a_person",
            !name.is_empty() && !is_a_host && request.sans.is_empty(),
        )
        .with("wants_a_ca", request.ca || request.has_usage("cert sign"))
        .with("by_kubectl", found.form == Form::Manifest);
    let at = |field, cause: Cause| Reason::new(found.line_of(Some(field)), &cause);
    let first = |topic| Cause::all(catalog, topic, &facts).next();

    let is_served = answer.outcome != Some(Outcome::Unavailable);
    let of_kubectl = first("kubectl").filter(|_| is_served);
    answer
        .warnings
        .extend(of_kubectl.map(|cause| at(Field::Lifetime, cause)));
    if answer.likely() == Some(Outcome::Issued) {
        answer
            .warnings
            .extend(first("advice").map(|cause| at(Field::Request, cause)));
    } else if let Some(cause) = first("wanted") {
        // A misspelling has the plainer fix.
        let is_misspelt = found
            .hints
            .values()
            .any(|hint| hint.line == answer.note.line);
        if !is_misspelt {
            answer.note.message = format!("{} {}", answer.note.message, cause.text());
            answer.note.fix = cause.fix;
            if let Some(upstream) = &mut answer.upstream {
                upstream.note.fix.clone_from(&answer.note.fix);
            }
        }
    }
}
