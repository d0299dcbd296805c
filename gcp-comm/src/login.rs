//! Who logs in, and with what.

use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, Secret};

#[cfg(feature = "ssh")]
use crate::ssh::Proofs;
#[cfg(feature = "ssh")]
use crate::{Agent, Certificate, Challenge, PrivateKey, Result};

/// A user and the proofs of being that user.
///
/// SSH offers keys and certificates in the order given, then the agent's keys, the password and
/// keyboard-interactive login. It skips what the server does not take, and goes on until the
/// server is content, so one login can also satisfy a server that demands several proofs.
#[derive(Clone, Debug)]
pub struct Login {
    user: String,
    password: Option<Secret>,
    #[cfg(feature = "ssh")]
    pub(crate) proofs: Proofs,
}

impl Login {
    /// A user with no proof yet.
    pub fn new(user: impl Into<String>) -> Self {
        Self {
            user: user.into(),
            password: None,
            #[cfg(feature = "ssh")]
            proofs: Proofs::default(),
        }
    }

    /// A user who knows the account's password.
    pub fn password(user: impl Into<String>, password: impl Into<Secret>) -> Self {
        Self::new(user).with_password(password)
    }

    /// Sets the account's password.
    ///
    /// Over SSH it also answers a keyboard-interactive server that asks one hidden question
    /// with the word "password" in it.
    #[must_use]
    pub fn with_password(mut self, password: impl Into<Secret>) -> Self {
        self.password = Some(password.into());
        self
    }

    /// The account's name in the guest.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// The account's password.
    pub fn password_secret(&self) -> Option<&Secret> {
        self.password.as_ref()
    }
}

#[cfg(feature = "ssh")]
impl Login {
    /// A user who holds an SSH key.
    pub fn key(user: impl Into<String>, key: PrivateKey) -> Self {
        Self::new(user).with_key(key)
    }

    /// Adds an SSH key.
    #[must_use]
    pub fn with_key(mut self, key: PrivateKey) -> Self {
        self.proofs.keys.push((key, None));
        self
    }

    /// Adds a certificate, with the key that it certifies. To offer the bare key as well, add it
    /// with [`with_key`](Self::with_key).
    #[must_use]
    pub fn with_certificate(mut self, key: PrivateKey, certificate: Certificate) -> Self {
        self.proofs.keys.push((key, Some(certificate)));
        self
    }

    /// Offers the keys and certificates that `agent` holds. This does not forward the agent.
    #[must_use]
    pub fn with_agent(mut self, agent: Agent) -> Self {
        self.proofs.agent = Some(agent);
        self
    }

    /// Has `answer` reply to the server's questions, with one answer for each of the prompts.
    ///
    /// It may be called several times in one login, and its time counts towards the handshake's
    /// timeout. An error ends the attempt and is passed on unchanged.
    #[must_use]
    pub fn with_keyboard_interactive<F>(
        mut self,
        answer: impl Fn(Challenge) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<Secret>>> + Send + 'static,
    {
        self.proofs.responder = Some(crate::callback::Callback::new(answer));
        self
    }

    /// The first SSH key that was added.
    pub fn private_key(&self) -> Option<&PrivateKey> {
        self.proofs.keys.first().map(|(key, _)| key)
    }
}

impl Validate for Login {
    fn validate(&self, problems: &mut Diagnostics) {
        if self.user.is_empty() || self.user.contains(char::is_control) {
            problems.invalid("user", format!("{:?} cannot name an account", self.user));
        }
        #[cfg(feature = "ssh")]
        self.proofs.validate(problems);
    }
}
