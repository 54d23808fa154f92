//! Exec credential plugins: when one runs, what it is told, and what is made of its answer.
//!
//! kube runs a plugin three times for each client, goes on as anonymous if it returns no
//! credentials, and puts a failing plugin's output in its error. A plugin's stdout and arguments may
//! hold secrets, so no message here shows either.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use kube::config::{ExecAuthCluster, ExecConfig, ExecInteractiveMode as Mode};
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use super::credentials::{Credentials, Secrets};
use super::entry::Entry;
use super::environment::Environment;
use super::error::{PluginError, Problem, SendError};
use super::tls;
use super::yaml;
use crate::input::{self, InputError};
use crate::model::words::one_line;

const V1: &str = "client.authentication.k8s.io/v1";
const V1BETA1: &str = "client.authentication.k8s.io/v1beta1";
/// How long a failure is reported again before the plugin gets another try.
const RETRY_AFTER: Duration = Duration::from_secs(10);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// A plugin and its latest run, which all requests share.
pub(super) struct Plugin {
    exec: ExecConfig,
    program: PathBuf,
    /// The process's environment, with the kubeconfig's `env` and `KUBERNETES_EXEC_INFO` added.
    environment: Environment,
    interactive: bool,
    secrets: Secrets,
    latest: tokio::sync::Mutex<Option<Run>>,
}

struct Run {
    answer: Result<Arc<Credentials>, Arc<PluginError>>,
    ended: Instant,
    renewal: Option<Timestamp>,
    /// Whether it replaced an answer that the server never accepted.
    is_second_try: bool,
}

impl Plugin {
    pub(super) fn new(
        exec: ExecConfig,
        user: &Entry,
        cluster: &ExecAuthCluster,
        environment: &Environment,
        secrets: &Secrets,
    ) -> Result<Arc<Self>, Problem> {
        let program = match exec.command.as_deref().ok_or(Problem::NoExecCommand)? {
            path if path.contains(std::path::is_separator) => user.path("exec command", path)?,
            name => name.into(),
        };
        let version = exec.api_version.as_deref().unwrap_or_default();
        let interactive = match (version, &exec.interactive_mode) {
            (V1, None) => return Err(Problem::NoInteractiveMode),
            (V1 | V1BETA1, mode) => environment.terminal && *mode != Some(Mode::Never),
            _ => return Err(Problem::UnsupportedExecVersion(version.to_owned())),
        };
        let mut spec = json!({"interactive": interactive});
        if exec.provide_cluster_info {
            spec["cluster"] = json!(cluster);
        }
        let info = json!({"kind": "ExecCredential", "apiVersion": version, "spec": spec});

        let found = which::which_in(&program, environment.get("PATH"), ".");
        let mut environment = environment.clone();
        for variable in exec.env.iter().flatten() {
            let name = variable.get("name").ok_or(Problem::UnnamedExecVariable)?;
            environment.set(name, variable.get("value").map_or("", String::as_str));
        }
        environment.set("KUBERNETES_EXEC_INFO", &info.to_string());
        Ok(Arc::new(Self {
            exec,
            // `which` also finds the `.cmd` files that cloud tools install on Windows.
            program: found.unwrap_or(program),
            environment,
            interactive,
            secrets: secrets.clone(),
            latest: Default::default(),
        }))
    }

    /// The last answer, or a new one if that has expired or was refused.
    pub(super) async fn credentials(self: &Arc<Self>) -> Result<Arc<Credentials>, SendError> {
        let plugin = self.clone();
        // A request that gives up must not end a login that a person is halfway through.
        let answer = tokio::spawn(async move {
            let mut latest = plugin.latest.lock().await;
            let run = match latest.take() {
                Some(run) if !run.is_due() => run,
                last => {
                    plugin
                        .run(last.is_some_and(|run| run.was_never_accepted()))
                        .await
                }
            };
            latest.insert(run).answer.clone()
        });
        let answer = answer.await;
        let answer = answer.unwrap_or_else(|error| Err(PluginError::Stopped(error).into()));
        answer.map_err(|source| SendError::Plugin {
            command: self.printable_command(),
            source,
        })
    }

    /// Someone may have written the arguments, and so a secret, into `command`.
    fn printable_command(&self) -> String {
        let command = self.exec.command.as_deref().unwrap_or_default();
        match command.split_once(char::is_whitespace) {
            Some((first_word, _)) if !self.program.exists() => format!("{first_word} ..."),
            _ => command.to_owned(),
        }
    }

    async fn run(&self, is_second_try: bool) -> Run {
        let deadline = self.environment.plugin_deadline;
        let answer = tokio::time::timeout(deadline, self.ask()).await;
        let (answer, expires) = match answer.unwrap_or(Err(PluginError::TimedOut(deadline))) {
            Ok((credentials, expires)) => (Ok(credentials), expires),
            Err(error) => (Err(Arc::new(error)), None),
        };
        Run {
            answer,
            ended: Instant::now(),
            renewal: expires.and_then(renewal),
            is_second_try,
        }
    }

