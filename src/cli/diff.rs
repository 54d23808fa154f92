//! `csrprobe diff`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::failure::{Done, Failure};
use super::options::CaseFiles;
use super::output::{print, show};
use super::program::as_typed;
use crate::judge::Diff;
use crate::render::diff::{Compared, Folders};
use crate::render::json::json;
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
            let compared = compare(&args.old, &args.new, args, &catalog)?;
            match args.format {
                Format::Text => show(&compared.text()),
                Format::Markdown => print(&as_typed(&compared.markdown())),
                Format::Json => print(&json(&compared.json())),
            }?;
            Ok(compared.diff.status())
        }
        _ => Err(Failure::usage(format!(
            "{} and {} must be two reports or two folders",
            args.old.display(),
            args.new.display()
        ))),
    }
}

fn folders(args: &Args, catalog: &Catalog) -> Done {
    let (old, new) = (reports_in(&args.old)?, reports_in(&args.new)?);
    let mut pairs = Vec::new();
    for name in old.intersection(&new) {
        let compared = compare(&args.old.join(name), &args.new.join(name), args, catalog)?;
        pairs.push((name.display().to_string(), compared));
    }
    let unpaired = old
        .symmetric_difference(&new)
        .map(|name| name.display().to_string());
    let folders = Folders {
        pairs,
        unpaired: unpaired.collect(),
    };
    match args.format {
        Format::Text => show(&folders.text()),
        Format::Markdown => print(&as_typed(&folders.markdown())),
        Format::Json => print(&json(&folders.json())),
    }?;
    Ok(folders.status())
}

/// Their paths below the folder.
fn reports_in(folder: &Path) -> Result<BTreeSet<PathBuf>, Failure> {
    let files = crate::input::files_in(folder, &["json"]).map_err(Failure::usage)?;
    if files.is_empty() {
        return Err(Failure::usage(format!(
            "{}: no .json file in this folder",
            folder.display()
        )));
    }
    let relative = files
        .iter()
        .filter_map(|file| file.strip_prefix(folder).ok());
    Ok(relative.map(Path::to_owned).collect())
}

fn compare(old: &Path, new: &Path, args: &Args, catalog: &Catalog) -> Result<Compared, Failure> {
    let read = |path| Report::read(path).map_err(Failure::usage);
    let (old, new) = (read(old)?, read(new)?);
    Ok(Compared {
        diff: Diff::of(&old, &new, catalog),
        rerun: args.files.rerun(&new),
    })
}
