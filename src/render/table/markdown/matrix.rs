//! The full matrix of a distribution's reports, folded into globs so that the file stays small
//! enough for GitHub to render.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::model::Evidence;
use crate::render::table::templates::ShownColumn;
use crate::table::{Cell, Grid};

/// What is unknown looks the same, whether there is no evidence or too little.
pub(super) const UNKNOWN: &str = "?&nbsp;unknown";

/// A case's id or a glob of ids, and its cells as Markdown.
type Line = (String, String);

#[derive(Serialize)]
pub(super) struct Matrix<'a> {
    columns: Vec<ShownColumn<'a>>,
    lines: Vec<Line>,
    /// The reasons that some cell contradicts.
    contradictions: IndexSet<usize>,
}

impl<'a> Matrix<'a> {
    /// The matrix of those `columns` that are reports, if any is.
    pub(super) fn of(grid: &Grid, columns: impl Iterator<Item = ShownColumn<'a>>) -> Option<Self> {
        let columns: Vec<_> = columns
            .filter(|column| column.span.evidence != Evidence::Documented)
            .collect();
        if columns.is_empty() {
            return None;
        }
        // Each distinct cell is written once, however often it occurs.
        let mut texts = vec![None; grid.store.cells.len()];
        let mut contradictions = IndexSet::new();
        let mut rows = Vec::new();
        for (row, case) in grid.cases.iter().enumerate() {
            let mut line = String::new();
            for column in &columns {
                let index = column.cells[row];
                let cell = &grid.store.cells[index];
                contradictions.extend(&cell.contradicts);
                line.push_str(texts[index].get_or_insert_with(|| cell_text(cell)));
            }
            rows.push((case.id.as_str(), line));
        }
        Some(Self {
            columns,
            lines: folded("", &rows),
            contradictions,
        })
    }
}

fn cell_text(cell: &Cell) -> String {
    let mut result = cell.result();
    if let Some(caveat) = &cell.caveat {
        result += &format!(", {caveat}");
    }
    let mark = if cell.contradicts.is_empty() {
        ""
    } else {
        " ≠"
    };
    format!(" {}{mark} |", styled(&result, cell.evidence))
}

/// `word`, which must need no escaping, in the style of its evidence.
pub(super) fn styled(word: &str, evidence: Evidence) -> String {
    match evidence {
        Evidence::Measured => format!("**{word}**"),
        Evidence::Documented => format!("*{word}*"),
        Evidence::Simulated => format!("`sim.`&nbsp;{word}"),
        Evidence::NoData => UNKNOWN.to_owned(),
    }
}

/// Folds `rows`, each an id and its cells, into globs that start with `prefix`.
///
/// The ids form a tree, with a level for each `/`. Each child is folded first, and children that
/// then have the same lines share them: as `*` if those are all the children, or else as `{a,b}`.
/// If `a/x/1`, `a/x/2` and `a/y/1` are issued and `a/y/2` and `a/y/3` fail, the globs are `a/x/*`,
/// `a/y/1` and `a/y/{2,3}`.
fn folded(prefix: &str, rows: &[(&str, String)]) -> Vec<Line> {
    let mut children = IndexMap::<(&str, bool), Vec<(&str, String)>>::new();
    for (id, cells) in rows {
        let (name, rest) = id.split_once('/').unwrap_or((id, ""));
        let is_leaf = rest.is_empty();
        let child = children.entry((name, is_leaf)).or_default();
        child.push((rest, cells.clone()));
    }
    let child_count = children.len();
    let mut names_by_lines = IndexMap::<Vec<Line>, Vec<&str>>::new();
    for ((name, is_leaf), rows) in children {
        let lines = if is_leaf {
            let leaves = rows.into_iter();
            leaves.map(|(_, cells)| (String::new(), cells)).collect()
        } else {
            folded("/", &rows)
        };
        names_by_lines.entry(lines).or_default().push(name);
    }
    let mut lines = Vec::new();
    for (child_lines, names) in names_by_lines {
        let name = match names[..] {
            [name] => name.to_owned(),
            _ if names.len() == child_count => "*".to_owned(),
            _ => format!("{{{}}}", names.join(",")),
        };
        for (rest, cells) in child_lines {
            lines.push((format!("{prefix}{name}{rest}"), cells));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alike_siblings_share_a_glob() {
        let rows = [
            ("a/x/1", "p"),
            ("a/x/2", "p"),
            ("a/y/1", "p"),
            ("a/y/2", "q"),
            ("a/y/3", "q"),
        ];
        let lines = folded("", &rows.map(|(id, cells)| (id, cells.to_owned())));
        let lines: Vec<_> = lines
            .iter()
            .map(|(glob, cells)| format!("{glob} {cells}"))
            .collect();
        assert_eq!(lines, ["a/x/* p", "a/y/1 p", "a/y/{2,3} q"]);
    }
}
