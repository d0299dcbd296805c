//! Keeps secrets from being guessed from digests, which anyone who may list images can read.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use aws_lc_rs::pbkdf2::{PBKDF2_HMAC_SHA256, derive};
use gcp_types::Secret;

use super::Digest;
use super::digest::Fields;
use crate::provision::telling_lines;

pub(super) const ROUNDS: u32 = 100_000;
/// Of a longer line of a secret, only the start is looked for.
pub(super) const LONGEST_CLUE: usize = 128;
const MOST_REMEMBERED: usize = 1024;

/// A build hashes its inputs more than once, and a service runs many builds that are alike.
static STRETCHED: Mutex<BTreeMap<Digest, Arc<OnceLock<Digest>>>> = Mutex::new(BTreeMap::new());

/// What gives a build's secrets away in a text: their lines, as for masking.
pub(super) struct Clues(BTreeSet<String>);

impl Clues {
    pub(super) fn of(secrets: &[Secret]) -> Self {
        let lines = secrets.iter().flat_map(telling_lines);
        let start = |line: &str| line[..line.floor_char_boundary(LONGEST_CLUE)].to_owned();
        Self(lines.map(start).collect())
    }

    pub(super) fn are_in(&self, bytes: &[u8]) -> bool {
        !self.0.is_empty() && {
            let text = String::from_utf8_lossy(bytes);
            self.0.iter().any(|clue| text.contains(clue.as_str()))
        }
    }
}

/// A digest that takes `rounds` of PBKDF2 to get from `quick`. It blocks.
///
/// The salt cannot be random, since all of an owner's machines must come to the same key.
pub(super) fn stretch(quick: Digest, owner: &str, rounds: u32) -> Digest {
    let mut salt = Fields::new("salt");
    salt.add(owner).add(rounds.to_be_bytes()).add(quick.0);
    let salt = salt.finish();
    let slot = {
        let mut known = STRETCHED.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        Arc::clone(known.entry(salt).or_default())
    };
    *slot.get_or_init(|| {
        let rounds = NonZeroU32::new(rounds).unwrap_or(NonZeroU32::MIN);
        let mut slow = [0; 20];
        derive(PBKDF2_HMAC_SHA256, rounds, &salt.0, &quick.0, &mut slow);
        Digest(slow)
    })
}
