//! Version 3 of SFTP on the wire. Paths and handles are bytes, as servers treat them.

use bytes::{Buf, BufMut, Bytes, BytesMut};

pub(super) const INIT: u8 = 1;
pub(super) const OPEN: u8 = 3;
pub(super) const CLOSE: u8 = 4;
pub(super) const READ: u8 = 5;
pub(super) const WRITE: u8 = 6;
pub(super) const SETSTAT: u8 = 9;
pub(super) const FSETSTAT: u8 = 10;
pub(super) const OPENDIR: u8 = 11;
pub(super) const READDIR: u8 = 12;
pub(super) const MKDIR: u8 = 14;
pub(super) const REALPATH: u8 = 16;
pub(super) const STAT: u8 = 17;
pub(super) const EXTENDED: u8 = 200;

const HAS_SIZE: u32 = 1;
const HAS_OWNER: u32 = 2;
const HAS_MODE: u32 = 4;
const HAS_TIMES: u32 = 8;
const HAS_EXTENSIONS: u32 = 1 << 31;

/// Length, type and id.
const HEADER_BYTES: usize = 9;
const LARGEST_REPLY: usize = 1 << 20;

/// A request, whose header is filled in when it is sent.
pub(super) struct Request {
    kind: u8,
    pub(super) bytes: BytesMut,
}

impl Request {
    pub(super) fn bare(kind: u8) -> Self {
        let bytes = BytesMut::zeroed(HEADER_BYTES);
        Self { kind, bytes }
    }

    /// A request about a path, a handle or an extension.
    pub(super) fn new(kind: u8, subject: &[u8]) -> Self {
        let mut request = Self::bare(kind).u32(subject.len() as u32);
        request.bytes.put_slice(subject);
        request
    }

    pub(super) fn u32(mut self, number: u32) -> Self {
        self.bytes.put_u32(number);
        self
    }

    pub(super) fn u64(mut self, number: u64) -> Self {
        self.bytes.put_u64(number);
        self
    }

    pub(super) fn attributes(self, mode: Option<u32>) -> Self {
        match mode {
            Some(mode) => self.u32(HAS_MODE).u32(mode),
            None => self.u32(0),
        }
    }

    /// Overwrites a number that was not known when its place was made.
    pub(super) fn set_u32(&mut self, at: usize, number: u32) {
        if let Some(mut place) = self.bytes.get_mut(at..at + 4) {
            place.put_u32(number);
        }
    }

