//! Many builds as one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use gce_image::{
    Build, BuildSet, CancelHandle, Cloud, Credentials, Error, ErrorKind, Event, ImageConfig,
    Provisioner, RateLimit, Result, SetEvent, SetReport, Source, StepContext, async_trait,
};
use gcp_emulator::{Emulator, Fault};
use gcp_types::internal::Call;
use gcp_types::{Token, TokenSource};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Barrier;
use tokio::task::JoinSet;

use crate::support::{cloud, config, recorder, remains, run, trial};

#[derive(Debug)]
enum Act {
    Fail,
    Hang,
    /// Says so many lines.
    Chatter(usize),
    /// Goes on once enough builds are at this step together.
    Meet(Arc<Barrier>),
}

#[async_trait]
impl Provisioner for Act {
    fn name(&self) -> String {
        "act".into()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        match self {
            Self::Fail => return Err(Error::new(ErrorKind::CommandFailed, "no luck")),
            Self::Hang => std::future::pending().await,
            Self::Chatter(lines) => (0..*lines).for_each(|_| context.say("hello")),
            Self::Meet(barrier) => _ = barrier.wait().await,
        }
        Ok(())
    }
}

fn image(name: &str) -> ImageConfig {
    config!().image_name(name).build().unwrap()
}

fn image_from(parent: &str, name: &str) -> ImageConfig {
    let config = config!(Source::build(parent)).image_name(name);
    config.build().unwrap()
}

fn acting(act: Act) -> ImageConfig {
    config!().provision(act).build().unwrap()
}

async fn follow(mut set: BuildSet) -> (Vec<SetEvent>, SetReport) {
    let mut events = Vec::new();
    while let Some(event) = set.next_event().await {
        events.push(event);
    }
    (events, set.finish().await)
}

async fn until_steps_have_started(set: &mut BuildSet, steps: usize) {
    for _ in 0..steps {
        while !matches!(
            set.next_event().await.unwrap(),
            SetEvent::Progress {
                event: Event::StepStarted { .. },
                ..
            }
        ) {}
    }
}

fn failures(report: &SetReport) -> Vec<Option<ErrorKind>> {
    let kinds = report.results().map(|(_, result)| result.err());
    kinds.map(|failure| Some(failure?.kind())).collect()
}

fn calls(emulator: &Emulator, method: &str) -> usize {
    let requests = emulator.requests();
    requests.iter().filter(|it| it.method() == method).count()
}

#[tokio::test]
async fn builds_run_side_by_side_up_to_the_limit_on_one_stream() {
    let emulator = recorder().await;
    let pair = Arc::new(Barrier::new(2));
    let mut set = BuildSet::builder().limit(2);
    for name in ["a", "b", "c", "d"] {
        set = set.add(name, acting(Act::Meet(pair.clone())));
    }

    let (events, report) = follow(set.start(&cloud(&emulator)).unwrap()).await;

    report.check().unwrap();
    let mut running = Vec::new();
    for event in &events {
        match event {
            SetEvent::Started { build, .. } => running.push(build),
            SetEvent::Succeeded { build, .. } => running.retain(|other| *other != build),
            event => assert!(running.contains(&event.build()), "{event}"),
        }
        assert!(running.len() <= 2);
        let json = serde_json::to_value(event).unwrap();
        assert_eq!(serde_json::from_value::<SetEvent>(json).unwrap(), *event);
    }
    assert!(running.is_empty());
    assert_eq!(remains(&emulator).len(), 4);
}

#[tokio::test]
async fn a_build_starts_from_the_image_of_another_wherever_that_was_added() {
    let emulator = recorder().await;
    let set = BuildSet::builder()
        .add("shop", image_from("web", "shop-1"))
        .add("web", image_from("base", "web-1"))
        .add("db", image_from("base", "db-1"))
        .add("base", config!().build().unwrap());

    let report = set.start(&cloud(&emulator)).unwrap().finish().await;

    let outcome = |name| report.get(name).unwrap().unwrap();
    for (child, parent) in [("shop", "web"), ("web", "base"), ("db", "base")] {
        assert_eq!(Some(outcome(child).source_image()), outcome(parent).image());
    }
    assert!(report.get("other").is_none());
}

