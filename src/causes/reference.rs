//! What a cause means in general, without the facts of any one finding. The reference page and
//! SARIF's rules both use this text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};

use super::entry::Entry;
use super::facts::Choice;
use super::schema::{self, FactSchema, TopicSchema};
use super::text::{Phrases, Piece, Text, pieces};
use crate::model::words::one_line;
use crate::rules::Rule;
use crate::suite::Catalog;

static TOPICS: LazyLock<[(&str, Vec<TopicSchema>); 5]> = LazyLock::new(super::topics::by_command);

/// A cause in general.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Description {
    /// What it means, in a paragraph.
    pub(crate) text: String,
    pub(crate) fix: Option<String>,
    pub(crate) source: Option<String>,
}

impl Description {
    /// The text and the fix together.
    pub(crate) fn help(&self) -> String {
        match &self.fix {
            Some(fix) => format!("{} Fix: {fix}", self.text),
            None => self.text.clone(),
        }
    }
}

/// Describes the cause with this id, or else the rule with this name.
pub(crate) fn describe(catalog: &Catalog, id: &str) -> Option<Description> {
    // An id may have words in several topics. Those of `run` come first, and within a topic the
    // last entry is the most general.
    let entries = shown_topics().flat_map(|topic| catalog.causes.entries(topic.name).iter().rev());
    let entries = entries.filter(|entry| entry.id == id);
    match entries.min_by_key(|entry| entry.summary.is_none()) {
        Some(entry) => Some(of_entry(entry, &catalog.causes.phrases)),
        None => all_rules(catalog).find(|rule| rule.name == id).map(of_rule),
    }
}

/// One cause on the reference page.
pub(crate) struct CauseDescription {
    pub(crate) id: String,
    /// The commands that can find it.
    pub(crate) commands: Vec<&'static str>,
    pub(crate) description: Description,
}

/// Every cause that users can meet, under the first command that finds it.
pub(crate) fn causes(catalog: &Catalog) -> Vec<CauseDescription> {
    let mut commands_by_id = IndexMap::<&str, IndexSet<&str>>::new();
    for (commands, topics) in TOPICS.iter() {
        let shown = topics.iter().filter(|topic| !topic.is_fragments);
        let entries = shown.flat_map(|topic| catalog.causes.entries(topic.name));
        for id in BTreeSet::from_iter(entries.map(|entry| entry.id.as_str())) {
            commands_by_id.entry(id).or_default().insert(commands);
        }
    }
    let described = commands_by_id.into_iter().filter_map(|(id, commands)| {
        Some(CauseDescription {
            id: id.to_owned(),
            commands: commands.into_iter().collect(),
            description: describe(catalog, id)?,
        })
    });
    described.collect()
}

/// The rules whose names serve as ids.
pub(crate) fn rules(catalog: &Catalog) -> BTreeMap<&str, Description> {
    let mut rules = BTreeMap::new();
    for rule in all_rules(catalog).filter(|rule| rule.cause.is_none()) {
        rules
            .entry(rule.name.as_str())
            .or_insert_with(|| of_rule(rule));
    }
    rules
}

/// One topic on the reference page of facts.
pub(crate) struct TopicDescription {
    pub(crate) name: &'static str,
    pub(crate) commands: &'static str,
    pub(crate) about: &'static str,
    /// How its causes are chosen.
    pub(crate) choice: &'static str,
    /// An earlier topic whose facts it has too.
    pub(crate) extends: Option<&'static str>,
    /// Its other facts.
    pub(crate) facts: Vec<FactDescription>,
}

pub(crate) struct FactDescription {
    pub(crate) name: String,
    pub(crate) meaning: String,
    pub(crate) values: String,
}

pub(crate) fn common_facts() -> Vec<FactDescription> {
    schema::common_facts().iter().map(of_fact).collect()
}

