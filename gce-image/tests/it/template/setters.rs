//! Each setter that `docs/packer-options.md` names is public: the compiler checks a call of it.
//!
//! A unit test beside the template reader checks the page's other column.

use std::collections::BTreeSet;
use std::time::Duration;

use gce_image::*;

const PAGE: &str = include_str!("../../../../docs/packer-options.md");
const TEXTS: [&str; 0] = [];
const PAIRS: [(&str, &str); 0] = [];

/// An argument for a call that is compiled and never made.
fn any<T>() -> T {
    unreachable!()
}

/// Gives `Type::name` for each setter of a builder, each method, and each other item.
macro_rules! compiled {
    (
        builders { $($built:ident: $($setter:ident $value:tt),+;)+ }
        methods { $($receiver:ident: $($method:ident $arguments:tt),+;)+ }
        others { $($owner:ident: $($item:ident $(($($argument:expr),*))?),+;)+ }
    ) => {{
        let _never_called = || {
            $($(_ = $built::builder().$setter $value;)+)+
            $($(_ = any::<$receiver>().$method $arguments;)+)+
            $($(_ = $owner::$item $(($($argument),*))?;)+)+
        };
        [
            $($(concat!(stringify!($built), "::", stringify!($setter)),)+)+
            $($(concat!(stringify!($receiver), "::", stringify!($method)),)+)+
            $($(concat!(stringify!($owner), "::", stringify!($item)),)+)+
        ]
    }};
}

fn existing() -> BTreeSet<String> {
    let names = compiled! {
        builders {
            ImageConfig: project(""), zone(""), image_name(""), image_family(""),
                image_description(""), image_labels(Labels::new()), skip_create_image(true),
                source(any::<Source>()), startup_script(any()), timeouts(any()),
                attach(any::<NewDisk>()), mask("");
            Timeouts: state(""), connect(""), windows_password("");
            Machine: machine_type(""), min_cpu_platform(""), labels(Labels::new()), metadata(PAIRS),
                metadata_files(PAIRS), resource_manager_tags(PAIRS), scopes(TEXTS), name(""),
                nested_virtualization(true), accelerator(any()), shielded(any()),
                service_account(""), scheduling(any());
            ShieldedVm: secure_boot(true), vtpm(true), integrity_monitoring(true);
            Scheduling: provisioning(""), on_host_maintenance(""), run_limit(""),
                termination_action(""), node_affinities([]), reservation(any());
            BootDisk: name(""), size_gb(0), disk_type(""), encryption_key(any());
            NewDisk: disk_type(""), size_gb(0), source_image(""), iops(0), replica_zones(TEXTS),
                name(""), keep(true), create_image(true), device_name(""), mode(""),
                encryption_key(any()), interface("");
            ExistingDisk: source(""), create_image(true), device_name(""), mode(""),
                encryption_key(any()), interface("");
            ScratchDisk: size_gb(0), interface("");
            Network: network(""), subnetwork(""), region(""), address(""), tags(TEXTS), project(""),
                internal_ip(""), external_ip(true);
            ImageOptions: project(""), encryption_key(any()), licenses(TEXTS), deprecate_at(""),
                obsolete_at(""), delete_at(""), architecture(""), guest_os_features(TEXTS),
                storage_location(""), secure_boot_keys(any());
            SecureBootKeys: platform_key(""), key_exchange_keys(TEXTS), signatures(TEXTS),
                forbidden_signatures(TEXTS);
            Cloud: universe_domain(""), service_endpoint(any(), "");
            Access: protocol(any::<Ssh>()), host(""), internal_ip(true), handshake_attempts(0),
                pause_before_connecting(""), wait_to_add_ssh_keys(""), user(""), login(any()),
                temporary_key(any()), os_login(true), os_login_options(any()),
                route(any::<Route>()), host_keys(any::<ServerTrust>());
            OsLogin: user(any()), key_lifetime("");
            IapOptions: local_port(0), launch_timeout("");
            Socks5: host(""), port(0), login("", "");
            HttpProxy: host("");
            Ssh: port(0), pty(true), ciphers(TEXTS), key_exchanges(TEXTS),
                keep_alive_interval(Duration::ZERO), read_write_timeout(Duration::ZERO),
                transfer(any()), local_tunnels([]), remote_tunnels([]), forward_agent(any());
            WinRm: port(0), https(true), auth(any());
            Manifest: output(""), strip_path(true), strip_time(true), custom_data(PAIRS);
            Export: paths(TEXTS), zone(""), source(any::<Source>()), machine(any()),
                boot_disk(any()), network(any());
            Import: bucket(""), image_name(""), image_family(""), image_description(""),
                image_labels(Labels::new()), image_options(any()), object_name(""),
                keep_object(true);
        }
        methods {
            Source: in_project("");
            StartupScript: wrapped(true), awaited_on_windows(true);
            Credentials: impersonate("");
            Login: with_password(""), with_key(any()), with_certificate(any(), any()),
                with_agent(any()), with_keyboard_interactive(|_| async { any() });
            Step: name(""), pause_before(""), timeout(""), max_retries(0), continue_on_error(true);
            Shell: execute_command(""), env_var_format(""), valid_exit_codes([]), env("", ""),
                secret_env("", ""), inline_shebang(""), use_env_var_file(true), remote_folder(""),
                remote_file(""), remote_path(""), binary(true), expect_disconnect(true),
                skip_clean(true), start_retry_timeout(""), pause_after("");
            PowerShell: execute_command(""), env_var_format(""), valid_exit_codes([]), env("", ""),
                secret_env("", ""), remote_path(""), remote_env_var_path(""), binary(true),
                skip_clean(true), start_retry_timeout(""), pause_after(""), execution_policy(any()),
                use_pwsh(true), debug_mode(0), elevated("", "");
            WindowsShell: execute_command(""), env_var_format(""), valid_exit_codes([]),
                env("", ""), secret_env("", ""), remote_path(""), binary(true),
                start_retry_timeout("");
            LocalShell: execute_command(TEXTS), env_var_format(""), valid_exit_codes([]),
                env("", ""), secret_env("", ""), inline_shebang(""), tempfile_extension(""),
                only_on(TEXTS), use_linux_pathing(true);
            File: generated(true);
            WindowsRestart: command(""), check_command(""), timeout(""), check_registry(true),
                registry_keys(TEXTS);
            Ansible: command(""), extra_arguments(TEXTS), inventory_file(""), galaxy_file(""),
                galaxy_command(""), galaxy_force_install(true), user(""), local_port(0),
                skip_version_check(true), galaxy_force_with_deps(true), host_alias(""),
                groups(TEXTS), empty_groups(TEXTS), inventory_directory(""),
                inventory_file_template(""), keep_inventory_file(true), env("", ""),
                secret_env("", ""), ssh_extra_args(TEXTS), galaxy_roles_path(""),
                galaxy_collections_path("");
            AnsibleLocal: command(""), extra_arguments(TEXTS), inventory_file(""), galaxy_file(""),
                galaxy_command(""), galaxy_force_install(true), playbook_dir(""),
                playbook_paths(TEXTS), role_paths(TEXTS), collection_paths(TEXTS), group_vars(""),
                host_vars(""), inventory_groups(TEXTS), staging_directory(""),
                clean_staging_directory(true), galaxy_roles_path(""), galaxy_collections_path("");
        }
        others {
            Source: image(""), family("");
            StartupScript: file("");
            Accelerator: new("", 0);
            ServiceAccount: none;
            NodeAffinity: new("", "", TEXTS);
            Reservation: none, any, specific("", TEXTS);
            ScratchDisk: default;
            EncryptionKey: kms(""), raw("");
            Credentials: access_token(""), key_file(""), key_json(""), token_source(Vault);
            Access: none;
            Login: new("");
            PrivateKey: from_file("");
            Certificate: from_file("");
            KeyKind: from_type;
            OsLoginUser: automatic, external, named("");
            Route: iap;
            Bastion: new;
            Target: new("", any());
            WinRmAuth: Ntlm, Basic, Any;
            ServerTrust: unchecked;
            Shell: inline(TEXTS), script(""), scripts(TEXTS);
            PowerShell: inline(TEXTS), script(""), scripts(TEXTS);
            WindowsShell: inline(TEXTS), script(""), scripts(TEXTS);
            LocalShell: inline(TEXTS), script(""), scripts(TEXTS);
            File: upload("", ""), download("", ""), download_matching("", ""), content("", "");
            Ansible: playbook("");
            AnsibleLocal: playbook(""), playbooks(TEXTS);
            Artifact: from_files(TEXTS);
        }
    };
    names.map(str::to_owned).into()
}

