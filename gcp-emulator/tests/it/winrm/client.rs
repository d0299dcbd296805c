//! A Windows VM, and a client that logs in with Basic and knows none of WinRM's rules.

use gcp_emulator::{Emulator, Guest, GuestActivity};
use reqwest::RequestBuilder;

pub(super) const USER: &str = "builder";
pub(super) const PASSWORD: &str = "p:ä<ss>&1";
pub(super) const BASIC: &str = r#"winrm set winrm/config/service/auth @{Basic="true"}"#;
pub(super) const UNENCRYPTED: &str = r#"winrm set winrm/config/service @{AllowUnencrypted="true"}"#;
pub(super) const SOAP: &str = "application/soap+xml;charset=UTF-8";
pub(super) const SHELL: &str = "http://schemas.microsoft.com/wbem/wsman/1/windows/shell";

pub(super) struct Vm {
    pub(super) emulator: Emulator,
    pub(super) address: String,
    pub(super) client: reqwest::Client,
}

impl Vm {
    /// `set_up` is the lines of its startup script.
    pub(super) async fn start(guest: Guest, set_up: &[&str]) -> Self {
        let emulator = Emulator::builder().guest(guest).start().await.unwrap();
        let script = set_up.join("\r\n");
        let metadata = [
            ("windows-startup-script-cmd", script.as_str()),
            ("enable-guest-attributes", "TRUE"),
        ];
        let address = emulator
            .add_windows_vm_with("win", USER, PASSWORD, &metadata)
            .await
            .unwrap();
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_danger_accept_invalid_certs(true)
            .tls_info(true);
        Self {
            emulator,
            address,
            client: client.build().unwrap(),
        }
    }

    /// A recorder that takes Basic over HTTP.
    pub(super) async fn open() -> Self {
        Self::start(Guest::Recorder, &[BASIC, UNENCRYPTED]).await
    }

    pub(super) fn http(&self) -> String {
        format!(
            "http://{}:{}/wsman",
            self.address,
            self.emulator.winrm_http_port()
        )
    }

    pub(super) fn https(&self) -> String {
        format!(
            "https://{}:{}/wsman",
            self.address,
            self.emulator.winrm_https_port()
        )
    }

    pub(super) fn activity(&self) -> GuestActivity {
        self.emulator.guest_activity("win").unwrap()
    }

    pub(super) fn request(&self, url: &str, user: &str, password: &str) -> RequestBuilder {
        let request = self.client.post(url).basic_auth(user, Some(password));
        request.header("content-type", SOAP).body(create())
    }

    /// The error is the envelope of a fault.
    pub(super) async fn post_as(&self, user: &str, envelope: String) -> Result<String, String> {
        let request = self.request(&self.http(), user, PASSWORD).body(envelope);
        let response = request.send().await.unwrap();
        match response.status().as_u16() {
            200 => Ok(response.text().await.unwrap()),
            500 => Err(response.text().await.unwrap()),
            status => panic!("HTTP {status}"),
        }
    }

    pub(super) async fn post(&self, envelope: String) -> Result<String, String> {
        self.post_as(USER, envelope).await
    }

    pub(super) async fn create_shell(&self) -> String {
        text_of(&self.post(create()).await.unwrap(), "rsp:ShellId")
    }
}

pub(super) fn text_of(xml: &str, tag: &str) -> String {
    let (_, rest) = xml.split_once(&format!("<{tag}>")).expect(xml);
    rest.split_once('<').unwrap().0.to_owned()
}

pub(super) fn create() -> String {
    let body = "<sh:Shell><sh:InputStreams>stdin</sh:InputStreams>\
                <sh:OutputStreams>stdout stderr</sh:OutputStreams></sh:Shell>";
    envelope("Create", None, body)
}

/// Its prefixes differ from those that Windows uses.
pub(super) fn envelope(operation: &str, shell: Option<&str>, body: &str) -> String {
    let namespace = match operation {
        "Create" | "Delete" => "http://schemas.xmlsoap.org/ws/2004/09/transfer",
        _ => SHELL,
    };
    let selector = shell.map(|id| {
        format!(r#"<m:SelectorSet><m:Selector Name="ShellId">{id}</m:Selector></m:SelectorSet>"#)
    });
    format!(
        r#"<e:Envelope xmlns:e="http://www.w3.org/2003/05/soap-envelope" xmlns:sh="{SHELL}"
            xmlns:ad="http://schemas.xmlsoap.org/ws/2004/08/addressing"
            xmlns:m="http://schemas.dmtf.org/wbem/wsman/1/wsman.xsd"><e:Header>
          <ad:To>http://win/wsman</ad:To>
          <ad:ReplyTo><ad:Address>http://schemas.xmlsoap.org/ws/2004/08/addressing/role/anonymous</ad:Address></ad:ReplyTo>
          <ad:MessageID>uuid:7</ad:MessageID>
          <ad:Action e:mustUnderstand="true">{namespace}/{operation}</ad:Action>
          <m:ResourceURI e:mustUnderstand="true">{SHELL}/cmd</m:ResourceURI>
          <m:MaxEnvelopeSize e:mustUnderstand="true">153600</m:MaxEnvelopeSize>
          <m:OperationTimeout>PT20.000S</m:OperationTimeout>{}
        </e:Header><e:Body>{body}</e:Body></e:Envelope>"#,
        selector.unwrap_or_default()
    )
}
