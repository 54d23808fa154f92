//! Progress on stderr: bars on a terminal, and plain lines anywhere else.

use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output::{BARS, note};
use crate::harness::Event;
use crate::model::{Outcome, words};

const LINE_EVERY: Duration = Duration::from_secs(5);

/// The progress of one run.
pub(super) struct Progress {
    prefix: String,
    bar: ProgressBar,
    counts: Mutex<Counts>,
}

struct Counts {
    issued: usize,
    errors: usize,
    /// When a plain line was last printed.
    last_line: Instant,
}

impl Progress {
    /// `prefix` starts each line, and tells the runs of a fleet apart.
    pub(super) fn new(prefix: &str, cases: usize) -> Self {
        let bar = bar(
            "{prefix}{bar:24} {pos}/{len} cases {elapsed} {wide_msg}",
            prefix,
            cases as u64,
        );
        Self {
            prefix: prefix.to_owned(),
            bar,
            counts: Mutex::new(Counts {
                issued: 0,
                errors: 0,
                last_line: Instant::now(),
            }),
        }
    }

    pub(super) fn count(&self, outcome: Outcome) {
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        // Many cases are meant to fail or stall, so a count of those would only alarm.
        match outcome {
            Outcome::Issued => counts.issued += 1,
            Outcome::Error => counts.errors += 1,
            _ => {}
        }
        let mut tally = format!("{} issued", counts.issued);
        if counts.errors > 0 {
            tally += &format!(", {} could not be tested", counts.errors);
        }
        self.bar.inc(1);
        if self.bar.is_hidden() && counts.last_line.elapsed() >= LINE_EVERY {
            counts.last_line = Instant::now();
            note(&format!(
                "{}{} of {} cases done, {tally}",
                self.prefix,
                self.bar.position(),
                self.bar.length().unwrap_or(0)
            ));
        }
        self.bar.set_message(tally);
    }
}

/// Prints the steps by which a throwaway cluster is downloaded and started.
pub(super) fn launch(prefix: String) -> impl Fn(Event) + Send + Sync + 'static {
    let download = Mutex::new(None::<(String, ProgressBar)>);
    move |event| {
        let mut download = download.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            Event::Downloading { what, done, total } => {
                if download
                    .as_ref()
                    .is_none_or(|(current, _)| *current != what)
                {
                    note(&format!("{prefix}Downloading {what}"));
                    let template = "{prefix}{bar:24} {bytes}/{total_bytes} {eta}";
                    *download = Some((what, bar(template, &prefix, total.unwrap_or(0))));
                }
                download.iter().for_each(|(_, bar)| bar.set_position(done));
            }
            Event::Installing { what } => note(&format!("{prefix}Installing {what}")),
            Event::Creating { what } => note(&format!("{prefix}Creating {what}")),
            Event::OutOfSupport { version } => note(&format!(
                "{prefix}Kubernetes {version} is out of support. For a newer one, name its version."
            )),
            Event::FoundDistribution {
                distribution,
                version,
                source,
            } => {
                *download = None;
                note(&format!(
                    "{prefix}Using {distribution} {version} from {source}"
                ));
            }
            Event::Found { version, source } => {
                *download = None;
                note(&format!(
                    "{prefix}Starting Kubernetes {version} from {source}"
                ));
            }
        }
    }
}

fn bar(template: &str, prefix: &str, length: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = BARS.add(ProgressBar::new(length).with_finish(ProgressFinish::AndClear));
    bar.set_style(style);
    bar.set_prefix(words::printable(prefix));
    if std::io::stderr().is_terminal() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
}
