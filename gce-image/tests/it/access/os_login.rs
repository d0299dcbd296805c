//! Whether OS Login is used, and what follows from that.

use gce_image::{ErrorKind, KeyKind, Login, Machine, OsLogin, OsLoginUser, PrivateKey};
use gcp_emulator::{DEMO_ACCOUNT, DEMO_PROJECT};

use super::*;
use crate::support::{assert_nothing_remains, recorder};

const IMPORT: &str = "oslogin.users.importSshPublicKey";
const SWITCH: &str = "enable-oslogin";

#[tokio::test]
async fn the_first_that_is_set_of_option_vm_and_project_decides() {
    let states = [Some(true), Some(false), None];
    for in_project in states {
        let emulator = recorder().await;
        if let Some(is_on) = in_project {
            let set = emulator.set_project_metadata(DEMO_PROJECT, SWITCH, &is_on.to_string());
            set.unwrap();
        }
        for (option, in_vm) in states.into_iter().flat_map(|a| states.map(|b| (a, b))) {
            let earlier = emulator.requests().len();
            let word = |is_on: bool| if is_on { "TRUE" } else { "FALSE" };
            let machine = Machine::builder().metadata(in_vm.map(|is_on| (SWITCH, word(is_on))));
            let config = trial!()
                .machine(machine.build())
                .access(Access::builder().maybe_os_login(option).build());
            run(&emulator, config.build().unwrap()).await.outcome();

            let requests = emulator.requests().split_off(earlier);
            let call = |method| requests.iter().find(|request| request.method() == method);
            let sent = items(&call("compute.instances.insert").unwrap().body()["metadata"]);
            let is_on = option.or(in_vm).or(in_project).unwrap_or(false);
            let case = (option, in_vm, in_project);
            assert_eq!(call(IMPORT).is_some(), is_on, "{case:?}");
            assert_eq!(sent.contains_key("ssh-keys"), !is_on, "{case:?}");
            let switch = sent.get(SWITCH).map(String::as_str);
            assert_eq!(switch, option.or(in_vm).map(word), "{case:?}");
        }
    }
}

#[tokio::test]
async fn a_key_that_is_in_the_profile_already_is_not_imported() {
    let emulator = recorder().await;
    let usual = try_access(&emulator, Access::builder().os_login(true).build()).await;
    let key = PrivateKey::generate(KeyKind::Ed25519).await.unwrap();
    let line = key.public_key().to_string();
    emulator.add_login_key(DEMO_ACCOUNT, &line, None).unwrap();

    let login = Login::key(destination(&usual).0, key);
    let access = Access::builder().os_login(true).login(login).build();
    try_access(&emulator, access).await.outcome();

    assert_eq!(calls(&emulator, IMPORT).len(), 1);
}

#[tokio::test]
async fn a_refusal_names_the_account_the_user_and_the_role() {
    let emulator = recorder().await;
    let options = OsLogin::builder().user(OsLoginUser::named("stranger"));
    let access = Access::builder()
        .os_login(true)
        .os_login_options(options.build())
        .handshake_attempts(1);
    let run = try_access(&emulator, access.build()).await;

    assert_eq!(run.error().kind(), ErrorKind::Unauthenticated);
    let tried = format!("as stranger, for {DEMO_ACCOUNT} by OS Login");
    assert_says(&run.error_text(), &[&tried, "roles/compute.osAdminLogin"]);
    assert_nothing_remains(&emulator, &run);
}
