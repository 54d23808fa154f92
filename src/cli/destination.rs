//! The files that belong to each target of a run: its report, its JUnit file and its baseline.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::exit::Failure;
use super::output::{OutputFile, make_folder, note};
use super::target::Target;
use crate::judge::Baseline;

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
    /// Exit 1 only for what is worse than this report or file of rules; a folder holds one a target
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
}

pub(super) struct Destination {
    pub(super) report: Option<OutputFile>,
    pub(super) junit: Option<OutputFile>,
    pub(super) baseline: Option<Rc<Baseline>>,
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
        let read = |path: &Path| Baseline::read(path).map(Rc::new).map_err(Failure::usage);
        let shared =
            self.baseline.as_deref().filter(|path| !path.is_dir()).map(read).transpose()?;
        let in_folder = |folder: &Path, name: String| {
            make_folder(folder).and_then(|()| OutputFile::check(&folder.join(name)))
        };

        let (mut taken, mut destinations) = (BTreeSet::new(), Vec::new());
        for target in targets {
            let plain = file_stem(&target.name);
            let numbered = (2..).map(|number| format!("{plain}-{number}"));
            let stem = [plain.clone()]
                .into_iter()
                .chain(numbered)
                .find(|stem| taken.insert(stem.clone()))
                .unwrap_or_default();
            let baseline = match self.baseline.as_deref().filter(|path| path.is_dir()) {
                None => shared.clone(),
                Some(folder) => paired_baseline(folder, &stem)?.as_deref().map(read).transpose()?,
            };
            let report = match (&self.report, &self.report_dir) {
                (Some(file), _) => Some(OutputFile::check(file)?),
                (None, Some(folder)) => Some(in_folder(folder, format!("{stem}.json"))?),
                (None, None) => None,
            };
            let junit = match &self.junit {
                Some(path)
                    if several
                        || path.is_dir()
                        || (self.report_dir.is_some() && path.extension().is_none()) =>
                {
                    Some(in_folder(path, format!("{stem}.xml"))?)
                }
                Some(path) => Some(OutputFile::check(path)?),
                None => None,
            };
            if let (Some(report), Some(junit)) = (&report, &junit)
                && report.absolute() == junit.absolute()
            {
                return Err(Failure::usage("--report and --junit name the same file"));
            }
            destinations.push(Destination { report, junit, baseline });
        }
        Ok(destinations)
    }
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
    let device =
        slug.split('.').next().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit());
    let reserved = ["con", "prn", "aux", "nul", "com", "lpt"].contains(&device) || slug.is_empty();
    if slug == name && !reserved {
        return slug.to_owned();
    }
    let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, name.as_bytes());
    format!("{}{slug}-{}", if reserved { "context-" } else { "" }, hex::encode(&hash.as_ref()[..5]))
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
