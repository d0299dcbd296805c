use serde::{Deserialize, Serialize};

use crate::internal::{Validate, open_enum};
use crate::{DiagnosticCode, Diagnostics};

open_enum! {
    /// Whether a [`NodeAffinity`] seeks or avoids its values.
    pub enum AffinityOperator {
        /// The node's label has one of the values.
        In = "IN",
        /// The node's label has none of the values.
        NotIn = "NOT_IN",
    }
}

/// A rule for which sole-tenant nodes may run a VM. It serialises as the APIs write it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeAffinity {
    key: String,
    operator: AffinityOperator,
    values: Vec<String>,
}

impl NodeAffinity {
    /// Compares the node label `key` with `values`.
    pub fn new(
        key: impl Into<String>,
        operator: impl Into<AffinityOperator>,
        values: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            key: key.into(),
            operator: operator.into(),
            values: values.into_iter().map(Into::into).collect(),
        }
    }

    /// The node label.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Whether the values are sought or avoided.
    pub fn operator(&self) -> &AffinityOperator {
        &self.operator
    }

    /// The label's values.
    pub fn values(&self) -> &[String] {
        &self.values
    }
}

impl Validate for NodeAffinity {
    fn validate(&self, problems: &mut Diagnostics) {
        if self.key.is_empty() {
            problems.error("key", DiagnosticCode::MissingValue, "name a node label");
        }
        if let AffinityOperator::Other(word) = &self.operator {
            problems.invalid("operator", format!("{word:?} is neither IN nor NOT_IN"));
        }
        if self.values.is_empty() {
            problems.error(
                "values",
                DiagnosticCode::MissingValue,
                "give at least one value",
            );
        }
    }
}
