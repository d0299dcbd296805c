//! One build in a project of its own, with a random kind and a random fate.

use std::time::Duration;

use fastrand::Rng;
use gce_image::{
    Access, Build, BuildError, Cache, CancelHandle, Error, ErrorKind, Event, ImageConfig, Leftover,
    Machine, Network, NewDisk, Outcome, Provisioner, Provisioning, Result, Route, Scheduling,
    Shell, Source, StepContext, Sweep, Timeouts, Verify, async_trait,
};

use crate::faults::{Effect, Trouble, pick};
use crate::site::{Patience, Site, Thing, hasty};
use crate::tally::Tally;

pub(crate) const MUST_HAPPEN: [&str; 6] = [
    "builds that passed",
    "builds that failed",
    "builds that failed: cancelled",
    "builds that were dropped",
    "builds that started again",
    "VMs preempted",
];

const ODD: &str = "odd step";
/// About as many as a plain build makes.
const CALLS: usize = 20;
/// How long a build that meets lasting trouble tries a call, and waits for an answer.
const SHORT: Duration = Duration::from_millis(400);
const PASSING: [Effect; 7] = [
    Effect::Outage,
    Effect::RateLimit,
    Effect::LostReply,
    Effect::FailedOperation,
    Effect::Stall,
    Effect::StalledReply,
    Effect::StalledOperation,
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Plain,
    /// Through IAP, with OS Login.
    Private,
    Verified,
    Checkpoint,
    ExtraDisk,
}

/// What comes on top of up to two passing faults.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Nothing,
    Stockout,
    Preempted,
    Cancelled,
    /// Its handle is dropped during a step, so there is no result.
    Dropped,
    FailedStep,
    LastingTrouble,
}

#[derive(Debug)]
struct Story {
    project: String,
    kind: Kind,
    fate: Fate,
    troubles: Vec<Trouble>,
    /// The number of the event at which it is cancelled.
    cue: usize,
    preemption_retries: u32,
}

/// Runs the build, checks its result against the emulator, and empties its project.
pub(crate) async fn play(site: &Site, tally: &Tally, project: String, mut rng: Rng) {
    let story = Story::draw(project, &mut rng);
    site.add_project(&story.project).await;
    site.inject(&story.project, &story.troubles).await;
    let ending = story.build(site, tally).await;
    tally.count_strikes(&site.calm(&story.project).await);
    tally.count("builds");

    let mut reported = Vec::new();
    let leftovers = match &ending {
        Some(Ok(outcome)) => {
            tally.count("builds that passed");
            reported.push(outcome.image().unwrap().path());
            outcome.leftovers()
        }
        Some(Err(error)) => {
            tally.count("builds that failed");
            tally.count(format!("builds that failed: {}", error.kind()));
            error.leftovers()
        }
        None => {
            tally.count("builds that were dropped");
            return story.await_clean_up(site).await;
        }
    };
    if !leftovers.is_empty() {
        tally.count("builds that reported leftovers");
    }
    let failure = ending.as_ref().and_then(|result| result.as_ref().err());
    assert!(story.explains(failure, leftovers), "{story:?}: {ending:?}");

    let mut remains = site.remains(&story.project).await;
    if let Some(image) = reported.first() {
        let is_it = |thing: &Thing| thing.path == *image && thing.json["family"] == "web";
        let made = remains.iter().find(|thing| is_it(thing) && is_ready(thing));
        assert!(made.is_some(), "{story:?}: {remains:?}");
    }
    reported.extend(leftovers.iter().map(|left| left.resource().path()));
    let patience = Patience::new();
    while !remains.is_empty() {
        for thing in &remains {
            let is_known = reported.contains(&thing.path) || is_checkpoint(thing);
            assert!(is_known, "{story:?} leaked {thing:?}: {ending:?}");
        }
        story.remove(site, &remains).await;
        patience.pause((&story, &remains)).await;
        remains = site.remains(&story.project).await;
    }
}

fn is_ready(thing: &Thing) -> bool {
    thing.json["status"] == "READY"
}

