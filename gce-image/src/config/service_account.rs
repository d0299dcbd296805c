use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, Input, ServiceAccountEmail};

/// Who programs on the VM act as. An account's address converts into one.
#[derive(Clone, Debug, Default)]
pub struct ServiceAccount(Account);

#[derive(Clone, Debug, Default)]
enum Account {
    #[default]
    ProjectDefault,
    None,
    Email(Input<ServiceAccountEmail>),
}

impl ServiceAccount {
    pub(super) const PROJECT_DEFAULT: &str = "default";

    /// No account, so that the steps hold no rights in Google Cloud.
    pub fn none() -> Self {
        Self(Account::None)
    }

    pub(super) fn is_none(&self) -> bool {
        matches!(self.0, Account::None)
    }

    /// The API's word for the account.
    pub(super) fn email(&self) -> Option<&str> {
        match &self.0 {
            Account::ProjectDefault => Some(Self::PROJECT_DEFAULT),
            Account::None => None,
            Account::Email(email) => email.get().map(ServiceAccountEmail::as_str),
        }
    }
}

impl<T: Into<Input<ServiceAccountEmail>>> From<T> for ServiceAccount {
    fn from(email: T) -> Self {
        Self(Account::Email(email.into()))
    }
}

impl Validate for ServiceAccount {
    fn validate(&self, problems: &mut Diagnostics) {
        if let Account::Email(email) = &self.0 {
            email.validate(problems);
        }
    }
}
