//! TLS to a server whose certificate is judged after the handshake, where a check can wait.

use std::io;
use std::sync::Arc;

use aws_lc_rs::digest::{self, Algorithm};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{self, ClientConfig, DigitallySignedStruct, SignatureScheme};
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::{Decode, Reader, SliceReader};
use x509_cert::spki::AlgorithmIdentifierRef;

use super::trust::Chain;
use crate::{Duplex, Error, ErrorKind, Result};

/// Shakes hands. Nothing may be sent on the stream until the chain has been judged.
pub(super) async fn handshake(
    stream: Box<dyn Duplex>,
    host: &str,
) -> Result<(Box<dyn Duplex>, Chain)> {
    let provider = crypto::aws_lc_rs::default_provider();
    let verifier = KeyHolder(provider.signature_verification_algorithms);
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(|cause| explain(io::Error::other(cause)))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.resumption = Resumption::disabled();
    // A host that TLS cannot name is treated like an address, for which no name is sent.
    let nameless = ServerName::from(std::net::IpAddr::from([0; 4]));
    let name = ServerName::try_from(host.to_owned()).unwrap_or(nameless);

    let connector = TlsConnector::from(Arc::new(config));
    let stream = connector.connect(name, stream).await.map_err(explain)?;
    let shown = stream.get_ref().1.peer_certificates();
    let Some((leaf, issuers)) = shown.and_then(<[_]>::split_first) else {
        let message = "the server showed no certificate";
        return Err(Error::new(ErrorKind::HostKey, message));
    };
    let chain = Chain {
        leaf: leaf.clone(),
        issuers: issuers.to_vec(),
    };
    Ok((Box::new(stream), chain))
}

fn explain(cause: io::Error) -> Error {
    let failed = |kind| Error::new(kind, "the TLS handshake failed");
    let error = match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(_)) => failed(ErrorKind::HostKey),
        Some(rustls::Error::InvalidMessage(_) | rustls::Error::PeerIncompatible(_)) => {
            failed(ErrorKind::Unsupported)
                .with_advice("check that this port speaks HTTPS, with TLS 1.2 or 1.3")
        }
        // Windows drops the connection while its listener has no certificate yet.
        _ => failed(ErrorKind::Unavailable),
    };
    error.with_source(cause)
}

/// RFC 5929's `tls-server-end-point`: the certificate, hashed as its own signature hashes, but
/// with no less than SHA-256.
pub(super) fn end_point(certificate: &[u8]) -> Vec<u8> {
    let algorithm = signature_hash(certificate).unwrap_or(&digest::SHA256);
    digest::digest(algorithm, certificate).as_ref().to_vec()
}

fn signature_hash(certificate: &[u8]) -> Option<&'static Algorithm> {
    const RSA_PSS: &str = "1.2.840.113549.1.1.10";
    // Only the outer layer is read: self-signed certificates often break the rules within.
    let parts = Vec::<AnyRef<'_>>::from_der(certificate).ok()?;
    let mut algorithm: AlgorithmIdentifierRef<'_> = parts.get(1)?.decode_as().ok()?;
    if algorithm.oid.to_string() == RSA_PSS {
        let mut parameters = SliceReader::new(algorithm.parameters?.value()).ok()?;
        let hash: AnyRef<'_> = parameters.decode().ok()?;
        algorithm = AlgorithmIdentifierRef::from_der(hash.value()).ok()?;
    }
    // Each hash with RSA, with ECDSA, and by itself.
    match algorithm.oid.to_string().as_str() {
        "1.2.840.113549.1.1.12" | "1.2.840.10045.4.3.3" | "2.16.840.1.101.3.4.2.2" => {
            Some(&digest::SHA384)
        }
        "1.2.840.113549.1.1.13" | "1.2.840.10045.4.3.4" | "2.16.840.1.101.3.4.2.3" => {
            Some(&digest::SHA512)
        }
        _ => None,
    }
}

/// Checks only that the server holds the key of the certificate that it shows.
#[derive(Debug)]
struct KeyHolder(WebPkiSupportedAlgorithms);

type Verdict<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for KeyHolder {
    fn verify_server_cert(
        &self,
        _leaf: &CertificateDer<'_>,
        _issuers: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, KeyPair};

    use super::*;

    #[test]
    fn the_end_point_is_hashed_as_the_certificate_is_signed() {
        for (signature, hash) in [
            (&rcgen::PKCS_ECDSA_P256_SHA256, &digest::SHA256),
            (&rcgen::PKCS_ECDSA_P384_SHA384, &digest::SHA384),
            (&rcgen::PKCS_RSA_SHA512, &digest::SHA512),
        ] {
            let key = KeyPair::generate_for(signature).unwrap();
            let certificate = CertificateParams::default().self_signed(&key).unwrap();
            let der = certificate.der();
            assert_eq!(end_point(der), digest::digest(hash, der).as_ref());
        }
    }

    #[test]
    fn a_pss_signature_names_its_hash_in_its_parameters() {
        let certificate = b"\x30\x24\x30\x00\x30\x1e\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x0a\
            \x30\x11\xa0\x0f\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x02\x05\x00\x03\x00";
        assert_eq!(signature_hash(certificate), Some(&digest::SHA384));
    }
}
