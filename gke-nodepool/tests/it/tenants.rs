//! A tenant's own `NodePools`.

use gke_nodepool::{Allow, ErrorKind, Tenant};
use serde_json::json;

use crate::handles::soaking;
use crate::support::{CLUSTER, Gke, POOL, spec};

#[tokio::test]
async fn every_method_refuses_another_project_without_a_call() {
    let gke = Gke::with_pool().await;
    let spec = spec(json!({"nodeCount": 3}));
    let update = gke.pools.plan(&spec).await.unwrap();
    let replacement = gke.plan(json!({"config": {"spot": true}})).await;
    let (desired, calls) = (spec.clone().into(), gke.emulator.requests().len());

    let tenant = Tenant::new(&gke.emulator.cloud(), ["other-project"]).unwrap();
    let (pools, all) = (tenant.pools(), Allow::ReplacePool);
    let errors = [
        pools.get(POOL).await.unwrap_err(),
        pools.list(CLUSTER).await.unwrap_err(),
        pools.find(&spec).await.unwrap_err(),
        pools.plan(&spec).await.unwrap_err(),
        pools.plan_all(&[spec]).await.remove(0).unwrap_err(),
        pools.apply(update, all).await.unwrap_err().into(),
        pools.apply(replacement, all).await.unwrap_err().into(),
        pools.resize(POOL, 5, all).await.unwrap_err().into(),
        pools.delete(POOL).await.unwrap_err(),
        pools.delete_respecting_budgets(POOL).await.unwrap_err(),
        pools.cancel_upgrade(POOL).await.unwrap_err(),
        pools.complete_upgrade(POOL).await.unwrap_err(),
        pools.rollback(POOL).await.unwrap_err(),
        pools
            .reconcile(&desired, None)
            .await
            .error()
            .unwrap()
            .clone(),
        pools.retire(&desired, None).await.error().unwrap().clone(),
        #[cfg(feature = "manifest")]
        pools.export(POOL).await.unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.kind(), ErrorKind::Permission, "{error}");
        assert!(error.message().contains("tenant may not use"), "{error}");
        assert!(error.message().matches(CLUSTER).count() <= 1, "{error}");
    }
    assert_eq!(gke.emulator.requests().len(), calls);
}

#[tokio::test]
async fn a_handle_is_taken_up_only_by_a_tenant_of_its_project() {
    let (gke, stall, handle) = soaking().await;
    let tenant = |project: &str| Tenant::new(&gke.emulator.cloud(), [project]).unwrap();
    let calls = gke.emulator.requests().len();
    let refused = tenant("other-project").pools().attach(handle.clone()).await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Permission);
    assert_eq!(gke.emulator.requests().len(), calls);

    stall.lift();
    let pool = tenant("demo-project").pools().attach(handle).await;
    assert_eq!(pool.unwrap().total_node_count(), Some(3));
}

#[tokio::test]
async fn its_own_projects_are_open_to_it() {
    let gke = Gke::with_pool().await;
    let tenant = Tenant::new(&gke.emulator.cloud(), ["other-project", "demo-project"]).unwrap();
    let pool = tenant.pools().resize(POOL, 3, Allow::KeepNodes).await;
    assert_eq!(pool.unwrap().total_node_count(), Some(3));
}
