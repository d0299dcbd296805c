//! Gets a script to the guest, runs it and removes it, all in one command.

use gcp_comm::Command;
use gcp_types::internal::shell_quote;
use uuid::Uuid;

use super::script::Script;

pub(super) const BOOT_ID_FILE: &str = "/proc/sys/kernel/random/boot_id";

/// What the launcher prints once the script is saved, just before it starts it.
pub(super) const START_MARKER: &str = "gce-image:script-starts:";

/// Runs the first line of its input, which is a quoted program. So nothing that the program holds
/// is on a command line.
///
/// It is one line with no single quote or `!`, so any login shell passes it on unchanged.
const BOOTSTRAP: &str = concat!(
    r#"IFS= read -r gce_image_program || exit 125; "#,
    r#"gce_image_newline=$(printf "\nx"); gce_image_newline=${gce_image_newline%x}; "#,
    r#"eval "gce_image_program=$gce_image_program"; eval "$gce_image_program""#,
);

/// A shell reads a byte at a time, so for a longer script `cat` is worth starting.
const LONGEST_READ_BY_SHELL: usize = 2048;

/// Kills each process group of the session `$1`.
const KILL_SESSION: &str = r#"
    session=$1
    for file in /proc/[0-9]*/stat; do
        read -r stat <"$file" || continue
        set -- ${stat##*) }
        if [ "$4" = "$session" ]; then kill -s KILL -- "-$3"; fi
    done
    exit 0"#;

/// The files of one run of a script.
#[derive(Clone, Debug)]
pub(super) struct Files {
    pub(super) script: String,
    pub(super) variables: String,
    /// Holds the ids of the run's session and of the boot in which that means something.
    session: String,
    /// Holds the launcher's input, where that cannot come through the channel.
    pub(super) input: String,
}

impl Files {
    pub(super) fn new(folder: &str, script: Option<&str>) -> Self {
        let random = Uuid::new_v4().as_u64_pair().1;
        let stem = format!("{}/gce-image-{random:x}", folder.trim_end_matches('/'));
        // A bare name would be looked up on the PATH, or taken for an option.
        let explicit = |path: &str| match path.starts_with('/') {
            true => path.to_owned(),
            false => format!("./{path}"),
        };
        let own = |extension| explicit(&format!("{stem}.{extension}"));
        Self {
            script: script.map_or_else(|| own("sh"), explicit),
            variables: own("env"),
            session: own("pid"),
            input: own("in"),
        }
    }
}

/// How a saved script is started.
pub(super) struct Start {
    /// For the launcher's own shell.
    pub(super) command: String,
    /// The content of the file of variables, if there is one.
    pub(super) variables: Option<String>,
    /// Whether `command` may run the script as another ordinary user.
    pub(super) is_shared: bool,
}

/// One run of a script. It knows what the run leaves behind if it is cut off.
#[derive(Clone, Debug)]
pub(super) struct Launch {
    pub(super) files: Files,
    pub(super) keeps_files: bool,
}

impl Launch {
    pub(super) fn command() -> Command {
        shell(BOOTSTRAP).pty(false)
    }

    /// The same for input that was uploaded, since a terminal would change it.
    pub(super) fn command_on_terminal(&self) -> Command {
        let bootstrap = format!(r#"exec <"$1"; rm -f "$1"; {BOOTSTRAP}"#);
        shell(&bootstrap).arg(&self.files.input)
    }

    /// The script is saved whole before it starts, so a command in it that reads its input cannot
    /// swallow the rest, and half a script never runs.
    ///
    /// It uses the shell's own commands where it can, since starting programs is most of its cost.
    pub(super) fn input(&self, script: &Script, start: &Start) -> Vec<u8> {
        let path = shell_quote(&self.files.script);
        let session = shell_quote(&self.files.session);
        let (removal, save_script) = (self.removal(), saving(script.bytes(), &path));
        let mode = if start.is_shared { 755 } else { 700 };
        let save_variables = start.variables.as_ref().map_or(String::new(), |text| {
            let (text, file) = (shell_quote(text), shell_quote(&self.files.variables));
            format!("printf %s {text} | save {file} || give_up {file}")
        });
        let command = &start.command;
        let program = format!(
            r#"tidy() {{ {removal}; }}
pass_on() {{ tidy; trap - EXIT "$1"; kill -s "$1" $$; }}
make_way() {{ {{ [ ! -e "$1" ] && [ ! -L "$1" ] || rm -f "$1"; }} && umask 077 && set -C; }}
save() (make_way "$1" && cat >"$1")
give_up() {{ printf 'cannot save %s\n' "$1" >&2; exit 125; }}
trap tidy EXIT; trap 'pass_on HUP' HUP; trap 'pass_on PIPE' PIPE; trap 'pass_on TERM' TERM
(boot=; read -r boot <{BOOT_ID_FILE}; make_way {session} && echo $$ "$boot" >{session}) 2>/dev/null
{save_script} && chmod {mode} {path} || give_up {path}
{save_variables}
printf %s {START_MARKER}
({command}) </dev/null"#
        );
        [one_line(&program).as_bytes(), script.bytes()].concat()
    }

    /// The command and input that remove what the run has left, after ending it if `must_end`.
    ///
    /// That is done as root where `sudo` asks for no password, to reach what the script ran by it.
    pub(super) fn tidying(&self, must_end: bool) -> (Command, Vec<u8>) {
        let mut program = String::new();
        if must_end {
            let (file, kill) = (shell_quote(&self.files.session), shell_quote(KILL_SESSION));
            program = format!(
                r#"if read -r session boot <{file} && [ "$boot" = "$(cat {BOOT_ID_FILE})" ]; then
    set -- /bin/sh -c {kill} sh "$session"
    sudo -n "$@" || "$@"
fi 2>/dev/null
"#
            );
        }
        program += &self.removal();
        (Self::command(), one_line(&program).into_bytes())
    }

    fn removal(&self) -> String {
        let files = &self.files;
        let mut paths = vec![&files.session, &files.input];
        if !self.keeps_files {
            paths.extend([&files.script, &files.variables]);
        }
        let paths: Vec<_> = paths.into_iter().map(|path| shell_quote(path)).collect();
        format!("rm -f {}", paths.join(" "))
    }
}

/// Saves the input at the quoted `path`, and fails unless all of `script` came.
fn saving(script: &[u8], path: &str) -> String {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~' | b'\t' | b'\n');
    let size = script.len();
    if size > LONGEST_READ_BY_SHELL || !script.ends_with(b"\n") || !script.iter().all(is_plain) {
        return format!("save {path} && [ $(wc -c <{path}) -eq {size} ]");
    }
    let lines = script.iter().filter(|byte| **byte == b'\n').count();
    let copy = r#"while IFS= read -r line && printf '%s\n' "$line"; do left=$((left - 1)); done"#;
    format!("(make_way {path} && left={lines} && {copy} >{path} && [ $left -eq 0 ])")
}

/// `exec` makes the shell the leader of its session, and the one whose end the server reports.
fn shell(program: &str) -> Command {
    Command::raw("exec").args(["/bin/sh", "-c", program, "sh"])
}

fn one_line(program: &str) -> String {
    shell_quote(program).replace('\n', r#"'"$gce_image_newline"'"#) + "\n"
}

#[cfg(test)]
mod tests {
    use gcp_comm::{
        CommunicatorExt, ConnectorExt, HostKeys, KeyKind, Login, Patience, PrivateKey, Ssh,
        Streams, Target,
    };
    use gcp_emulator::{Emulator, Guest};

    use super::*;

    #[needs_sandbox::needs_sandbox]
    #[tokio::test]
    async fn a_script_is_saved_exactly_and_never_starts_if_it_was_cut_short() {
        let emulator = Emulator::builder().guest(Guest::Sandbox).start().await;
        let emulator = emulator.unwrap();
        let key = PrivateKey::generate(KeyKind::default()).await.unwrap();
        let keys = format!("admin:{}", key.public_key());
        let address = emulator.add_vm("vm", &keys).await.unwrap();
        let target = Target::new(address, Login::key("admin", key));
        let target = target.host_keys(HostKeys::trust_on_first_use());
        let ssh = Ssh::builder().port(emulator.ssh_port()).build();
        let guest = ssh.connect_when_ready(&target, &Patience::default()).await;
        let guest = guest.unwrap();

        let long = "x\n".repeat(LONGEST_READ_BY_SHELL);
        for text in [" a\\ \n\n\t%s $x\\\n-n\n", "é\0\n\n", "a\nb", &long] {
            let script = Script::from_bytes(text.into());
            let launch = Launch {
                files: Files::new("/tmp", None),
                keeps_files: false,
            };
            let start = Start {
                command: format!("cp {} /tmp/copy", launch.files.script),
                variables: None,
                is_shared: false,
            };
            let whole = launch.input(&script, &start);
            for (missing, code) in [(0, 0), (1, 125), (3, 125)] {
                let input = &whole[..whole.len() - missing];
                let streams = Streams::new().stdin(input);
                let exit = guest.execute(&Launch::command(), streams).await.unwrap();
                assert_eq!(exit.code(), Some(code), "{text:?} without {missing}");
            }
            let copy = guest.output(&Command::new("cat").arg("/tmp/copy")).await;
            assert!(copy.unwrap().stdout() == text.as_bytes(), "{text:?}");
        }
    }
}
