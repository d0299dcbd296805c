//! Settings that cannot work, or would do nothing.

use gce_image::{IapOptions, KeyKind, Login, OsLogin, Route, Socks5};

use super::*;

#[test]
fn each_mistake_is_reported_at_its_setting() {
    let (access, login) = (Access::builder, || Login::new("ada"));
    let iap = IapOptions::builder().local_port(0).launch_timeout("0s");
    let proxy = Socks5::builder().host("proxy.invalid").port(0);
    let tiny = KeyKind::Rsa { bits: 512 };
    let cases: [(Access, &[&str]); _] = [
        (Access::none(), &[""]),
        (access().login(Login::new("")).build(), &[".login.user"]),
        (
            access()
                .login(login())
                .user("bob")
                .remove_user(true)
                .build(),
            &[".user", ".remove_user"],
        ),
        (
            access()
                .login(login())
                .temporary_key(KeyKind::Ed25519)
                .build(),
            &[".temporary_key"],
        ),
        (access().temporary_key(tiny).build(), &[".temporary_key"]),
        (access().user("ada").os_login(true).build(), &[".user"]),
        (
            access().user("root").remove_user(true).build(),
            &[".remove_user"],
        ),
        (
            access()
                .os_login(false)
                .os_login_options(OsLogin::default())
                .build(),
            &[".os_login_options"],
        ),
        (
            access()
                .os_login_options(OsLogin::builder().account("ada").build())
                .build(),
            &[".os_login_options.account"],
        ),
        (access().host("vm:22").build(), &[".host"]),
        (access().host("vm").route(Route::iap()).build(), &[".host"]),
        (
            access().route(iap.build()).build(),
            &[".route.local_port", ".route.launch_timeout"],
        ),
        (access().route(proxy.build()).build(), &[".route.port"]),
        (
            access().protocol(Ssh::builder().port(0).build()).build(),
            &[".protocol.port"],
        ),
        (
            access()
                .wait_to_add_ssh_keys("5")
                .pause_before_connecting("soon")
                .build(),
            &[".wait_to_add_ssh_keys", ".pause_before_connecting"],
        ),
        (
            access().handshake_attempts(0).build(),
            &[".handshake_attempts"],
        ),
    ];
    for (access, paths) in cases {
        let config = trial!().access(access).provision(Shell::inline(["true"]));
        let problems = config.build().unwrap_err();
        let found = problems.iter().map(|it| it.path().strip_prefix("access"));
        assert_eq!(found.flatten().collect::<Vec<_>>(), paths, "{problems}");
    }
}
