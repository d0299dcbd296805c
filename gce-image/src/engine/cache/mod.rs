//! A build's use of the cache: what it takes, and how it labels what it offers.

mod look_up;
mod race;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gcp_types::{ErrorKind, Labels, Result};

pub(super) use race::Making;

use super::preflight::Findings;
use super::{Event, Job, UndoLog};
use crate::cache::{
    Cache, CacheMiss, Chain, Checks, Digest, Entry, Kind, Origin, Resolved, Reuse, Summary, Tag,
    Wanted, digest_of_steps,
};
use crate::google::FoundImage;
use crate::{Image, Verify};

/// What the look-up has settled. The default takes nothing and offers nothing.
#[derive(Debug, Default)]
pub(super) struct CachePlan {
    pub(super) shortcut: Option<Shortcut>,
    offer: Option<Offer>,
    /// The id of the image that had the new one's name, and was no use.
    refused_id: Option<String>,
    is_spoilt: AtomicBool,
    has_started_afresh: AtomicBool,
}

/// A way to the image that needs no VM.
#[derive(Debug)]
pub(super) enum Shortcut {
    Return(Image),
    Copy(Box<Entry>),
    /// Another build is at work on the name, and may be making the same image.
    Await,
}

/// The checkpoint that the VM starts from.
#[derive(Clone, Debug)]
pub(super) struct Resume {
    pub(super) steps_done: usize,
    pub(super) image: FoundImage,
}

/// What the labels of a build's own entries are made of.
#[derive(Debug)]
struct Offer {
    chain: Chain,
    checks: Checks,
    origin: Origin,
    /// That of the checkpoint which the VM starts from.
    inherited: Option<Origin>,
}

impl CachePlan {
    /// From now on the disk is not what its key says, so nothing more becomes an entry.
    pub(super) fn spoil(&self) {
        self.is_spoilt.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_spoilt(&self) -> bool {
        self.is_spoilt.load(Ordering::Relaxed)
    }

    /// The VM boots the source after all, so it inherits nothing from a checkpoint.
    pub(super) fn start_afresh(&self) {
        self.has_started_afresh.store(true, Ordering::Relaxed);
    }

    fn origin(&self) -> Option<Origin> {
        let offer = self.offer.as_ref()?;
        let is_resumed = !self.has_started_afresh.load(Ordering::Relaxed);
        let inherited = offer.inherited.as_ref().filter(|_| is_resumed);
        Some(inherited.unwrap_or(&offer.origin).clone())
    }
}

impl Job {
    /// Gives the image if it can be had without a VM.
    pub(super) async fn take_shortcut(
        &self,
        findings: &Findings,
        undo: &mut UndoLog,
    ) -> Result<Option<Image>> {
        match &findings.cache.shortcut {
            None => Ok(None),
            Some(Shortcut::Return(image)) => Ok(Some(self.return_image(image.clone()))),
            Some(Shortcut::Await) => self.await_twin(findings).await,
            Some(Shortcut::Copy(entry)) => self.copy_entry(entry, findings, undo).await,
        }
    }

    async fn copy_entry(
        &self,
        entry: &Entry,
        findings: &Findings,
        undo: &mut UndoLog,
    ) -> Result<Option<Image>> {
        use ErrorKind::{Busy, InvalidInput, NotFound, Permission};
        let making = Making::Copy(entry);
        let error = match self.make_or_adopt(making, findings, undo).await {
            Ok(image) => return Ok(Some(image)),
            Err(error) => error,
        };
        // The entry may have gone since the look-up, or be closed to this caller.
        let may_be_the_entry = matches!(error.kind(), Busy | InvalidInput | NotFound | Permission);
        // Once it has been copied, the entry is not to blame, and the old image may be gone.
        if !may_be_the_entry || undo.staged.is_some() || !self.abandon_attempt(undo).await {
            return Err(error);
        }
        *undo = UndoLog::default();
        let message = self.mask.text(error.message());
        self.record.note_reuse(None);
        self.report_miss(None, CacheMiss::Unusable { message });
        Ok(None)
    }

    /// Makes another build's image the result of this one.
    fn return_image(&self, image: Image) -> Image {
        self.record.note_reuse(Some(Reuse::Returned {
            image: image.clone(),
        }));
        self.events.send(Event::ImageReady {
            image: image.clone(),
        });
        image
    }

    fn report_hit(&self, reuse: Reuse, age: Duration) {
        self.record.note_reuse(Some(reuse.clone()));
        let age = age.into();
        self.events.send(Event::CacheHit { reuse, age });
    }

    fn report_miss(&self, checkpoint: Option<usize>, miss: CacheMiss) {
        self.events.send(Event::CacheMiss { checkpoint, miss });
    }

