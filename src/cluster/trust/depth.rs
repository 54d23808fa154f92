//! Which objects are looked at, and how closely.

/// How far to look.
#[derive(Clone, Copy)]
pub(crate) struct Depth<'a> {
    /// Make TLS handshakes with kubelets and webhooks.
    pub(crate) connect: bool,
    /// Only these objects, such as `node/a`. If there are none, all.
    pub(crate) objects: &'a [String],
}

impl Depth<'_> {
    pub(super) fn covers_some(&self, kind: impl std::fmt::Display) -> bool {
        self.objects.is_empty()
            || self
                .objects
                .iter()
                .any(|object| object.starts_with(&format!("{kind}/")))
    }

    pub(super) fn covers(&self, kind: impl std::fmt::Display, name: &str) -> bool {
        self.objects.is_empty() || self.objects.contains(&format!("{kind}/{name}"))
    }
}
