//! `csrprobe check`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use strum::VariantArray;

use super::exit::{Done, Failure};
use super::options::{self, CaseFiles, PaceArgs};
use super::output::{note, print, show};
use super::session::Session;
use super::target::{Cluster, Target, TargetArgs};
use crate::check::{self, Against};
use crate::cluster::{ApiError, Client, Limits, csr, survey};
use crate::judge::Status;
use crate::model::Api;
use crate::pki::Pkcs10;
use crate::render::check::{self as render, Results};
use crate::render::page::Page;
use crate::render::summary::beyond_the_rules;
use crate::report::Report;
use crate::rules::NEWEST;
use crate::runner::Options;
use crate::scan::{self, Bare, Form, FoundRequest};
use crate::suite::Catalog;

/// The most clusters at work at once.
const PARALLEL: usize = 8;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Folders, manifests, scripts, templates, source code, audit logs, dumps, or - for stdin
    #[arg(value_name = "PATH", required = true)]
    files: Vec<PathBuf>,
    /// VERSION, DISTRIBUTION[@VERSION] or a report; repeat for several [default: the newest rules]
    #[arg(long, value_name = "WHAT")]
    against: Vec<String>,
    /// Pass over the files and folders that match, as in .gitignore; repeat for several
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Exit 0 if no request is found
    #[arg(long)]
    allow_empty: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Do not ask before writing to a cluster
    #[arg(long, short)]
    yes: bool,
    /// Take the target for this distribution, such as eks, instead of detecting it
    #[arg(long, value_name = "NAME")]
    distribution: Option<String>,
    #[command(flatten)]
    cases: CaseFiles,
    #[command(flatten)]
    bare: BareArgs,
    #[command(flatten)]
    targets: TargetArgs,
    #[command(flatten)]
    pace: PaceArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "For a bare PEM request")]
struct BareArgs {
    /// Its spec.signerName
    #[arg(long, value_name = "NAME", requires = "usages")]
    signer: Option<String>,
    /// Its spec.usages, such as 'digital signature,client auth'
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "signer")]
    usages: Vec<String>,
    /// Its spec.expirationSeconds
    #[arg(long, value_name = "N", requires = "signer")]
    expiration_seconds: Option<i32>,
    /// Its version of certificates.k8s.io [default: v1]
    #[arg(long, value_parser = options::one_of(Api::VARIANTS), requires = "signer")]
    api: Option<Api>,
}

/// How the results are printed.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Sarif,
    Github,
}

/// Something to check against, under the name that results give it.
type Named<'a> = (String, Against<'a>);

pub(super) fn main(args: &Args) -> Done {
    let catalog = &args.cases.catalog()?;
    let mut all = args
        .against
        .iter()
        .map(|text| against(text, catalog))
        .collect::<Result<Vec<_>, _>>()?;
    let options = scan::Options {
        bare: args.bare.given(),
        exclude: &args.exclude,
        allow_empty: args.allow_empty,
    };
    let scan = scan::read(&args.files, &options).map_err(Failure::usage)?;
    let (ignored, requests): (Vec<_>, Vec<_>) =
        (scan.requests.into_iter()).partition(|one| one.is_ignored);
    let mut status = Status::Passed;
    if args.targets.is_given() {
        status = super::block_on(try_live(args, &requests, catalog, &mut all))?;
    } else if args.distribution.is_some() {
        return Err(Failure::usage(
            "--distribution describes a target; offline, use --against",
        ));
    } else if all.is_empty() {
        all.push((NEWEST.to_string(), Against::Version(NEWEST)));
    }
    if all.is_empty() {
        return Ok(status);
    }

    let checked = check::check(&requests, &all, catalog);
    let notes: Vec<_> = all
        .iter()
        .filter_map(|(_, against)| beyond_the_rules(against.asked()))
        .collect();
    let results = Results {
        checked: &checked,
        ignored: &ignored,
        files: &scan.files,
        notes: &notes,
    };
    match args.format {
        Format::Text => show(&render::text(&results)),
        Format::Json => print(&render::json(&results)),
        Format::Sarif => print(&render::sarif(&results)),
        Format::Github => print(&render::github(&results)),
    }?;
    if let Some((last, others)) = scan.errors.split_last() {
        others
            .iter()
            .for_each(|error| note(&format!("error: {error}")));
        return Err(Failure::usage(last));
    }
    let statuses = checked
        .iter()
        .flat_map(|one| &one.answers)
        .map(|(_, answer)| answer.status());
    Ok(statuses.fold(status, Status::max))
}

