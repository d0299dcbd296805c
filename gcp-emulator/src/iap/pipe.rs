//! A session's connection to its guest, and the bytes under way in both directions.

use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use bytes::{Buf, BufMut, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use super::closing::{self, Closing};
use super::frame::LARGEST_PAYLOAD;

/// How much is held for each direction before its sender has to wait.
const WINDOW: usize = 4 << 20;

/// How much one direction moves before the other has its turn.
pub(super) const BATCH: usize = 256 << 10;

/// Counts are payload bytes since the session began.
pub(super) struct Pipe {
    guest: TcpStream,
    /// From the client, and not yet written to the guest.
    inbound: BytesMut,
    received: u64,
    write_failed: bool,
    /// From the guest, and not yet acknowledged by the client.
    outbound: BytesMut,
    acknowledged: u64,
    /// How much of `outbound` has been sent.
    in_flight: usize,
    /// Set once the guest has no more to say.
    end: Option<Closing>,
}

impl Pipe {
    pub(super) fn new(guest: TcpStream) -> Self {
        Self {
            guest,
            inbound: BytesMut::new(),
            received: 0,
            write_failed: false,
            outbound: BytesMut::new(),
            acknowledged: 0,
            in_flight: 0,
            end: None,
        }
    }

    pub(super) fn has_room(&self) -> bool {
        self.inbound.len() < WINDOW
    }

    pub(super) fn receive(&mut self, payload: &[u8]) {
        self.received += payload.len() as u64;
        if !self.write_failed {
            self.inbound.extend_from_slice(payload);
        }
    }

    pub(super) fn received(&self) -> u64 {
        self.received
    }

    pub(super) fn delivered(&self) -> u64 {
        self.received - self.inbound.len() as u64
    }

    /// The next payload for the client, which counts as sent from now on.
    pub(super) fn next_payload(&mut self) -> Option<&[u8]> {
        let unsent = self.outbound.get(self.in_flight..)?;
        let payload = unsent.chunks(LARGEST_PAYLOAD).next()?;
        self.in_flight += payload.len();
        Some(payload)
    }

    /// How the guest's stream ended, if it has.
    pub(super) fn end(&self) -> Option<&Closing> {
        self.end.as_ref()
    }

    pub(super) fn is_all_acknowledged(&self) -> bool {
        self.outbound.is_empty()
    }

    pub(super) fn acknowledge(&mut self, count: u64) -> Result<(), Closing> {
        self.discard_up_to(count, closing::BAD_ACK)
    }

    /// Goes back to the first byte that the client lacks.
    pub(super) fn rewind(&mut self, count: u64) -> Result<(), Closing> {
        self.discard_up_to(count, closing::CANNOT_REWIND)?;
        self.in_flight = 0;
        Ok(())
    }

    fn discard_up_to(&mut self, count: u64, code_if_shrunk: u16) -> Result<(), Closing> {
        let (before, sent) = (self.acknowledged, self.acknowledged + self.in_flight as u64);
        if count < before {
            let reason = format!("ack {count} is below the earlier ack {before}");
            return Err(Closing::new(code_if_shrunk, reason));
        }
        if count > sent {
            let reason = format!("ack {count} is beyond the {sent} bytes sent");
            return Err(Closing::new(closing::INVALID_ACK, reason));
        }
        let fresh = (count - before) as usize;
        self.outbound.advance(fresh);
        self.in_flight -= fresh;
        self.acknowledged = count;
        Ok(())
    }

    /// Writes to the guest and reads from it, once each. Says whether anything happened.
    pub(super) fn exchange(&mut self, cx: &mut Context<'_>) -> bool {
        self.poll_write(cx).is_ready() | self.poll_read(cx).is_ready()
    }

    fn poll_write(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.inbound.is_empty() {
            return Poll::Pending;
        }
        let written = Pin::new(&mut self.guest).poll_write(cx, &self.inbound);
        written.map(|written| match written {
            Ok(count @ 1..) => self.inbound.advance(count),
            // What the guest said before it hung up is still to be read.
            _ => {
                self.write_failed = true;
                self.inbound.clear();
            }
        })
    }

    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let room = BATCH.min(WINDOW - self.outbound.len());
        if room == 0 || self.end.is_some() {
            return Poll::Pending;
        }
        self.outbound.reserve(room);
        let mut space = (&mut self.outbound).limit(room);
        let read = pin!(self.guest.read_buf(&mut space)).poll(cx);
        read.map(|read| {
            self.end = match read {
                Ok(1..) => None,
                Ok(0) if self.write_failed => Some(Closing::new(
                    closing::WRITE_FAILED,
                    "destination write failed",
                )),
                Ok(_) => Some(Closing::new(closing::NORMAL, "")),
                Err(_) => Some(Closing::new(
                    closing::READ_FAILED,
                    "destination read failed",
                )),
            };
        })
    }

    /// Gives the guest the client's last bytes, and waits for it to hang up.
    pub(super) async fn finish(mut self) {
        let (mut reader, mut writer) = self.guest.split();
        let deliver = async {
            writer.write_all(&self.inbound).await?;
            writer.shutdown().await
        };
        let mut nowhere = tokio::io::sink();
        let both = async { tokio::join!(deliver, tokio::io::copy(&mut reader, &mut nowhere)) };
        // Nobody is left to hear of a failure.
        let _ = tokio::time::timeout(closing::FAREWELL_TIME, both).await;
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use tokio::net::TcpListener;

    use super::*;

    async fn pipe_and_guest() -> (Pipe, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let ours = TcpStream::connect(listener.local_addr().unwrap());
        let pipe = Pipe::new(ours.await.unwrap());
        (pipe, listener.accept().await.unwrap().0)
    }

    async fn exchange_until(pipe: &mut Pipe, done: impl Fn(&Pipe) -> bool) {
        poll_fn(|cx| {
            while pipe.exchange(cx) {}
            if done(pipe) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }

    #[tokio::test]
    async fn a_guest_waits_while_a_window_is_unacknowledged() {
        let (mut pipe, mut guest) = pipe_and_guest().await;
        tokio::spawn(async move { guest.write_all(&vec![7; 2 * WINDOW]).await });
        for (count, room) in [(0, WINDOW), (100, 100)] {
            pipe.acknowledge(count).unwrap();
            exchange_until(&mut pipe, |pipe| pipe.outbound.len() >= WINDOW).await;
            let sizes = std::iter::from_fn(|| pipe.next_payload().map(<[u8]>::len));
            assert_eq!(sizes.sum::<usize>(), room);
        }
    }

    #[tokio::test]
    async fn a_client_waits_for_a_guest_which_gets_every_byte_in_the_end() {
        let (mut pipe, mut guest) = pipe_and_guest().await;
        while pipe.has_room() {
            pipe.receive(&[7; LARGEST_PAYLOAD]);
        }
        assert_eq!((pipe.received(), pipe.delivered()), (WINDOW as u64, 0));
        let read = async move { guest.read_to_end(&mut Vec::new()).await.unwrap() };
        assert_eq!(tokio::join!(pipe.finish(), read).1, WINDOW);
    }

    #[tokio::test]
    async fn a_guests_reset_is_not_a_normal_end() {
        let (mut pipe, guest) = pipe_and_guest().await;
        guest.set_zero_linger().unwrap();
        drop(guest);
        exchange_until(&mut pipe, |pipe| pipe.end().is_some()).await;
        let failure = Closing::new(closing::READ_FAILED, "destination read failed");
        assert_eq!(pipe.end().unwrap().message(), failure.message());
    }
}
