//! Has the guest agent of a Windows VM set a password, and tell it to this process alone.

use std::time::Duration;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{self, KeyPair, KeySize, OaepPrivateDecryptingKey, PrivateDecryptingKey};
use aws_lc_rs::signature::KeyPair as _;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result, Secret};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{Event, Job};
use crate::Resource;

const REQUESTS_KEY: &str = "windows-keys";
const ANSWERS_PORT: i32 = 4;

/// The agent ignores a request that is older, as it is for a guest that boots slowly.
const LIFETIME: Duration = Duration::from_secs(300);
const LONGEST_RENEWAL: Duration = Duration::from_secs(240);
/// Even a short wait has room for this many requests, in case the answer to one is lost.
const FEWEST_REQUESTS: u32 = 3;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

impl Job {
    /// The agent makes `user` an administrator if there is no such account yet.
    #[tracing::instrument(skip_all)]
    pub(super) async fn reset_password(&self, vm: &Resource, user: &str) -> Result<Secret> {
        let user = user.to_owned();
        self.events
            .send(Event::AwaitingPassword { user: user.clone() });
        let limit = self.config.timeouts.windows_password();
        let renewal = (limit / FEWEST_REQUESTS).min(LONGEST_RENEWAL);
        let wait = Wait::new("the guest agent to answer", limit);
        let outcome = match wait.run(self.keep_asking(vm, &user, renewal)).await {
            Ok(Err(error)) if error.kind() == ErrorKind::Permission => Err(error.with_advice(
                "grant compute.instances.setMetadata and compute.instances.getSerialPortOutput, \
                 or give access.login a password",
            )),
            Ok(outcome) => outcome,
            Err(late) => Err(late.with_advice(
                "raise timeouts.windows_password, or check that the image has Google's guest \
                 agent and that its account manager is not disabled",
            )),
        };
        let action = format!("resetting the password of {user} on {vm}");
        let password = outcome.map_err(|error| error.context(action))?;
        self.mask.add([password.clone()]);
        Ok(password)
    }

    /// Each request sets another password, so only the answer to the newest may count. A key of
    /// its own is what tells that answer from a late one to the request before.
    async fn keep_asking(&self, vm: &Resource, user: &str, renewal: Duration) -> Result<Secret> {
        let mut moduli = Vec::new();
        loop {
            let key = ResetKey::generate().await?;
            moduli.push(key.modulus.clone());
            let request = key.request(user, Timestamp::now());
            let merge = |present: Option<&str>| merged(present, &moduli, &request);
            let limit = self.config.timeouts.state();
            let sent = self.compute.edit_metadata(vm, REQUESTS_KEY, merge, limit);
            Box::pin(sent).await?;

            let mut wait = Wait::new("an answer", renewal).pauses(FIRST_PAUSE, LONGEST_PAUSE);
            let mut has_time = true;
            loop {
                let output = Box::pin(self.compute.port_output(vm, ANSWERS_PORT, 0)).await?;
                if let Some(answer) = key.answer_in(&output.contents) {
                    return key.open(answer);
                }
                if !has_time {
                    break;
                }
                has_time = wait.pause().await.is_ok();
            }
        }
    }
}

/// The lines of others, then `request` in place of those with one of our `moduli`.
fn merged(present: Option<&str>, moduli: &[String], request: &str) -> String {
    let is_ours = |line: &str| moduli.iter().any(|modulus| line.contains(modulus));
    let lines = present.unwrap_or_default().lines();
    let theirs = lines.filter(|line| !line.trim().is_empty() && !is_ours(line));
    theirs.chain([request]).collect::<Vec<_>>().join("\n")
}

/// The key of one request. Its numbers are in base64.
struct ResetKey {
    private: OaepPrivateDecryptingKey,
    modulus: String,
    exponent: String,
}

/// A line of the agent's on the serial port.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    modulus: String,
    encrypted_password: Option<String>,
    hash_function: Option<String>,
    error_message: Option<String>,
}

impl ResetKey {
    async fn generate() -> Result<Self> {
        let made = tokio::task::spawn_blocking(|| {
            let pair = KeyPair::generate(KeySize::Rsa2048).ok()?;
            let private = PrivateDecryptingKey::from_pkcs8(pair.as_der().ok()?.as_ref()).ok()?;
            let public = pair.public_key();
            Some(Self {
                private: OaepPrivateDecryptingKey::new(private).ok()?,
                modulus: STANDARD.encode(public.modulus().big_endian_without_leading_zero()),
                exponent: STANDARD.encode(public.exponent().big_endian_without_leading_zero()),
            })
        });
        let made = made.await.ok().flatten();
        made.ok_or_else(|| Error::new(ErrorKind::Other, "cannot make an RSA key"))
    }

