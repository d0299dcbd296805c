//! A WinRM server that answers as a test tells it to, and keeps what it was asked.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gcp_comm::{Communicator, Connector, Login, Target, WinRm, WinRmAuth};
use tokio::sync::watch;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

pub(super) const TIMED_OUT: u32 = 2_150_858_793;
pub(super) const SHELL_NOT_FOUND: u32 = 2_150_858_843;

#[derive(Default)]
struct Script {
    replies: VecDeque<(&'static str, ResponseTemplate)>,
    requests: Vec<(String, String)>,
    input_has_ended: bool,
}

pub(super) struct Scripted {
    pub(super) guest: Box<dyn Communicator>,
    script: Arc<Mutex<Script>>,
    news: watch::Receiver<()>,
    _server: MockServer,
}

impl Scripted {
    /// Each reply serves one request of its action. Other requests succeed, and other polls
    /// time out until the input has ended.
    pub(super) async fn start(replies: Vec<(&'static str, ResponseTemplate)>) -> Self {
        let server = MockServer::builder().start().await;
        let script = Arc::new(Mutex::new(Script::default()));
        let (tell, news) = watch::channel(());
        let shared = Arc::clone(&script);
        let respond = move |request: &Request| {
            if !request.headers.contains_key("authorization") {
                return ResponseTemplate::new(401).insert_header("WWW-Authenticate", "Basic");
            }
            let body = String::from_utf8(request.body.clone()).unwrap();
            let action = text_before("</a:Action>", &body).rsplit('/').next();
            let action = action.unwrap().to_owned();
            let reply = shared.lock().unwrap().answer(action, body);
            tell.send_replace(());
            reply
        };
        let mock = Mock::given(matchers::path("/wsman")).respond_with(respond);
        mock.mount(&server).await;
        let winrm = WinRm::builder().https(false).auth(WinRmAuth::Basic);
        let winrm = winrm.port(server.address().port()).build();
        let target = Target::new("127.0.0.1", Login::password("admin", "secret"));
        let guest = winrm.connect(&target).await.unwrap();
        *script.lock().unwrap() = Script {
            replies: replies.into(),
            ..Script::default()
        };
        Self {
            guest,
            script,
            news,
            _server: server,
        }
    }

    pub(super) async fn hears(&self, action: &str) {
        let mut news = self.news.clone();
        while self.requests(action).is_empty() {
            news.changed().await.unwrap();
        }
    }

    pub(super) fn requests(&self, action: &str) -> Vec<String> {
        let script = self.script.lock().unwrap();
        let requests = script.requests.iter().filter(|(name, _)| name == action);
        requests.map(|(_, body)| body.clone()).collect()
    }

    /// What each Send carried.
    pub(super) fn input(&self) -> Vec<Vec<u8>> {
        let decode = |body: &String| BASE64_STANDARD.decode(text_before("</rsp:Stream>", body));
        let sends = self.requests("Send");
        sends.iter().map(|body| decode(body).unwrap()).collect()
    }

    /// Closes the communicator, and counts the requests to create, signal and delete.
    pub(super) async fn close(&self) -> [usize; 3] {
        self.guest.close().await;
        ["Create", "Signal", "Delete"].map(|action| self.requests(action).len())
    }
}

impl Script {
    fn answer(&mut self, action: String, body: String) -> ResponseTemplate {
        let place = self.replies.iter().position(|(name, _)| *name == action);
        let scripted = place.and_then(|place| self.replies.remove(place));
        self.input_has_ended |= body.contains(r#"End="true""#);
        let reply = match (scripted, action.as_str()) {
            (Some((_, reply)), _) => reply,
            (_, "Create") => created(),
            (_, "Command") => reply("<r:CommandId>C1</r:CommandId>"),
            (_, "Receive") if self.input_has_ended => done("0"),
            (_, "Receive") => fault(TIMED_OUT),
            _ => reply(""),
        };
        self.requests.push((action, body));
        reply
    }
}

pub(super) fn text_before<'a>(end_tag: &str, xml: &'a str) -> &'a str {
    let (before, _) = xml.split_once(end_tag).unwrap();
    before.rsplit('>').next().unwrap()
}

pub(super) fn envelope(body: &str) -> String {
    format!(
        r#"<e:Envelope xmlns:e="http://www.w3.org/2003/05/soap-envelope"
        xmlns:r="http://schemas.microsoft.com/wbem/wsman/1/windows/shell">
        <e:Header/><e:Body>{body}</e:Body></e:Envelope>"#
    )
}

pub(super) fn raw(status: u16, body: impl Into<Vec<u8>>) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_raw(body.into(), "application/soap+xml;charset=UTF-8")
}

pub(super) fn reply(body: &str) -> ResponseTemplate {
    raw(200, envelope(body))
}

pub(super) fn created() -> ResponseTemplate {
    reply(r#"<Selector Name="ShellId">S&amp;1</Selector>"#)
}

pub(super) fn received(content: &str) -> ResponseTemplate {
    reply(&format!("<r:ReceiveResponse>{content}</r:ReceiveResponse>"))
}

pub(super) fn stream(name: &str, bytes: &[u8]) -> String {
    let text = BASE64_STANDARD.encode(bytes);
    format!(r#"<r:Stream Name="{name}" CommandId="C1">{text}</r:Stream>"#)
}

pub(super) fn done(code: &str) -> ResponseTemplate {
    received(&format!(
        r#"<r:CommandState State="shell/CommandState/Done">
        <r:ExitCode>{code}</r:ExitCode></r:CommandState>"#
    ))
}

pub(super) fn fault(code: u32) -> ResponseTemplate {
    let detail =
        format!(r#"<WSManFault Code="{code}"><Message>No &amp; no.</Message></WSManFault>"#);
    let fault = format!("<e:Fault><e:Detail>{detail}</e:Detail></e:Fault>");
    raw(500, envelope(&fault))
}

pub(super) fn never() -> ResponseTemplate {
    fault(TIMED_OUT).set_delay(Duration::from_secs(3600))
}
