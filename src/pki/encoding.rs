//! Base64, PEM and DER, read as strictly as an API server reads them.

use base64::Engine;
use base64::engine::{GeneralPurpose, general_purpose};

/// Go's decoder skips line breaks and nothing else, wants the padding, and lets spare bits pass.
pub(crate) fn decode_base64(text: &[u8]) -> Option<Vec<u8>> {
    const GO: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        general_purpose::PAD.with_decode_allow_trailing_bits(true),
    );
    let mut text = text.to_vec();
    text.retain(|byte| !b"\r\n".contains(byte));
    GO.decode(text).ok()
}

/// The first block that Go's `pem.Decode` finds. The `pem` crate takes much that Go does not, such
/// as a block that is indented or all on one line.
pub(crate) fn first_pem_block(bytes: &[u8]) -> Option<pem::Pem> {
    let text = String::from_utf8_lossy(bytes);
    let mut open: Option<(&str, String)> = None;
    for line in text.split('\n') {
        let line = line
            .strip_suffix('\r')
            .unwrap_or(line)
            .trim_end_matches([' ', '\t']);
        let label = |edge| line.strip_prefix(edge)?.strip_suffix("-----");
        if let Some(label) = label("-----BEGIN ") {
            open = Some((label, String::new()));
        } else if line.starts_with("-----END ") {
            if let Some((begun, body)) = open.take()
                && label("-----END ") == Some(begun)
                && let Some(der) = decode_base64(body.replace([' ', '\t'], "").as_bytes())
            {
                return Some(pem::Pem::new(begun, der));
            }
        } else if let Some((_, body)) = &mut open
            && !(body.is_empty() && line.contains(':'))
        {
            body.push_str(line);
        }
    }
    None
}

/// The DER of every `CERTIFICATE` block. Text that is not PEM has none.
pub(crate) fn certificates_in(text: &[u8]) -> Vec<Vec<u8>> {
    let blocks = pem::parse_many(text).unwrap_or_default().into_iter();
    blocks
        .filter(|block| block.tag() == "CERTIFICATE")
        .map(pem::Pem::into_contents)
        .collect()
}

/// The first byte of a DER element of each type.
pub(super) mod tag {
    pub(crate) const BOOLEAN: u8 = 0x01;
    pub(crate) const OCTET_STRING: u8 = 0x04;
    pub(crate) const OID: u8 = 0x06;
    pub(crate) const UTF8_STRING: u8 = 0x0c;
    pub(crate) const NUMERIC_STRING: u8 = 0x12;
    pub(crate) const PRINTABLE_STRING: u8 = 0x13;
    pub(crate) const T61_STRING: u8 = 0x14;
    pub(crate) const IA5_STRING: u8 = 0x16;
    pub(crate) const BMP_STRING: u8 = 0x1e;
    pub(crate) const SEQUENCE: u8 = 0x30;
    pub(crate) const SET: u8 = 0x31;
    /// `[0]`, around a request's attributes and a certificate's version.
    pub(crate) const FIELD_0: u8 = 0xa0;
}

/// One element of DER. Like Go, this takes a length only in its shortest form, and does not ask
/// that a set be sorted.
#[derive(Clone, Copy)]
pub(super) struct Element<'a> {
    pub(super) tag: u8,
    pub(super) contents: &'a [u8],
    /// The whole element, with its tag and length.
    pub(super) der: &'a [u8],
}

impl<'a> Element<'a> {
    /// The element at the start of `der`, and the bytes that follow it.
    pub(super) fn first(der: &'a [u8]) -> Option<(Self, &'a [u8])> {
        const CONTINUES_IN_NEXT_BYTE: u8 = 0x1f;
        let (&[tag, length], rest) = der.split_first_chunk()?;
        if tag & CONTINUES_IN_NEXT_BYTE == CONTINUES_IN_NEXT_BYTE {
            return None;
        }
        let (length, rest) = match length {
            0..=0x7f => (usize::from(length), rest),
            0x81..=0x84 => {
                let (digits, rest) = rest.split_at_checked(usize::from(length - 0x80))?;
                let append = |length: usize, digit: &u8| length << 8 | usize::from(*digit);
                let length = digits.iter().fold(0, append);
                if length < 0x80 || digits[0] == 0 {
                    return None;
                }
                (length, rest)
            }
            _ => return None,
        };
        let (contents, rest) = rest.split_at_checked(length)?;
        let der = &der[..der.len() - rest.len()];
        Some((Self { tag, contents, der }, rest))
    }

    /// The element that takes up all of `der`.
    pub(super) fn only(der: &'a [u8]) -> Option<Self> {
        let (element, rest) = Self::first(der)?;
        rest.is_empty().then_some(element)
    }

    /// The elements inside this one, if it has that tag and all of them can be read.
    pub(super) fn children(self, tag: u8) -> Option<Vec<Self>> {
        if self.tag != tag {
            return None;
        }
        let mut children = Vec::new();
        let mut rest = self.contents;
        while !rest.is_empty() {
            let (child, after) = Self::first(rest)?;
            children.push(child);
            rest = after;
        }
        Some(children)
    }
}
