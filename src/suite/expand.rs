//! Turns names, matrices and single cases into requests with ids.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use strum::VariantArray;
use toml::Spanned;

use super::file::{CaseFile, Content, Matrix, Single, Subject};
use super::{Suite, error::SuiteError};
use crate::model::{
    Api, Approval, Defect, KeyType, NODE, Profile, Request, RequestKind, Requester, is_id, is_name,
    signer, words,
};
use crate::rules::{Seconds, WordOr};

/// Over sixty times the standard suite.
const MAX_CASES: usize = 100_000;
const MAX_BYTES: usize = 32 << 20;

/// In a profile's `signer_name`, these stand for the signer under test and for what follows its `/`.
pub(super) const SIGNER: &str = "{signer}";
pub(super) const SIGNER_PATH: &str = "{path}";

/// Requests by id, each with the smallest suite and the first revision that hold it.
pub(super) type Expanded = BTreeMap<String, (Arc<Request>, Suite, u32)>;

/// Expands every case of `largest` and the smaller suites. The names in all files are checked.
pub(super) fn expand(files: &[CaseFile], largest: Suite) -> Result<Expanded, SuiteError> {
    let names = Names {
        signers: Axis::of("signer", files, |content| &content.signers)?,
        usages: Axis::of("usage set", files, |content| &content.usages)?,
        subjects: Axis::of("subject", files, |content| &content.subjects)?,
    };
    let wanted = |file: &CaseFile| file.content.suite <= largest.max(Suite::Standard);

    // Every matrix is sized before any is expanded.
    let mut products = Vec::new();
    let (mut cells, mut bytes) = (0_usize, 0_usize);
    for file in files {
        for matrix in &file.content.matrix {
            let product = names.product(file, matrix.get_ref())?;
            if !wanted(file) {
                continue;
            }
            cells = cells.saturating_add(product.cells());
            bytes = bytes.saturating_add(product.bytes());
            if cells > MAX_CASES || bytes > MAX_BYTES {
                let cause = format!(
                    "with the added names this matrix brings the suite to {cells} cases; the limit is {MAX_CASES} cases and 32 MiB of names"
                );
                // A built-in matrix can only have grown through the names in the user's files.
                let culprit = files.last().filter(|_| file.name().starts_with("cases/"));
                return Err(match culprit {
                    Some(own) => own.error(0..0, cause.replace("this matrix", file.name())),
                    None => file.error(matrix.span(), cause),
                });
            }
            products.push((file, product));
        }
    }

    let mut cases = Expanded::new();
    for (file, product) in products {
        product.add_to(&mut cases, file, &names);
    }
    for file in files {
        for single in &file.content.case {
            for (id, request) in names.single(file, single)? {
                bytes += request
                    .sans
                    .iter()
                    .chain(&request.organizations)
                    .chain(request.usages())
                    .map(String::len)
                    .sum::<usize>();
                let (known, ..) = cases.entry(id.clone()).or_insert((
                    Arc::new(request.clone()),
                    file.content.suite,
                    file.revision(),
                ));
                if **known != request {
                    return Err(file.error(
                        single.id.span(),
                        format!("`{id}` is already another request"),
                    ));
                }
                if bytes > MAX_BYTES {
                    return Err(file.error(single.id.span(), "the cases hold over 32 MiB of names"));
                }
            }
        }
    }
    for file in files.iter().filter(|file| wanted(file)) {
        let named = file
            .purposes()
            .flat_map(|purpose| purpose.candidates)
            .map(|candidate| candidate.case);
        for id in named.chain(file.content.quick.iter().cloned()) {
            if !cases.contains_key(id.get_ref()) {
                let cause = words::unknown("case", id.get_ref(), cases.keys().map(String::as_str));
                return Err(file.error(id.span(), cause));
            }
        }
        for id in &file.content.quick {
            cases
                .entry(id.get_ref().clone())
                .and_modify(|(_, suite, _)| *suite = Suite::Quick);
        }
    }
    Ok(cases)
}

