//! `csrprobe diff`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::exit::{Done, Failure};
use super::options::CaseFiles;
use super::output::{print, show};
use crate::judge::{Diff, Status};
use crate::render;
use crate::report::Report;
use crate::suite::Catalog;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The earlier report, or a folder of them
    old: PathBuf,
    /// The later report, or a folder whose files pair with those by name
    new: PathBuf,
    /// How to print the changes
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    files: CaseFiles,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Markdown,
    Json,
}

pub(super) fn main(args: &Args) -> Done {
    let catalog = args.files.catalog()?;
    match (args.old.is_dir(), args.new.is_dir()) {
        (true, true) => folders(args, &catalog),
        (false, false) => {
            let (diff, rerun) = compare(&args.old, &args.new, args, &catalog)?;
            let rerun = rerun.as_deref();
            match args.format {
                Format::Text => show(&render::diff::text(&diff, rerun)),
                Format::Markdown => print(&super::as_typed(&render::diff::markdown(&diff, rerun))),
                Format::Json => print(&format!("{:#}\n", serde_json::json!(diff))),
            }
            .map(|()| diff.status())
        }
        _ => Err(Failure::usage(format!(
            "{} and {} must be two reports or two folders",
            args.old.display(),
            args.new.display()
        ))),
    }
}

/// A report without a partner is not compared, so the result is never 0.
fn folders(args: &Args, catalog: &Catalog) -> Done {
    let (old, new) = (reports_in(&args.old)?, reports_in(&args.new)?);
    let (mut diffs, mut reruns) = (BTreeMap::new(), BTreeMap::new());
    for name in old.intersection(&new) {
        let (diff, rerun) = compare(&args.old.join(name), &args.new.join(name), args, catalog)?;
        diffs.insert(name.display().to_string(), diff);
        reruns.insert(name.display().to_string(), rerun);
    }
    let unpaired: Vec<_> = old
        .symmetric_difference(&new)
        .map(|name| name.display().to_string())
        .collect();
    let pairs = (diffs.iter()).map(|(name, diff)| (name.as_str(), diff, reruns[name].as_deref()));
    match args.format {
        Format::Text => show(&render::diff::folders_text(pairs, &unpaired)),
        Format::Markdown => print(&super::as_typed(&render::diff::folders_markdown(
            pairs, &unpaired,
        ))),
        Format::Json => print(&format!(
            "{:#}\n",
            serde_json::json!({ "pairs": diffs, "unpaired": unpaired })
        )),
    }?;
    let statuses = diffs
        .values()
        .map(Diff::status)
        .chain(unpaired.iter().map(|_| Status::Unknown));
    Ok(statuses.max().unwrap_or(Status::Unknown))
}

fn reports_in(folder: &Path) -> Result<BTreeSet<PathBuf>, Failure> {
    let files = crate::input::files_in(folder, &["json"]).map_err(Failure::usage)?;
    if files.is_empty() {
        return Err(Failure::usage(format!(
            "{}: no .json file in this folder",
            folder.display()
        )));
    }
    Ok(files
        .iter()
        .filter_map(|file| Some(file.strip_prefix(folder).ok()?.to_owned()))
        .collect())
}

/// The diff, and the command that runs a case on a cluster like the new one.
fn compare(
    old: &Path,
    new: &Path,
    args: &Args,
    catalog: &Catalog,
) -> Result<(Diff, Option<String>), Failure> {
    let read = |path| Report::read(path).map_err(Failure::usage);
    let (old, new) = (read(old)?, read(new)?);
    Ok((Diff::of(&old, &new, catalog), args.files.rerun(&new)))
}
