//! Making, reading and showing keys.

use gcp_comm::{Certificate, ErrorKind, KeyKind, Login, PrivateKey, PublicKey, Target};

use crate::support::{assert_fails, new_key};

const CERTIFICATE: &str = include_str!("user-cert.pub");

/// A block that holds an empty ASN.1 sequence.
fn pem(label: &str) -> String {
    format!("-----BEGIN {label}-----\nMAA=\n-----END {label}-----\n")
}

#[tokio::test]
async fn a_temporary_key_is_p256_and_its_public_line_has_two_words() {
    let key = PrivateKey::generate(KeyKind::default())
        .await
        .unwrap()
        .public_key();
    let line = key.to_string();
    assert_eq!(line.split(' ').count(), 2);
    assert!(line.starts_with("ecdsa-sha2-nistp256 AAAA"));
    assert_eq!(
        format!(" {line} me@home\r\n").parse::<PublicKey>().unwrap(),
        key
    );
}

#[tokio::test]
async fn a_key_file_reads_the_same_however_it_was_saved() {
    let key = new_key().await;
    let text = key.to_openssh().unwrap().expose().to_owned();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let indented = format!("\n  {}", text.replace('\n', " \n  "));
    let file = tempfile::NamedTempFile::new().unwrap();
    let [old_mac, spaced] = ["\r", "\n\n"].map(|end| text.replace('\n', end));
    let texts = [windows, indented, old_mac, spaced, text.trim_end().into()];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        std::fs::write(&file, bytes).unwrap();
        let read = PrivateKey::from_file(&file).await.unwrap();
        assert_eq!(read.public_key(), key.public_key());
    }
}

#[tokio::test]
async fn what_is_not_a_private_key_is_called_by_its_name() {
    let key = new_key().await;
    let text = key.to_openssh().unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    for (content, words) in [
        ("", "it is empty"),
        ("hello", "not an SSH private key"),
        (&text.expose()[..150], "cut short"),
        (&text.expose().replace('\n', " "), "lost its line breaks"),
        (&text.expose().replace('\n', "\\n"), "lost its line breaks"),
        (&text.expose().replacen("b3Bl", "", 1), "damaged"),
        (&key.public_key().to_string(), "it is a public key"),
        (&pem("PUBLIC KEY"), "it is a public key"),
        (&pem("CERTIFICATE"), "it is an X.509 certificate"),
        (CERTIFICATE, "it is a certificate"),
    ] {
        std::fs::write(&file, content).unwrap();
        let result = PrivateKey::from_file(&file).await;
        let error = assert_fails(result, ErrorKind::InvalidInput, words);
        assert!(error.message().contains(file.path().to_str().unwrap()));
    }
    let result = PrivateKey::generate(KeyKind::Rsa { bits: 512 }).await;
    assert_fails(result, ErrorKind::InvalidInput, "512 bits");
}

#[tokio::test]
async fn the_passphrase_is_not_blamed_for_a_fault_of_the_file() {
    let unknown = pem("ENCRYPTED PRIVATE KEY");
    for (text, kind, words) in [
        (&unknown[..42], ErrorKind::InvalidInput, "cut short"),
        (
            &unknown,
            ErrorKind::InvalidInput,
            "an encryption that cannot be read",
        ),
        (
            &pem("DSA PRIVATE KEY"),
            ErrorKind::Unsupported,
            "DSA key in PEM",
        ),
    ] {
        let result = PrivateKey::from_text_with_passphrase(text, "right").await;
        assert_fails(result, kind, words);
    }
}

#[tokio::test]
async fn a_certificate_file_is_read_as_saved_or_its_fault_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let read = async |content: &str| {
        std::fs::write(&file, content).unwrap();
        Certificate::from_file(&file).await
    };
    let saved = read(&format!("\u{feff}\r\n{CERTIFICATE}\r\n\r\n")).await;
    assert_eq!(format!("{:?}", saved.unwrap()), r#"Certificate("id")"#);

    let key = new_key().await;
    for (content, words) in [
        ("\n", "it is empty"),
        (&CERTIFICATE[..150], "cut short"),
        (&key.public_key().to_string(), "it is a public key"),
        (key.to_openssh().unwrap().expose(), "it is a private key"),
    ] {
        let error = assert_fails(read(content).await, ErrorKind::InvalidInput, words);
        assert!(error.message().contains(file.path().to_str().unwrap()));
    }
}

#[tokio::test]
async fn a_private_key_shows_only_its_fingerprint() {
    let key = new_key().await;
    let shown = format!("PrivateKey(ssh-ed25519 {})", key.public_key().fingerprint());
    let mistake = key.to_openssh().unwrap().expose().parse::<PublicKey>();
    assert!(!format!("{mistake:?}").contains("PRIVATE"));
    assert!(format!("{:?}", Target::new("web", Login::key("me", key))).contains(&shown));
}

#[test]
fn types_and_sizes_are_checked_without_making_a_key() {
    for (name, bits, kind) in [
        ("ecdsa", None, KeyKind::EcdsaP256),
        ("ecdsa", Some(384), KeyKind::EcdsaP384),
        ("ecdsa", Some(521), KeyKind::EcdsaP521),
        ("ed25519", Some(4096), KeyKind::Ed25519),
        ("rsa", None, KeyKind::Rsa { bits: 4096 }),
        ("rsa", Some(1024), KeyKind::Rsa { bits: 1024 }),
        ("dsa", None, KeyKind::Dsa),
        ("dsa", Some(1024), KeyKind::Dsa),
    ] {
        assert_eq!(KeyKind::from_type(name, bits).unwrap(), kind);
    }
    for (name, bits, words) in [
        ("ecdsa", 512, "256, 384 or 521"),
        ("rsa", 1023, "1023 bits"),
        ("rsa", 8193, "8193 bits"),
        ("dsa", 512, "a DSA key of 512 bits"),
        ("dsa", 2048, "choose 1024, the only size that SSH defines"),
        ("dsa", 3072, "a DSA key of 3072 bits"),
        ("x25519", 256, "not a type"),
    ] {
        let result = KeyKind::from_type(name, Some(bits));
        assert_fails(result, ErrorKind::InvalidInput, words);
    }
}

#[tokio::test]
async fn a_key_or_certificate_file_may_have_1_mib_and_no_more() {
    let key = new_key().await.to_openssh().unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let pad = |text: &str, length: usize| {
        std::fs::write(&file, text.to_owned() + &" ".repeat(length - text.len())).unwrap();
    };
    pad(key.expose(), 1 << 20);
    PrivateKey::from_file(&file).await.unwrap();
    pad(key.expose(), (1 << 20) + 1);
    assert_fails(PrivateKey::from_file(&file).await, ErrorKind::Io, "1 MiB");

    pad(CERTIFICATE, 1 << 20);
    Certificate::from_file(&file).await.unwrap();
    pad(CERTIFICATE, (1 << 20) + 1);
    assert_fails(Certificate::from_file(&file).await, ErrorKind::Io, "1 MiB");
}
