//! Exact requests, and answers that the emulator would never give.

use std::sync::atomic::{AtomicU32, Ordering};

use gke_nodepool::{
    Allow, Applied, Cloud, Credentials, ErrorKind, NodePools, ObservedPool, PoolEvent, Result,
    Token, TokenSource, async_trait,
};
use google_cloud_container_v1::model;
use serde_json::{Value, json};
use wiremock::matchers::{method, path};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::support::{CLUSTER, POOL, live, quick_retries, spec, with_events};

const OPERATIONS: &str = "projects/demo-project/locations/us-central1-a/operations";

struct CountedTokens(AtomicU32);

#[async_trait]
impl TokenSource for CountedTokens {
    async fn token(&self) -> Result<Token> {
        Ok(Token::new(format!(
            "token-{}",
            self.0.fetch_add(1, Ordering::Relaxed)
        )))
    }
}

/// A server that follows a script, and a client of it.
struct Script {
    server: MockServer,
    pools: NodePools,
}

impl Script {
    async fn start() -> Self {
        let server = MockServer::start().await;
        let cloud = Cloud::builder()
            .credentials(Credentials::token_source(CountedTokens(AtomicU32::new(1))))
            .endpoint(server.uri())
            .retry(quick_retries());
        Self {
            pools: NodePools::new(&cloud.build().await.unwrap()),
            server,
        }
    }

    /// Gives the answers in turn, and the last one for ever.
    async fn on<const N: usize>(&self, verb: &str, resource: &str, answers: [ResponseTemplate; N]) {
        for (number, answer) in (1..).zip(answers) {
            let mock = Mock::given(method(verb))
                .and(path(format!("/v1/{resource}")))
                .respond_with(answer);
            let mock = if number < N {
                mock.up_to_n_times(1)
            } else {
                mock
            };
            mock.mount(&self.server).await;
        }
    }

    /// Applies what `want` asks of the pool that [`pool`] answers with for `have`.
    async fn apply(&self, want: Value, have: Value) -> (Result<ObservedPool>, Vec<PoolEvent>) {
        let plan = gke_nodepool::plan(&spec(want), Some(&live(have))).unwrap();
        let (outcome, events) = with_events(self.pools.apply(plan, Allow::RecreateNodes)).await;
        (outcome.map(Applied::into_pool).map_err(Into::into), events)
    }

    async fn add_tag(&self) -> Result<ObservedPool> {
        self.apply(tagged(), json!({})).await.0
    }

    async fn requests(&self) -> Vec<Request> {
        self.server.received_requests().await.unwrap()
    }

    async fn bodies(&self) -> Vec<Value> {
        let requests = self.requests().await;
        requests
            .iter()
            .filter(|request| request.method != "GET")
            .map(|request| request.body_json().unwrap())
            .collect()
    }

    /// Each request's verb and the last part of its path.
    async fn calls(&self) -> String {
        let call = |request: &Request| {
            format!(
                "{} {}",
                request.method,
                request.url.path().rsplit('/').next().unwrap()
            )
        };
        self.requests()
            .await
            .iter()
            .map(call)
            .collect::<Vec<_>>()
            .join(", ")
    }
}

fn tagged() -> Value {
    json!({"config": {"tags": ["a"]}})
}

fn ok(body: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(body)
}

fn pool(fields: Value) -> ResponseTemplate {
    ok(live(fields).as_json().clone())
}

fn operation(status: &str, error: Value) -> Value {
    let target = "https://container.googleapis.com/v1/projects/123/zones/us-central1-a/clusters/demo/nodePools/web";
    json!({"name": "operation-1", "status": status, "error": error, "targetLink": target})
}

fn done() -> ResponseTemplate {
    ok(operation("DONE", Value::Null))
}

fn refusal(code: u16, status: &str) -> ResponseTemplate {
    ResponseTemplate::new(code)
        .set_body_json(json!({"error": {"code": code, "status": status, "message": "no"}}))
}

fn html(code: u16) -> ResponseTemplate {
    ResponseTemplate::new(code).set_body_raw("<html><h1>Proxy</h1></html>", "text/html")
}

