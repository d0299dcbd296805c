//! What a sweep takes, what it leaves, and how it meets trouble.

use std::time::{Duration, SystemTime};

use gce_image::{
    CancelHandle, Cloud, Credentials, ErrorKind, File, Phase, Sweep, SweepReport, SweepStatus,
};
use gcp_comm::{KeyKind, PrivateKey};
use gcp_emulator::{Emulator, Fault};
use insta::assert_snapshot;
use serde_json::{Value, json};
use wiremock::matchers::{path_regex, query_param, query_param_is_missing};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::support::{assert_refuses_another_version, cloud, config, post, recorder, remains, run};

const BUILD: &str = "00000000000000aa";
const ZONE: &str = "zones/us-central1-a";

macro_rules! sweep {
    () => {
        Sweep::builder().project("demo-project")
    };
}

fn with(mut labels: Value, key: &str, value: &str) -> Value {
    labels[key] = value.into();
    labels
}

fn lasting() -> Value {
    json!({"gce-image-build": BUILD, "gce-image-owner": "ci"})
}

fn expired() -> Value {
    with(lasting(), "gce-image-expires", "1700000000")
}

fn live() -> Value {
    with(lasting(), "gce-image-expires", "99999999999")
}

async fn add_disk(emulator: &Emulator, name: &str, labels: Value) {
    let disk = json!({"name": name, "sizeGb": "10", "labels": labels});
    post(emulator, &format!("{ZONE}/disks"), disk).await;
}

/// A VM whose boot disk has its name and labels. Every disk of it has auto-delete.
async fn add_vm(emulator: &Emulator, zone: &str, name: &str, labels: Value, others: &[&str]) {
    let image = "projects/debian-cloud/global/images/family/debian-12";
    let boot = json!({"sourceImage": image, "labels": labels});
    let mut disks = vec![json!({"boot": true, "autoDelete": true, "initializeParams": boot})];
    let attach = |name| json!({"autoDelete": true, "source": format!("{zone}/disks/{name}")});
    disks.extend(others.iter().map(attach));
    let vm = json!({
        "name": name,
        "machineType": format!("{zone}/machineTypes/e2-small"),
        "labels": labels,
        "disks": disks,
        "networkInterfaces": [{}],
    });
    post(emulator, &format!("{zone}/instances"), vm).await;
}

fn add_image(emulator: &Emulator, name: &str, labels: Value) {
    let image = json!({"name": name, "labels": labels});
    emulator.add_image("demo-project", image).unwrap();
}

/// The sorted names of what exists.
fn left(emulator: &Emulator) -> Vec<String> {
    let name = |path: &String| path.rsplit('/').next().unwrap().to_owned();
    let mut names: Vec<_> = remains(emulator).iter().map(name).collect();
    names.sort();
    names
}

fn statuses(report: &SweepReport) -> Vec<String> {
    let all = report.resources().iter();
    all.map(|swept| format!("{:?} {}", swept.status(), swept.resource()))
        .collect()
}

async fn sweep_expired(emulator: &Emulator) -> SweepReport {
    let sweep = sweep!().build().unwrap();
    sweep.delete(&cloud(emulator)).await.unwrap()
}

