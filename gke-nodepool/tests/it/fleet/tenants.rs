//! Each tenant's own credentials and projects.

use gke_nodepool::{Cloud, Credentials, ErrorKind, Result, Token, TokenSource, async_trait};

use super::*;

async fn tenant(rig: &Rig, credentials: Credentials) -> Tenant {
    let cloud = Cloud::builder().endpoint(rig.gke.emulator.endpoint());
    let cloud = cloud.credentials(credentials).build().await.unwrap();
    Tenant::new(&cloud, ["demo-project"]).unwrap()
}

#[tokio::test]
async fn a_pool_in_another_project_is_refused_without_a_call() {
    let rig = Rig::start().await;
    let shop = Tenant::new(&rig.gke.emulator.cloud(), ["shop-project"]).unwrap();
    let claim = Claim::new("web", &shop, pool("web", 1));
    for claim in [claim.clone(), claim.retiring()] {
        assert_eq!(
            rig.fleet.set(claim).unwrap_err().kind(),
            ErrorKind::Permission
        );
    }
    rig.fleet.shutdown().await;
    assert!(rig.fleet.claims().is_empty() && rig.gke.emulator.requests().is_empty());
}

#[tokio::test]
async fn tenants_of_one_cluster_share_neither_reads_nor_tokens() {
    let rig = Rig::start().await;
    let mut claims = Vec::new();
    for team in ["ada", "bob"] {
        let tenant = tenant(&rig, Credentials::access_token(team)).await;
        for name in [format!("{team}-web"), format!("{team}-api")] {
            rig.seed(&pool(&name, 1));
            let nodes = if name.ends_with("web") { 2 } else { 1 };
            claims.push(Claim::new(&name, &tenant, pool(&name, nodes)));
        }
    }
    assert!(rig.fleet.replace_all(claims).is_empty());
    rig.all_ready().await;

    let requests = rig.gke.emulator.requests();
    for team in ["ada", "bob"] {
        let of_team = |method: &str| {
            let all = requests.iter().filter(|it| it.method().ends_with(method));
            Vec::from_iter(
                all.filter(|it| it.bearer_token() == Some(team))
                    .map(|it| it.path()),
            )
        };
        assert_eq!(of_team("instanceGroupManagers.list").len(), 1);
        let writes = of_team("setSize");
        assert!(
            matches!(writes[..], [path] if path.contains(team)),
            "{writes:?}"
        );
    }
}

struct Panics;

#[async_trait]
impl TokenSource for Panics {
    async fn token(&self) -> Result<Token> {
        panic!("a bug in the caller's code")
    }
}

#[tokio::test]
async fn a_token_source_that_panics_fails_only_its_own_claim_until_it_is_swapped() {
    let mut rig = Rig::start().await;
    let broken = tenant(&rig, Credentials::token_source(Panics)).await;
    rig.fleet
        .set(Claim::new("web", &broken, pool("web", 1)))
        .unwrap();
    rig.want("api", 1);
    assert!(rig.update(|it| it.claim() == "web").await.error().is_some());
    until(|| rig.says("api", "UpToDate")).await;
    rig.want("web", 1);
    rig.all_ready().await;
}
