//! Bakes a generalised Windows image: a startup script, PowerShell, a restart, then sysprep.
//!
//!     cargo run --example windows
#![allow(clippy::print_stdout, clippy::print_stderr)]

use gce_image::{
    Build, File, ImageConfig, Machine, PowerOff, PowerShell, Source, StartupScript, WindowsRestart,
};
use gcp_emulator::{Emulator, Guest};

const PREPARE: &str = r"New-Item -ItemType Directory -Force C:\Acme";

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let emulator = Emulator::builder().guest(Guest::Recorder).start().await?;
    // For Google Cloud, this line becomes `let cloud = Cloud::from_env().await?;`.
    let cloud = emulator.cloud();
    println!("The emulated guest records its commands, and runs none.");

    let machine = Machine::builder().metadata([("windows-startup-script-ps1", PREPARE)]);
    let install = PowerShell::inline(["Install-WindowsFeature $env:FEATURE"]);
    // A Windows source needs no more: the build resets a password and logs in over WinRM.
    let config = ImageConfig::builder()
        .project("demo-project")
        .zone("us-central1-a")
        .source(Source::family("windows-2022"))
        .image_name("iis-1")
        .machine(machine.build())
        .startup_script(StartupScript::default().awaited_on_windows(true))
        .provision(File::content("Welcome\r\n", r"C:\Acme\index.html"))
        .provision(install.env("FEATURE", "Web-Server"))
        .provision(WindowsRestart::new().check_registry(true))
        .provision(PowerOff::sysprep())
        .build()?;

    let mut build = Build::start(&cloud, config);
    while let Some(event) = build.next_event().await {
        eprintln!("{event}");
    }
    println!("Baked {}", build.finish().await?);
    Ok(())
}
