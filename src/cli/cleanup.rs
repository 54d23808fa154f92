//! `csrprobe cleanup`.

use std::collections::BTreeMap;
use std::time::Duration;

use super::confirm::confirm;
use super::failure::{Failure, unreachable};
use super::output::{note, print};
use super::target::{ContextArgs, Target};
use crate::cluster::object::Object;
use crate::cluster::{Client, Limits, leftover};
use crate::model::words::{count, one_line, span};
use crate::report::RunFacts;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only what this run left
    #[arg(long, value_name = "ID", value_parser = run_id)]
    run: Option<String>,
    /// Only runs that have created nothing for this long, such as 15m
    #[arg(long, value_name = "DURATION", value_parser = super::options::duration)]
    older_than: Option<Duration>,
    /// Do not ask before deleting
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    contexts: ContextArgs,
}

pub(super) async fn main(args: Args) -> Result<(), Failure> {
    let targets = args.contexts.targets()?;
    let (mut outcome, mut to_delete) = (Ok(()), Vec::new());
    let mut fail = |failure: Failure| {
        note(&format!("error: {}", failure.message()));
        outcome = Err(Failure::untested("something may still be left behind"));
    };
    for target in &targets {
        match list(target, &args).await {
            Ok(found) => to_delete.extend(found.filter(|(_, leftovers)| !leftovers.is_empty())),
            Err(failure) => fail(failure),
        }
    }
    if to_delete.is_empty() {
        return outcome;
    }

    let total: usize = to_delete.iter().map(|(_, leftovers)| leftovers.len()).sum();
    confirm(
        &format!("Delete {}?", count(total, "object")),
        args.yes,
        &Default::default(),
    )
    .await?;
    let mut deleted = total;
    for (client, leftovers) in &to_delete {
        let remaining = leftover::delete(client, leftovers).await;
        deleted -= remaining.count;
        if let Some(fault) = &remaining.fault {
            fail(unreachable(client.connection(), fault));
        }
        if !remaining.held.is_empty() {
            let (server, kubectl) = (client.connection().server(), client.connection().kubectl());
            let mut message = format!(
                "{server}: {} If its controller does not do that:",
                held_by(remaining.finalizers())
            );
            for (object, _) in &remaining.held {
                message += &format!("\n  {}", object.release_command(kubectl));
            }
            fail(Failure::untested(message));
        }
    }
    print(&format!(
        "Deleted {deleted} of {}.\n",
        count(total, "object")
    ))?;
    outcome
}

/// Shows each run in one cluster, and returns the objects to delete.
async fn list(target: &Target, args: &Args) -> Result<Option<(Client, Vec<Object>)>, Failure> {
    let client = Client::new(target.connection()?, Limits::default(), None);
    let found = leftover::find(&client, args.run.as_deref())
        .await
        .map_err(|error| unreachable(client.connection(), &error))?;
    let mut runs = BTreeMap::<String, Vec<Object>>::new();
    for object in found {
        let run = object.run().unwrap_or_default().to_owned();
        runs.entry(run).or_default().push(object);
    }

    let state = if runs.is_empty() {
        "nothing is left behind".to_owned()
    } else {
        format!("leftovers of {}", count(runs.len(), "run"))
    };
    let mut text = one_line(&format!(
        "{} ({}): {state}",
        target.name,
        client.connection().server()
    )) + "\n";
    let mut to_delete = Vec::new();
    for (run, leftovers) in runs {
        let newest = leftovers.iter().filter_map(Object::created).max();
        let age = newest.map_or(0, |newest| {
            client.now().duration_since(newest).as_secs().max(0)
        });
        let is_old = args
            .older_than
            .is_none_or(|least| age.unsigned_abs() >= least.as_secs());
        let kept = if is_old { "" } else { ", kept" };
        text += &format!(
            "  run {}: {}, {} old{kept}\n",
            one_line(&run),
            count(leftovers.len(), "object"),
            span(age)
        );
        to_delete.extend(leftovers.into_iter().filter(|_| is_old));
    }
    // A failure to print, as on a full disk, must not stop the cleanup. The list goes to stderr
    // instead, and the failure is reported when the final count cannot be printed either.
    match print(&text) {
        Err(failure) if to_delete.is_empty() => return Err(failure),
        Err(_) => note(text.trim_end()),
        Ok(()) => {}
    }
    Ok(Some((client, to_delete)))
}

/// What to tell the user if a run left objects behind. `cleanup` is the command that removes them.
pub(super) fn left_behind(run: &RunFacts, cleanup: &str) -> Option<String> {
    let objects = count(run.left_behind, "object");
    if run.left_behind == 0 {
        None
    } else if run.finalizers.is_empty() {
        Some(format!(
            "{objects} could not be deleted. To remove them: {cleanup}"
        ))
    } else {
        let reason = held_by(&run.finalizers);
        Some(format!(
            "{objects} could not be deleted: {reason}\nThis checks again, and prints a command that releases each object: {cleanup}"
        ))
    }
}

fn held_by<'a>(finalizers: impl IntoIterator<Item = &'a String>) -> String {
    let names: Vec<_> = finalizers.into_iter().map(|name| one_line(name)).collect();
    format!(
        "objects are marked for deletion, and stay until the finalizer {} is removed.",
        names.join(" and ")
    )
}

/// It goes into a label selector, where any other character could widen the selection.
fn run_id(text: &str) -> Result<String, String> {
    let plain =
        (1..=63).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    plain
        .then(|| text.to_owned())
        .ok_or("a run id is letters and digits".to_owned())
}
