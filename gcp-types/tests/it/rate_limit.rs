//! The clock is paused and the requests are made up, so every time here is exact.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use gcp_types::internal::{Call, api_error, for_clean_up};
use gcp_types::{
    CancelHandle, Cloud, Credentials, Error, ErrorKind, RateLimit, Result, RetryPolicy,
};
use google_cloud_gax::error::Error as ClientError;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::google::*;

const SECOND: Duration = Duration::from_secs(1);

async fn limited(limit: RateLimit) -> Cloud {
    let cloud = cloud_at("http://127.0.0.1:9", Credentials::access_token("t")).await;
    let retry = RetryPolicy::builder().first_pause(SECOND).build();
    cloud
        .with_retry(retry)
        .unwrap()
        .with_rate_limit(limit)
        .unwrap()
}

fn too_fast() -> Error {
    api_error(Some(403), "rateLimitExceeded", "Too fast.")
}

/// Notes the milliseconds at which requests are sent.
#[derive(Clone)]
struct Log(Instant, Arc<Mutex<Vec<u128>>>);

impl Log {
    fn new() -> Self {
        Self(Instant::now(), Arc::default())
    }

    /// A call whose every try is answered after 1 ms.
    async fn call(&self, cloud: &Cloud, refusal: Option<Error>) -> Result<()> {
        let request = || async {
            self.1.lock().unwrap().push(self.0.elapsed().as_millis());
            sleep(Duration::from_millis(1)).await;
            refusal
                .clone()
                .map_or(Ok(()), |it| Err(ClientError::io(it)))
        };
        Call::new(cloud, "calling").send(request).await
    }

    fn spawn(&self, calls: usize, cloud: &Cloud, refusal: Option<Error>) -> JoinSet<Result<()>> {
        let call = |_| {
            let (log, cloud, refusal) = (self.clone(), cloud.clone(), refusal.clone());
            async move { log.call(&cloud, refusal).await }
        };
        (0..calls).map(call).collect()
    }

    fn times(&self) -> Vec<u128> {
        self.1.lock().unwrap().clone()
    }
}

fn once(cloud: &Cloud) -> Cloud {
    let retry = RetryPolicy::builder().first_pause(SECOND);
    cloud
        .with_retry(retry.deadline(Duration::ZERO).build())
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn all_that_is_made_from_a_cloud_shares_its_burst_and_its_rate() {
    let cloud = limited(RateLimit::per_second(10).burst(2)).await;
    let tenant = cloud.with_credentials(Credentials::access_token("other"));
    let users = [tenant.await.unwrap(), once(&cloud), for_clean_up(&cloud)];
    sleep(60 * SECOND).await;

    let log = Log::new();
    for calls in users.map(|user| log.spawn(2, &user, None)) {
        assert!(calls.join_all().await.iter().all(Result::is_ok));
    }

    assert_eq!(log.times(), [0, 0, 100, 200, 300, 400]);
}

#[tokio::test(start_paused = true)]
async fn refusals_in_flight_together_pause_everyone_once_and_halve_the_rate_for_a_while() {
    let cloud = limited(RateLimit::per_second(10)).await;
    let refused = Log::new().spawn(5, &once(&cloud), Some(too_fast()));
    refused.join_all().await;

    let log = Log::new();
    log.spawn(40, &cloud, None).join_all().await;

    let times = log.times();
    assert_eq!(times[0], 1000);
    assert!((190..=200).contains(&(times[1] - times[0])), "{times:?}");
    assert!((99..=101).contains(&(times[39] - times[38])), "{times:?}");
}

#[tokio::test(start_paused = true)]
async fn while_google_refuses_one_call_tries_for_all_and_each_gives_up_at_its_deadline() {
    let cloud = limited(RateLimit::per_second(10).burst(1)).await;
    let log = Log::new();

    let results = log.spawn(500, &cloud, Some(too_fast())).join_all().await;

    assert_eq!(log.times()[..6], [0, 1001, 3002, 7003, 15004, 30005]);
    // One try in 15 s, over a deadline in the queue and then one of retries.
    assert!(log.times().len() < 30, "{:?}", log.times());
    assert!(log.0.elapsed() < 400 * SECOND);
    for error in results.into_iter().map(Result::unwrap_err) {
        assert_eq!(error.kind(), ErrorKind::RateLimit);
        assert!(!error.outcome_is_unknown());
    }
}

#[tokio::test(start_paused = true)]
async fn other_failures_slow_nobody_else() {
    let cloud = limited(RateLimit::per_second(10)).await;
    for failure in [
        api_error(Some(403), "RESOURCE_OPERATION_RATE_EXCEEDED", "One disk."),
        api_error(Some(429), "RESOURCE_EXHAUSTED", "concurrent operations"),
        api_error(Some(403), "rateLimitExceeded", "10 guest attribute queries"),
        api_error(Some(503), "backendError", "Oops."),
    ] {
        let log = Log::new();
        log.call(&once(&cloud), Some(failure)).await.unwrap_err();
        log.call(&cloud, None).await.unwrap();
        assert_eq!(log.times(), [0, 1]);
    }
}

#[tokio::test(start_paused = true)]
async fn clean_up_gets_every_other_turn_and_a_long_queue_fails_no_call() {
    let cloud = limited(RateLimit::per_second(1)).await;
    let work = Log::new().spawn(1000, &cloud, None);
    sleep(SECOND / 2).await;

    let log = Log::new();
    log.spawn(3, &for_clean_up(&cloud), None).join_all().await;

    assert_eq!(log.times(), [1500, 3500, 5500]);
    assert!(work.join_all().await.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn a_call_cancelled_in_the_queue_sends_nothing_and_uses_no_turn() {
    let cloud = limited(RateLimit::per_second(1)).await;
    let (log, cancel) = (Log::new(), CancelHandle::new());
    log.call(&cloud, None).await.unwrap();

    let call = Call::new(&cloud, "writing").cancelled_by(&cancel);
    let (result, ()) = tokio::join!(call.send(|| async { Ok(()) }), async { cancel.cancel() });
    log.call(&cloud, None).await.unwrap();

    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    assert!(!error.outcome_is_unknown());
    assert_eq!(log.times(), [0, 1000]);
}

#[tokio::test]
async fn a_429_from_the_server_holds_back_another_users_call() {
    let server = server_answering([refusal(429, "rateLimitExceeded")]).await;
    let hour = 3600 * SECOND;
    let retry = RetryPolicy::builder().first_pause(hour).longest_pause(hour);
    let cloud = Cloud::builder()
        .endpoint(server.uri())
        .credentials(Credentials::access_token("t"))
        .retry(retry.deadline(Duration::ZERO).build())
        .rate_limit(RateLimit::per_second(100));
    let cloud = cloud.build().await.unwrap();

    read_image(&cloud).await.unwrap_err();
    let error = read_image(&cloud.clone()).await.unwrap_err();

    assert!(error.message().starts_with("reading image web: not sent"));
    assert_eq!(server.received_requests().await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_limit_of_zero_is_refused() {
    let cloud = limited(RateLimit::per_second(1)).await;
    let none = RateLimit::per_second(0).burst(0);
    let builder = Cloud::builder().credentials(Credentials::access_token("t"));

    for result in [
        builder.rate_limit(none).build().await,
        cloud.with_rate_limit(none),
    ] {
        let error = result.unwrap_err();
        let problems = error.diagnostics().unwrap().iter();
        let paths: Vec<_> = problems.map(|problem| problem.path()).collect();
        assert_eq!(paths, ["rate_limit.per_second", "rate_limit.burst"]);
    }
}
