//! Serves the latest metrics over plain HTTP, for `explain --listen`.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

/// A connection is closed after this long, whatever its client does.
const PATIENCE: Duration = Duration::from_secs(30);

/// As in Prometheus's own flags, a port alone stands for every address.
pub(super) fn address(text: &str) -> Result<SocketAddr, String> {
    let whole = match text.split_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.to_owned(),
    };
    whole
        .parse()
        .map_err(|_| "write it as 127.0.0.1:9469, or as :9469 for every address".to_owned())
}

/// A scrape only gets the latest text, so no client can make csrprobe call the API server.
pub(super) async fn serve(listener: TcpListener, latest: watch::Receiver<Bytes>) {
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // There may be no file descriptor left for the moment.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let latest = latest.clone();
        let service = service_fn(move |request| reply(request, latest.clone()));
        let connection = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(socket), service);
        tokio::spawn(timeout(PATIENCE, connection));
    }
}

async fn reply<B>(
    request: Request<B>,
    mut latest: watch::Receiver<Bytes>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let mut response = Response::new(Full::from("The metrics are at /metrics.\n"));
    if request.uri().path() != "/metrics" {
        *response.status_mut() = StatusCode::NOT_FOUND;
    } else if let Ok(text) = latest.wait_for(|text| !text.is_empty()).await {
        *response.body_mut() = Full::new(text.clone());
    }
    let kind = http::HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
    response.headers_mut().insert(CONTENT_TYPE, kind);
    Ok(response)
}
