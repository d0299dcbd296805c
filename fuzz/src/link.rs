use std::fmt::{Debug, Display};
use std::str::FromStr;

use gcp_types::internal::ResourceLink;
use gcp_types::{InvalidValue, KmsKeyName};

/// A link prints as a path that parses back, and that is safe to put in a URL.
pub fn link(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let key = parse_path::<KmsKeyName>(&text);
    let link = parse_path::<ResourceLink>(&text);
    if let Some(link) = &link {
        assert!(text.ends_with(&link.to_string()), "{text} became {link}");
        if link.project().is_some() {
            let url = format!("https://compute.googleapis.com/compute/v1/{link}");
            assert_eq!(url.parse().as_ref(), Ok(link));
        }
    }
    key.is_some() || link.is_some()
}

fn parse_path<T: FromStr<Err = InvalidValue> + Debug + Display + PartialEq>(
    text: &str,
) -> Option<T> {
    let parsed: T = text.parse().ok()?;
    let path = parsed.to_string();
    assert_eq!(path.parse().as_ref(), Ok(&parsed));
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:/".contains(c);
    assert!(path.chars().all(is_plain), "{path:?}");
    let is_name = |segment| !matches!(segment, "" | "." | "..");
    assert!(path.split('/').all(is_name), "{path:?}");
    Some(parsed)
}
