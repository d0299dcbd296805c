//! Cloud Storage's uploads.

use gcp_emulator::Emulator;
use gcp_types::ErrorKind;

async fn upload(emulator: &Emulator, target: &str, contents: &'static [u8]) -> u16 {
    let url = format!("{}/upload/storage/v1/b/{target}", emulator.endpoint());
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let answer = client.post(url).bearer_auth("any").body(contents).send();
    answer.await.unwrap().status().as_u16()
}

#[tokio::test]
async fn an_upload_makes_or_replaces_an_object_in_a_bucket_that_exists() {
    let emulator = Emulator::start().await.unwrap();
    emulator.add_bucket("logs").unwrap();
    for (target, contents, status) in [
        ("logs/o?uploadType=media&name=a%2Fb", &b"{old"[..], 200),
        ("logs/o?uploadType=media&name=a%2Fb", b"\xff\0new", 200),
        ("other/o?uploadType=media&name=a%2Fb", b"", 404),
        ("logs/o?uploadType=media", b"", 400),
        ("logs/o?uploadType=media&name=..", b"", 400),
        ("logs/o?uploadType=multipart&name=a%2Fb", b"", 501),
    ] {
        assert_eq!(
            upload(&emulator, target, contents).await,
            status,
            "{target}"
        );
    }
    assert_eq!(emulator.object("logs", "a/b").unwrap(), b"\xff\0new");
    assert_eq!(emulator.object("logs", "a"), None);

    let refusal = |name| emulator.add_bucket(name).unwrap_err().kind();
    assert_eq!(refusal("logs"), ErrorKind::Conflict);
    assert_eq!(refusal("Logs"), ErrorKind::InvalidInput);
}

#[tokio::test]
async fn a_session_keeps_whole_quanta_until_its_last_chunk() {
    let emulator = Emulator::start().await.unwrap();
    emulator.add_bucket("logs").unwrap();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let url = format!(
        "{}/upload/storage/v1/b/logs/o?uploadType=resumable&name=a",
        emulator.endpoint()
    );
    let begun = client.post(url).bearer_auth("any").send().await.unwrap();
    let session = begun.headers()["location"].to_str().unwrap();

    for (range, length, status, held) in [
        ("*", 0, 308, None),
        ("0-9", 9, 400, None),
        ("0-269999", 270_000, 308, Some("bytes=0-262143")),
        ("270000-299999", 30_000, 400, None),
        ("262000-299999", 38_000, 200, None),
        ("*", 0, 200, None),
    ] {
        let request = client.put(session).bearer_auth("any").body(vec![7; length]);
        let request = request.header("content-range", format!("bytes {range}/300000"));
        let answer = request.send().await.unwrap();
        let told = answer
            .headers()
            .get("range")
            .map(|told| told.to_str().unwrap());
        assert_eq!((answer.status().as_u16(), told), (status, held), "{range}");
    }
    assert_eq!(emulator.object("logs", "a").unwrap().len(), 300_000);
}
