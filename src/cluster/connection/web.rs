//! A GET from a web server, such as a mirror, with the system's roots and the environment's proxy.

use http::header::LOCATION;
use http::{Request, Response, Uri};
use kube::client::Body;
use kube::config::ExecAuthCluster;
use tower::BoxError;

use super::connected::Connection;
use super::credentials::Secrets;
use super::environment::Environment;
use super::error::SendError;
use super::route::Route;

const MAX_REDIRECTS: usize = 10;

/// The successful reply at the end of any redirects. A login in `url` goes to its own host only.
/// An error that is worth retrying is a [`SendError::Transport`].
pub(crate) async fn get(url: String) -> Result<Response<Body>, BoxError> {
    get_in(Environment::of_process(), url).await
}

pub(super) async fn get_in(
    mut environment: Environment,
    mut url: String,
) -> Result<Response<Body>, BoxError> {
    // As for curl, `ALL_PROXY` only fills in.
    for name in ["HTTPS_PROXY", "HTTP_PROXY"] {
        let own = environment.either_case(name);
        let proxy = own.or(environment.either_case("ALL_PROXY"));
        environment.set(name, &proxy.unwrap_or_default());
    }
    for _ in 0..=MAX_REDIRECTS {
        let uri: Uri = url.parse()?;
        let (scheme, host) = uri.scheme().zip(uri.authority()).ok_or("it is not a URL")?;
        let site = ExecAuthCluster {
            server: Some(format!("{scheme}://{host}")),
            ..ExecAuthCluster::default()
        };
        let route = Route::new(site, false, &environment, &Secrets::default())?;
        let site = Connection::new("", route, None, &environment, Secrets::default())?;
        let response = site.send(Request::get(&uri).body(Vec::new())?).await?;
        let answered = format!("the server answered {}", response.status());
        let location = response.headers().get(LOCATION);
        let location = match (response.status().as_u16(), location) {
            (200, _) => return Ok(response),
            (300..400, Some(location)) => location.to_str()?,
            (408 | 429 | 500 | 502..=504, _) => Err(SendError::Transport(answered))?,
            _ => Err(answered)?,
        };
        let (folder, _) = uri.path().rsplit_once('/').unwrap_or_default();
        let next = location.parse::<Uri>().unwrap_or_default();
        url = match next.scheme_str() {
            Some("http") if scheme == "https" => Err("it is redirected from https:// to http://")?,
            Some(_) => location.to_owned(),
            None if location.starts_with("//") => format!("{scheme}:{location}"),
            None if location.starts_with('/') => format!("{scheme}://{host}{location}"),
            None => format!("{scheme}://{host}{folder}/{location}"),
        };
    }
    Err(format!("it is redirected more than {MAX_REDIRECTS} times").into())
}
