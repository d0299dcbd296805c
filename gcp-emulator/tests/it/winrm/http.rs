use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use gcp_emulator::Guest;
use reqwest::RequestBuilder;
use reqwest::tls::TlsInfo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::client::{BASIC, PASSWORD, SOAP, UNENCRYPTED, USER, Vm, create};
use crate::fixtures::{Compute, INSTANCES};

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn basic_must_be_turned_on_and_over_http_so_must_unencrypted_messages() {
    let both = ["Negotiate", "Basic realm=\"WSMAN\""];
    for (set_up, statuses, offered) in [
        (&["rem"][..], [401, 401], &both[..1]),
        (&[UNENCRYPTED][..], [401, 401], &both[..1]),
        (&[BASIC][..], [401, 200], &both[..]),
        (&[BASIC, UNENCRYPTED][..], [200, 200], &both[..]),
    ] {
        let vm = Vm::start(Guest::Recorder, set_up).await;
        for (url, expected) in [vm.http(), vm.https()].iter().zip(statuses) {
            assert_eq!(
                status(vm.request(url, USER, PASSWORD)).await,
                expected,
                "{set_up:?} {url}"
            );
        }
        let anonymous = vm
            .client
            .post(vm.http())
            .body(create())
            .send()
            .await
            .unwrap();
        let challenges = anonymous.headers().get_all("www-authenticate");
        let challenges: Vec<_> = challenges.iter().map(|it| it.to_str().unwrap()).collect();
        assert_eq!(challenges, offered);
        assert_eq!(vm.activity().winrm_requests(), 3);
    }
}

#[tokio::test]
async fn case_matters_in_a_password_and_not_in_a_name() {
    let vm = Vm::open().await;
    let log_in = |user, password| status(vm.request(&vm.http(), user, password));
    let shouted = PASSWORD.to_uppercase();
    assert_eq!(log_in("BUILDER", PASSWORD).await, 200);
    assert_eq!(log_in(USER, &shouted).await, 401);
    assert_eq!(log_in("nobody", PASSWORD).await, 401);
}

#[tokio::test]
async fn an_envelope_may_have_500_kb_and_must_be_soap() {
    let vm = Vm::open().await;
    let post = |content_type: &str, length: usize| {
        let request = vm.client.post(vm.http()).basic_auth(USER, Some(PASSWORD));
        let padded = create() + &" ".repeat(length - create().len());
        status(request.header("content-type", content_type).body(padded))
    };
    assert_eq!(
        post("application/soap+xml; charset=\"utf-8\"", 512_000).await,
        200
    );
    assert_eq!(post(SOAP, 512_001).await, 413);
    assert_eq!(post(SOAP, 2_000_000).await, 413);
    assert_eq!(post("text/xml;charset=UTF-8", 2000).await, 415);
}

#[tokio::test]
async fn a_request_needs_its_method_path_host_and_length() {
    let vm = Vm::open().await;
    for (head, expected) in [
        (
            "POST /wsman HTTP/1.1\r\nHost: win\r\nContent-Length: 0",
            401,
        ),
        ("POST /wsman HTTP/1.1\r\nHost: win", 411),
        ("POST /wsman HTTP/1.1\r\nContent-Length: 0", 400),
        (
            "POST /other HTTP/1.1\r\nHost: win\r\nContent-Length: 0",
            404,
        ),
        ("GET /wsman HTTP/1.1\r\nHost: win", 405),
    ] {
        let server = (vm.address.as_str(), vm.emulator.winrm_http_port());
        let mut stream = TcpStream::connect(server).await.unwrap();
        stream
            .write_all(format!("{head}\r\n\r\n").as_bytes())
            .await
            .unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        assert!(
            answer.starts_with(&format!("HTTP/1.1 {expected} ")),
            "{head}: {answer}"
        );
    }
}

#[tokio::test]
async fn the_published_thumbprint_is_that_of_the_certificate() {
    let vm = Vm::open().await;
    let response = vm
        .request(&vm.https(), USER, PASSWORD)
        .send()
        .await
        .unwrap();
    let certificate = response
        .extensions()
        .get::<TlsInfo>()
        .unwrap()
        .peer_certificate();
    let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, certificate.unwrap());
    let path = format!("{INSTANCES}/win/getGuestAttributes?variableKey=hostkeys/winrm");
    let attribute = Compute::on(vm.emulator).get(&path).await.ok();
    let published = attribute["variableValue"].as_str().unwrap();
    let byte = |at: usize| u8::from_str_radix(&published[at..at + 2], 16).unwrap();
    let published: Vec<_> = (0..published.len()).step_by(2).map(byte).collect();
    assert_eq!(published, hash.as_ref());
}
