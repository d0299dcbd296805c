//! Instance and project metadata, read as Google's guest agent reads them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use russh::keys::PublicKey;

/// Each user's lines for `authorized_keys`.
pub(super) type Accounts = BTreeMap<String, Vec<String>>;

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Metadata {
    pub(crate) instance: BTreeMap<String, String>,
    pub(crate) project: BTreeMap<String, String>,
}

impl Metadata {
    /// The instance's value beats the project's.
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        let value = self.instance.get(key).or_else(|| self.project.get(key));
        value.map(String::as_str)
    }

    pub(super) fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(is_true)
    }

    /// The keys that may log in at `now`. Those that are malformed or expired are skipped.
    pub(super) fn accounts(&self, now: Timestamp) -> Accounts {
        let mut accounts = Accounts::new();
        if self.is_on("enable-oslogin") {
            return accounts;
        }
        let block = self.instance.get("block-project-ssh-keys");
        let blocked = block.is_some_and(|value| is_true(value));
        let lists = [
            self.instance.get("ssh-keys"),
            self.project.get("ssh-keys").filter(|_| !blocked),
        ];
        for line in lists.into_iter().flatten().flat_map(|list| list.lines()) {
            if let Some((user, key)) = line.trim().split_once(':')
                && is_user_name(user)
                && is_usable(key, now)
            {
                let keys = accounts.entry(user.to_owned()).or_default();
                keys.push(key.to_owned());
            }
        }
        accounts
    }
}

fn is_true(value: &str) -> bool {
    matches!(value.to_ascii_lowercase().as_str(), "true" | "t" | "1")
}

/// Whether `useradd` would take the name.
pub(super) fn is_user_name(name: &str) -> bool {
    (1..=32).contains(&name.len())
        && !name.starts_with(['-', '.'])
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-@$".contains(c))
}

fn is_usable(key: &str, now: Timestamp) -> bool {
    let Ok(key) = PublicKey::from_openssh(key) else {
        return false;
    };
    let comment = key.comment().as_str_lossy();
    match comment.split_once(' ').unwrap_or((comment, "")) {
        ("google-ssh", details) => expiry(details).is_some_and(|expiry| now < expiry),
        _ => true,
    }
}

fn expiry(details: &str) -> Option<Timestamp> {
    let details: serde_json::Value = serde_json::from_str(details).ok()?;
    details.get("expireOn")?.as_str()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guest::ssh::HostKeys;

    fn users(instance: &[(&str, &str)], project: &[(&str, &str)]) -> Vec<String> {
        let (algorithm, blob) = HostKeys::generate().unwrap().public().remove(0);
        let key = format!("{algorithm} {blob}");
        let items = |items: &[(&str, &str)]| {
            let filled = |&(name, value): &(&str, &str)| (name.into(), value.replace("KEY", &key));
            items.iter().map(filled).collect()
        };
        let metadata = Metadata {
            instance: items(instance),
            project: items(project),
        };
        let now = "2026-01-02T03:04:05Z".parse().unwrap();
        metadata.accounts(now).into_keys().collect()
    }

    #[test]
    fn malformed_lines_are_skipped() {
        let keys = "a:KEY note\r\n\nKEY\n:KEY\nb c:KEY\n../d:KEY\n-e:KEY\nf:ssh-rsa !\ng:KEY";
        assert_eq!(users(&[("ssh-keys", keys)], &[]), ["a", "g"]);
    }

    #[test]
    fn a_key_is_good_until_it_expires() {
        let keys = r#"a:KEY google-ssh {"userName":"a","expireOn":"2026-01-02T03:04:06+0000"}
            b:KEY google-ssh {"userName":"b","expireOn":"2026-01-02T03:04:05+0000"}
            c:KEY google-ssh {"userName":"c","expireOn":"2026-01-02T03:00:00-01:00"}
            d:KEY google-ssh {"userName":"d","expireOn":"tomorrow"}
            e:KEY google-ssh"#;
        assert_eq!(users(&[("ssh-keys", keys)], &[]), ["a", "c"]);
    }

    #[test]
    fn project_keys_count_unless_the_instance_blocks_them() {
        let (own, project) = (("ssh-keys", "a:KEY"), [("ssh-keys", "b:KEY")]);
        let block = |value| [own, ("block-project-ssh-keys", value)];
        assert_eq!(users(&block("FALSE"), &project), ["a", "b"]);
        assert_eq!(users(&block("TRUE"), &project), ["a"]);
    }

    #[test]
    fn os_login_turns_metadata_keys_off() {
        let (keys, project) = (("ssh-keys", "a:KEY"), [("enable-oslogin", "TRUE")]);
        assert!(users(&[keys], &project).is_empty());
        assert_eq!(users(&[keys, ("enable-oslogin", "FALSE")], &project), ["a"]);
    }
}