    /// Runs the plugin once, and returns its credentials and their expiry.
    async fn ask(&self) -> Result<(Arc<Credentials>, Option<Timestamp>), PluginError> {
        let output = output(self.start()?).await?;
        let answer = serde_json::from_str(&output).or_else(|_| yaml::parse(&output, "stdout"));
        let answer = answer.or(Err(PluginError::NotAnExecCredential))?;
        let answer: ExecCredential = answer.ok_or(PluginError::NoOutput)?;
        if answer.api_version != self.exec.api_version {
            let asked = self.exec.api_version.clone().unwrap_or_default();
            return Err(PluginError::WrongVersion(asked));
        }
        let status = answer.status.unwrap_or_default();
        let non_empty = |text: Option<String>| text.filter(|text| !text.is_empty());

        let token = non_empty(status.token).map(|token| self.secrets.bearer(&token));
        let token = token.transpose()?;
        let chain = non_empty(status.client_certificate_data);
        let certificate = match (chain, non_empty(status.client_key_data)) {
            (Some(chain), Some(key)) => {
                Some(tls::certificate_from_pem(chain.as_ref(), key.as_ref())?)
            }
            (None, None) if token.is_some() => None,
            (None, None) => return Err(PluginError::NoCredentials),
            _ => return Err(PluginError::HalfAKeyPair),
        };
        let expires = non_empty(status.expiration_timestamp).map(|time| time.parse());
        let expires = expires.transpose().or(Err(PluginError::BadExpiry))?;
        Ok((Credentials::new(token, certificate), expires))
    }

    fn start(&self) -> Result<Child, PluginError> {
        if self.exec.interactive_mode == Some(Mode::Always) && !self.interactive {
            return Err(PluginError::NoTerminal);
        }
        let stdin = if self.interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        };
        let child = Command::new(&self.program)
            .args(self.exec.args.iter().flatten())
            .env_clear()
            .envs(&self.environment.variables)
            .stdin(stdin)
            // As with kubectl, in every mode: kubelogin prints its device code there.
            .stderr(Stdio::inherit())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn();
        child.map_err(|error| match (error.kind(), &self.exec.install_hint) {
            (ErrorKind::NotFound, Some(hint)) => PluginError::NotFoundWithHint(one_line(hint)),
            (ErrorKind::NotFound, None) => PluginError::NotFound,
            _ => PluginError::Start(error),
        })
    }
}

impl Run {
    /// Whether the plugin must run again before the next request.
    fn is_due(&self) -> bool {
        let may_retry = self.ended.elapsed() > RETRY_AFTER;
        match &self.answer {
            Err(_) => may_retry,
            Ok(_) if self.renewal.is_some_and(|time| time <= Timestamp::now()) => true,
            // A plugin whose every answer is refused must not run for every request.
            Ok(_) if self.is_second_try && self.was_never_accepted() => may_retry,
            Ok(credentials) => credentials.refused.get().is_some(),
        }
    }

    fn was_never_accepted(&self) -> bool {
        let answer = self.answer.as_ref();
        answer.is_ok_and(|credentials| {
            credentials.refused.get().is_some() && credentials.accepted.get().is_none()
        })
    }
}

async fn output(mut child: Child) -> Result<String, PluginError> {
    let mut bytes = Vec::new();
    let stdout = child.stdout.take().expect("stdout is piped");
    let read = stdout
        .take(MAX_OUTPUT_BYTES + 1)
        .read_to_end(&mut bytes)
        .await;
    read.map_err(|cause| {
        PluginError::Read(InputError::Unreadable {
            name: "stdout".into(),
            cause,
        })
    })?;
    let text = match input::read_text_from(&bytes[..], "stdout", MAX_OUTPUT_BYTES) {
        Err(InputError::NotText { .. }) => return Err(PluginError::NotText),
        text => text.map_err(PluginError::Read)?,
    };
    match child.wait().await {
        Ok(status) if status.success() => Ok(text),
        Ok(status) => Err(PluginError::Exited(status)),
        Err(error) => Err(PluginError::Wait(error)),
    }
}

/// When to replace an answer: a little before it expires, so that it does not expire on its way.
///
/// An answer that has already expired when it arrives means that a clock is wrong. Running the
/// plugin again would not help, so that answer is used until the server refuses it.
fn renewal(expires: Timestamp) -> Option<Timestamp> {
    let left = expires.duration_since(Timestamp::now());
    left.is_positive()
        .then(|| expires - (left / 10).min(SignedDuration::from_secs(10)))
}

/// A plugin's answer. kube does not export its type for this.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecCredential {
    api_version: Option<String>,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}
