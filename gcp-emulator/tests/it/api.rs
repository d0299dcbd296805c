//! A plain HTTP client, so that the emulator is not tested through the libraries that it judges.

use gcp_emulator::Emulator;
use reqwest::Method;
use serde_json::Value;

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) json: Value,
}

impl Answer {
    /// The body of an answer that must be a success.
    #[track_caller]
    pub(crate) fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{:#}", self.json);
        self.json
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, status: u16, reason: &str, message_part: &str) {
        let error = &self.json["error"];
        assert_eq!(self.status, status, "{:#}", self.json);
        assert_eq!(error["code"], status);
        assert_eq!(error["errors"][0]["reason"], reason, "{error:#}");
        assert!(
            error["message"].as_str().unwrap().contains(message_part),
            "{error:#}"
        );
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Api {
    client: reqwest::Client,
    base: String,
}

impl Api {
    /// A client whose paths are relative to `base`, such as `/compute/v1/projects/`.
    pub(crate) fn new(emulator: &Emulator, base: &str) -> Self {
        Self {
            client: http_client(),
            base: format!("{}{base}", emulator.endpoint()),
        }
    }

    pub(crate) async fn try_send(
        &self,
        verb: Method,
        path: &str,
        body: Option<Value>,
    ) -> reqwest::Result<Answer> {
        let mut request = self
            .client
            .request(verb, format!("{}{path}", self.base))
            .bearer_auth("any");
        if let Some(body) = body {
            request = request.json(&body);
        }
        let response = request.send().await?;
        Ok(Answer {
            status: response.status().as_u16(),
            json: response.json().await?,
        })
    }

    pub(crate) async fn get(&self, path: &str) -> Answer {
        self.try_send(Method::GET, path, None).await.unwrap()
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Answer {
        self.try_send(Method::POST, path, Some(body)).await.unwrap()
    }

    pub(crate) async fn delete(&self, path: &str) -> Answer {
        self.try_send(Method::DELETE, path, None).await.unwrap()
    }
}

pub(crate) fn http_client() -> reqwest::Client {
    // Loading the system's roots is slow, and nothing here uses TLS.
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap()
}
