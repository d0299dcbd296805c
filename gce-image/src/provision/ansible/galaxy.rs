//! What a requirements file asks Ansible Galaxy for.

use std::path::Path;

use gcp_types::Result;
use gcp_types::internal::read_text;

use crate::local_file;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::provision) enum Content {
    Roles,
    Collections,
}

impl Content {
    pub(in crate::provision) async fn of_file(path: &Path) -> Result<Vec<Self>> {
        Ok(Self::of(&local_file::read(path, read_text).await?))
    }

    /// A file that has neither key is a list of roles.
    fn of(text: &str) -> Vec<Self> {
        let has = |key: &str| {
            let mut keys = text.lines().filter_map(|line| line.split_once(':'));
            keys.any(|(found, _)| found.trim().trim_matches(['"', '\'']) == key)
        };
        match (has("roles"), has("collections")) {
            (true, true) => vec![Self::Roles, Self::Collections],
            (false, true) => vec![Self::Collections],
            (_, false) => vec![Self::Roles],
        }
    }

    /// The arguments of `ansible-galaxy` that come before the file.
    pub(in crate::provision) fn install(self) -> &'static [&'static str] {
        match self {
            Self::Roles => &["install", "-r"],
            Self::Collections => &["collection", "install", "-r"],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Content::{self, Collections, Roles};

    #[test]
    fn the_keys_of_a_file_say_what_to_install() {
        assert_eq!(Content::of("- src: a.b\n# collections:\n"), [Roles]);
        assert_eq!(Content::of("---\n\"collections\": [a.b]"), [Collections]);
        assert_eq!(
            Content::of("collections:\r\n- a.b\r\nroles:\r\n- c.d"),
            [Roles, Collections]
        );
    }
}
