//! What changing a field does to running nodes.

use super::Impact;
use super::compare::Field;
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

/// For a list without a wrapper: an update cannot tell an empty one from none, so cannot clear it.
pub(super) fn recreates_unless_cleared(field: &Field<'_>) -> Impact {
    match json::items(field.want) {
        [] => Impact::ReplacePool,
        _ => Impact::RecreateNodes,
    }
}
