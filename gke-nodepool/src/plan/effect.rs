//! What changing a field does to running nodes.

use super::Impact;
use super::compare::{Field, has_taint};
use crate::json;

pub(super) fn keeps(_: &Field<'_>) -> Impact {
    Impact::KeepNodes
}

pub(super) fn recreates(_: &Field<'_>) -> Impact {
    Impact::RecreateNodes
}

pub(super) fn replaces(_: &Field<'_>) -> Impact {
    Impact::ReplacePool
}

pub(super) fn removes_if(is_removing: bool) -> Impact {
    if is_removing {
        Impact::RemoveNodes
    } else {
        Impact::KeepNodes
    }
}

/// A new `NO_EXECUTE` taint evicts the pods that do not tolerate it.
pub(super) fn of_taints(field: &Field<'_>) -> Impact {
    let mut wanted = json::items(field.want).iter();
    removes_if(wanted.any(|taint| taint["effect"] == "NO_EXECUTE" && !has_taint(field.live, taint)))
}

/// An update cannot tell an empty list from none, so it cannot take the last card away.
pub(super) fn of_accelerators(field: &Field<'_>) -> Impact {
    match json::items(field.want) {
        [] => Impact::ReplacePool,
        _ => Impact::RecreateNodes,
    }
}