    fn request(&self, user: &str, now: Timestamp) -> String {
        let expires = now.checked_add(LIFETIME).unwrap_or(now);
        let request = json!({
            "userName": user,
            "modulus": self.modulus,
            "exponent": self.exponent,
            "email": "",
            "expireOn": expires.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            "hashFunction": "sha256",
        });
        request.to_string()
    }

    /// The last one, since an agent that has lost its records sets the password again.
    fn answer_in(&self, output: &str) -> Option<Answer> {
        let parse = |line: &str| serde_json::from_str(line.get(line.find('{')?..)?).ok();
        let mut answers = output.lines().rev().filter_map(parse);
        answers.find(|answer: &Answer| answer.modulus == self.modulus)
    }

    fn open(&self, answer: Answer) -> Result<Secret> {
        let fault = |text: &str| Error::new(ErrorKind::Other, format!("the guest agent {text}"));
        if let Some(message) = answer.error_message.filter(|text| !text.is_empty()) {
            let message = message.trim().replace(char::is_control, " ");
            return Err(fault(&format!("refused: {message}")));
        }
        let algorithm = match answer.hash_function.as_deref().unwrap_or_default() {
            // An old agent ignores the hash that was asked for, and names none.
            "" | "sha1" => &rsa::OAEP_SHA1_MGF1SHA1,
            "sha256" => &rsa::OAEP_SHA256_MGF1SHA256,
            "sha512" => &rsa::OAEP_SHA512_MGF1SHA512,
            other => return Err(fault(&format!("used the unknown hash {other:?}"))),
        };
        let mut buffer = vec![0; self.private.min_output_size()];
        let sealed = answer.encrypted_password.unwrap_or_default();
        let password = STANDARD.decode(sealed).ok().and_then(|sealed| {
            let opened = self.private.decrypt(algorithm, &sealed, &mut buffer, None);
            str::from_utf8(opened.ok()?).ok().map(Secret::new)
        });
        buffer.fill(0);
        password.ok_or_else(|| fault("sent no password that can be decrypted"))
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::rsa::{OaepAlgorithm, OaepPublicEncryptingKey, PublicKeyComponents};
    use serde_json::Value;

    use super::*;

    const PASSWORD: &str = "p\"a'$&<ß`w";

    fn sealed(key: &ResetKey, algorithm: &'static OaepAlgorithm) -> String {
        let [n, e] = [&key.modulus, &key.exponent].map(|text| STANDARD.decode(text).unwrap());
        let public = PublicKeyComponents { n, e }.try_into().unwrap();
        let (public, mut buffer) = (OaepPublicEncryptingKey::new(public).unwrap(), [0; 256]);
        let sealed = public.encrypt(algorithm, PASSWORD.as_bytes(), &mut buffer, None);
        STANDARD.encode(sealed.unwrap())
    }

    /// `answer` comes between noise, the answer to another request and half a line.
    fn hear(key: &ResetKey, mut answer: Value) -> Result<Secret> {
        answer["modulus"] = key.modulus.clone().into();
        let other = json!({"modulus": "AQAB", "errorMessage": "not ours"});
        let output = format!("{{\"ready\":true}}\r\n\0{answer}\r\n{other}\r\n{{\"modulus\":");
        key.open(key.answer_in(&output).unwrap())
    }

    #[tokio::test]
    async fn an_answer_is_read_by_the_hash_that_it_names_and_a_bad_one_is_explained() {
        let key = ResetKey::generate().await.unwrap();
        for (name, algorithm) in [
            (None, &rsa::OAEP_SHA1_MGF1SHA1),
            (Some("sha256"), &rsa::OAEP_SHA256_MGF1SHA256),
            (Some("sha512"), &rsa::OAEP_SHA512_MGF1SHA512),
        ] {
            let answer =
                json!({"encryptedPassword": sealed(&key, algorithm), "hashFunction": name});
            assert_eq!(hear(&key, answer).unwrap().expose(), PASSWORD);
        }
        for (answer, text) in [
            (json!({"errorMessage": "no\u{1b}way\n"}), "refused: no way"),
            (json!({"hashFunction": "md5"}), "unknown hash \"md5\""),
            (json!({"encryptedPassword": "AAAA"}), "sent no password"),
            (json!({"encryptedPassword": "!"}), "sent no password"),
            (json!({}), "sent no password"),
        ] {
            let error = hear(&key, answer).unwrap_err();
            assert!(error.message().contains(text), "{error}");
        }
    }

    #[test]
    fn a_renewal_replaces_only_our_own_request() {
        let moduli = ["M1".to_owned(), "M2".to_owned()];
        assert_eq!(merged(None, &moduli, "{M2}"), "{M2}");
        let present = "{a}\r\n{M1}\n\n{b}\n{M2}\n";
        assert_eq!(merged(Some(present), &moduli, "{M2}"), "{a}\n{b}\n{M2}");
    }
}
