//! Finding kubeconfig files, merging them and choosing a context.
//!
//! Unlike kubectl, kube fails if one file in `KUBECONFIG` is missing, and lets an empty
//! `current-context` in an early file hide the real one in a later file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use kube::config::Context;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::entry::{self, Entry, is_content};
use super::environment::Environment;
use super::error::{ConfigError, Problem, without_controls};
use super::yaml;
use crate::input;

const MAX_KUBECONFIG_BYTES: u64 = 16 << 20;
const SERVICE_ACCOUNT_DIR: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The merged files. The first file to define a name, or a current context, wins outright.
#[derive(Default)]
pub(super) struct Kubeconfig {
    files: Vec<String>,
    /// The files that were read, as absolute paths. A pod that uses its service account has none.
    pub(super) paths: Vec<PathBuf>,
    no_break_space: Option<String>,
    current_context: Option<String>,
    pub(super) contexts: BTreeMap<String, Entry>,
    clusters: BTreeMap<String, Entry>,
    users: BTreeMap<String, Entry>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct File {
    kind: Option<String>,
    current_context: Option<String>,
    contexts: Option<Vec<Map<String, Value>>>,
    clusters: Option<Vec<Map<String, Value>>>,
    users: Option<Vec<Map<String, Value>>>,
}

impl Kubeconfig {
    /// With `or_in_cluster`, a pod that has no kubeconfig gets its service account.
    pub(super) fn load(
        named: Option<&Path>,
        environment: &Environment,
        or_in_cluster: bool,
    ) -> Result<Self, ConfigError> {
        let mut merged = Self::default();
        let paths = locate(named, environment)?;
        for path in &paths {
            let name = path.display().to_string();
            let text = entry::read(path, MAX_KUBECONFIG_BYTES).map_err(ConfigError::unreadable)?;
            let space = input::no_break_space(&name, &text);
            merged.no_break_space = space.or(merged.no_break_space);
            let folder = path.parent().unwrap_or(path);
            yaml::parse(&text, &name)
                .and_then(|file| merged.add(file.unwrap_or_default(), name, folder))
                .map_err(|error| merged.with_likely_cause(error))?;
        }
        let absolute = |path: &PathBuf| std::path::absolute(path).unwrap_or_else(|_| path.clone());
        merged.paths = paths.iter().map(absolute).collect();
        if paths.is_empty() {
            let pod = in_cluster(environment).filter(|_| or_in_cluster);
            let file = pod.ok_or_else(|| {
                let home = environment.homes().into_iter().next();
                let path = home.unwrap_or("~".into()).join(".kube").join("config");
                let path = without_controls(path.display());
                ConfigError::new("no kubeconfig", Problem::NoDefaultFile { path })
            })?;
            let folder = environment.get("CSRPROBE_SERVICE_ACCOUNT_DIR");
            let folder = Path::new(folder.unwrap_or(SERVICE_ACCOUNT_DIR.as_ref()));
            merged.add(
                file,
                "no kubeconfig, and no in-cluster access".into(),
                folder,
            )?;
        }
        Ok(merged)
    }

    /// Points out a no-break space. One seldom causes a syntax error: it becomes part of a key or
    /// a name, so that the error is about something that seems to be there and is not found.
    pub(super) fn with_likely_cause(&self, error: ConfigError) -> ConfigError {
        error.with_likely_cause(self.no_break_space.as_deref())
    }

    /// The named context, or else the current one: its name, its entry and its cluster's entry.
    pub(super) fn context<'a>(
        &'a self,
        name: Option<&'a str>,
    ) -> Result<(&'a str, &'a Entry, &'a Entry), ConfigError> {
        let name = name.or(self.current_context.as_deref());
        let Some((name, context)) = name.and_then(|name| self.contexts.get_key_value(name)) else {
            let choices = choices("--context", name.unwrap_or_default(), &self.contexts);
            let choices = choices.unwrap_or("it has no contexts".into());
            let problem = match name {
                Some(name) => Problem::UnknownContext {
                    name: name.to_owned(),
                    choices,
                },
                None => Problem::NoCurrentContext { choices },
            };
            return Err(ConfigError::new(self.files.join(", "), problem));
        };
        let Context { cluster, .. } = context.read().map_err(|problem| context.error(problem))?;
        Ok((
            name,
            context,
            find(context, "cluster", &cluster, &self.clusters)?,
        ))
    }

    pub(super) fn user(&self, context: &Entry) -> Result<Option<&Entry>, ConfigError> {
        match context.fields["user"].as_str().unwrap_or_default() {
            "" => Ok(self.users.get("")),
            name => find(context, "user", name, &self.users).map(Some),
        }
    }

