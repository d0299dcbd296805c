use std::time::Duration;

use gcp_emulator::LinkDrop;
use tokio_tungstenite::tungstenite::Message;

use super::client::{
    Event, GREETING, Link, Session, ack, closed, data, first_event, reconnect, with_vm,
};

#[tokio::test]
async fn a_dropped_link_resumes_from_the_middle_of_a_frame() {
    let emulator = with_vm().await.emulator;
    for (how, seen) in [
        (LinkDrop::Abrupt, Event::Broken),
        (LinkDrop::Close(4004), closed(4004)),
        (LinkDrop::Close(1005), Event::Closed(None)),
        (LinkDrop::Close(1006), Event::Broken),
    ] {
        let mut session = Session::open(&emulator).await;
        session.link.send(data(&GREETING[..5])).await;
        assert_eq!(session.link.next().await, Event::Ack(5));
        assert_eq!(emulator.drop_iap_links(how), 1);
        assert_eq!(emulator.drop_iap_links(how), 0);
        assert_eq!(session.link.next().await, seen);

        let mut link = Link::open(&emulator, &reconnect(&session.id, 3)).await;
        assert_eq!(link.next().await, Event::Reconnected(5));
        assert_eq!(link.next().await, Event::Data(session.banner[3..].to_vec()));
        link.send(data(&GREETING[5..])).await;
        assert_eq!(link.next().await, Event::Ack(GREETING.len()));
        assert!(matches!(link.next().await, Event::Data(_)));
        link.send(Message::Close(None)).await;
        assert_eq!(link.end().await, Event::Closed(None));
    }
}

#[tokio::test]
async fn a_silent_link_takes_nothing_and_answers_nothing() {
    let emulator = with_vm().await.emulator;
    let mut session = Session::open(&emulator).await;
    emulator.drop_iap_links(LinkDrop::Silent);
    session.link.send(data(GREETING)).await;
    session.link.send(Message::Ping("?".into())).await;
    let again = first_event(&emulator, &reconnect(&session.id, 0)).await;
    assert_eq!(again, Event::Reconnected(0));
    assert!(session.link.is_quiet().await);
}

#[tokio::test]
async fn a_new_link_takes_the_session_from_an_open_one() {
    let emulator = with_vm().await.emulator;
    let mut session = Session::open(&emulator).await;
    let again = first_event(&emulator, &reconnect(&session.id, 0)).await;
    assert_eq!(again, Event::Reconnected(0));
    assert_eq!(session.link.next().await, closed(4002));
}

#[tokio::test]
async fn a_bad_reconnect_gets_its_code_and_leaves_the_session_alone() {
    let emulator = with_vm().await.emulator;
    let Session {
        mut link,
        id,
        banner,
    } = Session::open(&emulator).await;
    link.send(ack(5)).await;
    link.send(Message::Ping("?".into())).await;
    assert_eq!(link.next().await, Event::Pong);
    for (path, code) in [
        (reconnect("other", 5), 4001),
        (reconnect(&id, 5).replace("central1-a", "central1-b"), 4051),
        (reconnect(&id, 4), 4074),
        (reconnect(&id, banner.len() + 1), 4006),
    ] {
        assert_eq!(first_event(&emulator, &path).await, closed(code));
    }
    link.send(data(GREETING)).await;
    assert_eq!(link.next().await, Event::Ack(GREETING.len()));
}

#[tokio::test]
async fn a_guests_last_words_wait_for_the_next_link() {
    let emulator = with_vm().await.emulator;
    let Session { link, id, banner } = Session::open(&emulator).await;
    drop(link);
    emulator.reboot("vm").await.unwrap();
    let mut link = Link::open(&emulator, &reconnect(&id, 0)).await;
    assert_eq!(link.next().await, Event::Reconnected(0));
    assert_eq!(link.next().await, Event::Data(banner));
    assert_eq!(link.next().await, closed(1000));
}

#[tokio::test]
async fn a_session_waits_fifteen_minutes_for_a_link() {
    let emulator = with_vm().await.emulator;
    let mut session = Session::open(&emulator).await;
    emulator.drop_iap_links(LinkDrop::Abrupt);
    assert_eq!(session.link.next().await, Event::Broken);
    tokio::time::pause();
    for (minutes, sessions) in [(14, 1), (2, 0)] {
        tokio::time::sleep(Duration::from_secs(minutes * 60)).await;
        assert_eq!(emulator.iap_sessions(), sessions);
    }
    tokio::time::resume();
    let again = first_event(&emulator, &reconnect(&session.id, 0)).await;
    assert_eq!(again, closed(4001));
}
