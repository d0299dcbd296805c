//! An SSH server in memory that only handles logins, so that tests of it can stop the clock.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gcp_comm::{Dialer, Duplex, HostKeys, Login, Result, Target, async_trait};
use russh::keys::{Algorithm, PrivateKey};
use russh::server::{self, Auth, PublicKeyOffer, Response, VerifiedPublicKey};
use russh::{MethodKind, SshId};
use tokio::time::Instant;

pub(crate) const PASSWORD: &str = "correct horse";

/// Admits any key from `key_at`, [`PASSWORD`], and whoever gives the right answers.
#[derive(Clone, Debug)]
pub(crate) struct Doorman {
    pub(crate) version: &'static str,
    pub(crate) methods: &'static [MethodKind],
    pub(crate) key_at: Instant,
    /// Each round's hidden question and its answer.
    pub(crate) questions: &'static [(&'static str, &'static str)],
    pub(crate) seen: Arc<Mutex<Seen>>,
}

#[derive(Debug, Default)]
pub(crate) struct Seen {
    pub(crate) connections: usize,
    /// When each connection ended that had not logged in.
    pub(crate) refused_at: Vec<Instant>,
    pub(crate) secrets: Vec<String>,
    pub(crate) session: Option<server::Handle>,
}

impl Doorman {
    pub(crate) fn with_key_after(delay: Duration) -> Self {
        Self {
            version: "SSH-2.0-OpenSSH_9.2",
            methods: &[MethodKind::PublicKey, MethodKind::Password],
            key_at: Instant::now() + delay,
            questions: &[],
            seen: Arc::default(),
        }
    }

    pub(crate) fn asking(questions: &'static [(&'static str, &'static str)]) -> Self {
        Self {
            methods: &[MethodKind::KeyboardInteractive],
            questions,
            ..Self::with_key_after(Duration::ZERO)
        }
    }

    pub(crate) fn target(&self, login: Login) -> Target {
        let target = Target::new("web", login).via(Arc::new(self.clone()));
        target.host_keys(HostKeys::unchecked())
    }
}

#[async_trait]
impl Dialer for Doorman {
    async fn dial(&self, _: &str, _: u16) -> Result<Box<dyn Duplex>> {
        self.seen.lock().unwrap().connections += 1;
        let config = server::Config {
            server_id: SshId::Standard(self.version.into()),
            keys: vec![PrivateKey::random(&mut rand::rng(), Algorithm::Ed25519).unwrap()],
            methods: self.methods.into(),
            auth_rejection_time: Duration::ZERO,
            max_auth_attempts: 6,
            ..server::Config::default()
        };
        let visit = Visit {
            doorman: self.clone(),
            round: 0,
            admitted: false,
        };
        let (ours, theirs) = tokio::io::duplex(1 << 16);
        tokio::spawn(async move {
            server::run_stream(config.into(), theirs, visit)
                .await?
                .await
        });
        Ok(Box::new(ours))
    }
}

struct Visit {
    doorman: Doorman,
    round: usize,
    admitted: bool,
}

impl Visit {
    fn admit_if(&self, good: bool) -> Result<Auth, russh::Error> {
        if good {
            return Ok(Auth::Accept);
        }
        Ok(Auth::Reject {
            proceed_with_methods: Some(self.doorman.methods.into()),
            partial_success: false,
        })
    }

    fn hear(&self, secret: &str, expected: &str) -> bool {
        let mut seen = self.doorman.seen.lock().unwrap();
        seen.secrets.push(secret.into());
        secret == expected
    }
}

impl server::Handler for Visit {
    type Error = russh::Error;

    async fn auth_publickey_offered(
        &mut self,
        _: &str,
        _: PublicKeyOffer<'_>,
    ) -> Result<Auth, russh::Error> {
        self.admit_if(Instant::now() >= self.doorman.key_at)
    }

    async fn auth_publickey(
        &mut self,
        _: &str,
        _: VerifiedPublicKey<'_>,
    ) -> Result<Auth, russh::Error> {
        self.admit_if(Instant::now() >= self.doorman.key_at)
    }

    async fn auth_password(&mut self, _: &str, password: &str) -> Result<Auth, russh::Error> {
        self.admit_if(self.hear(password, PASSWORD))
    }

    async fn auth_keyboard_interactive<'a>(
        &'a mut self,
        _: &str,
        _: &str,
        response: Option<Response<'a>>,
    ) -> Result<Auth, russh::Error> {
        if let Some(answer) = response.and_then(|mut answers| answers.next()) {
            let (_, expected) = self.doorman.questions[self.round];
            if !self.hear(str::from_utf8(&answer).unwrap(), expected) {
                return self.admit_if(false);
            }
            self.round += 1;
        }
        let Some(&(question, _)) = self.doorman.questions.get(self.round) else {
            return self.admit_if(true);
        };
        Ok(Auth::Partial {
            name: "Door".into(),
            instructions: "Speak up".into(),
            prompts: Cow::Owned(vec![(question.into(), false)]),
        })
    }

    async fn auth_succeeded(&mut self, session: &mut server::Session) -> Result<(), russh::Error> {
        self.admitted = true;
        self.doorman.seen.lock().unwrap().session = Some(session.handle());
        Ok(())
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        if let (false, Ok(mut seen)) = (self.admitted, self.doorman.seen.lock()) {
            seen.refused_at.push(Instant::now());
        }
    }
}
