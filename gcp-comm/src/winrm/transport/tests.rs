//! The transport against scripted servers in memory.

use std::collections::VecDeque;

use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::{ProptestConfig, any, prop, prop_assert, proptest};
use proptest::test_runner::RngSeed;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::*;
use crate::connect::FREE_REFUSAL;
use crate::{Dialer, Duplex, Login, Thumbprint, async_trait};

const PASSWORD: &str = "p\"a's$s&<w:ö>rd 密🔑";
const OK: &str = "HTTP/1.1 200 \r\nContent-Length: 2\r\n\r\nok";
/// In place of a reply: say nothing and keep the connection open.
const SILENCE: &str = "";

/// Gives each request the next reply, and hangs up when a connection's replies are used up.
#[derive(Debug, Default)]
struct Server {
    connections: Mutex<VecDeque<Vec<Vec<u8>>>>,
    tls: Mutex<Option<Arc<ServerConfig>>>,
    heard: Arc<Mutex<Vec<String>>>,
}

#[async_trait]
impl Dialer for Server {
    async fn dial(&self, _: &str, _: u16) -> Result<Box<dyn Duplex>> {
        let replies = self.connections.lock().unwrap().pop_front();
        let replies = replies.ok_or_else(|| Error::new(ErrorKind::Unavailable, "closed"))?;
        let (near, far) = tokio::io::duplex(1 << 16);
        let (tls, heard) = (self.tls.lock().unwrap().clone(), self.heard.clone());
        tokio::spawn(async move {
            let Some(tls) = tls else {
                return serve(far, replies, heard).await;
            };
            let stream = tokio_rustls::TlsAcceptor::from(tls).accept(far).await?;
            serve(stream, replies, heard).await
        });
        Ok(Box::new(near))
    }
}

async fn serve(
    stream: impl Duplex,
    replies: Vec<Vec<u8>>,
    heard: Arc<Mutex<Vec<String>>>,
) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    for reply in replies {
        let mut request = String::new();
        while !request.ends_with("\r\n\r\n") {
            if stream.read_line(&mut request).await? == 0 {
                return Ok(());
            }
        }
        let mut lines = request.lines();
        let length = lines.find_map(|line| line.strip_prefix("Content-Length: "));
        let mut body = vec![0; length.unwrap().parse().unwrap()];
        stream.read_exact(&mut body).await?;
        request += &String::from_utf8_lossy(&body);
        heard.lock().unwrap().push(request);
        if reply.is_empty() {
            stream.read_u8().await?;
        }
        stream.write_all(&reply).await?;
        stream.flush().await?;
    }
    Ok(())
}

impl Server {
    fn new<R: AsRef<[u8]>>(connections: &[&[R]]) -> Arc<Self> {
        let own = |replies: &&[R]| replies.iter().map(|r| r.as_ref().to_vec()).collect();
        Arc::new(Self {
            connections: Mutex::new(connections.iter().map(own).collect()),
            ..Self::default()
        })
    }

    fn showing(self: Arc<Self>, certificate: &rcgen::Certificate, key: &KeyPair) -> Arc<Self> {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let key = provider.key_provider.load_private_key(key).unwrap();
        let shown = CertifiedKey::new(vec![certificate.der().clone()], key);
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(shown)));
        *self.tls.lock().unwrap() = Some(Arc::new(config));
        self
    }

    fn target(self: &Arc<Self>) -> Target {
        Target::new("guest", Login::password("ann", PASSWORD)).via(self.clone())
    }

    fn over_http(self: &Arc<Self>, auth: WinRmAuth) -> Transport {
        let options = WinRm::builder().https(false).auth(auth).build();
        Transport::new(&options, &self.target()).unwrap()
    }

    fn over_https(self: &Arc<Self>, trust: &ServerTrust) -> Transport {
        let options = WinRm::builder().auth(WinRmAuth::Basic).build();
        Transport::new(&options, &self.target().server_trust(trust.clone())).unwrap()
    }

    fn heard(&self) -> Vec<String> {
        self.heard.lock().unwrap().clone()
    }
}