pub(crate) fn topics() -> Vec<TopicDescription> {
    let common = schema::common_facts();
    let (mut earlier, mut described) = (Vec::<&TopicSchema>::new(), Vec::new());
    for (commands, topic) in TOPICS
        .iter()
        .flat_map(|(commands, topics)| topics.iter().map(move |topic| (commands, topic)))
    {
        let is_part_of_it = |other: &&&TopicSchema| {
            other.facts.len() > common.len() + 2
                && other
                    .facts
                    .iter()
                    .all(|(name, fact)| topic.facts.get(name) == Some(fact))
        };
        let base = earlier
            .iter()
            .rev()
            .filter(is_part_of_it)
            .max_by_key(|other| other.facts.len());
        let inherited = base.map_or(&common, |base| &base.facts);
        let facts = topic
            .facts
            .iter()
            .filter(|(name, fact)| inherited.get(*name) != Some(fact));
        described.push(TopicDescription {
            name: topic.name,
            commands,
            about: topic.about,
            choice: match topic.choice {
                Choice::One | Choice::AtMostOne => "The first cause that fits is used.",
                Choice::All => "Every cause that fits is used.",
                Choice::ById => {
                    "csrprobe picks each cause by its id, so you can reword one but not add one."
                }
            },
            extends: base.map(|base| base.name),
            facts: facts.map(of_fact).collect(),
        });
        earlier.push(topic);
    }
    described
}

fn of_fact((name, fact): (&String, &FactSchema)) -> FactDescription {
    let code = |value: &String| format!("`{value}`");
    let mut values: Vec<_> = fact.value_names().iter().map(code).collect();
    match fact.examples.last() {
        Some(example) if example == "0" => values.push("a number".to_owned()),
        Some(example) => values.push(format!("text such as `{example}`")),
        None => values.extend(fact.is_any_text.then(|| "text".to_owned())),
    }
    let is_only_a_set = fact.is_set && fact.examples.is_empty();
    FactDescription {
        name: name.clone(),
        meaning: fact.description.clone(),
        values: format!(
            "{}{}",
            if is_only_a_set { "a set of " } else { "" },
            values.join(", ")
        ),
    }
}

fn shown_topics() -> impl Iterator<Item = &'static TopicSchema> {
    let topics = TOPICS.iter().flat_map(|(_, topics)| topics);
    topics.filter(|topic| !topic.is_fragments)
}

fn all_rules(catalog: &Catalog) -> impl Iterator<Item = &Rule> {
    let of_distributions = catalog
        .distributions
        .iter()
        .flat_map(|distribution| &distribution.rules);
    catalog.rules.iter().chain(of_distributions)
}

fn of_entry(entry: &Entry, phrases: &Phrases) -> Description {
    let general = |text: &Option<Text>| in_general(text.as_ref()?, phrases);
    let text = entry.summary.clone().unwrap_or_else(|| {
        let parts = [in_general(&entry.title, phrases), general(&entry.meaning)];
        Vec::from_iter(parts.into_iter().flatten()).join(" ")
    });
    Description {
        text,
        fix: general(&entry.fix),
        source: general(&entry.source),
    }
}

fn of_rule(rule: &Rule) -> Description {
    let variants = rule.fix.iter().flat_map(|fix| &fix.0);
    Description {
        text: one_line(&rule.reason),
        fix: variants.last().map(|variant| variant.text.clone()),
        source: rule.source.clone(),
    }
}

/// The variant that holds when no other does, with each fact's name in capitals for its value. A
/// rule's words differ from one finding to the next, so they are left out.
fn in_general(text: &Text, phrases: &Phrases) -> Option<String> {
    let variant = text.0.iter().find(|variant| variant.when.0.is_empty())?;
    let mut general = String::new();
    for piece in pieces(&variant.text) {
        match piece {
            Piece::Plain(plain) => general += plain,
            Piece::Placeholder("reason" | "rule_fix" | "rule_source") => {}
            Piece::Placeholder(name) => match phrases.get(name) {
                Some(phrase) => general.extend(in_general(phrase, &Phrases::new())),
                None => general += &name.to_uppercase(),
            },
        }
    }
    Some(one_line(&general)).filter(|general| !general.is_empty())
}
