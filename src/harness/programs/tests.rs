//! The sources of upstream's programs, against a loopback mirror.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use tempfile::TempDir;

use super::download::architecture;
use super::test_mirror::*;
use super::*;

#[test]
fn a_minor_is_resolved_downloaded_once_and_then_cached() {
    let rig = Rig::new();
    let programs = rig.get("1.34").unwrap();
    assert_eq!(programs.release.to_string(), "1.34.7");
    assert_eq!(names(&programs.dir), ALL);
    assert_eq!(fs::read(programs.path(ETCD)).unwrap(), script("etcd"));
    assert_eq!(rig.last_source(), "the release downloads");
    let size = script("1.34.7").len() as u64;
    let progress = Event::Downloading {
        what: APISERVER.into(),
        done: size,
        total: Some(size),
    };
    assert!(rig.events.lock().unwrap().contains(&progress));

    let requests = rig.requests();
    assert_eq!(requests[0], "/k8s/stable-1.34.txt");
    for version in ["1.34", "v1.34.7"] {
        assert_eq!(rig.get(version).unwrap().dir, programs.dir);
        assert!(rig.last_source().starts_with("the cache"));
    }
    assert_eq!(rig.requests(), requests);

    fs::remove_file(programs.path(ETCD)).unwrap();
    assert_eq!(names(&rig.get("1.34").unwrap().dir), ALL);
}

#[test]
fn a_faulty_download_is_explained_and_never_kept() {
    let whole = script("1.34.7");
    let cases = [
        (
            CONTROLLER_MANAGER,
            Reply::Whole(script("tampered")),
            "its checksum is",
        ),
        (
            ".tar.gz",
            Reply::Whole(etcd_archive(b"tampered")),
            "its checksum is",
        ),
        (
            CONTROLLER_MANAGER,
            Reply::CutShort(whole),
            "cannot download",
        ),
        (CONTROLLER_MANAGER, Reply::NotFound, "404"),
        ("kube-apiserver.sha256", Reply::NotFound, "404"),
        (
            "SHA256SUMS",
            Reply::Whole(b"<html>".into()),
            "has no SHA-256 checksum",
        ),
        (
            "stable-1.34.txt",
            Reply::Whole(b"v1.33.1".into()),
            "no release of Kubernetes 1.34",
        ),
    ];
    for (file, reply, expected) in cases {
        let rig = Rig::new();
        rig.replace(file, reply);
        let message = rig.get("1.34").unwrap_err().to_string();
        assert!(
            message.contains(expected) && message.contains(file),
            "{message}"
        );
        assert_eq!(names(rig.cache().dir()), ["lock"]);

        rig.publish("1.34.7");
        assert_eq!(names(&rig.get("1.34").unwrap().dir), ALL);
    }
}

#[test]
fn a_broken_transfer_is_tried_again_and_a_missing_file_is_not() {
    let rig = Rig::new();
    let whole = script("1.34.7");
    let faults = [
        Reply::CutShort(whole.clone()),
        Reply::Status("503 Service Unavailable".into()),
        Reply::CutShort(whole[..8].into()),
        Reply::Whole(whole.clone()),
    ];
    rig.replace(APISERVER, Reply::InTurn(faults.into()));
    let programs = rig.get("1.34").unwrap();
    assert_eq!(fs::read(programs.path(APISERVER)).unwrap(), whole);

    rig.get("1.35").unwrap_err();
    let asked = |end| {
        rig.requests()
            .iter()
            .filter(|path| path.ends_with(end))
            .count()
    };
    assert_eq!([APISERVER, "stable-1.35.txt"].map(asked), [4, 1]);
}

#[test]
fn redirects_are_followed_but_not_for_ever() {
    let (rig, other) = (Rig::new(), Rig::new());
    let to = |location: &str| Reply::Status(format!("302 Found\r\nLocation: {location}"));
    let elsewhere = format!("{}/stable.txt", other.sources.mirrors.kubernetes);
    rig.replace("stable.txt", to(&elsewhere));
    rig.replace("stable-1.34.txt", to("stable-1.34.txt"));
    let message = rig.get("1.34").unwrap_err().to_string();
    assert!(message.contains("more than 10 times"), "{message}");

    rig.replace("stable-1.34.txt", to("/k8s/stable.txt"));
    assert_eq!(rig.get("1.34").unwrap().release.to_string(), "1.34.7");
    assert_eq!(other.requests(), ["/k8s/stable.txt"]);
}

#[test]
fn what_a_killed_run_left_is_ignored_and_cleared() {
    let rig = Rig::new();
    install(&rig.cache().dir().join("partial-left"), "1.34.9");
    assert_eq!(rig.get("1.34").unwrap().release.to_string(), "1.34.7");
    assert_eq!(names(rig.cache().dir()), ["1.34.7", "lock"]);
}

#[test]
fn parallel_runs_share_one_download() {
    let rig = Rig::new();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(names(&rig.get("1.34").unwrap().dir), ALL));
        }
    });
    assert_eq!(
        rig.requests()
            .iter()
            .filter(|path| path.ends_with(APISERVER))
            .count(),
        1
    );
}