fn refusal(schemes: &[&str]) -> String {
    let headers = schemes.iter().map(|s| format!("WWW-Authenticate: {s}\r\n"));
    let headers = headers.collect::<Vec<_>>().concat();
    format!("HTTP/1.1 401 \r\n{headers}Content-Length: 0\r\n\r\n")
}

fn challenge() -> String {
    let mut message = [0; 48];
    message[..9].copy_from_slice(b"NTLMSSP\0\x02");
    message[20..24].fill(0xff);
    refusal(&[&format!("Negotiate {}", BASE64_STANDARD.encode(message))])
}

async fn post(transport: &Transport) -> Result<Reply> {
    transport.post(b"<envelope/>".to_vec()).await
}

#[test]
fn a_missing_password_or_trust_says_what_to_give() {
    let advice = |login| {
        let error = Transport::new(&WinRm::default(), &Target::new("guest", login)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        error.advice().unwrap().to_owned()
    };
    assert!(advice(Login::new("ann")).contains("Login::password"));
    assert!(advice(Login::password("ann", "")).contains("trust_on_first_use"));
}

#[tokio::test]
async fn basic_sends_an_odd_password_unchanged_and_keeps_its_connection() {
    let server = Server::new(&[&[OK, &OK.replace("200", "500")]]);
    let transport = server.over_http(WinRmAuth::Basic);
    assert_eq!(post(&transport).await.unwrap().body, b"ok");
    assert_eq!(post(&transport).await.unwrap().status, 500);
    let login = BASE64_STANDARD.encode(format!("ann:{PASSWORD}"));
    assert!(server.heard()[1].contains(&format!("Authorization: Basic {login}\r\n")));
    assert_eq!(transport.url(), "http://guest:5985/wsman");
}

#[tokio::test]
async fn a_wrong_password_names_the_schemes_offered() {
    let offer = refusal(&["Negotiate, Kerberos", "Basic realm=\"a, b\", charset=x"]);
    let server = Server::new(&[&[&challenge(), &offer], &[&offer]]);
    let error = post(&server.over_http(WinRmAuth::Any)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthenticated);
    assert_eq!(error.reason(), None);
    let expected = "\"ann\" with NTLM and Basic; it offers Negotiate, Kerberos, Basic";
    assert!(error.message().ends_with(expected), "{error}");
}

#[tokio::test]
async fn a_scheme_that_is_off_is_refused_without_penalty() {
    let server = Server::new(&[&[refusal(&["Basic"])]]);
    let error = post(&server.over_http(WinRmAuth::Ntlm)).await.unwrap_err();
    assert_eq!(error.reason(), Some(FREE_REFUSAL));
    assert_eq!(server.heard().len(), 1);
}

#[tokio::test]
async fn any_falls_back_to_basic_only_where_it_is_offered_and_then_keeps_to_it() {
    let server = Server::new(&[&[refusal(&["Kerberos"]).as_str()], &[OK]]);
    post(&server.over_http(WinRmAuth::Any)).await.unwrap_err();
    assert_eq!(server.heard().len(), 1);

    let server = Server::new(&[&[refusal(&["Basic"]).as_str()], &[OK], &[OK]]);
    let transport = server.over_http(WinRmAuth::Any);
    post(&transport).await.unwrap();
    post(&transport).await.unwrap();
    assert!(server.heard()[2].contains("Authorization: Basic"));
}

#[tokio::test]
async fn any_does_not_fall_back_to_basic_once_ntlm_has_worked() {
    let (challenge, basic_only) = (challenge(), refusal(&["Basic"]));
    let (certificate, key) = self_signed();
    let server = Server::new(&[
        &[challenge.as_str(), OK, &basic_only],
        &[&basic_only],
        &[OK],
    ]);
    let server = server.showing(&certificate, &key);
    let options = WinRm::builder().auth(WinRmAuth::Any).build();
    let target = server.target().server_trust(ServerTrust::unchecked());
    let transport = Transport::new(&options, &target).unwrap();
    post(&transport).await.unwrap();
    let error = post(&transport).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthenticated);
    assert!(!server.heard().concat().contains("Authorization: Basic"));
}

