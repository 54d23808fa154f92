//! `csrprobe table`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::failure::Failure;
use super::options::CaseFiles;
use super::output::{OutputFile, make_folder};
use crate::render::table::{badge, brief, csv, html, json, markdown};
use crate::report::Report;
use crate::table::{Options, Table};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Reports, or folders of them
    #[arg(value_name = "REPORT|DIR", required = true)]
    reports: Vec<PathBuf>,
    /// The form of the table
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write it here instead of to stdout
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// Show your own clusters alone: no documented distributions, and any finished run is complete
    #[arg(long)]
    only_reports: bool,
    /// Also write an SVG badge for each column into this folder
    #[arg(long, value_name = "DIR")]
    badges: Option<PathBuf>,
    /// Print one small table for a README, with a link to the whole one at this path or address
    #[arg(long, value_name = "LINK", value_parser = link)]
    brief: Option<String>,
    #[command(flatten)]
    files: CaseFiles,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Markdown,
    Html,
    Csv,
    Json,
}

pub(super) fn main(args: &Args) -> Result<(), Failure> {
    if args.brief.is_some() && args.format != Format::Markdown {
        return Err(Failure::usage("--brief goes only with --format markdown"));
    }
    let path = args.out.as_deref().unwrap_or(Path::new("-"));
    let catalog = args.files.catalog()?;
    let files = report_files(&args.reports)?;
    let reports = read_all(&files)?;
    let out = OutputFile::check(path)?;
    let options = Options {
        only_reports: args.only_reports,
        // Badges are named after the whole table's columns, and it takes every case to find those.
        only_purposes: args.brief.is_some() && args.badges.is_none(),
    };
    let table = Table::new(&reports, &catalog, options).map_err(Failure::usage)?;
    if let Some(folder) = &args.badges {
        write_badges(&table, folder)?;
    }
    out.write(&match (args.format, &args.brief) {
        (Format::Markdown, Some(link)) => brief::markdown(&table, link),
        (Format::Markdown, None) => markdown::document(&table),
        (Format::Html, _) => html::page(&table),
        (Format::Csv, _) => csv::records(&table),
        (Format::Json, _) => json::document(&table),
    })
}

/// Each path that is a file, and the `.json` files below each that is a folder; each file once.
pub(super) fn report_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    let mut files = Vec::new();
    for path in paths {
        let found = if path.is_dir() {
            crate::input::files_in(path, &["json"]).map_err(Failure::usage)?
        } else {
            vec![path.clone()]
        };
        if found.is_empty() {
            return Err(Failure::usage(format!(
                "{}: no .json file in this folder",
                path.display()
            )));
        }
        files.extend(found);
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(identity(file)));
    Ok(files)
}

/// A path that is the same however the file was named.
fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The error names every bad report, not only the first.
fn read_all(files: &[PathBuf]) -> Result<Vec<Report>, Failure> {
    let (mut reports, mut errors) = (Vec::new(), Vec::new());
    for file in files {
        match Report::read(file) {
            Ok(report) => reports.push(report),
            Err(error) => errors.push(error.to_string()),
        }
    }
    if errors.is_empty() {
        Ok(reports)
    } else {
        Err(Failure::usage(errors.join("\nerror: ")))
    }
}

fn write_badges(table: &Table, folder: &Path) -> Result<(), Failure> {
    make_folder(folder)?;
    for badge in &table.badges {
        OutputFile::check(&folder.join(&badge.file))?.write(&badge::svg(badge))?;
    }
    Ok(())
}

fn link(text: &str) -> Result<String, String> {
    let rest = text.strip_prefix("https://").unwrap_or(text);
    let plain = |c: char| c.is_ascii_alphanumeric() || "-._~/%".contains(c);
    (!rest.is_empty() && rest.chars().all(plain))
        .then(|| text.to_owned())
        .ok_or("it must be a path such as reports/README.md, or an https address".to_owned())
}
