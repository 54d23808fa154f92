//! Ctrl-C, SIGTERM and SIGHUP. The first asks for an orderly end; the second leaves at once.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use futures::{Stream, StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::failure::Failure;
use super::output::note;

const HANGUP: u8 = 129;

static EXIT_CODE: OnceLock<u8> = OnceLock::new();
/// The commands that would clean up after the runs now in progress.
static CLEANUPS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Takes over the signals. The token fires at the first.
pub(super) fn listen() -> Result<CancellationToken, Failure> {
    let mut codes = signals()
        .map_err(|error| Failure::untested(format!("cannot listen for signals: {error}")))?;
    let token = CancellationToken::new();
    let interrupt = token.clone();
    tokio::spawn(async move {
        EXIT_CODE.set(codes.next().await.unwrap_or(130)).ok();
        interrupt.cancel();
        note("Interrupted: cleaning up. Interrupt again to leave at once.");
        // A terminal that closes may send SIGHUP twice. That must not cut the cleanup short.
        let mut codes = codes.filter(|code| std::future::ready(*code != HANGUP));
        let code = codes.next().await.unwrap_or(130);
        for command in cleanups().iter() {
            note(&format!(
                "Requests may be left behind. To remove them: {command}"
            ));
        }
        std::process::exit(code.into());
    });
    Ok(token)
}

/// The exit code that a signal calls for, if one came.
pub(super) fn exit_code() -> Option<u8> {
    EXIT_CODE.get().copied()
}

/// Does `work`, and prints `cleanup` if a second signal cuts it short.
pub(super) async fn guarded<T>(cleanup: Option<&str>, work: impl Future<Output = T>) -> T {
    cleanups().extend(cleanup.map(str::to_owned));
    let done = work.await;
    cleanups().retain(|command| Some(command.as_str()) != cleanup);
    done
}

fn cleanups() -> MutexGuard<'static, BTreeSet<String>> {
    CLEANUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The exit code that each signal calls for, as they come.
#[cfg(unix)]
fn signals() -> std::io::Result<impl Stream<Item = u8> + Unpin> {
    use rustix::process::Signal;
    let listen = |signal: Signal| tokio::signal::unix::signal(signal.as_raw().into());
    // Caught only so that a file size limit is a write error, and not the end of the process.
    drop(listen(Signal::XFSZ)?);
    let hangup = (!is_ignored(Signal::HUP)).then_some((Signal::HUP, HANGUP));
    let mut listeners = stream::SelectAll::new();
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)]
        .into_iter()
        .chain(hangup)
    {
        let mut listener = listen(signal)?;
        listeners.push(stream::poll_fn(move |cx| listener.poll_recv(cx)).map(move |()| code));
    }
    Ok(listeners)
}

/// `nohup` ignores SIGHUP, and installing a handler would undo that.
#[cfg(unix)]
fn is_ignored(signal: rustix::process::Signal) -> bool {
    // SAFETY: a `sigaction` may be all zeroes, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal.as_raw(), std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(windows)]
fn signals() -> std::io::Result<impl Stream<Item = u8> + Unpin> {
    let mut listener = tokio::signal::windows::ctrl_c()?;
    Ok(stream::poll_fn(move |cx| listener.poll_recv(cx)).map(|()| 130))
}
