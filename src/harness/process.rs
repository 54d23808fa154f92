//! Child processes and folders that never outlive this process, even if it is killed.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::error::{Context, Error};
use super::launcher::{Observer, POLL};

/// Runs a command to its end and returns its stdout and stderr, interleaved.
pub(super) fn run(command: &mut Command, observer: &Observer) -> Result<String, Error> {
    let folder = Folder::new()?;
    let group = Group::new()?;
    let mut process = group.spawn(command, &folder.path().join("output"))?;
    loop {
        match process
            .child
            .try_wait()
            .cannot(format!("wait for {}", process.name))?
        {
            Some(status) if status.success() => return Ok(process.output()),
            Some(_) => process.check_running()?,
            None => observer.pause()?,
        }
    }
}

/// A shell that cleans up if this process dies. Dropping it disarms it.
///
/// The shell reads from a pipe that only this process can write to, so the read ends when the
/// process does, whichever thread started it. It has a process group of its own, out of reach
/// of a terminal's Ctrl-C. Outside Unix it does nothing.
pub(super) struct Watchdog(Option<Child>);

impl Watchdog {
    /// `cleanup` is a shell command, in which `args` are `"$1"`, `"$2"` and so on.
    pub(super) fn arm(cleanup: &str, args: &[&OsStr]) -> Result<Self, Error> {
        if !cfg!(unix) {
            return Ok(Self(None));
        }
        let script = format!("trap '' HUP INT QUIT TERM; read -r line; {cleanup}");
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &script, "csrprobe-watchdog"]).args(args);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        os::join_group(&mut shell, 0);
        Ok(Self(Some(shell.spawn().cannot("start /bin/sh")?)))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some(shell) = &mut self.0 {
            kill(shell);
        }
    }
}

/// A temporary folder that only this user can enter.
pub(super) struct Folder {
    dir: TempDir,
    sweeper: Option<Watchdog>,
}

impl Folder {
    pub(super) fn new() -> Result<Self, Error> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let dir = builder
            .prefix("csrprobe-")
            .tempdir()
            .cannot("create a temporary folder")?;
        // Programs that write here are being killed at the same moment, hence the second pass.
        let sweep = r#"rm -rf -- "$1"; sleep 1; rm -rf -- "$1""#;
        let sweeper = Watchdog::arm(sweep, &[dir.path().as_os_str()])?;
        Ok(Self {
            dir,
            sweeper: Some(sweeper),
        })
    }

    pub(super) fn path(&self) -> &Path {
        self.dir.path()
    }

    /// Leaves the folder in place for good.
    pub(super) fn keep(&mut self) {
        self.sweeper = None;
        self.dir.disable_cleanup(true);
    }

    /// Writes a file that only this user can read.
    pub(super) fn write(&self, name: &str, text: &str) -> Result<PathBuf, Error> {
        let path = self.path().join(name);
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create(true).truncate(true).open(&path);
        file.and_then(|mut file| io::Write::write_all(&mut file, text.as_bytes()))
            .cannot(format!("write {}", path.display()))?;
        Ok(path)
    }
}

/// A process group, killed whole when it is dropped or this process dies.
///
/// Its leader is a watchdog, which keeps the group's id from being reused.
pub(super) struct Group(Watchdog);

impl Group {
    pub(super) fn new() -> Result<Self, Error> {
        Watchdog::arm("kill -s KILL 0", &[]).map(Self)
    }

    /// Starts a member whose output is appended to `log`.
    pub(super) fn spawn(&self, command: &mut Command, log: &Path) -> Result<Process, Error> {
        let path = PathBuf::from(command.get_program());
        let writing = format!("write {}", log.display());
        let output = File::options()
            .create(true)
            .append(true)
            .open(log)
            .cannot(&writing)?;
        command
            .stdin(Stdio::null())
            .stdout(output.try_clone().cannot(&writing)?)
            .stderr(output);
        if let Some(leader) = &self.0.0 {
            os::join_group(command, leader.id());
        }
        let child = spawn_when_free(command).cannot(format!("start {}", path.display()))?;
        let name = path.file_stem().unwrap_or_default();
        let name = name.to_string_lossy().into();
        Ok(Process {
            name,
            child,
            log: log.into(),
        })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = &self.0.0 {
            os::kill_group(leader);
        }
    }
}

/// A running program, killed when it is dropped.
pub(super) struct Process {
    pub(super) name: String,
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Fails with the end of the log if the program has ended.
    pub(super) fn check_running(&mut self) -> Result<(), Error> {
        match self
            .child
            .try_wait()
            .cannot(format!("wait for {}", self.name))?
        {
            None => Ok(()),
            Some(status) => Err(Error::Exited {
                program: self.name.clone(),
                status,
                log: self.log_end(),
            }),
        }
    }

    /// Freezes the program with SIGSTOP, or lets it go on.
    pub(super) fn set_paused(&mut self, paused: bool) -> Result<(), Error> {
        self.check_running()?;
        os::set_paused(&self.child, paused).cannot(format!("signal {}", self.name))
    }

    pub(super) fn log_end(&self) -> String {
        log_end(&self.output())
    }

    fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        kill(&mut self.child);
    }
}

fn kill(child: &mut Child) {
    if child.kill().is_ok() {
        let _ = child.wait();
    }
}

/// Retries while the program's file is busy. If one thread has just written the file and another
/// has forked meanwhile, the forked child holds it open until it calls exec.
fn spawn_when_free(command: &mut Command) -> io::Result<Child> {
    for _ in 0..200 {
        match command.spawn() {
            Err(error) if error.kind() == ErrorKind::ExecutableFileBusy => std::thread::sleep(POLL),
            result => return result,
        }
    }
    command.spawn()
}

/// The last ten lines of a log, indented. A usage text or a stack trace often follows the real
/// error, so the first and last error lines from further up are shown before them.
fn log_end(log: &str) -> String {
    let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(10));
    let is_fatal = |line: &&&str| {
        let starts = [
            "ERROR:",
            "Error:",
            "error:",
            "error execution",
            "panic:",
            "F0",
            "F1",
        ];
        starts.iter().any(|start| line.starts_with(start))
    };
    let mut fatal = earlier.iter().filter(is_fatal);
    let earlier_errors = [fatal.next(), fatal.next_back()];
    let earlier_errors = earlier_errors
        .into_iter()
        .flatten()
        .flat_map(|line| [line, &"..."]);
    let shown = earlier_errors
        .chain(last)
        .map(|line| format!("    {line:.500}"));
    shown.collect::<Vec<_>>().join("\n")
}

#[cfg(unix)]
mod os {
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command};

    use rustix::process::{Pid, Signal, kill_process, kill_process_group};

    /// Group 0 is a new one.
    pub(super) fn join_group(command: &mut Command, group: u32) {
        command.process_group(group.cast_signed());
    }

    pub(super) fn kill_group(leader: &Child) {
        let _ = kill_process_group(Pid::from_child(leader), Signal::KILL);
    }

    pub(super) fn set_paused(child: &Child, paused: bool) -> std::io::Result<()> {
        let signal = if paused { Signal::STOP } else { Signal::CONT };
        Ok(kill_process(Pid::from_child(child), signal)?)
    }
}

#[cfg(not(unix))]
mod os {
    use std::process::{Child, Command};

    pub(super) fn join_group(_: &mut Command, _: u32) {}

    pub(super) fn kill_group(_: &Child) {}

    pub(super) fn set_paused(_: &Child, _: bool) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}
