//! `spec.trustBundle` of a ClusterTrustBundle.

use std::collections::HashSet;

use super::chain::{Role, Wanted, parse_all, verify};
use crate::model::Defect;

/// What an API server would object to.
pub(crate) fn defect(text: &str) -> Option<Defect> {
    let Ok(blocks) = pem::parse_many(text) else {
        return Some(Defect::NotPem);
    };
    let is_plain =
        |block: &pem::Pem| block.tag() == "CERTIFICATE" && block.headers().iter().next().is_none();
    let all: Vec<_> = blocks
        .iter()
        .map(|block| block.contents().to_vec())
        .collect();
    let parsed = parse_all(&all);
    if all.is_empty() {
        Some(Defect::Empty)
    } else if !blocks.iter().all(is_plain) {
        Some(Defect::PemLabel)
    } else if parsed.len() < all.len() {
        Some(Defect::NotPem)
    } else if parsed.iter().any(|anchor| !anchor.is_ca()) {
        Some(Defect::NotCa)
    } else if HashSet::<_>::from_iter(&all).len() < all.len() {
        Some(Defect::Duplicate)
    } else {
        None
    }
}

/// When the last of `anchors` expires, in seconds since the epoch.
pub(crate) fn expires(anchors: &[Vec<u8>]) -> Option<i64> {
    let all = parse_all(anchors).into_iter();
    all.map(|anchor| anchor.validity().not_after.timestamp())
        .max()
}

/// Whether a PEM chain, the leaf first, verifies against `anchors` at that time.
pub(crate) fn vouches_for(anchors: &[Vec<u8>], chain: &[u8], now: i64) -> bool {
    verify(
        &super::certificates_in(chain),
        anchors,
        Wanted {
            now,
            role: Role::Any,
        },
    )
    .is_ok()
}
