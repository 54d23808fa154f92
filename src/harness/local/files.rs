//! The keys, certificates and kubeconfigs in a control plane's folder.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::harness::Simulation;
use crate::harness::error::{Context, Error};
use crate::harness::process::Folder;
use crate::pki::authority::{self, Authority, Credential};

const ADMIN: &str = "csrprobe-admin";
const MASTERS: &str = "system:masters";
pub(super) const LOOPBACK: &[&str] = &["localhost", "127.0.0.1"];

/// A control plane's folder, and the CA of the cluster in it.
pub(super) struct Files<'a> {
    pub(super) folder: &'a Folder,
    pub(super) ca: &'a Authority,
    /// The CA that is to replace it, in the simulation of a rotation.
    pub(super) successor: Option<&'a Authority>,
}

impl Files<'_> {
    /// Writes what the programs' flags name.
    pub(super) fn write_pki(&self, simulation: Option<Simulation>) -> Result<(), Error> {
        self.write_authority("ca", self.ca)?;
        self.write_pair("apiserver", &made(self.ca.server(LOOPBACK))?)?;

        let (private, public) = made(authority::token_key())?;
        self.folder.write("sa.key", &private)?;
        self.folder.write("sa.pub", &public)?;

        if matches!(
            simulation,
            Some(Simulation::SplitCa | Simulation::UntrustedSigner)
        ) {
            let signer = made(Authority::new("csrprobe-signer-ca"))?;
            self.write_authority("signer-ca", &signer)?;
            let both = self.ca.certificate_pem() + &signer.certificate_pem();
            self.folder.write("both-cas.crt", &both)?;
        }
        if let Some(successor) = self.successor {
            self.write_authority("new-ca", successor)?;
            self.folder.write("both-cas.crt", &self.trusted_pem())?;
        }
        Ok(())
    }

    fn trusted_pem(&self) -> String {
        [self.ca]
            .into_iter()
            .chain(self.successor)
            .map(Authority::certificate_pem)
            .collect()
    }

    /// The kubeconfig of the controller manager, which the harness uses too.
    pub(super) fn write_internal_kubeconfig(&self, server: &str) -> Result<PathBuf, Error> {
        let login = self.certificate_login("system:kube-controller-manager")?;
        self.write_kubeconfig("controller-manager.kubeconfig", server, &login)
    }

    pub(super) fn write_admin_kubeconfig(&self, server: &str) -> Result<PathBuf, Error> {
        self.write_kubeconfig("kubeconfig", server, &self.certificate_login(ADMIN)?)
    }

    /// An admin's kubeconfig that needs no client certificate, and the API server's token file.
    pub(super) fn write_token_kubeconfig(&self, server: &str) -> Result<PathBuf, Error> {
        let mut secret = [0; 24];
        aws_lc_rs::rand::fill(&mut secret).cannot("make a token")?;
        let token = hex::encode(secret);
        self.folder.write(
            "tokens.csv",
            &format!("{token},{ADMIN},{ADMIN},{MASTERS}\n"),
        )?;
        self.write_kubeconfig("kubeconfig", server, &format!("token: \"{token}\""))
    }

    fn certificate_login(&self, user: &str) -> Result<String, Error> {
        let credential = made(self.ca.client(user, Some(MASTERS)))?;
        let certificate = BASE64_STANDARD.encode(credential.certificate_pem);
        let key = BASE64_STANDARD.encode(credential.key_pem);
        Ok(format!(
            "client-certificate-data: {certificate}\n    client-key-data: {key}"
        ))
    }

    fn write_kubeconfig(&self, name: &str, server: &str, login: &str) -> Result<PathBuf, Error> {
        let ca = BASE64_STANDARD.encode(self.trusted_pem());
        let text = format!(
            "\
apiVersion: v1
kind: Config
current-context: csrprobe-local
contexts:
- name: csrprobe-local
  context:
    cluster: csrprobe-local
    user: {ADMIN}
clusters:
- name: csrprobe-local
  cluster:
    server: {server}
    certificate-authority-data: {ca}
users:
- name: {ADMIN}
  user:
    {login}
"
        );
        self.folder.write(name, &text)
    }

    fn write_authority(&self, name: &str, ca: &Authority) -> Result<(), Error> {
        let pair = Credential {
            certificate_pem: ca.certificate_pem(),
            key_pem: ca.key_pem(),
        };
        self.write_pair(name, &pair)
    }

    fn write_pair(&self, name: &str, pair: &Credential) -> Result<(), Error> {
        self.folder
            .write(&format!("{name}.crt"), &pair.certificate_pem)?;
        self.folder
            .write(&format!("{name}.key"), &pair.key_pem)
            .map(drop)
    }
}

/// Turns a failure to make a key or certificate into the harness's error.
pub(super) fn made<T>(result: Result<T, authority::Error>) -> Result<T, Error> {
    result.cannot("make the cluster's certificates")
}