#[derive(Debug)]
struct Vault;

#[async_trait]
impl TokenSource for Vault {
    async fn token(&self) -> Result<Token> {
        any()
    }
}

/// Each as `Type::name`. A bare name is of every type that heads its column.
fn named() -> BTreeSet<String> {
    let quoted = |cell: &'static str| cell.split('`').skip(1).step_by(2);
    let cells = |line: &'static str| {
        let (options, setters) = line.trim_matches('|').split_once('|').unwrap();
        (options, setters.trim())
    };
    let mut all = BTreeSet::new();
    for table in PAGE.split("\n\n").filter(|part| part.starts_with('|')) {
        let mut rows = table.lines().map(cells);
        let owners: Vec<_> = quoted(rows.next().unwrap().1).collect();
        for (options, setters) in rows.skip(1) {
            let same = quoted(options).filter(|_| setters.starts_with("The same"));
            let names: Vec<_> = same.chain(quoted(setters)).collect();
            let is_explained = setters.starts_with("None") && setters != "None";
            assert!(is_explained || !names.is_empty(), "{options}: {setters}");
            for name in names {
                match name.contains("::") || owners.is_empty() {
                    true => all.extend([name.to_owned()]),
                    false => all.extend(owners.iter().map(|owner| format!("{owner}::{name}"))),
                }
            }
        }
    }
    all
}

#[test]
fn each_setter_that_the_manual_names_exists() {
    let (named, existing) = (named(), existing());
    let (unchecked, unnamed) = (&named - &existing, &existing - &named);
    assert!(unchecked.is_empty(), "no call is compiled of {unchecked:?}");
    assert!(unnamed.is_empty(), "the page does not name {unnamed:?}");
}
