//! Builds that log in by OS Login.

mod accounts;
mod keys;

use gce_image::{Access, ImageConfig, OsLogin, Shell};
use gcp_emulator::{Emulator, Request, ResourceKind};

use crate::support::trial;

const IMPORT: &str = "oslogin.users.importSshPublicKey";
const DELETE: &str = "oslogin.users.sshPublicKeys.delete";
const TOKEN_INFO: &str = "oauth2.tokeninfo";

fn access(settings: OsLogin) -> Access {
    let access = Access::builder().os_login(true);
    access.os_login_options(settings).build()
}

fn config_with(settings: OsLogin) -> ImageConfig {
    let config = trial!().access(access(settings));
    config.provision(Shell::inline(["true"])).build().unwrap()
}

fn config() -> ImageConfig {
    config_with(OsLogin::default())
}

fn calls(emulator: &Emulator, method: &str) -> Vec<Request> {
    let mut requests = emulator.requests();
    requests.retain(|request| request.method() == method);
    requests
}

/// The paths of the keys in all profiles.
fn login_keys(emulator: &Emulator) -> Vec<String> {
    let resources = emulator.resources().into_iter();
    let keys = resources.filter(|resource| resource.kind() == ResourceKind::LoginKey);
    keys.map(|key| key.path().to_owned()).collect()
}
