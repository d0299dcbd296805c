//! The messages of `google.cloud.oslogin.v1`.

use std::collections::BTreeMap;

use axum::http::Method;
use prost::Message;
use serde_json::{Value, json};

use super::{RestForm, decode};
use crate::json::{int64, items, text};
use crate::os_login::{DELETE_KEY, GET_PROFILE, IMPORT_KEY};
use crate::server::ApiError;

pub(super) const SERVICE: &str = "/google.cloud.oslogin.v1.OsLoginService";
const LINUX: i32 = 1;

pub(super) fn rest_form(rpc: &str, message: &[u8]) -> Result<Option<RestForm>, ApiError> {
    Ok(Some(match rpc {
        "ImportSshPublicKey" => {
            let request: ImportRequest = decode(message)?;
            let key = request.ssh_public_key.unwrap_or_default();
            let mut form = RestForm::new(IMPORT_KEY, Method::POST, &request.parent, |answer| {
                let login_profile = Some(profile(&answer["loginProfile"]));
                ImportResponse { login_profile }.encode_to_vec()
            });
            form.body = json!({"key": key.key});
            if key.expiration_time_usec != 0 {
                form.body["expirationTimeUsec"] = key.expiration_time_usec.to_string().into();
            }
            form.suffix(":importSshPublicKey")
                .query("projectId", request.project_id)
                .query("regions", request.regions.join(","))
        }
        "GetLoginProfile" => {
            let request: ProfileRequest = decode(message)?;
            RestForm::new(GET_PROFILE, Method::GET, &request.name, |answer| {
                profile(answer).encode_to_vec()
            })
            .suffix("/loginProfile")
            .query("projectId", request.project_id)
            .query("systemId", request.system_id)
        }
        "DeleteSshPublicKey" => {
            let request: DeleteRequest = decode(message)?;
            RestForm::new(DELETE_KEY, Method::DELETE, &request.name, |_| Vec::new())
        }
        _ => return Ok(None),
    }))
}

fn profile(json: &Value) -> LoginProfile {
    let account = |json: &Value| PosixAccount {
        primary: json["primary"] == true,
        username: text(&json["username"]).to_owned(),
        uid: int64(&json["uid"]).unwrap_or_default(),
        gid: int64(&json["gid"]).unwrap_or_default(),
        home_directory: text(&json["homeDirectory"]).to_owned(),
        account_id: text(&json["accountId"]).to_owned(),
        operating_system_type: LINUX,
    };
    let key = |json: &Value| SshPublicKey {
        key: text(&json["key"]).to_owned(),
        expiration_time_usec: int64(&json["expirationTimeUsec"]).unwrap_or_default(),
        fingerprint: text(&json["fingerprint"]).to_owned(),
        name: text(&json["name"]).to_owned(),
    };
    let keys = json["sshPublicKeys"].as_object().into_iter().flatten();
    LoginProfile {
        name: text(&json["name"]).to_owned(),
        posix_accounts: items(&json["posixAccounts"]).iter().map(account).collect(),
        ssh_public_keys: keys.map(|(id, json)| (id.clone(), key(json))).collect(),
    }
}

#[derive(Message)]
struct ImportRequest {
    #[prost(string, tag = "1")]
    parent: String,
    #[prost(message, optional, tag = "2")]
    ssh_public_key: Option<SshPublicKey>,
    #[prost(string, tag = "3")]
    project_id: String,
    #[prost(string, repeated, tag = "5")]
    regions: Vec<String>,
}

#[derive(Message)]
struct ImportResponse {
    #[prost(message, optional, tag = "1")]
    login_profile: Option<LoginProfile>,
}

#[derive(Message)]
struct ProfileRequest {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    project_id: String,
    #[prost(string, tag = "3")]
    system_id: String,
}

#[derive(Message)]
struct DeleteRequest {
    #[prost(string, tag = "1")]
    name: String,
}

#[derive(Message)]
struct LoginProfile {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, repeated, tag = "2")]
    posix_accounts: Vec<PosixAccount>,
    #[prost(btree_map = "string, message", tag = "3")]
    ssh_public_keys: BTreeMap<String, SshPublicKey>,
}

#[derive(Message)]
struct PosixAccount {
    #[prost(bool, tag = "1")]
    primary: bool,
    #[prost(string, tag = "2")]
    username: String,
    #[prost(int64, tag = "3")]
    uid: i64,
    #[prost(int64, tag = "4")]
    gid: i64,
    #[prost(string, tag = "5")]
    home_directory: String,
    #[prost(string, tag = "9")]
    account_id: String,
    #[prost(int32, tag = "10")]
    operating_system_type: i32,
}

#[derive(Message, PartialEq)]
struct SshPublicKey {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(int64, tag = "2")]
    expiration_time_usec: i64,
    #[prost(string, tag = "3")]
    fingerprint: String,
    #[prost(string, tag = "4")]
    name: String,
}
