//! Whole builds, through `gce-image`.

use gce_image::{
    Access, Build, File, HostKeyCheck, ImageConfig, Machine, Network, PowerOff, PowerShell, Reboot,
    Route, ServiceAccount, Shell, Source, StartupScript, Timeouts, Verify, WindowsRestart,
    WindowsShell,
};

use super::machines::{boot, console, metadata};
use crate::clean_up::login_keys;
use crate::failure::{Checked, Failure, expect};
use crate::lab::{Lab, OPEN_TAG};

/// A config's builder, with what makes the build the run's own. A macro, as its type has no name.
macro_rules! config {
    ($lab:ident, $image:literal, $family:literal) => {
        ImageConfig::builder()
            .project($lab.rest.project.as_str())
            .zone($lab.zone.as_str())
            .source(Source::family($family))
            .machine(
                Machine::builder()
                    .service_account(ServiceAccount::none())
                    .build(),
            )
            .owner(&$lab.run)
            .image_name($lab.name($image))
            // The deadline is also the VM's run limit.
            .timeouts(Timeouts::builder().whole_build("1h").build())
    };
}

/// Gives the image's path.
async fn bake(lab: &Lab, config: ImageConfig) -> Checked<String> {
    let mut build = Build::start_cancelled_by(&lab.rest.cloud, config, &lab.rest.cancel);
    while let Some(event) = build.next_event().await {
        (lab.say)(&format!("  {event}"));
    }
    let outcome = build.finish().await?;
    let left = outcome.leftovers();
    expect(left.is_empty(), format!("the build left {left:?}"))?;
    let image = outcome.image().map(|image| image.path());
    let image = image.ok_or(Failure::Refuted("the build made no image".into()))?;
    let status = lab.rest.get(&image).await?["status"].take();
    expect(status == "READY", format!("the image is {status}"))?;
    Ok(image)
}

async fn private_network(lab: &Lab) -> Checked<Network> {
    let network = Network::builder().subnetwork(lab.network().await?);
    Ok(network.external_ip(false).build())
}

fn over_iap(os_login: Option<bool>) -> Access {
    let access = Access::builder()
        .route(Route::iap())
        .maybe_os_login(os_login);
    access.host_keys(HostKeyCheck::RequirePublished).build()
}

pub(super) async fn linux_build(lab: &Lab) -> Checked {
    let network = Network::builder()
        .subnetwork(lab.network().await?)
        .tags([OPEN_TAG]);
    let access = Access::builder()
        .os_login(false)
        .host_keys(HostKeyCheck::RequirePublished);
    let read_back = Shell::inline(["grep started /etc/live", "grep uploaded /etc/live"]);
    let config = config!(lab, "linux", "debian-12")
        .network(network.build())
        .access(access.build())
        .startup_script(StartupScript::text("echo started > /etc/live"))
        .provision(File::content("uploaded\n", "/tmp/live"))
        .provision(Shell::inline(["sudo tee -a /etc/live < /tmp/live"]))
        .provision(Reboot::new())
        .verify(Verify::builder().check(read_back).build());
    bake(lab, config.build()?).await.map(drop)
}

pub(super) async fn iap_build(lab: &Lab) -> Checked {
    // More than the relay's window, so that both sides must acknowledge.
    let large = File::content(vec![b'x'; 8 << 20], "/tmp/large");
    let config = config!(lab, "iap", "debian-12")
        .network(private_network(lab).await?)
        .access(over_iap(Some(true)))
        .provision(large)
        .provision(Shell::inline([
            "sudo true",
            "test $(wc -c < /tmp/large) = 8388608",
        ]));
    bake(lab, config.build()?).await?;
    let keys = login_keys(lab, &lab.rest).await?;
    expect(keys.is_empty(), format!("the profile still has {keys:?}"))
}

pub(super) async fn windows_build(lab: &Lab) -> Checked {
    let same = r#"if ($env:TEXT -cne 'a "b" & %c%') { exit 1 }"#;
    let config = config!(lab, "windows", "windows-2022-core")
        .network(private_network(lab).await?)
        .access(over_iap(None))
        .startup_script(StartupScript::default().awaited_on_windows(true))
        .provision(PowerShell::inline([same]).env("TEXT", r#"a "b" & %c%"#))
        .provision(WindowsShell::inline(["exit /b 0"]))
        .provision(PowerShell::inline(["whoami"]).elevated("SYSTEM", ""))
        .provision(WindowsRestart::new().check_registry(true))
        .provision(PowerOff::sysprep());
    bake(lab, config.build()?).await.map(drop)
}

pub(super) async fn windows_certificate(lab: &Lab) -> Checked {
    let config = config!(lab, "unprepared", "windows-2022-core")
        .network(private_network(lab).await?)
        .access(over_iap(None));
    let image = bake(lab, config.build()?).await?;
    let vm = boot(lab, "second-boot", |vm| {
        vm["disks"][0]["initializeParams"]["sourceImage"] = image.into();
        vm["machineType"] = lab.zonal("machineTypes/e2-standard-2").into();
        vm["metadata"] = metadata("enable-guest-attributes", "TRUE");
    });
    let vm = vm.await?;
    let ends = [
        "Finished running startup scripts",
        "No startup scripts to run",
    ];
    console(lab, &vm, &ends).await?;
    let thumbprint = format!("{vm}/getGuestAttributes?variableKey=hostkeys/winrm");
    let published = lab.rest.find(&thumbprint).await?;
    expect(published.is_none(), "it was published without a sysprep")
}
