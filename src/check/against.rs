//! What a request is checked against.

use std::collections::BTreeMap;

use crate::knowledge::prediction::{Source, judged_as};
use crate::model::{Minor, words};
use crate::report::Report;
use crate::rules::{Distribution, NEWEST, OLDEST};
use crate::suite::Catalog;

/// A source of answers.
pub(crate) enum Against<'a> {
    /// Upstream's rules.
    Version(Minor),
    /// A distribution's rules; with no version, as of the newest.
    Distribution {
        distribution: &'a Distribution,
        version: Option<Minor>,
    },
    Report(Box<Report>),
    /// The report of a run of the requests' stand-ins. The map has the public key of each request
    /// that already exists on the cluster under the name of one of the user's.
    Live(Box<Report>, BTreeMap<String, Vec<u8>>),
}

impl<'a> Against<'a> {
    /// Parses a value of `--against` that is `VERSION` or `DISTRIBUTION[@VERSION]`. Returns `None`
    /// if it is the path of a report. `is_file` says whether a file of that name exists.
    pub(crate) fn rules(
        text: &str,
        is_file: bool,
        catalog: &'a Catalog,
    ) -> Result<Option<Self>, String> {
        let (name, version) = text
            .split_once('@')
            .map_or((text, None), |(name, at)| (name, Some(at)));
        let is_path = text.contains(['/', '\\']) || text.ends_with(".json");
        let is_version = text
            .trim_start_matches('v')
            .starts_with(|c: char| c.is_ascii_digit());
        if is_path {
            return Ok(None);
        }
        match catalog.distribution(&name.to_lowercase()) {
            Ok(distribution) => Ok(Some(Self::Distribution {
                distribution,
                version: version.map(known_version).transpose()?,
            })),
            Err(_) if name == "upstream" => {
                let version = version.map_or(Ok(NEWEST), known_version)?;
                Ok(Some(Self::Version(version)))
            }
            Err(_) if is_file => Ok(None),
            Err(_) if is_version => Ok(Some(Self::Version(known_version(text)?))),
            Err(unknown) => Err(words::one_line(&unknown)),
        }
    }

    /// The source of its predictions.
    pub(super) fn source<'s>(&'s self, catalog: &'s Catalog) -> Source<'s> {
        match self {
            Self::Version(_) => Source::Upstream(catalog, self.version()),
            Self::Distribution { distribution, .. } => {
                Source::Distribution(distribution, self.version())
            }
            Self::Report(report) => Source::Report(catalog, report),
            Self::Live(report, _) => Source::StandIns(catalog, report),
        }
    }

    /// The version that is asked about.
    pub(crate) fn asked(&self) -> Minor {
        match self {
            Self::Version(version) => *version,
            Self::Distribution { version, .. } => version.unwrap_or(NEWEST),
            Self::Report(report) | Self::Live(report, _) => report.minor(),
        }
    }

    /// The name of the distribution that is asked about.
    pub(super) fn distribution_name(&self) -> Option<&str> {
        match self {
            Self::Version(_) => None,
            Self::Distribution { distribution, .. } => Some(&distribution.name),
            Self::Report(report) | Self::Live(report, _) => Some(&report.cluster.distribution),
        }
    }

    /// The title of the distribution whose rules are asked.
    pub(super) fn distribution_title(&self) -> Option<&str> {
        match self {
            Self::Distribution { distribution, .. } => Some(&distribution.title),
            _ => None,
        }
    }

    pub(super) fn is_a_report(&self) -> bool {
        matches!(self, Self::Report(_) | Self::Live(..))
    }

    /// The version whose rules apply.
    pub(crate) fn version(&self) -> Minor {
        judged_as(self.asked())
    }
}

fn known_version(text: &str) -> Result<Minor, String> {
    match text.parse()? {
        version if OLDEST <= version => Ok(version),
        version => Err(format!(
            "no rules for {version}; they cover {OLDEST} to {NEWEST}"
        )),
    }
}
