//! A build's checks and requests, without the build.

use std::fmt;

use gcp_types::internal::{FormatVersion, events};
use gcp_types::{CancelHandle, Cloud, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::blueprint::{Blueprint, Metadata, PlannedImage, plan_copy};
use super::cache::Shortcut;
use super::preflight::Findings;
use super::{Event, Job, catching_panics};
use crate::google::{Mutation, Preview};
use crate::ownership::BuildId;
use crate::provision::Mask;
use crate::{CacheMiss, Image, ImageConfig, Reuse, Verify};

const REDACTED: &str = "<redacted>";

/// The metadata keys that a build sets to a plain yes or no.
const SWITCHES: [&str; 3] = [
    "block-project-ssh-keys",
    "enable-guest-attributes",
    "enable-oslogin",
];

/// What a build would do, found out with look-ups alone. It prints as the source, the warnings
/// and the requests.
///
/// It holds no raw encryption key and none of your metadata values, so it can go into a log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DryRun {
    format_version: FormatVersion,
    source: Image,
    warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cache_miss: Option<CacheMiss>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reuse: Option<Reuse>,
    requests: Vec<PlannedRequest>,
}

/// A request to Compute Engine that a build would send.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedRequest {
    method: String,
    path: String,
    body: Option<Value>,
}

impl DryRun {
    /// Runs the checks with which a build of `config` would start. It changes nothing, so the
    /// future can be dropped at any time.
    ///
    /// # Errors
    ///
    /// The error with which that build would end before it made anything: every mistake that
    /// the checks find, together.
    #[tracing::instrument(name = "dry_run", skip_all)]
    pub async fn of(cloud: &Cloud, config: &ImageConfig) -> Result<Self> {
        let (sender, mut events) = events();
        let (id, cancel) = (BuildId::random(), CancelHandle::new());
        let job = Job::new(cloud, config.clone(), id, sender, cancel)?;
        let rehearsal = catching_panics(Box::pin(job.rehearse())).await;
        let (source, requests) = rehearsal.map_err(|error| job.mask.error(error))?;

        // The events end with their sender.
        drop(job);
        let (mut warnings, mut cache_miss, mut reuse) = (Vec::new(), None, None);
        while let Some(event) = events.next().await {
            match event {
                Event::Warning { message } => warnings.push(message),
                Event::CacheHit { reuse: hit, .. } => reuse = Some(hit),
                Event::CacheMiss {
                    checkpoint: None,
                    miss,
                } => cache_miss = Some(miss),
                _ => {}
            }
        }
        // Look-ups answer in any order.
        warnings.sort();
        Ok(Self {
            format_version: FormatVersion,
            source,
            warnings,
            cache_miss,
            reuse,
            requests,
        })
    }

    /// The image that the VM would boot from.
    pub fn source(&self) -> &Image {
        &self.source
    }

    /// What is amiss but would not stop the build, such as a check that the caller may not make.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Why the cache, if it is on, does not have the image.
    pub fn cache_miss(&self) -> Option<&CacheMiss> {
        self.cache_miss.as_ref()
    }

    /// What the build would take from the cache. The requests are those that then remain.
    pub fn reuse(&self) -> Option<&Reuse> {
        self.reuse.as_ref()
    }

    /// The requests with which a build that meets no trouble makes its disks, its VM and its
    /// image, verifies the image and deletes what was temporary, in order.
    ///
    /// A real build has another id, and so other generated names, labels and deadlines.
    pub fn requests(&self) -> &[PlannedRequest] {
        &self.requests
    }
}

impl PlannedRequest {
    /// The API's method, such as `compute.instances.insert`.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The path below the API's root, such as `projects/acme/global/images`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The body, with `<redacted>` in place of raw keys and metadata values.
    pub fn body(&self) -> Option<&Value> {
        self.body.as_ref()
    }
}

impl Job {
    async fn rehearse(&self) -> Result<(Image, Vec<PlannedRequest>)> {
        let findings = self.preflight().await?;
        let mut callers = findings.metadata.clone();
        let mutations = match &findings.cache.shortcut {
            Some(Shortcut::Return(_)) => Vec::new(),
            Some(Shortcut::Copy(entry)) => {
                let plan = plan_copy(self, &entry.found);
                let mut copy = plan.with_labels(&entry.tag.labels());
                if self.would_replace_image().await? {
                    let candidate = plan.as_candidate(self, true)?;
                    copy.body["sourceImage"] = candidate.resource.path().into();
                    let mut all = vec![Mutation::insert(&candidate.resource, candidate.body)?];
                    all.extend(imaging(&copy, true)?);
                    all.push(Mutation::delete(&candidate.resource));
                    all
                } else {
                    imaging(&copy, false)?
                }
            }
            Some(Shortcut::Await) | None => self.rehearse_build(&findings, &mut callers).await?,
        };
        let requests = mutations.iter().map(|mutation| {
            let Preview {
                method,
                path,
                mut body,
            } = mutation.preview();
            if let Some(body) = &mut body {
                redact_metadata(body, &callers);
                redact_secrets(body, &self.mask);
            }
            PlannedRequest { method, path, body }
        });
        Ok((findings.source.image.clone(), requests.collect()))
    }

