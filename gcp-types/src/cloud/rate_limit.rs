use crate::Diagnostics;
use crate::internal::Validate;

/// How many calls all the users of a [`Cloud`](crate::Cloud) may make together.
///
/// Calls over the limit queue in order. When Google refuses one for its rate, all of them pause
/// and then go on at half the rate, which recovers as calls are answered.
///
/// ```
/// use gcp_types::{Cloud, Credentials, RateLimit};
///
/// # #[tokio::main] async fn main() -> gcp_types::Result<()> {
/// let cloud = Cloud::builder()
///     .credentials(Credentials::access_token("ya29.example"))
///     .rate_limit(RateLimit::per_second(20).burst(100))
///     .build()
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RateLimit {
    pub(super) per_second: u32,
    pub(super) burst: Option<u32>,
}

impl RateLimit {
    /// At most `calls` a second in the long run. Each try of a call counts.
    pub fn per_second(calls: u32) -> Self {
        Self {
            per_second: calls,
            burst: None,
        }
    }

    /// How many calls may go at once after a quiet time. The default is one second's worth.
    #[must_use]
    pub fn burst(mut self, calls: u32) -> Self {
        self.burst = Some(calls);
        self
    }
}

impl Validate for RateLimit {
    fn validate(&self, problems: &mut Diagnostics) {
        for (path, calls) in [("per_second", Some(self.per_second)), ("burst", self.burst)] {
            if calls == Some(0) {
                problems.invalid(path, "a limit of 0 would let no call through");
            }
        }
    }
}
