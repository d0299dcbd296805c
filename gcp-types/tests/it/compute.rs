use std::time::Duration;

use gcp_types::internal::{ComputeRequest, for_clean_up};
use gcp_types::{Cloud, Credentials, ErrorKind};
use http::Method;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::google::*;

const PATH: &str = "projects/acme/global/images/web";

fn page(item: u32, token: &str) -> wiremock::ResponseTemplate {
    ok(json!({"items": [item], "nextPageToken": token}))
}

#[tokio::test]
async fn each_page_is_asked_for_with_the_version_the_filter_and_one_token() {
    let server = server_answering([page(1, "a&b"), page(2, "c"), page(3, "")]).await;
    let cloud = cloud_at(&server.uri(), Credentials::access_token("t")).await;
    let request = ComputeRequest::get(PATH).query("filter", "x=\"#\"");
    let items: Vec<u32> = request.list(&cloud, "listing").await.unwrap();

    assert_eq!(items, [1, 2, 3]);
    let requests = server.received_requests().await.unwrap();
    let queries = requests.iter().map(|request| request.url.query().unwrap());
    let start = "%24apiVersion=2026-09-01&filter=x%3D%22%23%22";
    let ends = ["", "&pageToken=a%26b", "&pageToken=c"];
    assert_eq!(
        Vec::from_iter(queries),
        ends.map(|end| format!("{start}{end}"))
    );
}

#[tokio::test]
async fn pages_that_go_in_a_circle_are_an_error() {
    let server = server_answering([page(1, "a"), page(2, "b"), page(3, "a")]).await;
    let cloud = cloud_at(&server.uri(), Credentials::access_token("t")).await;
    let listed = ComputeRequest::get(PATH).list::<u32>(&cloud, "listing");
    let error = listed.await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Other);
    assert_eq!(error.message(), "listing: the pages go in a circle");
}

#[tokio::test]
async fn a_post_without_a_body_states_its_length() {
    let server = server_answering([]).await;
    let cloud = cloud_at(&server.uri(), Credentials::access_token("t")).await;
    let request = ComputeRequest::new(Method::POST, PATH);
    request.call::<Value>(&cloud, "posting").await.unwrap();
    assert_eq!(headers_seen(&server, "content-length").await, ["0"]);
}

#[tokio::test]
async fn reads_share_a_few_connections_and_hold_up_neither_writes_nor_clean_up() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let cloud = cloud_at(&endpoint, Credentials::access_token("t")).await;
    let mut calls = JoinSet::new();
    let mut call = |cloud: &Cloud, method, path| {
        let (cloud, request) = (cloud.clone(), ComputeRequest::new(method, path));
        calls.spawn(async move { request.call::<Value>(&cloud, "calling").await });
    };
    (0..200).for_each(|_| call(&cloud, Method::GET, "read"));
    call(&cloud, Method::POST, "write");
    call(&for_clean_up(&cloud), Method::GET, "tidy");

    // Nothing is answered, so no read gives up its turn before its try times out.
    let (mut connections, mut starts) = (Vec::new(), Vec::new());
    let accept_all = async {
        while starts.len() < 66 {
            let (mut connection, _) = listener.accept().await.unwrap();
            let mut start = [0; 20];
            connection.read_exact(&mut start).await.unwrap();
            starts.push(String::from_utf8_lossy(&start).into_owned());
            connections.push(connection);
        }
    };
    let accepted = tokio::time::timeout(Duration::from_secs(45), accept_all).await;
    accepted.unwrap();
    let count = |name| starts.iter().filter(|start| start.contains(name)).count();
    assert_eq!(["/read", "POST", "/tidy"].map(count), [64, 1, 1]);
}