struct Names<'a> {
    signers: Axis<'a, String>,
    usages: Axis<'a, Vec<String>>,
    subjects: Axis<'a, Subject>,
}

impl<'a> Names<'a> {
    fn product(&self, file: &CaseFile, matrix: &Matrix) -> Result<Product<'a>, SuiteError> {
        let mut apis = Vec::new();
        for name in matrix.apis.iter().flatten() {
            match (name.get_ref().as_str(), name.get_ref().parse()) {
                ("*", _) => apis.extend(Api::VARIANTS),
                (_, Ok(api)) => apis.push(api),
                (other, _) => {
                    return Err(file.error(
                        name.span(),
                        words::unknown("API version", other, ["v1", "v1beta1"]),
                    ));
                }
            }
        }
        apis.sort();
        apis.dedup();
        Ok(Product {
            apis: if matrix.apis.is_none() {
                Api::VARIANTS.to_vec()
            } else {
                apis
            },
            signers: self.signers.chosen(file, matrix.signers.as_deref())?,
            usages: self.usages.chosen(file, matrix.usages.as_deref())?,
            subjects: self.subjects.chosen(file, matrix.subjects.as_deref())?,
        })
    }

    fn single(&self, file: &CaseFile, case: &Single) -> Result<Vec<(String, Request)>, SuiteError> {
        let wrong = |cause: &str| file.error(case.id.span(), cause);
        let profile = file.content.profile;
        let signer = match (&case.signer, &case.signer_name, profile) {
            (Some(name), None, _) => self.signers.named(file, name.get_ref(), name.span())?.1,
            (None, Some(text), _) => text,
            (None, None, Some(Profile::Approver)) => signer::KUBELET_SERVING,
            (None, None, Some(_)) => SIGNER,
            _ => return Err(wrong("a case needs either `signer` or `signer_name`")),
        };
        let is_for_pods = profile == Some(Profile::Pods);
        let kind = match is_for_pods {
            true => RequestKind::PodCertificateRequest,
            false => case.kind.unwrap_or_default(),
        };
        let plain = match (kind, &case.usages, &case.subject) {
            (RequestKind::CertificateSigningRequest, Some(usages), Some(subject)) => {
                let usages = match usages.get_ref() {
                    WordOr::Word(name) => self.usages.named(file, name, usages.span())?.1,
                    WordOr::Other(list) => list,
                };
                let subject = match subject.get_ref() {
                    WordOr::Word(name) => self.subjects.named(file, name, subject.span())?.1,
                    WordOr::Other(subject) => subject,
                };
                request_of(Api::V1, signer, usages, subject)
            }
            (RequestKind::CertificateSigningRequest, ..) => {
                return Err(wrong("a case needs `usages` and `subject`"));
            }
            (_, None, None) if (case.approval, case.requester) == Default::default() => Request {
                usages: None,
                lifetime_seconds: (kind == RequestKind::PodCertificateRequest).then_some(3600),
                ..Request::new(Api::V1, signer, &[""])
            },
            _ => {
                return Err(wrong(&format!(
                    "a {kind} has no `usages`, `subject`, `approval` or `requester`"
                )));
            }
        };
        let mut request = Request {
            key: case.key,
            ca: case.ca,
            defect: case.defect,
            approval: case.approval,
            requester: case.requester,
            dry_run: case.dry_run,
            kind,
            profile,
            lie: case.lie,
            unknown_extension: case.unknown_extension,
            service_account: is_for_pods
                .then(|| case.service_account.clone().unwrap_or("first".into())),
            ..plain
        };
        let names_node = request
            .sans
            .iter()
            .chain([&request.common_name])
            .any(|name| name.contains(NODE));
        if profile == Some(Profile::Approver) {
            request.approval = Approval::Leave;
        } else if names_node || case.lie.is_some() || case.requester == Requester::NamedLikeNode {
            return Err(wrong(
                "`lie`, `{node}` and `named-like-node` need `profile = \"approver\"`",
            ));
        }
        if let Some(lifetime) = &case.lifetime {
            request.lifetime_seconds = lifetime_of(lifetime.get_ref())
                .map_err(|cause| file.error(lifetime.span(), cause))?;
        }
        if let Some(prefix) = &case.name_prefix {
            if !is_name(prefix.get_ref()) {
                return Err(file.error(
                    prefix.span(),
                    "a name prefix is lower-case letters, digits, `-` and `.`",
                ));
            }
            request.name_prefix.clone_from(prefix.get_ref());
        }
        let suits = match (kind, case.defect) {
            (_, None) | (RequestKind::PodCertificateRequest, Some(Defect::BadSignature)) => true,
            (RequestKind::ClusterTrustBundle, Some(Defect::Empty)) => true,
            (_, Some(Defect::NotCa | Defect::Duplicate | Defect::Misnamed)) => {
                kind == RequestKind::ClusterTrustBundle
            }
            _ => kind == RequestKind::CertificateSigningRequest,
        };
        if !suits {
            return Err(wrong(&format!("a {kind} cannot have that defect")));
        }
        if case.key == KeyType::Other {
            return Err(wrong("csrprobe cannot make a key of type `other`"));
        }
        if case.requester != Requester::Runner && !request.common_name.starts_with("system:node:") {
            return Err(wrong(
                "a case with a `requester` needs a common name that starts with `system:node:`",
            ));
        }

        let apis = case.apis.as_deref().unwrap_or(&[Api::V1]);
        let template = case.id.get_ref();
        if apis.is_empty() || (apis.len() > 1 && !template.contains("{api}")) {
            return Err(wrong(
                "a case needs one API version, or several and `{api}` in its id",
            ));
        }
        if !is_id(&template.replace("{api}", "v1")) || template.starts_with("matrix/") {
            return Err(wrong(
                "an id is names of lower-case letters, digits, `-` and `.`, joined by `/`, and does not start with `matrix/`",
            ));
        }
        let for_api = |&api: &Api| {
            (
                template.replace("{api}", &api.to_string()),
                Request {
                    api,
                    ..request.clone()
                },
            )
        };
        Ok(apis.iter().map(for_api).collect())
    }
}