fn cut_off() -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_raw(r#"{"name": "operat"#, "application/json")
}

fn unknown_outcomes() -> [ResponseTemplate; 5] {
    [
        refusal(503, "UNAVAILABLE"),
        html(502),
        html(200),
        cut_off(),
        ok(json!({})),
    ]
}

#[tokio::test]
async fn false_empty_unknown_fields_and_the_etag_reach_the_wire() {
    let script = Script::start().await;
    let have = json!({
        "autoscaling": {"enabled": true, "maxNodeCount": 3},
        "config": {"tags": ["a"], "kubeletConfig": {"invented": {"mode": "NEW_WORD"}}},
    });
    script.on("GET", POOL, [pool(have.clone())]).await;
    script.on("PUT", POOL, [done()]).await;
    script
        .on("POST", &format!("{POOL}:setAutoscaling"), [done()])
        .await;
    let want = json!({
        "autoscaling": {"enabled": false},
        "config": {"tags": [], "diskSizeGb": 50},
        "overlay": {"config": {"kubeletConfig": {"cpuCfsQuota": false}}},
    });
    script.apply(want, have).await.0.unwrap();
    let kubelet =
        json!({"cpuCfsQuota": false, "maxParallelImagePulls": 2, "invented": {"mode": "NEW_WORD"}});
    let expected = [
        json!({"autoscaling": {"enabled": false}}),
        json!({"tags": {"tags": []}, "etag": "one"}),
        json!({"diskSizeGb": "50", "etag": "one"}),
        json!({"kubeletConfig": kubelet, "etag": "one"}),
    ];
    assert_eq!(script.bodies().await, expected);
}

#[test]
fn googles_generated_models_know_every_name_and_word_that_we_send() {
    fn judge<Model: serde::de::DeserializeOwned + std::fmt::Debug>(request: &Value) {
        let model = format!(
            "{:?}",
            serde_json::from_value::<Model>(request.clone()).unwrap()
        );
        assert!(
            !model.contains("_unknown_fields") && !model.contains("UnknownValue"),
            "{model}"
        );
    }
    let every = crate::specs::every_field();
    judge::<model::CreateNodePoolRequest>(
        gke_nodepool::plan(&every, None).unwrap().steps()[0].request(),
    );
    let on = json!({"enabled": true});
    let others = spec(
        json!({"nodeCount": 1, "locations": ["us-central1-a"], "overlay": {
            "networkConfig": {"enablePrivateNodes": true},
            "config": {
                "imageType": "UBUNTU_CONTAINERD",
                "resourceManagerTags": {"tags": {"tagKeys/1": "tagValues/2"}},
                "kubeletConfig": {"cpuManagerPolicy": "static"},
                "linuxNodeConfig": {"cgroupMode": "CGROUP_MODE_V2"},
                "containerdConfig": {"writableCgroups": on},
                "windowsNodeConfig": {"osVersion": "OS_VERSION_LTSC2022"},
                "workloadMetadataConfig": {"mode": "GKE_METADATA"},
                "loggingConfig": {"variantConfig": {"variant": "MAX_THROUGHPUT"}},
                "gcfsConfig": on,
                "fastSocket": on,
            },
        }}),
    );
    let plans =
        [every, others].map(|spec| gke_nodepool::plan(&spec, Some(&live(json!({})))).unwrap());
    assert_eq!(plans[1].steps().len(), 13, "{}", plans[1]);
    for step in plans.iter().flat_map(|plan| plan.steps()) {
        match step.call().map(|call| call.to_string()).as_deref() {
            Some("update") => judge::<model::UpdateNodePoolRequest>(step.request()),
            Some("setAutoscaling") => judge::<model::SetNodePoolAutoscalingRequest>(step.request()),
            Some("setManagement") => judge::<model::SetNodePoolManagementRequest>(step.request()),
            Some("setSize") => judge::<model::SetNodePoolSizeRequest>(step.request()),
            other => assert_eq!(other, None),
        }
    }
}

