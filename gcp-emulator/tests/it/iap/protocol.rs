use std::time::Duration;

use gcp_emulator::{BootDelays, Emulator, Guest};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_tungstenite::tungstenite::Message;

use super::client::{
    CONNECT, Event, GREETING, Link, Session, ack, add_vm, closed, data, first_event, reconnect,
    request, with_vm,
};
use crate::fixtures::{Compute, INSTANCES, ZONE};

#[tokio::test]
async fn both_ssh_ports_reach_a_vm_that_has_no_external_address() {
    let emulator = with_vm().await.emulator;
    for port in [22, emulator.ssh_port()] {
        let path = CONNECT.replace("port=22", &format!("port={port}"));
        let mut session = Session::on(Link::open(&emulator, &path).await).await;
        assert!(session.banner.starts_with(b"SSH-2.0-"));
        session.link.send(data(GREETING)).await;
        assert_eq!(session.link.next().await, Event::Ack(GREETING.len()));
        assert!(matches!(session.link.next().await, Event::Data(_)));
    }
}

#[tokio::test]
async fn winrm_is_reached_at_its_standard_ports_and_at_the_emulator_s() {
    let emulator = Emulator::builder()
        .guest(Guest::Recorder)
        .start()
        .await
        .unwrap();
    emulator
        .add_windows_vm("vm", "user", "password")
        .await
        .unwrap();
    // A TLS server answers plain text with an alert, which is record type 21.
    let (http, alert): (&[u8], &[u8]) = (b"HTTP/1.1 405", &[21]);
    for (port, expected) in [
        (5985, http),
        (emulator.cloud().winrm_http_port(), http),
        (5986, alert),
        (emulator.cloud().winrm_https_port(), alert),
    ] {
        let path = CONNECT.replace("port=22", &format!("port={port}"));
        let mut link = Link::open(&emulator, &path).await;
        assert!(matches!(link.next().await, Event::Connected(_)));
        link.send(data(b"GET /wsman HTTP/1.1\r\nHost: vm\r\n\r\n"))
            .await;
        let mut event = link.next().await;
        if let Event::Ack(_) = event {
            event = link.next().await;
        }
        assert!(
            matches!(&event, Event::Data(bytes) if bytes.starts_with(expected)),
            "{event:?}"
        );
    }
}

#[tokio::test]
async fn the_upgrade_needs_a_token_the_origin_and_the_subprotocol() {
    let emulator = with_vm().await.emulator;
    for (name, wrong, status) in [
        ("authorization", "Basic YTpi", 401),
        ("origin", "https://example.com", 403),
        ("sec-websocket-protocol", "ssh", 400),
    ] {
        let mut changed = request(&emulator, CONNECT);
        changed.headers_mut().insert(name, wrong.parse().unwrap());
        assert_eq!(Link::upgrade(changed.clone()).await.err(), Some(status));
        changed.headers_mut().remove(name);
        assert_eq!(Link::upgrade(changed).await.err(), Some(status), "{name}");
    }
    let plain = crate::api::Api::new(&emulator, "/v4/").get(CONNECT).await;
    plain.assert_refused(400, "invalid", "upgrade");
}

#[tokio::test]
async fn a_bad_query_is_refused_with_the_name_of_the_parameter() {
    let emulator = with_vm().await.emulator;
    let host = "connect?project=demo-project&port=22&region=us-central1&network=n&host=127.0.0.1";
    for (path, status, named) in [
        (CONNECT.replace("project=demo-project&", ""), 400, "project"),
        (CONNECT.replace("&interface=nic0", ""), 400, "interface"),
        (CONNECT.replace("instance=vm", "instance="), 400, "instance"),
        (CONNECT.replace("port=22", "port=0"), 400, "port"),
        (CONNECT.replace("port=22", "port=65536"), 400, "port"),
        (format!("{CONNECT}&port=22"), 400, "port"),
        (format!("{CONNECT}&colour=red"), 400, "colour"),
        (reconnect("", 0), 400, "sid"),
        (reconnect("s", 0).replace("ack=0", "ack=-1"), 400, "ack"),
        ("reconnect?sid=s&ack=0".to_owned(), 400, "zone"),
        (host.to_owned(), 501, "hosts"),
    ] {
        let refusal = Link::upgrade(request(&emulator, &path)).await.err();
        assert_eq!(refusal, Some(status), "{path}");
        let answer = emulator
            .requests()
            .pop()
            .unwrap()
            .answer()
            .cloned()
            .unwrap();
        assert!(answer.to_string().contains(named), "{path}: {answer}");
    }
}

#[tokio::test]
async fn an_unknown_target_is_4047() {
    let emulator = with_vm().await.emulator;
    for (right, wrong) in [
        ("demo-project", "other-project"),
        ("us-central1-a", "us-central1-b"),
        ("=vm", "=other"),
        ("nic0", "nic1"),
    ] {
        let event = first_event(&emulator, &CONNECT.replace(right, wrong)).await;
        assert_eq!(event, closed(4047), "{wrong}");
    }
    assert_eq!(emulator.iap_sessions(), 0);
}