    /// All labels of the checkpoint after `steps_done` steps, or `None` if it is not to be saved.
    pub(super) async fn checkpoint_labels(
        &self,
        findings: &Findings,
        steps_done: usize,
    ) -> Option<Labels> {
        let tag = self.tag(findings, Some(steps_done)).await?;
        Some(self.ownership.lasting(&tag.labels()))
    }

    /// The labels that make the new image an entry, once it has passed its checks. There may be none.
    pub(super) async fn entry_labels(&self, findings: &Findings) -> Labels {
        let tag = self.tag(findings, None).await;
        let origin = findings.cache.origin();
        let origin = origin.filter(|_| !self.config.checkpoints.is_empty());
        let tag = tag.or_else(|| origin.map(Tag::uncached));
        tag.map(|tag| tag.labels()).unwrap_or_default()
    }

    async fn tag(&self, findings: &Findings, checkpoint: Option<usize>) -> Option<Tag> {
        let (plan, cache) = (&findings.cache, self.config.cache.as_ref()?);
        let offer = plan.offer.as_ref()?;
        let wanted = offer.wanted(cache, checkpoint).ok()?;
        let now = self.read_inputs(findings).await.ok();
        let now = now.and_then(|now| now.wanted(cache, checkpoint).ok());
        let flaw = match now {
            _ if plan.is_spoilt() => "a step has failed",
            Some(now) if (&now.key, &now.checks) == (&wanted.key, &wanted.checks) => {
                return Some(Tag {
                    verified: wanted.checks.digest().map(str::to_owned),
                    kind: wanted.kind,
                    key: wanted.key,
                    origin: plan.origin()?,
                    inputs: wanted.inputs,
                });
            }
            _ => "an input has changed since the build began",
        };
        let what = checkpoint.map_or("image", |_| "checkpoint");
        self.warn(format!("the {what} is not cached: {flaw}"));
        None
    }

    /// Reads the steps' files as they are now.
    async fn read_inputs(&self, findings: &Findings) -> Result<Offer> {
        let resolved = Resolved {
            source: &findings.source.image,
            guest_os: findings.source.guest_os(),
            metadata: &findings.metadata,
            secure_boot_keys: findings.secure_boot_keys.as_ref(),
        };
        let chain = Box::pin(Chain::of(&self.config, resolved)).await?;
        let checks = match self.config.cache.as_ref().and(self.config.verify.as_ref()) {
            None => Checks::None,
            Some(verify) => Box::pin(self.read_checks(verify, findings)).await?,
        };
        Ok(Offer {
            chain,
            checks,
            origin: Origin::now(self.ownership.id()),
            inherited: None,
        })
    }

    /// To boot on another machine, or to accept another login, is a test of its own.
    async fn read_checks(&self, verify: &Verify, findings: &Findings) -> Result<Checks> {
        let mut test_vm = None;
        if verify.machine.is_some() || verify.access.is_some() {
            let config = verify.config(&self.config, None);
            let metadata = config.machine.read_metadata().await?;
            test_vm = Some(config.disk_inputs(findings.source.guest_os(), &metadata));
        }
        let digest = digest_of_steps(&self.config, &verify.checks, test_vm).await?;
        Ok(digest.map_or(Checks::Unknown, |digest| Checks::Digest(digest.to_string())))
    }
}

impl Offer {
    /// The entry for the checkpoint after so many steps, or else for the image.
    fn wanted(&self, cache: &Cache, checkpoint: Option<usize>) -> Result<Wanted, CacheMiss> {
        let chain = &self.chain;
        if let Some(obstacle) = chain.obstacle() {
            let message = obstacle.to_owned();
            return Err(CacheMiss::Unusable { message });
        }
        let steps = chain.steps().iter().take(checkpoint.unwrap_or(usize::MAX));
        let steps: Vec<_> = steps
            .map_while(|it| it.as_ref().map(Digest::to_string))
            .collect();
        let (kind, key, options, checks) = match checkpoint {
            Some(done) => (Kind::Checkpoint, chain.key_after(done), None, Checks::None),
            None => (
                Kind::Image,
                chain.final_key(),
                Some(chain.image()),
                self.checks.clone(),
            ),
        };
        let step = steps.len() + 1;
        Ok(Wanted {
            kind,
            key: key.ok_or(CacheMiss::UnknownInputs { step })?.to_string(),
            inputs: Summary::new(
                &chain.source().to_string(),
                &chain.settings().to_string(),
                &options.map(|it| it.to_string()).unwrap_or_default(),
                &steps.iter().map(String::as_str).collect::<Vec<_>>(),
            ),
            checks,
            max_age: cache.max_age(),
        })
    }
}
