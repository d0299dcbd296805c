//! The limit on an OS Login profile. Only keys that name the run as their owner are ever removed.

use std::time::{SystemTime, UNIX_EPOCH};

use gcp_comm::{KeyKind, PrivateKey};
use serde_json::json;

use crate::failure::{Checked, Failure, Refusal, expect_refusal, need};
use crate::lab::Lab;

const LIFETIME_IN_POLLS: u32 = 24;
/// With a long comment each, twice what a profile holds.
const MOST_KEYS: usize = 64;

pub(super) async fn full_profile(lab: &Lab) -> Checked {
    let rest = &lab.rest;
    let path = format!("{}:importSshPublicKey", lab.user(rest).await?);
    let import = async || {
        let key = PrivateKey::generate(KeyKind::Ed25519).await?.public_key();
        let expiry = SystemTime::now().duration_since(UNIX_EPOCH)? + rest.pace * LIFETIME_IN_POLLS;
        let body = json!({
            "key": format!("{key} owner={} {}", lab.run, "x".repeat(1000)),
            "expirationTimeUsec": expiry.as_micros().to_string(),
        });
        Ok::<_, Failure>(rest.post(&path, &body).await)
    };
    let is_full = |it: &Refusal| it.status == 400 && it.message.contains("profile size exceeds");

    // Without a key of ours, there would be nothing to expire.
    import().await??;
    for _ in 1..MOST_KEYS {
        if let Err(refused) = import().await? {
            expect_refusal(Err(refused), is_full)?;
            rest.pause(2 * LIFETIME_IN_POLLS).await?;
            return expect_refusal(import().await?, is_full);
        }
    }
    need(false, "the profile never became full")
}