#[test]
fn cancelling_ends_a_silent_download_and_a_wait_for_the_lock() {
    let rig = Rig::new();
    rig.replace(CONTROLLER_MANAGER, Reply::Silent);
    let mirror = rig.mirror.clone();
    let stuck = move || {
        mirror
            .lock()
            .unwrap()
            .requests
            .iter()
            .any(|path| path.ends_with("manager"))
    };
    let observer = Observer {
        cancelled: Arc::new(stuck),
        ..Observer::default()
    };
    assert!(matches!(
        rig.sources
            .get(Distribution::Upstream, Wanted::Minor(TESTED), &observer),
        Err(Error::Cancelled)
    ));
    assert_eq!(names(rig.cache().dir()), ["lock"]);

    let cache = rig.cache();
    let _held = cache.lock(&Observer::default()).unwrap();
    assert!(matches!(
        rig.sources
            .get(Distribution::Upstream, Wanted::Minor(TESTED), &observer),
        Err(Error::Cancelled)
    ));
}

#[test]
fn the_cache_comes_before_conda_and_conda_before_downloads() {
    let mut rig = Rig::new();
    let package = rig.root.path().join("package");
    install(&package, "1.34.3");
    executable(&package.join("kube-scheduler"), &script("1.34.3"));
    rig.use_installer(&format!(
        r#"echo "$1 $2" >> "$0.calls"
           case "$*" in *--no-deps*"kubernetes-server=1.34 etcd") ;; *) echo no such package; exit 1;; esac
           while [ "$1" != --prefix ]; do shift; done
           mkdir "$2" && cp -R '{}' "$2/bin""#,
        package.display()
    ));

    let programs = rig.get("1.34").unwrap();
    assert_eq!(programs.release.to_string(), "1.34.3");
    assert_eq!(rig.last_source(), "conda-forge");
    assert_eq!(names(&programs.dir), ALL);
    assert_eq!(rig.requests(), [""; 0]);
    let calls = fs::read_to_string(rig.root.path().join("micromamba.calls")).unwrap();
    assert_eq!(calls, "create --yes\nenv remove\n");

    rig.get("1.34.7").unwrap();
    assert_eq!(rig.last_source(), "the release downloads");
    assert_eq!(rig.get("1.34").unwrap().release.to_string(), "1.34.7");
    assert!(rig.last_source().starts_with("the cache"));

    let error = rig.get("1.35").unwrap_err();
    assert!(!error.is_usage());
    for part in [
        "the cache in",
        "micromamba stopped",
        "no such package",
        "stable-1.35.txt",
        "--kind",
    ] {
        assert!(
            error.to_string().contains(part),
            "{part} is not in: {error}"
        );
    }
}

#[test]
fn the_default_is_the_newest_minor_and_is_asked_for_once_a_day() {
    let rig = Rig::new();
    let default = || rig.get_of(Distribution::Upstream, Wanted::Any).unwrap();
    rig.get("1.34").unwrap();
    rig.publish("1.36.1");
    assert_eq!(default().release.to_string(), "1.36.1");
    rig.publish("1.37.0");
    assert_eq!(default().release.to_string(), "1.36.1");
    let choice = fs::File::open(rig.cache().dir().join("default")).unwrap();
    choice.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(default().release.to_string(), "1.37.0");
}

#[test]
fn a_failed_download_never_leads_to_another_version() {
    let rig = Rig::new();
    let default = || rig.get_of(Distribution::Upstream, Wanted::Any);
    rig.get("1.34").unwrap();
    rig.publish("1.36.1");
    rig.replace("stable-1.36.txt", Reply::NotFound);
    let message = default().unwrap_err().to_string();
    assert!(
        message.contains("programs for Kubernetes 1.36"),
        "{message}"
    );

    // Where nothing tells what is newest, it is the newest at hand.
    rig.replace("stable.txt", Reply::NotFound);
    assert_eq!(default().unwrap().release.to_string(), "1.34.7");
}

#[test]
fn a_bin_dir_must_hold_the_wanted_version() {
    let dir = TempDir::new().unwrap();
    install(dir.path(), "1.22.4");
    executable(&dir.path().join(CONTROLLER_MANAGER), &script("1.21.2"));
    let open = |version: &str| {
        Programs::in_bin_dir(
            Distribution::Upstream,
            dir.path(),
            version.parse()?,
            &Observer::default(),
        )
    };
    assert_eq!(
        open("1.22").unwrap().controller_manager.to_string(),
        "1.21.2"
    );

    let error = open("1.34").unwrap_err();
    assert!(
        error.is_usage() && error.to_string().ends_with("1.22.4, not Kubernetes 1.34"),
        "{error}"
    );
    fs::set_permissions(
        dir.path().join(APISERVER),
        fs::Permissions::from_mode(0o644),
    )
    .unwrap();
    let error = open("1.22").unwrap_err();
    assert!(
        error.is_usage() && error.to_string().contains("Permission denied"),
        "{error}"
    );
}

#[test]
fn an_error_hides_the_mirrors_password() {
    let mut rig = Rig::new();
    rig.sources.mirrors.kubernetes = rig
        .sources
        .mirrors
        .kubernetes
        .replace("://", "://me:hunter2@");
    let message = rig.get("1.35").unwrap_err().to_string();
    assert!(
        message.contains("404") && !message.contains("hunter2"),
        "{message}"
    );
}

#[test]
fn there_are_no_downloads_for_other_platforms() {
    let error = architecture("macos", "aarch64").unwrap_err();
    assert!(with_causes(&error).ends_with("no control plane for macos on aarch64"));
}
