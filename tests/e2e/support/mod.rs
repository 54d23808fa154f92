//! Running the program in a folder of its own, and looking at clusters.

mod api;
mod audit;

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use csrprobe::harness::{LocalBuilder, LocalCluster};
use serde_json::Value;
use tempfile::TempDir;

pub use self::api::{Api, REQUESTS};
pub use self::audit::Audit;

/// The id of an ordinary user's certificate.
pub const USER: &str = "matrix/v1/kube-apiserver-client/client/user";

/// A control plane of the version that tests use unless they say otherwise.
pub fn plane() -> LocalBuilder {
    LocalCluster::builder().version("1.34")
}

/// An empty working folder.
pub struct Desk(TempDir);

/// A command that has ended.
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Desk {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The program with these arguments, split as a shell would. It cannot find the user's kubeconfig.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_csrprobe"));
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(self.0.path());
        command
            .env("KUBECONFIG", self.path("no-kubeconfig"))
            .env_remove("KUBERNETES_SERVICE_HOST")
            .env_remove("CLICOLOR_FORCE");
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs a command on a cluster that, as far as the program knows, is someone else's.
    pub fn run_on(&self, kubeconfig: &Path, arguments: &str) -> Ran {
        self.command(arguments)
            .arg("--kubeconfig")
            .arg(kubeconfig)
            .output()
            .unwrap()
            .into()
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "stdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Asserts that stdout holds `words`, however they are wrapped.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            unwrapped(&self.stdout).contains(words),
            "no `{words}` in:\n{}",
            self.stdout
        );
        self
    }

    /// Asserts that nothing needs attention, and that stdout fits a terminal of 24 by 80.
    #[track_caller]
    pub fn fits_a_healthy_screen(self) -> Self {
        let rows = |line: &str| line.chars().count().div_ceil(80).max(1);
        let rows: usize = self.stdout.lines().map(rows).sum();
        assert!(
            self.stdout.starts_with("Nothing needs attention on ") && rows <= 24,
            "{rows} rows:\n{}",
            self.stdout
        );
        self
    }

    /// The same as `says`, for stderr.
    #[track_caller]
    pub fn complains(self, words: &str) -> Self {
        assert!(
            unwrapped(&self.stderr).contains(words),
            "no `{words}` in:\n{}",
            self.stderr
        );
        self
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

pub fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// One result of a report.
#[track_caller]
pub fn result<'a>(report: &'a Value, id: &str) -> &'a Value {
    let found = results(report).iter().find(|result| result["id"] == id);
    found.unwrap_or_else(|| panic!("the report has no {id}"))
}

pub fn results(report: &Value) -> &[Value] {
    report["results"].as_array().unwrap()
}

/// Waits for `look` to find something.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(180);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Runs each kubectl command in `text` as a reader would paste it, in a terminal where no cluster or
/// another one is current. It returns their number.
#[track_caller]
pub fn paste(text: &str) -> usize {
    let desk = Desk::new();
    let is_command = |line: &&str| line.starts_with("kubectl --") || line.starts_with("printf %s");
    let commands: Vec<_> = text.lines().map(str::trim).filter(is_command).collect();
    for command in &commands {
        let mut shell = Command::new("bash");
        shell
            .args(["-c", command])
            .env("KUBECONFIG", desk.path("another"));
        let output = shell
            .env("KUBECACHEDIR", desk.path("cache"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{command}\n{output:?}");
    }
    commands.len()
}
