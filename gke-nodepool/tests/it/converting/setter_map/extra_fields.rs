//! The manual's table of the setters that a manifest can say only in its annotation.

use gke_nodepool::*;
use serde_json::Value;

use super::{PAGE, abbreviates, code_in};
use crate::converting::{EXTRA_FIELDS, spec_of, written};
use crate::support::web;

/// The source of each expression, and the spec that it builds.
macro_rules! cases {
    ($($builder:expr,)+) => { [$((stringify!($builder), $builder.build().unwrap())),+] };
}

fn cases() -> [(&'static str, NodePoolSpec); 7] {
    let drain = NodeDrainConfig::builder().pdb_timeout_duration("30m");
    cases![
        NodePoolSpecBuilder::node_drain_config(web!(), drain.build()),
        NodePoolSpecBuilder::best_effort_provisioning(web!(), BestEffortProvisioning::at_least(1)),
        web!().autoscaling(Autoscaling::per_zone(0, 4).autoprovisioned(true)),
        web!().network_config(
            NetworkConfig::builder()
                .egress_bandwidth_tier(BandwidthTier::Tier1)
                .build()
        ),
        web!().config(
            NodeConfig::builder()
                .provisioning_model(ProvisioningModel::FlexStart)
                .build()
        ),
        web!().config(NodeConfig::builder().max_run_duration("24h").build()),
        web!().config(
            NodeConfig::builder()
                .kubelet_config(
                    KubeletConfig::builder()
                        .insecure_kubelet_readonly_port_enabled(false)
                        .build()
                )
                .build()
        ),
    ]
}

/// The builder, the setter and the path in the annotation, for each setter of the table.
fn table() -> Vec<[&'static str; 3]> {
    let (_, rest) = PAGE.split_once("| In the annotation |\n").unwrap();
    let lines = rest.lines().skip(1).take_while(|line| !line.is_empty());
    let mut entries = Vec::new();
    for line in lines {
        let cells = Vec::from_iter(line.split('|').map(code_in));
        assert_eq!(cells[2].len(), cells[3].len(), "{line}");
        let pairs = cells[2].iter().zip(&cells[3]);
        entries.extend(pairs.map(|(setter, path)| [cells[1][0], *setter, *path]));
    }
    entries
}

#[test]
fn each_setter_is_written_to_the_annotation_at_its_path_and_read_back() {
    let (table, cases) = (table(), cases());
    assert_eq!(table.len(), cases.len());
    for ([builder, setter, path], (source, spec)) in table.into_iter().zip(cases) {
        assert!(
            source.contains(builder) && abbreviates(setter, source),
            "{builder}, {setter} is not {source}"
        );
        let manifest = written(&spec);
        let annotation = manifest["metadata"]["annotations"][EXTRA_FIELDS].as_str();
        let extra: Value = serde_json::from_str(annotation.expect(setter)).unwrap();
        let place = format!("/{}", path.replace('.', "/"));
        assert!(extra.pointer(&place).is_some(), "{path}: {extra}");
        assert_eq!(spec_of(manifest), spec);
    }
}
