use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use gcp_types::{ErrorKind, Result};
use rcgen::{CertifiedKey, KeyPair};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::rustls::{self, RootCertStore, ServerConfig, server::WebPkiClientVerifier};
use wiremock::matchers::{any, header, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::kubeconfig::paths_in;
use super::{Kubernetes, api_error};

const SECRET: &str = "s3cret";

fn file(text: &(impl AsRef<[u8]> + ?Sized)) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

/// Its current context has `user`. The context `guest` has another.
fn kubeconfig(cluster: &Value, user: &Value) -> NamedTempFile {
    let config = json!({
        "current-context": "main",
        "contexts": [
            {"name": "main", "context": {"cluster": "c", "user": "main"}},
            {"name": "guest", "context": {"cluster": "c", "user": "guest"}},
        ],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "main", "user": user}, {"name": "guest", "user": {"token": "guest"}}],
    });
    file(&config.to_string())
}

async fn get(kubernetes: Kubernetes) -> Result<String> {
    let request = http::Request::get("/version").body(Vec::new()).unwrap();
    let client = kubernetes.client().await?;
    client.request_text(request).await.map_err(api_error)
}

async fn get_as(cluster: &Value, user: &Value) -> Result<String> {
    let config = kubeconfig(cluster, user);
    get(Kubernetes::from_kubeconfig(config.path())).await
}

#[track_caller]
fn assert_fails(outcome: Result<String>, kind: ErrorKind, part: &str) {
    let error = outcome.unwrap_err();
    let text = format!("{error:?}");
    assert!(error.kind() == kind && text.contains(part), "{text}");
    assert!(!text.contains(SECRET), "{text}");
}

/// Answers with the bearer's token, if it is one of these.
async fn server(tokens: &[&str]) -> MockServer {
    let server = MockServer::start().await;
    for token in tokens {
        Mock::given(path("/version"))
            .and(header("authorization", format!("Bearer {token}")))
            .respond_with(ResponseTemplate::new(200).set_body_string(*token))
            .mount(&server)
            .await;
    }
    server
}

#[tokio::test]
async fn the_chosen_context_says_who_calls() {
    let server = server(&["inline", "stored", "guest"]).await;
    let cluster = json!({"server": server.uri()});
    let config = kubeconfig(&cluster, &json!({"token": "inline"}));
    let kubernetes = Kubernetes::from_kubeconfig(config.path());
    assert_eq!(get(kubernetes.clone()).await.unwrap(), "inline");
    assert_eq!(
        get(kubernetes.clone().context("guest")).await.unwrap(),
        "guest"
    );
    let unknown = get(kubernetes.context("nope")).await;
    assert_fails(unknown, ErrorKind::InvalidInput, "no context \"nope\"");

    let token = file("stored");
    let user = json!({"tokenFile": token.path()});
    assert_eq!(get_as(&cluster, &user).await.unwrap(), "stored");
}

#[test]
fn the_environment_leads_to_the_listed_files_or_else_the_users_own_or_else_the_pod() {
    let home = tempfile::tempdir().unwrap();
    let own = [home.path().join(".kube").join("config")];
    let paths = |listed: &[&str], pod_host: &str| {
        let variable = |name: &str| match name {
            "KUBECONFIG" if !listed.is_empty() => std::env::join_paths(listed).ok(),
            "KUBERNETES_SERVICE_HOST" => Some(pod_host.into()),
            _ => None,
        };
        paths_in(variable, Some(home.path().into()))
    };
    // Outside a pod, the error is to name the missing file.
    assert_eq!(paths(&[], ""), own);
    assert!(paths(&[], "127.0.0.1").is_empty());
    assert!(paths_in(|_| None, None).is_empty());

    std::fs::create_dir(home.path().join(".kube")).unwrap();
    std::fs::write(&own[0], "").unwrap();
    assert_eq!(paths(&[], "127.0.0.1"), own);
    assert_eq!(paths(&["", ""], "127.0.0.1"), own);
    let listed = paths(&["b", "", "a"], "127.0.0.1");
    assert_eq!(listed, ["b", "a"].map(PathBuf::from));
}

