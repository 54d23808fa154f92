//! The files that belong to each target of a run: its report, its JUnit file and its baseline.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::exit::failure_in;
use super::failure::{Done, Failure};
use super::options::Format;
use super::output::{OutputFile, make_folder, note, print, show, show_aside};
use super::target::{Target, distinct};
use crate::judge::{Baseline, Judgement};
use crate::render::json::json;
use crate::render::junit::junit;
use crate::render::summary::Summary;

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub(super) struct DestinationArgs {
    /// Write the JSON report here; with `-`, to stdout, and the summary to stderr
    #[arg(long, value_name = "FILE", conflicts_with = "report_dir")]
    report: Option<PathBuf>,
    /// Write each target's report into this folder
    #[arg(long, value_name = "DIR")]
    report_dir: Option<PathBuf>,
    /// Write JUnit XML here; for several targets, into this folder
    #[arg(long, value_name = "PATH")]
    junit: Option<PathBuf>,
    /// Write Prometheus metrics here, for all targets
    #[arg(long, value_name = "FILE")]
    metrics: Option<PathBuf>,
    /// Exit 1 only for what is worse than this report or file of rules; a folder holds one a target
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
}

/// Where one target's results go, and what they are held to.
pub(super) struct Destination {
    pub(super) report: Option<OutputFile>,
    pub(super) junit: Option<OutputFile>,
    pub(super) baseline: Option<BaselineSource>,
}

/// What is printed of one target or report.
pub(super) enum Printed {
    Text(Summary),
    Json(serde_json::Value),
}

/// A baseline that was found readable.
#[derive(Clone)]
pub(super) enum BaselineSource {
    Shared(Rc<Baseline>),
    /// Read again when its target ends, so that a large fleet's are never all in memory.
    PerTarget(PathBuf),
}

impl DestinationArgs {
    /// One for each target. Every input is read and every output tried, before anything is sent.
    pub(super) fn check(&self, targets: &[Target]) -> Result<Vec<Destination>, Failure> {
        let several = targets.len() > 1;
        if several && self.report.is_some() {
            return Err(Failure::usage(
                "--report takes one target's report; for several, use --report-dir",
            ));
        }
        let shared = self.baseline.as_deref().filter(|path| !path.is_dir());
        let shared = shared
            .map(read_baseline)
            .transpose()?
            .map(BaselineSource::Shared);

        let mut taken = BTreeSet::new();
        let destination = |target: &Target| {
            let stem = distinct(&file_stem(&target.name), &mut taken);
            let baseline = match &self.baseline {
                Some(folder) if shared.is_none() => {
                    let file = paired_baseline(folder, &stem)?;
                    file.as_deref().map(read_baseline).transpose()?;
                    file.map(BaselineSource::PerTarget)
                }
                _ => shared.clone(),
            };
            let (report, junit) = (self.report_of(&stem)?, self.junit_of(&stem, several)?);
            let destination = Destination {
                report,
                junit,
                baseline,
            };
            destination.refuse_overlap()?;
            Ok(destination)
        };
        targets.iter().map(destination).collect()
    }

    /// The one file that all targets share.
    pub(super) fn metrics(
        &self,
        destinations: &[Destination],
    ) -> Result<Option<OutputFile>, Failure> {
        let Some(file) = self.metrics.as_deref().map(OutputFile::check).transpose()? else {
            return Ok(None);
        };
        let outputs = destinations.iter().flat_map(Destination::outputs);
        let mut others = outputs.map(OutputFile::absolute);
        if file.is_stdout() {
            return Err(Failure::usage("--metrics takes a file, not `-`"));
        }
        if others.any(|other| other == file.absolute()) {
            return Err(Failure::usage(
                "--metrics and a report or a JUnit file name the same file",
            ));
        }
        Ok(Some(file))
    }

    /// Whether the reports' names are of our choosing, so that the user has to be told them.
    pub(super) fn names_the_reports(&self) -> bool {
        self.report_dir.is_some()
    }

    fn report_of(&self, stem: &str) -> Result<Option<OutputFile>, Failure> {
        match &self.report_dir {
            Some(folder) => in_folder("--report-dir", folder, stem, "json").map(Some),
            None => self.report.as_deref().map(OutputFile::check).transpose(),
        }
    }

    fn junit_of(&self, stem: &str, several: bool) -> Result<Option<OutputFile>, Failure> {
        let Some(path) = &self.junit else {
            return Ok(None);
        };
        let is_like_reports =
            self.report_dir.is_some() && path.extension().is_none() && path != Path::new("-");
        let ends_as_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        match several || path.is_dir() || ends_as_folder || (is_like_reports && !path.exists()) {
            true => in_folder("--junit", path, stem, "xml").map(Some),
            false => OutputFile::check(path).map(Some),
        }
    }
}

impl Destination {
    /// The files that this target writes.
    pub(super) fn outputs(&self) -> impl Iterator<Item = &OutputFile> {
        self.report.iter().chain(&self.junit)
    }

