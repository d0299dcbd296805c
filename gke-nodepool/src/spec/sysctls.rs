//! The kernel parameters that GKE lets a pool set.

use std::collections::BTreeMap;

use gcp_types::{Diagnostics, InvalidValue};

use super::checks::{missing, warn};

const DOCUMENTED: &[&str] = &[
    "fs.aio-max-nr",
    "fs.file-max",
    "fs.inotify.max_user_instances",
    "fs.inotify.max_user_watches",
    "fs.nr_open",
    "kernel.core_pattern",
    "kernel.dmesg_restrict",
    "kernel.keys.maxbytes",
    "kernel.keys.maxkeys",
    "kernel.kptr_restrict",
    "kernel.perf_event_paranoid",
    "kernel.sched_rt_runtime_us",
    "kernel.shmall",
    "kernel.shmmax",
    "kernel.shmmni",
    "kernel.softlockup_panic",
    "kernel.sysrq",
    "kernel.yama.ptrace_scope",
    "net.core.busy_poll",
    "net.core.busy_read",
    "net.core.netdev_max_backlog",
    "net.core.optmem_max",
    "net.core.rmem_default",
    "net.core.rmem_max",
    "net.core.somaxconn",
    "net.core.wmem_default",
    "net.core.wmem_max",
    "net.ipv4.neigh.default.gc_thresh1",
    "net.ipv4.neigh.default.gc_thresh2",
    "net.ipv4.neigh.default.gc_thresh3",
    "net.ipv4.tcp_congestion_control",
    "net.ipv4.tcp_ecn",
    "net.ipv4.tcp_max_orphans",
    "net.ipv4.tcp_max_tw_buckets",
    "net.ipv4.tcp_mtu_probing",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syn_retries",
    "net.ipv4.tcp_tw_reuse",
    "net.ipv4.tcp_wmem",
    "net.netfilter.nf_conntrack_acct",
    "net.netfilter.nf_conntrack_buckets",
    "net.netfilter.nf_conntrack_max",
    "net.netfilter.nf_conntrack_tcp_timeout_close_wait",
    "net.netfilter.nf_conntrack_tcp_timeout_established",
    "net.netfilter.nf_conntrack_tcp_timeout_time_wait",
    "vm.dirty_background_bytes",
    "vm.dirty_background_ratio",
    "vm.dirty_bytes",
    "vm.dirty_expire_centisecs",
    "vm.dirty_ratio",
    "vm.dirty_writeback_centisecs",
    "vm.max_map_count",
    "vm.min_free_kbytes",
    "vm.overcommit_memory",
    "vm.overcommit_ratio",
    "vm.swappiness",
    "vm.vfs_cache_pressure",
    "vm.watermark_scale_factor",
];

/// GKE's list grows, so a parameter that is not on ours passes with a warning.
pub(super) fn check(sysctls: &BTreeMap<String, String>, problems: &mut Diagnostics) {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    for (key, value) in sysctls {
        if key.is_empty() || !key.chars().all(is_allowed) {
            let rule = "expected a name such as net.core.somaxconn";
            problems.invalid(key, InvalidValue::new("kernel parameter", key, rule));
        } else if value.trim().is_empty() {
            missing(key, "give it a value, or leave it out", problems);
        } else if !DOCUMENTED.contains(&key.as_str()) {
            warn(
                key,
                "GKE does not list this kernel parameter, and may refuse it",
                problems,
            );
        }
    }
}
