//! Lists and watches, against a loopback server that gives prepared replies in turn.

use std::sync::{Arc, Mutex};

use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::{Client, Limits};
use crate::cluster::ApiError;
use crate::cluster::connection::Connection;

type Reply = (u16, String);
type Requests = Arc<Mutex<Vec<String>>>;

/// A client, and the path and query of each request that it has sent.
async fn serve(replies: Vec<Reply>) -> (Client, Requests) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let requests = Requests::default();
    let received = requests.clone();
    tokio::spawn(async move {
        for (code, body) in replies {
            let (mut socket, _) = listener.accept().await.unwrap();
            let mut lines = BufReader::new(&mut socket).lines();
            let first = lines.next_line().await.unwrap().unwrap();
            received
                .lock()
                .unwrap()
                .push(first.split(' ').nth(1).unwrap().to_owned());
            while !lines.next_line().await.unwrap().unwrap().is_empty() {}
            let length = body.len();
            let head =
                format!("HTTP/1.1 {code} X\r\nconnection: close\r\ncontent-length: {length}");
            // The client hangs up on a reply that is too large.
            let _ = socket
                .write_all(format!("{head}\r\n\r\n{body}").as_bytes())
                .await;
        }
    });
    let kubeconfig = json!({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": server}}],
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    let connection = Connection::open(Some(file.path()), None).unwrap();
    (Client::new(connection, Limits::default(), None), requests)
}

/// `objects` are written `namespace/name`.
fn page(version: &str, objects: &[&str], token: Option<&str>) -> Reply {
    let item = |object: &&str| {
        let (namespace, name) = object.split_once('/').unwrap();
        json!({"metadata": {"namespace": namespace, "name": name}, "label": object})
    };
    let metadata = json!({"resourceVersion": version, "continue": token});
    let items: Vec<_> = objects.iter().map(item).collect();
    (
        200,
        json!({"metadata": metadata, "items": items}).to_string(),
    )
}

fn status(code: u16) -> Value {
    json!({"kind": "Status", "code": code, "message": "too old"})
}

fn failure(code: u16) -> Reply {
    (code, status(code).to_string())
}

/// Lists into a type that has no name, as some callers do.
async fn list(client: &Client) -> (Vec<String>, Result<String, ApiError>) {
    #[derive(Deserialize)]
    struct Item {
        label: String,
    }

    let mut labels = Vec::new();
    let each = |item: Item| labels.push(item.label);
    let version = client.list("/pods", "labelSelector=a%3Db", each).await;
    (labels, version)
}

#[tokio::test]
async fn every_page_is_asked_for_with_the_selector_and_retried_if_need_be() {
    let first = page("7", &["x/a"], Some("to+b="));
    let (client, requests) = serve(vec![first, failure(502), page("7", &["x/b"], None)]).await;
    let (labels, version) = list(&client).await;
    assert_eq!(labels, ["x/a", "x/b"]);
    assert_eq!(version.unwrap(), "7");
    let requests = requests.lock().unwrap();
    assert!(requests[0].ends_with("limit=500&labelSelector=a%3Db"));
    assert!(requests[2].ends_with("limit=500&continue=to%2Bb%3D&labelSelector=a%3Db"));
}

#[tokio::test]
async fn an_expired_continue_token_lists_again_without_repeating_an_object() {
    let (client, requests) = serve(vec![
        page("7", &["x/b", "x/c"], Some("old")),
        failure(410),
        page("9", &["x/a", "x/b"], Some("new")),
        page("9", &["x/c", "y/b"], None),
    ])
    .await;
    let (labels, version) = list(&client).await;
    assert_eq!(labels, ["x/b", "x/c", "x/a", "y/b"]);
    // A watch from 9 would miss what happened to x/b and x/c since they were handed over.
    assert_eq!(version.unwrap(), "7");
    assert!(!requests.lock().unwrap()[2].contains("continue"));
}

#[tokio::test]
async fn a_list_whose_tokens_keep_expiring_fails() {
    let attempts = (0..4).flat_map(|_| [page("7", &["x/a"], Some("old")), failure(410)]);
    let (client, requests) = serve(attempts.collect()).await;
    let (labels, version) = list(&client).await;
    assert_eq!(labels, ["x/a"]);
    assert!(version.unwrap_err().is(410));
    assert_eq!(requests.lock().unwrap().len(), 8);
}

#[tokio::test]
async fn a_watch_tells_changes_from_deletions_and_errors() {
    let event =
        |kind: &str, object: Value| format!("{}\n", json!({"type": kind, "object": object}));
    let events =
        event("MODIFIED", json!(1)) + &event("DELETED", json!(2)) + &event("ERROR", status(410));
    let (client, requests) = serve(vec![(200, events), failure(403)]).await;
    let watch = client.watch::<u8>("/pods", Some("a=b"), "7").await.unwrap();
    let changes: Vec<_> = watch.collect().await;
    let [Ok(modified), Ok(deleted), Err(expired)] = &changes[..] else {
        panic!("not two changes and an error")
    };
    assert_eq!((modified.object, modified.deleted), (1, false));
    assert_eq!((deleted.object, deleted.deleted), (2, true));
    assert!(expired.is(410));
    assert!(requests.lock().unwrap()[0].ends_with("fieldSelector=a%3Db&resourceVersion=7"));

    let refused = client.watch::<u8>("/pods", None, "7").await.err().unwrap();
    assert_eq!(refused.code(), Some(403));
}

#[tokio::test]
async fn an_endless_event_ends_the_watch() {
    let (client, _) = serve(vec![(200, " ".repeat(9 << 20))]).await;
    let watch = client.watch::<u8>("/pods", None, "7").await.unwrap();
    let error = Box::pin(watch).next().await.unwrap().err().unwrap();
    assert!(error.to_string().contains("larger than 8 MiB"), "{error}");
}

/// Why [`Client`] retries by itself. A load balancer answers 502 while an API server restarts.
#[tokio::test]
async fn kube_does_not_retry_a_bad_gateway() {
    let (client, _) = serve(vec![failure(502), (200, "{}".into())]).await;
    let config = kube::Config::new(client.connection().server().parse().unwrap());
    let request = http::Request::get("/version").body(Vec::new()).unwrap();
    let reply = kube::Client::try_from(config)
        .unwrap()
        .request_text(request)
        .await;
    assert!(matches!(reply, Err(kube::Error::Api(status)) if status.code == 502));
}
