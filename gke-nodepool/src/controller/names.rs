//! Kubernetes' rules for names, which also make them safe in a URL.

pub(super) fn is_namespace(text: &str) -> bool {
    text.len() <= 63 && is_label(text)
}

pub(super) fn is_object_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_label)
}

fn is_label(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !text.is_empty() && text.chars().all(is_allowed) && text.trim_matches('-') == text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_name_goes_into_a_url() {
        assert!(is_object_name("nodes-1.example"));
        for name in [
            "",
            "..",
            "a/b",
            "a?watch=1",
            "a%2fb",
            "Nodes",
            "a@b.com",
            "a-",
        ] {
            assert!(!is_object_name(name), "{name}");
        }
    }
}