#[tokio::test]
async fn by_default_a_failure_stops_only_the_builds_that_need_its_image() {
    let emulator = recorder().await;
    let set = BuildSet::builder()
        .limit(1)
        .add("shop", image_from("web", "shop-1"))
        .add("web", image_from("base", "web-1"))
        .add("base", acting(Act::Fail))
        .add("db", image("db-1"));

    let (events, report) = follow(set.start(&cloud(&emulator)).unwrap()).await;

    let missing = Some(ErrorKind::MissingDependency);
    let failed = Some(ErrorKind::CommandFailed);
    assert_eq!(failures(&report), [missing, missing, failed, None]);
    let of_shop = events.iter().filter(|event| *event.build() == "shop");
    assert_eq!(
        of_shop.map(ToString::to_string).collect::<Vec<_>>(),
        ["shop: not started: build web gave no image to start from"]
    );
    let error = report.check().unwrap_err();
    assert_eq!(Some(error.kind()), failed);
    let summary = "3 of 4 builds did not succeed: base: ";
    assert!(error.message().starts_with(summary), "{error}");
    let db = "projects/demo-project/global/images/db-1";
    assert_eq!(remains(&emulator), [db]);
    assert!(report.to_string().ends_with(&format!("\ndb: {db}")));
}

#[tokio::test]
async fn failing_fast_stops_the_others_before_the_failed_build_has_cleaned_up() {
    let emulator = recorder().await;
    let deletes = Fault::stall_operation("compute.instances.delete").always();
    let deletes = emulator.inject(deletes).unwrap();
    let both = Arc::new(Barrier::new(2));
    let meeting = |then: Act| {
        let config = config!().provision(Act::Meet(both.clone()));
        config.provision(then).build().unwrap()
    };
    let set = BuildSet::builder()
        .limit(2)
        .fail_fast(true)
        .add("slow", meeting(Act::Hang))
        .add("bad", meeting(Act::Fail))
        .add("queued", image("queued-1"));
    let set = set.start(&cloud(&emulator)).unwrap();

    while deletes.strikes() < 2 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    deletes.lift();
    let report = set.finish().await;

    let (cancelled, failed) = (Some(ErrorKind::Cancelled), Some(ErrorKind::CommandFailed));
    assert_eq!(failures(&report), [cancelled, failed, cancelled]);
    assert_eq!(Some(report.check().unwrap_err().kind()), failed);
    let queued = report.get("queued").unwrap().unwrap_err();
    assert_eq!(queued.to_string(), "not started: build bad failed");
    assert_eq!(remains(&emulator), [""; 0]);
}

#[tokio::test]
async fn cancelling_or_dropping_a_set_cleans_up_and_starts_no_more() {
    for way in ["own handle", "parent handle", "drop"] {
        let emulator = recorder().await;
        let shutdown = CancelHandle::new();
        let mut set = BuildSet::builder().limit(2).cancelled_by(&shutdown);
        for name in ["a", "b", "c"] {
            set = set.add(name, acting(Act::Hang));
        }
        let set = set.add("d", image_from("a", "d-1"));
        let mut set = set.start(&cloud(&emulator)).unwrap();
        until_steps_have_started(&mut set, 2).await;

        if way == "drop" {
            drop(set);
            while !remains(&emulator).is_empty() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        } else {
            match way {
                "own handle" => set.cancel_handle().cancel(),
                _ => shutdown.cancel(),
            }
            let report = set.finish().await;
            assert_eq!(failures(&report), [Some(ErrorKind::Cancelled); 4]);
        }

        assert_eq!(remains(&emulator), [""; 0], "{way}");
        assert_eq!(calls(&emulator, "compute.instances.insert"), 2, "{way}");
        assert_eq!(shutdown.is_cancelled(), way == "parent handle");
    }
}

#[tokio::test]
async fn the_error_names_what_any_build_left_behind() {
    let emulator = recorder().await;
    let refusal = Fault::refuse("compute.instances.delete", 403, "forbidden");
    emulator.inject(refusal.always()).unwrap();
    let set = BuildSet::builder()
        .add("good", image("good-1"))
        .add("bad", acting(Act::Fail));

    let report = set.start(&cloud(&emulator)).unwrap().finish().await;

    assert!(!report.get("good").unwrap().unwrap().leftovers().is_empty());
    let error = report.check().unwrap_err().to_string();
    for leftover in report.leftovers() {
        assert_eq!(error.matches(&leftover.to_string()).count(), 1, "{error}");
    }
}

