use gcp_emulator::Fault;

use super::client::{
    CONNECT, Event, GREETING, Link, Session, closed, data, first_event, reconnect, request, with_vm,
};
use crate::fixtures::ZONE;

#[tokio::test]
async fn the_upgrade_can_be_refused_or_held() {
    let emulator = with_vm().await.emulator;
    let refusal = Fault::refuse("iap.connect", 403, "forbidden");
    emulator.inject(refusal).unwrap();
    let upgrade = Link::upgrade(request(&emulator, CONNECT)).await;
    assert_eq!(upgrade.err(), Some(403));

    let stall = emulator.inject(Fault::stall("iap.connect")).unwrap();
    tokio::join!(Session::open(&emulator), async {
        stall.struck().await;
        assert_eq!(emulator.requests().pop().unwrap().status(), None);
        stall.lift();
    });
}

#[tokio::test]
async fn the_first_frame_can_be_held_or_lost() {
    let emulator = with_vm().await.emulator;
    let stall = emulator.inject(Fault::stall_reply("iap.connect")).unwrap();
    let mut link = Link::open(&emulator, CONNECT).await;
    stall.struck().await;
    assert!(link.is_quiet().await);
    stall.lift();
    let session = Session::on(link).await;

    emulator.inject(Fault::lose_reply("iap.reconnect")).unwrap();
    let path = reconnect(&session.id, 0);
    assert_eq!(first_event(&emulator, &path).await, Event::Broken);
    assert_eq!(first_event(&emulator, &path).await, Event::Reconnected(0));
}

#[tokio::test]
async fn a_client_may_not_speak_before_a_held_first_frame() {
    let emulator = with_vm().await.emulator;
    emulator.inject(Fault::stall_reply("iap.connect")).unwrap();
    let mut link = Link::open(&emulator, CONNECT).await;
    link.send(data(GREETING)).await;
    assert_eq!(link.next().await, closed(4008));
}

#[tokio::test]
async fn a_close_strikes_the_relay_alone_and_as_often_as_told() {
    let compute = with_vm().await;
    let emulator = &compute.emulator;
    let too_long = "é".repeat(100);
    let fault = Fault::close("*", 4033).times(2).message(too_long);
    let fault = emulator.inject(fault).unwrap();
    compute.get(ZONE).await.ok();
    for _ in 0..2 {
        assert_eq!(first_event(emulator, CONNECT).await, closed(4033));
    }
    Session::open(emulator).await;
    assert_eq!(fault.strikes(), 2);
}

#[tokio::test]
async fn a_fault_that_could_never_strike_is_refused() {
    let emulator = with_vm().await.emulator;
    for (fault, flaw) in [
        (Fault::close("compute.zones.get", 4033), "close codes"),
        (Fault::close("iap.connect", 403), "from 1000 to 4999"),
        (Fault::close("iap.open", 4033), "no such method"),
        (Fault::stall_operation("iap.connect"), "no operation"),
    ] {
        let error = emulator.inject(fault).unwrap_err();
        assert!(error.to_string().contains(flaw), "{error}");
    }
}
