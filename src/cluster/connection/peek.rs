//! Begins a TLS handshake to see a server's certificates, and ends it there.
//!
//! The handshake is aborted as soon as they have arrived. That is before a client sends its own
//! certificate, so no credential and no request can follow.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{AlertDescription, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio_rustls::TlsConnector;

use super::error::causes;
use super::tls::PROVIDER;
use crate::model::trust::{Certificates, Handshake};

/// For connecting and the handshake together.
const DEADLINE: Duration = Duration::from_secs(4);
/// The IPv6 address of EC2's metadata service, which is not link-local.
const EC2_METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);

/// A handshake with `host`. A cluster's users choose these hosts, so none may be a metadata service.
pub(crate) async fn directly(host: &str, port: u16) -> Handshake {
    let connect = async {
        let found = lookup_host((host.trim_matches(['[', ']']), port)).await;
        let addresses = allowed(found.map_err(|error| error.to_string())?.collect())?;
        // It connects to the addresses that were checked, and does not look the name up again.
        TcpStream::connect(&addresses[..])
            .await
            .map_err(|error| error.to_string())
    };
    over(connect, host).await
}

fn allowed(addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, String> {
    let is_forbidden = |address: &&SocketAddr| match address.ip().to_canonical() {
        IpAddr::V4(ip) => ip.is_link_local() || ip.is_unspecified(),
        IpAddr::V6(ip) => ip.is_unicast_link_local() || ip.is_unspecified() || ip == EC2_METADATA,
    };
    match addresses.iter().find(is_forbidden) {
        Some(address) => Err(format!(
            "csrprobe never connects to {}, which is link-local or no host's",
            address.ip()
        )),
        None => Ok(addresses),
    }
}

/// A handshake over whatever `connect` opens, asking for the server `name`.
pub(crate) async fn over<S: AsyncRead + AsyncWrite + Unpin>(
    connect: impl Future<Output = Result<S, String>>,
    name: &str,
) -> Handshake {
    let recorder = Arc::new(Recorder::default());
    let attempt = async {
        let name = ServerName::try_from(name.trim_matches(['[', ']']).to_owned())
            .map_err(|error| error.to_string())?;
        let config = ClientConfig::builder_with_provider(Arc::new(PROVIDER.clone()))
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(recorder.clone())
            .with_no_client_auth();
        Ok(TlsConnector::from(Arc::new(config))
            .connect(name, connect.await?)
            .await
            .err())
    };
    let ended = tokio::time::timeout(DEADLINE, attempt).await;
    // Go sends this alert when it has no certificate to show.
    let is_without_certificate = |error: &std::io::Error| {
        let alert = Error::AlertReceived(AlertDescription::InternalError);
        causes(error).any(|cause| cause.downcast_ref() == Some(&alert))
    };
    match (recorder.0.get(), ended) {
        (Some(chain), _) => Handshake::Presented(chain.clone()),
        (None, Ok(Ok(Some(error)))) if is_without_certificate(&error) => Handshake::NoCertificate,
        (None, Ok(Ok(error))) => {
            Handshake::Failed(error.map(|error| error.to_string()).unwrap_or_default())
        }
        (None, Ok(Err(why))) => Handshake::Failed(why),
        (None, Err(_)) => {
            Handshake::Failed(format!("no answer came within {} s", DEADLINE.as_secs()))
        }
    }
}

/// Keeps the server's chain, and accepts nothing.
#[derive(Debug, Default)]
struct Recorder(OnceLock<Certificates>);

impl ServerCertVerifier for Recorder {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        rest: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.0.get_or_init(|| {
            std::iter::once(leaf)
                .chain(rest)
                .map(|der| der.to_vec())
                .collect()
        });
        Err(Error::HandshakeNotComplete)
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::HandshakeNotComplete)
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::HandshakeNotComplete)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER
            .signature_verification_algorithms
            .supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only the guard is called, so nothing is connected to.
    #[test]
    fn no_link_local_address_is_allowed_however_it_is_written() {
        let is_allowed = |all: &[&str]| {
            allowed(
                all.iter()
                    .map(|ip| SocketAddr::new(ip.parse().unwrap(), 443))
                    .collect(),
            )
            .is_ok()
        };
        for address in [
            "169.254.169.254",
            "::ffff:169.254.0.1",
            "fe80::1",
            "fd00:ec2::254",
            "0.0.0.0",
        ] {
            assert!(
                !is_allowed(&[address]) && !is_allowed(&["192.0.2.1", address]),
                "{address}"
            );
        }
        assert!(is_allowed(&["192.0.2.1", "2001:db8::1", "127.0.0.1"]));
    }
}