#[tokio::test]
async fn ntlm_over_http_neither_sends_nor_takes_plain_text() {
    let server = Server::new(&[&[challenge().as_str(), OK, OK]]);
    let error = post(&server.over_http(WinRmAuth::Ntlm)).await.unwrap_err();
    assert!(error.message().contains("not encrypted"), "{error}");
    assert!(!server.heard().concat().contains("<envelope/>"));
}

#[tokio::test]
async fn a_failure_without_a_seal_counts_as_a_lost_connection() {
    let failure = "HTTP/1.1 500 \r\nContent-Length: 0\r\n\r\n";
    let server = Server::new(&[&[challenge().as_str(), OK, failure]]);
    let error = post(&server.over_http(WinRmAuth::Ntlm)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Disconnected, "{error}");
}

#[tokio::test]
async fn a_closed_or_forgotten_connection_is_replaced() {
    let server = Server::new(&[&[OK], &[OK, &refusal(&["Basic"])], &[OK]]);
    let transport = server.over_http(WinRmAuth::Basic);
    for _ in 0..3 {
        assert_eq!(post(&transport).await.unwrap().status, 200);
    }
    assert_eq!(server.heard().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn silence_is_told_apart_by_whether_the_envelope_left() {
    for (auth, kind) in [
        (WinRmAuth::Ntlm, ErrorKind::Unavailable),
        (WinRmAuth::Basic, ErrorKind::Disconnected),
    ] {
        let server = Server::new(&[&[SILENCE], &[OK]]);
        let error = post(&server.over_http(auth)).await.unwrap_err();
        assert_eq!((error.kind(), server.heard().len()), (kind, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_post_that_waits_or_is_dropped_holds_up_no_other() {
    let server = Server::new(&[&[SILENCE], &[OK, OK]]);
    let transport = server.over_http(WinRmAuth::Basic);
    tokio::select! {
        biased;
        held = post(&transport) => panic!("{held:?}"),
        reply = post(&transport) => assert_eq!(reply.unwrap().body, b"ok"),
    }
    assert_eq!(post(&transport).await.unwrap().body, b"ok");
}

#[tokio::test]
async fn a_bad_reply_is_an_error_that_names_the_fault() {
    let filler = "x".repeat(400_000);
    for (reply, fault) in [
        ("SSH-2.0-OpenSSH\r\n".to_owned(), "not well-formed"),
        (format!("HTTP/1.1 200 \r\nA: {filler}"), "not well-formed"),
        (format!("HTTP/1.1 200 \r\n\r\n{filler}"), "longer than"),
        (OK.replace(": 2", ": 3"), "lost"),
        (OK.replace("200", "503"), "503"),
        (refusal(&["Negotiate !"]), "not base64"),
        (refusal(&["Negotiate AAAA"]), "NTLM challenge"),
    ] {
        let transport = Server::new(&[&[reply]]).over_http(WinRmAuth::Ntlm);
        let error = format!("{:#}", post(&transport).await.unwrap_err());
        assert!(error.contains(fault), "{fault}: {error}");
        assert!(error.contains(transport.url()), "{error}");
    }
}

#[tokio::test]
async fn the_headers_of_a_reply_have_a_limit() {
    let post_with = async |length: usize| {
        let reply = OK.replacen("\r\n", &format!("\r\nA: {}\r\n", "x".repeat(length)), 1);
        post(&Server::new(&[&[reply]]).over_http(WinRmAuth::Basic)).await
    };
    assert_eq!(post_with(63 << 10).await.unwrap().body, b"ok");
    let error = post_with(64 << 10).await.unwrap_err();
    assert!(format!("{error:#}").contains("too large"), "{error:#}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_exchange_is_an_error(
        which in 0..3usize,
        changes in prop::collection::vec(any::<(usize, u8)>(), 0..4),
        end in 1..400usize,
    ) {
        let sealed = "HTTP/1.1 200 \r\nContent-Type: multipart/encrypted\r\n\r\nLength=2\r\n\
            application/octet-stream\r\n\x10\0\0\0sixteen bytes...ok--Encrypted Boundary--\r\n";
        let mut replies = [challenge().into_bytes(), OK.into(), sealed.into()];
        let length = replies[which].len();
        for (place, byte) in changes {
            replies[which][place % length] = byte;
        }
        replies[which].truncate(end);
        let transport = Server::new(&[&replies]).over_http(WinRmAuth::Ntlm);
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        prop_assert!(runtime.block_on(post(&transport)).is_err());
    }
}

fn self_signed() -> (rcgen::Certificate, KeyPair) {
    let key = KeyPair::generate().unwrap();
    (CertificateParams::default().self_signed(&key).unwrap(), key)
}

/// Whether a server is trusted. One that is not must have heard nothing.
async fn trusts(trust: &ServerTrust, (certificate, key): &(rcgen::Certificate, KeyPair)) -> bool {
    let server = Server::new(&[&[OK]]).showing(certificate, key);
    let Err(error) = post(&server.over_https(trust)).await else {
        return true;
    };
    assert_eq!(error.kind(), ErrorKind::HostKey, "{error:#}");
    assert!(server.heard().is_empty());
    false
}

#[tokio::test]
async fn a_thumbprint_trusts_only_the_holder_of_its_certificate() {
    let (guest, other) = (self_signed(), self_signed());
    let copied = (guest.0.clone(), KeyPair::generate().unwrap());
    for hash in [Thumbprint::sha1, Thumbprint::sha256] {
        let trust = ServerTrust::thumbprint(hash(guest.0.der()));
        assert!(trusts(&trust, &guest).await);
        assert!(!trusts(&trust, &other).await);
        assert!(!trusts(&trust, &copied).await);
    }
    assert!(trusts(&ServerTrust::unchecked(), &other).await);
}

#[tokio::test]
async fn an_authority_vouches_for_the_right_name_and_time() {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let issue = |name: &str, until| {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.not_after = rcgen::date_time_ymd(until, 1, 1);
        let key = KeyPair::generate().unwrap();
        (params.signed_by(&key, &issuer).unwrap(), key)
    };
    let listed = self_signed();
    let pem = format!("\u{feff}{}{}", issuer.pem(), listed.0.pem());
    let trust = ServerTrust::authority(pem.replace('\n', "\r\n")).unwrap();
    assert!(trusts(&trust, &issue("guest", 3000)).await);
    assert!(trusts(&trust, &listed).await);
    for stranger in [issue("other", 3000), issue("guest", 2000), self_signed()] {
        assert!(!trusts(&trust, &stranger).await);
    }
    for broken in ["", "text", &pem[..100], &pem.replacen("MII", "AAA", 1)] {
        let error = ServerTrust::authority(broken).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    }
}

#[tokio::test]
async fn first_use_pins_at_the_first_login_that_succeeds() {
    let (booting, guest) = (self_signed(), self_signed());
    let trust = ServerTrust::trust_on_first_use();
    let server = Server::new(&[&[refusal(&["Basic"])]]).showing(&booting.0, &booting.1);
    post(&server.over_https(&trust)).await.unwrap_err();
    assert!(trusts(&trust, &guest).await);
    assert!(!trusts(&trust, &booting).await);
    assert!(trusts(&trust, &guest).await);
}

#[tokio::test]
async fn a_check_is_asked_once_for_each_certificate() {
    let (guest, other) = (self_signed(), self_signed());
    let thumbprints = [&guest, &other].map(|(shown, _)| Thumbprint::sha1(shown.der()));
    let asked = Arc::new(Mutex::new(Vec::new()));
    let (log, good) = (asked.clone(), thumbprints[0].clone());
    let trust = ServerTrust::verify_with(move |shown| {
        let verdict = (shown == good).then_some(());
        log.lock().unwrap().push(shown);
        std::future::ready(verdict.ok_or_else(|| Error::new(ErrorKind::HostKey, "unknown")))
    });
    let server = Server::new(&[&[OK], &[OK], &[OK]]).showing(&guest.0, &guest.1);
    let transport = server.over_https(&trust);
    post(&transport).await.unwrap();
    post(&transport).await.unwrap();
    server.showing(&other.0, &other.1);
    assert_eq!(post(&transport).await.unwrap_err().message(), "unknown");
    assert_eq!(*asked.lock().unwrap(), thumbprints);
}
