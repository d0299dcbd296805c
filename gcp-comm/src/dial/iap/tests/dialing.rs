//! Up to the relay's first frame.

use tokio::time::{Instant, sleep};

use super::*;
use crate::{Communicator, Connector, ConnectorExt, Dialer, Login, Patience, Target};

/// A protocol whose whole login is the dial. It reports success as `Cancelled`.
#[derive(Debug)]
struct DialOnly;

#[async_trait]
impl Connector for DialOnly {
    async fn connect(&self, target: &Target) -> Result<Box<dyn Communicator>> {
        target.dialer().dial(target.host(), 5986).await?;
        Err(Error::new(ErrorKind::Cancelled, "connected"))
    }
}

/// Waits up to `minutes` for a relay that closes with the code that `answer` gives for each
/// second, or else greets. Returns how that ended, and after how many seconds.
async fn wait_for(minutes: u32, answer: fn(u64) -> Option<u16>) -> (Error, u64) {
    let (iap, mut script) = scripted().await;
    let start = Instant::now();
    tokio::spawn(async move {
        while let Some(call) = script.0.recv().await {
            let peer = call.accept().await;
            match answer(start.elapsed().as_secs()) {
                Some(code) => peer.close(code).await,
                None => drop(peer.greet().await),
            }
        }
    });
    let target = Target::new("vm", Login::new("me")).via(Arc::new(iap));
    let patience = Patience::builder().timeout(minutes * 60 * SECOND).build();
    let end = DialOnly.connect_when_ready(&target, &patience).await;
    (end.err().unwrap(), start.elapsed().as_secs())
}

