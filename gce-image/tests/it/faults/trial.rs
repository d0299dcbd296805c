//! One kind of build, run again and again with a fault at each of its calls.

use std::time::Duration;

use gce_image::{
    Access, Build, BuildError, Cache, Cloud, ErrorKind, ImageConfig, Leftover, Machine, Network,
    NewDisk, Outcome, Resource, Route, ScratchDisk, Shell, Source, Sweep, Timeouts, Verify,
};
use gcp_emulator::{Emulator, Fault, Guest, InjectedFault};

use crate::support::{hasty, json_of, remains};

const AMPLE: Duration = Duration::from_secs(60);
const SHORT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Plain,
    /// With the cache and a shutdown script. Only the calls that the checkpoint adds go wrong.
    Checkpoint,
    /// Through IAP, with OS Login.
    Private,
    /// With a kept disk, a scratch one, and a regional one that is imaged.
    Disks,
    /// With a test VM and a family. Only the calls from the image's insert on are tried.
    Verified,
}

/// The `nth` call of `method` in a build that meets no fault.
#[derive(Debug)]
pub(super) struct Call {
    pub(super) method: String,
    nth: usize,
    pub(super) starts_operation: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Caller {
    Patient,
    /// Soon stops retrying, for faults that last.
    Impatient,
    /// Cancels when the fault strikes, and then lifts it.
    Cancelling,
}

pub(super) struct Trials {
    kind: Kind,
    emulator: Emulator,
    /// Shared, since setting up its clients costs more than a build.
    cloud: Cloud,
    /// Each build has a project of its own.
    project: String,
    count: usize,
}

impl Trials {
    /// Also gives the calls of a build that meets no fault.
    pub(super) async fn of(kind: Kind) -> (Self, Vec<Call>) {
        // Operations take a moment, so that each is waited for.
        let builder = Emulator::builder().guest(Guest::Recorder);
        let builder = builder.operation_time(Duration::from_millis(2));
        let emulator = builder.start().await.unwrap();
        let mut trials = Self {
            kind,
            cloud: emulator.cloud().with_retry(hasty(AMPLE)).unwrap(),
            emulator,
            project: String::new(),
            count: 0,
        };
        let config = trials.next_config(AMPLE);
        Build::start(&trials.cloud, config).finish().await.unwrap();

        let mut calls: Vec<Call> = Vec::new();
        for request in trials.emulator.requests() {
            let earlier = calls.iter().filter(|call| call.method == request.method());
            calls.push(Call {
                method: request.method().to_owned(),
                nth: 1 + earlier.count(),
                starts_operation: request.query("requestId").is_some()
                    || request.method().ends_with(".setLabels"),
            });
        }
        if let Kind::Verified = kind {
            let is_imaging = |call: &Call| call.method == "compute.images.insert";
            calls.drain(..calls.iter().position(is_imaging).unwrap());
        }
        assert!(calls.len() >= 16, "{calls:?}");
        if let Kind::Checkpoint = kind {
            let first = |method| calls.iter().position(|call| call.method == method);
            // Two looks at the VM come before the one, and a wait and a look after the other.
            let begin = first("compute.instances.setMetadata").unwrap() - 2;
            let end = first("compute.instances.start").unwrap() + 2;
            calls = calls.drain(begin..=end).collect();
        }
        (trials, calls)
    }

    fn next_config(&mut self, clean_up: Duration) -> ImageConfig {
        self.count += 1;
        self.project = format!("trial-{}", self.count);
        self.emulator.add_project(&self.project).unwrap();
        let config = ImageConfig::builder()
            .project(&*self.project)
            .zone("us-central1-a")
            .source(Source::family("debian-12").in_project("debian-cloud"))
            .timeouts(Timeouts::builder().clean_up(clean_up).build())
            .image_name("web-1")
            .provision(Shell::inline(["true"]));
        let config = match self.kind {
            Kind::Plain => config.build(),
            Kind::Verified => {
                let verify = Verify::builder().check(Shell::inline(["true"]));
                config.image_family("web").verify(verify.build()).build()
            }
            Kind::Checkpoint => {
                let machine = Machine::builder().metadata([("shutdown-script", "true")]);
                let config = config.machine(machine.build()).cache(Cache::default());
                let config = config.checkpoint().provision(Shell::inline(["true"]));
                config.build()
            }
            Kind::Private => {
                let access = Access::builder().route(Route::iap()).os_login(true);
                let network = Network::builder().external_ip(false);
                config
                    .access(access.build())
                    .network(network.build())
                    .build()
            }
            Kind::Disks => {
                let disk = || NewDisk::builder().size_gb(200);
                config
                    .machine(Machine::builder().machine_type("n2-standard-2").build())
                    .attach(disk().name("kept").keep(true).build())
                    .attach(
                        disk()
                            .replica_zones(["us-central1-b"])
                            .create_image(true)
                            .build(),
                    )
                    .attach(ScratchDisk::default())
                    .build()
            }
        };
        config.unwrap()
    }