#[tokio::test]
async fn every_mistake_in_a_set_is_refused_before_any_call() {
    let emulator = recorder().await;
    let set = BuildSet::builder()
        .limit(0)
        .add("tail", image_from("a", "tail-1"))
        .add("a", image_from("b", "a-1"))
        .add("b", image_from("a", "b-1"))
        .add("own", image_from("own", "own-1"))
        .add("typo", image_from("bsae", "typo-1"))
        .add("a", image("a-1"))
        .add("trial", trial!().build().unwrap())
        .add("after", image_from("trial", "after-1"));

    let error = set.start(&cloud(&emulator)).unwrap_err();

    let problems = error.diagnostics().unwrap().iter();
    let problems = problems.map(|it| format!("{}: {}", it.path(), it.message()));
    assert_eq!(
        problems.collect::<Vec<_>>(),
        [
            "limit: a limit of 0 would let no build run",
            "builds[5].name: builds[1] is also called a",
            "builds[4].source: cannot start from the image of build bsae: the set has no build of that name",
            "builds[7].source: cannot start from the image of build trial: it has skip_create_image",
            "builds[1].source: the sources form a cycle: a starts from b starts from a",
            "builds[3].source: the sources form a cycle: own starts from own",
            "builds[5].image_name: builds[1] also makes image a-1 in project demo-project",
        ]
    );
    let misnamed = BuildSet::builder().add("Web 1", image("web-1"));
    let error = misnamed.start(&cloud(&emulator)).unwrap_err();
    assert!(error.to_string().contains("builds[0].name"), "{error}");
    assert!(emulator.requests().is_empty());
}

#[tokio::test]
async fn another_builds_image_is_no_source_outside_a_set_or_in_a_project() {
    let emulator = recorder().await;

    let run = run(&emulator, image_from("base", "web-1")).await;

    assert_eq!(run.error().kind(), ErrorKind::InvalidInput);
    assert!(run.error_text().contains("BuildSet"));
    assert_eq!(remains(&emulator), [""; 0]);
    let placed = config!(Source::build("base").in_project("demo-project"));
    let problems = placed.build().unwrap_err().to_string();
    assert!(problems.contains("source.projects"), "{problems}");
}

#[tokio::test]
async fn an_absent_listener_stalls_nothing_and_costs_a_bounded_queue() {
    let emulator = recorder().await;
    let set = BuildSet::builder()
        .limit(1)
        .add("a", acting(Act::Chatter(3000)))
        .add("b", acting(Act::Chatter(3000)))
        .add("last", acting(Act::Hang));
    let set = set.start(&cloud(&emulator)).unwrap();
    while calls(&emulator, "compute.instances.insert") < 3 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }

    let missed = set.missed_events();
    set.cancel_handle().cancel();
    let (events, report) = follow(set).await;

    let of_ended = events.iter().filter(|event| *event.build() != "last");
    assert!(of_ended.count() <= 1024 + 64);
    assert!(missed >= 6000 - (1024 + 64), "{missed}");
    assert_eq!(failures(&report), [None, None, Some(ErrorKind::Cancelled)]);
}

#[tokio::test]
async fn a_report_is_stored_with_each_outcome_or_error_and_the_leftovers() {
    let emulator = recorder().await;
    let kept = config!().keep_on_error(true).provision(Act::Fail);
    let set = BuildSet::builder()
        .add("good", image("web-1"))
        .add("bad", kept.build().unwrap());
    let report = set.start(&cloud(&emulator)).unwrap().finish().await;

    let outcome = report.get("good").unwrap().unwrap();
    let failure = report.get("bad").unwrap().unwrap_err();
    assert_eq!(failure.leftovers().len(), 2);
    let error = json!({
        "format_version": 1,
        "build_id": failure.build_id().unwrap(), "phase": "provision", "error": failure.error(),
        "step": 1, "image": null,
        "kept_image": null, "kept_disks": [], "leftovers": failure.leftovers(),
    });
    assert_eq!(error["error"]["kind"], "command-failed");
    let builds = json!([{"name": "good", "outcome": outcome}, {"name": "bad", "error": error}]);
    assert_eq!(
        json!(report),
        json!({"format_version": 1, "builds": builds})
    );
}

struct CountedTokens(Arc<AtomicUsize>);

#[async_trait]
impl TokenSource for CountedTokens {
    async fn token(&self) -> Result<Token> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Ok(Token::new("t").valid_for(Duration::from_secs(3600)))
    }
}

