//! Steps and post-processors that use `build.*`, and so are made only when they run.

use std::fmt;
use std::sync::Arc;

use gcp_comm::{LocalPort, Login, Tunnel};
use gcp_types::{Diagnostics, Error, ErrorKind, Result, Secret, async_trait};

use super::assemble::Assembler;
use super::description::{BuildFacts, Late};
use super::policy::Use;
use super::registry::Plugin;
use super::steps::{BuildNames, StepSettings};
use super::{Settings, off_the_runtime, post};
use crate::provision::Mask;
use crate::{Artifact, PostContext, PostProcessor, Provisioner, StepContext};

pub(super) struct LateBlock<T: ?Sized> {
    pub(super) late: Arc<dyn Late>,
    pub(super) kind: String,
    pub(super) plugin: Plugin<T>,
    pub(super) assembler: Arc<Assembler>,
    pub(super) build: String,
    pub(super) names: BuildNames,
    pub(super) is_winrm: bool,
    /// Under IAP, `build.Host` and `build.Port` are those of a tunnel on this machine.
    pub(super) is_tunnelled: bool,
}

impl<T: ?Sized + Send + Sync + 'static> LateBlock<T> {
    /// `read_common` reads the settings that the plugin does not. What the template comes to hide
    /// is added to `mask`.
    async fn make(
        &self,
        facts: BuildFacts,
        mask: &Mask,
        read_common: fn(&mut Settings<'_>),
        uses: impl FnOnce(&T) -> Vec<Use> + Send + 'static,
    ) -> Result<Arc<T>> {
        let (late, assembler) = (Arc::clone(&self.late), Arc::clone(&self.assembler));
        let (plugin, names, build) = (self.plugin.clone(), self.names.clone(), self.build.clone());
        let made = off_the_runtime(move || {
            let mut problems = Diagnostics::new();
            assembler.host.renew_budget();
            let block = late.evaluate(&facts, &mut problems);
            let made = Settings::read(&block, &assembler.host, &mut problems, |settings| {
                read_common(settings);
                (plugin.make)(settings, &names).filter(|_| settings.is_known())
            });
            if let Some(made) = &made {
                assembler.allows(&build, &uses(made), &block.place, &mut problems);
            }
            assembler.reporter.tidy(problems).finish(|| made)
        });
        let made = made.await;
        mask.add(self.assembler.host.secrets());
        Ok(made??)
    }

    fn facts(&self, vm: &str, source_image: &str, host: &str, port: u16, user: &str) -> BuildFacts {
        let texts = [
            ("ID", vm),
            ("Host", host),
            ("User", user),
            ("ConnType", if self.is_winrm { "winrm" } else { "ssh" }),
            ("SourceImageName", source_image),
            ("PackerRunUUID", &self.assembler.host.run_id),
        ];
        // This builder has no HTTP server, and the others are the login's to fill in.
        let blanks = [
            "PackerHTTPAddr",
            "PackerHTTPIP",
            "PackerHTTPPort",
            "Password",
            "SSHPublicKey",
            "SSHPrivateKey",
            "WinRMPassword",
        ];
        let texts = texts.into_iter().chain(blanks.map(|name| (name, "")));
        let mut facts: BuildFacts = texts
            .map(|(name, text)| (name.into(), text.into()))
            .collect();
        facts.insert("Port".into(), i64::from(port).into());
        facts
    }

    /// Fills in the login's password and key, and has them masked.
    fn add_proofs(&self, login: &Login, facts: &mut BuildFacts) -> Result<()> {
        let mut add_secret = |name: &str, secret: &Secret| {
            facts.insert(name.into(), secret.expose().into());
            let hidden = self.assembler.host.hide(secret.expose());
            hidden.map_err(|fault| Error::new(ErrorKind::InvalidInput, fault.message))
        };
        if let Some(password) = login.password_secret() {
            add_secret("Password", password)?;
            if self.is_winrm {
                add_secret("WinRMPassword", password)?;
            }
        }
        if let Some(key) = login.private_key() {
            add_secret("SSHPrivateKey", &key.to_openssh()?)?;
            facts.insert("SSHPublicKey".into(), key.public_key().to_string().into());
        }
        // Under OS Login that key opens every VM that the service itself may enter.
        if self.assembler.host.is_restricted() {
            facts.remove("SSHPrivateKey");
        }
        Ok(())
    }
}

impl<T: ?Sized> fmt::Debug for LateBlock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LateBlock").field(&self.kind).finish()
    }
}

#[async_trait]
impl Provisioner for LateBlock<dyn Provisioner> {
    fn name(&self) -> String {
        self.kind.clone()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        let (target, is_restricted) = (context.target(), self.assembler.host.is_restricted());
        let (mut host, mut port) = (target.host().to_owned(), context.port());
        let mut tunnel = None;
        if self.is_tunnelled && !is_restricted {
            let far_end = Tunnel::new(0, &host, port);
            let opened = LocalPort::open(Arc::clone(target.dialer()), &far_end).await?;
            let near_end = tunnel.insert(opened).address();
            (host, port) = (near_end.ip().to_string(), near_end.port());
        }

        let (vm, image) = (context.vm().name(), context.source_image().name());
        let login = target.login();
        let mut facts = self.facts(vm.as_str(), image.as_str(), &host, port, login.user());
        self.add_proofs(login, &mut facts)?;

        let read_common = |settings: &mut Settings<'_>| drop(StepSettings::read(settings));
        let mask = context.log.mask();
        let provisioner = self.make(facts, mask, read_common, |_| Vec::new()).await?;
        mask.add(provisioner.secrets());
        crate::provision::check_guest_os(provisioner.guest_os(), context.guest_os())?;
        if let Some(limit) = provisioner.reconnect_timeout() {
            context.reconnect_timeout = limit;
        }
        provisioner.provision(context).await
    }
}

#[async_trait]
impl PostProcessor for LateBlock<dyn PostProcessor> {
    fn name(&self) -> String {
        self.kind.clone()
    }

    async fn process(&self, input: &Artifact, context: &mut PostContext) -> Result<Artifact> {
        let known = context.facts();
        let mut facts = self.facts(
            known.vm().name().as_str(),
            known.source_image().name().as_str(),
            known.host().unwrap_or_default(),
            known.port().unwrap_or_default(),
            known.user().unwrap_or_default(),
        );
        if let Some((login, ..)) = &known.login {
            self.add_proofs(login, &mut facts)?;
        }
        let config = context.workshop.config().clone();
        let mask = context.log.mask();
        let made = self.make(facts, mask, post::read_common, move |made| {
            made.uses(&config)
        });
        let processor = made.await?;
        mask.add(processor.secrets());
        processor.process(input, context).await
    }
}
