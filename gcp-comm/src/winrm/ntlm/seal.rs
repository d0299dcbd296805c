//! Encrypting and signing messages with the key that a login agreed on.

use aws_lc_rs::constant_time::verify_slices_are_equal;

use super::crypto::{Key, Keystream, hmac_md5, md5};
use super::malformed;
use crate::Result;

const TO_SERVER: &str = "client-to-server";
const TO_CLIENT: &str = "server-to-client";

/// The ciphers of one connection. They run on from message to message, so a session is of no use
/// once a message has been lost or refused.
pub(crate) struct Session {
    outgoing: Direction,
    incoming: Direction,
}

impl Session {
    pub(crate) fn client(key: &Key) -> Result<Self> {
        Ok(Self {
            outgoing: Direction::new(key, TO_SERVER)?,
            incoming: Direction::new(key, TO_CLIENT)?,
        })
    }

    #[cfg(any(test, feature = "unstable-fuzzing"))]
    pub(crate) fn server(key: &Key) -> Result<Self> {
        Ok(Self {
            outgoing: Direction::new(key, TO_CLIENT)?,
            incoming: Direction::new(key, TO_SERVER)?,
        })
    }

    /// Encrypts `message` in place and returns its signature.
    pub(super) fn seal(&mut self, message: &mut [u8]) -> Result<Vec<u8>> {
        let checksum = self.outgoing.checksum(message)?;
        self.outgoing.keystream.apply(message);
        Ok(self.outgoing.sign(checksum))
    }

    pub(super) fn unseal(&mut self, signature: &[u8], sealed: &[u8]) -> Result<Vec<u8>> {
        let mut message = sealed.to_vec();
        self.incoming.keystream.apply(&mut message);
        let checksum = self.incoming.checksum(&message)?;
        verify_slices_are_equal(&self.incoming.sign(checksum), signature)
            .map_err(|_| malformed("encrypted reply", "has a wrong signature"))?;
        Ok(message)
    }
}

struct Direction {
    signing_key: Key,
    keystream: Keystream,
    sequence: u32,
}

impl Direction {
    fn new(key: &Key, way: &str) -> Result<Self> {
        let derive = |purpose: &str| {
            let label = format!("session key to {way} {purpose} key magic constant\0");
            md5(&[key, label.as_bytes()])
        };
        Ok(Self {
            signing_key: derive("signing"),
            keystream: Keystream::new(&derive("sealing"))?,
            sequence: 0,
        })
    }

    fn checksum(&self, plain: &[u8]) -> Result<Key> {
        hmac_md5(&self.signing_key, &[&self.sequence.to_le_bytes(), plain])
    }

    fn sign(&mut self, mut checksum: Key) -> Vec<u8> {
        let checksum = &mut checksum[..8];
        self.keystream.apply(checksum);
        let (version, sequence) = (1u32.to_le_bytes(), self.sequence.to_le_bytes());
        self.sequence = self.sequence.wrapping_add(1);
        [&version[..], &*checksum, &sequence].concat()
    }
}
