use crate::example;

#[tokio::test]
async fn it_creates_a_spot_gpu_pool_that_then_needs_no_change() {
    let output = example("gpu_pool").output().await.unwrap();
    assert!(output.status.success(), "{output:?}");

    let report = String::from_utf8(output.stdout).unwrap();
    for expected in [
        "create",
        "nvidia-l4",
        "spot",
        "nodePools/inference: no changes",
    ] {
        assert!(report.contains(expected), "{report}");
    }
}