#[tokio::test]
async fn unknown_fields_and_words_survive_a_read() {
    let script = Script::start().await;
    let answer =
        json!({"name": "web", "status": "HIBERNATING", "config": {"invented": [false, 0]}});
    script.on("GET", POOL, [ok(answer.clone())]).await;
    let pool = script.pools.get(POOL).await.unwrap();
    assert_eq!(*pool.as_json(), answer);
    assert_eq!(pool.status().unwrap().as_str(), "HIBERNATING");
}

#[tokio::test]
async fn a_read_is_tried_again_after_429_503_a_proxy_error_and_a_cut_off_body() {
    let script = Script::start().await;
    let answers = [
        refusal(429, "RESOURCE_EXHAUSTED"),
        refusal(503, "UNAVAILABLE"),
        html(502),
        cut_off(),
        pool(json!({})),
    ];
    script.on("GET", POOL, answers).await;
    assert_eq!(script.pools.get(POOL).await.unwrap().etag(), Some("one"));
    assert_eq!(script.requests().await.len(), 5);
}

#[tokio::test]
async fn a_foreign_answer_is_never_taken_for_a_pool_or_for_its_absence() {
    for answer in [html(404), html(200), ok(json!({}))] {
        let script = Script::start().await;
        script.on("GET", POOL, [answer]).await;
        let error = script.pools.plan(&spec(json!({}))).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Other);
        assert!(error.to_string().contains("endpoint"), "{error}");
        assert_eq!(
            script.pools.delete(POOL).await.unwrap_err().kind(),
            ErrorKind::Other
        );
    }
}

#[tokio::test]
async fn a_write_refused_with_429_or_for_an_expired_token_is_sent_again() {
    let script = Script::start().await;
    script.on("GET", POOL, [pool(json!({}))]).await;
    script
        .on(
            "PUT",
            POOL,
            [
                refusal(429, "RESOURCE_EXHAUSTED"),
                refusal(401, "UNAUTHENTICATED"),
                done(),
            ],
        )
        .await;
    script.add_tag().await.unwrap();
    assert_eq!(
        script.calls().await,
        "GET web, PUT web, PUT web, PUT web, GET web"
    );
    assert_eq!(
        script.requests().await[3].headers["authorization"],
        "Bearer token-2"
    );
}

// https://github.com/hashicorp/terraform-provider-google/issues/10366
#[tokio::test]
async fn a_refusal_that_will_not_pass_ends_the_run_at_once() {
    let cases = [
        (refusal(400, "FAILED_PRECONDITION"), ErrorKind::InvalidInput),
        (refusal(409, "ABORTED"), ErrorKind::Conflict),
        (refusal(403, "PERMISSION_DENIED"), ErrorKind::Permission),
    ];
    for (answer, kind) in cases {
        let script = Script::start().await;
        script.on("GET", POOL, [pool(json!({}))]).await;
        script.on("PUT", POOL, [answer]).await;
        let error = script.add_tag().await.unwrap_err();
        assert_eq!((error.kind(), error.outcome_is_unknown()), (kind, false));
        assert_eq!(script.calls().await, "GET web, PUT web");
    }
}

#[tokio::test]
async fn a_write_with_an_unknown_outcome_that_arrived_is_followed_and_not_resent() {
    for answer in unknown_outcomes() {
        let script = Script::start().await;
        script
            .on("GET", POOL, [pool(json!({})), pool(tagged())])
            .await;
        script.on("PUT", POOL, [answer]).await;
        script
            .on(
                "GET",
                OPERATIONS,
                [ok(
                    json!({"operations": [operation("RUNNING", Value::Null)]}),
                )],
            )
            .await;
        script
            .on("GET", &format!("{OPERATIONS}/operation-1"), [done()])
            .await;
        let (pool, events) = script.apply(tagged(), json!({})).await;
        assert_eq!(pool.unwrap().config().tags(), ["a"]);
        assert!(
            matches!(events[1], PoolEvent::ReplyLost { .. }),
            "{events:?}"
        );
        assert_eq!(
            script.calls().await,
            "GET web, PUT web, GET operations, GET operation-1, GET web, GET web"
        );
    }
}

