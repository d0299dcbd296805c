//! A pool that another tool made, so that neither our client nor our emulator judges alone.

mod interop {
    use std::path::PathBuf;

    use gcp_emulator::{Emulator, Guest, ResourceKind};
    use gke_nodepool::{
        Autoscaling, Management, NodeConfig, NodePoolSpec, NodePools, Taint, TaintEffect,
        UpgradeSettings,
    };

    const CONFIGURATION: &str = r#"
        terraform {
          required_providers {
            google = { source = "registry.terraform.io/hashicorp/google" }
          }
        }
        variable "endpoint" {}
        variable "team" {}
        variable "machine_type" {}
        variable "max_nodes" {}
        provider "google" {
          project                   = "demo-project"
          access_token              = "any"
          container_custom_endpoint = "${var.endpoint}/v1/"
          compute_custom_endpoint   = "${var.endpoint}/compute/v1/"
        }
        resource "google_container_node_pool" "web" {
          name               = "web"
          cluster            = "demo"
          location           = "us-central1-a"
          initial_node_count = 1
          autoscaling {
            min_node_count = 1
            max_node_count = var.max_nodes
          }
          management {
            auto_repair  = true
            auto_upgrade = false
          }
          upgrade_settings {
            max_surge       = 2
            max_unavailable = 0
          }
          node_config {
            machine_type    = var.machine_type
            disk_size_gb    = 50
            spot            = true
            oauth_scopes    = ["cloud-platform"]
            labels          = { team = var.team }
            resource_labels = { owner = "platform" }
            tags            = ["web", "team-${var.team}"]
            taint {
              key    = "team"
              value  = var.team
              effect = "NO_SCHEDULE"
            }
          }
        }
    "#;

    struct Variables {
        team: &'static str,
        machine_type: &'static str,
        max_nodes: u32,
    }

    impl Variables {
        fn spec(&self) -> NodePoolSpec {
            let nodes = NodeConfig::builder()
                .machine_type(self.machine_type)
                .disk_size_gb(50)
                .provisioning_model(gke_nodepool::ProvisioningModel::Spot)
                .oauth_scopes(["cloud-platform"])
                .labels([("team", self.team)])
                .resource_labels([("owner", "platform")])
                .tags(["web".to_owned(), format!("team-{}", self.team)])
                .taints([Taint::new("team", self.team, TaintEffect::NoSchedule)]);
            crate::support::web!()
                .initial_node_count(1)
                .autoscaling(Autoscaling::per_zone(1, self.max_nodes))
                .management(
                    Management::builder()
                        .auto_repair(true)
                        .auto_upgrade(false)
                        .build(),
                )
                .upgrade_settings(UpgradeSettings::surge(2, 0))
                .config(nodes.build())
                .build()
                .unwrap()
        }
    }

    struct OpenTofu<'a> {
        folder: tempfile::TempDir,
        endpoint: &'a str,
    }

    impl<'a> OpenTofu<'a> {
        fn new(endpoint: &'a str) -> Self {
            let folder = tempfile::tempdir().unwrap();
            let tools = PathBuf::from(std::env::var_os("INTEROP_TOOLS").unwrap());
            let plugins = tools.join("opentofu/plugins");
            let mirror =
                format!("provider_installation {{ filesystem_mirror {{ path = {plugins:?} }} }}");
            std::fs::write(folder.path().join("tofurc"), mirror).unwrap();
            std::fs::write(folder.path().join("main.tf"), CONFIGURATION).unwrap();
            Self { folder, endpoint }
        }

        async fn run(&self, arguments: &str, variables: &Variables) {
            let output = tokio::process::Command::new("tofu")
                .args(arguments.split(' '))
                .arg("-no-color")
                .current_dir(&self.folder)
                .env("TF_CLI_CONFIG_FILE", self.folder.path().join("tofurc"))
                // The provider asks Google who it is, whatever the endpoints. The emulator refuses.
                .env("HTTPS_PROXY", self.endpoint)
                .env("TF_VAR_endpoint", self.endpoint)
                .env("TF_VAR_team", variables.team)
                .env("TF_VAR_machine_type", variables.machine_type)
                .env("TF_VAR_max_nodes", variables.max_nodes.to_string())
                .output()
                .await
                .unwrap();
            let said =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            assert!(output.status.success(), "tofu {arguments}: {said}");
        }
    }

    #[tokio::test]
    #[ignore = "needs OpenTofu and its Google provider: run scripts/interop"]
    async fn what_opentofu_creates_and_updates_plans_no_change() {
        let emulator = Emulator::builder()
            .guest(Guest::Recorder)
            .start()
            .await
            .unwrap();
        let pools = NodePools::new(&emulator.cloud());
        let tofu = OpenTofu::new(emulator.endpoint());
        let first = Variables {
            team: "red",
            machine_type: "e2-medium",
            max_nodes: 3,
        };
        let second = Variables {
            team: "blue",
            machine_type: "e2-standard-4",
            max_nodes: 5,
        };
        tofu.run("init", &first).await;

        for (applied, other) in [(&first, &second), (&second, &first)] {
            tofu.run("apply -auto-approve", applied).await;
            tofu.run("plan -detailed-exitcode", applied).await;

            let plan = pools.plan(&applied.spec()).await.unwrap();
            assert!(plan.is_empty() && plan.notices().is_empty(), "{plan}");
            assert_eq!(pools.plan(&other.spec()).await.unwrap().steps().len(), 5);
        }

        tofu.run("destroy -auto-approve", &second).await;
        assert!(
            emulator
                .resources()
                .iter()
                .all(|left| left.kind() == ResourceKind::Cluster)
        );
    }
}
