use gcp_comm::fuzzing::iap_over;
use gcp_comm::{Dialer, Duplex, Result, async_trait};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{block_on, piece_size};

/// What the caller writes, so that there is something to acknowledge.
const WRITTEN: [u8; 100] = [b'w'; 100];
/// The most that a WebSocket header of two bytes can announce.
const LONGEST_MESSAGE: u8 = 125;

/// The input is the relay's messages, each after a byte that gives its length. The tunnel
/// delivers what a plain reading of the protocol says, however the bytes are cut.
pub fn iap(input: &[u8]) -> bool {
    let (mut messages, mut wire, mut rest) = (Vec::new(), Vec::new(), input);
    while let Some(length) = rest.split_off_first() {
        let length = usize::from(*length.min(&LONGEST_MESSAGE)).min(rest.len());
        let message = rest.split_off(..length).unwrap();
        wire.extend([0x82, length as u8].iter().chain(message));
        messages.push(message);
    }
    let expected = read_plainly(&messages);
    for piece in [wire.len() + 1, piece_size(input)] {
        let wire = wire.clone();
        assert_eq!(
            block_on(read_through_tunnel(Relay { wire, piece })),
            expected
        );
    }
    expected != Outcome::NotOpened
}

#[derive(Debug, PartialEq)]
enum Outcome {
    NotOpened,
    Closed(Vec<u8>),
    Lost(Vec<u8>),
}

async fn read_through_tunnel(relay: Relay) -> Outcome {
    let Ok(mut stream) = iap_over(relay).unwrap().dial("vm", 22).await else {
        return Outcome::NotOpened;
    };
    // The tunnel's task has not run yet, so this leaves before any ack is read.
    stream.write_all(&WRITTEN).await.unwrap();
    let mut data = Vec::new();
    match stream.read_to_end(&mut data).await {
        Ok(_) => Outcome::Closed(data),
        Err(_) => Outcome::Lost(data),
    }
}

fn read_plainly(messages: &[&[u8]]) -> Outcome {
    let is_known = |message: &&&[u8]| matches!(message, [] | [_] | [0, 1 | 2 | 4 | 7 | 10, ..]);
    let mut messages = messages.iter().filter(is_known);
    match messages.next() {
        Some([0, 1, id @ ..]) if counted(id).is_some_and(|id| str::from_utf8(id).is_ok()) => {}
        _ => return Outcome::NotOpened,
    }
    let (mut data, mut acknowledged) = (Vec::new(), 0);
    for message in messages {
        match message {
            [0, 4, body @ ..] if let Some(payload) = counted(body) => data.extend(payload),
            [0, 7, 0, 0, 0, 0, 0, 0, 0, count, ..]
                if (acknowledged..=WRITTEN.len() as u8).contains(count) =>
            {
                acknowledged = *count;
            }
            // Code 1000.
            [0, 10, 0, 0, 3, 232, why @ ..] if counted(why).is_some() => {
                return Outcome::Closed(data);
            }
            _ => break,
        }
    }
    Outcome::Lost(data)
}

fn counted(body: &[u8]) -> Option<&[u8]> {
    match body {
        [0, 0, 0, length, rest @ ..] => rest.get(..usize::from(*length)),
        _ => None,
    }
}

/// Sends `wire` a piece at a time, and then hangs up.
#[derive(Debug)]
struct Relay {
    wire: Vec<u8>,
    piece: usize,
}

#[async_trait]
impl Dialer for Relay {
    async fn dial(&self, _: &str, _: u16) -> Result<Box<dyn Duplex>> {
        let (ours, mut theirs) = tokio::io::duplex(self.piece);
        let wire = self.wire.clone();
        tokio::spawn(async move { theirs.write_all(&wire).await });
        Ok(Box::new(tokio::io::join(ours, tokio::io::sink())))
    }
}
