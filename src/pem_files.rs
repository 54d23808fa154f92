//! Reads the certificates and kubeconfigs in the folders of `trust --files`.
//!
//! A kubeconfig is only parsed, so its plugin never runs. A key is compared with its certificate and
//! dropped. No parser's error is kept, because it could quote a key.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use crate::input::{self, InputError};
use crate::model::trust::{CertificateFile, Files, KubeconfigFile};
use crate::pki;

const LARGEST_FILE: u64 = 4 << 20;
const MAX_FILES: usize = 10_000;
/// A file with one of these must hold a certificate.
const CERTIFICATE_EXTENSIONS: [&str; 3] = ["crt", "cer", "cert"];
/// In a folder, a file is also opened if it has one of these, or no extension.
const OTHER_EXTENSIONS: [&str; 6] = ["pem", "conf", "config", "kubeconfig", "yaml", "yml"];

#[derive(Debug, thiserror::Error)]
pub(crate) enum FilesError {
    #[error(transparent)]
    Named(#[from] InputError),
    #[error("{0} holds no certificate and no kubeconfig")]
    Nothing(String),
    #[error("{0} has more than {MAX_FILES} files; name the folders that hold the certificates")]
    TooMany(String),
}

pub(crate) fn read(paths: &[PathBuf]) -> Result<Files, FilesError> {
    let (mut files, mut seen) = (Files::default(), HashSet::new());
    for path in paths {
        let (name, mut has_some) = (path.display().to_string(), false);
        if !path.is_dir() {
            has_some = add(&mut files, path, &input::read_text(path, LARGEST_FILE)?);
        }
        let walk = WalkDir::new(path)
            .min_depth(1)
            .follow_links(true)
            .sort_by_file_name();
        for (count, entry) in walk.into_iter().filter_entry(is_in_use).enumerate() {
            if count == MAX_FILES {
                return Err(FilesError::TooMany(name));
            }
            let read = entry
                .map_err(|error| (error.path().unwrap_or(path).to_owned(), error.to_string()))
                .and_then(|entry| {
                    let is_wanted = entry.file_type().is_file()
                        && (entry.path().extension().is_none()
                            || has_extension(entry.path(), &CERTIFICATE_EXTENSIONS)
                            || has_extension(entry.path(), &OTHER_EXTENSIONS));
                    if is_wanted && !seen.insert(entry.path().to_owned()) {
                        return Ok(true);
                    }
                    let text = is_wanted
                        .then(|| input::read_text(entry.path(), LARGEST_FILE))
                        .transpose();
                    let text =
                        text.map_err(|error| (entry.path().to_owned(), error.to_string()))?;
                    Ok(text.is_some_and(|text| add(&mut files, entry.path(), &text)))
                });
            has_some |= read.unwrap_or_else(|(path, error)| {
                files.unread.push((path.display().to_string(), error));
                true
            });
        }
        if !has_some {
            return Err(FilesError::Nothing(name));
        }
    }
    Ok(files)
}

/// Leaves out kubeadm's backups, and the certificates that a kubelet has renewed since.
fn is_in_use(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_superseded = ["kubelet-client-", "kubelet-server-"].iter().any(|start| {
        let current = format!("{start}current.pem");
        name.starts_with(start) && name != current && entry.path().with_file_name(current).exists()
    });
    entry.depth() == 0
        || !(is_superseded
            || name.starts_with("kubeadm-backup-")
            || name.starts_with("kubeadm-upgraded-"))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let found = path.extension().unwrap_or_default();
    extensions
        .iter()
        .any(|known| found.eq_ignore_ascii_case(known))
}

/// Whether the file is one that `trust` reads.
fn add(files: &mut Files, path: &Path, text: &str) -> bool {
    let name = path.display().to_string();
    let is_kubeconfig = text.contains("clusters") && text.contains("contexts");
    let added = if is_kubeconfig {
        kubeconfig(path, text).map(|found| files.kubeconfigs.push(found))
    } else if has_extension(path, &CERTIFICATE_EXTENSIONS)
        || (text.contains("-----BEGIN CERTIFICATE-----") && !has_extension(path, &["yaml", "yml"]))
    {
        let key = input::read_text(&path.with_extension("key"), LARGEST_FILE).unwrap_or_default();
        certificate_file(name.clone(), text, &key).map(|found| files.certificates.push(found))
    } else {
        return false;
    };
    files.unread.extend(added.err().map(|why| (name, why)));
    true
}

/// A key in `pem` itself goes before the one in `key`.
fn certificate_file(path: String, pem: &str, key: &str) -> Result<CertificateFile, String> {
    let certificates = pki::read_bundle(pem)?;
    let fits = |key: &str| {
        // A CA's key may belong to any certificate of its bundle.
        let is_bundle = pki::describe(&certificates[0]).is_some_and(|first| first.is_ca);
        let candidates = &certificates[..if is_bundle { certificates.len() } else { 1 }];
        candidates
            .iter()
            .map(|der| pki::key_fits(der, key.as_bytes()))
            .max()
            .flatten()
    };
    Ok(CertificateFile {
        key_fits: fits(pem).or_else(|| fits(key)),
        path,
        certificates,
    })
}

fn kubeconfig(path: &Path, text: &str) -> Result<KubeconfigFile, String> {
    let config: Value = serde_saphyr::from_str(text).map_err(|error| {
        let place = error
            .location()
            .map(|place| format!(" at line {}", place.line()));
        format!("it is not valid YAML{}", place.unwrap_or_default())
    })?;
    let entry = |kind: &str, name: &Value| {
        let entries = config[format!("{kind}s")]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let named = entries.iter().find(|entry| entry["name"] == *name);
        named
            .or(entries.first().filter(|_| entries.len() == 1))
            .map_or(&Value::Null, |entry| &entry[kind])
    };
    let context = entry("context", &config["current-context"]);
    let (cluster, user) = (
        entry("cluster", &context["cluster"]),
        entry("user", &context["user"]),
    );
    let pem = |entry: &Value, field: &str| -> Result<Option<String>, String> {
        if let Some(encoded) = entry[format!("{field}-data")].as_str() {
            let bytes = BASE64_STANDARD
                .decode(encoded.trim())
                .map_err(|_| format!("its {field}-data is not base64"))?;
            return Ok(Some(String::from_utf8_lossy(&bytes).into_owned()));
        }
        let named = entry[field]
            .as_str()
            .map(|name| path.with_file_name("").join(name));
        // The error would quote the path, and that may be a key that was pasted into the wrong field.
        let read = |named: PathBuf| {
            input::read_text(&named, LARGEST_FILE)
                .map_err(|_| format!("the file in its {field} cannot be read"))
        };
        named.map(read).transpose()
    };

    let server = cluster["server"]
        .as_str()
        .and_then(|server| server.parse::<http::Uri>().ok());
    let host = cluster["tls-server-name"]
        .as_str()
        .or(server.as_ref().and_then(http::Uri::host));
    let name = path.display().to_string();
    let key = pem(user, "client-key").ok().flatten().unwrap_or_default();
    let client =
        pem(user, "client-certificate")?.map(|pem| certificate_file(name.clone(), &pem, &key));
    Ok(KubeconfigFile {
        host: host
            .ok_or("it has no current context with a server")?
            .to_owned(),
        authorities: pem(cluster, "certificate-authority")?
            .map(|pem| pki::certificates_in(pem.as_bytes())),
        client: client.transpose()?,
        path: name,
    })
}
