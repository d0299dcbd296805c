//! Checks that a [`Communicator`] keeps the trait's promises. Needs the feature `conformance`.
//!
//! Run your own implementation through it from a test, against a guest that you can spare:
//!
//! ```
//! use gcp_comm::Communicator;
//! use gcp_comm::conformance;
//!
//! async fn check(guest: &dyn Communicator) -> gcp_comm::Result<()> {
//!     conformance::run(guest, "/tmp").await.into_result()
//! }
//! # #[cfg(not(feature = "ssh"))] fn main() {}
//! # #[cfg(feature = "ssh")]
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> gcp_comm::Result<()> {
//! # use gcp_comm::{Connector, HostKeys, KeyKind, Login, PrivateKey, Ssh, Target};
//! # let emulator = gcp_emulator::Emulator::start().await?;
//! # let key = PrivateKey::generate(KeyKind::default()).await?;
//! # let host = emulator.add_vm("vm", &format!("admin:{}", key.public_key())).await?;
//! # let target = Target::new(host, Login::key("admin", key));
//! # let target = target.host_keys(HostKeys::trust_on_first_use());
//! # let guest = Ssh::builder().port(emulator.ssh_port()).build().connect(&target).await?;
//! # let result = check(&*guest).await;
//! # // The recorder runs no command, which the suite must notice.
//! # assert_eq!(result.is_ok(), emulator.guest() == gcp_emulator::Guest::Sandbox, "{result:?}");
//! # Ok(())
//! # }
//! ```

mod commands;
mod files;
mod shell;

use std::fmt;
use std::time::Duration;

use futures_util::future::BoxFuture;
use gcp_types::internal::Wait;

use self::shell::Shell;
use crate::{Communicator, Error, ErrorKind, Result};

const CASE_LIMIT: Duration = Duration::from_secs(120);

type Case = (
    &'static str,
    for<'a> fn(&'a Subject<'a>) -> BoxFuture<'a, Result<()>>,
);

macro_rules! cases {
    ($($topic:ident::$case:ident,)+) => {
        &[$((stringify!($case), |subject| Box::pin($topic::$case(subject))),)+]
    };
}

const CASES: &[Case] = cases![
    commands::exit_codes_are_data,
    commands::the_two_streams_stay_apart,
    commands::arguments_arrive_unchanged,
    commands::variables_arrive_unchanged,
    commands::bytes_flow_in_and_out_at_once,
    commands::output_arrives_while_the_command_runs,
    commands::broken_input_is_an_error,
    commands::a_time_limit_ends_the_command,
    commands::commands_run_side_by_side,
    commands::a_terminal_is_granted_or_refused,
    files::files_of_any_length_go_there_and_back,
    files::odd_names_stay_names,
    files::modes_are_kept,
    files::a_missing_file_is_not_found,
    files::a_broken_source_fails_the_upload,
    files::folders_go_there_and_back,
];

/// What a case works with.
struct Subject<'a> {
    guest: &'a dyn Communicator,
    shell: Shell,
    folder: &'a str,
}

impl Subject<'_> {
    fn path(&self, name: &str) -> String {
        format!(
            "{}/conformance-{name}",
            self.folder.trim_end_matches(['/', '\\'])
        )
    }
}

/// Runs every case in turn, each for at most two minutes. A later release may add cases.
///
/// The commands follow [`guest_os`](Communicator::guest_os). A POSIX guest needs `printf`,
/// `printenv`, `cat` and `sleep`.
///
/// `folder` must exist in the guest. The cases leave files there, all named `conformance-…`.
pub async fn run(guest: &dyn Communicator, folder: &str) -> Report {
    let subject = Subject {
        guest,
        shell: Shell(guest.guest_os()),
        folder,
    };
    let mut results = Vec::new();
    for (name, case) in CASES {
        let result = Wait::new("the case to end", CASE_LIMIT)
            .run(case(&subject))
            .await;
        results.push((*name, result.flatten()));
    }
    Report(results)
}

/// How each case went. It prints as one line a case.
#[derive(Clone, Debug)]
#[must_use = "the cases may have failed"]
pub struct Report(Vec<(&'static str, Result<()>)>);

impl Report {
    /// The name of each case that failed, and why.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &Error)> {
        self.0
            .iter()
            .filter_map(|(name, result)| Some((*name, result.as_ref().err()?)))
    }

    /// An error with the whole report, if any case failed.
    pub fn into_result(self) -> Result<()> {
        match self.failures().count() {
            0 => Ok(()),
            failed => Err(Error::new(
                ErrorKind::Other,
                format!("{failed} cases failed:\n{self}"),
            )),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(name, result)| match result {
            Ok(()) => writeln!(f, "ok      {name}"),
            Err(error) => writeln!(f, "FAILED  {name}: {error:#}"),
        })
    }
}

fn require(holds: bool, otherwise: impl Into<String>) -> Result<()> {
    match holds {
        true => Ok(()),
        false => Err(Error::new(ErrorKind::Other, otherwise)),
    }
}

fn require_equal<T: PartialEq + fmt::Debug>(what: &str, seen: T, expected: T) -> Result<()> {
    require(
        seen == expected,
        format!("{what} is {seen:?}, not {expected:?}"),
    )
}

fn require_failure<T>(what: &str, result: Result<T>, kind: ErrorKind) -> Result<()> {
    let seen = result.err().map(|error| error.kind());
    require_equal(&format!("the error of {what}"), seen, Some(kind))
}

/// Every byte value, in a pattern that no block size divides.
fn content(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 257) as u8).collect()
}

/// Gives a few bytes, and then an error.
fn breaking_source() -> impl tokio::io::AsyncRead + Send + Unpin {
    let chunks = [
        Ok(&b"half"[..]),
        Err(std::io::Error::other("the source broke")),
    ];
    tokio_util::io::StreamReader::new(futures_util::stream::iter(chunks))
}

fn local_failure(cause: std::io::Error) -> Error {
    Error::new(ErrorKind::Io, "the case's own I/O failed").with_source(cause)
}
