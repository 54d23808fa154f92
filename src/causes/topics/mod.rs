//! Every topic of causes, with the types of its facts. A field's doc comment describes the fact in
//! `docs/reference/facts.md`, and teams' case files name the fields, so none is renamed or removed.

pub(crate) mod check;
pub(crate) mod explain;
pub(crate) mod run;
pub(crate) mod scan;
pub(crate) mod trust;
pub(crate) mod who_can;

use super::schema::TopicSchema;

/// Every topic, under the commands that use it.
pub(super) fn by_command() -> [(&'static str, Vec<TopicSchema>); 5] {
    [
        ("run, show, diff, signer and approver", run::schemas()),
        ("check", check::schemas()),
        ("explain", explain::schemas()),
        ("trust", trust::schemas()),
        ("who-can", who_can::schemas()),
    ]
}

pub(super) fn schemas() -> Vec<TopicSchema> {
    by_command()
        .into_iter()
        .flat_map(|(_, schemas)| schemas)
        .collect()
}