/// The names of one axis, each with its value and suite.
struct Axis<'a, T> {
    kind: &'static str,
    names: BTreeMap<&'a str, (&'a T, &'a CaseFile)>,
}

impl<'a, T: PartialEq> Axis<'a, T> {
    fn of(
        kind: &'static str,
        files: &'a [CaseFile],
        table: fn(&Content) -> &BTreeMap<Spanned<String>, T>,
    ) -> Result<Self, SuiteError> {
        let mut names = BTreeMap::<_, (&T, &CaseFile)>::new();
        for file in files {
            for (name, value) in table(&file.content) {
                match names.entry(name.get_ref().as_str()) {
                    Entry::Vacant(free) => drop(free.insert((value, file))),
                    Entry::Occupied(taken) if taken.get().0 == value => {}
                    Entry::Occupied(taken) => {
                        let cause = format!(
                            "{kind} `{name}` is already something else in {}",
                            taken.get().1.name()
                        );
                        return Err(file.error(name.span(), cause));
                    }
                }
            }
        }
        Ok(Self { kind, names })
    }

    fn named(
        &self,
        file: &CaseFile,
        name: &str,
        span: Range<usize>,
    ) -> Result<(&'a str, &'a T), SuiteError> {
        match self.names.get_key_value(name) {
            Some((name, (value, _))) => Ok((name, value)),
            None => Err(file.error(
                span,
                words::unknown(self.kind, name, self.names.keys().copied()),
            )),
        }
    }