    async fn rehearse_build(
        &self,
        findings: &Findings,
        callers: &mut Metadata,
    ) -> Result<Vec<Mutation>> {
        Box::pin(self.preflight_test_vm(findings)).await?;
        let login = self.plan_login(findings).await?;
        let blueprint = self.blueprint(findings, &login)?;
        let replaces = self.would_replace_image().await?;
        let mut mutations = launching(&blueprint)?;
        mutations.extend(Box::pin(self.checkpoint_requests(findings)).await?);
        if blueprint.image.is_some() {
            mutations.push(Mutation::stop_vm(&blueprint.vm, blueprint.has_local_ssd));
        }
        match (&blueprint.image, &self.config.verify) {
            (Some(image), Some(verify)) => {
                let rest = self.rehearse_test(verify, image, replaces, findings, callers);
                mutations.extend(Box::pin(rest).await?);
            }
            (image, _) => {
                if let Some(image) = image {
                    let image = image.with_labels(&self.entry_labels(findings).await);
                    mutations.extend(imaging(&image, replaces)?);
                }
                mutations.push(Mutation::delete(&blueprint.vm));
            }
        }
        Ok(mutations)
    }

    /// The requests after the VM has stopped. The test VM's own metadata is added to `callers`.
    async fn rehearse_test(
        &self,
        verify: &Verify,
        plan: &PlannedImage,
        replaces: bool,
        findings: &Findings,
        callers: &mut Metadata,
    ) -> Result<Vec<Mutation>> {
        let entry_labels = self.entry_labels(findings).await;
        let candidate = plan.as_candidate(self, replaces)?;
        let mut image = self.foreseen_image(findings);
        image.image = candidate.as_made(None);
        let test = self.test_job(verify, plan.supplied_key())?;
        let findings = test.test_findings(image, findings).await?;
        let blueprint = test.blueprint(&findings, &test.plan_login(&findings).await?)?;

        let mut all = vec![
            Mutation::insert(&candidate.resource, candidate.body)?,
            Mutation::delete(&self.vm()),
        ];
        all.extend(launching(&blueprint)?);
        if replaces {
            all.extend(imaging(
                &plan_copy(self, &findings.source).with_labels(&entry_labels),
                true,
            )?);
        } else {
            all.extend(dating(plan));
            if let Some(family) = plan.family() {
                let patch = json!({"family": family});
                all.push(Mutation::patch_image(&plan.resource, patch));
            }
            let mut labels = self.ownership.lasting(&self.config.image.labels);
            labels.extend(entry_labels);
            all.push(Mutation::label_image(&plan.resource, &labels));
        }
        all.push(Mutation::delete(&blueprint.vm));
        all.extend(replaces.then(|| Mutation::delete(&candidate.resource)));
        callers.extend(findings.metadata);
        Ok(all)
    }

    /// Like a build, it presumes an old image where it may not look.
    async fn would_replace_image(&self) -> Result<bool> {
        if !self.config.force || self.config.skip_create_image {
            return Ok(false);
        }
        let old = self.unless_forbidden(self.compute.image(&self.names.image).await)?;
        Ok(!matches!(old, Some(None)))
    }
}

fn launching(blueprint: &Blueprint) -> Result<Vec<Mutation>> {
    let disks = blueprint.disks.iter();
    let disks = disks.filter_map(|disk| Some((&disk.resource, disk.insert.as_ref()?)));
    let all = disks.chain([(&blueprint.vm, &blueprint.vm_body)]);
    all.map(|(resource, body)| Mutation::insert(resource, body.clone()))
        .collect()
}

fn imaging(image: &PlannedImage, replaces: bool) -> Result<Vec<Mutation>> {
    let mut all = Vec::from_iter(replaces.then(|| Mutation::delete(&image.resource)));
    all.push(Mutation::insert(&image.resource, image.body.clone())?);
    all.extend(dating(image));
    Ok(all)
}

fn dating(image: &PlannedImage) -> Option<Mutation> {
    let deprecate = |dates| Mutation::deprecate(&image.resource, dates);
    image.deprecation.clone().map(deprecate)
}

/// Leaves only the build's own switches: any other value may hold the caller's text.
fn redact_metadata(body: &mut Value, callers: &Metadata) {
    let items = body.pointer_mut("/metadata/items");
    for item in items.and_then(Value::as_array_mut).into_iter().flatten() {
        let key = item.get("key").and_then(Value::as_str);
        let is_ours = key.is_some_and(|key| SWITCHES.contains(&key) && !callers.contains_key(key));
        if let Some(value) = item.get_mut("value")
            && !(is_ours && matches!(value.as_str(), Some("TRUE" | "FALSE")))
        {
            *value = REDACTED.into();
        }
    }
}

fn redact_secrets(value: &mut Value, mask: &Mask) {
    match value {
        Value::String(text) if text != REDACTED => *text = mask.text(text),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_secrets(item, mask)),
        Value::Object(fields) => {
            for (name, field) in fields {
                // An overlay may spell a field in snake case.
                match name.replace('_', "").to_ascii_lowercase().as_str() {
                    "rawkey" | "rsaencryptedkey" => *field = REDACTED.into(),
                    _ => redact_secrets(field, mask),
                }
            }
        }
        _ => {}
    }
}

impl fmt::Display for DryRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Starting from {}", self.source)?;
        if let Some(miss) = &self.cache_miss {
            write!(f, "\nCache miss: {miss}")?;
        }
        if let Some(reuse) = &self.reuse {
            write!(f, "\nCache hit: {reuse}")?;
        }
        for warning in &self.warnings {
            write!(f, "\nWarning: {warning}")?;
        }
        let mut requests = self.requests.iter();
        requests.try_for_each(|request| write!(f, "\n\n{request}"))
    }
}

impl fmt::Display for PlannedRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path)?;
        self.body().map_or(Ok(()), |body| write!(f, "\n{body:#}"))
    }
}
