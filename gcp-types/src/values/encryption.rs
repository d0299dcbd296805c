use base64::prelude::{BASE64_STANDARD, Engine};

use crate::internal::Validate;
use crate::{Diagnostics, Input, InvalidValue, KmsKeyName, Secret};

/// The key that encrypts a disk or an image.
#[derive(Clone, Debug)]
pub struct EncryptionKey(Key);

#[derive(Clone, Debug)]
enum Key {
    Kms(Input<KmsKeyName>),
    Raw(Secret),
}

impl EncryptionKey {
    /// A key that Cloud KMS holds.
    pub fn kms(name: impl Into<Input<KmsKeyName>>) -> Self {
        Self(Key::Kms(name.into()))
    }

    /// Your own 256-bit key, in base64. Google does not keep it: each later use needs it again.
    pub fn raw(base64: impl Into<Secret>) -> Self {
        // A key read from a file usually ends with a newline.
        Self(Key::Raw(base64.into().expose().trim().into()))
    }

    /// The KMS key's name, if this is one and its name is valid.
    pub fn kms_name(&self) -> Option<&KmsKeyName> {
        match &self.0 {
            Key::Kms(name) => name.get(),
            Key::Raw(_) => None,
        }
    }

    /// The key in base64, if this is a raw one.
    pub fn raw_key(&self) -> Option<&Secret> {
        match &self.0 {
            Key::Kms(_) => None,
            Key::Raw(key) => Some(key),
        }
    }
}

impl Validate for EncryptionKey {
    fn validate(&self, problems: &mut Diagnostics) {
        let rule = match &self.0 {
            Key::Kms(name) => return name.validate(problems),
            Key::Raw(key) => match BASE64_STANDARD
                .decode(key.expose())
                .map(|bytes| bytes.len())
            {
                Ok(32) => return,
                Ok(length) => format!("it has {length} bytes and needs 32"),
                Err(_) => "it is not in standard base64".to_owned(),
            },
        };
        problems.invalid("", InvalidValue::secret("raw encryption key", rule));
    }
}