async fn failure_of(iap: &Iap, relay: impl Future<Output = ()>) -> Error {
    tokio::join!(iap.dial("vm", 22), relay).0.err().unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_tunnel_is_ready_the_moment_that_the_first_frame_arrives() {
    let (iap, mut script) = scripted().await;
    let start = Instant::now();
    let dial = async { (iap.dial("vm", 22).await.unwrap(), start.elapsed()) };
    let ((_stream, took), _peer) = tokio::join!(dial, async {
        let mut peer = script.accept().await;
        peer.send(&[b"\0\x63 a tag of the future"]).await;
        sleep(7 * SECOND).await;
        peer.greet().await
    });
    assert_eq!(took, 7 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn silence_is_never_taken_for_readiness() {
    let (iap, mut script) = scripted().await;
    let error = failure_of(&iap, async {
        let peer = script.accept().await;
        sleep(31 * SECOND).await;
        peer.close(4003).await;
    });
    assert_eq!(error.await.reason(), Some("4003"));

    let start = Instant::now();
    let (stream, _peer) = tokio::join!(iap.dial("vm", 22), script.accept());
    assert_eq!(stream.err().unwrap().kind(), ErrorKind::Timeout);
    assert_eq!(start.elapsed(), 60 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_slow_guest_gets_the_whole_timeout_and_no_more() {
    let slow_guest = |second| match second {
        0..20 => Some(4047),
        20..80 => Some(4033),
        80..600 => Some(4003),
        _ => None,
    };
    let (end, seconds) = wait_for(15, slow_guest).await;
    assert_eq!((end.message(), seconds), ("connected", 600));

    let (end, seconds) = wait_for(5, slow_guest).await;
    assert_eq!((end.kind(), seconds), (ErrorKind::Timeout, 300));
    for words in ["code 4003", "port 5986", "firewall", "35.235.240.0/20"] {
        assert!(end.to_string().contains(words), "{end}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_lasts_ends_the_wait_and_names_the_role() {
    let (end, seconds) = wait_for(15, |_| Some(4033)).await;
    assert_eq!((end.kind(), seconds), (ErrorKind::Permission, 90));
    assert!(end.advice().unwrap().contains("iap.tunnelResourceAccessor"));
}

#[tokio::test(start_paused = true)]
async fn refused_credentials_are_not_mistaken_for_a_guest_that_lacks_our_key() {
    let (end, seconds) = wait_for(15, |_| Some(4004)).await;
    assert_eq!((end.kind(), seconds), (ErrorKind::Unauthenticated, 0));
}

#[tokio::test(start_paused = true)]
async fn each_close_code_has_a_kind_and_advice() {
    use ErrorKind::*;
    let (mut iap, mut script) = scripted().await;
    iap.permission_grace = Duration::ZERO;
    let cases: [(&[u16], _); 4] = [
        (&[1000, 1011, 4000, 4003, 4047, 4999], Unavailable),
        (&[4001, 4002, 4009, 4010, 4051, 4074], Disconnected),
        (&[4005, 4006, 4007, 4008, 4013], Other),
        (&[4033], Permission),
    ];
    for (codes, kind) in cases {
        for &code in codes {
            let error = failure_of(&iap, async { script.accept().await.close(code).await }).await;
            assert_eq!(error.kind(), kind, "{error}");
            assert_eq!(error.reason(), Some(&*code.to_string()));
            assert!(error.advice().is_some());
            assert!(error.message().contains("vm:22") && error.message().contains("why"));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn each_http_refusal_has_a_kind_and_advice() {
    let (iap, mut script) = scripted().await;
    for (status, kind, advice) in [
        (403, ErrorKind::Permission, "tunnelResourceAccessor"),
        (404, ErrorKind::NotFound, "the VM's name"),
        (429, ErrorKind::Unavailable, "fewer tunnels"),
    ] {
        let error = failure_of(&iap, async { script.call().await.refuse(status) }).await;
        assert_eq!((error.kind(), error.http_status()), (kind, Some(status)));
        assert!(error.advice().unwrap().contains(advice), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_token_is_replaced_once() {
    let (iap, mut script) = scripted().await;
    let error = failure_of(&iap, async {
        for token in ["token-1", "token-2"] {
            let call = script.call().await;
            assert_eq!(call.token, token);
            call.refuse(401);
        }
    });
    assert_eq!(error.await.kind(), ErrorKind::Unauthenticated);
}

#[tokio::test(start_paused = true)]
async fn only_the_greeting_of_a_new_session_may_come_first() {
    let (iap, mut script) = scripted().await;
    let frames: [&[u8]; 5] = [
        b"\0\x04\0\0\0\x01x",
        b"\0\x07\0\0\0\0\0\0\0\0",
        b"\0\x02\0\0\0\0\0\0\0\0",
        b"\0\x01\0\0\0\x09cut",
        b"\0\x01\0\0\0\x01\xff",
    ];
    for frame in frames {
        let error = failure_of(&iap, async { script.accept().await.send(&[frame]).await }).await;
        assert!(error.message().contains("broke the protocol"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_host_has_its_parameters() {
    let cases = [
        (
            IapHosts::instances_on("us-central1-a", "nic1"),
            "instance=db&interface=nic1",
            "zone=us-central1-a",
        ),
        (
            IapHosts::group("us-central1", "corp", "office"),
            "network=corp&host=db&group=office",
            "region=us-central1",
        ),
        (
            IapHosts::network("us-central1", "corp"),
            "network=corp&host=db",
            "region=us-central1",
        ),
    ];
    for (hosts, name, place) in cases {
        let (iap, mut script) = scripted_for(hosts).await;
        let (_stream, first) = tokio::join!(iap.dial("db", 22), async {
            let call = script.call().await;
            let url = call.url.clone();
            call.accept().await.greet().await;
            url
        });
        let end = format!("{place}&newWebsocket=True");
        assert_eq!(
            first,
            format!("/v4/connect?{name}&project=acme-dev&port=22&{end}")
        );
        let again = script.call().await.url;
        assert_eq!(again, format!("/v4/reconnect?sid=s1&ack=0&{end}"));
    }
}

#[tokio::test]
async fn mistakes_are_reported_before_anything_is_sent() {
    let problems = Iap::builder()
        .cloud(&cloud().await)
        .project("My Project")
        .hosts(IapHosts::instances_on("us-central1", "eth0"))
        .silence_timeout(Duration::ZERO)
        .build()
        .unwrap_err();
    let paths: Vec<_> = problems.iter().map(|problem| problem.path()).collect();
    assert_eq!(
        paths,
        [
            "project",
            "hosts.zone",
            "hosts.interface",
            "silence_timeout"
        ]
    );

    let (iap, script) = scripted().await;
    for (host, port) in [("10.0.0.2", 22), ("vm&port=1", 22), ("", 22), ("vm", 0)] {
        let error = iap.dial(host, port).await.err().unwrap();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    }
    assert!(script.0.is_empty());
}
