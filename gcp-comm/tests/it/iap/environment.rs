//! Proxies and TLS, which the environment sets. Each case runs this test again in a child process
//! that has no `PATH`, and so no gcloud.

use gcp_comm::Credentials;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::*;

const PEM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/iap/loopback.pem");
const CHILD_ENDPOINT: &str = "GCP_COMM_TEST_RELAY";

fn tls() -> TlsAcceptor {
    let certificate = CertificateDer::from_pem_file(PEM).unwrap();
    let key = PrivateKeyDer::from_pem_file(PEM).unwrap();
    let mut config =
        ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap();
    // Like Google, it would rather speak HTTP/2, which has no upgrades.
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    TlsAcceptor::from(Arc::new(config))
}

/// Puts TLS in front of the emulator for one client, who may first treat it as a proxy.
/// Returns the request line, if there was one.
async fn serve_one(front: &TcpListener, emulator: &Emulator) -> Option<String> {
    let mut client = BufReader::new(front.accept().await.unwrap().0);
    let mut request = String::new();
    if client.fill_buf().await.unwrap().starts_with(b"C") {
        while !request.ends_with("\r\n\r\n") {
            assert_ne!(client.read_line(&mut request).await.unwrap(), 0);
        }
        assert!(!request.contains("secret-token"));
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
    }
    let mut client = tls().accept(client).await.unwrap();
    assert_ne!(client.get_ref().1.alpn_protocol(), Some(&b"h2"[..]));
    let address = emulator.endpoint().trim_start_matches("http://");
    let mut relay = TcpStream::connect(address).await.unwrap();
    tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut relay).await });
    request.lines().next().map(String::from)
}

#[tokio::test]
async fn the_tunnel_speaks_tls_through_https_proxy_unless_no_proxy_says_otherwise() {
    if let Ok(endpoint) = std::env::var(CHILD_ENDPOINT) {
        let cloud = Cloud::builder().credentials(Credentials::access_token("secret-token"));
        return hear_the_ssh_server(&cloud.endpoint(endpoint).build().await.unwrap()).await;
    }
    let site = Site::start().await;
    let front = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = front.local_addr().unwrap();
    let test = std::thread::current().name().unwrap().to_owned();

    let through_the_proxy = format!("CONNECT {address} HTTP/1.1");
    for (no_proxy, expected) in [
        ("example.com", Some(through_the_proxy)),
        ("127.0.0.1", None),
    ] {
        let mut child = tokio::process::Command::new(std::env::current_exe().unwrap());
        child
            .args(["--exact", &test])
            .env_clear()
            .env(CHILD_ENDPOINT, format!("https://{address}"))
            .env("HTTPS_PROXY", format!("http://{address}"))
            .env("NO_PROXY", no_proxy)
            .env("SSL_CERT_FILE", PEM);
        let serve = tokio::time::timeout(LONG, serve_one(&front, &site.emulator));
        let (output, request) = tokio::join!(child.output(), serve);

        let report = String::from_utf8(output.unwrap().stdout).unwrap();
        assert!(report.contains("1 passed"), "{report}");
        assert_eq!(request.unwrap(), expected);
    }
}
