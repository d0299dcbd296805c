use crate::example;

#[tokio::test]
async fn it_bakes_an_image_through_a_restart_and_sysprep() {
    let output = example("windows").output().await.unwrap();

    let progress = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{progress}");
    for part in [
        "startup script",
        "windows-restart",
        "sysprep",
        "Step 4 took",
    ] {
        assert!(progress.contains(part), "{progress}");
    }
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(report.ends_with("Baked projects/demo-project/global/images/iis-1\n"));
}
