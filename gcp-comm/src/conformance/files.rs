use tokio::fs;

use super::{
    Subject, breaking_source, content, local_failure, require, require_equal, require_failure,
};
use crate::{CommunicatorExt, ErrorKind, Result};

/// Sends `sent`, and reads it back both by a command and by a download.
async fn round_trip(subject: &Subject<'_>, remote: &str, sent: &[u8]) -> Result<()> {
    let mut received = Vec::new();
    let up = subject.guest.upload(&mut &*sent, remote, 0o644).await?;
    let seen = subject
        .guest
        .output(&subject.shell.print_file(remote))
        .await?;
    let down = subject.guest.download(remote, &mut received).await?;

    require(
        seen.stdout() == sent,
        format!("{remote:?} differs from the upload"),
    )?;
    require(
        received == sent,
        format!("the download differs from {remote:?}"),
    )?;
    require_equal(
        "the bytes moved",
        [up.bytes(), down.bytes()],
        [sent.len() as u64; 2],
    )
}

pub(super) async fn files_of_any_length_go_there_and_back(subject: &Subject<'_>) -> Result<()> {
    // Longest first, so that each upload has to cut off what the last one left.
    for length in [(3 << 20) + 1, 32_769, 32_768, 1, 0] {
        round_trip(subject, &subject.path("file"), &content(length)).await?;
    }
    Ok(())
}

pub(super) async fn odd_names_stay_names(subject: &Subject<'_>) -> Result<()> {
    round_trip(subject, &subject.path("it's $(a) & [é] %b%"), b"text").await
}

pub(super) async fn modes_are_kept(subject: &Subject<'_>) -> Result<()> {
    let remote = subject.path("mode");
    for mode in [0o600, 0o777] {
        subject.guest.upload(&mut &b"x"[..], &remote, mode).await?;
        let down = subject
            .guest
            .download(&remote, &mut tokio::io::sink())
            .await?;
        // A download need not report the mode, but must not report another.
        require_equal("the mode", down.mode().unwrap_or(mode), mode)?;
    }
    Ok(())
}

pub(super) async fn a_missing_file_is_not_found(subject: &Subject<'_>) -> Result<()> {
    let result = subject
        .guest
        .download(&subject.path("missing"), &mut tokio::io::sink())
        .await;
    require_failure("a download of nothing", result, ErrorKind::NotFound)
}

pub(super) async fn a_broken_source_fails_the_upload(subject: &Subject<'_>) -> Result<()> {
    let result = subject
        .guest
        .upload(&mut breaking_source(), &subject.path("broken"), 0o644)
        .await;
    require_failure("an upload whose source broke", result, ErrorKind::Io)
}

pub(super) async fn folders_go_there_and_back(subject: &Subject<'_>) -> Result<()> {
    let here = tempfile::tempdir().map_err(local_failure)?;
    let (tree, copies) = (
        here.path().join("conformance-tree"),
        here.path().join("copies"),
    );
    fs::create_dir_all(tree.join("inner/empty"))
        .await
        .map_err(local_failure)?;
    fs::write(tree.join("inner/a file"), "text")
        .await
        .map_err(local_failure)?;

    subject.guest.upload_path(&tree, subject.folder).await?;
    subject
        .guest
        .download_path(&subject.path("tree"), &copies)
        .await?;

    let copy = copies.join("conformance-tree/inner");
    let text = fs::read_to_string(copy.join("a file")).await.ok();
    require_equal("the file's copy", text.as_deref(), Some("text"))?;
    require(
        fs::metadata(copy.join("empty")).await.is_ok(),
        "the empty folder was lost",
    )
}
