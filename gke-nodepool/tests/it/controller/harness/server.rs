//! A real kube-apiserver and its etcd, on loopback.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

/// The network is the test program's own, and these lie below the ports that it hands out.
static NEXT_PORT: AtomicU16 = AtomicU16::new(16_440);

pub(super) const ADMIN_TOKEN: &str = "made-up-token";

/// Both programs end when the last clone is dropped, or else with `scripts/isolated`.
#[derive(Clone)]
pub(crate) struct Server(Arc<Running>);

struct Running {
    url: String,
    certificate: String,
    programs: Vec<Child>,
    folder: TempDir,
}

impl Server {
    /// Returns before it is ready.
    pub(super) fn spawn() -> Self {
        assert!(
            std::env::var_os("INTEROP_ISOLATED").is_some(),
            "this test starts servers on fixed ports: run scripts/interop"
        );
        let folder = TempDir::new_in(std::env::var_os("HOME").unwrap()).unwrap();
        let tls = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let audit = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
        });
        for (name, text) in [
            ("tls.pem", tls.cert.pem()),
            ("key.pem", tls.signing_key.serialize_pem()),
            ("public.pem", tls.signing_key.public_key_pem()),
            ("tokens", format!("{ADMIN_TOKEN},admin,1,system:masters")),
            ("audit.json", audit.to_string()),
        ] {
            fs::write(folder.path().join(name), text).unwrap();
        }

        let port = NEXT_PORT.fetch_add(3, Ordering::Relaxed);
        let url = format!("https://127.0.0.1:{port}");
        let [etcd, peer] = [1, 2].map(|next| format!("http://127.0.0.1:{}", port + next));
        let start = |program: &str, arguments: String| {
            let log = File::create(folder.path().join(format!("{program}.log"))).unwrap();
            Command::new(program)
                .args(arguments.split_whitespace())
                .current_dir(folder.path())
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(log)
                .spawn()
                .expect(program)
        };
        let etcd_flags = format!(
            "--data-dir=etcd --listen-client-urls={etcd} --advertise-client-urls={etcd}
             --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}
             --initial-cluster=default={peer}"
        );
        let server_flags = format!(
            "--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
             --secure-port={port} --endpoint-reconciler-type=none
             --tls-cert-file=tls.pem --tls-private-key-file=key.pem
             --token-auth-file=tokens --authorization-mode=RBAC
             --service-account-key-file=public.pem --service-account-signing-key-file=key.pem
             --service-account-issuer={url} --service-cluster-ip-range=10.0.0.0/24
             --audit-policy-file=audit.json --audit-log-path=audit.log
             --enable-priority-and-fairness=false"
        );
        Self(Arc::new(Running {
            programs: vec![
                start("etcd", etcd_flags),
                start("kube-apiserver", server_flags),
            ],
            certificate: tls.cert.pem(),
            url,
            folder,
        }))
    }

    pub(super) fn url(&self) -> &str {
        &self.0.url
    }

    pub(super) fn certificate(&self) -> &str {
        &self.0.certificate
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.folder.path().join(name)
    }

    pub(super) fn last_words(&self) -> String {
        let log = fs::read_to_string(self.file("kube-apiserver.log")).unwrap();
        log.lines().rev().take(5).collect::<Vec<_>>().join("\n")
    }

    pub(super) fn write_kubeconfig(&self, name: &str, token: &str) -> PathBuf {
        let cluster = json!({"server": self.url(), "certificate-authority": self.file("tls.pem")});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        });
        let path = self.kubeconfig(name);
        fs::write(&path, config.to_string()).unwrap();
        path
    }

    pub(super) fn kubeconfig(&self, name: &str) -> PathBuf {
        self.file(&format!("{name}.kubeconfig"))
    }

    /// What the server's audit log has of `user`, oldest first.
    pub(super) fn calls_of(&self, user: &str) -> Vec<Call> {
        let log = fs::read_to_string(self.file("audit.log")).unwrap_or_default();
        let whole_lines = &log[..log.rfind('\n').unwrap_or(0)];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        whole_lines
            .lines()
            .filter(|line| line.contains(user))
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|entry| entry["user"]["username"] == user)
            .map(|entry| Call {
                verb: text(&entry["verb"]),
                resource: text(&entry["objectRef"]["resource"]),
                uri: text(&entry["requestURI"]),
                status: entry["responseStatus"]["code"].as_u64().unwrap_or(0),
            })
            .collect()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        for program in self.programs.iter_mut().rev() {
            let _ = program.kill();
            let _ = program.wait();
        }
    }
}

/// One request to the API server.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Call {
    pub(crate) verb: String,
    pub(crate) resource: String,
    pub(crate) uri: String,
    pub(crate) status: u64,
}

impl Call {
    pub(crate) fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
    }
}
