use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const SESSION_KEY: Key = [0x55; 16];
const NONCE: [u8; 8] = [0x01, 0x23, 0x45, 0x67, 0x89, 0xab, 0xcd, 0xef];
const CLAIM: Claim<'static> = Claim {
    account: "Domain\\User",
    password: "Password",
    host: "server",
    end_point: None,
};

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn challenge(flags: u32, attributes: &[(u16, &[u8])]) -> Vec<u8> {
    let list = message::encode_attributes(attributes.iter().copied()).unwrap();
    let length = u16::try_from(list.len()).unwrap().to_le_bytes().repeat(2);
    let (head, offset) = (b"NTLMSSP\0\x02\0\0\0\0\0\0\0\0\0\0\0", 48u32.to_le_bytes());
    let flags = flags.to_le_bytes();
    [&head[..], &flags, &NONCE, &[0; 8], &length, &offset, &list].concat()
}

fn usual_challenge() -> Vec<u8> {
    challenge(flag::OFFERED, &[(1, b"S\0"), (7, &[9; 8])])
}

fn failure(challenge: &[u8]) -> Error {
    authenticate(&CLAIM, challenge).err().unwrap()
}

fn sealed_reply(plain: &[u8]) -> Vec<u8> {
    multipart::seal(&mut Session::server(&SESSION_KEY).unwrap(), plain).unwrap()
}

fn unseal(body: &[u8]) -> Result<Vec<u8>> {
    multipart::unseal(&mut Session::client(&SESSION_KEY).unwrap(), body)
}

#[test]
fn the_keys_are_those_of_the_specifications_example() {
    let hash = crypto::md4(&utf16("Password"));
    assert_eq!(hex(&hash), "a4f49c406510bdcab6824ee7c30fd852");
    let key = response_key("User", "Domain", "Password").unwrap();
    assert_eq!(hex(&key), "0c868a403bfd7a93a3001ef22ef02e3f");

    let (domain, server) = (utf16("Domain"), utf16("Server"));
    let info = message::encode_attributes([(2, &domain[..]), (1, &server[..])]).unwrap();
    let (proof, base_key) = prove(&key, &NONCE, &blob(0, [0xaa; 8], &info)).unwrap();
    assert_eq!(hex(&proof), "68cd0ab851e51c96aabc927bebef6a1c");
    assert_eq!(hex(&base_key), "8de40ccadbc14a82f15cb0ad0de95ca3");
    let wrapped = wrap(&base_key, &SESSION_KEY).unwrap();
    assert_eq!(hex(&wrapped), "c5dad2544fc9799094ce1ce90bc9d03e");
}

#[test]
fn sealing_matches_the_specifications_example() {
    let mut message = utf16("Plaintext");
    let mut session = Session::client(&SESSION_KEY).unwrap();
    let signature = session.seal(&mut message).unwrap();
    assert_eq!(hex(&message), "54e50165bf1936dc996020c1811b0f06fb5f");
    assert_eq!(hex(&signature), "010000007fb38ec5c55d497600000000");
}

#[test]
fn an_account_is_split_and_capitalised_as_windows_does() {
    assert_eq!(split("CORP\\ann"), ("CORP", "ann"));
    assert_eq!(split("ann@corp.example"), ("", "ann@corp.example"));
    assert_eq!(split(".\\ann"), ("", "ann"));
    let key = |user| response_key(user, "", "").unwrap();
    assert_eq!(key("jürgen"), key("JÜRGEN"));
    assert_ne!(key("groß"), key("GROSS"));
}

#[test]
fn a_binding_that_the_server_suggests_is_not_signed() {
    let message = challenge(flag::OFFERED, &[(10, &[7; 16]), (6, &[1, 0, 0, 0])]);
    let info = target_info(&Challenge::parse(&message).unwrap(), &CLAIM).unwrap();
    let service = utf16("HTTP/server");
    let expected: [(u16, &[u8]); 3] = [(6, &[3, 0, 0, 0]), (9, &service), (10, &[0; 16])];
    assert_eq!(info, message::encode_attributes(expected).unwrap());
}

#[test]
fn weak_sealing_is_refused() {
    for missing in [0x20, 0x8_0000, 0x2000_0000, 0x4000_0000] {
        let error = failure(&challenge(flag::OFFERED & !missing, &[]));
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
}

#[test]
fn a_truncated_or_oversized_challenge_is_an_error() {
    let whole = usual_challenge();
    assert!(authenticate(&CLAIM, &whole).is_ok());
    for end in 0..whole.len() {
        assert!(failure(&whole[..end]).message().contains("NTLM challenge"));
    }
    let huge = challenge(flag::OFFERED, &[(1, &vec![0; 65_500])]);
    assert!(failure(&huge).message().contains("too long"));
    let odd_time = challenge(flag::OFFERED, &[(7, &[0; 3])]);
    assert!(failure(&odd_time).message().contains("wrong size"));
}

#[test]
fn a_truncated_overstated_or_replayed_reply_is_an_error() {
    let whole = sealed_reply(b"hello");
    for end in 0..whole.len() - "\r\n".len() {
        assert!(unseal(&whole[..end]).is_err(), "{end}");
    }
    let digit = whole.iter().position(|&byte| byte == b'5').unwrap();
    for length in [
        "4",
        "6",
        "-1",
        "18446744073709551615",
        "99999999999999999999",
    ] {
        let body = [&whole[..digit], length.as_bytes(), &whole[digit + 1..]].concat();
        assert!(unseal(&body).is_err(), "{length}");
    }
    let mut session = Session::client(&SESSION_KEY).unwrap();
    assert_eq!(multipart::unseal(&mut session, &whole).unwrap(), b"hello");
    assert!(multipart::unseal(&mut session, &whole).is_err());
}

fn damage(mut bytes: Vec<u8>, changes: &[(usize, u8)]) -> Vec<u8> {
    let length = bytes.len();
    for &(place, byte) in changes {
        bytes[place % length] = byte;
    }
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_challenge_is_answered_or_refused(
        changes in prop::collection::vec(any::<(usize, u8)>(), 1..6),
    ) {
        match authenticate(&CLAIM, &damage(usual_challenge(), &changes)) {
            Ok((answer, _)) => prop_assert!(answer.starts_with(b"NTLMSSP\0\x03")),
            Err(error) => prop_assert!(error.message().contains("NTLM")),
        }
    }

    #[test]
    fn a_damaged_reply_never_yields_other_text(
        plain in any::<Vec<u8>>(),
        changes in prop::collection::vec(any::<(usize, u8)>(), 1..3),
    ) {
        let body = sealed_reply(&plain);
        prop_assert_eq!(&unseal(&body).unwrap(), &plain);
        if let Ok(text) = unseal(&damage(body, &changes)) {
            prop_assert_eq!(text, plain);
        }
    }
}
