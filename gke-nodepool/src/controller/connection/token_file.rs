//! A token that is kept in a file. kube would read it without a limit, and keep its line break.

use std::time::Duration;

use gcp_types::{Error, ErrorKind, Result};
use http::HeaderValue;
use kube::config::AuthInfo;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::kubeconfig::named_file;

/// A pod's token is rotated, and Kubernetes asks its clients to look once a minute.
const FRESH_FOR: Duration = Duration::from_secs(50);

pub(super) struct TokenFile {
    path: String,
    last_read: Mutex<(Instant, HeaderValue)>,
}

impl TokenFile {
    /// Takes the user's `tokenFile`, unless a way to log in that kube prefers is set. Blocks.
    pub(super) fn take_from(user: &mut AuthInfo) -> Result<Option<Self>> {
        let has_another = user.auth_provider.is_some()
            || user.token.is_some()
            || (user.username.is_some() && user.password.is_some());
        let Some(path) = user.token_file.take().filter(|_| !has_another) else {
            return Ok(None);
        };
        user.exec = None;
        let last_read = Mutex::new((Instant::now(), read(&path)?));
        Ok(Some(Self { path, last_read }))
    }

    /// The `Authorization` header. While the file cannot be read, the last token stays in use.
    pub(super) async fn header(&self) -> HeaderValue {
        let (read_at, header) = &mut *self.last_read.lock().await;
        if read_at.elapsed() >= FRESH_FOR {
            let path = self.path.clone();
            if let Ok(Ok(fresh)) = tokio::task::spawn_blocking(move || read(&path)).await {
                *header = fresh;
            }
            *read_at = Instant::now();
        }
        header.clone()
    }
}

fn read(path: &str) -> Result<HeaderValue> {
    let text = named_file("tokenFile", path)?;
    let token = text.trim();
    match HeaderValue::try_from(format!("Bearer {token}")) {
        Ok(mut header) if !token.is_empty() => {
            header.set_sensitive(true);
            Ok(header)
        }
        _ => {
            let message = format!("the tokenFile {path} must hold one token, on one line");
            Err(Error::new(ErrorKind::InvalidInput, message))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_rotated_token_is_picked_up_and_a_lost_file_changes_nothing() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "first\n").unwrap();
        let mut user = AuthInfo {
            token_file: Some(file.path().display().to_string()),
            ..AuthInfo::default()
        };
        let token = TokenFile::take_from(&mut user).unwrap().unwrap();

        std::fs::write(&file, "second").unwrap();
        assert_eq!(token.header().await, "Bearer first");
        tokio::time::advance(FRESH_FOR).await;
        assert_eq!(token.header().await, "Bearer second");
        drop(file);
        tokio::time::advance(FRESH_FOR).await;
        assert_eq!(token.header().await, "Bearer second");
    }
}
