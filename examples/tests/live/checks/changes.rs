//! How Compute Engine takes changes, and how it refuses them.

use reqwest::Method;
use serde_json::{Map, Value, json};

use crate::failure::{
    Checked, Failure, expect, expect_invalid, expect_refusal, expect_valid, need,
};
use crate::lab::Lab;
use crate::rest::text;

pub(super) async fn request_id(lab: &Lab) -> Checked {
    let rest = &lab.rest;
    let insert = lab.zonal(&format!("disks?requestId={}", uuid::Uuid::new_v4()));
    let body = json!({"name": lab.name("repeated"), "sizeGb": "10"});
    let first = rest.post(&insert, &body).await?;
    let repeat = async |when: &str| match rest.post(&insert, &body).await {
        Ok(again) => expect(
            again["name"] == first["name"],
            format!("a new operation {when}"),
        ),
        Err(Failure::Refused(refusal)) if refusal.status == 409 => expect(false, refusal),
        Err(other) => Err(other),
    };
    repeat("at once").await?;
    rest.finish(&first).await?;
    repeat("after the first had ended").await?;
    rest.delete(text(&first["targetLink"])).await?;
    rest.pause(60).await?;
    repeat("after the disk had been deleted").await
}

pub(super) async fn taken_name(lab: &Lab) -> Checked {
    lab.disk("taken", 10).await?;
    let again = lab.disk("taken", 10).await.map(Value::from);
    expect_refusal(again, |refusal| refusal.status == 409)
}

pub(super) async fn error_codes(lab: &Lab) -> Checked {
    let rest = &lab.rest;
    let missing = lab.zonal(&format!("disks/{}", lab.name("missing")));
    expect_refusal(rest.get(&missing).await, |it| it.is(404, "notFound"))?;

    let path = lab.vm("errors", |_| ()).await?["targetLink"].take();
    let vm = rest.get(text(&path)).await?;
    let attached = text(&vm["disks"][0]["source"]);
    let deleted = rest.send(Method::DELETE, attached, &Value::Null).await;
    expect_refusal(deleted, |it| it.is(400, "resourceInUseByAnotherResource"))?;

    let set_metadata = format!("{}/setMetadata", text(&path));
    rest.create(&set_metadata, &new_metadata(&vm)).await?;
    let stale = rest.create(&set_metadata, &new_metadata(&vm)).await;
    expect_refusal(stale, |it| {
        it.is(412, "conditionNotMet") || it.is(412, "CONDITION_NOT_MET")
    })
}

pub(super) async fn label_count(lab: &Lab) -> Checked {
    let disk = async |count: u32| {
        let labels: Map<_, _> = (0..count)
            .map(|n| (format!("key{n}"), json!("x")))
            .collect();
        let body =
            json!({"name": lab.name(&format!("l{count}")), "sizeGb": "10", "labels": labels});
        lab.rest.create(&lab.zonal("disks"), &body).await
    };
    expect_valid(disk(64).await)?;
    expect_invalid(disk(65).await, "label")
}

pub(super) async fn stop_during_set_metadata(lab: &Lab) -> Checked {
    let rest = &lab.rest;
    let path = lab.vm("overlap", |_| ()).await?["targetLink"].take();
    let (path, vm) = (text(&path), rest.get(text(&path)).await?);
    let first = rest
        .post(&format!("{path}/setMetadata"), &new_metadata(&vm))
        .await?;
    let stop = rest.post(&format!("{path}/stop"), &Value::Null).await;
    let has_overlapped = rest.refresh(&first).await?["status"] != "DONE";
    match stop {
        Ok(stop) => drop(expect_valid(rest.finish(&stop).await)?),
        refused => return expect_refusal(refused, |it| it.has_code("resourceNotReady")),
    }
    need(has_overlapped, "setMetadata ended too soon: try again")
}

fn new_metadata(vm: &Value) -> Value {
    let item = json!({"key": "note", "value": uuid::Uuid::new_v4().to_string()});
    json!({"fingerprint": vm["metadata"]["fingerprint"], "items": [item]})
}
