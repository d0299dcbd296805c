//! Reads a text from its front.

/// Moves past `mark` if it comes next.
pub(super) fn take(rest: &mut &str, mark: char) -> bool {
    rest.strip_prefix(mark).map(|tail| *rest = tail).is_some()
}

pub(super) fn take_while<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, tail) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = tail;
    taken
}