    fn add(&mut self, file: File, file_name: String, folder: &Path) -> Result<(), ConfigError> {
        if !matches!(file.kind.as_deref(), None | Some("" | "Config")) {
            return Err(ConfigError::new(file_name, Problem::WrongKind));
        }
        if self.current_context.is_none() {
            self.current_context = file.current_context.filter(|name| !name.is_empty());
        }
        let folder = std::path::absolute(Path::new(".").join(folder)).unwrap_or(folder.into());
        for (kind, entries, merged) in [
            ("context", file.contexts, &mut self.contexts),
            ("cluster", file.clusters, &mut self.clusters),
            ("user", file.users, &mut self.users),
        ] {
            let mut seen = BTreeSet::new();
            for mut named in entries.into_iter().flatten() {
                let mut take = |key| named.swap_remove(key).filter(|value| !value.is_null());
                let name = match take("name").unwrap_or("".into()) {
                    Value::String(name) => name,
                    Value::Array(_) | Value::Object(_) => String::new(),
                    scalar => scalar.to_string(),
                };
                let entry = Entry {
                    fields: take(kind).unwrap_or(json!({})),
                    location: format!("{file_name}: {kind} {name:?}"),
                    folder: folder.clone(),
                };
                if !seen.insert(name.clone()) {
                    return Err(entry.error(Problem::DefinedTwice));
                }
                merged.entry(name).or_insert(entry);
            }
        }
        self.files.push(file_name);
        Ok(())
    }
}

/// The files to merge, in order. The list is empty if none is named and there is no default file.
fn locate(named: Option<&Path>, environment: &Environment) -> Result<Vec<PathBuf>, ConfigError> {
    // A file that cannot even be looked at is kept, so that reading it says why.
    let present = |path: &PathBuf| path.try_exists().unwrap_or(true);

    match named.filter(|path| !path.as_os_str().is_empty()) {
        Some(path) if is_content(path) => {
            return Err(ConfigError::new(
                "--kubeconfig",
                Problem::ContentInsteadOfKubeconfig,
            ));
        }
        Some(path) => return Ok(vec![path.to_owned()]),
        None => {}
    }
    let Some(variable) = environment.get("KUBECONFIG") else {
        let homes = environment.homes().into_iter();
        let mut defaults = homes.map(|home| home.join(".kube").join("config"));
        return Ok(Vec::from_iter(defaults.find(present)));
    };
    let listed: Vec<_> = std::env::split_paths(variable).collect();
    let found: Vec<_> = listed
        .iter()
        .filter(|path| present(path))
        .cloned()
        .collect();
    let text = variable.to_string_lossy();
    // The list is split at colons, so YAML can be recognised only in the variable as a whole.
    let is_yaml = found.is_empty() && text.contains(": ");
    if is_yaml || listed.iter().any(|path| is_content(path)) {
        return Err(ConfigError::new(
            "KUBECONFIG",
            Problem::ContentInsteadOfKubeconfig,
        ));
    }
    if found.is_empty() {
        let list = without_controls(text);
        return Err(ConfigError::new(
            "KUBECONFIG",
            Problem::NoListedFile { list },
        ));
    }
    Ok(found)
}

/// A pod's service account as a kubeconfig in that account's folder. kube's in-cluster
/// configuration has a fixed folder, so it could not follow `CSRPROBE_SERVICE_ACCOUNT_DIR`.
fn in_cluster(environment: &Environment) -> Option<File> {
    let port = environment.text("KUBERNETES_SERVICE_PORT")?;
    let server = match environment.text("KUBERNETES_SERVICE_HOST")? {
        host if host.contains(':') => format!("https://[{host}]:{port}"),
        host => format!("https://{host}:{port}"),
    };
    let file = json!({
        "current-context": "in-cluster",
        "contexts": [{"name": "in-cluster", "context": {"cluster": "own", "user": "pod"}}],
        "clusters": [{"name": "own", "cluster": {"server": server, "certificate-authority": "ca.crt"}}],
        "users": [{"name": "pod", "user": {"tokenFile": "token"}}],
    });
    serde_json::from_value(file).ok()
}

fn find<'a>(
    context: &Entry,
    kind: &'static str,
    name: &str,
    known: &'a BTreeMap<String, Entry>,
) -> Result<&'a Entry, ConfigError> {
    known.get(name).ok_or_else(|| {
        let choices = choices("it", name, known).unwrap_or(format!("there are no {kind}s"));
        context.error(Problem::UndefinedEntry {
            kind,
            name: name.to_owned(),
            choices,
        })
    })
}

/// A few of the known names, those most like `name` first.
fn choices(subject: &str, name: &str, known: &BTreeMap<String, Entry>) -> Option<String> {
    const SHOWN: usize = 10;
    let mut known: Vec<_> = known.keys().collect();
    known.sort_by_cached_key(|known| match (name.len(), known.len()) {
        (1..256, ..256) => strsim::levenshtein(name, known),
        _ => usize::MAX,
    });
    let shown = Vec::from_iter(known.iter().take(SHOWN).map(|name| format!("{name:?}")));
    let shown = format!("{subject} can be {}", shown.join(", "));
    match known.len() {
        0 => None,
        1..=SHOWN => Some(shown),
        total => Some(format!("{shown} or {} more", total - SHOWN)),
    }
}
