//! Which servers are trusted, and which client certificate is offered.
//!
//! kubectl accepts two things that kube refuses: a serving certificate that is itself listed in
//! `certificate-authority`, and an X.509 v1 client certificate.

use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use kube::client::ConfigExt;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{self, ResolvesClientCert, Resumption};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use super::environment::Environment;
use super::error::{KeyError, Problem};
use crate::pki::Presented;

pub(super) static PROVIDER: LazyLock<CryptoProvider> =
    LazyLock::new(crypto::aws_lc_rs::default_provider);

/// A client's certificate chain and key.
pub(super) type Certificate = Arc<CertifiedKey>;

/// TLS settings without a client certificate. Sessions are never resumed, because a resumed
/// handshake would not show whether the server accepts the certificate.
pub(super) fn config(
    authorities: Option<Vec<Vec<u8>>>,
    insecure: bool,
    environment: &Environment,
    refused: Refused,
) -> Result<ClientConfig, Problem> {
    // kube's TLS settings need a default provider. kube's client installs the same one.
    _ = PROVIDER.clone().install_default();
    let mut kube = kube::Config::new(Default::default());
    kube.root_cert = Some(Vec::new());
    kube.accept_invalid_certs = insecure;
    let mut config = kube
        .rustls_client_config()
        .map_err(|error| Problem::TlsSetup(error.into()))?;
    config.resumption = Resumption::disabled();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    let has_authority = authorities.is_some();
    if insecure && has_authority {
        // kubectl refuses this too. kube would connect without verifying the server.
        return Err(Problem::BothSet(
            "certificate-authority",
            "insecure-skip-tls-verify",
        ));
    }
    if insecure {
        return Ok(config);
    }
    let trusted = authorities.unwrap_or_else(|| system_roots(environment));
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().map(|der| der[..].into()));
    if roots.is_empty() && has_authority {
        return Err(Problem::NoAuthority);
    }
    let algorithms = PROVIDER.signature_verification_algorithms;
    let verifier = Verifier {
        trusted,
        roots,
        algorithms,
        refused,
    };
    config
        .dangerous()
        .set_certificate_verifier(Arc::new(verifier));
    Ok(config)
}

/// The DER of each certificate in a text that may hold other things too.
pub(super) fn certificates(pem: &[u8]) -> Vec<Vec<u8>> {
    let found = CertificateDer::pem_slice_iter(pem).flatten();
    found.map(|der| der.to_vec()).collect()
}

/// The DER of the system's roots, or of those in `SSL_CERT_FILE` or `SSL_CERT_DIR`.
pub(super) fn system_roots(environment: &Environment) -> Vec<Vec<u8>> {
    let found = match environment.get("SSL_CERT_FILE").map(Path::new) {
        Some(file) if environment.get("SSL_CERT_DIR").is_none() => {
            rustls_native_certs::load_certs_from_paths(Some(file), None)
        }
        _ => rustls_native_certs::load_native_certs(),
    };
    found.certs.iter().map(|der| der.to_vec()).collect()
}

/// Says why a handshake failed, in a kubeconfig's terms.
pub(super) fn explain(error: &Error, has_authority: bool) -> String {
    use CertificateError::{BadSignature, NotValidForNameContext, Other, UnknownIssuer};
    let signers = if has_authority {
        "the kubeconfig's certificate-authority"
    } else {
        "a CA that this system trusts, and the kubeconfig has no certificate-authority"
    };
    let unknown_issuer = format!("its certificate is not signed by {signers}");
    match error {
        Error::InvalidCertificate(UnknownIssuer) => unknown_issuer,
        Error::InvalidCertificate(BadSignature) => {
            unknown_issuer + ", or uses an RSA key under 2048 bits, which is not supported"
        }
        Error::InvalidCertificate(cause @ NotValidForNameContext { .. }) => {
            format!("{cause}; tls-server-name sets the name to expect")
        }
        // rustls does not export the verifier's error type.
        Error::InvalidCertificate(Other(why))
            if format!("{why:?}").contains("CaUsedAsEndEntity") =>
        {
            "its certificate says CA:TRUE, which is supported only if certificate-authority holds \
             that very certificate"
                .into()
        }
        // rustls would give the dates as UNIX timestamps.
        Error::InvalidCertificate(CertificateError::ExpiredContext { .. }) => {
            "its certificate has expired".into()
        }
        Error::InvalidCertificate(CertificateError::NotValidYetContext { .. }) => {
            "its certificate is not valid yet".into()
        }
        Error::InvalidCertificate(cause) => format!("its certificate is refused: {cause}"),
        Error::AlertReceived(alert) => format!("it refused the handshake ({alert:?})"),
        Error::InvalidMessage(_) => "it does not speak TLS".into(),
        other => other.to_string(),
    }
}

