//! Reads a template's data sources, and yields its configs.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use gcp_types::{Cloud, Diagnostics, Error, ErrorKind, Result};

use super::assemble::{Assembled, ReadyData};
use super::description::DataValues;
use super::value::Value;
use super::{Template, TemplateBuild, off_the_runtime};
use crate::{Build, ImageConfig};

const READS_AT_ONCE: usize = 8;

/// One build of a template, ready to start.
#[derive(Clone, Debug)]
pub struct ResolvedBuild {
    summary: TemplateBuild,
    config: ImageConfig,
    cloud: Cloud,
}

impl ResolvedBuild {
    /// Its name, its options and what was skipped.
    pub fn summary(&self) -> &TemplateBuild {
        &self.summary
    }

    /// An ordinary config, for a [`Build`] or a [`DryRun`](crate::DryRun).
    pub fn config(&self) -> &ImageConfig {
        &self.config
    }

    /// The cloud that you gave, or else the one that the template describes.
    pub fn cloud(&self) -> &Cloud {
        &self.cloud
    }

    /// Starts the config in the cloud.
    pub fn start(&self) -> Build {
        Build::start(&self.cloud, self.config.clone())
    }
}

/// What is to do after one evaluation.
enum Next {
    Read(Vec<ReadyData>),
    Build(Vec<Assembled>),
}

impl Template {
    /// Reads the data sources, and gives each selected build.
    ///
    /// A `cloud` wins over the template's credentials and endpoints. With `None` those apply, and
    /// failing them the default credentials, as in Packer; restricted mode refuses `None`.
    ///
    /// # Errors
    ///
    /// A data source's failure, or one whose [`diagnostics`](Error::diagnostics) say what is wrong
    /// now that all values are known.
    pub async fn resolve(&self, cloud: Option<&Cloud>) -> Result<Vec<ResolvedBuild>> {
        if cloud.is_none() && self.assembler.host.is_restricted() {
            let message = "a restricted template needs a Cloud from its caller";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let resolved = self.resolve_unmasked(cloud).await;
        resolved.map_err(|error| self.assembler.reporter.mask_error(error))
    }

    async fn resolve_unmasked(&self, given: Option<&Cloud>) -> Result<Vec<ResolvedBuild>> {
        let mut data = DataValues::new();
        let mut data_cloud = given.cloned();
        let builds = loop {
            let sources = match self.evaluate(&data).await? {
                Next::Build(builds) => break builds,
                Next::Read(sources) => sources,
            };
            let cloud = match data_cloud.take() {
                Some(cloud) => cloud,
                None => Cloud::from_env().await?,
            };
            let reads: Vec<_> = sources
                .into_iter()
                .map(|source| self.read(source, &cloud))
                .collect();
            let outputs: Vec<_> = stream::iter(reads)
                .buffered(READS_AT_ONCE)
                .try_collect()
                .await?;
            data.extend(outputs);
            data_cloud = Some(cloud);
        };

        let masked = self.assembler.reporter.build_masker();
        let mut resolved = Vec::new();
        for Assembled { summary, whole } in builds {
            let (mut config, settings) = whole.ok_or_else(|| {
                let message = format!(
                    "{} has settings that cannot be known before its VM exists",
                    summary.name
                );
                Error::new(ErrorKind::InvalidInput, message)
            })?;
            config.masked.extend(self.assembler.host.secrets());
            let cloud = match given {
                Some(cloud) => cloud.clone(),
                None => settings.connect().await?,
            };
            resolved.push(ResolvedBuild {
                summary: masked(summary),
                config,
                cloud,
            });
        }
        Ok(resolved)
    }

    async fn evaluate(&self, data: &DataValues) -> Result<Next> {
        let (format, assembler) = (Arc::clone(&self.format), Arc::clone(&self.assembler));
        let data = data.clone();
        let next = off_the_runtime(move || {
            let mut problems = Diagnostics::new();
            assembler.host.renew_budget();
            let description = format.describe(&data, &mut problems);
            let sources = assembler.data_sources(&description, &mut problems);
            let next = match sources.is_empty() {
                true => Next::Build(assembler.builds(&description, &mut problems)),
                false => Next::Read(sources),
            };
            assembler.reporter.tidy(problems).finish(|| Some(next))
        });
        Ok(next.await??)
    }

    async fn read(&self, ready: ReadyData, cloud: &Cloud) -> Result<((String, String), Value)> {
        let ReadyData { key, source } = ready;
        let output = source.read(cloud).await;
        let in_source = |error: Error| error.context(format!("data.{}.{}", key.0, key.1));
        let value = Value::from(&output.map_err(in_source)?);
        if source.is_sensitive() {
            let hidden = self.assembler.host.hide_value(&value);
            hidden
                .map_err(|fault| in_source(Error::new(ErrorKind::InvalidInput, fault.message)))?;
        }
        Ok((key, value))
    }
}
