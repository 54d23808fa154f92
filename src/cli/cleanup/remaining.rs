//! What to say of objects that could not be deleted.

use crate::model::words::{count, one_line};
use crate::report::RunFacts;

/// What to tell the user if a run left objects behind. `cleanup` is the command that removes them.
pub(crate) fn left_behind(run: &RunFacts, cleanup: &str) -> Option<String> {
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
            "{objects} could not be deleted: {reason}\nTo check: {cleanup}"
        ))
    }
}

pub(super) fn held_by<'a>(finalizers: impl IntoIterator<Item = &'a String>) -> String {
    let names: Vec<_> = finalizers.into_iter().map(|name| one_line(name)).collect();
    format!(
        "objects are marked for deletion, and stay until the finalizer {} is removed. If its controller \
         does not do that: kubectl patch csr NAME --type=merge -p '{{\"metadata\":{{\"finalizers\":null}}}}'",
        names.join(" and ")
    )
}