/// The URL of a relay to the emulator that counts its connections.
async fn counting_relay(emulator: &Emulator, connections: Arc<AtomicUsize>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let target = emulator.endpoint().replace("http://", "");
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            connections.fetch_add(1, Ordering::Relaxed);
            let mut far = TcpStream::connect(&target).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });
    url
}

#[tokio::test]
async fn builds_share_one_token_and_their_connections() {
    let emulator = recorder().await;
    let (tokens, connections) = (Arc::<AtomicUsize>::default(), Arc::<AtomicUsize>::default());
    let cloud = Cloud::builder()
        .endpoint(counting_relay(&emulator, connections.clone()).await)
        .credentials(Credentials::token_source(CountedTokens(tokens.clone())))
        .ssh_port(emulator.ssh_port());
    let cloud = cloud.build().await.unwrap();
    run_one_by_one(&cloud, 1).await;
    let of_one = connections.load(Ordering::Relaxed);

    run_one_by_one(&cloud, 6).await;

    assert_eq!(tokens.load(Ordering::Relaxed), 1);
    // A connection that is a moment late back in its pool makes room for one more.
    assert!(connections.load(Ordering::Relaxed) < 4 * of_one);
}

async fn run_one_by_one(cloud: &Cloud, builds: usize) {
    let set = (0..builds).fold(BuildSet::builder().limit(1), |set, number| {
        set.add(format!("b{number}"), config!().build().unwrap())
    });
    set.start(cloud).unwrap().finish().await.check().unwrap();
}

#[tokio::test]
async fn builds_under_a_rate_limit_outlast_googles_refusals() {
    let emulator = recorder().await;
    let refusal = Fault::refuse("compute.instances.insert", 403, "rateLimitExceeded");
    let refusal = emulator.inject(refusal.times(4)).unwrap();
    let cloud = cloud(&emulator).with_rate_limit(RateLimit::per_second(1000));
    let set = BuildSet::builder()
        .add("a", image("a-1"))
        .add("b", image("b-1"));

    let report = set.start(&cloud.unwrap()).unwrap().finish().await;

    report.check().unwrap();
    assert_eq!((refusal.strikes(), remains(&emulator).len()), (4, 2));
}

/// Keeps so many calls in the rate limit's queue until it is dropped. They send nothing.
fn other_work(cloud: &Cloud, calls: usize, served: &Arc<AtomicUsize>) -> JoinSet<()> {
    let caller = |_| {
        let (cloud, served) = (cloud.clone(), served.clone());
        async move {
            let request = || async { Ok(served.fetch_add(1, Ordering::Relaxed)) };
            while Call::new(&cloud, "other work").send(request).await.is_ok() {}
        }
    };
    (0..calls).map(caller).collect()
}

#[tokio::test]
async fn clean_up_does_not_wait_behind_the_queue_of_other_work() {
    let emulator = recorder().await;
    let cloud = cloud(&emulator).with_rate_limit(RateLimit::per_second(100));
    let cloud = cloud.unwrap();
    let set = BuildSet::builder().add("a", acting(Act::Hang));
    let mut set = set.start(&cloud).unwrap();
    until_steps_have_started(&mut set, 1).await;
    let served = Arc::<AtomicUsize>::default();
    let _backlog = other_work(&cloud, 5000, &served);

    set.cancel_handle().cancel();
    let report = set.finish().await;

    assert_eq!(
        (report.leftovers().count(), remains(&emulator)),
        (0, vec![])
    );
    assert!(served.load(Ordering::Relaxed) < 5000);
}

#[tokio::test]
async fn a_vm_whose_request_was_still_queued_is_not_made_in_order_to_delete_it() {
    let emulator = recorder().await;
    let slow = RateLimit::per_second(200).burst(1);
    let cloud = cloud(&emulator).with_rate_limit(slow).unwrap();
    let _backlog = other_work(&cloud, 20, &Arc::default());
    let mut build = Build::start(&cloud, image("web-1"));
    while !matches!(build.next_event().await.unwrap(), Event::Creating { .. }) {}
    let was_queued = calls(&emulator, "compute.instances.insert") == 0;

    build.cancel_handle().cancel();
    build.finish().await.unwrap_err();

    assert!(was_queued);
    assert_eq!(calls(&emulator, "compute.instances.insert"), 0);
}
