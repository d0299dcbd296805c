//! The kubelet's settings.

use std::time::Duration;

use gcp_types::internal::{Validate, open_enum};
use gcp_types::{Diagnostics, GoDuration, Input};
use serde::{Deserialize, Serialize};

use super::checks::{check_duration, check_range};
use super::wire::{DurationText, Int64};

open_enum! {
    /// How the kubelet assigns CPUs to containers.
    pub enum CpuManagerPolicy {
        /// All containers share all CPUs. This is the default.
        None = "none",
        /// A Guaranteed pod that asks for whole CPUs gets them to itself.
        Static = "static",
    }
}

/// The kubelet's settings. Durations are text such as `100ms`, or a [`Duration`].
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, bon::Builder)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[builder(derive(Clone, Debug))]
pub struct KubeletConfig {
    /// How CPUs are assigned to containers.
    #[builder(into)]
    cpu_manager_policy: Option<CpuManagerPolicy>,
    /// Whether containers' CPU limits are enforced. GKE's default is `true`.
    cpu_cfs_quota: Option<bool>,
    /// The period over which CPU limits are enforced, from 1 ms to 1 s.
    #[builder(with = |period: impl Into<Input<GoDuration>>| DurationText::new(period))]
    cpu_cfs_quota_period: Option<DurationText>,
    /// The most processes that a pod may have, from 1,024 to 4,194,303.
    #[builder(with = |limit: u32| Int64(limit))]
    pod_pids_limit: Option<Int64>,
    /// Whether the kubelet serves its unauthenticated port, 10255.
    insecure_kubelet_readonly_port_enabled: Option<bool>,
    /// The disk usage down to which unused images are removed, from 10 to 85.
    image_gc_low_threshold_percent: Option<u32>,
    /// The disk usage at which their removal starts, above the low threshold and up to 85.
    image_gc_high_threshold_percent: Option<u32>,
    /// How long an unused image is kept at least, up to 2 minutes.
    #[builder(with = |age: impl Into<Input<GoDuration>>| DurationText::new(age))]
    image_minimum_gc_age: Option<DurationText>,
    /// How long an unused image is kept at most: above the minimum, or 0 for no limit.
    #[builder(with = |age: impl Into<Input<GoDuration>>| DurationText::new(age))]
    image_maximum_gc_age: Option<DurationText>,
}

impl KubeletConfig {
    fn check_cpu(&self, problems: &mut Diagnostics) {
        // The empty word is the API's way to say "the default".
        if let Some(CpuManagerPolicy::Other(word)) = &self.cpu_manager_policy
            && !word.is_empty()
        {
            problems.invalid(
                "cpuManagerPolicy",
                format!("{word:?} is neither none nor static"),
            );
        }
        problems.check("cpuCfsQuotaPeriod", &self.cpu_cfs_quota_period);
        let period = self
            .cpu_cfs_quota_period
            .as_ref()
            .and_then(DurationText::get);
        let periods = Duration::from_millis(1)..=Duration::from_secs(1);
        check_duration("cpuCfsQuotaPeriod", period, periods, problems);
    }

    fn check_image_thresholds(&self, problems: &mut Diagnostics) {
        let low = self.image_gc_low_threshold_percent;
        let high = self.image_gc_high_threshold_percent;
        check_range("imageGcLowThresholdPercent", low, 10..=85, problems);
        check_range("imageGcHighThresholdPercent", high, 10..=85, problems);
        if let Some((low, high)) = low.zip(high).filter(|(low, high)| low >= high) {
            let message = format!("{high} must be above the low threshold, {low}");
            problems.invalid("imageGcHighThresholdPercent", message);
        }
    }

    fn check_image_ages(&self, problems: &mut Diagnostics) {
        problems.check("imageMinimumGcAge", &self.image_minimum_gc_age);
        problems.check("imageMaximumGcAge", &self.image_maximum_gc_age);
        let least = self
            .image_minimum_gc_age
            .as_ref()
            .and_then(DurationText::get);
        let most = self
            .image_maximum_gc_age
            .as_ref()
            .and_then(DurationText::get);
        let ages = Duration::ZERO..=Duration::from_secs(120);
        check_duration("imageMinimumGcAge", least, ages, problems);
        if let Some((least, most)) = least.zip(most)
            && !most.is_zero()
            && most <= least
        {
            let least = GoDuration::from(least);
            let message = format!("it must be above the minimum age, {least}, or 0 for no limit");
            problems.invalid("imageMaximumGcAge", message);
        }
    }
}

impl Validate for KubeletConfig {
    fn validate(&self, problems: &mut Diagnostics) {
        self.check_cpu(problems);
        check_range(
            "podPidsLimit",
            self.pod_pids_limit,
            1_024..=4_194_303,
            problems,
        );
        self.check_image_thresholds(problems);
        self.check_image_ages(problems);
    }
}
