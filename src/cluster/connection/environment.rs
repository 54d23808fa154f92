//! The process's variables and terminal, read once and passed around so that tests can replace them.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io::{IsTerminal, stderr, stdin};
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone)]
pub(super) struct Environment {
    pub(super) variables: HashMap<OsString, OsString>,
    /// Whether a person could see a plugin's prompt and answer it.
    pub(super) terminal: bool,
    /// How long an exec plugin may take.
    pub(super) plugin_deadline: Duration,
}

impl Environment {
    pub(super) fn of_process() -> Self {
        let terminal = stdin().is_terminal() && stderr().is_terminal();
        Self {
            variables: std::env::vars_os().collect(),
            terminal,
            // At a terminal, a person may be logging in through a browser.
            plugin_deadline: Duration::from_mins(if terminal { 5 } else { 1 }),
        }
    }

    /// A variable's value. Empty counts as unset, as it does for kubectl.
    pub(super) fn get(&self, name: &str) -> Option<&OsStr> {
        let named = |key: &OsString| key == name || cfg!(windows) && key.eq_ignore_ascii_case(name);
        let (_, value) = self.variables.iter().find(|(key, _)| named(key))?;
        Some(value.as_os_str()).filter(|value| !value.is_empty())
    }

    pub(super) fn text(&self, name: &str) -> Option<String> {
        Some(self.get(name)?.to_string_lossy().into_owned())
    }

    /// A proxy's variable, which may also be written in lower case.
    pub(super) fn either_case(&self, name: &str) -> Option<String> {
        self.text(name).or(self.text(&name.to_ascii_lowercase()))
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value.into());
    }

    /// Where kubectl looks for `.kube/config`, in order.
    pub(super) fn homes(&self) -> Vec<PathBuf> {
        let mut homes = vec![self.get("HOME").map(PathBuf::from)];
        if cfg!(windows) {
            let parts = self.text("HOMEDRIVE").zip(self.text("HOMEPATH"));
            homes.push(parts.map(|(drive, path)| PathBuf::from(drive + &path)));
            homes.push(self.get("USERPROFILE").map(PathBuf::from));
        }
        homes.into_iter().flatten().collect()
    }
}
