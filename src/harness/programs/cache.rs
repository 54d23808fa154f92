//! The user's cache of programs: one folder per release, which appears whole or not at all.
//!
//! Readers need no lock. A writer holds one, fills a staging folder, and renames it into place.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use super::folder::{missing, names};
use super::{Programs, Release, Wanted};
use crate::harness::Distribution;
use crate::harness::error::{Context, Error};
use crate::harness::launcher::{Event, Observer};
use crate::report::OriginKind;

const STAGING: &str = "partial-";

/// The file in a release's folder that says where its programs came from.
const ORIGIN: &str = "origin";

/// The file that names the release to use when the caller names none.
const DEFAULT: &str = "default";
/// How long that file is believed before the release site is asked again.
const DEFAULT_MAX_AGE: Duration = Duration::from_hours(24);

/// One distribution's part of the cache.
pub(super) struct Cache {
    dir: PathBuf,
    distribution: Distribution,
}

impl Cache {
    pub(super) fn new(root: &Path, distribution: Distribution) -> Self {
        let mut dir = root.join(format!("{OS}-{ARCH}"));
        dir.extend((distribution != Distribution::Upstream).then(|| distribution.to_string()));
        Self { dir, distribution }
    }

    pub(super) fn default_release(&self) -> Option<Release> {
        let file = self.dir.join(DEFAULT);
        let age = file.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        let release = Release::parse(&fs::read_to_string(file).ok()?)?;
        let is_there = self.newest(Wanted::Exactly(release)).is_some();
        (is_there && age < DEFAULT_MAX_AGE).then_some(release)
    }

    /// A failure is ignored, since it only means that the release site is asked again next time.
    pub(super) fn set_default_release(&self, release: Release) {
        let _ = fs::write(self.dir.join(DEFAULT), release.to_string());
    }

    pub(super) fn dir(&self) -> &Path {
        &self.dir
    }

    pub(super) fn newest(&self, wanted: Wanted) -> Option<Programs> {
        let releases = self.names().filter_map(|name| Release::parse(&name));
        releases
            .filter(|&release| wanted.accepts(release))
            .map(|release| self.entry(release))
            .filter(|programs| missing(self.distribution, &programs.dir).is_empty())
            .max_by_key(|programs| programs.release)
    }

    /// Waits for the right to add to the cache, and clears what killed writers left in it.
    pub(super) fn lock(&self, observer: &Observer) -> Result<Lock<'_>, Error> {
        let writing = self.writing();
        fs::create_dir_all(&self.dir).cannot(&writing)?;
        let file = File::create(self.dir.join("lock")).cannot(&writing)?;
        let mut waiting = Some("programs (waiting for another run that is filling the cache)");
        while let Err(error) = file.try_lock() {
            if let TryLockError::Error(cause) = error {
                return Err(Error::failed(format!("lock {}", self.dir.display()), cause));
            }
            if let Some(what) = waiting.take() {
                observer.emit(Event::Installing { what: what.into() });
            }
            observer.pause()?;
        }
        for name in self.names().filter(|name| name.starts_with(STAGING)) {
            let _ = fs::remove_dir_all(self.dir.join(name));
        }
        Ok(Lock {
            cache: self,
            _file: file,
        })
    }

    fn entry(&self, release: Release) -> Programs {
        let dir = self.dir.join(release.to_string());
        let origin = fs::read_to_string(dir.join(ORIGIN)).unwrap_or_default();
        Programs {
            dir,
            release,
            controller_manager: release,
            origin: origin.parse().unwrap_or_default(),
            are_user_supplied: false,
        }
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok())
    }

    fn writing(&self) -> String {
        format!(
            "write to the cache in {} (CSRPROBE_CACHE_DIR moves it)",
            self.dir.display()
        )
    }
}

/// The right to add to the cache.
pub(super) struct Lock<'a> {
    cache: &'a Cache,
    _file: File,
}

impl Lock<'_> {
    /// An empty folder that readers ignore.
    pub(super) fn staging(&self) -> Result<TempDir, Error> {
        TempDir::with_prefix_in(STAGING, &self.cache.dir).cannot(self.cache.writing())
    }

    /// Moves a filled staging folder into the cache.
    pub(super) fn keep(&self, staged: Programs, origin: OriginKind) -> Result<Programs, Error> {
        let writing = self.cache.writing();
        for program in names(self.cache.distribution) {
            File::open(staged.path(program))
                .and_then(|file| file.sync_all())
                .cannot(&writing)?;
        }
        if let Some(in_use) = self.cache.newest(Wanted::Exactly(staged.release)) {
            return Ok(in_use);
        }
        fs::write(staged.dir.join(ORIGIN), origin.to_string()).cannot(&writing)?;
        let kept = self.cache.entry(staged.release).dir;
        // If a folder of this name exists, it lacks a program, or `newest` would have found it.
        let _ = fs::remove_dir_all(&kept);
        fs::rename(&staged.dir, &kept).cannot(&writing)?;
        Ok(self.cache.entry(staged.release))
    }
}
