//! Lists that the emulator would never give, or only slowly.

use gke_nodepool::{Cloud, Credentials, ErrorKind, NodePools};
use serde_json::{Value, json};
use wiremock::matchers::{path, path_regex};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::support::{CLUSTER, spec};

const GROUPS: &str = "https://www.googleapis.com/compute/v1/projects/demo-project/zones/us-central1-a/instanceGroupManagers";

/// Serves a list of pools, and the page of instance groups that belongs to each page token.
async fn serve(pools: Value, page: fn(usize) -> Value) -> (MockServer, NodePools) {
    let server = MockServer::start().await;
    Mock::given(path(format!("/v1/{CLUSTER}/nodePools")))
        .respond_with(ResponseTemplate::new(200).set_body_json(pools))
        .mount(&server)
        .await;
    Mock::given(path_regex("/instanceGroupManagers$"))
        .respond_with(move |request: &Request| {
            let token = request
                .url
                .query_pairs()
                .find(|(name, _)| name == "pageToken");
            let number = token.map_or(0, |(_, token)| token.parse().unwrap());
            ResponseTemplate::new(200).set_body_json(page(number))
        })
        .mount(&server)
        .await;
    let cloud = Cloud::builder()
        .credentials(Credentials::access_token("test"))
        .endpoint(server.uri());
    let pools = NodePools::new(&cloud.build().await.unwrap());
    (server, pools)
}

fn pool(name: &str, groups: &[&str]) -> Value {
    let urls: Vec<_> = groups
        .iter()
        .map(|group| format!("{GROUPS}/{group}"))
        .collect();
    json!({"name": name, "locations": ["us-central1-a"], "instanceGroupUrls": urls})
}

#[tokio::test]
async fn a_thousand_pools_take_one_call_and_one_for_each_page_of_groups() {
    let names = || (0..1_000).map(|number| format!("p{number}"));
    let live: Vec<_> = names().map(|name| pool(&name, &[&name])).collect();
    let (server, pools) = serve(json!({"nodePools": live}), |page| {
        let group = |number| json!({"name": format!("p{number}"), "targetSize": number});
        let groups: Vec<_> = (500 * page..500 * (page + 1)).map(group).collect();
        json!({"items": groups, "nextPageToken": if page == 0 { "1" } else { "" }})
    })
    .await;
    let specs: Vec<_> = names()
        .map(|name| spec(json!({"name": name, "nodeCount": 700})))
        .collect();
    let plans = pools.plan_all(&specs).await;
    let is_unchanged: Vec<_> = plans
        .into_iter()
        .map(|plan| plan.unwrap().is_empty())
        .collect();
    assert_eq!(
        is_unchanged,
        Vec::from_iter((0..1_000).map(|number| number == 700))
    );
    assert_eq!(server.received_requests().await.unwrap().len(), 3);
}

#[tokio::test]
async fn both_colours_of_a_zone_are_counted_and_a_group_that_is_gone_is_not() {
    let live = json!({"nodePools": [pool("web", &["blue", "green", "gone"])]});
    let (_server, pools) = serve(live, |_| {
        json!({"items": [
            {"name": "blue", "targetSize": 3},
            {"name": "green", "targetSize": 2},
            {"name": "unrelated", "targetSize": 40},
        ]})
    })
    .await;
    assert_eq!(
        pools.list(CLUSTER).await.unwrap()[0].total_node_count(),
        Some(5)
    );
}

#[tokio::test]
async fn pages_that_never_end_are_an_error() {
    let live = json!({"nodePools": [pool("web", &["web"])]});
    let (_server, pools) = serve(live, |_| json!({"nextPageToken": "1"})).await;
    let error = pools.list(CLUSTER).await.unwrap_err();
    assert!(
        error.message().ends_with("the pages go in a circle"),
        "{error}"
    );
}

#[tokio::test]
async fn a_foreign_answer_is_never_taken_for_a_cluster_without_pools() {
    for answer in [json!([]), json!({"ok": true}), json!({"nodePools": [{}]})] {
        let (_server, pools) = serve(answer, |_| json!({})).await;
        let error = pools
            .plan_all(&[spec(json!({}))])
            .await
            .remove(0)
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Other);
        assert!(error.to_string().contains("endpoint"), "{error}");
    }
}
