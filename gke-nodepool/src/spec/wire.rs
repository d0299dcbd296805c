//! The shapes in which the API writes simple values, and which setters hide.

use std::time::Duration;

use gcp_types::internal::Validate;
use gcp_types::{DiagnosticCode, Diagnostics, GoDuration, Input};
use serde::{Deserialize, Serialize, Serializer, ser};
use serde_with::{As, DisplayFromStr, PickFirst, Same};

/// Declares an object of the API that has one member, and checks that member unless `unchecked`.
macro_rules! wrapper {
    (unchecked $name:ident { $key:literal: $member:ty }) => {
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            #[serde(rename = $key, skip_serializing_if = "Option::is_none")]
            pub(super) member: Option<$member>,
        }

        impl $name {
            pub(super) fn new(member: impl Into<$member>) -> Self {
                Self { member: Some(member.into()) }
            }
        }
    };
    ($name:ident { $key:literal: $member:ty }) => {
        $crate::spec::wire::wrapper!(unchecked $name { $key: $member });

        impl gcp_types::internal::Validate for $name {
            fn validate(&self, problems: &mut gcp_types::Diagnostics) {
                problems.check($key, &self.member);
            }
        }
    };
}
pub(super) use wrapper;

/// Declares open enums whose unknown words are checked by [`check_word`](super::checks::check_word).
macro_rules! words {
    ($($(#[$attribute:meta])* pub enum $name:ident $variants:tt)+) => {$(
        gcp_types::internal::open_enum! { $(#[$attribute])* pub enum $name $variants }

        impl gcp_types::internal::Validate for $name {
            fn validate(&self, problems: &mut gcp_types::Diagnostics) {
                $crate::spec::checks::check_word(self.as_str(), Self::KNOWN, problems);
            }
        }
    )+};
}
pub(super) use words;

wrapper!(unchecked Switch { "enabled": bool });

/// A count that the API holds in 64 bits, and so writes as a string.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Int64(#[serde(with = "As::<PickFirst<(DisplayFromStr, Same)>>")] pub(super) u32);

impl From<Int64> for u32 {
    fn from(count: Int64) -> Self {
        count.0
    }
}

/// A protobuf duration. It is written as GKE answers: in seconds, with 0, 3, 6 or 9 decimals.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(transparent)]
pub(super) struct Seconds(Input<GoDuration>);

impl Seconds {
    const LONGEST: Duration = Duration::from_secs(315_576_000_000);

    pub(super) fn new(length: impl Into<Input<GoDuration>>) -> Self {
        Self(length.into())
    }

    pub(super) fn get(&self) -> Option<Duration> {
        self.0.get().map(|length| length.get())
    }
}

impl Serialize for Seconds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let length = self.0.as_result().map_err(ser::Error::custom)?.get();
        let decimals = format!(".{:09}", length.subsec_nanos());
        let decimals = decimals.trim_end_matches("000").trim_end_matches('.');
        serializer.collect_str(&format_args!("{}{decimals}s", length.as_secs()))
    }
}

impl Validate for Seconds {
    fn validate(&self, problems: &mut Diagnostics) {
        self.0.validate(problems);
        if self.get() > Some(Self::LONGEST) {
            problems.error(
                "",
                DiagnosticCode::Limit,
                "it is longer than the API can hold",
            );
        }
    }
}

/// A duration that GKE hands to the kubelet, and echoes, as it was written.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "String")]
pub(super) struct DurationText {
    text: String,
    length: Input<GoDuration>,
}

impl DurationText {
    pub(super) fn new(length: impl Into<Input<GoDuration>>) -> Self {
        let length = length.into();
        let text = length.get().map(ToString::to_string).unwrap_or_default();
        Self { text, length }
    }

    pub(super) fn get(&self) -> Option<Duration> {
        self.length.get().map(|length| length.get())
    }
}

impl From<String> for DurationText {
    fn from(text: String) -> Self {
        Self {
            length: Input::from(&text),
            text,
        }
    }
}

impl Serialize for DurationText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl Validate for DurationText {
    fn validate(&self, problems: &mut Diagnostics) {
        self.length.validate(problems);
    }
}
