//! Servers on loopback that ask for a login, remember the secret and refuse it.

use std::borrow::Cow;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, header};
use gcp_comm::{KeyKind, PrivateKey};
use russh::MethodKind;
use russh::server::{self, Auth, Response};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

const SSH_METHODS: &[MethodKind] = &[MethodKind::Password, MethodKind::KeyboardInteractive];

pub(crate) struct Door {
    pub(crate) port: u16,
    heard: Heard,
}

impl Door {
    /// Takes a password, and then the answer to a question.
    pub(crate) async fn ssh() -> Self {
        let key = PrivateKey::generate(KeyKind::Ed25519).await.unwrap();
        let key = russh::keys::PrivateKey::from_openssh(key.to_openssh().unwrap().expose());
        let config = Arc::new(server::Config {
            keys: vec![key.unwrap()],
            methods: SSH_METHODS.into(),
            auth_rejection_time: Duration::ZERO,
            ..server::Config::default()
        });
        Self::open(move |stream, heard| {
            let config = Arc::clone(&config);
            async move { server::run_stream(config, stream, heard).await?.await }
        })
        .await
    }

    pub(crate) async fn socks5() -> Self {
        Self::open(refuse_socks5).await
    }

    pub(crate) async fn http_proxy() -> Self {
        Self::open(refuse_connect).await
    }

    /// Asks for a Basic login, and then forbids it. That ends a wait for WinRM, unlike a 401.
    pub(crate) async fn winrm() -> Self {
        let heard = Heard::default();
        let shared = heard.clone();
        let refuse = move |headers: HeaderMap| async move {
            let status = match headers.get(header::AUTHORIZATION) {
                Some(login) => {
                    shared.keep(login);
                    StatusCode::FORBIDDEN
                }
                None => StatusCode::UNAUTHORIZED,
            };
            (status, [(header::WWW_AUTHENTICATE, "Basic realm=WSMAN")])
        };
        let url = crate::serve(Router::new().fallback(refuse)).await;
        let port = url.rsplit_once(':').unwrap().1.parse().unwrap();
        Self { port, heard }
    }

    async fn open<F>(visit: impl Fn(TcpStream, Heard) -> F + Send + 'static) -> Self
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let heard = Heard::default();
        let shared = heard.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(visit(stream, shared.clone()));
            }
        });
        Self { port, heard }
    }

    /// Each secret is kept before it is refused, so this need not wait. It forgets all of them.
    #[track_caller]
    pub(crate) fn assert_heard(&self, expected: &[String]) {
        let heard = std::mem::take(&mut *self.heard.0.lock().unwrap());
        for secret in expected {
            let is_there = heard.iter().any(|text| text.contains(secret));
            assert!(is_there, "{secret} is not in {heard:?}");
        }
    }
}

#[derive(Clone, Default)]
struct Heard(Arc<Mutex<Vec<String>>>);

impl Heard {
    fn keep(&self, secret: impl AsRef<[u8]>) {
        let secret = String::from_utf8_lossy(secret.as_ref()).into_owned();
        self.0.lock().unwrap().push(secret);
    }
}

impl server::Handler for Heard {
    type Error = russh::Error;

    async fn auth_password(&mut self, _: &str, password: &str) -> Result<Auth, russh::Error> {
        self.keep(password);
        Ok(ssh_refusal())
    }

    async fn auth_keyboard_interactive<'a>(
        &'a mut self,
        _: &str,
        _: &str,
        answers: Option<Response<'a>>,
    ) -> Result<Auth, russh::Error> {
        let Some(answers) = answers else {
            return Ok(Auth::Partial {
                name: "".into(),
                instructions: "".into(),
                prompts: Cow::Owned(vec![("Code: ".into(), false)]),
            });
        };
        answers.for_each(|answer| self.keep(answer));
        Ok(ssh_refusal())
    }
}

fn ssh_refusal() -> Auth {
    Auth::Reject {
        proceed_with_methods: Some(SSH_METHODS.into()),
        partial_success: false,
    }
}

/// Picks method 2, which is a user and a password (RFC 1929).
async fn refuse_socks5(mut stream: TcpStream, heard: Heard) -> io::Result<()> {
    let _version = stream.read_u8().await?;
    let _methods = read_counted(&mut stream).await?;
    stream.write_all(&[5, 2]).await?;
    let _version = stream.read_u8().await?;
    let _user = read_counted(&mut stream).await?;
    heard.keep(read_counted(&mut stream).await?);
    stream.write_all(&[1, 1]).await
}

async fn read_counted(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; stream.read_u8().await?.into()];
    stream.read_exact(&mut bytes).await?;
    Ok(bytes)
}

async fn refuse_connect(mut stream: TcpStream, heard: Heard) -> io::Result<()> {
    let mut head = BufReader::new(&mut stream).lines();
    while let Some(line) = head.next_line().await?.filter(|line| !line.is_empty()) {
        heard.keep(line);
    }
    stream.write_all(b"HTTP/1.1 407 Refused\r\n\r\n").await
}
