//! TLS in front of the emulator, since gcloud insists on `wss://`.
//!
//! It is native code, so that it takes little of the cores that the tunnels run on.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::Result;
use crate::harness::sh;

/// The authority that clients must trust. gcloud wants an absolute path.
pub(super) const CA_FILE: &str = "/run/bench/ca.pem";
const BUFFER: usize = 256 << 10;

pub(super) async fn start(plain: SocketAddr) -> Result<SocketAddr> {
    let acceptor = acceptor().await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(forward(client, acceptor.clone(), plain));
        }
    });
    Ok(address)
}

async fn acceptor() -> Result<TlsAcceptor> {
    let new = "openssl req -x509 -config /dev/null -nodes -newkey ec \
               -pkeyopt ec_paramgen_curve:P-256 -addext subjectKeyIdentifier=hash";
    sh(&format!(
        "{new} -subj /CN=authority -keyout ca.key -out {CA_FILE} \
             -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
         {new} -subj /CN=relay -keyout relay.key -out relay.pem -CA {CA_FILE} -CAkey ca.key \
             -addext authorityKeyIdentifier=keyid -addext subjectAltName=IP:127.0.0.1"
    ))
    .await?;
    let config = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(
            vec![CertificateDer::from_pem_file("relay.pem")?],
            PrivateKeyDer::from_pem_file("relay.key")?,
        )?;
    Ok(Arc::new(config).into())
}

async fn forward(client: TcpStream, acceptor: TlsAcceptor, plain: SocketAddr) -> Result<()> {
    let mut server = TcpStream::connect(plain).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let client = tokio::io::BufReader::with_capacity(BUFFER, client);
    let mut client = acceptor.accept(client).await?;
    tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER, BUFFER).await?;
    Ok(())
}
