//! v1beta1 beside v1.

use serde_json::json;

use super::{Gke, POOL, POOLS};
use crate::api::Api;

#[tokio::test]
async fn only_v1beta1_takes_and_shows_the_host_maintenance_policy() {
    let gke = Gke::start().await;
    let beta = Api::new(&gke.emulator, "/v1beta1/");
    let policy = json!({"maintenanceInterval": "PERIODIC"});
    let pool = json!({"name": "web", "config": {"hostMaintenancePolicy": policy}});

    gke.create(pool.clone())
        .await
        .assert_refused(400, "badRequest", "hostMaintenancePolicy");
    gke.pool_after(beta.post(POOLS, json!({"nodePool": pool})).await)
        .await;
    let updated = gke.update(json!({"labels": {"labels": {"a": "b"}}})).await;

    assert_eq!(
        gke.pool_after(updated).await["config"].get("hostMaintenancePolicy"),
        None
    );
    let shown = beta.get(POOL).await.ok();
    assert_eq!(shown["config"]["hostMaintenancePolicy"], policy);
    assert!(shown["selfLink"].as_str().unwrap().contains("/v1beta1/"));
}

#[tokio::test]
async fn other_fields_of_v1beta1_answer_501() {
    let gke = Gke::start().await;
    let pool = json!({"name": "web", "config": {"ephemeralStorageConfig": {"localSsdCount": 1}}});

    let answer = Api::new(&gke.emulator, "/v1beta1/")
        .post(POOLS, json!({"nodePool": pool}))
        .await;

    answer.assert_refused(501, "notImplemented", "ephemeralStorageConfig");
}