#[tokio::test]
async fn what_has_expired_goes_from_every_zone_and_region_and_nothing_else_does() {
    let emulator = recorder().await;
    add_vm(&emulator, ZONE, "here", expired(), &[]).await;
    add_vm(&emulator, "zones/europe-west4-b", "there", expired(), &[]).await;
    add_disk(&emulator, "loose", expired()).await;
    let zones = ["a", "b"].map(|zone| format!("projects/demo-project/zones/us-central1-{zone}"));
    let regional =
        json!({"name": "wide", "sizeGb": "200", "labels": expired(), "replicaZones": zones});
    post(&emulator, "regions/us-central1/disks", regional).await;
    add_image(&emulator, "interim", expired());

    add_vm(&emulator, ZONE, "live", live(), &[]).await;
    add_disk(&emulator, "kept", with(expired(), "gce-image-kept", "why")).await;
    add_disk(&emulator, "odd", json!({"gce-image-expires": "1"})).await;
    add_disk(&emulator, "theirs", json!({})).await;
    add_image(&emulator, "published", lasting());

    let report = sweep_expired(&emulator).await;
    assert_snapshot!(statuses(&report).join("\n"), @r"
    Deleted VM there
    Deleted VM here
    Deleted image interim
    Deleted disk wide
    Deleted disk there
    Deleted disk here
    Deleted disk loose
    ");
    assert!(report.is_complete());
    let survivors = ["kept", "live", "live", "odd", "published", "theirs"];
    assert_eq!(left(&emulator), survivors);
    let requests = emulator.requests();
    let mut deletes = requests.iter().filter(|request| request.verb() == "DELETE");
    assert!(deletes.all(|request| request.query("requestId").is_some()));
}

#[tokio::test]
async fn finding_changes_nothing_and_the_report_can_be_stored() {
    let emulator = recorder().await;
    add_disk(&emulator, "loose", expired()).await;
    let (sweep, cloud) = (sweep!().build().unwrap(), cloud(&emulator));
    let finding = tokio::spawn(async move { sweep.find(&cloud).await });
    let report = finding.await.unwrap().unwrap();

    assert_eq!(left(&emulator), ["loose"]);
    assert_snapshot!(report.resources()[0], @"Found disk loose in us-central1-a (owner ci, build 00000000000000aa, expiry 2023-11-14T22:13:20Z)");
    let mut stored = json!(report);
    assert_eq!(report, serde_json::from_value(stored.clone()).unwrap());
    assert_refuses_another_version(&report);
    assert!(stored["resources"][0]["created"].take().is_string());
    let expected = json!({
        "kind": "disk", "project": "demo-project", "location": "us-central1-a", "name": "loose",
        "owner": "ci", "build_id": BUILD, "created": null, "expires": "2023-11-14T22:13:20Z",
        "status": "found", "reason": null,
    });
    assert_eq!(stored["resources"], json!([expected]));
}

#[tokio::test]
async fn an_age_goes_by_creation_time_and_an_owner_narrows_it() {
    let emulator = recorder().await;
    add_disk(&emulator, "expired", expired()).await;
    add_disk(&emulator, "live", live()).await;
    add_disk(&emulator, "other", with(live(), "gce-image-owner", "cd")).await;
    add_image(&emulator, "published", lasting());

    let (cloud, old) = (cloud(&emulator), sweep!().older_than("2h").build().unwrap());
    assert_eq!(old.delete(&cloud).await.unwrap().resources(), []);
    let all = sweep!().owner("ci").older_than("0s").build().unwrap();
    let sweeping = tokio::spawn(async move { all.delete(&cloud).await });
    assert!(sweeping.await.unwrap().unwrap().is_complete());
    assert_eq!(left(&emulator), ["other", "published"]);
}

#[tokio::test]
async fn a_vm_that_a_build_left_is_taken_only_once_it_is_due() {
    let emulator = recorder().await;
    let refusal = Fault::refuse("compute.images.insert", 400, "invalid");
    emulator.inject(refusal).unwrap();
    let config = config!().provision(File::content("a", "/tmp/a"));
    let run = run(&emulator, config.keep_on_error(true).build().unwrap()).await;
    assert_eq!(sweep_expired(&emulator).await.resources(), []);

    let sweep = sweep!().older_than("0s").build().unwrap();
    let report = sweep.delete(&cloud(&emulator)).await.unwrap();
    let builds = report.resources().iter().map(|swept| swept.build_id());
    assert_eq!(builds.collect::<Vec<_>>(), [&run.id; 2]);
    assert_eq!(left(&emulator), [""; 0]);
}

#[tokio::test]
async fn a_builds_id_takes_its_leftovers_at_once_and_nothing_else() {
    let emulator = recorder().await;
    add_disk(&emulator, "expired", expired()).await;
    add_disk(&emulator, "live", live()).await;
    let refusal = Fault::refuse("compute.images.insert", 400, "invalid");
    emulator.inject(refusal).unwrap();
    let run = run(&emulator, config!().keep_on_error(true).build().unwrap()).await;
    assert_eq!(run.error().leftovers().len(), 2);
    assert_eq!(run.error().phase(), Some(Phase::Capture));

    let of_build = || sweep!().build_id(run.error().build_id().unwrap());
    let old = of_build().older_than("1h").build().unwrap();
    assert_eq!(old.find(&cloud(&emulator)).await.unwrap().resources(), []);
    let report = of_build().build().unwrap().delete(&cloud(&emulator)).await;
    assert!(report.unwrap().is_complete());
    assert_eq!(left(&emulator), ["expired", "live"]);

    let problems = sweep!().build_id("").build().unwrap_err();
    assert!(problems.to_string().starts_with("build_id: "), "{problems}");
}

async fn vm_with_disks_that_must_stay() -> Emulator {
    let emulator = recorder().await;
    let another_builds = with(live(), "gce-image-build", "00000000000000bb");
    add_disk(&emulator, "anothers", another_builds).await;
    add_disk(&emulator, "kept", with(lasting(), "gce-image-kept", "why")).await;
    add_disk(&emulator, "theirs", json!({})).await;
    let disks = ["anothers", "kept", "theirs"];
    add_vm(&emulator, ZONE, "vm", expired(), &disks).await;
    emulator
}

#[tokio::test]
async fn auto_delete_takes_no_disk_that_is_kept_or_not_the_builds() {
    let emulator = vm_with_disks_that_must_stay().await;
    assert!(sweep_expired(&emulator).await.is_complete());
    assert_eq!(left(&emulator), ["anothers", "kept", "theirs"]);
}

#[tokio::test]
async fn a_vm_stays_if_such_a_disk_cannot_be_spared() {
    let emulator = vm_with_disks_that_must_stay().await;
    let refusal = Fault::refuse("compute.instances.setDiskAutoDelete", 403, "forbidden");
    emulator.inject(refusal.always()).unwrap();

    let report = sweep_expired(&emulator).await;
    assert_eq!(statuses(&report), ["Failed VM vm", "Failed disk vm"]);
    let reason = report.resources()[0].reason().unwrap();
    assert!(reason.contains("a disk that must stay"), "{reason}");
    assert_eq!(left(&emulator), ["anothers", "kept", "theirs", "vm", "vm"]);
}

#[tokio::test]
async fn a_disk_that_is_relabelled_after_the_listing_is_spared_even_between_tries() {
    for look in [1, 2] {
        let emulator = recorder().await;
        add_disk(&emulator, "saved", expired()).await;
        let busy = Fault::refuse("compute.disks.delete", 400, "resourceNotReady");
        emulator.inject(busy).unwrap();
        let stall = Fault::stall("compute.disks.get").nth(look);
        let stall = emulator.inject(stall).unwrap();
        let relabel = async {
            stall.struck().await;
            let resources = emulator.resources();
            let disk = resources.iter().find(|found| found.name() == "saved");
            let fingerprint = &disk.unwrap().as_json()["labelFingerprint"];
            let labels = with(lasting(), "gce-image-kept", "why");
            let body = json!({"labels": labels, "labelFingerprint": fingerprint});
            post(&emulator, &format!("{ZONE}/disks/saved/setLabels"), body).await;
            stall.lift();
        };
        let (report, ()) = tokio::join!(sweep_expired(&emulator), relabel);

        assert_eq!(statuses(&report), ["Spared disk saved"]);
        assert_eq!(left(&emulator), ["saved"]);
    }
}

#[tokio::test]
async fn passing_faults_are_retried_and_a_lasting_one_stops_nothing_else() {
    let emulator = recorder().await;
    add_vm(&emulator, ZONE, "vm", expired(), &[]).await;
    for name in ["busy", "denied", "failing", "lost", "young"] {
        add_disk(&emulator, name, expired()).await;
    }
    let delete = "compute.disks.delete";
    let in_use = "resourceInUseByAnotherResource";
    for (name, fault) in [
        ("busy", Fault::refuse(delete, 400, in_use).times(3)),
        ("denied", Fault::refuse(delete, 403, "forbidden").always()),
        ("failing", Fault::fail_operation(delete, "INTERNAL_ERROR")),
        ("lost", Fault::lose_reply(delete)),
        ("young", Fault::refuse(delete, 400, "resourceNotReady")),
    ] {
        emulator.inject(fault.path_containing(name)).unwrap();
    }

    let report = sweep_expired(&emulator).await;
    assert_eq!(left(&emulator), ["denied"]);
    let mut undone = statuses(&report);
    undone.retain(|status| !status.starts_with("Deleted"));
    assert_eq!(undone, ["Failed disk denied"]);
    assert!(!report.is_complete());
}

#[tokio::test]
async fn a_disk_on_a_vm_that_stays_is_reported_without_waiting() {
    let emulator = recorder().await;
    add_disk(&emulator, "borrowed", expired()).await;
    add_vm(&emulator, ZONE, "theirs", json!({}), &["borrowed"]).await;

    let report = sweep_expired(&emulator).await;
    assert_eq!(statuses(&report), ["Failed disk borrowed"]);
    let reason = report.resources()[0].reason().unwrap();
    assert!(reason.contains("instances/theirs"), "{reason}");
}

#[tokio::test]
async fn deletes_run_side_by_side_within_a_limit_and_cancelling_still_reports() {
    let emulator = recorder().await;
    for number in 0..20 {
        add_image(&emulator, &format!("interim-{number}"), expired());
    }
    let stall = Fault::stall("compute.images.delete").always();
    let stall = emulator.inject(stall).unwrap();
    let (cancel, cloud) = (CancelHandle::new(), cloud(&emulator));
    let sweep = sweep!().cancelled_by(&cancel).build().unwrap();
    let (report, ()) = tokio::join!(sweep.delete(&cloud), async {
        while stall.strikes() < 16 {
            tokio::task::yield_now().await;
        }
        cancel.cancel();
    });

    let report = report.unwrap();
    let all = report.resources().iter().map(|swept| swept.status());
    assert_eq!(all.collect::<Vec<_>>(), [SweepStatus::Failed; 20]);
    let requests = emulator.requests();
    let is_look = |request: &&gcp_emulator::Request| request.method() == "compute.images.get";
    assert_eq!(requests.iter().filter(is_look).count(), 16);
}

#[tokio::test]
async fn one_list_that_fails_is_a_gap_and_all_of_them_an_error() {
    let emulator = recorder().await;
    add_disk(&emulator, "loose", expired()).await;
    let refusal = Fault::refuse("compute.images.list", 403, "forbidden");
    emulator.inject(refusal).unwrap();
    let report = sweep_expired(&emulator).await;
    assert_eq!(statuses(&report), ["Deleted disk loose"]);
    assert!(report.gaps()[0].starts_with("listing the images of project demo-project"));
    assert!(!report.is_complete());

    let elsewhere = Sweep::builder().project("no-such-project").build().unwrap();
    let error = elsewhere.find(&cloud(&emulator)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn every_page_is_read_and_unreachable_zones_are_reported() {
    let server = MockServer::start().await;
    let answer = |body: Value| ResponseTemplate::new(200).set_body_json(body);
    let disks = |name: &str| {
        let link = format!("https://www.googleapis.com/compute/v1/projects/demo-project/{ZONE}");
        json!({"disks": [{"selfLink": format!("{link}/disks/{name}"), "labels": expired()}]})
    };
    let down = json!({"warning": {"code": "UNREACHABLE"}});
    let first =
        json!({"items": {ZONE: disks("one"), "zones/us-east1-b": down}, "nextPageToken": "2"});
    let last = json!({"items": {ZONE: disks("two")}, "unreachables": ["zones/us-west1-a"]});
    let list = || Mock::given(path_regex("aggregated/disks$"));
    for mock in [
        (list().and(query_param_is_missing("pageToken"))).respond_with(answer(first)),
        (list().and(query_param("pageToken", "2"))).respond_with(answer(last)),
        Mock::given(path_regex("(instances|images)$")).respond_with(answer(json!({}))),
    ] {
        mock.mount(&server).await;
    }
    let cloud = Cloud::builder().endpoint(server.uri().as_str());
    let cloud = cloud.credentials(Credentials::access_token("any"));
    let cloud = cloud.build().await.unwrap();

    let report = sweep!().build().unwrap().find(&cloud).await.unwrap();
    assert_eq!(statuses(&report), ["Found disk one", "Found disk two"]);
    assert_snapshot!(report.gaps().join("\n"), @r"
    the disks of zones/us-east1-b, which is unreachable
    the disks of zones/us-west1-a, which is unreachable
    ");
}

#[tokio::test]
async fn only_the_projects_expired_login_keys_go_and_no_right_to_them_is_a_warning() {
    let emulator = recorder().await;
    let (account, token) = ("ada@example.com", "adas-token");
    emulator.add_token(token, account).unwrap();
    let cloud = Cloud::builder().endpoint(emulator.endpoint());
    let cloud = cloud.credentials(Credentials::access_token(token));
    let cloud = cloud.build().await.unwrap();
    let key = PrivateKey::generate(KeyKind::default()).await.unwrap();
    let (now, hour) = (SystemTime::now(), Duration::from_secs(3600));
    let ours =
        |project, id| format!("gce-image project={project} owner=ci build={id:016} created=1");
    for (comment, expires) in [
        (ours("demo-project", 1), now - hour),
        (ours("demo-project", 2), now + hour),
        (ours("other-project", 3), now - hour),
        ("ada@laptop".to_owned(), now - hour),
    ] {
        let line = format!("{} {comment}", key.public_key());
        let added = emulator.add_login_key(account, &line, Some(expires));
        added.unwrap();
    }
    let refusal = Fault::refuse("oslogin.users.getLoginProfile", 403, "forbidden");
    emulator.inject(refusal).unwrap();
    let sweep = sweep!().build().unwrap();

    let report = sweep.delete(&cloud).await.unwrap();
    assert!(report.is_complete() && report.resources().is_empty());
    assert!(report.warnings()[0].starts_with("skipped the OS Login keys: "));

    let report = sweep.delete(&cloud).await.unwrap();
    let deleted = "Deleted OS Login key gce-image-0000000000000001";
    assert_eq!(statuses(&report), [deleted]);
    let remains = remains(&emulator);
    assert_eq!(remains.len(), 3);
    assert!(!remains.contains(&report.resources()[0].resource().path()));
}

#[test]
fn bad_settings_are_reported_together() {
    let sweep = Sweep::builder().project("").owner("Team A");
    let problems = sweep
        .older_than("2 days")
        .timeout("0s")
        .build()
        .unwrap_err();
    let paths: Vec<_> = problems.iter().map(|problem| problem.path()).collect();
    assert_eq!(paths, ["project", "owner", "older_than", "timeout"]);
}
