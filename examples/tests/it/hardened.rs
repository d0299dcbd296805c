use crate::example;

#[tokio::test]
async fn it_bakes_through_iap_and_os_login_with_no_program_on_the_path() {
    let output = example("hardened").env("PATH", "").output().await.unwrap();
    assert!(output.status.success(), "{output:?}");

    let report = String::from_utf8(output.stdout).unwrap();
    assert_eq!(
        report,
        "Baked projects/demo-project/global/images/hardened-1\n"
    );
    let progress = String::from_utf8(output.stderr).unwrap();
    for expected in ["Connecting to sa_", "@gce-image-", "is verified"] {
        assert!(progress.contains(expected), "{progress}");
    }
    assert!(!progress.contains("Warning"), "{progress}");
}