    fn inject(&self, call: &Call, fault: Fault) -> InjectedFault {
        self.emulator.inject(fault.nth(call.nth)).unwrap()
    }

    /// Builds with `fault` at `call`, and checks what must hold however a build ends.
    pub(super) async fn build(&mut self, call: &Call, fault: Fault, caller: Caller) -> Ending {
        let patience = match caller {
            Caller::Impatient => SHORT,
            Caller::Patient | Caller::Cancelling => AMPLE,
        };
        let config = self.next_config(patience);
        let fault = self.inject(call, fault);
        let build = Build::start(&self.cloud.with_retry(hasty(patience)).unwrap(), config);
        if let Caller::Cancelling = caller {
            fault.struck().await;
            build.cancel_handle().cancel();
            fault.lift();
        }
        let ending = Ending(build.finish().await);
        assert!(fault.strikes() > 0, "{call:?} was not made");
        fault.lift();

        let mut listed = ending.listed();
        if let Ok(outcome) = &ending.0 {
            let image = outcome.image().unwrap().path();
            assert_eq!(
                json_of(&self.emulator, &image)["status"],
                "READY",
                "{call:?}"
            );
            assert!(self.is_published(&image), "{call:?}");
            listed.push(image);
        }
        for path in self.remains() {
            if is_checkpoint(&path) && !listed.contains(&path) {
                assert_eq!(json_of(&self.emulator, &path)["status"], "READY");
                continue;
            }
            assert!(listed.contains(&path), "{call:?} leaked {path}: {ending:?}");
        }
        if !ending.leftovers().is_empty() {
            self.sweep(call).await;
        }
        ending
    }

    /// Ends the build's runtime when `fault` strikes, as a kill would, and then sweeps.
    pub(super) async fn kill_and_sweep(&mut self, call: &Call, fault: Fault) {
        let config = self.next_config(AMPLE);
        let fault = self.inject(call, fault);
        let mut process = tokio::runtime::Builder::new_multi_thread();
        let process = process.worker_threads(1).enable_all().build().unwrap();
        let build = {
            let _inside = process.enter();
            Build::start(&self.cloud, config)
        };
        fault.struck().await;
        tokio::task::spawn_blocking(|| drop(process)).await.unwrap();
        drop(build);
        fault.lift();
        self.sweep(call).await;
    }

    /// Only the build's results may be left after it.
    async fn sweep(&self, call: &Call) {
        // A sweep comes long after the operations that were under way.
        tokio::time::sleep(Duration::from_millis(30)).await;
        let sweep = Sweep::builder().project(&*self.project);
        let sweep = sweep.older_than(Duration::ZERO).build().unwrap();
        let results: Vec<_> = self
            .remains()
            .into_iter()
            .filter(|path| is_result(path) && self.is_published(path))
            .collect();
        let report = sweep.delete(&self.cloud).await.unwrap();
        assert_eq!(self.remains(), results, "{call:?}: {report:?}");
    }

    /// An image that was to be verified counts only once it is in its family.
    fn is_published(&self, path: &str) -> bool {
        !matches!(self.kind, Kind::Verified) || json_of(&self.emulator, path)["family"] == "web"
    }

    fn remains(&self) -> Vec<String> {
        let ours = format!("projects/{}/", self.project);
        let mut remains = remains(&self.emulator);
        remains.retain(|path| path.starts_with(&ours) || !path.starts_with("projects/"));
        remains
    }
}

fn is_result(path: &str) -> bool {
    path.ends_with("/images/web-1") || path.ends_with("/disks/kept") || is_checkpoint(path)
}

fn is_checkpoint(path: &str) -> bool {
    path.ends_with("-after-1")
}

#[derive(Debug)]
pub(super) struct Ending(Result<Outcome, BuildError>);

impl Ending {
    pub(super) fn failure(&self) -> Option<ErrorKind> {
        self.0.as_ref().err().map(BuildError::kind)
    }

    pub(super) fn leftovers(&self) -> &[Leftover] {
        match &self.0 {
            Ok(outcome) => outcome.leftovers(),
            Err(error) => error.leftovers(),
        }
    }

    fn listed(&self) -> Vec<String> {
        let kept = match &self.0 {
            Ok(outcome) => outcome.kept_disks(),
            Err(error) => error.kept_disks(),
        };
        let leftovers = self.leftovers().iter().map(Leftover::resource);
        leftovers.chain(kept).map(Resource::path).collect()
    }
}
