//! The sources of kubeadm, k3s and k0s, against a loopback mirror.

use std::fs;

use super::download::architecture;
use super::test_mirror::*;
use super::*;

/// Lays a release out as its makers do, and returns the program's path on the mirror.
fn publish(rig: &Rig, distribution: Distribution, tag: &str) -> String {
    let arch = architecture(env::consts::OS, env::consts::ARCH).unwrap();
    let (name, sums) = match (distribution, arch) {
        (Distribution::K3s, "amd64") => ("k3s".to_owned(), "sha256sum-amd64.txt".to_owned()),
        (Distribution::K3s, _) => (format!("k3s-{arch}"), format!("sha256sum-{arch}.txt")),
        _ => (format!("k0s-{tag}-{arch}"), "sha256sums.txt".to_owned()),
    };
    let (folder, program) = (
        format!("/{distribution}/{}", tag.replace('+', "%2B")),
        script(&tag[1..]),
    );
    let listed = format!(
        "{} *{name}.sig\n{} *{name}\n",
        sha256(b""),
        sha256(&program)
    );
    rig.put(&format!("{folder}/{sums}"), listed);
    rig.put(&format!("{folder}/{name}"), program);
    format!("{folder}/{name}")
}

#[test]
fn each_is_resolved_by_its_channels_checked_and_cached() {
    let rig = Rig::new();
    let channels = r#"{"data": [{"id": "stable", "latest": "v1.35.5+k3s2"},
        {"id": "testing", "latest": "v1.37.0-rc1+k3s1"}, {"id": "v1.36", "latest": "v1.36.10+k3s1"}]}"#;
    rig.put("/k3s-channels", channels);
    rig.put(
        "/k0s-channels/latest/index.yaml",
        "version: v1.36.3+k0s.2\n",
    );
    rig.put(
        "/k0s-channels/stable/v1.35/index.yaml",
        "version: v1.35.7+k0s.0\n",
    );
    for (distribution, wanted, tag) in [
        (Distribution::K3s, None, "v1.36.10+k3s1"),
        (Distribution::K3s, Some("1.35"), "v1.35.5+k3s2"),
        (Distribution::K3s, Some("1.34.1"), "v1.34.1+k3s1"),
        (Distribution::K0s, Some("1.35"), "v1.35.7+k0s.0"),
        (Distribution::K0s, Some("1.34.9"), "v1.34.9+k0s.0"),
        (Distribution::K0s, None, "v1.36.3+k0s.2"),
    ] {
        let wanted = wanted.map_or(Wanted::Any, |version| version.parse().unwrap());
        rig.put(
            "/k0s-channels/stable/v1.36/index.yaml",
            "version: v1.36.3+k0s.2\n",
        );
        rig.put(&publish(&rig, distribution, tag), script("tampered"));
        let message = rig.get_of(distribution, wanted).unwrap_err().to_string();
        assert!(message.contains("its checksum is"), "{tag}: {message}");

        publish(&rig, distribution, tag);
        let programs = rig.get_of(distribution, wanted).unwrap();
        let program = fs::read(programs.path(&distribution.to_string())).unwrap();
        assert_eq!(program, script(&tag[1..]));
        let requests = rig.requests();
        let again = rig.get_of(distribution, wanted).unwrap();
        assert_eq!(
            (again.dir, again.origin),
            (programs.dir, OriginKind::Release)
        );
        assert_eq!(rig.requests(), requests);
    }
}

#[test]
fn the_program_on_path_comes_first_if_it_is_of_the_version() {
    let rig = Rig::new();
    let bin = rig.root.path().join("bin");
    fs::create_dir(&bin).unwrap();
    executable(&bin.join("kubeadm"), &script("1.33.2"));
    for wanted in [Wanted::Any, "1.33".parse().unwrap()] {
        let on_path = rig.get_of(Distribution::Kubeadm, wanted).unwrap();
        assert_eq!(
            (on_path.release.to_string(), on_path.origin),
            ("1.33.2".into(), OriginKind::Unknown)
        );
        assert!(on_path.are_user_supplied && rig.requests().is_empty());
    }
    let other = rig
        .get_of(Distribution::Kubeadm, "1.34".parse().unwrap())
        .unwrap();
    assert_eq!(
        (other.release.to_string(), other.are_user_supplied),
        ("1.34.7".into(), false)
    );
    assert_eq!(names(&other.dir), ["kubeadm"]);
}
