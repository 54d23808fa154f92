//! kube's client on top of our connector, which records what each TLS handshake showed.
//!
//! To explain a failed login, csrprobe must know whether the server asked for a certificate and
//! whether ours was sent, and kube's connector does not tell. It also gives a SOCKS proxy no
//! password, and tunnels plain HTTP with CONNECT where kubectl has the proxy forward it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::header::PROXY_AUTHORIZATION;
use http::{HeaderMap, Request, Response, Uri};
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::Body;
use kube::client::middleware::BaseUriLayer;
use rustls::AlertDescription;
use tower::{BoxError, Layer, Service, ServiceExt, service_fn};

use super::error::SendError;
use super::route::Route;
use super::tls::{Certificate, Offer};

const CONNECT_DEADLINE: Duration = Duration::from_secs(8);
const TCP_KEEPALIVE: Duration = Duration::from_secs(30);

/// Idle sockets to one server, all of which presented the same certificate.
pub(super) struct Pool {
    pub(super) route: Arc<Route>,
    headers: HeaderMap,
    observed: Arc<Mutex<Observed>>,
    client: Mutex<Option<(Option<Certificate>, kube::Client)>>,
}

/// What a pool's handshakes have shown so far.
#[derive(Clone, Default)]
pub(super) struct Observed {
    pub(super) connections: usize,
    pub(super) asked_for_certificate: Option<bool>,
    pub(super) sent_certificate: Option<bool>,
    pub(super) alert: Option<AlertDescription>,
}

impl Pool {
    pub(super) fn new(route: Arc<Route>, mut headers: HeaderMap) -> Arc<Self> {
        let login = route
            .forwarding_proxy()
            .and_then(|proxy| proxy.authorization.clone());
        headers.extend(login.map(|login| (PROXY_AUTHORIZATION, login)));
        Arc::new(Self {
            route,
            headers,
            observed: Arc::default(),
            client: Mutex::default(),
        })
    }

    pub(super) async fn send(
        &self,
        mut request: Request<Vec<u8>>,
        certificate: &Option<Certificate>,
    ) -> Result<Response<Body>, SendError> {
        request.headers_mut().extend(self.headers.clone());
        let response = self.client(certificate).send(request.map(Body::from)).await;
        let response = response.map_err(|error| {
            self.route
                .classify_failure("no reply from", "the server", error.into())
        });
        lock(&self.observed).alert = response.as_ref().err().and_then(SendError::alert);
        response
    }

    pub(super) fn observed(&self) -> Observed {
        lock(&self.observed).clone()
    }

    /// The client certificate that was available to the last request.
    pub(super) fn certificate(&self) -> Option<Certificate> {
        lock(&self.client).as_ref()?.0.clone()
    }

    /// A socket keeps the identity of its handshake, so a renewed certificate gets a new client.
    fn client(&self, certificate: &Option<Certificate>) -> kube::Client {
        let mut client = lock(&self.client);
        let chain = certificate.as_ref().map(|certificate| &certificate.cert);
        client.take_if(|(shown, _)| shown.as_ref().map(|shown| &shown.cert) != chain);
        let build = || match self.route.forwarding_proxy() {
            Some(_) => (None, self.build::<true>(None)),
            None => (
                certificate.clone(),
                self.build::<false>(certificate.clone()),
            ),
        };
        client.get_or_insert_with(build).1.clone()
    }

    fn build<const FORWARDED: bool>(&self, certificate: Option<Certificate>) -> kube::Client {
        let (route, observed) = (self.route.clone(), self.observed.clone());
        let connector = service_fn(move |_: Uri| {
            let socket = connect(route.clone(), certificate.clone(), observed.clone());
            Box::pin(async {
                socket
                    .await
                    .map(|socket| Box::new(socket) as Socket<FORWARDED>)
            })
        });
        // hyper resends a request on another socket only if none of it was written, which is safe.
        let client = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .build::<_, Body>(connector);
        let base = BaseUriLayer::new(self.route.server.uri.clone());
        kube::Client::new(base.layer(client), "default")
    }
}

async fn connect(
    route: Arc<Route>,
    certificate: Option<Certificate>,
    observed: Arc<Mutex<Observed>>,
) -> Result<Socket, SendError> {
    let offer = Arc::new(Offer {
        certificate,
        request: Default::default(),
    });
    let mut tls = route.tls.clone();
    tls.client_auth_cert_resolver = offer.clone();
    let name = Arc::new(FixedServerNameResolver::new(route.server_name.clone()));
    let dialled = route.clone();
    let dial = service_fn(move |_: Uri| {
        let route = dialled.clone();
        async move {
            let (stage, peer) = match route.proxy {
                Some(_) => ("cannot connect through", "the proxy"),
                None => ("cannot connect to", "the server"),
            };
            let socket = dial(&route).await;
            socket.map_err(|error| route.classify_failure(stage, peer, error))
        }
    });
    let socket = HttpsConnector::new(dial, tls, false, name).call(route.server.origin.clone());
    let socket = tokio::time::timeout(CONNECT_DEADLINE, socket).await;
    let socket = socket.map_err(|_| SendError::ConnectTimeout {
        through_proxy: route.proxy.is_some(),
        deadline: CONNECT_DEADLINE,
    })?;

    let mut observed = lock(&observed);
    let request = offer.request.get().copied();
    // A handshake that failed before any CertificateRequest says nothing about whether one would come.
    if socket.is_ok() && route.server.is_tls() || request.is_some() {
        observed.asked_for_certificate = Some(request.is_some());
        observed.sent_certificate = request.flatten();
    }
    let socket =
        socket.map_err(|error| route.classify_failure("cannot connect to", "the server", error))?;
    observed.connections += 1;
    Ok(Box::new(socket))
}

pub(super) async fn dial(route: &Route) -> Result<Socket, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(TCP_KEEPALIVE));
    let server = route.server.origin.clone();
    let Some(proxy) = &route.proxy else {
        return Ok(Box::new(tcp.oneshot(server).await?));
    };
    let via = proxy.url.origin.clone();
    if proxy.is_socks() {
        let mut socks = SocksV5::new(via, tcp);
        if let Some((user, password)) = proxy.url.login.clone() {
            socks = socks.with_auth(user, password);
        }
        return Ok(Box::new(socks.oneshot(server).await?));
    }
    // kubectl checks a proxy against the cluster's authorities too.
    let to_proxy = HttpsConnector::from((tcp, route.tls.clone()));
    if !route.server.is_tls() {
        return Ok(Box::new(to_proxy.oneshot(via).await?));
    }
    let mut tunnel = Tunnel::new(via, to_proxy);
    if let Some(authorization) = proxy.authorization.clone() {
        tunnel = tunnel.with_auth(authorization);
    }
    Ok(Box::new(tunnel.oneshot(server).await?))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A `FORWARDED` socket leads to a proxy that forwards plain HTTP, so hyper must write each
/// request's whole URL on it instead of only the path.
pub(super) type Socket<const FORWARDED: bool = false> = Box<dyn Stream<FORWARDED>>;

pub(super) trait Stream<const FORWARDED: bool>: Read + Write + Send + Unpin {}

impl<T: Read + Write + Send + Unpin, const FORWARDED: bool> Stream<FORWARDED> for T {}

impl<const FORWARDED: bool> Connection for Box<dyn Stream<FORWARDED> + '_> {
    fn connected(&self) -> Connected {
        Connected::new().proxy(FORWARDED)
    }
}