    fn chosen(
        &self,
        file: &CaseFile,
        list: Option<&[Spanned<String>]>,
    ) -> Result<BTreeMap<&'a str, &'a T>, SuiteError> {
        let mut chosen = BTreeMap::new();
        if list.is_none_or(|list| list.iter().any(|name| name.get_ref() == "*")) {
            let largest = file.content.suite.max(Suite::Standard);
            let in_suite = self.names.iter().filter(|(_, (_, home))| {
                home.content.suite <= largest && home.content.profile.is_none()
            });
            chosen.extend(in_suite.map(|(name, (value, _))| (*name, *value)));
        }
        for name in list
            .into_iter()
            .flatten()
            .filter(|name| name.get_ref() != "*")
        {
            chosen.extend([self.named(file, name.get_ref(), name.span())?]);
        }
        Ok(chosen)
    }
}

struct Product<'a> {
    apis: Vec<Api>,
    signers: BTreeMap<&'a str, &'a String>,
    usages: BTreeMap<&'a str, &'a Vec<String>>,
    subjects: BTreeMap<&'a str, &'a Subject>,
}

impl Product<'_> {
    fn cells(&self) -> usize {
        [self.signers.len(), self.usages.len(), self.subjects.len()]
            .into_iter()
            .fold(self.apis.len(), usize::saturating_mul)
    }

    /// The text that the expanded requests would hold.
    fn bytes(&self) -> usize {
        fn mean(sizes: impl ExactSizeIterator<Item = usize>) -> usize {
            let count = sizes.len().max(1);
            sizes.sum::<usize>() / count
        }
        let held = |text: &String| text.len() + size_of::<String>();
        let subject = |subject: &&Subject| {
            let names = subject
                .organizations
                .iter()
                .chain([&subject.common_name])
                .map(|name| &name.0);
            names
                .chain(subject.sans.iter().map(|san| &san.0))
                .map(held)
                .sum()
        };
        let each = mean(self.signers.values().map(|signer| signer.len()))
            + mean(
                self.usages
                    .values()
                    .map(|usages| usages.iter().map(held).sum()),
            )
            + mean(self.subjects.values().map(subject));
        self.cells().saturating_mul(each)
    }

    fn add_to(&self, cases: &mut Expanded, file: &CaseFile, names: &Names) {
        let suite = file.content.suite;
        for &api in &self.apis {
            for (signer_name, signer) in &self.signers {
                for (usages_name, usages) in &self.usages {
                    for (subject_name, subject) in &self.subjects {
                        let homes = [
                            names.signers.names[signer_name].1,
                            names.usages.names[usages_name].1,
                            names.subjects.names[subject_name].1,
                        ];
                        let revision = homes
                            .map(CaseFile::revision)
                            .into_iter()
                            .fold(file.revision(), u32::max);
                        let id = format!("matrix/{api}/{signer_name}/{usages_name}/{subject_name}");
                        let new = || {
                            (
                                Arc::new(request_of(api, signer, usages, subject)),
                                suite,
                                revision,
                            )
                        };
                        let (_, smallest, first) = cases.entry(id).or_insert_with(new);
                        (*smallest, *first) = (suite, revision).min((*smallest, *first));
                    }
                }
            }
        }
    }
}

fn request_of(api: Api, signer: &str, usages: &[String], subject: &Subject) -> Request {
    Request {
        common_name: subject.common_name.0.clone(),
        organizations: subject
            .organizations
            .iter()
            .map(|name| name.0.clone())
            .collect(),
        sans: subject.sans.iter().map(|san| san.0.clone()).collect(),
        ..Request::new(api, signer, usages)
    }
}

fn lifetime_of(value: &toml::Value) -> Result<Option<i64>, String> {
    if value.as_str() == Some("none") {
        return Ok(None);
    }
    let Seconds(seconds) = Seconds::from_value(value)?;
    i32::try_from(seconds).map_err(|_| "the API cannot hold a lifetime of over 68 years")?;
    Ok(Some(seconds))
}