fn against<'a>(text: &str, catalog: &'a Catalog) -> Result<Named<'a>, Failure> {
    let rules = Against::rules(text, Path::new(text).is_file(), catalog)
        .map_err(|cause| Failure::usage(format!("--against: {cause}")))?;
    let against = match rules {
        Some(rules) => rules,
        None => Against::Report(Box::new(
            Report::read(Path::new(text)).map_err(Failure::usage)?,
        )),
    };
    Ok((text.to_owned(), against))
}

/// Runs the requests' stand-ins on each target, and adds what it did to `all`.
async fn try_live<'a>(
    args: &Args,
    requests: &[FoundRequest],
    catalog: &'a Catalog,
    all: &mut Vec<Named<'a>>,
) -> Done {
    let distribution = options::distribution(args.distribution.as_deref(), catalog)?;
    let targets = args.targets.targets()?;
    let session = Session {
        cases: &check::stand_ins(requests, catalog),
        distributions: &catalog.distributions,
        options: Options {
            distribution,
            ..args.pace.options()
        },
        yes: args.yes,
        selectable: false,
        parallel: PARALLEL,
    };
    if !session.cases.is_empty() {
        let mut notice = Page::default();
        notice.wrapped("", check::STAND_INS);
        note(notice.finish().to_string().trim_end());
    }

    let mut ended = Vec::new();
    session
        .run(&targets, |index, report| ended.push((index, report)))
        .await?;
    ended.sort_by_key(|(index, _)| *index);
    let mut status = Status::Passed;
    for (target, (_, report)) in std::iter::zip(&targets, ended) {
        match report {
            Ok(report) => {
                if !report.run.complete || report.run.left_behind > 0 {
                    status = Status::Unknown;
                }
                let keys = keys_of_namesakes(target, requests)
                    .await
                    .unwrap_or_else(|error| {
                        note(&format!(
                            "{}: cannot tell whether the names are taken: {error}",
                            target.name
                        ));
                        BTreeMap::new()
                    });
                all.push((target.name.clone(), Against::Live(Box::new(report), keys)));
            }
            Err(failure @ Failure::Usage(_)) => return Err(failure),
            Err(failure) => {
                note(&format!("error: {}", failure.message()));
                status = Status::Unknown;
            }
        }
    }
    Ok(status)
}

/// The public key of each request on the target that has the name of one that is to be created.
async fn keys_of_namesakes(
    target: &Target,
    requests: &[FoundRequest],
) -> Result<BTreeMap<String, Vec<u8>>, ApiError> {
    let new = requests.iter().filter(|one| one.form != Form::Recorded);
    let names: BTreeSet<_> = new.filter_map(|one| one.exact_name.as_deref()).collect();
    let mut keys = BTreeMap::new();
    if let (Cluster::Existing(Ok(connection)), false) = (&target.cluster, names.is_empty()) {
        let client = Client::new(connection.clone(), Limits::default(), None);
        let Some(&api) = survey::contact(&client).await?.apis.first() else {
            return Ok(keys);
        };
        let each = |csr: csr::Csr| {
            if names.contains(csr.name()) {
                let key = Pkcs10::unverified(csr.shape(api).1).map(|read| read.public_key);
                keys.insert(csr.name().to_owned(), key.unwrap_or_default());
            }
        };
        csr::list_all(&client, api, each).await?;
    }
    Ok(keys)
}

impl BareArgs {
    fn given(&self) -> Option<Bare> {
        Some(Bare {
            api: self.api.unwrap_or(Api::V1),
            signer: self.signer.clone()?,
            usages: self
                .usages
                .iter()
                .map(|usage| usage.trim().to_owned())
                .collect(),
            lifetime_seconds: self.expiration_seconds.map(i64::from),
        })
    }
}