#[tokio::test]
async fn another_port_is_4003_even_if_the_host_listens_on_it() {
    let compute = with_vm().await;
    let vm = compute.read(INSTANCES, "vm").await;
    let address = vm["networkInterfaces"][0]["networkIP"].as_str().unwrap();
    let listener = TcpListener::bind((address, 0)).await.unwrap();
    let port = format!("port={}", listener.local_addr().unwrap().port());
    let event = first_event(&compute.emulator, &CONNECT.replace("port=22", &port)).await;
    assert_eq!(event, closed(4003));
}

#[tokio::test]
async fn a_booting_or_stopped_vm_is_4003() {
    let compute = Compute::start().await;
    let late = BootDelays::builder().ssh(Duration::from_secs(3600)).build();
    compute.emulator.delay_boot(late);
    add_vm(&compute).await;
    assert_eq!(first_event(&compute.emulator, CONNECT).await, closed(4003));
    let stop = format!("{INSTANCES}/vm/stop");
    compute.change(&stop, json!({})).await;
    assert_eq!(first_event(&compute.emulator, CONNECT).await, closed(4003));
}

#[tokio::test]
async fn each_bad_frame_ends_the_session_with_its_code() {
    let emulator = with_vm().await.emulator;
    let raw = |bytes: &[u8]| Message::binary(bytes.to_vec());
    for (messages, code) in [
        (vec![ack(5), ack(4)], 4005),
        (vec![raw(&[0, 7, 0, 0, 0, 1])], 4005),
        (vec![ack(1000)], 4006),
        (vec![Message::text("hello")], 4007),
        (vec![raw(&[])], 4008),
        (vec![raw(&[0, 1, 0, 0, 0, 1, b's'])], 4008),
        (vec![raw(&[0, 4, 0])], 4013),
        (vec![raw(&[0, 4, 0, 0, 0, 2, 1])], 4013),
        (vec![raw(&[0, 4, 0, 0, 0, 1, 1, 2])], 4013),
        (vec![data(&[])], 4013),
        (vec![data(&[b'a'; 16_385])], 4013),
    ] {
        let mut session = Session::open(&emulator).await;
        for message in messages {
            session.link.send(message).await;
        }
        assert_eq!(session.link.next().await, closed(code));
        let again = first_event(&emulator, &reconnect(&session.id, 0)).await;
        assert_eq!(again, closed(4001));
    }
}

#[tokio::test]
async fn repeated_acks_pings_and_a_full_frame_are_taken() {
    let emulator = with_vm().await.emulator;
    let mut link = Session::open(&emulator).await.link;
    for message in [ack(0), ack(3), ack(3), Message::Ping("?".into())] {
        link.send(message).await;
    }
    assert_eq!(link.next().await, Event::Pong);
    link.send(data(&[b'a'; 16_384])).await;
    assert_eq!(link.next().await, Event::Ack(16_384));
}

#[tokio::test]
async fn the_clients_close_is_answered_and_ends_the_session() {
    let emulator = with_vm().await.emulator;
    let mut link = Session::open(&emulator).await.link;
    assert_eq!(emulator.iap_sessions(), 1);
    link.send(Message::Close(None)).await;
    assert_eq!(link.next().await, Event::Closed(None));
    assert_eq!(emulator.iap_sessions(), 0);
}

#[tokio::test]
async fn the_guests_end_is_a_normal_close() {
    let emulator = with_vm().await.emulator;
    let mut link = Session::open(&emulator).await.link;
    emulator.reboot("vm").await.unwrap();
    assert_eq!(link.next().await, closed(1000));
    assert_eq!(link.next().await, Event::Broken);
}

#[tokio::test]
async fn dropping_the_emulator_ends_its_links() {
    let emulator = with_vm().await.emulator;
    let mut link = Session::open(&emulator).await.link;
    drop(emulator);
    assert!(matches!(
        link.next().await,
        Event::Broken | Event::Closed(_)
    ));
}

#[tokio::test]
async fn the_log_gives_each_token_to_those_who_ask_and_shows_it_to_nobody() {
    let compute = with_vm().await;
    compute.get(ZONE).await.ok();
    let mut upgrade = request(&compute.emulator, CONNECT);
    let token = "Bearer hush-hush".parse().unwrap();
    upgrade.headers_mut().insert("authorization", token);
    Link::upgrade(upgrade).await.unwrap();

    let requests = compute.emulator.requests();
    let [.., zone, tunnel] = &requests[..] else {
        panic!("{requests:?}");
    };
    assert_eq!(zone.bearer_token(), Some("any"));
    assert_eq!(tunnel.bearer_token(), Some("hush-hush"));
    assert_eq!(
        (tunnel.method(), tunnel.status(), tunnel.query("instance")),
        ("iap.connect", Some(101), Some("vm"))
    );
    assert!(!format!("{requests:?} {}", json!(requests)).contains("hush"));
}