/// A finished checkpoint stays for the next build, however this one ends.
fn is_checkpoint(thing: &Thing) -> bool {
    thing.path.ends_with("-after-1") && thing.json["status"] != "PENDING"
}

impl Story {
    fn draw(project: String, rng: &mut Rng) -> Self {
        let kind = match rng.u8(..10) {
            0 | 1 => Kind::Private,
            2 => Kind::Verified,
            3 => Kind::Checkpoint,
            4 => Kind::ExtraDisk,
            _ => Kind::Plain,
        };
        let fate = match rng.u8(..12) {
            0 => Fate::Stockout,
            1 => Fate::Preempted,
            2 | 3 => Fate::Cancelled,
            4 => Fate::Dropped,
            5 => Fate::FailedStep,
            6 | 7 => Fate::LastingTrouble,
            _ => Fate::Nothing,
        };
        // An `OddStep` has no cache key.
        let kind = match (kind, fate) {
            (Kind::Checkpoint, Fate::Dropped | Fate::Preempted | Fate::FailedStep) => Kind::Plain,
            _ => kind,
        };
        let mut troubles = Vec::new();
        for _ in 0..rng.u8(..=2) {
            troubles.push(Trouble::among(CALLS, pick(rng, &PASSING), rng));
        }
        if kind == Kind::Private {
            let methods = [
                "iap.connect",
                "oslogin.users.importSshPublicKey",
                "oslogin.users.sshPublicKeys.delete",
            ];
            let effect = pick(rng, &[Effect::Outage, Effect::LostReply]);
            troubles.push(Trouble::once(effect, pick(rng, &methods)));
        }
        match fate {
            Fate::Stockout => {
                troubles.push(Trouble::once(Effect::Stockout, "compute.instances.insert"));
            }
            Fate::LastingTrouble => troubles.push(lasting_trouble(rng)),
            _ => {}
        }
        Self {
            project,
            kind,
            fate,
            troubles,
            cue: rng.usize(1..=12),
            preemption_retries: rng.u32(..=1),
        }
    }

    fn config(&self, release: &CancelHandle) -> ImageConfig {
        let spot = Scheduling::builder()
            .provisioning(Provisioning::Spot)
            .preemption_retries(self.preemption_retries);
        let limit = (self.fate == Fate::LastingTrouble).then_some(SHORT * 5);
        let timeouts = Timeouts::builder()
            .maybe_state(limit)
            .maybe_connect(limit)
            .maybe_imaging(limit)
            .maybe_clean_up(limit.and(Some(SHORT)));
        let mut config = ImageConfig::builder()
            .project(&*self.project)
            .zone("us-central1-a")
            .fallback_zones(["us-central1-b"])
            .source(Source::family("debian-12").in_project("debian-cloud"))
            .machine(Machine::builder().scheduling(spot.build()).build())
            .timeouts(timeouts.build())
            .image_name("web-1")
            .image_family("web")
            .provision(Shell::inline(["true"]));
        config = match self.fate {
            Fate::Dropped | Fate::Preempted => config.provision(OddStep::Held(release.clone())),
            Fate::FailedStep => config.provision(OddStep::Failing),
            _ => config,
        };
        let config = match self.kind {
            Kind::Plain => config.build(),
            Kind::Private => {
                let access = Access::builder().route(Route::iap()).os_login(true);
                let network = Network::builder().external_ip(false);
                let config = config.access(access.build()).network(network.build());
                config.build()
            }
            Kind::Verified => {
                let verify = Verify::builder().check(Shell::inline(["true"]));
                config.verify(verify.build()).build()
            }
            Kind::Checkpoint => {
                let config = config.cache(Cache::default()).checkpoint();
                config.provision(Shell::inline(["true"])).build()
            }
            Kind::ExtraDisk => config
                .attach(NewDisk::builder().size_gb(10).build())
                .build(),
        };
        config.unwrap()
    }

