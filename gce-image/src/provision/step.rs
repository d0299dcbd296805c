use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, Error, ErrorKind, GoDuration, Input, Result, Secret};

use super::{LastCommand, Length, Provisioner, StepContext, check_guest_os, check_local};
use crate::Inputs;

/// A [`Provisioner`] with the settings that any step can have.
///
/// Where a config takes a step it also takes a bare provisioner. To give one a setting, wrap it:
/// `Step::new(Shell::script("install.sh")).timeout("10m").max_retries(2)`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Step {
    provisioner: Arc<dyn Provisioner>,
    name: Option<String>,
    pause_before: Length,
    timeout: Length,
    inputs: Vec<Inputs>,
    pub(crate) max_retries: u32,
    pub(crate) continues_on_error: bool,
}

impl Step {
    /// Runs `provisioner` once, at once and with no time limit of its own.
    pub fn new(provisioner: impl Provisioner + 'static) -> Self {
        Self {
            provisioner: Arc::new(provisioner),
            name: None,
            pause_before: Length::default(),
            timeout: Length::default(),
            inputs: Vec::new(),
            max_retries: 0,
            continues_on_error: false,
        }
    }

    /// What events and errors call the step, in place of the provisioner's own name.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Waits this long before each try.
    pub fn pause_before(mut self, pause: impl Into<Input<GoDuration>>) -> Self {
        self.pause_before = Length::of(pause);
        self
    }

    /// Fails a try that lasts longer than this, its pause included, and ends what it was running
    /// on the guest.
    pub fn timeout(mut self, limit: impl Into<Input<GoDuration>>) -> Self {
        self.timeout = Length::of(limit);
        self
    }

    /// Tries again after a failure, up to this many times. Each failure is a warning.
    pub fn max_retries(mut self, retries: u32) -> Self {
        self.max_retries = retries;
        self
    }

    /// Makes the step's failure a warning, after which the build goes on.
    pub fn continue_on_error(mut self, continues: bool) -> Self {
        self.continues_on_error = continues;
        self
    }

    /// Adds to the step's cache key what the provisioner cannot know of, such as the version of a
    /// package that a script fetches.
    ///
    /// If the provisioner names no inputs, as one that runs a local program does not, `inputs` must
    /// be all of them: the cache then skips the step for as long as they stay the same.
    pub fn inputs(mut self, inputs: Inputs) -> Self {
        self.inputs.push(inputs);
        self
    }

    /// `None` if neither the provisioner nor the caller names any.
    pub(crate) async fn named_inputs(&self) -> Result<Option<Inputs>> {
        let Self {
            provisioner,
            inputs,
            pause_before,
            // A step that has succeeded did the same work whatever these were.
            name: _,
            timeout: _,
            max_retries: _,
            continues_on_error: _,
        } = self;
        let own = provisioner.inputs().await?;
        Ok((own.is_some() || !inputs.is_empty()).then(|| {
            Inputs::new("step")
                .parts("provisioner", own)
                .parts("caller", inputs.iter().cloned())
                .pause("pause_before", pause_before.get())
        }))
    }

    pub(crate) fn title(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.provisioner.name())
    }

    pub(crate) fn secrets(&self) -> Vec<Secret> {
        self.provisioner.secrets()
    }

    pub(crate) fn power_off_timeout(&self) -> Option<Duration> {
        self.provisioner.power_off_timeout()
    }

    pub(crate) fn runs_sysprep(&self) -> bool {
        self.provisioner.runs_sysprep()
    }

    pub(crate) fn check_guest_os(&self, os: gcp_comm::GuestOs) -> Result<()> {
        check_guest_os(self.provisioner.guest_os(), os)
    }

    pub(crate) async fn try_once(
        &self,
        context: &mut StepContext,
        connect_timeout: Duration,
    ) -> Result<()> {
        self.check_guest_os(context.guest_os())?;
        let own_timeout = self.provisioner.reconnect_timeout();
        context.reconnect_timeout = own_timeout.unwrap_or(connect_timeout);
        context.last_command = LastCommand::default();
        let work = async {
            context.pause(self.pause_before.get()).await;
            context.recover().await?;
            if self.power_off_timeout().is_some() {
                for chore in &context.chores {
                    if let Err(error) = chore.run(&context.connection).await {
                        context.log.warn(&chore.warning(&error));
                    }
                }
            }
            self.provisioner.provision(context).await
        };
        let Some(limit) = self.timeout.get() else {
            return work.await;
        };
        if let Ok(outcome) = tokio::time::timeout(limit, work).await {
            return outcome;
        }
        let mut message = format!("it took longer than {}", GoDuration::from(limit));
        if context.recover_on_this_link().await.is_err() {
            message += ", and the guest does not answer";
        }
        Err(Error::new(ErrorKind::Timeout, message))
    }
}

impl<P: Provisioner + 'static> From<P> for Step {
    fn from(provisioner: P) -> Self {
        Self::new(provisioner)
    }
}

impl Validate for Step {
    fn validate(&self, problems: &mut Diagnostics) {
        self.provisioner.validate(problems);
        for (name, path) in self.inputs.iter().flat_map(Inputs::local_paths) {
            check_local(&format!("inputs.{name}"), path, problems, Path::metadata);
        }
        if self
            .name
            .as_ref()
            .is_some_and(|name| name.trim().is_empty())
        {
            problems.invalid("name", "a name must not be blank");
        }
        self.pause_before.check_pause("pause_before", problems);
        self.timeout.check_limit("timeout", problems);
        if let (Some(pause), Some(limit)) = (self.pause_before.get(), self.timeout.get())
            && pause >= limit
        {
            problems.invalid("timeout", "it includes pause_before, so it must be longer");
        }
    }
}
