//! Proving to the server who we are.

use russh::client::{AuthResult, Handle};
use russh::keys::{HashAlg, PrivateKeyWithHashAlg};

use super::PrivateKey;
use super::handshake::{Failure, Listener};
use crate::{Error, ErrorKind, Login};

pub(super) async fn log_in(
    handle: &mut Handle<Listener>,
    login: &Login,
    address: &str,
) -> Result<(), Failure> {
    let user = login.user();
    let (answer, proof) = match login.private_key() {
        Some(key) => {
            let proof = format!("the key {}", key.public_key().describe());
            (offer_key(handle, user, key).await?, proof)
        }
        None => (handle.authenticate_none(user).await?, "no key".into()),
    };
    let AuthResult::Failure {
        remaining_methods,
        partial_success,
    } = answer
    else {
        return Ok(());
    };
    // russh reports a connection that ended as a refusal.
    if remaining_methods.is_empty() && handle.is_closed() {
        return Err(russh::Error::Disconnect.into());
    }

    let methods: Vec<&str> = remaining_methods.iter().map(Into::into).collect();
    let advice = if partial_success {
        format!("the key is good, but the server also wants {methods:?}")
    } else {
        format!("check that the account exists and has this key; the server takes {methods:?}")
    };
    let message = format!("{address} refused the login of {user:?} with {proof}");
    let refusal = Error::new(ErrorKind::Unauthenticated, message).with_advice(advice);
    Err(Failure::Refused(refusal))
}

async fn offer_key(
    handle: &mut Handle<Listener>,
    user: &str,
    key: &PrivateKey,
) -> Result<AuthResult, russh::Error> {
    // The hash matters only to RSA, which without one signs with SHA-1.
    let signed_with = |hash| PrivateKeyWithHashAlg::new(key.0.clone(), Some(hash));
    let answer = handle
        .authenticate_publickey(user, signed_with(HashAlg::Sha512))
        .await?;
    let is_refusal = matches!(
        answer,
        AuthResult::Failure {
            partial_success: false,
            ..
        }
    );
    if !(is_refusal && key.0.key_data().is_rsa()) {
        return Ok(answer);
    }
    // OpenSSH announces both hashes even when it is set to take only one, so we have to try.
    handle
        .authenticate_publickey(user, signed_with(HashAlg::Sha256))
        .await
}
