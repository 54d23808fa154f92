//! Source code, which is searched for manifests in strings and for calls to the API.

use super::reader::{Contents, FileName, InputFile, Reader, Surroundings};
use crate::scan::error::ParseError;
use crate::scan::text::FileText;

pub(super) struct SourceCode;

impl Reader for SourceCode {
    fn accepts(&self, name: &FileName) -> bool {
        name.has_extension(&[
            "go",
            "py",
            "java",
            "kt",
            "scala",
            "groovy",
            "js",
            "mjs",
            "cjs",
            "jsx",
            "ts",
            "tsx",
            "cs",
            "rs",
            "rb",
            "php",
            "cue",
            "jsonnet",
            "libsonnet",
        ])
    }

    fn read(&self, file: &InputFile) -> Result<Contents, ParseError> {
        let whole = file.normalized();
        let text = FileText::new(file.name, &whole, &whole);
        Ok(file.search_rest(text, Surroundings::SourceCode, None))
    }
}
