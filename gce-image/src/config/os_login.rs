use std::time::Duration;

use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, GoDuration, Input, InvalidValue};

use crate::Inputs;

const LONGEST_USER_NAME: usize = 32;

/// How a build that uses OS Login puts its key in the caller's login profile.
#[derive(Clone, Debug, Default, bon::Builder)]
pub struct OsLogin {
    /// The address of the account that the credentials belong to. By default it is found from the
    /// access token.
    #[builder(into)]
    pub(crate) account: Option<String>,
    /// The user to log in as. The default is [`OsLoginUser::automatic`].
    #[builder(default)]
    pub(crate) user: OsLoginUser,
    /// How long the key is valid, as a [`Duration`] or a text such as `1h`. By default it lasts
    /// until the build's deadline. A step cannot reconnect once it has expired.
    #[builder(into)]
    key_lifetime: Option<Input<GoDuration>>,
}

/// Which user a build logs in as under OS Login. Any name is cut to 32 bytes, as Linux needs.
#[derive(Clone, Debug, Default)]
pub struct OsLoginUser(Rule);

#[derive(Clone, Debug, Default)]
enum Rule {
    #[default]
    Automatic,
    External,
    Named(String),
}

impl OsLoginUser {
    /// The profile's user for the build's project. It suits people from other organisations too.
    pub fn automatic() -> Self {
        Self(Rule::Automatic)
    }

    /// The same with `ext_` in front, unless it starts with `ext_` or `sa_`.
    pub fn external() -> Self {
        Self(Rule::External)
    }

    /// This name, whatever the profile says.
    pub fn named(name: impl Into<String>) -> Self {
        Self(Rule::Named(name.into()))
    }

    /// `None` if the rule needs a user from the profile, and that has none.
    pub(crate) fn choose(&self, in_profile: Option<&str>) -> Option<String> {
        let is_marked = |name: &str| name.starts_with("ext_") || name.starts_with("sa_");
        let mut name = match (&self.0, in_profile) {
            (Rule::Named(name), _) => name.clone(),
            (Rule::External, Some(name)) if !is_marked(name) => format!("ext_{name}"),
            (_, name) => name?.to_owned(),
        };
        name.truncate(name.floor_char_boundary(LONGEST_USER_NAME));
        Some(name)
    }
}

impl OsLogin {
    /// The metadata key that turns it on or off.
    pub(crate) const KEY: &str = "enable-oslogin";

    /// A value that the guest agent would not read as true or false counts as unset.
    pub(crate) fn read_switch(value: &str) -> Option<bool> {
        match value.to_ascii_lowercase().as_str() {
            "true" | "t" | "1" => Some(true),
            "false" | "f" | "0" => Some(false),
            _ => None,
        }
    }

    pub(crate) fn key_lifetime(&self) -> Option<Duration> {
        Some(self.key_lifetime.as_ref()?.get()?.get())
    }

    /// Its part of a cache key: what names the user.
    pub(super) fn inputs(&self) -> Inputs {
        let Self {
            account,
            user,
            key_lifetime: _,
        } = self;
        let inputs = Inputs::new("os_login").each("account", account);
        match &user.0 {
            Rule::Automatic => inputs,
            Rule::External => inputs.flag("external", true),
            Rule::Named(name) => inputs.text("user", name),
        }
    }
}

impl Validate for OsLogin {
    fn validate(&self, problems: &mut Diagnostics) {
        let is_word = |text: &str, marks: &str| {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || marks.contains(c);
            !text.is_empty() && text.chars().all(is_allowed)
        };
        let is_address = |(name, domain)| is_word(name, "._-+'") && is_word(domain, ".-");
        if let Some(account) = &self.account
            && !account.split_once('@').is_some_and(is_address)
        {
            let rule = "expected an address such as ada@example.com";
            problems.invalid("account", InvalidValue::new("account", account, rule));
        }
        if let Rule::Named(name) = &self.user.0
            && (!is_word(name, "._-") || name.starts_with('-'))
        {
            let rule = "use letters, digits, dots, underscores and hyphens, with no hyphen first";
            problems.invalid("user", InvalidValue::new("user name", name, rule));
        }
        problems.check("key_lifetime", &self.key_lifetime);
        if self.key_lifetime() == Some(Duration::ZERO) {
            problems.invalid("key_lifetime", "a key must last longer than zero");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_gives_its_name() {
        let (automatic, external) = (OsLoginUser::automatic, OsLoginUser::external);
        let long = "a".repeat(32);
        let cut = format!("ext_{}", "a".repeat(28));
        for (rule, in_profile, expected) in [
            (automatic(), Some("ada"), Some("ada")),
            (automatic(), None, None),
            (external(), Some("ada"), Some("ext_ada")),
            (external(), Some("ext_ada"), Some("ext_ada")),
            (external(), Some("sa_1"), Some("sa_1")),
            (external(), Some(long.as_str()), Some(cut.as_str())),
            (external(), None, None),
            (OsLoginUser::named("bo"), Some("ada"), Some("bo")),
            (OsLoginUser::named("bo"), None, Some("bo")),
        ] {
            assert_eq!(rule.choose(in_profile).as_deref(), expected, "{rule:?}");
        }
    }

    #[test]
    fn every_mistake_is_named() {
        let settings = OsLogin::builder()
            .account("ada@example.com/sshPublicKeys")
            .user(OsLoginUser::named("-ada"))
            .key_lifetime("0s");
        let mut problems = Diagnostics::new();
        settings.build().validate(&mut problems);
        let paths: Vec<_> = problems.iter().map(|problem| problem.path()).collect();
        assert_eq!(paths, ["account", "user", "key_lifetime"]);
    }
}
