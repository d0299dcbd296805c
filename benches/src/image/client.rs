//! What a user's program would do with gce-image.

use std::sync::Arc;

use gce_image::{
    Access, Build, BuildSet, Cache, Cloud, Credentials, Event, HostKeyCheck, HostKeys, ImageConfig,
    Login, PrivateKey, Provisioner, Route, Shell, Source, StartupScript, StepContext, async_trait,
};
use gcp_emulator::{DEMO_PROJECT, DEMO_ZONE};
use tokio::sync::Barrier;

use super::{STEPS, crowd, minimal, scripts, steps};
use crate::Result;
use crate::sshd::{self, USER};

#[derive(clap::Args)]
pub(crate) struct Options {
    endpoint: String,
    ssh_port: u16,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// One build of one step.
    Minimal {
        #[arg(long)]
        startup_script: bool,
        #[arg(long)]
        iap: bool,
    },
    /// One build of many steps, which runs them on the benchmarks' sshd and makes no image.
    Steps,
    /// One build with the cache on, and a checkpoint before its last step.
    Cached { image: String, revision: u32 },
    /// Many builds at once.
    Crowd { builds: usize },
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let cloud = Cloud::builder()
        .endpoint(options.endpoint)
        .ssh_port(options.ssh_port)
        .credentials(Credentials::access_token("bench"))
        .build()
        .await?;
    match options.action {
        Action::Minimal {
            startup_script,
            iap,
        } => minimal(&cloud, startup_script, iap).await,
        Action::Steps => many_steps(&cloud).await,
        Action::Cached { image, revision } => cached(&cloud, &image, revision).await,
        Action::Crowd { builds } => crowd(&cloud, builds).await,
    }
}

fn source() -> Source {
    Source::family("debian-12").in_project("debian-cloud")
}

async fn minimal(cloud: &Cloud, has_startup_script: bool, uses_iap: bool) -> Result<()> {
    let script = has_startup_script.then(|| StartupScript::text(minimal::startup_script()));
    let access = Access::builder().maybe_route(uses_iap.then(Route::iap));
    let config = ImageConfig::builder()
        .project(DEMO_PROJECT)
        .zone(DEMO_ZONE)
        .source(source())
        .image_name(minimal::IMAGE)
        .access(access.build())
        .maybe_startup_script(script)
        .provision(Shell::inline([minimal::step(has_startup_script)]))
        .build()?;
    let mut build = Build::start(cloud, config);
    let mut is_announced = false;
    while let Some(event) = build.next_event().await {
        println!("{event}");
        match event {
            Event::ImageReady { .. } => is_announced = true,
            Event::Deleting { .. } if !is_announced => {
                return Err("clean-up began before the image was announced".into());
            }
            _ => {}
        }
    }
    Ok(build.finish().await.map(drop)?)
}

async fn many_steps(cloud: &Cloud) -> Result<()> {
    let access = Access::builder()
        .host("127.0.0.1")
        .login(Login::key(USER, PrivateKey::from_file("key").await?))
        .host_keys(HostKeyCheck::Custom(HostKeys::known_hosts("known_hosts")));
    let mut config = ImageConfig::builder()
        .project(DEMO_PROJECT)
        .zone(DEMO_ZONE)
        .source(source())
        .access(access.build())
        .skip_create_image(true);
    for script in steps::scripts() {
        config = config.provision(Shell::inline([script]).remote_folder(sshd::HOME));
    }
    follow(Build::start(cloud, config.build()?)).await
}

async fn cached(cloud: &Cloud, image: &str, revision: u32) -> Result<()> {
    let mut config = ImageConfig::builder()
        .project(DEMO_PROJECT)
        .zone(DEMO_ZONE)
        .source(source())
        .image_name(image)
        .cache(Cache::default());
    for (step, script) in (1..).zip(scripts(revision)) {
        if step == STEPS {
            config = config.checkpoint();
        }
        config = config.provision(Shell::inline([script]));
    }
    follow(Build::start(cloud, config.build()?)).await
}

async fn follow(mut build: Build) -> Result<()> {
    while let Some(event) = build.next_event().await {
        println!("{event}");
    }
    Ok(build.finish().await.map(drop)?)
}

async fn crowd(cloud: &Cloud, builds: usize) -> Result<()> {
    let everyone = Arc::new(Barrier::new(builds));
    let mut set = BuildSet::builder().limit(builds).fail_fast(true);
    for image in crowd::images(builds) {
        let mut config = ImageConfig::builder()
            .project(DEMO_PROJECT)
            .zone(DEMO_ZONE)
            .source(source())
            .image_name(image.as_str());
        for script in scripts(crowd::REVISION) {
            config = config.provision(Shell::inline([script]));
        }
        let config = config.provision(Muster(everyone.clone())).build()?;
        set = set.add(image.as_str(), config);
    }
    let mut set = set.start(cloud)?;
    while let Some(event) = set.next_event().await {
        println!("{event}");
    }
    Ok(set.finish().await.check()?)
}

/// Holds each build until all are logged in. The recorder's steps take no time, so the first
/// builds would otherwise hang up before the last had connected.
#[derive(Debug)]
struct Muster(Arc<Barrier>);

#[async_trait]
impl Provisioner for Muster {
    fn name(&self) -> String {
        "wait for the other builds".to_owned()
    }

    async fn provision(&self, _context: &mut StepContext) -> gce_image::Result<()> {
        self.0.wait().await;
        Ok(())
    }
}