    pub(super) fn encode(mut self, id: u32) -> Bytes {
        let length = self.bytes.len() as u32 - 4;
        if let Some(mut header) = self.bytes.get_mut(..HEADER_BYTES) {
            header.put_u32(length);
            header.put_u8(self.kind);
            header.put_u32(id);
        }
        self.bytes.freeze()
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Reply {
    /// With the names of the server's extensions.
    Version(Vec<Bytes>),
    Done,
    End,
    Failure {
        code: u32,
        message: Bytes,
    },
    Handle(Bytes),
    Data(Bytes),
    Names(Vec<(Bytes, Attributes)>),
    Attributes(Attributes),
    Extended(Bytes),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Attributes {
    pub(super) length: Option<u64>,
    /// With the bits that give the type.
    pub(super) mode: Option<u32>,
}

impl Attributes {
    fn is(&self, kind: u32) -> bool {
        self.mode.is_some_and(|mode| mode & 0o170_000 == kind)
    }

    pub(super) fn is_folder(&self) -> bool {
        self.is(0o040_000)
    }

    /// A pipe, a device or a socket.
    pub(super) fn is_special(&self) -> bool {
        [0o010_000, 0o020_000, 0o060_000, 0o140_000]
            .into_iter()
            .any(|kind| self.is(kind))
    }

    pub(super) fn is_file(&self) -> bool {
        self.is(0o100_000)
    }
}

/// A packet that is malformed or too long.
#[derive(Debug, PartialEq)]
pub(super) struct NotSftp;

/// Takes the first reply and its id out of `unread`, if all of it has arrived.
pub(super) fn take_reply(unread: &mut BytesMut) -> Result<Option<(u32, Reply)>, NotSftp> {
    let Some(length) = unread.first_chunk() else {
        return Ok(None);
    };
    let length = u32::from_be_bytes(*length) as usize;
    if length > LARGEST_REPLY {
        return Err(NotSftp);
    }
    if unread.len() < 4 + length {
        unread.reserve(4 + length - unread.len());
        return Ok(None);
    }
    unread.advance(4);
    let packet = unread.split_to(length).freeze();
    decode(packet).map(Some).ok_or(NotSftp)
}

/// The id and the reply in a packet without its length. `None` if it is malformed.
fn decode(mut packet: Bytes) -> Option<(u32, Reply)> {
    let (kind, id) = (packet.try_get_u8().ok()?, packet.try_get_u32().ok()?);
    let packet = &mut packet;
    let reply = match kind {
        2 => {
            let extension = || string(packet).filter(|_| string(packet).is_some());
            Reply::Version(std::iter::from_fn(extension).collect())
        }
        101 => match packet.try_get_u32().ok()? {
            0 => Reply::Done,
            1 => Reply::End,
            code => Reply::Failure {
                code,
                message: string(packet).unwrap_or_default(),
            },
        },
        102 => Reply::Handle(string(packet)?),
        103 => Reply::Data(string(packet)?),
        104 => {
            let mut names = Vec::new();
            for _ in 0..packet.try_get_u32().ok()? {
                let (name, _as_ls_shows_it) = (string(packet)?, string(packet)?);
                names.push((name, attributes(packet)?));
            }
            Reply::Names(names)
        }
        105 => Reply::Attributes(attributes(packet)?),
        201 => Reply::Extended(packet.clone()),
        _ => return None,
    };
    Some((id, reply))
}

fn string(packet: &mut Bytes) -> Option<Bytes> {
    let length = packet.try_get_u32().ok()? as usize;
    (length <= packet.len()).then(|| packet.split_to(length))
}

fn attributes(packet: &mut Bytes) -> Option<Attributes> {
    let flags = packet.try_get_u32().ok()?;
    let mut field = |flag: u32, width: usize| match flags & flag {
        0 => Some(None),
        _ => packet.try_get_uint(width).ok().map(Some),
    };
    let length = field(HAS_SIZE, 8)?;
    field(HAS_OWNER, 8)?;
    let mode = field(HAS_MODE, 4)?.map(|mode| mode as u32);
    field(HAS_TIMES, 8)?;
    for _ in 0..field(HAS_EXTENSIONS, 4)?.unwrap_or(0) * 2 {
        string(packet)?;
    }
    Some(Attributes { length, mode })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_has_its_length_type_and_id_in_front() {
        let request = Request::new(MKDIR, b"\xff").attributes(Some(0o700));
        let expected = b"\0\0\0\x12\x0e\0\0\0\x07\0\0\0\x01\xff\0\0\0\x04\0\0\x01\xc0";
        assert_eq!(request.encode(7), &expected[..]);
    }

    #[test]
    fn a_listing_is_read_whole_or_not_at_all() {
        let packet = Bytes::from_static(
            b"\x68\0\0\0\x07\0\0\0\x01\0\0\0\x01\xff\0\0\0\0\x80\0\0\x0f\
              \0\0\0\0\0\0\0\x05uid.gid.\0\0\x81\xa4atimmtim\0\0\0\x01\0\0\0\x01k\0\0\0\x01v",
        );
        let file = Attributes {
            length: Some(5),
            mode: Some(0o100_644),
        };
        let names = vec![(Bytes::from_static(b"\xff"), file)];
        assert_eq!(decode(packet.clone()), Some((7, Reply::Names(names))));
        for length in 0..packet.len() {
            assert_eq!(decode(packet.slice(..length)), None, "{length}");
        }
    }

    #[test]
    fn a_reply_of_over_1_mib_is_refused_by_its_stated_length() {
        let content = vec![7; (1 << 20) - HEADER_BYTES];
        let mut unread = BytesMut::from(Request::new(103, &content).encode(5));
        let mut longer = BytesMut::from(&unread[..4]);
        longer[3] += 1;

        assert!(take_reply(&mut unread) == Ok(Some((5, Reply::Data(content.into())))));
        assert_eq!(take_reply(&mut unread), Ok(None));
        assert_eq!(take_reply(&mut longer), Err(NotSftp));
    }
}
