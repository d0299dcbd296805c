//! Requests to Compute Engine's REST API, and its lists.

use std::collections::HashSet;

use google_cloud_gax::error::Error as ClientError;
use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::call::Call;
use super::pacer::Lane;
use super::rest::{answer_to, start, with_json};
use super::{Cloud, Service};
use crate::{Error, ErrorKind, Result};

/// That of Google's models. Under it an aggregated list survives a zone that does not answer.
const API_VERSION: &str = "2026-09-01";

/// One request, which can be sent more than once.
#[derive(Debug)]
#[must_use]
pub struct ComputeRequest {
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    body: Option<Value>,
}

/// One answer to a request for a list.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Page<Items> {
    /// A list, or in an aggregated list a map of them.
    #[serde(alias = "managedInstances")]
    pub items: Items,
    /// The zones and regions that did not answer.
    pub unreachables: Vec<String>,
    next_page_token: Option<String>,
}

impl ComputeRequest {
    /// `path` starts with `projects/`, and must already be escaped.
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        Self {
            method,
            path: path.into(),
            query: Vec::new(),
            body: None,
        }
    }

    /// The same with `GET`.
    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    /// Adds a parameter, and escapes it.
    pub fn query(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    /// Sets the JSON to send, if any.
    pub fn body(mut self, body: impl Into<Option<Value>>) -> Self {
        self.body = body.into();
        self
    }

    /// One try, for a [`Call`].
    pub async fn send<T: DeserializeOwned>(&self, cloud: &Cloud) -> Result<T, ClientError> {
        let _turn = match (&self.method, cloud.0.lane) {
            (&Method::GET, Lane::Work) => cloud.0.clients.turn_to_read().await,
            _ => None,
        };
        let path = format!("/compute/v1/{}", self.path);
        let request = start(cloud, Service::Compute, self.method.clone(), &path).await?;
        let request = request
            .query(&[("$apiVersion", API_VERSION)])
            .query(&self.query);
        answer_to(with_json(request, &self.method, self.body.as_ref())).await
    }

    /// Tries under the cloud's retry policy. `action` starts the error's message.
    pub async fn call<T: DeserializeOwned>(&self, cloud: &Cloud, action: &str) -> Result<T> {
        Call::new(cloud, action).send(|| self.send(cloud)).await
    }

    /// Calls for every page of a list.
    pub async fn pages<Items: DeserializeOwned + Default>(
        mut self,
        cloud: &Cloud,
        action: &str,
    ) -> Result<Vec<Page<Items>>> {
        let (mut pages, mut tokens) = (Vec::new(), HashSet::new());
        let parameters = self.query.len();
        loop {
            let mut page: Page<Items> = self.call(cloud, action).await?;
            let token = page.next_page_token.take().unwrap_or_default();
            pages.push(page);
            if token.is_empty() {
                return Ok(pages);
            }
            self.query.truncate(parameters);
            self = self.query("pageToken", &token);
            if !tokens.insert(token) {
                let error = Error::new(ErrorKind::Other, "the pages go in a circle");
                return Err(error.context(action));
            }
        }
    }

    /// The items of all pages.
    pub async fn list<T: DeserializeOwned>(self, cloud: &Cloud, action: &str) -> Result<Vec<T>> {
        let pages = self.pages::<Vec<T>>(cloud, action).await?;
        Ok(pages.into_iter().flat_map(|page| page.items).collect())
    }
}

/// Turns "not found" into `None`.
pub fn if_found<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        answer => answer.map(Some),
    }
}
