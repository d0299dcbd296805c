//! Runs the table of rules, and gathers what differs into steps.

use gcp_types::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use super::compare::{Field, Verdict};
use super::matching::overlay;
use super::rules::{RULES, Rule, Stage, field_paths, fields_without_rule};
use super::{ApiCall, Change, Impact, Notice, Plan, Step, size};
use crate::format::FormatVersion;
use crate::{NodePoolSpec, ObservedPool, PoolStatus, json};

/// Works out how to make `pool` match `spec`, or how to create it if there is none.
///
/// This is pure: it makes no call, and the same input gives the same plan.
///
/// # Errors
///
/// [`ErrorKind::InvalidInput`] if `pool` is not the spec's, and [`ErrorKind::Permission`] if the
/// spec's node count applies and `pool` has no [`node_counts`](ObservedPool::node_counts).
pub fn plan(spec: &NodePoolSpec, pool: Option<&ObservedPool>) -> Result<Plan> {
    let (steps, notices) = match pool {
        None => (vec![creation(spec)], Vec::new()),
        Some(pool) => {
            updates(spec, pool).map_err(|error| error.context(format!("planning {}", spec.id())))?
        }
    };
    Ok(Plan {
        format_version: FormatVersion,
        pool: pool.map_or(spec.id(), ObservedPool::id).clone(),
        spec: spec.clone(),
        etag: pool.and_then(ObservedPool::etag).map(str::to_owned),
        steps,
        notices,
    })
}

fn creation(spec: &NodePoolSpec) -> Step {
    let declared = spec.as_json();
    let mut pool = spec.as_new_pool();
    if let Some(management) = declared.get("management") {
        // Both are on by default, but GKE reads a key that this block lacks as off.
        let defaults = json!({"autoRepair": true, "autoUpgrade": true});
        json::put(&mut pool, "management", overlay(&defaults, management));
    }
    let changes = field_paths(declared).into_iter().map(|field| Change {
        old: Value::Null,
        new: json::at(declared, &field).clone(),
        field,
    });
    Step {
        call: Some(ApiCall::Create),
        changes: changes.collect(),
        impact: Impact::KeepNodes,
        nodes: Some(0),
        request: json!({"nodePool": pool}),
    }
}

fn updates(spec: &NodePoolSpec, pool: &ObservedPool) -> Result<(Vec<Step>, Vec<Notice>)> {
    if !spec.describes(pool) {
        let message = format!("the observed pool is another one, {}", pool.id());
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    let mut desired = json::without(spec.as_json(), |key| key == "name");
    if let Some(count) = spec.node_count() {
        json::put(&mut desired, size::NODE_COUNT, count.into());
    }
    let others = fields_without_rule(&desired);
    let rules = RULES
        .iter()
        .copied()
        .chain(others.iter().map(|path| Rule::fixed(path)));

    let mut drafts = Drafts::default();
    let mut notices = Vec::from_iter(health(pool));
    for rule in rules {
        let field = Field {
            want: json::at(&desired, rule.path),
            live: json::at(pool.as_json(), rule.path),
            desired: &desired,
            pool,
        };
        if field.want.is_null() {
            continue;
        }
        match (rule.compare)(&field) {
            Verdict::Same => {}
            Verdict::Differs { old, new, send } => {
                let change = Change {
                    field: rule.path.to_owned(),
                    old,
                    new,
                };
                drafts.add(&rule, (rule.effect)(&field), change, send);
            }
            Verdict::Held(message) => notices.push(Notice {
                field: rule.path.to_owned(),
                message,
            }),
            Verdict::Unknown(error) => return Err(error),
        }
    }
    let mut steps = drafts.into_steps();
    size::count_nodes(&mut steps, pool);
    Ok((steps, notices))
}

/// A pool can match its spec and still be broken.
fn health(pool: &ObservedPool) -> Option<Notice> {
    let status = pool
        .status()
        .filter(|status| *status != PoolStatus::Running)?;
    let mut message = format!("the pool is {status}");
    for condition in pool.conditions() {
        message = format!("{message}; {}", condition.message());
    }
    Some(Notice {
        field: "status".to_owned(),
        message,
    })
}

/// The steps so far, each under its stage and the name of the group or field that it is for.
#[derive(Default)]
struct Drafts<'a>(Vec<((Stage, &'a str), Step)>);

impl<'a> Drafts<'a> {
    fn add(&mut self, rule: &Rule<'a>, impact: Impact, change: Change, send: Value) {
        let (call, group) = match impact {
            Impact::ReplacePool => (None, ""),
            _ => (rule.call, rule.group.unwrap_or(rule.path)),
        };
        let place = (rule.stage(impact), group);
        if self.0.iter().all(|(other, _)| *other != place) {
            let step = Step {
                call,
                changes: Vec::new(),
                impact,
                nodes: None,
                request: Value::Null,
            };
            self.0.push((place, step));
        }
        if let Some((_, step)) = self.0.iter_mut().find(|(other, _)| *other == place) {
            step.changes.push(change);
            if call.is_some() {
                json::put(&mut step.request, rule.key, send);
            }
        }
    }

    fn into_steps(mut self) -> Vec<Step> {
        self.0.sort_by_key(|((stage, _), _)| *stage);
        self.0.into_iter().map(|(_, step)| step).collect()
    }
}
