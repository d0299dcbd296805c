//! ``{{build `ID`}}`` and `{{.ID}}`, which are filled in once the VM exists.

use std::sync::Arc;

use gcp_types::Diagnostics;

use super::Scope;
use super::render::render;
use crate::template::description::{BUILD_FACTS, Block, BuildFacts, Component, Late};
use crate::template::fault::Fault;
use crate::template::host::Host;
use crate::template::place::{Place, suggestion};
use crate::template::value::Value;

/// In this setting of Ansible's, `.Host`, `.Port` and `.User` are those of its proxy.
const HAS_OWN_FIELDS: &str = "inventory_file_template";

pub(super) fn check_fact(name: &str) -> Result<(), Fault> {
    if BUILD_FACTS.contains(&name) {
        return Ok(());
    }
    let hint = suggestion(name, BUILD_FACTS.iter().copied());
    Err(Fault::invalid(format!("a build has no {name:?}{hint}")))
}

/// Makes a component late if its filled-in strings still ask for the build's facts.
pub(crate) fn await_facts(component: Component, host: &Arc<Host>) -> Component {
    let mut block = component.block.clone();
    let mut awaits = false;
    replace_awaiting(&mut block, host, |_, _, _| {
        awaits = true;
        Value::Unknown
    });
    if !awaits {
        return component;
    }
    let host = Arc::clone(host);
    Component {
        block,
        late: Some(Arc::new(AwaitsFacts { component, host })),
    }
}

#[derive(Debug)]
struct AwaitsFacts {
    component: Component,
    host: Arc<Host>,
}

impl Late for AwaitsFacts {
    fn evaluate(&self, facts: &BuildFacts, problems: &mut Diagnostics) -> Block {
        let mut block = match &self.component.late {
            Some(late) => late.evaluate(facts, problems),
            None => self.component.block.clone(),
        };
        let mut scope = Scope::new(&self.host);
        scope.facts = Some(facts);
        replace_awaiting(&mut block, &self.host, |name, place, text| {
            scope.fill(text).map(Value::from).unwrap_or_else(|fault| {
                problems.push(place.error(fault.code, format!("{name}: {}", fault.message)));
                Value::Unknown
            })
        });
        block
    }
}

/// Calls `replace` with the setting's name and place for each string that asks for a fact.
fn replace_awaiting(
    block: &mut Block,
    host: &Host,
    mut replace: impl FnMut(&str, &Place, &str) -> Value,
) {
    let scope = Scope::new(host);
    let settings = block.settings.iter_mut();
    for (name, setting) in settings.filter(|(name, _)| *name != HAS_OWN_FIELDS) {
        setting.value = map_strings(&setting.value, &mut |text| {
            let awaits = render(text, &scope).is_ok_and(|rendered| rendered.awaits_facts);
            awaits.then(|| replace(name, &setting.place, text))
        });
    }
}

/// Keeps each string for which `replace` gives nothing.
fn map_strings(value: &Value, replace: &mut impl FnMut(&str) -> Option<Value>) -> Value {
    match value {
        Value::String(text) => replace(text).unwrap_or_else(|| value.clone()),
        Value::List(items) | Value::Set(items) => {
            Value::list(items.iter().map(|item| map_strings(item, replace)))
        }
        Value::Map(entries) => {
            let entries = entries.iter();
            Value::map(entries.map(|(key, item)| (key, map_strings(item, replace))))
        }
        other => other.clone(),
    }
}
