//! A load balancer that ends TLS, and so loses client certificates.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::harness::background::Background;
use crate::harness::error::{Context, Error};
use crate::harness::launcher::POLL;
use crate::pki::authority::{Authority, Credential};

/// Relays to the API server on the port `upstream`, and returns its own port.
pub(in crate::harness) fn start(
    background: &Background,
    upstream: u16,
    ca: &Authority,
    serving: &Credential,
) -> Result<u16, Error> {
    let relay = Relay::new(upstream, ca, serving).cannot("set up TLS for the proxy")?;
    let (listener, port) = background.within(listen).cannot("listen on 127.0.0.1")?;
    background.spawn(async move {
        loop {
            match listener.accept().await {
                Ok((client, _)) => drop(tokio::spawn(relay.clone().carry(client))),
                // Out of file descriptors, most likely, until some connection ends.
                Err(_) => tokio::time::sleep(POLL).await,
            }
        }
    });
    Ok(port)
}

fn listen() -> io::Result<(TcpListener, u16)> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let port = listener.local_addr()?.port();
    Ok((TcpListener::from_std(listener)?, port))
}

#[derive(Clone)]
struct Relay {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
    upstream: u16,
}

impl Relay {
    fn new(
        upstream: u16,
        ca: &Authority,
        serving: &Credential,
    ) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let certificate = CertificateDer::from_pem_slice(serving.certificate_pem.as_bytes())?;
        let key = PrivateKeyDer::from_pem_slice(serving.key_pem.as_bytes())?;
        let front = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)?;

        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(
            ca.certificate_pem().as_bytes(),
        )?)?;
        let back = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self {
            acceptor: Arc::new(front).into(),
            connector: Arc::new(back).into(),
            upstream,
        })
    }

    async fn carry(self, client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut client = self.acceptor.accept(client).await?;
        let server = TcpStream::connect((Ipv4Addr::LOCALHOST, self.upstream)).await?;
        server.set_nodelay(true)?;
        let name = ServerName::from(Ipv4Addr::LOCALHOST);
        let mut server = self.connector.connect(name, server).await?;
        tokio::io::copy_bidirectional(&mut client, &mut server)
            .await
            .map(drop)
    }
}
