use crate::example;

#[tokio::test]
async fn it_keeps_one_pool_retires_one_and_refuses_a_second_claim() {
    let output = example("fleet").output().await.unwrap();
    assert!(output.status.success(), "{output:?}");

    let report = String::from_utf8(output.stdout).unwrap();
    for expected in [
        "refused: claim \"shop/web-again\" needs",
        "shop/web: UpToDate",
        "shop/batch: UpToDate",
        "shop/batch: Deleting: finished, the pool is gone",
    ] {
        assert!(report.contains(expected), "{report}");
    }
}
