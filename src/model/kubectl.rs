//! The kubectl commands that are printed for people to paste.

use std::path::PathBuf;

use super::words::quoted;

/// The start of a kubectl command that acts on one cluster. It always names the cluster, because
/// another one may be current in the terminal where the command is pasted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Kubectl(String);

impl Kubectl {
    /// For a context in these kubeconfig files.
    pub(crate) fn of(files: &[PathBuf], context: &str) -> Self {
        let joint = if context.starts_with('-') { '=' } else { ' ' };
        let context = format!("--context{joint}{}", quoted(context));
        let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
        let list = quoted(&files.join(if cfg!(windows) { ";" } else { ":" }));
        match files.len() {
            0 => Self::default(),
            1 => Self(format!("kubectl --kubeconfig {list} {context}")),
            // The flag takes only one file.
            _ => Self(format!("KUBECONFIG={list} kubectl {context}")),
        }
    }

    pub(crate) fn command(&self, arguments: &str) -> String {
        format!("{} {arguments}", self.0)
    }
}

/// For a cluster whose context is not known, such as that of a stored report. The command fails
/// until its reader has filled the context in.
impl Default for Kubectl {
    fn default() -> Self {
        Self("kubectl --context YOUR-CONTEXT".to_owned())
    }
}
