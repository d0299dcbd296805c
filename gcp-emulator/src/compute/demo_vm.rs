//! A VM in one call, for tests of code that only connects to one.

use axum::http::Method;
use gcp_types::internal::{Call, api_error, send_json};
use gcp_types::{Result, Service};
use serde_json::{Value, json};

use crate::json::text;
use crate::{DEMO_PROJECT, DEMO_ZONE, Emulator};

impl Emulator {
    /// Boots a Debian VM in the demo project and zone, and returns its internal address.
    ///
    /// `ssh_keys` is its metadata of that name: lines of `USER:PUBLIC KEY`. The VM is made through
    /// the API, so its calls meet faults and show in [`requests`](Self::requests).
    pub async fn add_vm(&self, name: &str, ssh_keys: &str) -> Result<String> {
        let image = "projects/debian-cloud/global/images/family/debian-12";
        self.add_demo_vm(name, image, &[("ssh-keys", ssh_keys)])
            .await
    }

    /// Boots a Windows Server VM with one account, like [`add_vm`](Self::add_vm).
    ///
    /// As on stock Windows, its WinRM takes neither Basic logins nor unencrypted messages.
    pub async fn add_windows_vm(&self, name: &str, user: &str, password: &str) -> Result<String> {
        self.add_windows_vm_with(name, user, password, &[]).await
    }

    /// Like [`add_windows_vm`](Self::add_windows_vm), with metadata such as `enable-windows-ssh`
    /// or `windows-startup-script-cmd`. It returns when the VM's startup scripts have ended.
    #[doc(hidden)]
    pub async fn add_windows_vm_with(
        &self,
        name: &str,
        user: &str,
        password: &str,
        metadata: &[(&str, &str)],
    ) -> Result<String> {
        let image = "projects/windows-cloud/global/images/family/windows-2022";
        let address = self.add_demo_vm(name, image, metadata).await?;
        let machine = self.running_machine(name)?;
        machine.add_windows_account(user, password).await;
        Ok(address)
    }

    async fn add_demo_vm(
        &self,
        name: &str,
        image: &str,
        metadata: &[(&str, &str)],
    ) -> Result<String> {
        let item = |(key, value): &(&str, &str)| json!({"key": key, "value": value});
        let items: Value = metadata.iter().map(item).collect();
        let vm = json!({
            "name": name,
            "machineType": format!("zones/{DEMO_ZONE}/machineTypes/e2-medium"),
            "disks": [{"boot": true, "autoDelete": true, "initializeParams": {"sourceImage": image}}],
            "networkInterfaces": [{"network": "global/networks/default"}],
            "metadata": {"items": items},
        });
        let cloud = self.cloud();
        let call = async |method: Method, path: String, body: Option<&Value>| {
            let path = format!("/compute/v1/projects/{DEMO_PROJECT}/zones/{DEMO_ZONE}/{path}");
            let send = || send_json(&cloud, Service::Compute, method.clone(), &path, body);
            Call::new(&cloud, format!("adding VM {name}"))
                .not_repeatable()
                .send(send)
                .await
        };

        let mut operation = call(Method::POST, "instances".into(), Some(&vm)).await?;
        while operation["status"] != "DONE" {
            let wait = format!("operations/{}/wait", text(&operation["name"]));
            operation = call(Method::POST, wait, None).await?;
        }
        if let error @ Value::Object(_) = &operation["error"]["errors"][0] {
            return Err(api_error(
                None,
                text(&error["code"]),
                text(&error["message"]),
            ));
        }
        let vm = call(Method::GET, format!("instances/{name}"), None).await?;
        Ok(text(&vm["networkInterfaces"][0]["networkIP"]).to_owned())
    }
}
