//! The version mark of the values that users store.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const CURRENT: u64 = 1;

/// Writes the current format's number, and refuses to read any other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FormatVersion;

impl Serialize for FormatVersion {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(CURRENT)
    }
}

impl<'de> Deserialize<'de> for FormatVersion {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u64::deserialize(deserializer)? {
            CURRENT => Ok(Self),
            other => Err(de::Error::custom(format!(
                "formatVersion is {other}, and this release reads only {CURRENT}"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_version_that_is_written_is_read() {
        let written = serde_json::to_string(&FormatVersion).unwrap();
        assert_eq!(written, "1");
        serde_json::from_str::<FormatVersion>(&written).unwrap();

        let error = serde_json::from_str::<FormatVersion>("2").unwrap_err();
        assert!(error.to_string().contains("formatVersion is 2"), "{error}");
    }
}