#[tokio::test]
async fn a_write_with_an_unknown_outcome_that_left_no_trace_is_resent_after_a_look() {
    for answer in unknown_outcomes() {
        let script = Script::start().await;
        script.on("GET", POOL, [pool(json!({}))]).await;
        script.on("PUT", POOL, [answer, done()]).await;
        script.on("GET", OPERATIONS, [ok(json!({}))]).await;
        script.add_tag().await.unwrap();
        assert_eq!(
            script.calls().await,
            "GET web, PUT web, GET operations, GET web, PUT web, GET web"
        );
    }
}

#[tokio::test]
async fn resending_ends_and_never_happens_without_a_look() {
    for (operations, writes) in [(ok(json!({})), 4), (refusal(403, "PERMISSION_DENIED"), 1)] {
        let script = Script::start().await;
        script.on("GET", POOL, [pool(json!({}))]).await;
        script.on("PUT", POOL, [refusal(503, "UNAVAILABLE")]).await;
        script.on("GET", OPERATIONS, [operations]).await;
        assert!(script.add_tag().await.unwrap_err().outcome_is_unknown());
        assert_eq!(script.bodies().await.len(), writes);
    }
}

#[tokio::test]
async fn a_lost_write_whose_operation_failed_is_an_error_though_the_pool_shows_it() {
    let script = Script::start().await;
    script
        .on("GET", POOL, [pool(json!({})), pool(tagged())])
        .await;
    script.on("PUT", POOL, [cut_off()]).await;
    let failed = operation(
        "DONE",
        json!({"code": 8, "message": "[GCE_STOCKOUT] no room"}),
    );
    script
        .on("GET", OPERATIONS, [ok(json!({"operations": [failed]}))])
        .await;
    assert_eq!(
        script.add_tag().await.unwrap_err().kind(),
        ErrorKind::Stockout
    );
    assert_eq!(script.bodies().await.len(), 1);
}

#[tokio::test]
async fn a_lost_write_that_was_cancelled_meanwhile_is_not_sent_again() {
    let script = Script::start().await;
    script
        .on(
            "GET",
            POOL,
            [pool(json!({})), pool(json!({"etag": "later"}))],
        )
        .await;
    script.on("PUT", POOL, [cut_off()]).await;
    let cancelled = operation("DONE", json!({"code": 1, "message": "cancelled"}));
    script
        .on("GET", OPERATIONS, [ok(json!({"operations": [cancelled]}))])
        .await;

    assert_eq!(
        script.add_tag().await.unwrap_err().kind(),
        ErrorKind::Conflict
    );
    assert_eq!(script.bodies().await.len(), 1);
}

#[tokio::test]
async fn a_lost_create_is_not_credited_with_a_pool_that_someone_else_made() {
    let script = Script::start().await;
    script
        .on("GET", POOL, [refusal(404, "NOT_FOUND"), pool(json!({}))])
        .await;
    script
        .on("POST", &format!("{CLUSTER}/nodePools"), [cut_off()])
        .await;
    script.on("GET", OPERATIONS, [ok(json!({}))]).await;
    let plan = gke_nodepool::plan(&spec(tagged()), None).unwrap();
    let error = script
        .pools
        .apply(plan, Allow::KeepNodes)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict);
    assert_eq!(script.bodies().await.len(), 1);
}

