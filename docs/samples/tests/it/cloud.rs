//! Credentials, names, and the emulator itself.

use axum::routing::post;
use axum::{Json, Router};
use gce_image::Build;
use serde_json::json;
use tokio::net::TcpListener;

use crate::folder::in_folder;
use crate::pages;
use crate::support::{assert_holds, config, recorder, vms};

/// Serves `routes` on loopback until the test ends, and gives the URL.
pub(crate) async fn serve(routes: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

/// The other branch takes default credentials, which would leave this machine.
#[tokio::test]
async fn the_cloud_of_a_test_is_the_emulators() {
    let emulator = recorder().await;
    let cloud = pages::readme::cloud_for(Some(&emulator)).await.unwrap();
    let endpoint = cloud.endpoint(gcp_types::Service::Compute);
    assert_holds(&endpoint, &[emulator.endpoint()]);
}

#[test]
fn a_key_file_impersonates_the_builder() {
    in_folder(&[], async {
        let grant = json!({"access_token": "granted", "token_type": "Bearer", "expires_in": 3600});
        let oauth = serve(Router::new().route("/", post(Json(grant)))).await;
        let key = json!({
            "type": "authorized_user", "token_uri": oauth,
            "client_id": "id", "client_secret": "secret", "refresh_token": "refresh",
        });
        std::fs::write("ci-key.json", key.to_string()).unwrap();

        let emulator = recorder().await;
        let cloud = pages::credentials::connect(Some(emulator.endpoint())).await;
        cloud.unwrap().access_token().await.unwrap();
        let minting = &emulator.requests()[0];
        assert_holds(minting.path(), &["builder", ":generateAccessToken"]);
        assert_eq!(minting.bearer_token(), Some("granted"));
    });
}

#[tokio::test]
async fn a_flaky_cloud_refuses_the_first_vm() {
    let (emulator, cloud) = pages::gcp_emulator_readme::flaky_cloud().await.unwrap();
    let build = Build::start(&cloud, config!().build().unwrap());
    build.finish().await.unwrap();
    assert_eq!(vms(&emulator).len(), 2);
}

#[test]
fn samples_with_assertions_of_their_own_pass() {
    pages::gcp_types_readme::main().unwrap();
    pages::emulator::main().unwrap();
    pages::guests::main().unwrap();
}
