//! Downloading files, checked against their checksums.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use aws_lc_rs::digest;

use super::ETCD;
use crate::cluster::connection::download::{self, DownloadError};
use crate::harness::error::{Context, Error};
use crate::harness::launcher::{Event, Observer};

/// The pause before each new attempt.
const RETRY_PAUSES: [Duration; 3] = [
    Duration::from_millis(200),
    Duration::from_millis(500),
    Duration::from_millis(1500),
];
const MAX_TEXT_BYTES: usize = 1 << 20;
const CHUNK_BYTES: usize = 64 << 10;

/// The name that the releases give to a processor.
pub(super) fn architecture(os: &str, arch: &str) -> Result<&'static str, Error> {
    match (os, arch) {
        ("linux", "x86_64") => Ok("amd64"),
        ("linux", "aarch64") => Ok("arm64"),
        ("linux", "powerpc64") if cfg!(target_endian = "little") => Ok("ppc64le"),
        ("linux", "s390x") => Ok("s390x"),
        _ => Err(format!(
            "Kubernetes releases no control plane for {os} on {arch}"
        ))
        .cannot("download"),
    }
}

/// Writes `url` to `file`, and checks it against the checksums at `sums_url`.
pub(super) fn save(
    url: &str,
    sums_url: &str,
    file: &mut File,
    observer: &Observer,
) -> Result<(), Error> {
    let name = url.rsplit('/').next().unwrap_or(url);
    let expected = checksum(&text(sums_url, observer)?, name)
        .ok_or(format!("it has no SHA-256 checksum for {name}"))
        .cannot(format!("use {}", without_login(sums_url)))?;
    let mut hash = digest::Context::new(&digest::SHA256);
    let mut done = 0;
    fetch(url, observer, |bytes, total| {
        hash.update(bytes);
        done += bytes.len() as u64;
        observer.emit(Event::Downloading {
            what: name.into(),
            done,
            total,
        });
        file.write_all(bytes)
    })?;
    let found = hex::encode(hash.finish());
    if found != expected {
        let problem = format!("its checksum is {found}, but {expected} is published");
        return Err(Error::failed(
            format!("use {}", without_login(url)),
            problem,
        ));
    }
    Ok(())
}

/// Reads a lone checksum, or picks one from the output of `sha256sum`.
fn checksum(sums: &str, name: &str) -> Option<String> {
    sums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words
            .next()
            .filter(|sum| hex::decode_to_slice(sum, &mut [0; 32]).is_ok())?;
        let applies = words
            .next()
            .is_none_or(|file| file.rsplit(['/', '*']).next() == Some(name));
        applies.then(|| sum.to_ascii_lowercase())
    })
}

pub(super) fn text(url: &str, observer: &Observer) -> Result<String, Error> {
    let mut body = Vec::new();
    fetch(url, observer, |bytes, _| {
        body.extend_from_slice(bytes);
        if body.len() > MAX_TEXT_BYTES {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            Ok(())
        }
    })?;
    Ok(String::from_utf8_lossy(&body).into())
}

/// A part of a file on its way from the thread that downloads it.
struct Chunk {
    bytes: Vec<u8>,
    /// The length of the whole file, if the server told it.
    total: Option<u64>,
}

/// Hands a file to `take` in chunks. Another thread downloads it, so that a silent server cannot
/// delay cancellation.
fn fetch(
    url: &str,
    observer: &Observer,
    mut take: impl FnMut(&[u8], Option<u64>) -> io::Result<()>,
) -> Result<(), Error> {
    let action = format!("download {}", without_login(url));
    let (sender, receiver) = mpsc::sync_channel(4);
    let url = url.to_owned();
    let reader = std::thread::Builder::new().spawn(move || transfer_with_retries(&url, &sender));
    let reader = reader.cannot(&action)?;
    while let Some(chunk) = observer.receive(&receiver)? {
        take(&chunk.bytes, chunk.total).cannot(&action)?;
    }
    reader
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        .cannot(action)
}

fn transfer_with_retries(url: &str, chunks: &SyncSender<Chunk>) -> Result<(), DownloadError> {
    let mut delivered = 0;
    for pause in RETRY_PAUSES {
        match transfer(url, chunks, &mut delivered) {
            Err(error) if error.is_transient() => std::thread::sleep(pause),
            outcome => return outcome,
        }
    }
    transfer(url, chunks, &mut delivered)
}

/// Downloads the file from its start, and skips the bytes that earlier attempts have `delivered`.
fn transfer(
    url: &str,
    chunks: &SyncSender<Chunk>,
    delivered: &mut u64,
) -> Result<(), DownloadError> {
    let body = download::get(url)?;
    let total = body.content_length();
    let mut reader = body.into_reader();
    io::copy(&mut reader.by_ref().take(*delivered), &mut io::sink())
        .map_err(DownloadError::BrokeOff)?;
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        let length = reader.read(&mut buffer).map_err(DownloadError::BrokeOff)?;
        if length == 0 {
            return Ok(());
        }
        *delivered += length as u64;
        let bytes = buffer[..length].to_vec();
        if chunks.send(Chunk { bytes, total }).is_err() {
            // The caller has cancelled, or could not write, and reports that itself.
            return Ok(());
        }
    }
}

/// A URL without the password that a mirror's may hold.
pub(super) fn without_login(url: &str) -> String {
    match (url.split_once("://"), url.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, rest))) => format!("{scheme}://{rest}"),
        _ => url.into(),
    }
}

pub(super) fn executable(path: &Path) -> Result<File, Error> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o755);
    options
        .write(true)
        .create_new(true)
        .open(path)
        .cannot(format!("write {}", path.display()))
}

/// Copies only etcd out of the archive, so that no path in the archive is ever written to.
pub(super) fn unpack_etcd(mut archive: File, mut program: File) -> io::Result<()> {
    archive.rewind()?;
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive)).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with(ETCD) {
            return io::copy(&mut entry, &mut program).map(drop);
        }
    }
    Err(io::Error::other("it holds no etcd"))
}
