//! Whether a Cloud KMS key can encrypt.

use gcloud_sdk::google::cloud::kms::v1::crypto_key::CryptoKeyPurpose;
use gcloud_sdk::google::cloud::kms::v1::crypto_key_version::CryptoKeyVersionState;
use gcloud_sdk::google::cloud::kms::v1::key_management_service_client::KeyManagementServiceClient;
use gcloud_sdk::google::cloud::kms::v1::{
    CryptoKey, CryptoKeyVersion, GetCryptoKeyRequest, GetCryptoKeyVersionRequest,
};
use gcp_types::internal::Call;
use gcp_types::{Cloud, KmsKeyName, Result, Service};

use super::grpc::{Channel, answer, routed};
use super::if_found;

/// Why `key` cannot encrypt a disk or an image, as a sentence that names it.
pub(crate) async fn key_problem(cloud: &Cloud, key: &KmsKeyName) -> Result<Option<String>> {
    let name = key.as_str();
    let call = Call::new(cloud, format!("reading KMS key {name}"));
    let client = || KeyManagementServiceClient::new(Channel::new(cloud, Service::Kms));
    let looked_up = if name.split('/').nth(8) == Some("cryptoKeyVersions") {
        let version = call.send(|| async move {
            let request = GetCryptoKeyVersionRequest { name: name.into() };
            let request = routed("name", name, request);
            answer(client().get_crypto_key_version(request).await)
        });
        let version = version.await;
        version.map(|version| bad_state(&version).map(|state| format!("is {state}")))
    } else {
        let key = call.send(|| async move {
            let request = routed("name", name, GetCryptoKeyRequest { name: name.into() });
            answer(client().get_crypto_key(request).await)
        });
        key.await.map(|key| flaw(&key))
    };
    let flaw = if_found(looked_up)?.unwrap_or_else(|| Some("does not exist".to_owned()));
    Ok(flaw.map(|flaw| format!("KMS key {name} {flaw}")))
}

fn flaw(key: &CryptoKey) -> Option<String> {
    if key.purpose() != CryptoKeyPurpose::EncryptDecrypt {
        let purpose = key.purpose().as_str_name();
        return Some(format!("is for {purpose}, not ENCRYPT_DECRYPT"));
    }
    let Some(primary) = &key.primary else {
        return Some("has no primary version".to_owned());
    };
    bad_state(primary).map(|state| format!("has a primary version that is {state}"))
}

fn bad_state(version: &CryptoKeyVersion) -> Option<&'static str> {
    let state = version.state();
    (state != CryptoKeyVersionState::Enabled).then(|| state.as_str_name())
}

#[cfg(test)]
mod tests {
    use gcp_emulator::{Emulator, Fault, Guest};
    use gcp_types::{Credentials, ErrorKind};
    use wiremock::matchers::any;
    use wiremock::{Mock, MockServer, ResponseTemplate};

    use super::*;

    const KEYS: &str = "projects/demo-project/locations/us-central1/keyRings/ring/cryptoKeys";

    #[tokio::test]
    async fn only_an_enabled_symmetric_key_can_encrypt() {
        let emulator = Emulator::builder().guest(Guest::Recorder).start();
        let emulator = emulator.await.unwrap();
        let name = |key: &str| format!("{KEYS}/{key}");
        let problem = async |key| key_problem(&emulator.cloud(), &name(key).parse().unwrap()).await;
        emulator.add_kms_key(&name("mac"), "MAC").unwrap();
        for (key, state) in [("off", "DISABLED"), ("on/cryptoKeyVersions/2", "DESTROYED")] {
            emulator.set_kms_key_state(&name(key), state).unwrap();
        }

        for (key, flaw) in [
            ("on", None),
            ("on/cryptoKeyVersions/1", None),
            ("on/cryptoKeyVersions/2", Some("is DESTROYED")),
            ("on/cryptoKeyVersions/3", Some("does not exist")),
            ("off", Some("has a primary version that is DISABLED")),
            ("mac", Some("is for MAC, not ENCRYPT_DECRYPT")),
            ("other", Some("does not exist")),
        ] {
            let expected = flaw.map(|flaw| format!("KMS key {KEYS}/{key} {flaw}"));
            assert_eq!(problem(key).await.unwrap(), expected);
        }

        let fault = Fault::refuse("cloudkms.cryptoKeys.get", 403, "forbidden");
        emulator.inject(fault.message("Nö: 100%")).unwrap();
        let error = problem("on").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Permission);
        assert_eq!(
            error.message(),
            format!("reading KMS key {KEYS}/on: Nö: 100% (403 PERMISSION_DENIED)")
        );
    }

    #[tokio::test]
    async fn a_grpc_message_past_the_limit_fails_the_call() {
        let length: u32 = (4 << 20) + 1;
        let frame = [&[0][..], &length.to_be_bytes(), &vec![0; length as usize]].concat();
        let answer = ResponseTemplate::new(200).set_body_raw(frame, "application/grpc");
        let server = MockServer::start().await;
        Mock::given(any()).respond_with(answer).mount(&server).await;
        let cloud = Cloud::builder()
            .endpoint(server.uri())
            .credentials(Credentials::access_token("token"));
        let cloud = cloud.build().await.unwrap();

        let key = format!("{KEYS}/on").parse().unwrap();
        let error = key_problem(&cloud, &key).await.unwrap_err();
        assert!(error.message().contains("the limit is: 4194304"), "{error}");
    }
}