    async fn build(&self, site: &Site, tally: &Tally) -> Option<Result<Outcome, BuildError>> {
        let cloud = match self.fate {
            Fate::LastingTrouble => site.cloud().with_retry(hasty(SHORT, SHORT)).unwrap(),
            _ => site.cloud().clone(),
        };
        let release = CancelHandle::new();
        let mut build = Build::start(&cloud, self.config(&release));
        let mut events = 0;
        while let Some(event) = build.next_event().await {
            events += 1;
            match (self.fate, event) {
                (_, Event::StartingAgain { .. }) => tally.count("builds that started again"),
                (Fate::Cancelled, _) if events == self.cue => build.cancel_handle().cancel(),
                (Fate::Dropped, Event::StepStarted { .. }) => return None,
                (Fate::Preempted, Event::StepStarted { name, .. })
                    if name == ODD && !release.is_cancelled() =>
                {
                    site.preempt(&self.project).await;
                    tally.count("VMs preempted");
                    release.cancel();
                }
                _ => {}
            }
        }
        Some(build.finish().await)
    }

    /// Only lasting trouble may cause leftovers, and a fault that passes may not fail a build.
    fn explains(&self, failure: Option<&BuildError>, leftovers: &[Leftover]) -> bool {
        let failure = failure.map(BuildError::kind);
        let is_expected = match self.fate {
            Fate::LastingTrouble => return true,
            Fate::Nothing | Fate::Stockout => failure.is_none(),
            Fate::Preempted if self.preemption_retries > 0 => failure.is_none(),
            Fate::Preempted => failure == Some(ErrorKind::Preempted),
            Fate::Cancelled => matches!(failure, None | Some(ErrorKind::Cancelled)),
            Fate::FailedStep => failure == Some(ErrorKind::CommandFailed),
            Fate::Dropped => false,
        };
        is_expected && leftovers.is_empty()
    }

    async fn await_clean_up(&self, site: &Site) {
        let patience = Patience::new();
        while let Some(thing) = site.remains(&self.project).await.first() {
            patience.pause((self, thing)).await;
        }
    }

    /// Images are the user's to delete, and the rest is a sweep's.
    async fn remove(&self, site: &Site, remains: &[Thing]) {
        let is_image = |thing: &&Thing| thing.path.contains("/images/");
        for image in remains.iter().filter(is_image).filter(|it| is_ready(it)) {
            let path = format!("compute/v1/{}", image.path);
            site.call("DELETE", path, None).await;
        }
        if !remains.iter().all(|thing| is_image(&thing)) {
            let sweep = Sweep::builder().project(&*self.project);
            let sweep = sweep.older_than(Duration::ZERO).build().unwrap();
            // The caller looks at what remains, which proves more than the report.
            let _ = sweep.delete(site.cloud()).await.unwrap();
        }
    }
}

fn lasting_trouble(rng: &mut Rng) -> Trouble {
    let changes = [
        "compute.instances.insert",
        "compute.instances.stop",
        "compute.instances.delete",
        "compute.images.insert",
    ];
    let effects = [
        Effect::Forbidden,
        Effect::Forbidden,
        Effect::Outage,
        Effect::LostReply,
        Effect::FailedOperation,
        Effect::Stall,
        Effect::StalledReply,
    ];
    let effect = pick(rng, &effects);
    let trouble = match rng.bool() {
        true => Trouble::once(effect, pick(rng, &changes)),
        false => Trouble::among(CALLS, effect, rng),
    };
    trouble.lasting().holding(SHORT * 2)
}

#[derive(Debug)]
enum OddStep {
    /// Lasts until the handle fires.
    Held(CancelHandle),
    Failing,
}

#[async_trait]
impl Provisioner for OddStep {
    fn name(&self) -> String {
        ODD.into()
    }

    async fn provision(&self, _: &mut StepContext) -> Result<()> {
        match self {
            Self::Held(release) => {
                release.cancelled().await;
                Ok(())
            }
            Self::Failing => Err(Error::new(ErrorKind::CommandFailed, "it was meant to fail")),
        }
    }
}
