//! Listing and watching a collection. kube builds the requests and decodes a watch's events.
//! Every request still goes through [`Client`], so that its limits, clock and health apply.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, future};
use http::{Method, Response};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::core::{ListMeta, Request};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tower::{BoxError, service_fn};

use super::Client;
use crate::cluster::ApiError;

const PAGE_SIZE: u32 = 500;
const MAX_PAGES: usize = 2000;
/// How often a list starts again because its continue token has expired.
const MAX_RELISTS: usize = 3;
/// The server ends a watch after this long, and the caller then opens the next one.
pub(crate) const WATCH_SECONDS: u32 = 60;
const MAX_EVENT_BYTES: usize = 8 << 20;

/// An object that a watch has seen added, modified or deleted.
pub(crate) struct Change<T> {
    pub(crate) object: T,
    pub(crate) deleted: bool,
}

impl Client {
    /// Hands each item to `each`, a page at a time, so that a long list is never all in memory.
    /// `query` holds any selectors, already escaped. Returns a resourceVersion from which a watch
    /// misses no change.
    ///
    /// A continue token expires when etcd is compacted, which a slow list of a busy cluster can
    /// run into. The list then starts again, and skips the objects that `each` has already had.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &str,
        each: impl FnMut(T),
    ) -> Result<String, ApiError> {
        self.list_in_pages_of(PAGE_SIZE, path, query, each).await
    }

    /// The same, for objects that are so large that a usual page would be too.
    pub(crate) async fn list_in_pages_of<T: DeserializeOwned>(
        &self,
        page_size: u32,
        path: &str,
        query: &str,
        mut each: impl FnMut(T),
    ) -> Result<String, ApiError> {
        let mut params = ListParams::default().limit(page_size);
        let mut delivered = Delivered::default();
        let mut first_version = None;
        let mut relists = 0;
        for _ in 0..MAX_PAGES {
            let request = Request::new(path)
                .list(&params)
                .map_err(ApiError::not_built)?;
            let mut uri = request.uri().to_string();
            if !query.is_empty() {
                uri = format!("{uri}&{query}");
            }
            let parse = |body: &[u8]| Page::<T>::parse(body, relists > 0);
            let (page, names) = match self.call_and_parse(Method::GET, &uri, None, parse).await {
                Err(error)
                    if error.is(410)
                        && params.continue_token.is_some()
                        && relists < MAX_RELISTS =>
                {
                    relists += 1;
                    params.continue_token = None;
                    continue;
                }
                reply => reply?,
            };
            let mut names = names.iter();
            for item in page.items.into_iter().flatten() {
                if names.next().is_none_or(|name| delivered.insert(name)) {
                    each(item);
                }
            }
            // After a new start, the objects from before it are still as old as the first page.
            let version = first_version.get_or_insert(page.metadata.resource_version);
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params.continue_token = Some(token),
                None => return Ok(version.take().unwrap_or_default()),
            }
        }
        Err(ApiError::Unreachable(format!(
            "{path} has over {MAX_PAGES} pages"
        )))
    }

    /// The changes after `version`, until the server ends the watch. Nothing is retried: after an
    /// error, such as 410 for a version that is too old, the caller lists again.
    pub(crate) async fn watch<T: Clone + DeserializeOwned>(
        &self,
        path: &str,
        field_selector: Option<&str>,
        version: &str,
    ) -> Result<impl Stream<Item = Result<Change<T>, ApiError>> + use<T>, ApiError> {
        let mut params = WatchParams::default()
            .timeout(WATCH_SECONDS)
            .disable_bookmarks();
        params.field_selector = field_selector.map(str::to_owned);
        let request = Request::new(path)
            .watch(&params, version)
            .map_err(ApiError::not_built)?;
        let events = self.kube_for_watches().request_events::<T>(request).await?;
        Ok(events.filter_map(|event| {
            future::ready(match event {
                Ok(WatchEvent::Added(object) | WatchEvent::Modified(object)) => Some(Ok(Change {
                    object,
                    deleted: false,
                })),
                Ok(WatchEvent::Deleted(object)) => Some(Ok(Change {
                    object,
                    deleted: true,
                })),
                Ok(WatchEvent::Bookmark(_)) => None,
                Ok(WatchEvent::Error(status)) => Some(Err(kube::Error::Api(status).into())),
                Err(error) => Some(Err(error.into())),
            })
        }))
    }

    /// A kube client whose requests are opened by [`Self::stream`].
    fn kube_for_watches(&self) -> kube::Client {
        let client = self.clone();
        let service = service_fn(move |request: http::Request<kube::client::Body>| {
            let (client, uri) = (client.clone(), request.uri().to_string());
            async move {
                let body = client.stream(&uri).await?;
                let frames = with_bounded_lines(body).map_ok(Frame::data);
                Ok::<_, ApiError>(Response::new(StreamBody::new(frames)))
            }
        });
        kube::Client::new(service, "default")
    }
}

/// kube buffers a watch's event until its line ends, however long that takes.
fn with_bounded_lines(body: kube::client::Body) -> impl Stream<Item = Result<Bytes, BoxError>> {
    let mut line_length = 0;
    body.into_data_stream().map(move |chunk| {
        let chunk = chunk?;
        line_length = match memchr::memrchr(b'\n', &chunk) {
            Some(line_end) => chunk.len() - line_end - 1,
            None => line_length + chunk.len(),
        };
        if line_length > MAX_EVENT_BYTES {
            return Err(format!("an event is larger than {} MiB", MAX_EVENT_BYTES >> 20).into());
        }
        Ok(chunk)
    })
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: ListMeta,
    items: Option<Vec<T>>,
}

impl<T: DeserializeOwned> Page<T> {
    /// The page, and the names of its items. A caller's type may leave the name out, so names take
    /// a second pass. It is skipped for the last page of a list that has never started again.
    fn parse(body: &[u8], is_relist: bool) -> serde_json::Result<(Self, Vec<Named>)> {
        let page: Self = serde_json::from_slice(body)?;
        if page.metadata.continue_.is_none() && !is_relist {
            return Ok((page, Vec::new()));
        }
        let names: Page<Named> = serde_json::from_slice(body)?;
        Ok((page, names.items.unwrap_or_default()))
    }
}

#[derive(Deserialize)]
struct Named {
    #[serde(default)]
    metadata: Name,
}

#[derive(Default, Deserialize, Hash)]
struct Name {
    namespace: Option<String>,
    name: Option<String>,
}

/// The objects that a list has handed over, as 64-bit hashes of their names to keep it small.
#[derive(Default)]
struct Delivered {
    hasher: RandomState,
    hashes: HashSet<u64>,
}

impl Delivered {
    /// Notes an object, and returns whether it is new.
    fn insert(&mut self, object: &Named) -> bool {
        self.hashes.insert(self.hasher.hash_one(&object.metadata))
    }
}
