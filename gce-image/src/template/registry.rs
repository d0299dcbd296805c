//! The provisioners, post-processors and data sources that a template may name.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::steps::{self, BuildNames};
use super::{DataSource, Settings, data, post};
use crate::{PostProcessor, Provisioner};

type Factory<T> = dyn Fn(&mut Settings<'_>, &BuildNames) -> Option<Arc<T>> + Send + Sync;
type DataFactory = dyn Fn(&mut Settings<'_>) -> Option<Arc<dyn DataSource>> + Send + Sync;

/// The plugins that a template may use: those that are built in, and your own.
///
/// A factory reads its [`Settings`] and gives `None` if one that it needs is wrong or not yet
/// known. It is called when the template is loaded and again when it is resolved, so it must have
/// no effect. What it gives is validated, and a problem whose path names a setting gets that line.
/// Yours replaces a built-in one of the same name, and is trusted in restricted mode.
#[derive(Clone)]
#[must_use]
pub struct Registry {
    pub(super) provisioners: BTreeMap<String, Plugin<dyn Provisioner>>,
    pub(super) post_processors: BTreeMap<String, Plugin<dyn PostProcessor>>,
    pub(super) data_sources: BTreeMap<String, Arc<DataFactory>>,
}

pub(super) struct Plugin<T: ?Sized> {
    pub(super) make: Arc<Factory<T>>,
    /// It runs the template's commands on this machine.
    pub(super) is_local: bool,
}

impl Registry {
    /// The built-in plugins.
    pub fn new() -> Self {
        let provisioners = [
            ("ansible", Plugin::new(steps::ansible::decode, true)),
            (
                "ansible-local",
                Plugin::new(steps::ansible_local::decode, false),
            ),
            ("file", Plugin::new(steps::file::decode, false)),
            (
                "powershell",
                Plugin::new(steps::windows::decode_powershell, false),
            ),
            (
                "windows-shell",
                Plugin::new(steps::windows::decode_batch, false),
            ),
            ("shell", Plugin::new(steps::shell::decode, false)),
            ("shell-local", Plugin::new(steps::shell_local::decode, true)),
            (
                "windows-restart",
                Plugin::new(steps::windows_restart::decode, false),
            ),
        ];
        let post_processor = |kind: &'static str| {
            let decode = move |settings: &mut Settings<'_>, build: &BuildNames| {
                post::decode(kind, settings, build)
            };
            (kind.into(), Plugin::new(decode, kind == "shell-local"))
        };
        let data_source = |kind: &'static str| -> (String, Arc<DataFactory>) {
            (
                kind.into(),
                Arc::new(move |settings| data::decode(kind, settings)),
            )
        };
        Self {
            provisioners: provisioners
                .map(|(kind, plugin)| (kind.into(), plugin))
                .into(),
            post_processors: post::KINDS.iter().copied().map(post_processor).collect(),
            data_sources: data::KINDS.iter().copied().map(data_source).collect(),
        }
    }

    /// Adds the provisioner `kind`. The settings that all steps have are read for it.
    pub fn provisioner<P: Provisioner + 'static>(
        mut self,
        kind: impl Into<String>,
        make: impl Fn(&mut Settings<'_>) -> Option<P> + Send + Sync + 'static,
    ) -> Self {
        let decode = move |settings: &mut Settings<'_>, _: &BuildNames| {
            let made = make(settings)?;
            steps::checked(settings, made, &[])
        };
        self.provisioners
            .insert(kind.into(), Plugin::new(decode, false));
        self
    }

    /// Adds the post-processor `kind`.
    pub fn post_processor<P: PostProcessor + 'static>(
        mut self,
        kind: impl Into<String>,
        make: impl Fn(&mut Settings<'_>) -> Option<P> + Send + Sync + 'static,
    ) -> Self {
        let decode = move |settings: &mut Settings<'_>, _: &BuildNames| {
            let made = make(settings)?;
            Some(Arc::new(post::checked(settings, made, &[])?) as Arc<dyn PostProcessor>)
        };
        self.post_processors
            .insert(kind.into(), Plugin::new(decode, false));
        self
    }

    /// Adds the data source `kind`.
    pub fn data_source<D: DataSource + 'static>(
        mut self,
        kind: impl Into<String>,
        make: impl Fn(&mut Settings<'_>) -> Option<D> + Send + Sync + 'static,
    ) -> Self {
        let decode: Arc<DataFactory> = Arc::new(move |settings| Some(Arc::new(make(settings)?)));
        self.data_sources.insert(kind.into(), decode);
        self
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry")
            .field("provisioners", &self.provisioners.keys())
            .field("post_processors", &self.post_processors.keys())
            .field("data_sources", &self.data_sources.keys())
            .finish()
    }
}

impl<T: ?Sized> Plugin<T> {
    fn new(
        make: impl Fn(&mut Settings<'_>, &BuildNames) -> Option<Arc<T>> + Send + Sync + 'static,
        is_local: bool,
    ) -> Self {
        let make = Arc::new(make);
        Self { make, is_local }
    }
}

impl<T: ?Sized> Clone for Plugin<T> {
    fn clone(&self) -> Self {
        Self {
            make: Arc::clone(&self.make),
            is_local: self.is_local,
        }
    }
}
