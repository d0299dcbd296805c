//! Google's rules for names. Each check's error is the rule that was broken.

/// The rule of most resource names, with the length limit of the resource at hand.
pub fn check_rfc1035(text: &str, max_length: usize) -> Result<(), String> {
    if let Some(other) = text.chars().find(|c| !is_name_character(*c)) {
        Err(format!(
            "it has {other:?}; use lower-case letters, digits and hyphens"
        ))
    } else if text.is_empty() {
        Err("it is empty".into())
    } else if text.len() > max_length {
        Err(format!(
            "it has {} characters; the limit is {max_length}",
            text.len()
        ))
    } else if !text.starts_with(|c: char| c.is_ascii_lowercase()) {
        Err("it must start with a letter".into())
    } else if text.ends_with('-') {
        Err("it must not end with a hyphen".into())
    } else {
        Ok(())
    }
}

fn is_name_character(c: char) -> bool {
    matches!(c, 'a'..='z' | '0'..='9' | '-')
}

// New projects need 6 to 30 characters, but older and Google's own ones break both limits.
pub(super) fn check_project(text: &str) -> Result<(), String> {
    let is_number = (1..=19).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_digit());
    match text.split_once(':') {
        _ if is_number => Ok(()),
        Some((domain, name)) => check_domain(domain).and_then(|()| check_rfc1035(name, 63)),
        None => check_rfc1035(text, 63),
    }
}

pub(crate) fn check_domain(text: &str) -> Result<(), String> {
    let is_label = |label: &str| !label.is_empty() && label.chars().all(is_name_character);
    if text.len() <= 253 && text.split('.').all(is_label) {
        Ok(())
    } else {
        Err("expected a lower-case domain such as example.com".into())
    }
}

pub(super) fn check_email(text: &str) -> Result<(), String> {
    let is_account = |account: &str| {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.+".contains(c);
        !account.is_empty() && account.chars().all(allowed)
    };
    match text.split_once('@') {
        Some((account, domain)) if is_account(account) => check_domain(domain),
        _ => Err("expected NAME@PROJECT.iam.gserviceaccount.com".into()),
    }
}

pub(super) fn check_kms_key(text: &str) -> Result<(), String> {
    let is_id = |id: &&str| {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        (1..=63).contains(&id.len()) && id.chars().all(allowed)
    };
    match text.split('/').collect::<Vec<_>>().as_slice() {
        [
            "projects",
            project,
            "locations",
            location,
            "keyRings",
            ring,
            "cryptoKeys",
            key,
            version @ ..,
        ] if [*location, *ring, *key].iter().all(is_id)
            && (version.is_empty()
                || matches!(version, ["cryptoKeyVersions", id] if is_id(id))) =>
        {
            check_project(project).map_err(|rule| format!("in its project, {rule}"))
        }
        _ => Err("expected projects/P/locations/L/keyRings/R/cryptoKeys/K".into()),
    }
}

/// The rule of a resource label's key.
pub fn check_label_key(key: &str) -> Result<(), String> {
    check_label_value(key)?;
    if key.starts_with(is_label_letter) {
        Ok(())
    } else {
        Err("it must start with a lower-case letter".into())
    }
}

/// The rule of a resource label's value.
pub fn check_label_value(value: &str) -> Result<(), String> {
    let allowed = |c: char| is_label_letter(c) || c.is_numeric() || "-_".contains(c);
    let length = value.chars().count();
    if let Some(other) = value.chars().find(|c| !allowed(*c)) {
        Err(format!(
            "it has {other:?}; use lower-case letters, digits, hyphens and underscores"
        ))
    } else if length > 63 {
        Err(format!("it has {length} characters; the limit is 63"))
    } else {
        Ok(())
    }
}

// Scripts without case, such as Japanese, are allowed too.
fn is_label_letter(c: char) -> bool {
    c.is_alphabetic() && !c.is_uppercase() && !c.is_numeric()
}
