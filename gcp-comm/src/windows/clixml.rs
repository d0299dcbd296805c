//! PowerShell writes errors to a redirected stderr as XML. This turns them back into text.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::AsyncWrite;

/// A record that grows beyond this is passed on as it is.
const LONGEST_RECORD: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Header,
    DocumentStart,
    DocumentEnd,
    Text,
    Object,
}

const MARKS: [(&[u8], Mark); 7] = [
    // Under code page 65001, Windows PowerShell may begin with a byte order mark.
    (b"\xef\xbb\xbf#< CLIXML\r\n", Mark::Header),
    (b"#< CLIXML\r\n", Mark::Header),
    (b"#< CLIXML\n", Mark::Header),
    (b"<Objs Version=", Mark::DocumentStart),
    (b"</Objs>", Mark::DocumentEnd),
    (b"<S S=\"", Mark::Text),
    (b"<Obj S=\"", Mark::Object),
];

/// Passes a stderr on to `W`, with CLIXML as text and without progress. All else is untouched.
#[derive(Debug)]
pub(crate) struct Readable<W> {
    sink: W,
    /// Whether a header has come. Other programs' text may still be mixed in.
    is_clixml: bool,
    undecided: Vec<u8>,
    decoded: Vec<u8>,
}

impl<W: AsyncWrite + Unpin> Readable<W> {
    pub(crate) fn new(sink: W) -> Self {
        Self {
            sink,
            is_clixml: false,
            undecided: Vec::new(),
            decoded: Vec::new(),
        }
    }

    fn decode(&mut self) {
        let undecided = std::mem::take(&mut self.undecided);
        let mut rest = undecided.as_slice();
        while let Some(length) = self.decode_first(rest) {
            rest = rest.get(length..).unwrap_or_default();
        }
        match rest.len() {
            ..=LONGEST_RECORD => self.undecided.extend(rest),
            _ => self.decoded.extend(rest),
        }
    }

    /// How many bytes were used, or `None` if it takes more to tell what `bytes` start with.
    fn decode_first(&mut self, bytes: &[u8]) -> Option<usize> {
        let first = *bytes.first()?;
        let is_clixml = self.is_clixml;
        let mut marks = (MARKS.iter()).filter(|(_, mark)| is_clixml || *mark == Mark::Header);
        let agrees = |start: &[u8]| start.iter().zip(bytes).all(|(a, b)| a == b);
        let Some(&(start, mark)) = marks.find(|(start, _)| agrees(start)) else {
            self.decoded.push(first);
            return Some(1);
        };
        bytes.get(..start.len())?;
        let length = match mark {
            Mark::Header | Mark::DocumentEnd => start.len(),
            Mark::DocumentStart => end_of(b">", bytes)?,
            Mark::Text | Mark::Object => element_length(bytes)?,
        };
        self.is_clixml = true;
        if matches!(mark, Mark::Text | Mark::Object) {
            let record = String::from_utf8_lossy(bytes.get(..length)?);
            let text = text_of(&record, mark).unwrap_or_default();
            self.decoded.extend(text.bytes());
        }
        Some(length)
    }

    fn poll_pass_on(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.decoded.is_empty() {
            match ready!(Pin::new(&mut self.sink).poll_write(context, &self.decoded))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => drop(self.decoded.drain(..written.min(self.decoded.len()))),
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl<W: AsyncWrite + Unpin> AsyncWrite for Readable<W> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_pass_on(context))?;
        self.undecided.extend(bytes);
        self.decode();
        // What the sink cannot take now waits for the next write or flush.
        if let Poll::Ready(Err(error)) = self.poll_pass_on(context) {
            return Poll::Ready(Err(error));
        }
        Poll::Ready(Ok(bytes.len()))
    }

    /// Half a header or record stays behind, since the rest of it is on its way. A lone `#` is
    /// more likely to be a progress bar.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = &mut *self;
        if !this.is_clixml && this.undecided == b"#" {
            this.decoded.append(&mut this.undecided);
        }
        ready!(this.poll_pass_on(context))?;
        Pin::new(&mut this.sink).poll_flush(context)
    }

    /// Passes on all that is left. The sink is flushed, and stays open.
    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = &mut *self;
        this.decoded.append(&mut this.undecided);
        self.poll_flush(context)
    }
}

fn end_of(needle: &[u8], bytes: &[u8]) -> Option<usize> {
    let start = bytes.windows(needle.len()).position(|at| at == needle)?;
    Some(start + needle.len())
}

/// The length of the element with which `bytes` start, if all of it is there.
fn element_length(bytes: &[u8]) -> Option<usize> {
    let (mut length, mut depth) = (0, 0_usize);
    loop {
        length += end_of(b"<", bytes.get(length..)?)?;
        let rest = bytes.get(length..)?;
        let tag = rest.get(..end_of(b">", rest)?)?;
        length += tag.len();
        if tag.starts_with(b"/") {
            depth = depth.saturating_sub(1);
        } else if !tag.ends_with(b"/>") {
            depth += 1;
        }
        if depth == 0 {
            return Some(length);
        }
    }
}

