use std::time::Duration;

use gcp_comm::GuestOs;
use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, GoDuration, Input};

use super::checks::check_timeout;

const CONNECT: Duration = Duration::from_secs(5 * 60);
const CONNECT_TO_WINDOWS: Duration = Duration::from_secs(30 * 60);

/// How long each wait of a build may last. Setters take a [`Duration`] or a text such as `1h30m`.
#[derive(Clone, Debug, bon::Builder)]
pub struct Timeouts {
    /// For the whole build, without its clean-up. The default is 24 hours.
    ///
    /// After this long the VM deletes itself and a sweep may take the rest, even if the process has
    /// been killed. A VM whose termination action is `Stop`, as it is by default with a `run_limit`,
    /// only stops. A legacy preemptible VM takes no limit, and runs for up to 24 hours.
    #[builder(into, default = "24h")]
    whole_build: Input<GoDuration>,
    /// For the VM to start, and again for it to stop. The default is 5 minutes.
    #[builder(into, default = "5m")]
    state: Input<GoDuration>,
    /// For the startup script to finish, counted from the VM's start. The default is all the time
    /// that the build has.
    #[builder(into)]
    startup_script: Option<Input<GoDuration>>,
    /// For the running VM to accept the login. The default is 5 minutes, and 30 on Windows.
    #[builder(into)]
    connect: Option<Input<GoDuration>>,
    /// For the guest agent of a Windows VM to set the password, before the wait to connect. The
    /// default is 30 minutes.
    #[builder(into, default = "30m")]
    windows_password: Input<GoDuration>,
    /// For the image to become ready. The default is 2 hours.
    #[builder(into, default = "2h")]
    imaging: Input<GoDuration>,
    /// In clean-up, for each unfinished creation to end, and for each deletion. The default is
    /// 30 minutes.
    #[builder(into, default = "30m")]
    clean_up: Input<GoDuration>,
}

impl Timeouts {
    pub(crate) fn whole_build(&self) -> Duration {
        length(&self.whole_build)
    }

    /// The same for an export's worker, whose script has nothing to do with the build's.
    pub(crate) fn for_worker(&self) -> Self {
        Self {
            startup_script: None,
            ..self.clone()
        }
    }

    pub(crate) fn state(&self) -> Duration {
        length(&self.state)
    }

    pub(crate) fn startup_script(&self) -> Option<Duration> {
        self.startup_script.as_ref().map(length)
    }

    pub(crate) fn connect(&self) -> Duration {
        self.connect.as_ref().map_or(CONNECT, length)
    }

    /// Fills in the defaults that depend on the guest.
    pub(crate) fn suit(&mut self, os: GuestOs) {
        if os == GuestOs::Windows {
            self.connect.get_or_insert(CONNECT_TO_WINDOWS.into());
        }
    }

    pub(crate) fn windows_password(&self) -> Duration {
        length(&self.windows_password)
    }

    pub(crate) fn imaging(&self) -> Duration {
        length(&self.imaging)
    }

    pub(crate) fn clean_up(&self) -> Duration {
        length(&self.clean_up)
    }
}

fn length(limit: &Input<GoDuration>) -> Duration {
    limit.get().copied().unwrap_or_default().get()
}

impl Default for Timeouts {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl Validate for Timeouts {
    fn validate(&self, problems: &mut Diagnostics) {
        let limits = [
            ("whole_build", &self.whole_build),
            ("state", &self.state),
            ("windows_password", &self.windows_password),
            ("imaging", &self.imaging),
            ("clean_up", &self.clean_up),
        ];
        let optional = [
            ("startup_script", &self.startup_script),
            ("connect", &self.connect),
        ];
        let optional = optional
            .into_iter()
            .filter_map(|(path, limit)| Some((path, limit.as_ref()?)));
        for (path, limit) in limits.into_iter().chain(optional) {
            check_timeout(path, limit, problems);
        }
    }
}