#[tokio::test]
async fn a_request_is_neither_repeated_nor_redirected() {
    for (code, kind) in [
        (307, None),
        (401, Some(ErrorKind::Unauthenticated)),
        (429, Some(ErrorKind::RateLimit)),
        (503, Some(ErrorKind::Unavailable)),
    ] {
        let server = MockServer::start().await;
        let answer = ResponseTemplate::new(code).insert_header("location", "/elsewhere");
        Mock::given(any()).respond_with(answer).mount(&server).await;
        let outcome = get_as(&json!({"server": server.uri()}), &json!({})).await;
        assert_eq!(outcome.err().map(|error| error.kind()), kind);
        assert_eq!(server.received_requests().await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_bad_file_is_named_and_never_quoted() {
    let broken = format!("users:\n- name: a\n  user: {{token: {SECRET}\nclusters: [");
    for (text, part) in [(&*broken, "at line"), ("", "no current-context")] {
        let config = file(text);
        let kubernetes = Kubernetes::from_kubeconfig(config.path());
        assert_fails(get(kubernetes.clone()).await, ErrorKind::InvalidInput, part);
        let name = config.path().display().to_string();
        drop(config);
        assert_fails(get(kubernetes).await, ErrorKind::Io, &name);
    }
}

/// `text` as editors and Windows save it.
fn as_saved(text: &str) -> [Vec<u8>; 5] {
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let little = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    [text.into(), crlf.into(), marked.into(), little, big]
}

/// A kubeconfig in YAML. `cluster` and `user` are lines.
fn yaml(cluster: &[&str], user: &[&str]) -> String {
    let [cluster, user] = [cluster, user].map(|lines| lines.join("\n    "));
    format!(
        "current-context: main\n\
         contexts:\n- name: main\n  context:\n    cluster: c\n    user: u\n\
         clusters:\n- name: c\n  cluster:\n    {cluster}\n\
         users:\n- name: u\n  user:\n    {user}\n"
    )
}

#[tokio::test]
async fn a_kubeconfig_and_its_token_file_as_editors_save_them_read_like_clean_ones() {
    let server = server(&["stored"]).await;
    let text = yaml(
        &[&format!("server: {}", server.uri())],
        &["tokenFile: token"],
    );
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config");
    for (config, token) in as_saved(&text).into_iter().zip(as_saved("stored\n")) {
        std::fs::write(&path, config).unwrap();
        std::fs::write(folder.path().join("token"), token).unwrap();
        assert_eq!(
            get(Kubernetes::from_kubeconfig(&path)).await.unwrap(),
            "stored"
        );
    }

    let [.., wide, _] = as_saved(&text);
    for broken in [&wide[2..], &wide[..wide.len() - 1]] {
        let outcome = get(Kubernetes::from_kubeconfig(file(broken).path())).await;
        assert_fails(outcome, ErrorKind::InvalidInput, "UTF-16");
    }
}

#[tokio::test]
async fn certificates_beside_a_kubeconfig_as_editors_save_them_read_like_clean_ones() {
    let make = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (own, client) = (make(), make());
    let server = format!("server: {}", tls_server(&own, &client).await);
    let user = ["client-certificate: client.crt", "client-key: ./client.key"];
    let files = [
        (
            "config",
            yaml(&[&server, "certificate-authority: ca.crt"], &user),
        ),
        ("ca.crt", own.cert.pem()),
        ("client.crt", client.cert.pem()),
        ("client.key", client.signing_key.serialize_pem()),
    ];
    let folder = tempfile::tempdir().unwrap();
    for form in 0..as_saved("").len() {
        for (name, text) in &files {
            std::fs::write(folder.path().join(name), &as_saved(text)[form]).unwrap();
        }
        let kubernetes = Kubernetes::from_kubeconfig(folder.path().join("config"));
        assert_eq!(get(kubernetes).await.unwrap(), "hello");
    }
}

#[tokio::test]
async fn of_several_kubeconfigs_the_first_with_a_name_wins_and_a_bad_one_is_named() {
    let cluster = |host: &str| file(&yaml(&[&format!("server: https://{host}")], &["{}"]));
    let (first, second, broken) = (
        cluster("first.invalid"),
        cluster("second.invalid"),
        file("["),
    );
    let config = |files: [&NamedTempFile; 2]| {
        let paths = files.map(|file| file.path().to_owned());
        tokio::task::spawn_blocking(move || super::kubeconfig::config(&paths, None))
    };
    let merged = config([&first, &second]).await.unwrap().unwrap();
    assert_eq!(merged.cluster_url.host(), Some("first.invalid"));
    let error = config([&first, &broken]).await.unwrap().unwrap_err();
    let name = broken.path().display().to_string();
    assert!(error.message().contains(&name), "{error}");
}

#[tokio::test]
async fn a_kubeconfig_is_limited_to_16_mib_and_a_file_that_it_names_to_1() {
    let server = server(&["stored"]).await;
    let cluster = json!({"server": server.uri()});
    let padded = |size: usize| file(&format!("stored{}", " ".repeat(size - 6)));
    let (full, large) = (padded(1 << 20), padded((1 << 20) + 1));
    let user = json!({"tokenFile": full.path()});
    assert_eq!(get_as(&cluster, &user).await.unwrap(), "stored");
    for field in ["tokenFile", "client-certificate", "client-key"] {
        let outcome = get_as(&cluster, &json!({field: large.path()})).await;
        assert_fails(outcome, ErrorKind::Io, "limit of 1 MiB");
    }
    let trusting = json!({"server": server.uri(), "certificate-authority": large.path()});
    assert_fails(
        get_as(&trusting, &json!({})).await,
        ErrorKind::Io,
        "limit of 1 MiB",
    );

    let huge = padded((16 << 20) + 1);
    let outcome = get(Kubernetes::from_kubeconfig(huge.path())).await;
    assert_fails(outcome, ErrorKind::Io, "limit of 16 MiB");
}

#[tokio::test]
async fn a_bad_setting_is_refused_before_any_call() {
    use ErrorKind::{InvalidInput, Io, Unsupported};
    let server = server(&[]).await;
    let (secret, folder) = (BASE64_STANDARD.encode(SECRET), tempfile::tempdir().unwrap());
    let absent = folder.path().join("absent");
    let schemeless = server.address().to_string();
    for (field, value, kind, part) in [
        ("server", json!(null), InvalidInput, "url is missing"),
        ("server", json!(schemeless), InvalidInput, "https://"),
        (
            "tls-server-name",
            json!("k"),
            Unsupported,
            "tls-server-name",
        ),
        (
            "certificate-authority-data",
            json!(secret),
            InvalidInput,
            "no PEM",
        ),
        ("certificate-authority", json!(absent), Io, "absent"),
    ] {
        let mut cluster = json!({"server": server.uri()});
        cluster[field] = value;
        assert_fails(get_as(&cluster, &json!({})).await, kind, part);
    }
    let pair = |key: &str| json!({"client-certificate-data": secret, "client-key-data": key});
    for (user, kind, part) in [
        (
            json!({"token": format!("{SECRET}\n")}),
            InvalidInput,
            "line break",
        ),
        (json!({"tokenFile": absent}), Io, "absent"),
        (
            json!({"client-key-data": secret}),
            InvalidInput,
            "need each other",
        ),
        (json!({"client-key": absent}), Io, "client-key"),
        (
            pair("s3cret!"),
            InvalidInput,
            "client-key-data is not base64",
        ),
        (pair(&secret), InvalidInput, "certificate or key"),
    ] {
        let outcome = get_as(&json!({"server": server.uri()}), &user).await;
        assert_fails(outcome, kind, part);
    }
    assert!(server.received_requests().await.unwrap().is_empty());
}

#[cfg(unix)]
#[tokio::test]
async fn a_plugin_gives_a_token_and_what_it_prints_stays_out_of_errors() {
    let server = server(&["fresh"]).await;
    let cluster = json!({"server": server.uri()});
    let run = async |script: &str| {
        let plugin = json!({"command": "sh", "args": ["-c", script]});
        get_as(&cluster, &json!({"exec": plugin})).await
    };
    let print = |status: Value| format!("echo '{}'", json!({"status": status}));
    assert_eq!(
        run(&print(json!({"token": "fresh"}))).await.unwrap(),
        "fresh"
    );
    assert_fails(
        run(&print(json!({}))).await,
        ErrorKind::Unsupported,
        "no token",
    );

    let failing = format!("echo {SECRET}; echo log in again >&2; exit 1");
    assert_fails(
        run(&failing).await,
        ErrorKind::Unauthenticated,
        "log in again",
    );
    let garbled = format!("echo 'status: [{SECRET}'");
    assert_fails(
        run(&garbled).await,
        ErrorKind::Unauthenticated,
        "ExecCredential",
    );

    let once = file("");
    let expired = print(json!({"token": "old", "expirationTimestamp": "2001-01-01T00:00:00Z"}));
    let then_failing = format!(
        "rm '{}' || {{ {failing}; }}; {expired}",
        once.path().display()
    );
    assert_fails(
        run(&then_failing).await,
        ErrorKind::Unavailable,
        "log in again",
    );
}

/// Serves "hello" to the holder of `client`'s key.
async fn tls_server(own: &CertifiedKey<KeyPair>, client: &CertifiedKey<KeyPair>) -> String {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add(client.cert.der().clone()).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider));
    let key = own.signing_key.serialize_der().try_into().unwrap();
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients.build().unwrap())
        .with_single_cert(vec![own.cert.der().clone()], key);
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let Ok(stream) = acceptor.accept(socket).await else {
                continue;
            };
            let mut lines = BufReader::new(stream).lines();
            while lines
                .next_line()
                .await
                .unwrap()
                .is_some_and(|line| !line.is_empty())
            {}
            let answer = b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhello";
            lines.get_mut().write_all(answer).await.unwrap();
            lines.get_mut().flush().await.unwrap();
        }
    });
    url
}

#[tokio::test]
async fn each_side_proves_itself_by_its_certificate() {
    let make = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (own, client) = (make(), make());
    let url = tls_server(&own, &client).await;
    let trusting = |authority: &CertifiedKey<KeyPair>| {
        let data = BASE64_STANDARD.encode(authority.cert.pem());
        json!({"server": url, "certificate-authority-data": data})
    };
    let key = file(&client.signing_key.serialize_pem());
    let certificate = BASE64_STANDARD.encode(client.cert.pem());
    let user = json!({"client-certificate-data": certificate, "client-key": key.path()});

    assert_eq!(get_as(&trusting(&own), &user).await.unwrap(), "hello");
    let impostor = get_as(&trusting(&make()), &user).await;
    assert_fails(impostor, ErrorKind::Unavailable, "invalid peer certificate");
    assert!(get_as(&trusting(&own), &json!({})).await.is_err());
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
}
