//! The API's upper-case words, which setters take in any case.

use std::fmt::Display;

use gcp_types::{Diagnostics, InvalidValue};

pub(super) fn upper_case<T: Display + From<String>>(word: impl Into<T>) -> T {
    word.into().to_string().to_ascii_uppercase().into()
}

/// For a set of words that Google does not extend.
pub(super) fn check_among(
    path: &str,
    word: Option<&impl Display>,
    known: &[&str],
    problems: &mut Diagnostics,
) {
    if let Some(word) = word.map(ToString::to_string)
        && !known.contains(&word.as_str())
    {
        problems.invalid(path, format!("{word:?} is not {}", known.join(" or ")));
    }
}

/// For a set that it does extend, so that only the form can be checked.
pub(super) fn check_form(path: &str, word: Option<&impl Display>, problems: &mut Diagnostics) {
    if let Some(word) = word.map(ToString::to_string)
        && (word.is_empty() || !word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
    {
        let rule = "use letters, digits and underscores";
        problems.invalid(path, InvalidValue::new("word of the API", &word, rule));
    }
}
