//! TRANSITION: the untyped way to a cause, until every topic is typed.

use crate::causes::{Cause, Values};
use crate::model::Request;
use crate::rules::Rule;
use crate::suite::Catalog;

impl Cause {
    pub(crate) fn of(catalog: &Catalog, topic: &str, facts: &Values) -> Self {
        Self::all(catalog, topic, facts).next().unwrap_or_default()
    }

    pub(crate) fn all(
        catalog: &Catalog,
        topic: &str,
        facts: &Values,
    ) -> impl Iterator<Item = Self> {
        catalog.causes.untyped(topic, None, facts).into_iter()
    }

    pub(crate) fn named(catalog: &Catalog, topic: &str, id: &str, facts: &Values) -> Self {
        catalog.causes.untyped(topic, Some(id), facts).remove(0)
    }
}

pub(crate) fn direction(seconds: i64, wanted: i64) -> &'static str {
    if seconds < wanted {
        "shorter"
    } else {
        "longer"
    }
}

pub(crate) fn documented(rule: &Rule, request: &Request) -> Cause {
    Cause::of_rule_for(rule, request)
}

pub(crate) fn with_rule<'a>(rule: Option<&Rule>, facts: Values<'a>) -> Values<'a> {
    facts.with_rule(rule)
}

impl serde::Serialize for Cause {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({
            "cause": self.id, "text": self.text(), "fix": self.fix, "source": self.source, "grade": self.grade,
            "conditional": self.conditional,
        })
        .serialize(serializer)
    }
}
