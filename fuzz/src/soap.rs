use base64::prelude::{BASE64_STANDARD, Engine};
use gcp_comm::fuzzing::{read_poll, readable_stderr};
use tokio::io::AsyncWriteExt;

use crate::{block_on, piece_size};

/// The input is a WinRM reply, and also PowerShell's stderr. Errors are short and printable,
/// stderr reads the same however it is cut, and any text survives being sent in either form.
pub fn soap(input: &[u8]) -> bool {
    let (success, failure) = (read_poll(200, input), read_poll(500, input));
    if let Err(error) = &success {
        assert!(error.message().chars().count() < 1100, "{error}");
        assert!(!error.message().contains(char::is_control), "{error:?}");
    }
    if let Ok(received) = &failure {
        assert_eq!(
            *received,
            (Vec::new(), Vec::new(), None),
            "a failure gave output"
        );
    }
    let stream = format!(
        "<Stream Name='stdout'>{}</Stream>",
        BASE64_STANDARD.encode(input)
    );
    let reply = format!("<Envelope><ReceiveResponse>{stream}</ReceiveResponse></Envelope>");
    assert_eq!(read_poll(200, reply.as_bytes()).unwrap().0, input);

    let whole = decode(input, usize::MAX);
    assert_eq!(whole, decode(input, piece_size(input)));
    let text = String::from_utf8_lossy(input);
    if !text.contains("#< CLIXML") {
        assert_eq!(whole, input);
    }
    assert_eq!(
        decode(as_clixml(&text).as_bytes(), usize::MAX),
        text.as_bytes()
    );
    success.is_ok() || failure.is_ok() || whole != input
}

fn decode(stderr: &[u8], piece: usize) -> Vec<u8> {
    let mut text = Vec::new();
    block_on(async {
        let mut readable = readable_stderr(&mut text);
        for piece in stderr.chunks(piece) {
            readable.write_all(piece).await.unwrap();
        }
        readable.shutdown().await.unwrap();
    });
    text
}

/// As PowerShell writes an error.
fn as_clixml(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '_' | '\0'..' ' | '\u{10000}'.. => {
            let mut units = [0; 2];
            let units = c.encode_utf16(&mut units).iter();
            units
                .map(|unit| format!("_x{unit:04X}_"))
                .collect::<Vec<_>>()
                .concat()
        }
        _ => c.to_string(),
    });
    let escaped: String = escaped.collect();
    format!("#< CLIXML\r\n<Objs Version=\"1.1.0.1\"><S S=\"Error\">{escaped}</S></Objs>")
}