#[tokio::test]
async fn an_operation_that_is_done_with_an_error_is_an_error() {
    let cases = [
        (
            json!({"error": {"code": 8, "message": "why"}}),
            ErrorKind::Quota,
        ),
        (
            json!({"error": {"code": 1, "message": "why"}}),
            ErrorKind::Conflict,
        ),
        (json!({"statusMessage": "why"}), ErrorKind::Other),
        (
            json!({"error": {}, "nodepoolConditions": [{"code": "GCE_STOCKOUT", "message": "why"}]}),
            ErrorKind::Stockout,
        ),
    ];
    for (mut ended, kind) in cases {
        (ended["name"], ended["status"]) = (json!("operation-1"), json!("DONE"));
        let script = Script::start().await;
        script.on("GET", POOL, [pool(json!({}))]).await;
        script
            .on("PUT", POOL, [ok(operation("PENDING", Value::Null))])
            .await;
        script
            .on(
                "GET",
                &format!("{OPERATIONS}/operation-1"),
                [refusal(503, "UNAVAILABLE"), ok(ended)],
            )
            .await;
        let error = script.add_tag().await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(
            error.to_string().contains("operation-1 failed: why"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn node_progress_is_reported_when_it_moves() {
    let rolling = |done: &str| {
        let mut running = operation("RUNNING", Value::Null);
        running["progress"] = json!({"metrics": [{"name": "NODES_TOTAL", "intValue": "2"}, {"name": "NODES_DONE", "intValue": done}]});
        ok(running)
    };
    let script = Script::start().await;
    script.on("GET", POOL, [pool(json!({}))]).await;
    script.on("PUT", POOL, [rolling("0")]).await;
    script
        .on(
            "GET",
            &format!("{OPERATIONS}/operation-1"),
            [rolling("1"), rolling("1"), rolling("2"), done()],
        )
        .await;
    let (_, events) = script.apply(tagged(), json!({})).await;
    let lines: Vec<_> = events.iter().map(ToString::to_string).collect();
    assert_eq!(
        lines[2..],
        [
            "1 of 2 nodes done",
            "2 of 2 nodes done",
            "step 1 of 1 is done"
        ]
    );
}

#[tokio::test]
async fn each_blue_green_phase_is_reported_once_even_an_unknown_one() {
    let blue_green = |phase: Value| json!({"upgradeSettings": {"strategy": "BLUE_GREEN"}, "updateInfo": {"blueGreenInfo": {"phase": phase}}});
    let phase = |word: &str| pool(blue_green(json!(word)));
    let mut upgrade = operation("RUNNING", Value::Null);
    upgrade["operationType"] = json!("UPGRADE_NODES");
    let running = || ok(upgrade.clone());
    let script = Script::start().await;
    let pools = [
        pool(blue_green(Value::Null)),
        phase("DRAINING_BLUE_POOL"),
        refusal(403, "PERMISSION_DENIED"),
        phase("DRAINING_BLUE_POOL"),
        phase("INVENTED"),
    ];
    script.on("GET", POOL, pools).await;
    script.on("PUT", POOL, [running()]).await;
    let polls = [running(), running(), running(), running(), done()];
    script
        .on("GET", &format!("{OPERATIONS}/operation-1"), polls)
        .await;
    let (_, events) = script.apply(tagged(), blue_green(Value::Null)).await;
    let lines: Vec<_> = events.iter().map(ToString::to_string).collect();
    assert_eq!(
        lines[2..],
        [
            "blue-green phase DRAINING_BLUE_POOL",
            "blue-green phase INVENTED",
            "step 1 of 1 is done"
        ]
    );
}

// https://github.com/hashicorp/terraform-provider-google/issues/10823
#[tokio::test]
async fn a_lost_create_that_met_a_stockout_fails_with_the_pools_condition() {
    let script = Script::start().await;
    let condition = json!({"code": "GCE_STOCKOUT", "message": "no room"});
    let broken = pool(json!({"status": "ERROR", "conditions": [condition]}));
    script
        .on("GET", POOL, [refusal(404, "NOT_FOUND"), broken])
        .await;
    script
        .on("POST", &format!("{CLUSTER}/nodePools"), [cut_off()])
        .await;
    let failed = json!({"operations": [operation("DONE", json!({"code": 8}))]});
    script.on("GET", OPERATIONS, [ok(failed)]).await;
    let plan = gke_nodepool::plan(&spec(json!({})), None).unwrap();
    let error = script
        .pools
        .apply(plan, Allow::KeepNodes)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Stockout);
    assert!(error.to_string().contains("no room"), "{error}");
    assert_eq!(script.bodies().await.len(), 1);
}
