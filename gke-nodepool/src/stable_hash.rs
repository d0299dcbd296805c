//! The hash behind stored digests and derived names, which no release may change.
//!
//! Hence FNV-1a, where the standard hasher is free to change.

use serde_json::Value;

pub(crate) fn of_text(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

pub(crate) fn of_json(mut value: Value) -> u64 {
    // Another crate in the build may have made objects keep their order.
    value.sort_all_objects();
    of_text(&value.to_string())
}
