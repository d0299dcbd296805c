//! GKE, over plain HTTP.

mod clusters;
mod interop;
mod nodes;
mod operations;
mod pools;
mod strictness;
mod versions;

use gcp_emulator::Emulator;
use reqwest::Method;
use serde_json::{Value, json};

use crate::api::{Answer, Api};

const LOCATION: &str = "projects/demo-project/locations/us-central1-a";
const CLUSTER: &str = "projects/demo-project/locations/us-central1-a/clusters/demo";
const POOLS: &str = "projects/demo-project/locations/us-central1-a/clusters/demo/nodePools";
const POOL: &str = "projects/demo-project/locations/us-central1-a/clusters/demo/nodePools/web";

struct Gke {
    emulator: Emulator,
    api: Api,
}

impl Gke {
    async fn start() -> Self {
        Self::on(Emulator::start().await.unwrap())
    }

    fn on(emulator: Emulator) -> Self {
        let api = Api::new(&emulator, "/v1/");
        Self { emulator, api }
    }

    /// An emulator whose pool `web` is seeded from `pool`.
    async fn with_pool(pool: Value) -> Self {
        let gke = Self::start().await;
        gke.emulator.put_node_pool(POOL, pool).unwrap();
        gke
    }

    /// Asks for a pool, which is named `web` unless it has a name.
    async fn create(&self, mut pool: Value) -> Answer {
        pool.as_object_mut()
            .unwrap()
            .entry("name")
            .or_insert("web".into());
        self.api.post(POOLS, json!({"nodePool": pool})).await
    }

    async fn update(&self, request: Value) -> Answer {
        self.api
            .try_send(Method::PUT, POOL, Some(request))
            .await
            .unwrap()
    }

    async fn call(&self, verb: &str, request: Value) -> Answer {
        self.api.post(&format!("{POOL}:{verb}"), request).await
    }

    async fn pool(&self) -> Value {
        self.api.get(POOL).await.ok()
    }

    async fn cancel(&self, operation: &Value) -> Answer {
        self.api
            .post(&format!("{}:cancel", operation_path(operation)), json!({}))
            .await
    }

    async fn wait(&self, operation: &Value) -> Value {
        for _ in 0..5000 {
            let polled = self.api.get(&operation_path(operation)).await.ok();
            if polled["status"] == "DONE" {
                return polled;
            }
        }
        panic!("{operation:#} never ended");
    }

    /// Waits for the operation that `answer` started to succeed, and reads the pool.
    async fn pool_after(&self, answer: Answer) -> Value {
        let operation = self.wait(&answer.ok()).await;
        assert_eq!(operation["error"], Value::Null);
        self.pool().await
    }

    /// The `targetSize` of each of the pool's groups, read from Compute.
    async fn sizes(&self, pool: &Value) -> Vec<u64> {
        let mut sizes = Vec::new();
        for url in pool["instanceGroupUrls"].as_array().unwrap() {
            sizes.push(self.group(url).await.ok()["targetSize"].as_u64().unwrap());
        }
        sizes
    }

    async fn group(&self, url: &Value) -> Answer {
        let path = url
            .as_str()
            .unwrap()
            .strip_prefix("https://www.googleapis.com")
            .unwrap();
        Api::new(&self.emulator, "").get(path).await
    }
}

fn operation_path(operation: &Value) -> String {
    let [location, name] = ["zone", "name"].map(|key| operation[key].as_str().unwrap());
    format!("projects/demo-project/locations/{location}/operations/{name}")
}
