//! Folders over SFTP: a level of folders at a time, then many files side by side.

mod download;
mod upload;
mod walk;

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};

use super::client::Client;
use super::packet::{Attributes, Request, STAT};
use crate::transfer::paths::shown;
use crate::{Error, ErrorKind, Result};

pub(super) use download::download;
pub(super) use upload::upload;

const SMALL_AT_ONCE: usize = 64;
/// Each of these fills the channel on its own, and takes megabytes of memory to do so.
const LARGE_AT_ONCE: usize = 2;
const LARGE_BYTES: u64 = 256 << 10;

/// Does `job` for each item, so many at once, and stops at the first failure.
fn each<'a, I: Send + 'a, T: Send + 'a, F: Future<Output = Result<T>> + Send + 'a>(
    items: Vec<I>,
    at_once: usize,
    job: impl FnMut(I) -> F + Send + 'a,
) -> impl Future<Output = Result<Vec<T>>> + Send + 'a {
    let results: BoxStream<'a, Result<T>> = stream::iter(items)
        .map(job)
        .buffer_unordered(at_once)
        .boxed();
    results.try_collect()
}

/// The small files and the large ones, each with the number to move at once.
fn by_size<T>(files: Vec<T>, length: fn(&T) -> Option<u64>) -> [(Vec<T>, usize); 2] {
    let is_small = |file: &T| length(file).is_some_and(|length| length < LARGE_BYTES);
    let (small, large) = files.into_iter().partition(is_small);
    [(small, SMALL_AT_ONCE), (large, LARGE_AT_ONCE)]
}

/// Names the entry. One that is missing must not read as if the whole folder were.
fn at(path: &[u8], error: Error) -> Error {
    let error = match error.kind() {
        ErrorKind::NotFound => Error::new(ErrorKind::Io, error.message()),
        _ => error,
    };
    match path {
        // The caller names the top folder.
        [] => error,
        _ => error.context(shown(path)),
    }
}

async fn stat(client: &Client, path: &[u8]) -> Result<Attributes> {
    client.send(Request::new(STAT, path)).attributes().await
}
