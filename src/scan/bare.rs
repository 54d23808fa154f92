//! A PEM request in a file of its own.

use super::error::{ParseError, ParseErrorKind};
use super::found::{Form, FoundRequest};
use super::object;
use crate::model::Api;

/// The fields of `spec` that a bare PEM request lacks. They come from flags.
#[derive(Clone, Debug)]
pub(crate) struct Bare {
    pub(crate) api: Api,
    pub(crate) signer: String,
    pub(crate) usages: Vec<String>,
    pub(crate) lifetime_seconds: Option<i64>,
}

/// The line of the first PEM block.
pub(super) fn pem_line(text: &str) -> Option<usize> {
    let begin = text
        .lines()
        .position(|line| line.starts_with("-----BEGIN "));
    begin.map(|index| index + 1)
}

pub(super) fn read(
    file: &str,
    text: &str,
    line: usize,
    bare: Option<&Bare>,
) -> Result<FoundRequest, ParseError> {
    if !text.contains("CERTIFICATE REQUEST-----") {
        let kind = if text.contains("PRIVATE KEY") {
            ParseErrorKind::PrivateKey
        } else {
            ParseErrorKind::OtherPem
        };
        return Err(ParseError::new(line, kind));
    }
    let bare = bare.ok_or(ParseError::new(line, ParseErrorKind::NoSigner))?;
    let mut found = FoundRequest::new(file, line, Form::Bare);
    found.request.api = bare.api;
    found.request.lifetime_seconds = bare.lifetime_seconds;
    object::set_signer(&mut found, line, &bare.signer);
    object::set_usages(
        &mut found,
        bare.usages.iter().map(|usage| (line, usage.as_str())),
    );
    object::read_bytes(&mut found, line, text.as_bytes());
    Ok(found)
}
