//! A loopback mirror and an empty cache for tests. Scripts that tell their version stand in for
//! the programs.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use aws_lc_rs::digest::{SHA256, digest};
use tempfile::TempDir;

use super::download::architecture;
use super::mirror::ETCD_VERSION;
use super::*;

pub(super) const ALL: [&str; 3] = [ETCD, APISERVER, CONTROLLER_MANAGER];

/// An empty cache, no installer, and a mirror that has 1.34.7.
pub(super) struct Rig {
    pub(super) root: TempDir,
    pub(super) sources: Sources,
    pub(super) mirror: Arc<Mutex<Mirror>>,
    last_source: Mutex<String>,
    pub(super) events: Arc<Mutex<Vec<Event>>>,
}

#[derive(Default)]
pub(super) struct Mirror {
    pub(super) files: HashMap<String, Reply>,
    pub(super) requests: Vec<String>,
}

#[derive(Clone)]
pub(super) enum Reply {
    Whole(Vec<u8>),
    CutShort(Vec<u8>),
    NotFound,
    /// A status line, and any headers after it.
    Status(String),
    Silent,
    /// One for each request.
    InTurn(Vec<Reply>),
}

impl Rig {
    pub(super) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let base = format!("http://{}", listener.local_addr().unwrap());
        let mirror = Arc::<Mutex<Mirror>>::default();
        let served = mirror.clone();
        std::thread::spawn(move || {
            listener
                .incoming()
                .for_each(|stream| serve(&stream.unwrap(), &served))
        });

        let root = TempDir::new().unwrap();
        let mirrors = Mirrors {
            kubernetes: format!("{base}/k8s"),
            etcd: format!("{base}/etcd"),
            k3s: format!("{base}/k3s"),
            k3s_channels: format!("{base}/k3s-channels"),
            k0s: format!("{base}/k0s"),
            k0s_channels: format!("{base}/k0s-channels"),
        };
        let sources = Sources {
            path: Some(root.path().join("bin").into()),
            cache_root: root.path().into(),
            conda: None,
            mirrors,
        };
        let rig = Self {
            root,
            sources,
            mirror,
            last_source: Mutex::default(),
            events: Arc::default(),
        };
        rig.publish("1.34.7");
        rig
    }

    /// Lays a release out as the official sites do, as the newest one.
    pub(super) fn publish(&self, version: &str) {
        let arch = architecture(env::consts::OS, env::consts::ARCH).unwrap();
        let files = &mut self.mirror.lock().unwrap().files;
        let mut put = |path: String, body: Vec<u8>| files.insert(path, Reply::Whole(body));
        let minor = Release::parse(version).unwrap().minor;
        put(
            format!("/k8s/stable-{minor}.txt"),
            format!("v{version}\n").into(),
        );
        put("/k8s/stable.txt".into(), format!("v{version}").into());
        for program in [APISERVER, CONTROLLER_MANAGER, "kubeadm"] {
            let path = format!("/k8s/v{version}/bin/linux/{arch}/{program}");
            put(format!("{path}.sha256"), sha256(&script(version)).into());
            put(path, script(version));
        }
        let name = format!("etcd-{ETCD_VERSION}-linux-{arch}.tar.gz");
        let archive = etcd_archive(&script("etcd"));
        let sums = format!("{}  other.zip\n{}  {name}\n", sha256(b""), sha256(&archive));
        put(format!("/etcd/{ETCD_VERSION}/SHA256SUMS"), sums.into());
        put(format!("/etcd/{ETCD_VERSION}/{name}"), archive);
    }

    pub(super) fn replace(&self, suffix: &str, reply: Reply) {
        let files = &mut self.mirror.lock().unwrap().files;
        *files
            .iter_mut()
            .find(|(path, _)| path.ends_with(suffix))
            .unwrap()
            .1 = reply;
    }

    pub(super) fn use_installer(&mut self, commands: &str) {
        let path = self.root.path().join("micromamba");
        executable(&path, format!("#!/bin/sh\n{commands}\n").as_bytes());
        self.sources.conda = Some(path);
    }

    pub(super) fn get(&self, version: &str) -> Result<Programs, Error> {
        self.get_of(Distribution::Upstream, version.parse()?)
    }

    pub(super) fn get_of(
        &self,
        distribution: Distribution,
        wanted: Wanted,
    ) -> Result<Programs, Error> {
        let events = self.events.clone();
        let observer = Observer {
            on_event: Arc::new(move |event| events.lock().unwrap().push(event)),
            ..Observer::default()
        };
        let (programs, source) = self.sources.get(distribution, wanted, &observer)?;
        *self.last_source.lock().unwrap() = source;
        Ok(programs)
    }

    pub(super) fn cache(&self) -> Cache {
        Cache::new(self.root.path(), Distribution::Upstream)
    }

    pub(super) fn put(&self, path: &str, body: impl Into<Vec<u8>>) {
        let files = &mut self.mirror.lock().unwrap().files;
        files.insert(path.into(), Reply::Whole(body.into()));
    }

    pub(super) fn requests(&self) -> Vec<String> {
        self.mirror.lock().unwrap().requests.clone()
    }

    pub(super) fn last_source(&self) -> String {
        self.last_source.lock().unwrap().clone()
    }
}

pub(super) fn serve(mut stream: &TcpStream, mirror: &Mutex<Mirror>) {
    let lines = BufReader::new(stream).lines().map(Result::unwrap);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let path = head[0].split(' ').nth(1).unwrap();
    mirror.lock().unwrap().requests.push(path.into());
    let reply = match mirror.lock().unwrap().files.get_mut(path) {
        Some(Reply::InTurn(replies)) => replies.remove(0),
        reply => reply.cloned().unwrap_or(Reply::NotFound),
    };
    let (status, length, body) = match &reply {
        Reply::Whole(body) => ("200 OK", body.len(), &body[..]),
        Reply::CutShort(body) => ("200 OK", body.len(), &body[..body.len() / 2]),
        Reply::NotFound => ("404 Not Found", 0, &[][..]),
        Reply::Status(status) => (status.as_str(), 0, &[][..]),
        Reply::InTurn(_) => unreachable!(),
        Reply::Silent => return drop(stream.read(&mut [0])),
    };
    let head =
        format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
}

pub(super) fn script(version: &str) -> Vec<u8> {
    format!("#!/bin/sh\necho Kubernetes v{version}\n").into()
}

pub(super) fn install(dir: &Path, version: &str) {
    fs::create_dir_all(dir).unwrap();
    for program in ALL {
        executable(&dir.join(program), &script(version));
    }
}

pub(super) fn executable(path: &Path, content: &[u8]) {
    fs::write(path, content).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

pub(super) fn etcd_archive(etcd: &[u8]) -> Vec<u8> {
    let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut archive = tar::Builder::new(gzip);
    for (name, content) in [("etcdctl", &b"other"[..]), (ETCD, etcd)] {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive
            .append_data(&mut header, format!("etcd-{ETCD_VERSION}/{name}"), content)
            .unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

/// What a folder holds, but for a release's note of its origin.
pub(super) fn names(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    let mut names: Vec<String> = entries.map(|name| name.into_string().unwrap()).collect();
    names.retain(|name| name != "origin");
    names.sort();
    names
}
