use tokio::process::Command;

use crate::example;

async fn report_of(quickstart: &mut Command) -> String {
    let output = quickstart.output().await.unwrap();
    let progress = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{progress}");
    assert!(
        progress.contains("Step 1 of 1") && progress.contains("step 2 of 2"),
        "{progress}"
    );

    let report = String::from_utf8(output.stdout).unwrap();
    assert!(
        report.contains("~ labels {tier=test} -> {tier=live} (keeps nodes)"),
        "{report}"
    );
    assert!(report.contains("~ machineType e2-medium -> e2-standard-4 (recreates 3 nodes)"));
    assert!(report.contains("nodePools/web: no changes"));

    let (_, remaining) = report.split_once("== What exists now\n").unwrap();
    let mut kinds: Vec<_> = remaining
        .lines()
        .filter_map(|path| path.rsplit('/').nth(1))
        .collect();
    kinds.sort_unstable();
    // The cluster was there before, and the instance group is the pool's.
    assert_eq!(
        kinds,
        ["clusters", "images", "instanceGroupManagers", "nodePools"]
    );
    report
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_second_vm_reads_the_file_from_the_new_image() {
    let report = report_of(&mut example("quickstart")).await;

    assert!(
        report.contains("The guest printed: Baked by gce-image\n"),
        "{report}"
    );
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn without_namespaces_it_runs_on_the_recorder_and_says_so() {
    // The limit belongs to the new user namespace, so the machine keeps its own.
    let forbid_namespaces = r#"echo 0 > /proc/sys/user/max_user_namespaces && exec "$0""#;
    let mut confined = Command::new("unshare");
    confined.args(["-Ur", "sh", "-c", forbid_namespaces]);

    let report = report_of(confined.arg(example("quickstart").as_std().get_program())).await;

    assert!(report.starts_with("Namespaces are unavailable"), "{report}");
    assert!(!report.contains("Baked by gce-image"), "{report}");
}