fn text_of(record: &str, mark: Mark) -> Option<String> {
    let stream = record.split('"').nth(1)?.to_ascii_uppercase();
    let after = if mark == Mark::Text {
        ">"
    } else {
        "<ToString>"
    };
    let text = unescape(record.split_once(after)?.1.split('<').next()?);
    match stream.as_str() {
        // What `Write-Host` prints is on stdout already.
        "PROGRESS" | "INFORMATION" => None,
        "ERROR" if mark == Mark::Text => Some(text),
        "ERROR" => Some(text + "\n"),
        _ => Some(format!("{stream}: {}\n", text.trim_end())),
    }
}

/// Undoes XML's entities, and CLIXML's `_xHHHH_` for a UTF-16 code unit.
fn unescape(text: &str) -> String {
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&apos;", "'"),
        ("&amp;", "&"),
    ];
    let replace = |text: String, (entity, plain)| text.replace::<&str>(entity, plain);
    let text = entities.into_iter().fold(text.to_owned(), replace);
    let (mut units, mut rest) = (Vec::new(), text.chars());
    loop {
        if let Some((unit, after)) = escaped_unit(rest.as_str()) {
            units.push(unit);
            rest = after.chars();
        } else if let Some(c) = rest.next() {
            units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
        } else {
            return String::from_utf16_lossy(&units);
        }
    }
}

fn escaped_unit(text: &str) -> Option<(u16, &str)> {
    let (digits, rest) = text.strip_prefix("_x")?.split_at_checked(4)?;
    let unit = u16::from_str_radix(digits, 16).ok()?;
    Some((unit, rest.strip_prefix('_')?))
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;

    async fn read(stderr: &[u8], piece: usize) -> Vec<u8> {
        let mut text = Vec::new();
        let mut readable = Readable::new(&mut text);
        for piece in stderr.chunks(piece) {
            readable.write_all(piece).await.unwrap();
        }
        readable.shutdown().await.unwrap();
        text
    }

    #[tokio::test]
    async fn records_become_text_wherever_the_stream_is_cut() {
        let stderr = "#< CLIXML\r\na <b> c\n<Objs Version=\"1.1.0.1\" xmlns=\"x\">\
            <Obj S=\"progress\" RefId=\"0\"><MS><Obj><Nil /></Obj><S N=\"a\">b</S></MS></Obj>\
            <S S=\"Error\">é &lt;&amp;lt; _x005F_x0041_ _xD83D__xDE00__x000D__x000A_</S>\
            <Obj S=\"information\"><ToString>host</ToString></Obj>\
            <S S=\"warning\">mind</S></Objs>end";
        for piece in 1..stderr.len() {
            let text = String::from_utf8(read(stderr.as_bytes(), piece).await).unwrap();
            assert_eq!(text, "a <b> c\né <&lt; _x0041_ 😀\r\nWARNING: mind\nend");
        }
    }

    #[tokio::test]
    async fn a_flush_holds_back_half_a_header_but_no_progress_bar() {
        let stderr = b"#< CLIXML\r\n<S S=\"Error\">a</S>";
        for cut in 2..stderr.len() {
            let mut readable = Readable::new(Vec::new());
            for piece in [&stderr[..cut], &stderr[cut..]] {
                readable.write_all(piece).await.unwrap();
                readable.flush().await.unwrap();
            }
            assert_eq!(readable.sink, b"a", "{cut}");
        }
        let mut readable = Readable::new(Vec::new());
        readable.write_all(b"###").await.unwrap();
        readable.flush().await.unwrap();
        assert_eq!(readable.sink, b"###");
    }

    #[tokio::test]
    async fn a_byte_order_mark_goes_only_with_a_header() {
        assert_eq!(read("\u{feff}#< CLIXML\r\na".as_bytes(), 1).await, b"a");
        let plain = "\u{feff}a".as_bytes();
        assert_eq!(read(plain, 1).await, plain);
    }

    #[tokio::test]
    async fn other_output_and_broken_records_are_not_lost() {
        let plain = b"\xff<S S=\"Error\">a</S> #< CLI";
        assert_eq!(read(plain, 3).await, plain);
        for length in [5, 2 * LONGEST_RECORD] {
            let record = format!("<S S=\"Error\">{}", "x".repeat(length));
            let stderr = format!("#< CLIXML\n{record}");
            assert!(read(stderr.as_bytes(), 1 << 19).await == record.as_bytes());
        }
    }

    #[tokio::test]
    async fn a_record_that_passes_1_mib_is_passed_on_undecoded() {
        const START: &str = "<S S=\"Error\">";
        for (length, is_decoded) in [(1 << 20, true), ((1 << 20) + 1, false)] {
            let text = "x".repeat(length - START.len());
            let mut readable = Readable::new(Vec::new());
            for piece in ["#< CLIXML\n", START, &text, "</S>"] {
                readable.write_all(piece.as_bytes()).await.unwrap();
            }
            let expected = match is_decoded {
                true => text,
                false => format!("{START}{text}</S>"),
            };
            assert!(readable.sink == expected.as_bytes(), "{length}");
        }
    }
}
