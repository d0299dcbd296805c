//! Typed accessors over JSON, one row each. A value of an unexpected type reads as absent.

use std::collections::BTreeMap;
use std::time::Duration;

use gcp_types::{AffinityOperator, GoDuration, Zone};
use serde_json::Value;

use crate::json;

/// What an accessor can return.
pub(super) trait FromJson<'a> {
    fn from_json(value: &'a Value) -> Self;
}

/// What an accessor can return in an `Option` or a `Vec`.
pub(super) trait Item<'a>: Sized {
    fn read(value: &'a Value) -> Option<Self>;
}

impl<'a, T: Item<'a>> FromJson<'a> for Option<T> {
    fn from_json(value: &'a Value) -> Self {
        T::read(value)
    }
}

impl<'a, T: Item<'a>> FromJson<'a> for Vec<T> {
    fn from_json(value: &'a Value) -> Self {
        json::items(value).iter().filter_map(T::read).collect()
    }
}

impl<'a> FromJson<'a> for BTreeMap<&'a str, &'a str> {
    fn from_json(value: &'a Value) -> Self {
        json::entries(value)
            .map(|(key, text)| (key, json::text(text)))
            .collect()
    }
}

impl<'a> FromJson<'a> for &'a str {
    fn from_json(value: &'a Value) -> Self {
        json::text(value)
    }
}

impl FromJson<'_> for bool {
    fn from_json(value: &Value) -> Self {
        value == true
    }
}

impl FromJson<'_> for u32 {
    fn from_json(value: &Value) -> Self {
        Self::read(value).unwrap_or(0)
    }
}

impl Item<'_> for u32 {
    fn read(value: &Value) -> Option<Self> {
        json::count(value)?.try_into().ok()
    }
}

impl Item<'_> for bool {
    fn read(value: &Value) -> Option<Self> {
        value.as_bool()
    }
}

impl FromJson<'_> for f64 {
    fn from_json(value: &Value) -> Self {
        Self::read(value).unwrap_or(0.0)
    }
}

impl Item<'_> for f64 {
    fn read(value: &Value) -> Option<Self> {
        value.as_f64()
    }
}

/// Protobuf's `3600s` is also a duration as the kubelet writes them.
impl Item<'_> for Duration {
    fn read(value: &Value) -> Option<Self> {
        value.as_str()?.parse().ok().map(GoDuration::get)
    }
}

impl<'a> Item<'a> for &'a str {
    fn read(value: &'a Value) -> Option<Self> {
        value.as_str()
    }
}

macro_rules! parsed_items {
    ($($name:ty),+) => {$(
        impl Item<'_> for $name {
            fn read(value: &Value) -> Option<Self> {
                value.as_str()?.parse().ok()
            }
        }
    )+};
}

parsed_items!(
    AffinityOperator,
    Zone,
    crate::BandwidthTier,
    crate::BlueGreenPhase,
    crate::CgroupMode,
    crate::ConfidentialInstanceType,
    crate::CpuManagerPolicy,
    crate::GpuDriverVersion,
    crate::GpuSharingStrategy,
    crate::HostCapability,
    crate::LocationPolicy,
    crate::LoggingVariant,
    crate::MaintenanceInterval,
    crate::PlacementType,
    crate::PoolStatus,
    crate::ReservationType,
    crate::SandboxType,
    crate::TaintEffect,
    crate::UpgradeStrategy,
    crate::WindowsOsVersion,
    crate::WorkloadMetadata
);

/// Declares methods that read `self.as_json()` at a dotted path.
macro_rules! accessors {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $path:literal,)+) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> $type {
            $crate::observe::view::FromJson::from_json($crate::json::at(self.as_json(), $path))
        }
    )+};
}

/// Declares a borrowed part of a pool, with its accessors.
macro_rules! view {
    ($(#[$doc:meta])* pub struct $name:ident<$pool:lifetime> { $($rows:tt)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq)]
        pub struct $name<$pool>(&$pool serde_json::Value);

        impl<$pool> $name<$pool> {
            /// This part as GKE sent it, or null if it sent none.
            pub fn as_json(&self) -> &$pool serde_json::Value {
                self.0
            }

            $crate::observe::view::accessors! { $($rows)+ }
        }

        impl std::fmt::Debug for $name<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let json = $crate::redacted::Redacted(self.0);
                f.debug_tuple(stringify!($name)).field(&json).finish()
            }
        }

        impl<$pool> $crate::observe::view::FromJson<$pool> for $name<$pool> {
            fn from_json(value: &$pool serde_json::Value) -> Self {
                Self(value)
            }
        }

        impl<$pool> $crate::observe::view::Item<$pool> for $name<$pool> {
            fn read(value: &$pool serde_json::Value) -> Option<Self> {
                value.is_object().then_some(Self(value))
            }
        }
    };
}

pub(super) use {accessors, view};
