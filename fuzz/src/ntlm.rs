use gcp_comm::fuzzing::{ntlm_answer, ntlm_seal_as_server, ntlm_unseal};

/// What the seed `sealed-reply` holds. The fuzzer cannot sign anything else.
const SIGNED: &[u8] = b"<Envelope/>";

const FLAGS: u16 = 6;
const SERVICE: u16 = 9;
const CHANNEL_BINDING: u16 = 10;

/// The input is a challenge, and also a sealed reply. An answer is well formed and signs only our
/// own service and binding, and only what was sealed can be unsealed.
pub fn ntlm(input: &[u8]) -> bool {
    let mut is_accepted = false;
    for end_point in [None, Some(&[7; 32][..])] {
        if let Ok(answer) = ntlm_answer(input, end_point) {
            check_answer(&answer, end_point.is_some());
            is_accepted = true;
        }
    }
    if let Ok(envelope) = ntlm_unseal(input) {
        assert_eq!(envelope, SIGNED);
        is_accepted = true;
    }
    let sealed = ntlm_seal_as_server(input).unwrap();
    assert_eq!(ntlm_unseal(&sealed).unwrap(), input);
    is_accepted
}

fn check_answer(answer: &[u8], is_over_tls: bool) {
    assert!(answer.starts_with(b"NTLMSSP\0\x03\0\0\0"));
    let mut end = 88;
    let [_, response, _, user, _, _] = [12, 20, 28, 36, 44, 52].map(|at| {
        let offset = u32::from_le_bytes(*answer[at + 4..].first_chunk().unwrap());
        assert_eq!(offset as usize, end);
        end += usize::from(number(&answer[at..]));
        &answer[offset as usize..end]
    });
    assert_eq!(end, answer.len());
    assert_eq!(user, utf16("ann"));

    // The list follows the proof, the time and the nonce.
    let (mut list, mut attributes) = (&response[44..], Vec::new());
    while number(list) != 0 {
        let (value, rest) = list[4..].split_at(number(&list[2..]).into());
        attributes.push((number(list), value));
        list = rest;
    }
    assert_eq!(list, [0; 8]);
    let only = |wanted| {
        let found: Vec<_> = attributes.iter().filter(|(id, _)| *id == wanted).collect();
        assert_eq!(found.len(), 1, "attribute {wanted}");
        found[0].1
    };
    assert_eq!(only(FLAGS)[0] & 2, 2, "no MIC is announced");
    assert_eq!(only(SERVICE), utf16("HTTP/guest"));
    assert_eq!(only(CHANNEL_BINDING) != [0; 16], is_over_tls);
}

fn number(bytes: &[u8]) -> u16 {
    u16::from_le_bytes([bytes[0], bytes[1]])
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}
