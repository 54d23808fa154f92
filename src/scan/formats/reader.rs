//! What the reader of one file format does, and the steps that readers share.

use std::path::Path;

use crate::scan::bare::Bare;
use crate::scan::embedded::{self, Context};
use crate::scan::error::ParseError;
use crate::scan::found::FoundRequest;
use crate::scan::text::{FileText, pattern};
use crate::scan::{bundles_and_pods, mentions};

/// Finds the requests in files of one format.
pub(crate) trait Reader {
    /// Whether a file of this name is in the format.
    fn accepts(&self, name: &FileName) -> bool;

    /// Whether such a file could be an audit log. One that is gets streamed, and is not passed to
    /// [`Self::read`].
    fn may_be_audit_log(&self) -> bool {
        false
    }

    fn read(&self, file: &InputFile) -> Result<Contents, ParseError>;
}

/// A file's name, as readers compare it.
pub(crate) struct FileName<'a> {
    pub(super) path: &'a Path,
    /// The last part of the path, in lower case and without `.gz`.
    pub(super) base: String,
}

/// A file to read.
pub(crate) struct InputFile<'a> {
    pub(crate) path: &'a Path,
    /// What results and errors call it.
    pub(crate) name: &'a str,
    pub(crate) text: &'a str,
    /// The user named the file itself, and not just a folder above it.
    pub(crate) is_named: bool,
    pub(crate) bare: Option<&'a Bare>,
}

/// What a reader found in a file.
pub(crate) struct Contents {
    pub(crate) requests: Vec<FoundRequest>,
    /// kubectl would be given the file as it stands.
    pub(crate) is_manifest: bool,
}

/// What the text around a file's manifests is, which decides what else counts as a use of the API.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Surroundings {
    /// A programming language. Any use of the API counts.
    SourceCode,
    /// It may hold commands. One that names v1beta1 counts.
    Commands,
    /// Data or prose, where a mere mention does not count.
    Data,
}

impl<'a> FileName<'a> {
    pub(super) fn of(path: &'a Path) -> Self {
        let name = path.file_name().unwrap_or_default();
        let name = name.to_string_lossy().to_lowercase();
        let base = name.strip_suffix(".gz").unwrap_or(&name).to_owned();
        Self { path, base }
    }

    pub(super) fn has_extension(&self, extensions: &[&str]) -> bool {
        let parts = self.base.rsplit_once('.');
        parts.is_some_and(|(_, extension)| extensions.contains(&extension))
    }
}

impl InputFile<'_> {
    /// The text with `\n` for every line ending, and without the byte order marks that joining
    /// files with `cat` leaves inside it.
    pub(super) fn normalized(&self) -> String {
        let text = self.text.replace("\r\n", "\n").replace('\r', "\n");
        text.replace("\n\u{feff}", "\n")
    }

    /// A reader's last step. It searches the lines that no request accounts for yet, first for
    /// embedded manifests and then for other uses of the API. `script` is the text of a script that
    /// fills in the file's placeholders.
    pub(super) fn search_rest(
        &self,
        mut text: FileText,
        mut surroundings: Surroundings,
        script: Option<&str>,
    ) -> Contents {
        if self.text.starts_with("#!") && pattern!(r"\A.*(python|node|ruby)").is_match(self.text) {
            surroundings = Surroundings::SourceCode;
        }
        let stem = self.path.file_stem().unwrap_or_default();
        let context = Context {
            is_source: surroundings == Surroundings::SourceCode,
            is_kustomization: stem.eq_ignore_ascii_case("kustomization"),
            script,
        };
        embedded::read(&mut text, &context);
        bundles_and_pods::find_unparsed(&mut text);
        mentions::of_objects(&mut text);
        match surroundings {
            Surroundings::SourceCode => mentions::in_source(&mut text),
            Surroundings::Commands => mentions::in_commands(&mut text),
            Surroundings::Data => {}
        }
        text.requests.sort_by_key(|found| found.line);
        Contents {
            requests: text.requests,
            is_manifest: false,
        }
    }
}
