//! Decodes a file as it is read, and tells quickly whether it is worth parsing.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use regex::bytes::Regex;

const GZIP: [u8; 2] = [0x1f, 0x8b];
const PIECE: usize = 64 << 10;
/// How much of each piece is searched again with the next, so that no keyword is split.
const OVERLAP: usize = 32;

/// Undoes gzip and UTF-16.
pub(super) fn decoded<'a>(raw: impl Read + 'a) -> io::Result<impl Read + 'a> {
    let mut raw = BufReader::with_capacity(PIECE, raw);
    let unzipped: Box<dyn Read> = if raw.fill_buf()?.starts_with(&GZIP) {
        Box::new(flate2::bufread::MultiGzDecoder::new(raw))
    } else {
        Box::new(raw)
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(decoder.utf8_passthru(true).strip_bom(true).build(unzipped))
}

/// What a quick search shows that a file holds.
pub(super) enum Content {
    Keyword,
    NoKeyword,
    Binary,
}

/// Searches files for keywords. No reader finds anything in a file that has none of them, and most
/// files in a repository have none, so this saves parsing them.
#[derive(Clone)]
pub(super) struct Prefilter {
    keywords: Regex,
    buffer: Vec<u8>,
}

impl Prefilter {
    pub(super) fn new(with_bare_requests: bool) -> Self {
        let mut keywords = String::from(
            "ertificate_?[sS]igning|ertificates\\.k8s\\.io|ertificates[/.]?[vV]1|ertificates\\(\\)\
             |util/certificate|legacy-unknown|LegacyUnknown",
        );
        if with_bare_requests {
            keywords += "|CERTIFICATE REQUEST-----";
        }
        Self {
            keywords: Regex::new(&keywords).expect("the pattern is valid"),
            buffer: vec![0; PIECE],
        }
    }

    pub(super) fn search(&mut self, raw: impl Read) -> io::Result<Content> {
        let (mut text, mut kept) = (decoded(raw)?, 0);
        loop {
            let end = kept + text.read(&mut self.buffer[kept..])?;
            if end == kept {
                return Ok(Content::NoKeyword);
            } else if memchr::memchr(0, &self.buffer[kept..end]).is_some() {
                return Ok(Content::Binary);
            } else if self.keywords.is_match(&self.buffer[..end]) {
                return Ok(Content::Keyword);
            }
            kept = end.min(OVERLAP);
            self.buffer.copy_within(end - kept..end, 0);
        }
    }
}
