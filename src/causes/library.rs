//! The causes of all case files by topic, and the choice among them.

use std::collections::BTreeMap;
use std::ops::Range;

use strum::VariantNames;
use toml::Spanned;

use super::cause::Cause;
use super::entry::{Entry, migrate_text};
use super::facts::{Choice, Facts, Topic, Values};
use super::schema::{InvalidCause, TopicSchema};
use super::text::{Phrases, Text};
use super::topics;

/// What one case file says of causes.
pub(crate) struct CauseFile<'a> {
    pub(crate) entries: &'a BTreeMap<String, Vec<Spanned<Entry>>>,
    pub(crate) phrases: &'a Phrases,
    pub(crate) is_built_in: bool,
}

/// A cause that cannot be used, and where it is.
pub(crate) struct Refused {
    /// The index of its file.
    pub(crate) file: usize,
    pub(crate) span: Range<usize>,
    pub(crate) error: InvalidCause,
}

/// Causes, and the phrases that they share.
#[derive(Default)]
pub(crate) struct Causes {
    pub(super) by_topic: BTreeMap<String, Vec<Entry>>,
    pub(super) phrases: Phrases,
}

impl Causes {
    /// An earlier file's causes and phrases go before a later one's. A test checks the built-in
    /// causes, so they are checked here only if a team may have replaced a phrase of theirs.
    pub(crate) fn of(files: &[CauseFile]) -> Result<Self, Refused> {
        let mut causes = Self::default();
        for file in files.iter().rev() {
            causes.phrases.extend(file.phrases.clone());
        }
        causes.phrases.values_mut().for_each(migrate_text);

        let has_team_phrases = files
            .iter()
            .any(|file| !file.is_built_in && !file.phrases.is_empty());
        let mut schemas = None;
        for (index, file) in files.iter().enumerate() {
            for (topic, entries) in file.entries {
                for spanned in entries {
                    let mut entry = spanned.get_ref().clone();
                    entry.is_built_in = file.is_built_in;
                    if !file.is_built_in || has_team_phrases {
                        entry.migrate();
                        let schemas = schemas.get_or_insert_with(topics::schemas);
                        causes
                            .check(topic, &entry, schemas)
                            .map_err(|error| Refused {
                                file: index,
                                span: spanned.span(),
                                error,
                            })?;
                    }
                    causes
                        .by_topic
                        .entry(topic.clone())
                        .or_default()
                        .push(entry);
                }
            }
        }
        Ok(causes)
    }

    /// The first cause whose conditions hold. A test shows that every topic of [`Choice::One`] ends
    /// in a cause without conditions.
    pub(crate) fn choose<F, Id: VariantNames>(
        &self,
        topic: &Topic<F, Id>,
        facts: &Facts<F>,
    ) -> Cause {
        debug_assert_eq!(topic.choice, Choice::One);
        self.first(topic, facts)
            .expect("the topic's last cause fits any facts")
    }

    /// The first cause whose conditions hold, if there is one.
    pub(crate) fn first<F, Id: VariantNames>(
        &self,
        topic: &Topic<F, Id>,
        facts: &Facts<F>,
    ) -> Option<Cause> {
        let entry = self
            .fitting(topic.name, Id::VARIANTS, &facts.values)
            .next()?;
        Some(self.fill(entry, &facts.values))
    }

    /// Every cause whose conditions hold, other than those that Rust picks.
    pub(crate) fn all<F, Id: VariantNames>(
        &self,
        topic: &Topic<F, Id>,
        facts: &Facts<F>,
    ) -> Vec<Cause> {
        self.fitting(topic.name, Id::VARIANTS, &facts.values)
            .filter(|entry| !Id::VARIANTS.contains(&entry.id.as_str()))
            .map(|entry| self.fill(entry, &facts.values))
            .collect()
    }

    /// The words for a cause that Rust has picked. A team's entry with that id rewords it. In a
    /// topic that gives a single cause, so does any entry of the team's whose conditions hold.
    pub(crate) fn named<F, Id: VariantNames + Into<&'static str>>(
        &self,
        topic: &Topic<F, Id>,
        id: Id,
        facts: &Facts<F>,
    ) -> Cause {
        let id = id.into();
        let is_single = matches!(topic.choice, Choice::One | Choice::AtMostOne);
        let replaces = |entry: &Entry| {
            is_single && !entry.is_built_in && !Id::VARIANTS.contains(&entry.id.as_str())
        };
        let entry = (self.entries(topic.name).iter())
            .find(|entry| (entry.id == id || replaces(entry)) && entry.fits(&facts.values))
            .expect("every cause that Rust picks has a built-in entry without conditions");
        self.fill(entry, &facts.values)
    }

    pub(super) fn entries(&self, topic: &str) -> &[Entry] {
        self.by_topic.get(topic).map_or(&[], Vec::as_slice)
    }

    /// The entries whose conditions hold. One that Rust picks has no conditions, and is left out.
    pub(super) fn fitting<'a>(
        &'a self,
        topic: &str,
        picked: &'a [&str],
        values: &Values,
    ) -> impl Iterator<Item = &'a Entry> {
        let is_picked =
            |entry: &Entry| entry.is_unconditional() && picked.contains(&entry.id.as_str());
        let entries = self.entries(topic).iter();
        entries.filter(move |entry| entry.fits(values) && !is_picked(entry))
    }

    fn check(
        &self,
        topic: &str,
        entry: &Entry,
        schemas: &[TopicSchema],
    ) -> Result<(), InvalidCause> {
        let Some(schema) = schemas.iter().find(|schema| schema.name == topic) else {
            let names = schemas.iter().map(|schema| schema.name);
            return Err(InvalidCause::unknown("topic", topic, names));
        };
        if !entry.is_built_in && self.entries(topic).iter().any(|other| other.id == entry.id) {
            return Err(InvalidCause::Duplicate(entry.id.clone()));
        }
        schema.check(entry, &self.phrases)
    }

    fn fill(&self, entry: &Entry, values: &Values) -> Cause {
        let fill = |text: Option<&Text>| text?.fill(values, &self.phrases);
        let mut distinguishing: Vec<&str> = Vec::new();
        for name in entry.title.names() {
            match self.phrases.get(name) {
                Some(phrase) => distinguishing.extend(phrase.names()),
                None => distinguishing.push(name),
            }
        }
        distinguishing.extend(entry.group_by.iter().map(String::as_str));
        let value = |name| values.text(name).unwrap_or_default().into_owned();
        Cause {
            id: entry.id.clone(),
            instance: distinguishing.into_iter().map(value).collect(),
            rank: entry.rank,
            weight: entry.weight,
            title: fill(Some(&entry.title)).unwrap_or_default(),
            meaning: fill(entry.meaning.as_ref()).unwrap_or_default(),
            fix: fill(entry.fix.as_ref()),
            source: fill(entry.source.as_ref()),
            ..Cause::default()
        }
    }
}
