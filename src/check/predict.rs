//! Judges what is known of a sighting, and says what the answer assumes of the rest.

use super::against::Against;
use super::prediction::{Prediction, Reason, assumption};
use super::question::Question;
use super::{advice, completions};
use crate::judge::Status;
use crate::knowledge::Cause;
use crate::model::{Outcome, Request, RequestKind};
use crate::rules::Facts;
use crate::scan::{Form, FoundRequest, Property};
use crate::suite::Catalog;

pub(crate) fn predict(found: &FoundRequest, against: &Against, catalog: &Catalog) -> Prediction {
    let case = Predictor {
        found,
        against,
        catalog,
    };
    match &found.form {
        _ if !found.renderings.is_empty() => case.of_renderings(),
        Form::Partial(why) => case.by_api(Prediction::new(None, Reason::of_note(why, catalog))),
        Form::ReadOnlyClient => {
            let skipped = case.named(Some(Outcome::Skipped), "only-reads");
            case.by_api(Prediction {
                is_moot: true,
                ..skipped
            })
        }
        _ => case.of_object(),
    }
}

struct Predictor<'a> {
    found: &'a FoundRequest,
    against: &'a Against<'a>,
    catalog: &'a Catalog,
}

impl Predictor<'_> {
    /// Whether its API version is served is all that can be said.
    fn by_api(&self, otherwise: Prediction) -> Prediction {
        let request = &self.found.request;
        let is_unavailable = |answer: &Prediction| answer.outcome == Some(Outcome::Unavailable);
        let by_version = || self.ask(request, &Against::Version(self.against.version()));
        let answer = Some(self.ask(request, self.against)).filter(is_unavailable);
        match answer.or_else(|| Some(by_version()).filter(is_unavailable)) {
            Some(answer) if !self.found.unknown.contains(&Property::Api) => answer,
            _ => otherwise,
        }
    }

    /// A template's conditions are unknown too, so its best rendering counts.
    fn of_renderings(&self) -> Prediction {
        let renderings = self.found.renderings.iter();
        let answers: Vec<_> = renderings
            .map(|(kept, one)| (kept, predict(one, self.against, self.catalog)))
            .collect();
        let rank = |answer: &Prediction| match answer.outcome {
            _ if answer.status() == Status::Passed => 0,
            None => 1,
            Some(Outcome::Rejected) => 3,
            Some(Outcome::Unavailable) => 4,
            Some(_) => 2,
        };
        let best = answers.iter().min_by_key(|(_, answer)| rank(answer));
        let (kept, mut best) = best.cloned().expect("there is a rendering");
        if best.outcome.is_some()
            && answers
                .iter()
                .any(|(_, other)| other.outcome != best.outcome)
        {
            let lines: Vec<_> = kept.iter().map(usize::to_string).collect();
            let facts =
                Facts::default().maybe("line", (!kept.is_empty()).then(|| lines.join(", ")));
            let facts = facts.with("several", kept.len() > 1);
            best.assumes
                .insert(0, assumption(self.catalog, "branches", facts));
        }
        best
    }

    fn of_object(&self) -> Prediction {
        let Self {
            found,
            against,
            catalog,
        } = *self;
        let version = against.version();
        let refusal = found
            .refusals
            .iter()
            .find(|refusal| refusal.since <= version);
        // A report's requests are sound, so their fate says nothing of a manifest that is not.
        let (request, mut answer) = match refusal {
            Some(_) if found.request.is_csr() => self.best(&Against::Version(version)),
            _ => self.best(against),
        };
        // A server that lacks the API never looks at the object.
        let is_served = answer.outcome != Some(Outcome::Unavailable);
        if let Some(refusal) =
            refusal.filter(|own| is_served || own.outcome == Outcome::Unavailable)
        {
            let refused = Prediction::new(
                Some(refusal.outcome),
                Reason::of_note(&refusal.problem, catalog),
            );
            let beneath = std::mem::replace(&mut answer, refused);
            // Other refusals leave fields unread, which rules would then miss.
            let is_only_the_payload = found.request.defect.is_some() && found.refusals.len() == 1;
            if is_only_the_payload && beneath.status() == Status::Failed {
                answer.warnings.push(beneath.note);
            }
        } else if request.is_csr() {
            advice::add(&mut answer, found, &request, against, catalog);
        } else if request.kind == RequestKind::PodCertificateRequest
            && answer.outcome == Some(Outcome::Admitted)
        {
            answer = self.named(None, "pod-signer-untested");
        }

        let warnings = found
            .warnings
            .iter()
            .map(|note| Reason::of_note(note, catalog));
        let refusals = found.refusals.iter().map(|refusal| {
            let mut reason = Reason::of_note(&refusal.problem, catalog);
            if refusal.since > version {
                reason.message = format!("From {}: {}", refusal.since, reason.message);
            }
            reason
        });
        let noticed: Vec<_> = warnings
            .chain(refusals)
            .filter(|own| *own != answer.note)
            .collect();
        answer.warnings.splice(..0, noticed);
        answer
    }

    /// The completion that fares best, and its answer.
    fn best(&self, against: &Against) -> (Request, Prediction) {
        let Self { found, catalog, .. } = *self;
        let likeliest = completions::likeliest(found, catalog);
        if found.unknown.is_empty() {
            let answer = self.ask(&likeliest, against);
            return (likeliest, answer);
        }
        // A report or a cluster answers for one shape, so rules choose it and say what matters.
        let by_version = Against::Version(against.version());
        let rules = match against {
            Against::Report(_) | Against::Live(..) => &by_version,
            rules => rules,
        };
        let outcome = |request: &Request| self.ask(request, rules).likely();
        let find = |is_wanted: fn(Option<Outcome>) -> bool| {
            let others = completions::all(found);
            let mut all = std::iter::once(likeliest.clone()).chain(others);
            all.find(|request| is_wanted(outcome(request)))
        };
        let is_served = |outcome| outcome != Some(Outcome::Unavailable);
        let is_settled = !found.unknown.contains(&Property::Api) && !is_served(outcome(&likeliest));
        let request = match against {
            _ if is_settled => None,
            Against::Live(..) => None,
            _ => find(|outcome| outcome == Some(Outcome::Issued)).or_else(|| find(is_served)),
        };
        let request = request.unwrap_or(likeliest);

        let own = outcome(&request);
        let decides = |property: &Property| {
            let others = completions::others(found, &request, *property);
            // One way to fail is as good as another, unless the signer is in doubt.
            let counts = own == Some(Outcome::Issued)
                || matches!(property, Property::Api | Property::Signer);
            counts && others.iter().any(|other| outcome(other) != own)
        };
        let deciding: Vec<_> = found.unknown.iter().copied().filter(decides).collect();
        let mut answer = self.ask(&request, against);
        let is_guesswork = own != Some(Outcome::Issued) || found.request.usages().is_empty();
        if deciding.contains(&Property::Signer) && is_guesswork {
            return (request, self.named(None, "signer-unknown"));
        }
        for property in deciding.into_iter().filter(|_| answer.outcome.is_some()) {
            let facts = Facts::of(&request).with("usages", request.usages().join(", "));
            answer
                .assumes
                .push(assumption(catalog, property.into(), facts));
        }
        (request, answer)
    }

    fn ask(&self, request: &Request, against: &Against) -> Prediction {
        let Self { found, catalog, .. } = *self;
        let version = against.version();
        Question {
            found,
            request,
            catalog,
            version,
        }
        .put_to(against)
    }

    fn named(&self, outcome: Option<Outcome>, id: &str) -> Prediction {
        let cause = Cause::named(self.catalog, "sighting", id, &Facts::default());
        Prediction::of_cause(outcome, self.found.line, cause)
    }
}
