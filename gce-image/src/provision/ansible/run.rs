//! Gives Ansible a way to the guest, and runs it.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;
use gcp_comm::{CommunicatorExt, LocalPort, PublicKey, Tunnel};
use gcp_types::internal::shell_quote;
use gcp_types::{Error, ErrorKind, Result, Secret};
use tokio::process::Command;

use super::galaxy::Content;
use super::{Ansible, variables};
use crate::provision::exit::judge;
use crate::provision::local::process::{self, Scratch};
use crate::{OutputStream, StepContext};

const HOST_KEY_CHECKING: &str = "ANSIBLE_HOST_KEY_CHECKING";

impl Ansible {
    pub(super) async fn run(&self, context: &mut StepContext) -> Result<()> {
        if context.connection.is_winrm() {
            let message = "Ansible connects by SSH, and this build by WinRM";
            return Err(Error::new(ErrorKind::Unsupported, message)
                .with_advice("reach the guest by SSH, or run ansible-playbook in a local step"));
        }
        if !self.skip_version_check {
            self.check_version().await?;
        }
        self.install_requirements(context).await?;

        let target = context.target();
        let tunnel = Tunnel::new(self.local_port, target.host(), context.port());
        let way = LocalPort::open(Arc::clone(target.dialer()), &tunnel).await?;
        let port = way.address().port();
        let scratch = Scratch::new()?;
        let (inventory, _removes_inventory) = self.inventory(port, &scratch, context)?;
        let known_hosts = scratch.write("known_hosts", known_hosts(port, context).await?, 0o600)?;

        let mut command = self.surroundings.command(&self.command)?;
        for (name, value) in [(HOST_KEY_CHECKING, "True"), ("PYTHONUNBUFFERED", "1")] {
            if !self.surroundings.variables.has(name) {
                command.env(name, value);
            }
        }
        let vars = self.vars.iter();
        let vars = scratch.write("vars.yml", variables::literal_file(vars), 0o600)?;
        command
            .arg(reference("--extra-vars=", &vars))
            .args(self.ssh_arguments(&known_hosts, context))
            .args(self.arguments_without_secrets(&scratch, context)?)
            .arg(self.login_argument(&scratch, context)?)
            .arg("-i")
            .arg(inventory)
            .arg(self.surroundings.locate(&self.playbook)?);

        // A playbook may restart the guest.
        context.expect_disconnect();
        let outcome = run_reporting(command, &self.command, context).await;
        outcome.map_err(|error| match way.next_failure().now_or_never() {
            Some(failure) => error.with_source(failure),
            None => error,
        })
    }

    async fn check_version(&self) -> Result<()> {
        let mut command = self.surroundings.command(&self.command)?;
        command.arg("--version");
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let exit = process::run(command, &mut stdout, &mut stderr).await;
        let exit = exit.map_err(|error| error.with_advice("install Ansible, or set command"))?;
        let printed = String::from_utf8_lossy(&stdout);
        let mut numbers = printed.split(|c: char| !c.is_ascii_digit() && c != '.');
        let major = numbers.find_map(|number| number.split_once('.')?.0.parse::<u32>().ok());
        if exit.success() && major.is_some_and(|major| major >= 2) {
            return Ok(());
        }
        let said = format!("{printed}{}", String::from_utf8_lossy(&stderr));
        let message = format!(
            "{} --version does not report Ansible 2 or newer: it ended with {exit} after: {}",
            self.command,
            said.trim().lines().last().unwrap_or("no output")
        );
        Err(Error::new(ErrorKind::CommandFailed, message)
            .with_advice("for a wrapper script, set skip_version_check"))
    }

    async fn install_requirements(&self, context: &StepContext) -> Result<()> {
        let Some(file) = &self.galaxy_file else {
            return Ok(());
        };
        let file = self.surroundings.locate(file)?;
        for content in Content::of_file(&file).await? {
            let mut command = self.surroundings.command(&self.galaxy_command)?;
            command.args(content.install()).arg(&file);
            command.args(self.galaxy_force_install.then_some("-f"));
            command.args(self.galaxy_force_with_deps.then_some("--force-with-deps"));
            let folder = match content {
                Content::Roles => &self.galaxy_roles_path,
                Content::Collections => &self.galaxy_collections_path,
            };
            if let Some(folder) = folder {
                command.arg("-p").arg(self.surroundings.locate(folder)?);
            }
            run_reporting(command, &self.galaxy_command, context).await?;
        }
        Ok(())
    }

