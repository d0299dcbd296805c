use std::time::Duration;

use gcp_types::{Cloud, Credentials, RetryPolicy, Service};

use crate::google::*;

#[tokio::test]
async fn a_universe_domain_moves_every_service() {
    let token = || Credentials::access_token("t");
    let public = Cloud::builder().credentials(token()).build().await.unwrap();
    let sovereign = Cloud::builder()
        .credentials(token())
        .universe_domain("apis.example")
        .build();

    assert_eq!(
        public.endpoint(Service::Compute),
        "https://compute.googleapis.com"
    );
    assert_eq!(
        public.endpoint(Service::IapTunnel),
        "https://tunnel.cloudproxy.app"
    );
    let sovereign = sovereign.await.unwrap();
    assert_eq!(
        sovereign.endpoint(Service::Container),
        "https://container.apis.example"
    );
    assert_eq!(
        sovereign.endpoint(Service::IapTunnel),
        "https://tunnel-cloudproxy.apis.example"
    );
}

#[tokio::test]
async fn a_key_is_used_only_in_its_own_universe() {
    let server = server_answering([]).await;
    let mut key = service_account_key();
    key["universe_domain"] = "apis.example".into();
    let settings = || {
        Cloud::builder()
            .endpoint(server.uri())
            .credentials(Credentials::key_json(key.to_string()))
    };

    let error = read_image(&settings().build().await.unwrap())
        .await
        .unwrap_err();
    assert!(
        error
            .message()
            .ends_with("are for apis.example, not googleapis.com"),
        "{error}"
    );
    assert!(server.received_requests().await.unwrap().is_empty());

    let at_home = settings()
        .universe_domain("apis.example")
        .build()
        .await
        .unwrap();
    assert_eq!(read_image(&at_home).await.unwrap(), "web");
}

#[tokio::test]
async fn a_services_own_endpoint_wins_and_may_include_the_api_path() {
    let server = server_answering([]).await;
    let cloud = Cloud::builder()
        .credentials(Credentials::access_token("t"))
        .endpoint("http://127.0.0.1:9/")
        .service_endpoint(Service::Compute, format!("{}/compute/v1/", server.uri()))
        .build()
        .await
        .unwrap();

    assert_eq!(read_image(&cloud).await.unwrap(), "web");
    assert_eq!(cloud.endpoint(Service::Container), "http://127.0.0.1:9");
}

#[tokio::test]
async fn all_bad_settings_are_reported_together() {
    let error = Cloud::builder()
        .credentials(Credentials::access_token("").impersonate("builder"))
        .endpoint("localhost:8080")
        .service_endpoint(Service::Compute, "https://me:MARKER@127.0.0.1")
        .universe_domain("https://apis.example")
        .quota_project("My Project")
        .build()
        .await
        .unwrap_err();

    let paths: Vec<_> = error
        .diagnostics()
        .unwrap()
        .iter()
        .map(|problem| problem.path())
        .collect();
    assert_eq!(
        paths,
        [
            "endpoint",
            "service_endpoint.compute",
            "universe_domain",
            "quota_project",
            "credentials.access_token",
            "credentials.impersonate[0]",
        ]
    );
    assert!(!error.to_string().contains("MARKER"));
}

#[tokio::test]
async fn a_policy_that_lets_no_try_end_is_refused_wherever_it_is_set() {
    let hasty = RetryPolicy::builder()
        .attempt_timeout(Duration::ZERO)
        .build();
    let settings = || Cloud::builder().credentials(Credentials::access_token("t"));
    let cloud = settings().build().await.unwrap();

    for refused in [
        cloud.with_retry(hasty.clone()),
        settings().retry(hasty).build().await,
    ] {
        assert_eq!(
            refused.unwrap_err().message(),
            "retry.attempt_timeout: no call can be answered in no time"
        );
    }
}

#[tokio::test]
async fn a_cloud_is_made_and_used_on_any_thread_and_shows_no_token() {
    let server = server_answering([]).await;
    let endpoint = server.uri();

    let shown = tokio::spawn(async move {
        let cloud = cloud_at(&endpoint, Credentials::access_token("MARKER")).await;
        read_image(&cloud).await.unwrap();
        format!("{cloud:?}")
    });

    assert!(!shown.await.unwrap().contains("MARKER"));
}
