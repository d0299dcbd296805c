//! What Compute Engine allows of images, and asks of them.

use reqwest::Method;
use serde_json::json;

use crate::failure::{Checked, Failure, expect, expect_invalid, expect_refusal, need};
use crate::lab::Lab;

/// The policy stays empty, so nobody is granted anything.
pub(super) async fn stale_policy_etag(lab: &Lab) -> Checked {
    let (rest, image) = (&lab.rest, lab.image("policy").await?);
    let old = rest.get(&format!("{image}/getIamPolicy")).await?["etag"].take();
    let (set, body) = (
        format!("{image}/setIamPolicy"),
        json!({"policy": {"etag": old}}),
    );
    need(
        rest.post(&set, &body).await?["etag"] != old,
        "a write kept the etag",
    )?;
    expect_refusal(rest.post(&set, &body).await, |it| it.status == 409)
}

pub(super) async fn image_rename(lab: &Lab) -> Checked {
    let image = lab.image("old").await?;
    let body = json!({"name": lab.name("new")});
    match lab.rest.change(Method::PATCH, &image, &body).await {
        Ok(_) => expect(lab.rest.find(&image).await?.is_some(), "it was renamed"),
        refused => expect_invalid(refused, "name"),
    }
}

pub(super) async fn imaging_rate(lab: &Lab) -> Checked {
    let (images, disk) = (lab.path("global/images"), lab.disk("rate", 10).await?);
    for made in 0..10 {
        let body = json!({"sourceDisk": disk});
        match lab.make(&images, &format!("rate{made}"), body).await {
            Ok(_) => {}
            Err(Failure::Refused(it)) if it.has_code("RESOURCE_OPERATION_RATE_EXCEEDED") => {
                return expect(made >= 6, format!("only {made} images were allowed"));
            }
            Err(Failure::Refused(it)) if made >= 6 && it.status < 500 => return expect(false, it),
            Err(other) => return Err(other),
        }
    }
    need(
        false,
        "ten images were allowed, so the refusal was not seen",
    )
}

pub(super) async fn small_boot_disk(lab: &Lab) -> Checked {
    let boot = json!({"sourceImage": lab.image("large").await?, "diskSizeGb": "10"});
    let vm = lab.vm("small", |vm| vm["disks"][0]["initializeParams"] = boot);
    expect_invalid(vm.await, "size")
}

pub(super) async fn guest_os_features(lab: &Lab) -> Checked {
    let image = json!(lab.image("plain").await?);
    let vm = lab.vm("nic", |vm| {
        vm["disks"][0]["initializeParams"]["sourceImage"] = image.clone();
        vm["networkInterfaces"][0]["nicType"] = "GVNIC".into();
    });
    expect_invalid(vm.await, "gvnic")?;

    for (what, kind, machine) in [
        ("sev", "SEV", "n2d-standard-2"),
        ("snp", "SEV_SNP", "n2d-standard-2"),
        ("tdx", "TDX", "c3-standard-4"),
    ] {
        let vm = lab.vm(what, |vm| {
            let disk_type = lab.zonal("diskTypes/pd-balanced");
            vm["disks"][0]["initializeParams"] =
                json!({"sourceImage": image, "diskType": disk_type});
            vm["machineType"] = lab.zonal(&format!("machineTypes/{machine}")).into();
            vm["confidentialInstanceConfig"] = json!({"confidentialInstanceType": kind});
            vm["scheduling"]["onHostMaintenance"] = "TERMINATE".into();
        });
        // A zone that lacks the hardware refuses too, but does not blame the guest.
        expect_invalid(vm.await, "guest")?;
    }
    Ok(())
}
