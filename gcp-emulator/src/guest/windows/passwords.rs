//! The password reset: requests come in `windows-keys` metadata, and replies go to serial port 4.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_lc_rs::rsa::{
    OAEP_SHA1_MGF1SHA1, OAEP_SHA256_MGF1SHA256, OAEP_SHA512_MGF1SHA512, OaepPublicEncryptingKey,
    PublicEncryptingKey, PublicKeyComponents,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::watch;

use crate::guest::serial::SerialPort;
use crate::guest::{Metadata, lock, winrm};

const SHORTEST_PASSWORD: usize = 15;
/// Every password has these, so that a client which fails to quote one fails every time.
const AWKWARD: &str = "&<$'\"%";

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    user_name: String,
    modulus: String,
    exponent: String,
    expire_on: String,
    #[serde(default)]
    hash_function: String,
    #[serde(default)]
    password_length: u8,
}

#[derive(Clone)]
pub(in crate::guest) struct PasswordAgent {
    pub(in crate::guest) port: SerialPort,
    host_name: String,
    winrm: winrm::Service,
    answered: Arc<Mutex<HashSet<Request>>>,
}

impl PasswordAgent {
    pub(super) fn new(host_name: &str, winrm: winrm::Service) -> Self {
        Self {
            port: SerialPort::default(),
            host_name: host_name.to_owned(),
            winrm,
            answered: Arc::default(),
        }
    }

    pub(in crate::guest) async fn follow(
        self,
        mut metadata: watch::Receiver<Metadata>,
        delay: Duration,
    ) {
        tokio::time::sleep(delay).await;
        metadata.mark_changed();
        while metadata.changed().await.is_ok() {
            let current = metadata.borrow_and_update().clone();
            if !current.is_on("disable-account-manager") {
                let keys = current.instance.get("windows-keys");
                self.answer_all(keys.map_or("", String::as_str));
            }
        }
    }

    /// Malformed and expired requests get no reply, as from the real agent.
    fn answer_all(&self, lines: &str) {
        let now = Timestamp::now();
        let is_current = |it: &Request| it.expire_on.parse().is_ok_and(|end: Timestamp| now < end);
        let requests = lines.lines().filter_map(|it| serde_json::from_str(it).ok());
        for request in requests.filter(is_current) {
            if lock(&self.answered).insert(request.clone()) {
                self.answer(&request);
            }
        }
    }

    fn answer(&self, request: &Request) {
        let outcome = self.reset(request);
        let mut reply = json!({
            "userName": request.user_name,
            "modulus": request.modulus,
            "exponent": request.exponent,
            "passwordFound": outcome.is_ok(),
        });
        if !request.hash_function.is_empty() {
            reply["hashFunction"] = request.hash_function.as_str().into();
        }
        match outcome {
            Ok(encrypted) => reply["encryptedPassword"] = encrypted.into(),
            Err(cause) => reply["errorMessage"] = cause.into(),
        }
        self.port.write(format!("{reply}\r\n").as_bytes());
    }

    /// Returns the new password, encrypted and in base64.
    fn reset(&self, request: &Request) -> Result<String, String> {
        let user = &request.user_name;
        if user.eq_ignore_ascii_case(&self.host_name) {
            return Err(format!(
                "error creating user {user}: the computer has that name"
            ));
        }
        let algorithm = match request.hash_function.as_str() {
            "" | "sha1" => &OAEP_SHA1_MGF1SHA1,
            "sha256" => &OAEP_SHA256_MGF1SHA256,
            "sha512" => &OAEP_SHA512_MGF1SHA512,
            other => return Err(format!("unknown hash function requested: {other}")),
        };
        let key = public_key(request).ok_or("the modulus and exponent are not an RSA key")?;
        let password = new_password(SHORTEST_PASSWORD.max(request.password_length.into()));
        let mut buffer = vec![0; key.ciphertext_size()];
        let encrypted = key
            .encrypt(algorithm, password.as_bytes(), &mut buffer, None)
            .map_err(|_| "error encrypting password: it is too long for the key")?;
        self.winrm.set_password(user, &password);
        Ok(BASE64_STANDARD.encode(encrypted))
    }
}

fn public_key(request: &Request) -> Option<OaepPublicEncryptingKey> {
    let components = PublicKeyComponents {
        n: BASE64_STANDARD.decode(&request.modulus).ok()?,
        e: BASE64_STANDARD.decode(&request.exponent).ok()?,
    };
    let key: PublicEncryptingKey = components.try_into().ok()?;
    OaepPublicEncryptingKey::new(key).ok()
}

fn new_password(length: usize) -> String {
    let random = std::iter::repeat_with(fastrand::alphanumeric);
    let mut characters: Vec<char> = AWKWARD.chars().chain(random).take(length).collect();
    fastrand::shuffle(&mut characters);
    characters.into_iter().collect()
}
