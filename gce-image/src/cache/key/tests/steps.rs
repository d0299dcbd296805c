//! Each provisioner that names its inputs, with a knob on every setting.

use super::knobs::{Knobs, Reach};
use crate::*;

/// The steps and the checkpoints.
pub(super) fn all(k: &Knobs) -> (Vec<Step>, Vec<usize>) {
    let recipes: [fn(&Knobs) -> Step; 13] = [
        inline,
        scripts,
        |k| {
            let file = File::content(k.input("a", "b"), k.input("/a", "/b"));
            file.sudo(k.flag()).mode(k.input(0o600, 0o640)).into()
        },
        |k| File::upload(k.file(k.idle("a", "b"), k.input("1", "2")), "/f").into(),
        |k| File::upload(k.file(k.input("c", "d"), "1"), "/tmp/").into(),
        upload_folder,
        ansible,
        by_the_caller,
        powershell,
        batch,
        restart,
        |k| {
            let reboot = Reboot::new().command(k.input("reboot", "kexec -e"));
            reboot.timeout(k.idle("1m", "2m")).into()
        },
        |k| {
            let off = k.input(PowerOff::sysprep(), PowerOff::command("GCESysprep"));
            off.timeout(k.idle("1m", "2m")).into()
        },
    ];
    let (mut steps, mut checkpoints) = (Vec::new(), Vec::new());
    for (done, recipe) in recipes.into_iter().enumerate() {
        k.reach(Reach::From(done + 1));
        checkpoints.extend(k.maybe(done));
        steps.push(recipe(k));
    }
    k.reach(Reach::Image);
    checkpoints.extend(k.maybe(steps.len()));
    (steps, checkpoints)
}

fn inline(k: &Knobs) -> Step {
    let mut codes = [0, k.input(1, 2)];
    codes.rotate_left(k.idle(0, 1));
    let shell = Shell::inline(["true", k.input("echo a", "echo b")])
        .env(k.input("A", "B"), k.input("1", "2"))
        .secret_env("TOKEN", k.input("first-token", "second-token"))
        .valid_exit_codes(codes)
        .sudo(k.flag())
        .execute_command(k.input("sh {{.Path}}", "bash {{.Path}}"))
        .env_var_format(k.input("%s=%s ", "%s='%s' "))
        .use_env_var_file(k.flag())
        .inline_shebang(k.input("/bin/sh", "/bin/bash"))
        .remote_folder(k.input("/tmp", "/var/tmp"))
        .remote_file(k.input("a.sh", "b.sh"))
        .remote_path(k.input("/a.sh", "/b.sh"))
        .binary(k.flag())
        .expect_disconnect(k.flag())
        .skip_clean(k.flag())
        .start_retry_timeout(k.idle("1m", "2m"))
        .pause_after(k.input("1s", "2s"));
    Step::new(shell)
        .name(k.idle("one", "two"))
        .pause_before(k.input("1s", "2s"))
        .timeout(k.idle("1m", "2m"))
        .max_retries(k.idle(0, 3))
        .continue_on_error(k.idle(false, true))
}

fn scripts(k: &Knobs) -> Step {
    let text = k.input("echo a", "echo b").to_owned() + k.idle("\n", "\r\n");
    let mut paths = [k.file(k.idle("a.sh", "b.sh"), &text), k.file("c.sh", "id")];
    paths.rotate_left(k.input(0, 1));
    Shell::scripts(paths).into()
}

fn upload_folder(k: &Knobs) -> Step {
    let top = k.input("site", "www");
    let path = format!("{top}/{}", k.input("a/b", "ab"));
    let file = k.file(&path, k.input("1", "2"));
    let mut permissions = file.metadata().unwrap().permissions();
    permissions.set_readonly(cfg!(unix) && k.flag());
    std::fs::set_permissions(file, permissions).unwrap();
    let empty = k.path(top).join(k.input("cache", "logs"));
    std::fs::create_dir(empty).unwrap();
    File::upload(k.path(top), "/srv").into()
}

fn ansible(k: &Knobs) -> Step {
    let book = k.file(k.input("book/a.yml", "book/b.yml"), k.input("1", "2"));
    AnsibleLocal::playbooks([book])
        .playbook_dir(k.folder("book", k.input("1", "2")))
        .var("a", k.input("1", "2"))
        .secret_var("b", k.input("first-token", "second-token"))
        .command(k.input("ansible-playbook", "sudo ansible-playbook"))
        .extra_arguments(k.maybe("-v"))
        .staging_directory(k.input("/a", "/b"))
        .clean_staging_directory(k.flag())
        .playbook_paths([k.folder(k.input("p1", "p2"), k.input("1", "2"))])
        .role_paths([k.folder(k.input("r1", "r2"), k.input("1", "2"))])
        .collection_paths([k.folder(k.input("c1", "c2"), k.input("1", "2"))])
        .group_vars(k.folder(k.idle("g1", "g2"), k.input("1", "2")))
        .host_vars(k.folder(k.idle("h1", "h2"), k.input("1", "2")))
        .inventory_file(k.file(k.input("i1", "i2"), k.input("1", "2")))
        .inventory_groups(k.maybe("web"))
        .galaxy_file(k.file(k.input("q1", "q2"), k.input("1", "2")))
        .galaxy_command(k.input("ansible-galaxy", "galaxy"))
        .galaxy_force_install(k.flag())
        .galaxy_roles_path(k.input("/a", "/b"))
        .galaxy_collections_path(k.input("/a", "/b"))
        .into()
}

fn by_the_caller(k: &Knobs) -> Step {
    let inputs = Inputs::new(k.input("harden", "harden-2"))
        .text(k.input("level", "depth"), k.input("1", "2"))
        .bytes("seed", k.input([0_u8], [255]))
        .secret("licence", &k.input("1", "2").into())
        .file("rules", k.file(k.idle("k1", "k2"), k.input("1", "2")))
        .folder("more", k.folder(k.idle("m1", "m2"), k.input("1", "2")));
    Step::new(LocalShell::inline(["./harden.sh"])).inputs(inputs)
}

fn powershell(k: &Knobs) -> Step {
    PowerShell::script(k.file(k.input("a.ps1", "b.ps1"), k.input("1", "2")))
        .remote_path(k.input(r"C:\a\", r"C:\b\"))
        .env("A", k.input("1", "2"))
        .secret_env("B", k.input("first-token", "second-token"))
        .valid_exit_codes([k.input(0, 3010)])
        .binary(k.flag())
        .skip_clean(k.flag())
        .start_retry_timeout(k.idle("1m", "2m"))
        .pause_after(k.input("1s", "2s"))
        .elevated(k.input("ada", "bo"), k.idle("hunter2", "hunter3"))
        .execution_policy(k.input(ExecutionPolicy::Bypass, ExecutionPolicy::AllSigned))
        .use_pwsh(k.flag())
        .debug_mode(k.input(0, 1))
        .execute_command(k.input("a {{.Path}}", "b {{.Path}}"))
        .env_var_format(k.input("$env:%s='%s'", "$%s='%s'"))
        .remote_env_var_path(k.input("a.ps1", "b.ps1"))
        .into()
}

fn batch(k: &Knobs) -> Step {
    WindowsShell::inline([k.input("dir", "ver")]).into()
}

fn restart(k: &Knobs) -> Step {
    WindowsRestart::new()
        .command(k.input("shutdown /r", "shutdown /g"))
        .check_command(k.input("dir", "ver"))
        .registry_keys(k.maybe(r"HKLM:\A"))
        .timeout(k.idle("1m", "2m"))
        .into()
}
