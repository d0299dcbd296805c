//! The proofs of a login that only SSH knows, and the offers that are made of them.

use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, Secret};
use russh::MethodKind;
use russh::keys::HashAlg;
use russh::keys::agent::AgentIdentity;

use super::{Agent, Callback, Certificate, Challenge, PrivateKey, PublicKey};
use crate::Login;

#[derive(Clone, Debug, Default)]
pub(crate) struct Proofs {
    pub(crate) keys: Vec<(PrivateKey, Option<Certificate>)>,
    pub(crate) agent: Option<Agent>,
    pub(crate) responder: Option<Callback<Challenge, Vec<Secret>>>,
}

impl Validate for Proofs {
    fn validate(&self, problems: &mut Diagnostics) {
        for (key, certificate) in &self.keys {
            let held = key.public_key();
            let certified = certificate.as_ref().map(Certificate::public_key);
            if let Some(certified) = certified.filter(|certified| *certified != held) {
                let (certified, held) = (certified.describe(), held.describe());
                let message = format!("is for the key {certified}, but came with {held}");
                problems.invalid("certificate", message);
            }
        }
    }
}

/// One request to be let in.
#[derive(Clone)]
pub(super) enum Offer<'a> {
    Key(Identity<'a>, HashAlg),
    Password(&'a Secret),
    Interactive,
}

#[derive(Clone)]
pub(super) enum Identity<'a> {
    Own(&'a PrivateKey, Option<&'a Certificate>),
    InAgent(Box<AgentIdentity>),
}

impl<'a> Offer<'a> {
    /// All that `login` can offer, best first.
    pub(super) fn all(login: &'a Login, in_agent: Vec<AgentIdentity>) -> Vec<Self> {
        let own = login.proofs.keys.iter();
        let own = own.map(|(key, certificate)| Identity::Own(key, certificate.as_ref()));
        let in_agent = in_agent.into_iter().map(Box::new).map(Identity::InAgent);
        let identities: Vec<_> = own.chain(in_agent).collect();

        let signed_with = |hash| move |identity: &Identity<'a>| Self::Key(identity.clone(), hash);
        let mut offers: Vec<_> = identities
            .iter()
            .map(signed_with(HashAlg::Sha512))
            .collect();
        // OpenSSH announces both of RSA's hashes even when it is set to take only one, so we have
        // to try. These follow the other keys, as the server allows few tries.
        let rsa = identities.iter().filter(|identity| identity.is_rsa());
        offers.extend(rsa.map(signed_with(HashAlg::Sha256)));

        offers.extend(login.password_secret().map(Self::Password));
        if login.password_secret().is_some() || login.proofs.responder.is_some() {
            offers.push(Self::Interactive);
        }
        offers
    }

    pub(super) fn method(&self) -> MethodKind {
        match self {
            Self::Key(..) => MethodKind::PublicKey,
            Self::Password(_) => MethodKind::Password,
            Self::Interactive => MethodKind::KeyboardInteractive,
        }
    }
}

impl Identity<'_> {
    fn public_key(&self) -> PublicKey {
        match self {
            Self::Own(key, _) => key.public_key(),
            Self::InAgent(identity) => PublicKey(identity.public_key().key_data().clone()),
        }
    }

    pub(super) fn is_rsa(&self) -> bool {
        self.public_key().0.is_rsa()
    }

    pub(super) fn describe(&self) -> String {
        match self {
            Self::Own(_, Some(certificate)) => format!("the {}", certificate.describe()),
            Self::Own(_, None) => format!("the key {}", self.public_key().describe()),
            Self::InAgent(_) => format!("the agent's key {}", self.public_key().describe()),
        }
    }
}
