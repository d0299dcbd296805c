//! Keyboard-interactive login, in which the server asks and we answer.

use gcp_types::Secret;
use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Reply};

use super::handshake::{Failure, Listener};
use crate::{Error, ErrorKind, Login, Result};

/// One round of a server's questions.
///
/// All of its text is the server's own, so filter control characters before showing it.
#[derive(Clone, Debug)]
pub struct Challenge {
    name: String,
    instructions: String,
    prompts: Vec<Prompt>,
}

impl Challenge {
    /// A title, often empty.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What to tell the user first, often empty.
    pub fn instructions(&self) -> &str {
        &self.instructions
    }

    /// The questions. There are none if the server only has something to say.
    pub fn prompts(&self) -> &[Prompt] {
        &self.prompts
    }

    fn is_blank(&self) -> bool {
        self.prompts.is_empty() && self.name.is_empty() && self.instructions.is_empty()
    }

    /// A "one-time password" is a second factor, and must not be given the first.
    fn asks_for_the_password(&self) -> bool {
        let [prompt] = self.prompts.as_slice() else {
            return false;
        };
        let text = prompt.text.to_lowercase();
        prompt.is_secret && text.contains("password") && !text.contains("one-time")
    }
}

/// One question of a [`Challenge`].
#[derive(Clone, Debug)]
pub struct Prompt {
    text: String,
    is_secret: bool,
}

impl Prompt {
    /// The question, such as `Verification code: `.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the answer should be hidden as it is typed.
    pub fn is_secret(&self) -> bool {
        self.is_secret
    }
}

/// Our side of one dialogue.
pub(super) struct Dialogue<'a> {
    login: &'a Login,
    /// Given once: a second such question asks for a new password.
    password: Option<&'a Secret>,
    unanswered: Option<String>,
}

impl<'a> Dialogue<'a> {
    pub(super) fn new(login: &'a Login) -> Self {
        Self {
            login,
            password: login.password_secret(),
            unanswered: None,
        }
    }

    pub(super) async fn hold(
        &mut self,
        handle: &mut Handle<Listener>,
    ) -> Result<AuthResult, Failure> {
        let mut reply = handle
            .authenticate_keyboard_interactive_start(self.login.user(), None)
            .await?;
        loop {
            let challenge = match reply {
                Reply::Success => return Ok(AuthResult::Success),
                Reply::Failure {
                    remaining_methods,
                    partial_success,
                } => {
                    return Ok(AuthResult::Failure {
                        remaining_methods,
                        partial_success,
                    });
                }
                Reply::InfoRequest {
                    name,
                    instructions,
                    prompts,
                } => {
                    let prompts = prompts.into_iter().map(|asked| Prompt {
                        text: asked.prompt,
                        is_secret: !asked.echo,
                    });
                    Challenge {
                        name,
                        instructions,
                        prompts: prompts.collect(),
                    }
                }
            };
            let answers = self.answer(challenge).await.map_err(Failure::Refused)?;
            let answers = answers.iter().map(|answer| answer.expose().to_owned());
            reply = handle
                .authenticate_keyboard_interactive_respond(answers.collect())
                .await?;
        }
    }

    pub(super) fn describe(&self) -> String {
        match &self.unanswered {
            Some(question) => format!("no answer to the question {question:?}"),
            None => "keyboard-interactive answers".into(),
        }
    }

    async fn answer(&mut self, challenge: Challenge) -> Result<Vec<Secret>> {
        if challenge.is_blank() {
            return Ok(Vec::new());
        }
        if let Some(password) = self.password.take_if(|_| challenge.asks_for_the_password()) {
            return Ok(vec![password.clone()]);
        }
        let asked = challenge.prompts.len();
        let Some(responder) = &self.login.proofs.responder else {
            if let Some(prompt) = challenge.prompts.first() {
                self.unanswered.get_or_insert_with(|| prompt.text.clone());
            }
            // The protocol has no way to decline.
            return Ok(vec![Secret::new(""); asked]);
        };
        let answers = responder.call(challenge).await?;
        if answers.len() != asked {
            let message = format!(
                "the keyboard-interactive callback gave {} answers to {asked} prompts",
                answers.len()
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(answers)
    }
}
