use gcp_types::{Diagnostics, InvalidValue, Validate};

/// How the build logs in to its VM: over SSH, with a key that exists only in memory.
#[derive(Clone, Debug, bon::Builder)]
pub struct Access {
    /// The account, which the guest agent creates with the right to `sudo`. The default is
    /// `builder`.
    #[builder(into, default = "builder")]
    pub(crate) user: String,
    /// The SSH port. The default is [`Cloud::ssh_port`](crate::Cloud::ssh_port), which is 22 on
    /// Google Cloud.
    pub(crate) port: Option<u16>,
    /// Connects to the VM's internal address, for a program that runs inside the network.
    #[builder(default)]
    pub(crate) internal_ip: bool,
}

impl Default for Access {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl Validate for Access {
    fn validate(&self, problems: &mut Diagnostics) {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if !(1..=32).contains(&self.user.len())
            || self.user.starts_with('-')
            || !self.user.chars().all(is_allowed)
        {
            let rule = "use 1 to 32 letters, digits, dots, underscores and hyphens, \
                        with no hyphen first";
            problems.invalid("user", InvalidValue::new("user name", &self.user, rule));
        }
        if self.port == Some(0) {
            problems.invalid("port", "a port is between 1 and 65535");
        }
    }
}
