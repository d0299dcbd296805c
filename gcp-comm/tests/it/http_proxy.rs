//! The route through an HTTP proxy.

use gcp_comm::{Dialer, ErrorKind, HttpProxy, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::assert_fails;
use crate::support::wire::{HERE, listen};

/// Returns what the proxy was asked, and what came through it.
async fn dial_with_answer(answer: &str) -> (String, Result<String>) {
    let (listener, port) = listen().await;
    let proxy = HttpProxy::builder().host(HERE).port(port);
    let proxy = proxy.login("me", "p:ä").build();
    let serve = async {
        let (mut client, _) = listener.accept().await.unwrap();
        let mut request = String::new();
        while !request.ends_with("\r\n\r\n") {
            request.push(client.read_u8().await.unwrap().into());
        }
        // The client hangs up on an answer that is too long.
        let _ = client.write_all(answer.as_bytes()).await;
        request
    };
    let dial = async {
        let (mut stream, mut text) = (proxy.dial("fd00::2", 22).await?, String::new());
        stream.read_to_string(&mut text).await.unwrap();
        Ok(text)
    };
    tokio::join!(serve, dial)
}

#[tokio::test]
async fn the_guests_first_bytes_may_come_with_the_answer() {
    let answer = "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 Open\r\nVia: x\r\n\r\nSSH-2.0";
    let (request, greeting) = dial_with_answer(answer).await;
    assert_eq!(greeting.unwrap(), "SSH-2.0");
    assert_eq!(
        request,
        "CONNECT [fd00::2]:22 HTTP/1.1\r\nHost: [fd00::2]:22\r\n\
         Proxy-Authorization: Basic bWU6cDrDpA==\r\n\r\n"
    );
}

#[tokio::test]
async fn each_answer_has_its_kind() {
    let endless = format!("HTTP/1.1 200 Open\r\n{}", "Via: x\r\n".repeat(10_000));
    for (answer, kind, words) in [
        ("HTTP/1.1 407\r\n\r\n", ErrorKind::Permission, "the login"),
        ("HTTP/1.1 403\r\n\r\n", ErrorKind::Permission, "[fd00::2]"),
        ("HTTP/1.1 502\r\n\r\n", ErrorKind::Unavailable, "502"),
        ("HTTP/1.1 405\r\n\r\n", ErrorKind::Unsupported, "405"),
        ("HTTP/1.1 200\r\n", ErrorKind::Unavailable, "end of file"),
        ("SSH-2.0\r\n", ErrorKind::Unsupported, "not HTTP"),
        (&endless, ErrorKind::Unsupported, "too long"),
    ] {
        assert_fails(dial_with_answer(answer).await.1, kind, words);
    }
}

#[tokio::test]
async fn the_login_is_checked_and_never_shown() {
    let proxy = HttpProxy::builder().host(HERE).port(listen().await.1);
    let proxy = proxy.login("a:b", "hunter2").build();
    assert!(!format!("{proxy:?}").contains("hunter2"));
    let result = proxy.dial("db", 22).await.map(drop);
    assert_fails(result, ErrorKind::InvalidInput, "colon");
}
