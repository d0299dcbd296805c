//! Against a guest that sends what no honest script would.

use std::fs;

use tokio::io::AsyncWriteExt;

use super::frame::Frame::{self, Content, End, EndOfFile, File, Folder};
use super::frame::{Frames, LONGEST_BODY};
use super::*;
use crate::transfer::script::GREETING;
use crate::{Command, ErrorKind, Exit, Streams};

/// Answers any command with the greeting and these bytes.
struct Sends(Vec<u8>);

impl Runner for Sends {
    async fn start(&self, _: &Command, streams: Streams<'_>) -> Result<Exit> {
        let (_, mut stdout, _) = streams.into_parts();
        let output = [format!("Welcome!\n{GREETING}\n").as_bytes(), &self.0].concat();
        let _ = stdout.write_all(&output).await;
        Ok(Exit::Code(0))
    }
}

async fn stream(frames: &[Frame<'_>]) -> Vec<u8> {
    let mut stream = Frames::new(Vec::new());
    for frame in frames {
        stream.send(*frame).await.unwrap();
    }
    stream.into_pipe()
}

async fn fetch(bytes: Vec<u8>, local: &Path) -> Result<Transferred> {
    download_folder(&Sends(bytes), r"C:\a\", local, &Progress::default()).await
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.collect()
}

#[tokio::test]
async fn no_cut_and_no_changed_byte_passes_or_leaves_half_a_file() {
    let (first, second) = (Content(b"ne"), Content(b"w"));
    let whole = stream(&[Folder(b""), File(b"f"), first, second, EndOfFile, End]).await;
    let here = tempfile::tempdir().unwrap();
    let file = here.path().join("f");
    let last_frame = whole.len() - stream(&[End]).await.len();
    for at in 0..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 1;
        for bytes in [whole[..at].to_vec(), changed] {
            fs::write(&file, "old").unwrap();
            let error = fetch(bytes, here.path()).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Io, "{at}: {error}");
            let expected = if at < last_frame { "old" } else { "new" };
            assert_eq!(fs::read_to_string(&file).unwrap(), expected, "{at}");
            assert_eq!(names_in(here.path()), ["f"], "{at}");
        }
    }
    let result = fetch(whole, here.path()).await;
    assert_eq!(result.unwrap(), Transferred::folder(1, 3));
}

#[tokio::test]
async fn a_lost_frame_is_noticed_before_the_sink_gets_the_next() {
    let frames = [
        File(b""),
        Content(b"a"),
        Content(b"b"),
        Content(b"c"),
        EndOfFile,
        End,
    ];
    let mut bytes = stream(&frames).await;
    bytes.drain(stream(&frames[..2]).await.len()..stream(&frames[..3]).await.len());
    let mut sink = Vec::new();
    let error = download(&Sends(bytes), "f", &mut sink).await.unwrap_err();
    assert!(error.message().contains("SHA-256 differs"), "{error}");
    assert_eq!(sink, b"a");
}

#[tokio::test]
async fn nothing_is_written_outside_the_local_folder() {
    let here = tempfile::tempdir().unwrap();
    let (local, outside) = (here.path().join("local"), here.path().join("outside"));
    let absolute = outside.join("x").display().to_string();
    for folder in [&local, &outside] {
        fs::create_dir(folder).unwrap();
    }
    let mut paths = vec![
        "..",
        "../outside/x",
        "a/../../x",
        &absolute,
        "unsent/x",
        "x\0",
        ".",
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, local.join("link")).unwrap();
        paths.push("link/x");
        let through_link = stream(&[Folder(b""), Folder(b"link"), Folder(b"link/x"), End]).await;
        fetch(through_link, &local).await.unwrap_err();
    }
    for path in paths.into_iter().map(str::as_bytes) {
        let as_file = stream(&[Folder(b""), Folder(b"a"), File(path), EndOfFile, End]).await;
        let as_folder = stream(&[Folder(b""), Folder(b"a"), Folder(path), End]).await;
        for bytes in [as_file, as_folder] {
            let error = fetch(bytes, &local).await.unwrap_err();
            assert!(error.message().contains("the guest sent"), "{error}");
        }
    }
    assert_eq!(names_in(here.path()).len(), 2);
    assert!(names_in(&outside).is_empty());
}

#[tokio::test]
async fn frames_out_of_order_or_too_long_are_refused() {
    let (here, long) = (tempfile::tempdir().unwrap(), vec![0; LONGEST_BODY + 1]);
    for (frames, why) in [
        (&[End][..], "sent nothing"),
        (&[File(b"f"), EndOfFile, End], "in no folder"),
        (
            &[Folder(b""), File(b""), EndOfFile, End],
            "not a plain name",
        ),
        (&[Folder(b""), Content(b"x"), End], "out of order"),
        (
            &[Folder(b""), File(b"f"), Content(b"x"), End],
            "out of order",
        ),
        (&[Folder(b""), File(b"f"), Content(&long)], "too long"),
    ] {
        let error = fetch(stream(frames).await, here.path()).await.unwrap_err();
        assert!(error.message().contains(why), "{error}");
        assert!(names_in(here.path()).is_empty());
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn names_that_windows_would_take_for_others_are_not_sent() {
    for (names, why) in [
        (&[r"..\a"][..], "would not keep its name"),
        (&["a:b"], "would not keep its name"),
        (&["a."], "would not keep its name"),
        (&["nul.txt"], "would not keep its name"),
        (&["É", "é"], r#"cannot tell it from "É""#),
    ] {
        let here = tempfile::tempdir().unwrap();
        for name in names {
            fs::write(here.path().join(name), "").unwrap();
        }
        let (contents, progress) = (here.path().join(""), Progress::default());
        let result = upload_folder(&Sends(Vec::new()), &contents, "C:", &progress).await;
        let error = result.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.message().contains(why), "{error}");
    }
}
