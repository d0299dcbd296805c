//! From the relay's first frame on.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep, timeout};

use super::super::stream::WINDOW;
use super::*;
use crate::Dialer;

async fn open_with(iap: &Iap, script: &mut Script) -> (Box<dyn Duplex>, Peer) {
    let greet = async { script.accept().await.greet().await };
    let (stream, peer) = tokio::join!(iap.dial("vm", 22), greet);
    (stream.unwrap(), peer)
}

async fn open() -> (Box<dyn Duplex>, Peer, Script) {
    let (iap, mut script) = scripted().await;
    let (stream, peer) = open_with(&iap, &mut script).await;
    (stream, peer, script)
}

/// Reads to the failure, which every later use must meet too.
async fn loss_of(stream: &mut Box<dyn Duplex>) -> (Vec<u8>, Error) {
    let mut read = Vec::new();
    let error = stream.read_to_end(&mut read).await.unwrap_err();
    assert!(stream.read(&mut [0]).await.is_err());
    assert!(stream.write(b"x").await.is_err());
    assert!(stream.shutdown().await.is_err());
    let error: Error = error.downcast().unwrap();
    assert_eq!(error.kind(), ErrorKind::Disconnected);
    (read, error)
}

#[tokio::test(start_paused = true)]
async fn only_a_normal_close_is_the_end_of_the_stream() {
    let (mut stream, mut peer, _script) = open().await;
    peer.data(b"bye").await;
    peer.close(1000).await;
    let mut read = String::new();
    stream.read_to_string(&mut read).await.unwrap();
    assert_eq!(read, "bye");
    assert!(stream.write(b"x").await.is_err());

    for code in [4001, 4003, 4005, 4009, 4010, 4033, 4074] {
        let (mut stream, mut peer, script) = open().await;
        peer.data(b"half").await;
        peer.close(code).await;
        let (read, error) = loss_of(&mut stream).await;
        assert_eq!(read, b"half");
        assert_eq!(error.reason(), Some(&*code.to_string()));
        assert!(script.0.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_frame_that_cannot_be_true_fails_the_stream() {
    let oversized = content(2 << 20);
    let cases: [(&[u8], _); 5] = [
        (b"\0\x07\0\0\0\0\0\0\0\x01", "an ack of 1 bytes"),
        (b"\0\x01\0\0\0\0", "a second greeting"),
        (b"\0\x04\0\0\0\x09cut", "cut short"),
        (b"\0\x0a\0\0\x0f\xaa\0\0\0\x04long", "4010 (\"long\")"),
        (&oversized, "oversized"),
    ];
    for (frame, words) in cases {
        let (mut stream, mut peer, _script) = open().await;
        let _ = peer.0.send(Message::binary(frame.to_vec())).await;
        let (_, error) = loss_of(&mut stream).await;
        assert!(error.message().contains(words), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_close_a_reset_or_silence_each_side_gets_what_it_missed() {
    for (cut, noticed_after, token) in [
        ("4000", 0, "token-1"),
        ("4004", 0, "token-2"),
        ("reset", 0, "token-1"),
        ("silence", 20, "token-1"),
    ] {
        let (mut stream, mut peer, mut script) = open().await;
        stream.write_all(b"0123456789").await.unwrap();
        peer.take(10).await;
        peer.ack(2).await;
        peer.data(b"abc").await;
        let start = Instant::now();
        match cut {
            "silence" => {}
            "reset" => drop(peer),
            code => peer.close(code.parse().unwrap()).await,
        }

        let call = script.call().await;
        assert_eq!(start.elapsed(), noticed_after * SECOND);
        assert!(call.url.contains("sid=s1&ack=3&"), "{}", call.url);
        assert_eq!(call.token, token);
        let mut peer = call.accept().await.greet_again(7).await;
        assert_eq!(peer.take(3).await, b"789");
        peer.data(b"def").await;
        let mut read = [0; 6];
        stream.read_exact(&mut read).await.unwrap();
        assert_eq!(&read, b"abcdef");
    }
}

#[tokio::test(start_paused = true)]
async fn a_relay_that_stays_away_is_an_error_at_the_deadline() {
    for limit in [Duration::ZERO, 45 * SECOND] {
        let (mut iap, mut script) = scripted().await;
        iap.resume_timeout = limit;
        let (mut stream, peer) = open_with(&iap, &mut script).await;
        let start = Instant::now();
        drop((peer, script));
        let (_, error) = loss_of(&mut stream).await;
        assert_eq!(start.elapsed(), limit);
        assert!(error.message().starts_with("lost the IAP tunnel to vm:22"));
    }
}

#[tokio::test(start_paused = true)]
async fn links_that_drop_at_once_neither_spin_nor_renew_the_deadline() {
    let (mut stream, peer, mut script) = open().await;
    let start = Instant::now();
    drop(peer);
    let relay = tokio::spawn(async move {
        let mut links = 0;
        while let Some(call) = script.0.recv().await {
            call.accept().await.greet_again(0).await;
            links += 1;
        }
        links
    });
    loss_of(&mut stream).await;
    assert_eq!(start.elapsed(), 120 * SECOND);
    assert!((20..60).contains(&relay.await.unwrap()));
}

#[tokio::test(start_paused = true)]
async fn a_try_that_hangs_is_followed_by_another_and_a_forgotten_session_by_none() {
    let (mut stream, peer, mut script) = open().await;
    drop(peer);
    let _hanging = script.accept().await;
    script.call().await.refuse(503);
    script.accept().await.close(4001).await;
    assert_eq!(loss_of(&mut stream).await.1.reason(), Some("4001"));
    assert!(script.0.is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_idle_link_that_answers_pings_is_kept() {
    let (_stream, mut peer, script) = open().await;
    let start = Instant::now();
    for _ in 0..30 {
        assert!(peer.message().await.is_ping());
        peer.0.flush().await.unwrap();
    }
    assert_eq!(start.elapsed(), 300 * SECOND);
    assert!(script.0.is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_writer_waits_for_acks_once_the_window_is_full() {
    let (mut stream, mut peer, _script) = open().await;
    let source = content(WINDOW + 500);
    assert_eq!(stream.write(&source).await.unwrap(), WINDOW);
    assert!(peer.take(WINDOW).await == source[..WINDOW]);
    assert!(timeout(SECOND, stream.write(b"x")).await.is_err());

    let (written, ()) = tokio::join!(stream.write(&source[WINDOW..]), peer.ack(100));
    assert_eq!(written.unwrap(), 100);
    assert_eq!(peer.take(100).await, source[WINDOW..][..100]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_holds_the_relay_back_and_is_not_silence() {
    let (mut stream, mut peer, script) = open().await;
    let source = content(2 * WINDOW);
    let mut sent = 0;
    let mut read = Vec::new();
    let start = Instant::now();
    let relay = async {
        for payload in source.chunks(16384) {
            peer.data(payload).await;
            sent += if start.elapsed() < SECOND {
                payload.len()
            } else {
                0
            };
        }
        peer.close(1000).await;
    };
    tokio::join!(relay, async {
        sleep(600 * SECOND).await;
        stream.read_to_end(&mut read).await.unwrap();
    });
    assert!((WINDOW..WINDOW + 256 * 1024).contains(&sent), "{sent}");
    assert!(read == source && script.0.is_empty());
}

#[tokio::test(start_paused = true)]
async fn much_is_acknowledged_at_once_and_little_soon() {
    let (mut stream, mut peer, _script) = open().await;
    for _ in 0..3 {
        peer.data(&[0; 16384]).await;
    }
    for (length, count, millis) in [(32768, 32768_u64, 0), (5, 32773, 100)] {
        stream.read_exact(&mut vec![0; length]).await.unwrap();
        let start = Instant::now();
        let ack = peer.message().await.into_data();
        assert_eq!(ack, [&[0, 7][..], &count.to_be_bytes()].concat());
        assert_eq!(start.elapsed().as_millis(), millis);
    }
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_returns_only_when_the_relay_has_everything() {
    let (mut stream, mut peer, mut script) = open().await;
    stream.write_all(b"last words").await.unwrap();
    let start = Instant::now();
    let shutdown = async { stream.shutdown().await.map(|()| start.elapsed()) };
    let (took, ()) = tokio::join!(shutdown, async {
        peer.take(10).await;
        drop(peer);
        sleep(SECOND).await;
        let mut peer = script.accept().await.greet_again(5).await;
        assert_eq!(peer.take(5).await, b"words");
        assert!(peer.message().await.is_close());
        let _ = peer.0.flush().await;
    });
    assert_eq!(took.unwrap(), SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_stream_delivers_what_it_can_and_leaves_no_task() {
    let (mut stream, mut peer, script) = open().await;
    stream.write_all(b"last words").await.unwrap();
    drop((stream, script));
    assert_eq!(peer.take(10).await, b"last words");
    assert!(peer.message().await.is_close());

    sleep(31 * SECOND).await;
    let metrics = tokio::runtime::Handle::current().metrics();
    assert_eq!(metrics.num_alive_tasks(), 0);
}
