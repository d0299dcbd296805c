//! How a rollout replaces nodes.

use std::time::Duration;

use gcp_types::internal::Validate;
use gcp_types::{DiagnosticCode, Diagnostics, GoDuration, Input};
use serde::{Deserialize, Serialize};

use super::checks::{INT32_MAX, check_exclusive, check_range};
use super::wire::{Seconds, words};

const MAX_NODES_AT_ONCE: u64 = 100;
const LONGEST_SOAK: Duration = Duration::from_secs(7 * 24 * 3_600);

words! {
    /// The way in which a rollout replaces nodes.
    pub enum UpgradeStrategy {
        /// A few at a time.
        Surge = "SURGE",
        /// A second set of nodes is made before the first is drained.
        BlueGreen = "BLUE_GREEN",
        /// Nodes are replaced as their limited run time ends.
        ShortLived = "SHORT_LIVED",
    }
}

/// How nodes are replaced in a rollout. A plan changes this before the rollouts that it governs.
///
/// One made from an [`UpgradeStrategy`] chooses the strategy and leaves its numbers alone.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct UpgradeSettings {
    strategy: Option<UpgradeStrategy>,
    max_surge: Option<u32>,
    max_unavailable: Option<u32>,
    blue_green_settings: Option<BlueGreenSettings>,
}

impl UpgradeSettings {
    /// In each zone, adds up to `max_surge` nodes and takes up to `max_unavailable` away at a time.
    pub fn surge(max_surge: u32, max_unavailable: u32) -> Self {
        Self {
            max_surge: Some(max_surge),
            max_unavailable: Some(max_unavailable),
            ..UpgradeStrategy::Surge.into()
        }
    }

    /// Makes a whole new set of nodes, and drains the old set in batches. It needs twice the quota.
    pub fn blue_green(settings: BlueGreenSettings) -> Self {
        Self {
            blue_green_settings: Some(settings),
            ..UpgradeStrategy::BlueGreen.into()
        }
    }

    fn check_surge(&self, problems: &mut Diagnostics) {
        let numbers = [self.max_surge, self.max_unavailable];
        let at_once: u64 = numbers.into_iter().flatten().map(u64::from).sum();
        if at_once > MAX_NODES_AT_ONCE {
            let message = format!(
                "maxSurge and maxUnavailable add up to {at_once}; the limit is {MAX_NODES_AT_ONCE}"
            );
            problems.error("", DiagnosticCode::Limit, message);
        }
        let is_blue_green = match &self.strategy {
            Some(strategy) => *strategy == UpgradeStrategy::BlueGreen,
            None => self.blue_green_settings.is_some(),
        };
        let may_surge = matches!(self.strategy, None | Some(UpgradeStrategy::Surge));
        if is_blue_green {
            for (path, number) in ["maxSurge", "maxUnavailable"].into_iter().zip(numbers) {
                if number > Some(0) {
                    problems.invalid(
                        path,
                        "it applies to the SURGE strategy, not to blue-green upgrades",
                    );
                }
            }
        } else if may_surge && numbers == [Some(0); 2] {
            problems.invalid(
                "",
                "with maxSurge and maxUnavailable both 0, no node can be replaced",
            );
        }
    }
}

impl From<UpgradeStrategy> for UpgradeSettings {
    fn from(strategy: UpgradeStrategy) -> Self {
        Self {
            strategy: Some(strategy),
            max_surge: None,
            max_unavailable: None,
            blue_green_settings: None,
        }
    }
}

impl Validate for UpgradeSettings {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("strategy", &self.strategy);
        self.check_surge(problems);
        problems.check("blueGreenSettings", &self.blue_green_settings);
        if let Some(strategy @ (UpgradeStrategy::Surge | UpgradeStrategy::ShortLived)) =
            &self.strategy
            && self.blue_green_settings.is_some()
        {
            let message = format!("they apply to the BLUE_GREEN strategy, not to {strategy}");
            problems.invalid("blueGreenSettings", message);
        }
    }
}

/// How many old nodes a blue-green upgrade drains at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum BatchSize {
    /// So many.
    Nodes(u32),
    /// This share of them: above 0, and up to 1.
    Fraction(f64),
}

/// The pace of a blue-green upgrade. All its pauses together may last 7 days.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, bon::Builder)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[builder(derive(Clone, Debug))]
pub struct BlueGreenSettings {
    #[builder(field)]
    standard_rollout_policy: Option<Batches>,
    /// How long the drained nodes are kept for a rollback. GKE's default is an hour.
    #[builder(with = |pause: impl Into<Input<GoDuration>>| Seconds::new(pause))]
    node_pool_soak_duration: Option<Seconds>,
}

impl<S: blue_green_settings_builder::State> BlueGreenSettingsBuilder<S> {
    /// How many old nodes are drained at a time.
    pub fn batch_size(mut self, size: BatchSize) -> Self {
        let batches = self.standard_rollout_policy.get_or_insert_default();
        (batches.batch_node_count, batches.batch_percentage) = match size {
            BatchSize::Nodes(count) => (Some(count), None),
            BatchSize::Fraction(share) => (None, Some(share)),
        };
        self
    }

    /// The pause after each batch. GKE's default is none.
    pub fn batch_soak_duration(mut self, pause: impl Into<Input<GoDuration>>) -> Self {
        let batches = self.standard_rollout_policy.get_or_insert_default();
        batches.batch_soak_duration = Some(Seconds::new(pause));
        self
    }
}

impl Validate for BlueGreenSettings {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("standardRolloutPolicy", &self.standard_rollout_policy);
        problems.check("nodePoolSoakDuration", &self.node_pool_soak_duration);
        let batches = self.standard_rollout_policy.iter();
        let soak = batches
            .flat_map(|batches| &batches.batch_soak_duration)
            .chain(&self.node_pool_soak_duration)
            .filter_map(Seconds::get)
            .fold(Duration::ZERO, Duration::saturating_add);
        if soak > LONGEST_SOAK {
            let message = format!(
                "the soak durations add up to {}; the limit is 7 days",
                GoDuration::from(soak)
            );
            problems.error("", DiagnosticCode::Limit, message);
        }
    }
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Batches {
    batch_node_count: Option<u32>,
    batch_percentage: Option<f64>,
    batch_soak_duration: Option<Seconds>,
}

impl Validate for Batches {
    fn validate(&self, problems: &mut Diagnostics) {
        let sizes = [
            ("batchNodeCount", self.batch_node_count.is_some()),
            ("batchPercentage", self.batch_percentage.is_some()),
        ];
        check_exclusive(&sizes, problems);
        check_range(
            "batchNodeCount",
            self.batch_node_count,
            1..=INT32_MAX,
            problems,
        );
        if let Some(share) = self
            .batch_percentage
            .filter(|share| !(*share > 0.0 && *share <= 1.0))
        {
            let message = format!(
                "it must be above 0 and at most 1, such as 0.25 for a quarter, not {share}"
            );
            problems.error("batchPercentage", DiagnosticCode::Limit, message);
        }
        problems.check("batchSoakDuration", &self.batch_soak_duration);
    }
}
