use gcp_emulator::Emulator;

use crate::example;

#[tokio::test]
async fn wrong_usage_and_a_missing_kubeconfig_are_told_apart() {
    let emulator = Emulator::start().await.unwrap();
    let cloud = format!("--endpoint {} --access-token any", emulator.endpoint());
    let folder = tempfile::tempdir().unwrap();
    for (arguments, code, part) in [
        ("CLOUD", 2, "--in-cluster"),
        ("--kubeconfig absent", 2, "--gcp"),
        (
            "CLOUD --kubeconfig absent --lease-duration 5s",
            2,
            "election.renew_deadline",
        ),
        ("CLOUD --kubeconfig absent --namespace a/b", 2, "namespaces"),
        (
            "CLOUD --kubeconfig absent --project demo-project",
            1,
            "cannot read absent",
        ),
    ] {
        let mut command = example("controller");
        command.args(arguments.replace("CLOUD", &cloud).split(' '));
        let output = command.current_dir(&folder).output().await.unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{arguments}: {errors}");
        assert!(errors.contains(part), "{arguments}: {errors}");
    }
}
