//! What a template's data sources read.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use gcloud_sdk::google::cloud::secretmanager::v1::AccessSecretVersionRequest;
use gcloud_sdk::google::cloud::secretmanager::v1::secret_manager_service_client::SecretManagerServiceClient;
use gcp_types::internal::{Call, read_answer, start_request, unanswered};
use gcp_types::{Cloud, Error, ErrorKind, ProjectId, Result, Service};
use reqwest::Method;
use serde_json::Value;

use super::Compute;
use super::grpc::{Channel, answer, routed};
use super::lookups::word;

#[derive(Debug)]
pub(crate) struct ListedImage {
    pub(crate) id: String,
    pub(crate) name: String,
    /// In RFC 3339, with any offset.
    pub(crate) created: String,
    pub(crate) labels: BTreeMap<String, String>,
}

/// The images that match `filter`, are ready and are not deprecated.
pub(crate) async fn current_images(
    cloud: &Cloud,
    project: &ProjectId,
    filter: &str,
) -> Result<Vec<ListedImage>> {
    let mut current = Vec::new();
    for image in Compute::new(cloud).images_matching(project, filter).await? {
        let deprecation = word(image.deprecated.and_then(|status| status.state));
        if word(image.status) == "READY" && matches!(deprecation.as_str(), "" | "ACTIVE") {
            current.push(ListedImage {
                id: word(image.id),
                name: word(image.name),
                created: word(image.creation_timestamp),
                labels: image.labels.into_iter().collect(),
            });
        }
    }
    Ok(current)
}

/// The payload of the secret version at the path `name`, checked against its CRC32C.
pub(crate) async fn secret(cloud: &Cloud, name: &str) -> Result<Vec<u8>> {
    let action = format!("reading {name}");
    let access = || async move {
        let mut client =
            SecretManagerServiceClient::new(Channel::new(cloud, Service::SecretManager));
        let request = routed(
            "name",
            name,
            AccessSecretVersionRequest { name: name.into() },
        );
        answer(client.access_secret_version(request).await)
    };
    let payload = Call::new(cloud, &action).send(access).await?.payload;
    let payload = payload.ok_or_else(|| Error::new(ErrorKind::Other, "the answer has no payload"));
    let intact = payload.and_then(|payload| {
        verified(
            payload.data.as_sensitive_bytes().to_vec(),
            payload.data_crc32c,
        )
    });
    intact.map_err(|error| error.context(action))
}

fn verified(data: Vec<u8>, checksum: Option<i64>) -> Result<Vec<u8>> {
    match checksum {
        Some(expected) if expected != i64::from(crc32c::crc32c(&data)) => Err(Error::new(
            ErrorKind::Other,
            "the payload does not match its checksum",
        )),
        _ => Ok(data),
    }
}

/// The parameter version at the path `name`, with the secrets that it refers to filled in.
pub(crate) async fn parameter(cloud: &Cloud, location: &str, name: &str) -> Result<Vec<u8>> {
    let service = Service::ParameterManager;
    let endpoint = &regional(cloud.endpoint(service), location, cloud.universe_domain());
    let (path, action) = (&format!("/v1/{name}:render"), format!("reading {name}"));
    let render = || async move {
        let request = start_request(cloud, service, endpoint, Method::GET, path).await?;
        read_answer(request.send().await.map_err(unanswered)?).await
    };
    let rendered: Value = Call::new(cloud, &action).send(render).await?;
    let payload = rendered["renderedPayload"].as_str().unwrap_or_default();
    let malformed = |_| Error::new(ErrorKind::Other, "the payload is not base64").context(action);
    BASE64_STANDARD.decode(payload).map_err(malformed)
}

/// Each region has a host of its own. An endpoint that the caller chose serves them all.
fn regional(endpoint: String, location: &str, domain: &str) -> String {
    match location != "global" && endpoint == format!("https://parametermanager.{domain}") {
        true => format!("https://parametermanager.{location}.rep.{domain}"),
        false => endpoint,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payload_must_match_its_checksum() {
        // CRC32C's published check value.
        assert!(verified(b"123456789".to_vec(), Some(0xE306_9283)).is_ok());
        assert!(verified(b"123456780".to_vec(), Some(0xE306_9283)).is_err());
    }

    #[test]
    fn only_the_usual_endpoint_gives_way_to_a_regions_own() {
        let usual = "https://parametermanager.googleapis.com";
        let of = |endpoint: &str, location| regional(endpoint.into(), location, "googleapis.com");
        assert_eq!(of(usual, "global"), usual);
        assert_eq!(
            of(usual, "us-east1"),
            "https://parametermanager.us-east1.rep.googleapis.com"
        );
        assert_eq!(of("http://127.0.0.1:1", "us-east1"), "http://127.0.0.1:1");
    }
}
