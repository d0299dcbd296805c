//! OS Login and the identities of tokens.

use futures_util::future::join_all;
use gcp_emulator::{Emulator, Guest};
use serde_json::{Value, json};

use crate::api::{Answer, Api, http_client};

const ADA: &str = "ada@example.com";
const PROFILE: &str = "/v1/users/ada@example.com/loginProfile";
const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB";

async fn as_ada() -> (Emulator, Api) {
    let emulator = Emulator::builder().guest(Guest::Recorder).start();
    let emulator = emulator.await.unwrap();
    emulator.add_token("any", ADA).unwrap();
    let api = Api::new(&emulator, "");
    (emulator, api)
}

async fn import(api: &Api, body: Value) -> Answer {
    let path = format!("/v1/users/{ADA}:importSshPublicKey");
    api.post(&path, body).await
}

#[tokio::test]
async fn a_key_is_imported_once_and_deleted_by_its_name() {
    let (_emulator, api) = as_ada().await;
    import(&api, json!({"key": KEY})).await.ok();
    let again = import(&api, json!({"key": KEY, "expirationTimeUsec": 7})).await;
    let profile = api.get(PROFILE).await.ok();
    assert_eq!(again.ok()["loginProfile"], profile);
    let keys = profile["sshPublicKeys"].as_object().unwrap();
    assert_eq!(keys.len(), 1);
    let key = keys.values().next().unwrap();
    assert_eq!(key["expirationTimeUsec"], "7");

    let path = format!("/v1/{}", key["name"].as_str().unwrap());
    api.delete(&path).await.ok();
    api.delete(&path).await.assert_refused(404, "notFound", "");
}

#[tokio::test]
async fn bad_imports_and_the_profiles_of_others_are_refused() {
    let (_emulator, api) = as_ada().await;
    for (body, part) in [
        (json!({"key": "ssh-rsa !"}), "malformed"),
        (json!({"key": KEY, "expiry": 1}), "expiry"),
        (json!({"key": KEY, "expirationTimeUsec": "soon"}), "usec"),
        (
            json!({"key": format!("{KEY} {}", "a".repeat(32 << 10))}),
            "32 KiB",
        ),
    ] {
        let reason = if part == "32 KiB" {
            "failedPrecondition"
        } else {
            "badRequest"
        };
        import(&api, body).await.assert_refused(400, reason, part);
    }
    let other = api.get("/v1/users/bo@example.com/loginProfile").await;
    other.assert_refused(403, "forbidden", ADA);
}

#[tokio::test]
async fn overlapping_writes_are_aborted() {
    let (_emulator, api) = as_ada().await;
    let imports = (0..20).map(|n| import(&api, json!({"key": format!("{KEY} {n}")})));
    let (done, aborted): (Vec<_>, Vec<_>) = join_all(imports)
        .await
        .into_iter()
        .partition(|answer| answer.status == 200);
    assert_eq!(aborted[0].json["error"]["status"], "ABORTED");
    let profile = api.get(PROFILE).await.ok();
    assert_eq!(
        profile["sshPublicKeys"].as_object().unwrap().len(),
        done.len()
    );
}

#[tokio::test]
async fn an_outsider_has_the_ext_name_only_where_a_project_is_named() {
    let (emulator, api) = as_ada().await;
    emulator.make_account_external(ADA).unwrap();
    for (query, user) in [
        ("", "ada_example_com"),
        ("?projectId=demo-project", "ext_ada_example_com"),
    ] {
        let profile = api.get(&format!("{PROFILE}{query}")).await.ok();
        assert_eq!(profile["posixAccounts"][0]["username"], user);
    }
}

#[tokio::test]
async fn a_token_tells_its_address_only_with_the_scope_for_it() {
    let (emulator, api) = as_ada().await;
    assert_eq!(api.get("/tokeninfo").await.ok()["email"], ADA);

    let path = "/v1/projects/-/serviceAccounts/b@p.iam.gserviceaccount.com:generateAccessToken";
    let scope = json!({"scope": ["https://www.googleapis.com/auth/cloud-platform"]});
    let granted = api.post(path, scope).await.ok();
    let request = http_client().get(format!("{}/tokeninfo", emulator.endpoint()));
    let request = request.bearer_auth(granted["accessToken"].as_str().unwrap());
    let info: Value = request.send().await.unwrap().json().await.unwrap();
    assert_eq!(info["email"], Value::Null);
    assert_eq!(info["azp"].as_str().unwrap().len(), 21);
}

#[tokio::test]
async fn a_bad_grpc_call_gets_a_status() {
    let (emulator, _) = as_ada().await;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let client = client.http2_prior_knowledge().build().unwrap();
    let service = format!(
        "{}/google.cloud.oslogin.v1.OsLoginService",
        emulator.endpoint()
    );
    for (rpc, token, frame, status) in [
        ("GetLoginProfile", "", &b"\0\0\0\0\0"[..], "16"),
        ("DeletePosixAccount", "any", b"\0\0\0\0\0", "12"),
        ("GetLoginProfile", "any", b"\0\0\0\0\0", "3"),
        ("GetLoginProfile", "any", b"\0\0\0\0\x09", "3"),
        ("GetLoginProfile", "any", b"\0\0\0\0\x01\xff", "3"),
        (
            "GetLoginProfile",
            "any",
            b"\0\0\0\0\x09\x0a\x07users/b",
            "7",
        ),
    ] {
        let mut request = client.post(format!("{service}/{rpc}")).body(frame);
        if !token.is_empty() {
            request = request.bearer_auth(token);
        }
        let request = request.header("content-type", "application/grpc");
        let answer = request.send().await.unwrap();
        assert_eq!(answer.headers()["grpc-status"], status, "{rpc} {frame:?}");
    }
}

mod interop {
    use super::*;
    use crate::peers::{check_discovery, gcloud};

    #[tokio::test]
    #[ignore = "needs gcloud: run scripts/interop"]
    async fn gcloud_adds_lists_and_removes_a_key() {
        let (emulator, api) = as_ada().await;
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, KEY).unwrap();
        let key_file = format!("--key-file {}", file.path().display());
        let run = async |words: &str| {
            gcloud(
                &emulator,
                &format!("compute os-login {words} --account {ADA}"),
            )
            .await
        };

        run(&format!("ssh-keys add {key_file} --ttl 1h")).await;
        assert_eq!(run("ssh-keys list").await[0]["value"]["key"], KEY);
        let profile = run("describe-profile").await;
        assert_eq!(profile["posixAccounts"][0]["username"], "ada_example_com");
        run(&format!("ssh-keys remove {key_file}")).await;
        assert_eq!(api.get(PROFILE).await.ok()["sshPublicKeys"], Value::Null);

        let requests = json!(emulator.requests());
        assert_eq!(check_discovery("oslogin", &requests).await, Ok(()));
    }
}
