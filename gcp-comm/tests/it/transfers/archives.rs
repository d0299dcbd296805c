//! Downloads from a guest whose tar sends what no honest one would.

use std::path::Path;

use gcp_comm::{
    Command, Communicator, CommunicatorExt, Error, ErrorKind, Exit, Reader, Result, Streams,
    Transferred, Writer, async_trait,
};
use tar::EntryType::{self, Block, Char, Directory, Fifo, GNULongName, Link, Regular, Symlink};
use tokio::io::AsyncWriteExt;

use super::{put, snapshot};
use crate::support::assert_fails;

/// Answers any command as a chatty login script and then tar would, with these bytes.
#[derive(Debug)]
struct Sends(Vec<u8>);

#[async_trait]
impl Communicator for Sends {
    async fn execute(&self, _: &Command, streams: Streams<'_>) -> Result<Exit> {
        let (_, mut stdout, _) = streams.into_parts();
        let output = [b"Welcome!\nthe tools are here\n", &self.0[..]].concat();
        if stdout.write_all(&output).await.is_err() {
            std::future::pending::<()>().await;
        }
        Ok(Exit::Code(0))
    }

    async fn upload(&self, _: &mut Reader<'_>, _: &str, _: u32) -> Result<Transferred> {
        Err(Error::new(ErrorKind::Other, "only commands"))
    }

    async fn download(&self, _: &str, _: &mut Writer<'_>) -> Result<Transferred> {
        Err(Error::new(ErrorKind::Other, "only commands"))
    }
}

/// `text` is a file's content or a link's target.
fn entry(kind: EntryType, name: &str, text: &str) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(0o6755);
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    let mut content = Vec::new();
    match kind {
        Link | Symlink => header.set_link_name_literal(text).unwrap(),
        _ => content.extend(text.bytes()),
    }
    header.set_size(content.len() as u64);
    header.set_cksum();
    content.resize(content.len().next_multiple_of(512), 0);
    [header.as_bytes(), &content[..]].concat()
}

fn archive(entries: &[Vec<u8>]) -> Vec<u8> {
    [entry(Directory, "./", ""), entries.concat(), vec![0; 1024]].concat()
}

#[tokio::test]
async fn no_archive_reaches_outside_the_destination() {
    let here = tempfile::tempdir().unwrap();
    put(here.path(), "outside/f", "precious", 0o600);
    put(here.path(), "out/old", "", 0o600);
    let before = snapshot(here.path());
    let absolute = here.path().join("outside/f").display().to_string();
    let file = |name| entry(Regular, name, "evil");

    for (entries, words) in [
        (vec![file(&absolute)], "not a plain name"),
        (vec![file("../outside/f")], "not a plain name"),
        (vec![file("./../outside/new")], "not a plain name"),
        (vec![file("a/../../outside/f")], "not a plain name"),
        (vec![file("./")], "not a plain name"),
        (vec![file("unsent/f")], "in no folder"),
        (
            vec![entry(Directory, "../outside/", "")],
            "not a plain name",
        ),
        (vec![entry(Directory, "/", "")], "not a plain name"),
        (
            vec![entry(GNULongName, "", "../outside/f"), file("a")],
            "not a plain name",
        ),
        (
            vec![entry(GNULongName, "", &"a".repeat(2 << 20))],
            "too long",
        ),
        (
            vec![entry(Symlink, "a", "../outside"), file("a/f")],
            "neither",
        ),
        (
            vec![entry(Link, "a", &absolute), file("a")],
            "links to no file",
        ),
        (vec![entry(Link, "a", "../outside/f")], "links to no file"),
        (vec![entry(Link, "a", "old")], "links to no file"),
        (vec![entry(Char, "a", "")], "neither"),
        (vec![entry(Block, "a", "")], "neither"),
        (vec![entry(Fifo, "a", "")], "neither"),
        (vec![vec![1; 512]], "broken archive"),
    ] {
        let guest = Sends(archive(&entries));
        let result = guest.download_path("/d/", here.path().join("out")).await;
        assert_fails(result, ErrorKind::Io, words);
        assert_eq!(snapshot(here.path()), before);
    }
}

#[tokio::test]
async fn half_an_archive_is_an_error_and_leaves_no_half_file() {
    let whole = archive(&[entry(Regular, "./f", "text")]);
    for length in [0, 100, 512, 1026, 1536, whole.len()] {
        let here = tempfile::tempdir().unwrap();
        let guest = Sends(whole[..length].to_vec());
        let result = guest.download_path("/d/", here.path()).await;
        assert_eq!(result.is_ok(), length == whole.len(), "{length}");

        let file = (Path::new("f").into(), (0o100_755, Some(b"text".to_vec())));
        let expected = (length >= 1536).then_some(file).into_iter().collect();
        assert_eq!(snapshot(here.path()), expected, "{length}");
    }
}

#[tokio::test]
async fn a_local_path_may_start_at_home() {
    let missing = "no such folder of gcp-comm's tests";
    let expanded = std::env::home_dir().unwrap().join(missing);
    let result = Sends(Vec::new())
        .upload_path(format!("~/{missing}"), "/d")
        .await;
    assert_fails(result, ErrorKind::Io, expanded.to_str().unwrap());
}
