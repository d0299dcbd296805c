//! The proofs that a template has for the guest, or for a bastion.

use super::options::Options;
use crate::template::host::Host;
use crate::{Agent, Certificate, Login, PrivateKey, Secret};

pub(super) struct Proofs {
    pub(super) key: Option<(PrivateKey, Option<Certificate>)>,
    pub(super) password: Option<Secret>,
    pub(super) agent: Option<Agent>,
}

impl Proofs {
    /// Reads the options whose names start with `prefix`.
    pub(super) fn read(options: &mut Options<'_, '_>, prefix: &str) -> Self {
        let [key_file, certificate_file, password, agent_auth] = Self::names(prefix);
        let key = options.text_file(&key_file, PrivateKey::from_text);
        let certificate = options.text_file(&certificate_file, str::parse::<Certificate>);
        if certificate.is_some() && !options.settings.has(&key_file) {
            options.missing(&certificate_file, &format!("it needs {key_file}"));
        }
        let wanted = options.flag(&agent_auth).then_some(());
        let wanted = options.unrestricted(&agent_auth, "use the SSH agent", wanted);
        let agent = wanted
            .and(agent_socket(options.settings.host))
            .map(Agent::at);
        if wanted.is_some() && agent.is_none() {
            options.missing(
                &agent_auth,
                "there is no agent, as SSH_AUTH_SOCK is not set",
            );
        }
        Self {
            key: key.map(|key| (key, certificate)),
            password: options.settings.secret(&password),
            agent,
        }
    }

    pub(super) fn names(prefix: &str) -> [String; 4] {
        [
            "private_key_file",
            "certificate_file",
            "password",
            "agent_auth",
        ]
        .map(|name| format!("{prefix}_{name}"))
    }

    pub(super) fn into_login(self, user: String) -> Login {
        let login = match self.key {
            Some((key, Some(certificate))) => Login::new(user).with_certificate(key, certificate),
            Some((key, None)) => Login::key(user, key),
            None => Login::new(user),
        };
        let login = self.password.into_iter().fold(login, Login::with_password);
        self.agent.into_iter().fold(login, Login::with_agent)
    }
}

/// A restricted template has none, whatever its environment holds.
fn agent_socket(host: &Host) -> Option<&String> {
    let socket = host.env.get("SSH_AUTH_SOCK");
    socket.filter(|socket| !socket.is_empty() && !host.is_restricted())
}

/// Packer goes on without an agent that has gone, as one often has in an old terminal.
pub(super) fn live_agent(host: &Host) -> Option<Agent> {
    let socket = agent_socket(host)?;
    #[cfg(unix)]
    std::os::unix::net::UnixStream::connect(socket).ok()?;
    Some(Agent::at(socket))
}