    /// Our options are in both lists, since a project may replace either with its own.
    fn ssh_arguments(&self, known_hosts: &Path, context: &StepContext) -> [String; 2] {
        // The user's own file stays in force for other hosts, and is not written to.
        let option = format!("GlobalKnownHostsFile=\"{}\"", known_hosts.display());
        let mut ours = format!("-o {} -o UpdateHostKeys=no", shell_quote(&option));
        if context.target().login().private_key().is_some() {
            ours += " -o IdentitiesOnly=yes";
        }
        let theirs = self.ssh_extra_args.join(" ");
        [
            format!("--ssh-common-args={ours}"),
            format!("--ssh-extra-args={theirs} {ours}"),
        ]
    }

    /// Moves each `--extra-vars` that holds one of the build's secrets into a file.
    fn arguments_without_secrets(
        &self,
        scratch: &Scratch,
        context: &StepContext,
    ) -> Result<Vec<OsString>> {
        let (mut arguments, mut previous) = (Vec::new(), "");
        for (index, argument) in self.extra_arguments.iter().map(Secret::expose).enumerate() {
            let vars = variables::in_argument(previous, argument);
            previous = argument;
            if context.log.holds_secret(argument) {
                if let Some((option, vars)) = vars
                    && let Some(text) = variables::as_file(vars)
                {
                    let file = scratch.write(&format!("extra-{index}.yml"), text, 0o600)?;
                    arguments.push(reference(option, &file));
                    continue;
                }
                let number = index + 1;
                context.log.warn(&format!("extra argument {number} holds a secret, which shows in this machine's process list"));
            }
            arguments.push(argument.into());
        }
        Ok(arguments)
    }

    fn login_argument(&self, scratch: &Scratch, context: &StepContext) -> Result<OsString> {
        let login = context.target().login();
        let key = login.private_key().map(|key| {
            let path = scratch.write("key", key.to_openssh()?.expose(), 0o600)?;
            Ok::<_, Error>(path.to_string_lossy().into_owned())
        });
        let key = key.transpose()?;
        let vars = [
            ("ansible_ssh_private_key_file", key.as_deref()),
            (
                "ansible_password",
                login.password_secret().map(Secret::expose),
            ),
            // The connection prefers it to `ansible_user`.
            (
                "ansible_ssh_user",
                self.keeps_login_user.then_some(login.user()),
            ),
        ];
        let vars = vars
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)));
        let file = scratch.write("login.yml", variables::literal_file(vars), 0o600)?;
        Ok(reference("--extra-vars=", &file))
    }
}

fn reference(option: &str, file: &Path) -> OsString {
    let mut argument = OsString::from(format!("{option}@"));
    argument.push(file);
    argument
}

async fn run_reporting(command: Command, title: &str, context: &StepContext) -> Result<()> {
    let mut stdout = context.output(OutputStream::Stdout);
    let mut stderr = context.output(OutputStream::Stderr);
    let exit = process::run(command, &mut stdout, &mut stderr).await?;
    judge(&exit, &[0], title)
}

/// Lists the guest's keys for the local port, and for its own address.
async fn known_hosts(local_port: u16, context: &StepContext) -> Result<String> {
    let (host, port) = (context.target().host(), context.port());
    let own = match port {
        22 => host.to_owned(),
        _ => format!("[{host}]:{port}"),
    };
    let keys = host_keys(context).await?;
    let line = |key| format!("[127.0.0.1]:{local_port},{own} {key}\n");
    Ok(keys.iter().map(line).collect())
}

/// The keys that the build trusts. If the caller judges them, the guest is asked for its own.
async fn host_keys(context: &StepContext) -> Result<Vec<PublicKey>> {
    let mut keys = context.connection.host_keys().await;
    if keys.is_empty() {
        let command = gcp_comm::Command::raw("cat /etc/ssh/ssh_host_*_key.pub");
        let output = context.communicator().output(&command).await?;
        let text = String::from_utf8_lossy(output.stdout());
        keys.extend(text.lines().filter_map(|line| line.parse().ok()));
    }
    if keys.is_empty() {
        let message = "Ansible cannot check the guest: /etc/ssh holds no public host key";
        return Err(Error::new(ErrorKind::HostKey, message)
            .with_advice("leave access.host_keys at its default"));
    }
    Ok(keys)
}
