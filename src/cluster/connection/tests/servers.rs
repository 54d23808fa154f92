//! Loopback proxies, and a mirror for what a real API server does not show. Each lives as long as
//! the test's runtime.

use std::io;
use std::sync::{Arc, Mutex};

use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{NoClientAuth, WebPkiClientVerifier};
use rustls::{RootCertStore, ServerConfig, SignatureScheme};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::certificates;
use super::scene::{CLUSTER, base64, cluster_file};

/// What the proxies ask for. In a URL it is written [`PROXY_LOGIN_IN_URL`].
const PROXY_LOGIN: &str = "pat:s3cr3t@/proxy";
pub(super) const PROXY_LOGIN_IN_URL: &str = "pat:s3cr3t%40%2Fproxy";

#[derive(Clone, Copy)]
pub(super) enum Role {
    /// Tunnels every CONNECT to the shared control plane, whatever host it names.
    Proxy,
    /// The same, given the password.
    ProxyWithLogin,
    /// The same as SOCKS5.
    SocksWithLogin,
    /// Answers with a SelfSubjectReview whose user name is the request's target and authorization.
    Mirror,
    /// Sends every request on to this URL.
    Redirect(&'static str),
}

pub(super) struct Server {
    /// Such as `127.0.0.1:40123`.
    pub(super) address: String,
    seen: Seen,
}

type Seen = Arc<Mutex<Vec<String>>>;

trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

impl Server {
    pub(super) fn plain(role: Role) -> Self {
        Self::start(role, None)
    }

    /// Has a certificate from the shared control plane's CA, and asks for none.
    pub(super) fn tls(role: Role) -> Self {
        Self::verifying(role, Arc::new(NoClientAuth))
    }

    /// A mirror that asks for a certificate from that CA, knows no Ed25519, and ends the
    /// handshake if the certificate is another CA's.
    pub(super) fn asking_for_certificates() -> Self {
        let mut provider = default_provider();
        let mapping = &mut provider.signature_verification_algorithms.mapping;
        let others = mapping
            .iter()
            .filter(|(scheme, _)| *scheme != SignatureScheme::ED25519);
        *mapping = Vec::from_iter(others.copied()).leak();
        let mut roots = RootCertStore::empty();
        let authority = certificates::der(&cluster_file("ca.crt"));
        roots.add(authority.into()).unwrap();
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.into());
        let verifier = verifier.allow_unauthenticated().build().unwrap();
        Self::verifying(Role::Mirror, verifier)
    }

    fn verifying(role: Role, verifier: Arc<dyn ClientCertVerifier>) -> Self {
        let serving = certificates::serving(&["127.0.0.1"]);
        let chain =
            vec![CertificateDer::from_pem_slice(serving.certificate_pem.as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_slice(serving.key_pem.as_bytes()).unwrap();
        let config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, key);
        Self::start(role, Some(Arc::new(config.unwrap()).into()))
    }

    /// The head of each request so far, in lower case.
    pub(super) fn seen(&self) -> Vec<String> {
        self.seen.lock().unwrap().clone()
    }

    fn start(role: Role, tls: Option<TlsAcceptor>) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let listener = TcpListener::from_std(listener).unwrap();
        let server = Self {
            address,
            seen: Seen::default(),
        };
        let seen = server.seen.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (tls, seen) = (tls.clone(), seen.clone());
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => match tls.accept(socket).into_fallible().await {
                            Ok(mut socket) => serve(role, &mut socket, &seen).await,
                            // A reset could overtake the alert.
                            Err((_, mut socket)) => {
                                socket.read_to_end(&mut Vec::new()).await.map(drop)
                            }
                        },
                        None => serve(role, &mut { socket }, &seen).await,
                    }
                });
            }
        });
        server
    }
}

async fn serve(role: Role, client: &mut dyn Duplex, seen: &Seen) -> io::Result<()> {
    if matches!(role, Role::SocksWithLogin) {
        return socks(client).await;
    }
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(client.read_u8().await?.into());
    }
    seen.lock().unwrap().push(head.to_lowercase());
    let header = |wanted: &str| {
        let mut headers = head.lines().filter_map(|line| line.split_once(": "));
        headers
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
            .map(|(_, value)| value)
    };
    let login = format!("Basic {}", base64(PROXY_LOGIN));
    match role {
        Role::Mirror => {
            let target = head.split([' ', '?']).nth(1).unwrap_or_default();
            let name = format!(
                "{target} {}",
                header("authorization").unwrap_or("unauthorized")
            );
            let review = json!({"status": {"userInfo": {"username": name}}});
            let reply = "HTTP/1.1 201 Created\r\ncontent-type: application/json\r\n";
            let (review, close) = (review.to_string(), "connection: close\r\n\r\n");
            let length = format!("content-length: {}\r\n", review.len());
            client
                .write_all(format!("{reply}{length}{close}{review}").as_bytes())
                .await?;
            // Closing with the request's body unread would reset the connection.
            client.read_to_end(&mut Vec::new()).await.map(drop)
        }
        Role::Redirect(url) => {
            let reply = format!(
                "HTTP/1.1 302 Found\r\nlocation: {url}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
            );
            client.write_all(reply.as_bytes()).await
        }
        Role::ProxyWithLogin if header("proxy-authorization") != Some(&login) => {
            client
                .write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
                .await
        }
        _ => {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            tunnel(client).await
        }
    }
}

/// RFC 1928 with the login of RFC 1929, for a target given by name.
async fn socks(client: &mut dyn Duplex) -> io::Result<()> {
    client.read_u8().await?;
    counted(client).await?;
    client.write_all(&[5, 2]).await?;

    client.read_u8().await?;
    let login = [counted(client).await?, counted(client).await?].join(&b':');
    if login != PROXY_LOGIN.as_bytes() {
        return client.write_all(&[1, 1]).await;
    }
    client.write_all(&[1, 0]).await?;

    assert_eq!(client.read_u32().await?.to_be_bytes(), [5, 1, 0, 3]);
    counted(client).await?;
    client.read_u16().await?;
    client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).await?;
    tunnel(client).await
}

async fn counted(client: &mut dyn Duplex) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(bytes)
}

async fn tunnel(client: &mut dyn Duplex) -> io::Result<()> {
    let mut server = TcpStream::connect(CLUSTER.server().trim_start_matches("https://")).await?;
    tokio::io::copy_bidirectional(client, &mut server)
        .await
        .map(drop)
}