/// rustls's usual checks, except that a serving certificate that is itself listed as an authority
/// needs no issuer. Go does the same, which is why a self-signed server works with kubectl.
#[derive(Debug)]
struct Verifier {
    trusted: Vec<Vec<u8>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
    refused: Refused,
}

/// The chain that the server presented last, if we refused it.
pub(super) type Refused = Arc<Mutex<Option<Vec<Vec<u8>>>>>;

impl Verifier {
    fn verify(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        let parsed = ParsedCertificate::try_from(leaf)?;
        if self.trusted.iter().any(|der| der == leaf.as_ref()) {
            verify_pinned(leaf, now)?;
        } else {
            let (roots, algorithms) = (&self.roots, self.algorithms.all);
            client::verify_server_cert_signed_by_trust_anchor(
                &parsed, roots, chain, now, algorithms,
            )?;
        }
        client::verify_server_name(&parsed, name)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verified = self.verify(leaf, chain, name, now);
        let presented = || {
            std::iter::once(leaf)
                .chain(chain)
                .map(|der| der.to_vec())
                .collect()
        };
        *self.refused.lock().unwrap_or_else(PoisonError::into_inner) =
            verified.is_err().then(presented);
        verified.map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, leaf, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn verify_pinned(leaf: &[u8], now: UnixTime) -> Result<(), CertificateError> {
    let leaf = Presented::from_der(leaf).ok_or(CertificateError::BadEncoding)?;
    match i64::try_from(now.as_secs()).unwrap_or(i64::MAX) {
        now if now < *leaf.validity().start() => Err(CertificateError::NotValidYet),
        now if now > *leaf.validity().end() => Err(CertificateError::Expired),
        _ if !leaf.may_serve() => Err(CertificateError::InvalidPurpose),
        _ => Ok(()),
    }
}

/// The client's side of one handshake.
#[derive(Debug)]
pub(super) struct Offer {
    pub(super) certificate: Option<Certificate>,
    /// Set if the server asks for a certificate: whether one of its signature schemes fits our
    /// key, if we have one. Where none does, rustls goes on without a certificate.
    pub(super) request: OnceLock<Option<bool>>,
}

impl ResolvesClientCert for Offer {
    fn resolve(&self, _: &[&[u8]], schemes: &[SignatureScheme]) -> Option<Certificate> {
        let fits = |certificate: &Certificate| certificate.key.choose_scheme(schemes).is_some();
        _ = self.request.set(self.certificate.as_ref().map(fits));
        self.certificate.clone()
    }

    fn has_certs(&self) -> bool {
        self.certificate.is_some()
    }
}

/// A client certificate and its key. Either text may hold other PEM blocks too.
pub(super) fn certificate_from_pem(chain: &[u8], key: &[u8]) -> Result<Certificate, KeyError> {
    let chain = CertificateDer::pem_slice_iter(chain).flatten().collect();
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| {
        if String::from_utf8_lossy(key).contains("ENCRYPTED") {
            KeyError::Encrypted
        } else {
            KeyError::NotPem
        }
    })?;
    certified(chain, key)
}

pub(super) fn certificate_from_der(
    chain: Vec<Vec<u8>>,
    pkcs8_key: Vec<u8>,
) -> Result<Certificate, KeyError> {
    let chain = chain.into_iter().map(CertificateDer::from).collect();
    certified(chain, PrivatePkcs8KeyDer::from(pkcs8_key).into())
}

/// Checks that the key is the certificate's. rustls's check, which kube uses, refuses X.509 v1.
fn certified(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<Certificate, KeyError> {
    let Some(leaf) = chain.first().and_then(|der| Presented::from_der(der)) else {
        return Err(KeyError::UnreadableCertificate);
    };
    // Go goes by a key's content, whatever its PEM label says.
    let key = PrivateKeyDer::try_from(key.secret_der().to_vec()).unwrap_or(key);
    let key = PROVIDER.key_provider.load_private_key(key);
    let key = key.map_err(|error| match leaf.rsa_bits() {
        Some(bits @ ..2048) => KeyError::TooShort(bits),
        _ => KeyError::Unsupported(error.into()),
    })?;
    if key.public_key().is_some_and(|der| !leaf.is_for(&der)) {
        return Err(KeyError::Mismatch);
    }
    Ok(Arc::new(CertifiedKey::new(chain, key)))
}