    /// Stdout can hold only one document.
    pub(super) fn check_format(&self, format: Format) -> Result<(), Failure> {
        match format {
            Format::Json if self.outputs().any(OutputFile::is_stdout) => Err(Failure::usage(
                "--format json prints to stdout, so --report and --junit need a file, not `-`",
            )),
            _ => Ok(()),
        }
    }

    /// Tries every file, even if one fails.
    pub(super) fn write(&self, judgement: &Judgement) -> Done {
        let written = [
            (self.report.as_ref()).map(|file| file.write(&judgement.report.json())),
            (self.junit.as_ref())
                .map(|file| file.write(&junit(judgement).map_err(Failure::untested)?)),
        ];
        Failure::of_all(written.into_iter().flatten())?;
        Ok(judgement.status())
    }

    /// Prints the result of a command that has ended in `done`. That comes after the files are
    /// written, so that the first line can say if one could not be.
    pub(super) fn print(&self, printed: Printed, done: Done) -> Done {
        let shown = match printed {
            Printed::Json(value) => print(&json(&value)),
            Printed::Text(summary) if self.outputs().any(OutputFile::is_stdout) => {
                show_aside(&summary.screen(failure_in(&done)));
                Ok(())
            }
            Printed::Text(summary) => show(&summary.screen(failure_in(&done))),
        };
        done.and_then(|status| shown.map(|()| status))
    }

    fn refuse_overlap(&self) -> Result<(), Failure> {
        if let (Some(report), Some(junit)) = (&self.report, &self.junit)
            && report.absolute() == junit.absolute()
        {
            return Err(Failure::usage("--report and --junit name the same file"));
        }
        Ok(())
    }
}

impl BaselineSource {
    pub(super) fn get(&self) -> Result<Rc<Baseline>, Failure> {
        match self {
            Self::Shared(baseline) => Ok(baseline.clone()),
            Self::PerTarget(path) => read_baseline(path),
        }
    }
}

fn read_baseline(path: &Path) -> Result<Rc<Baseline>, Failure> {
    super::baseline::read(path).map(Rc::new)
}

/// Makes `folder`, unless its name shows that the user meant one file.
fn in_folder(
    flag: &str,
    folder: &Path,
    stem: &str,
    extension: &str,
) -> Result<OutputFile, Failure> {
    let is_like_a_file = folder == Path::new("-") || folder.extension() == Some(extension.as_ref());
    if is_like_a_file && !folder.is_dir() {
        return Err(Failure::usage(format!(
            "{flag} {}: each target gets a file of its own, so name a folder",
            folder.display()
        )));
    }
    make_folder(folder)?;
    OutputFile::check(&folder.join(format!("{stem}.{extension}")))
}

fn paired_baseline(folder: &Path, stem: &str) -> Result<Option<PathBuf>, Failure> {
    let mut found = ["toml", "json"]
        .into_iter()
        .map(|extension| folder.join(format!("{stem}.{extension}")))
        .filter(|path| path.exists());
    match (found.next(), found.next()) {
        (Some(one), Some(other)) => Err(Failure::usage(format!(
            "{} and {} are both baselines; keep one",
            one.display(),
            other.display()
        ))),
        (None, _) => {
            note(&format!(
                "{} has no {stem}.json or {stem}.toml, so that target is judged by upstream's rules.",
                folder.display()
            ));
            Ok(None)
        }
        (one, None) => Ok(one),
    }
}

/// A file name that is safe on every system and depends on `name` alone. A name that had to be
/// changed gets a hash of itself, so that two never meet.
fn file_stem(name: &str) -> String {
    let safe = |c: char| {
        if c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.') {
            c.to_ascii_lowercase()
        } else {
            '-'
        }
    };
    let slug: String = name.chars().map(safe).take(100).collect();
    let slug = slug.trim_matches(['.', '-']);
    let device = slug
        .split('.')
        .next()
        .unwrap_or_default()
        .trim_end_matches(|c: char| c.is_ascii_digit());
    let reserved = ["con", "prn", "aux", "nul", "com", "lpt"].contains(&device) || slug.is_empty();
    if slug == name && !reserved {
        return slug.to_owned();
    }
    let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, name.as_bytes());
    format!(
        "{}{slug}-{}",
        if reserved { "context-" } else { "" },
        hex::encode(&hash.as_ref()[..5])
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_gives_a_safe_and_distinct_file_name() {
        let long = "x".repeat(300);
        let names = [
            "prod",
            "Prod",
            "../prod",
            "prod/",
            ".prod",
            "",
            "..",
            "nul",
            "com1.x",
            "日本",
            "中国",
            &long,
            &long[1..],
            "arn:aws:eks:eu-west-1:1:cluster/a",
            "arn:aws:eks:eu-west-1:1:cluster:a",
        ];
        let stems: BTreeSet<_> = names.iter().map(|name| file_stem(name)).collect();
        assert_eq!(stems.len(), names.len());
        let safe = regex::Regex::new("^[a-z0-9][a-z0-9._-]{0,120}$").unwrap();
        assert!(stems.iter().all(|stem| safe.is_match(stem)), "{stems:?}");
        assert_eq!(file_stem("local-1.34"), "local-1.34");
        assert!(file_stem("nul").starts_with("context-"));
    }
}
