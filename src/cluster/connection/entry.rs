//! One context, cluster or user of a kubeconfig, and the files that it refers to.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::{ConfigError, Problem, without_controls};
use crate::input::{self, InputError};

pub(super) const MAX_REFERENCED_BYTES: u64 = 4 << 20;

/// An entry stays untyped until it is used. kube refuses a whole file if any entry is damaged,
/// while kubectl checks only those of the chosen context.
pub(super) struct Entry {
    pub(super) fields: Value,
    /// The file and the entry, for messages.
    pub(super) location: String,
    /// Where its relative paths start.
    pub(super) folder: PathBuf,
}

impl Entry {
    pub(super) fn error(&self, problem: Problem) -> ConfigError {
        ConfigError::new(&self.location, problem)
    }

    pub(super) fn read<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        let mut fields = self.fields.clone();
        drop_unset(&mut fields);
        serde_path_to_error::deserialize(fields).map_err(|error| {
            // serde writes `invalid type: string "VALUE", expected KIND`, and VALUE may be a secret.
            let message = match error.inner().to_string().rsplit_once(", expected ") {
                Some((_, kind)) if kind.starts_with("struct") => {
                    format!("{}: expected a mapping", error.path())
                }
                Some((_, kind)) => format!("{}: expected {kind}", error.path()),
                None => error.to_string(),
            };
            Problem::WrongShape(without_controls(message))
        })
    }

    /// Resolves a path against the kubeconfig's folder. Like kubectl and unlike kube, it removes
    /// `..` from the text of the path, without following symbolic links first.
    pub(super) fn path(&self, field: &'static str, path: &str) -> Result<PathBuf, Problem> {
        if is_content(Path::new(path)) {
            return Err(Problem::DataInsteadOfPath { field });
        }
        if Path::new(path).is_absolute() {
            return Ok(path.into());
        }
        let mut cleaned = PathBuf::new();
        for part in self.folder.join(path).components() {
            match part {
                Component::ParentDir => _ = cleaned.pop(),
                part => cleaned.push(part),
            }
        }
        Ok(cleaned)
    }

    /// The PEM text given either as the file `field` or inline as `field-data`. kube refuses
    /// base64 that is wrapped into lines, which kubectl accepts.
    pub(super) fn pem(&self, field: &'static str) -> Result<Option<Vec<u8>>, Problem> {
        let text = |field: &str| self.fields[field].as_str().filter(|text| !text.is_empty());
        match (text(field), text(&format!("{field}-data"))) {
            (None, None) => Ok(None),
            (Some(_), Some(_)) => Err(Problem::BothFileAndData { field }),
            (Some(path), None) => read(&self.path(field, path)?, MAX_REFERENCED_BYTES)
                .map(|text| Some(text.into_bytes()))
                .map_err(|source| Problem::UnreadableFile { field, source }),
            (None, Some(data)) => BASE64_STANDARD
                .decode(data.replace(['\r', '\n'], ""))
                .map(Some)
                .map_err(|_| Problem::NotBase64 { field }),
        }
    }
}

/// For kubectl, null and `""` mean unset. kube takes `token: ""` for a token, and so skips the
/// plugin. Extensions may hold anything, and are read from `fields`.
fn drop_unset(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, value| key != "extensions" && !value.is_null() && value != "");
            fields.values_mut().for_each(drop_unset);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        _ => {}
    }
}

/// A file's text. The error is shared, because the outcome of reading a pipe is remembered.
type FileText = Result<String, Arc<InputError>>;

/// Reads a kubeconfig or a file that it names. A pipe, such as `--kubeconfig <(...)`, can be read
/// only once, so its text is kept for the other contexts that need it.
pub(super) fn read(path: &Path, limit_bytes: u64) -> FileText {
    static PIPES: Mutex<BTreeMap<PathBuf, FileText>> = Mutex::new(BTreeMap::new());
    let read = || {
        let name = without_controls(path.display());
        let text = match input::open(path) {
            Ok(file) => input::read_text_from(file, &name, limit_bytes),
            Err(cause) => Err(InputError::Unreadable { name, cause }),
        };
        text.map_err(Arc::new)
    };
    let may_be_a_pipe = path.metadata().is_ok_and(|found| !found.is_file());
    if !may_be_a_pipe {
        return read();
    }
    let mut pipes = PIPES.lock().unwrap_or_else(PoisonError::into_inner);
    pipes.entry(path.to_owned()).or_insert_with(read).clone()
}

/// Whether a "path" is really a kubeconfig, key or token put in the wrong place. An error about a
/// missing file names the path, which would then print the secret.
pub(super) fn is_content(path: &Path) -> bool {
    // JSON, a bearer JWT, PEM, and the base64 of PEM and of a kubeconfig.
    const STARTS: [&str; 5] = ["{", "eyJ", "-----BEGIN", "LS0tLS1", "YXBpVmVyc2lvbj"];
    let text = path.to_string_lossy();
    let suspect = text.len() > 512
        || text.contains('\n')
        || text.contains(": ")
        || STARTS.iter().any(|start| text.starts_with(start));
    suspect && !path.exists()
}
