//! Function calls, and the three functions that take expressions rather than values.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use gcp_types::DiagnosticCode;
use hcl_edit::expr::{Expression, FuncCall};

use super::{Failure, Run};
use crate::template::fault::Fault;
use crate::template::functions::{self, Call, Function};
use crate::template::host::ITEM;
use crate::template::place::suggestion;
use crate::template::value::{Type, Value};

static FUNCTIONS: LazyLock<HashMap<&str, &Function>> =
    LazyLock::new(|| functions::all().map(|each| (each.name, each)).collect());

impl Run<'_> {
    pub(super) fn call(&mut self, call: &FuncCall) -> Value {
        let parts = call.name.namespace.iter().chain([&call.name.name]);
        let name = parts
            .map(|part| part.as_str())
            .collect::<Vec<_>>()
            .join("::");
        let written: Vec<&Expression> = call.args.iter().collect();
        let result = match (name.as_str(), &written[..]) {
            ("try" | "can" | "convert", _) if call.args.expand_final() => Err(Fault::invalid(
                format!("the arguments of {name} cannot be expanded with ..."),
            )),
            ("try", [earlier @ .., last]) => Ok(self.first_success(earlier, last)),
            ("try", _) => Err(miscounted(&name, &(1..=usize::MAX), 0)),
            ("can", [expression]) => Ok(match self.catch(expression) {
                Some(Value::Unknown) => Value::Unknown,
                outcome => Value::Bool(outcome.is_some()),
            }),
            ("can", _) => Err(miscounted(&name, &(1..=1), written.len())),
            ("convert", [value, constraint]) => {
                let value = self.value(value);
                let value = self.keep(call, value);
                Type::from_expression(constraint).and_then(|kind| kind.convert(&value))
            }
            ("convert", _) => Err(miscounted(&name, &(2..=2), written.len())),
            _ => find(&name).and_then(|function| self.apply(function, call)),
        };
        self.or_unknown(call, result)
    }

    fn apply(&mut self, function: &Function, call: &FuncCall) -> Result<Value, Fault> {
        let mut arguments: Vec<Value> = call.args.iter().map(|each| self.value(each)).collect();
        if call.args.expand_final() {
            match arguments.pop().unwrap_or(Value::Null) {
                Value::List(items) | Value::Set(items) => arguments.extend(items.iter().cloned()),
                Value::Unknown => return Ok(Value::Unknown),
                other => {
                    let message = format!("... needs a list or a set; it is {}", other.kind());
                    return Err(Fault::invalid(message));
                }
            }
        }
        if !function.arity.contains(&arguments.len()) {
            return Err(miscounted(function.name, &function.arity, arguments.len()));
        }
        if !self.read_arguments(call, &arguments) || !arguments.iter().all(Value::is_known) {
            return Ok(Value::Unknown);
        }
        let result = (function.run)(&Call {
            arguments: &arguments,
            host: self.context.host,
            base_dir: self.context.base_dir,
        });
        let named =
            |fault: Fault| Fault::new(fault.code, format!("{}: {}", function.name, fault.message));
        Ok(self.keep(call, result.map_err(named)?))
    }

    /// A function may copy all its arguments before there is a result to pay for, and one large
    /// value can be given many times. So together they must fit in what is left of the budget.
    fn read_arguments(&mut self, call: &FuncCall, arguments: &[Value]) -> bool {
        let (left, mut weight) = (self.context.host.budget_left(), 0);
        for argument in arguments {
            weight += ITEM + argument.weight();
            if weight > left {
                return self.spend(call, weight);
            }
        }
        self.spend(call, weight / ITEM)
    }

    /// If all fail, the last one's errors are reported.
    fn first_success(&mut self, earlier: &[&Expression], last: &Expression) -> Value {
        let success = earlier.iter().find_map(|each| self.catch(each));
        success.unwrap_or_else(|| self.value(last))
    }

    /// None if it fails. What is partly unknown may yet fail, so it is wholly unknown.
    fn catch(&mut self, expression: &Expression) -> Option<Value> {
        let (value, failures) = self.attempt(expression);
        if !failures.iter().all(is_refusal) {
            return None;
        }
        let is_known = failures.is_empty() && self.read(expression, &value) && value.is_known();
        self.failures.extend(failures);
        Some(if is_known { value } else { Value::Unknown })
    }
}

/// Packer might have succeeded, so falling back would quietly build another image.
fn is_refusal(failure: &Failure) -> bool {
    matches!(
        failure.fault.code,
        DiagnosticCode::Limit | DiagnosticCode::Unsupported
    )
}

fn find(name: &str) -> Result<&'static Function, Fault> {
    FUNCTIONS.get(name).copied().ok_or_else(|| {
        if matches!(name, "vault" | "consul_key") || name.starts_with("aws_") {
            let message = format!(
                "the function {name} calls another vendor's service; pass its value in a variable"
            );
            return Fault::new(DiagnosticCode::Unsupported, message);
        }
        let known = FUNCTIONS.keys().copied().chain(["try", "can", "convert"]);
        let message = format!("there is no function {name:?}{}", suggestion(name, known));
        Fault::new(DiagnosticCode::UnknownField, message)
    })
}

fn miscounted(name: &str, arity: &RangeInclusive<usize>, given: usize) -> Fault {
    let expected = match (*arity.start(), *arity.end()) {
        (1, 1) => "1 argument".to_owned(),
        (least, usize::MAX) => format!("{least} or more arguments"),
        (least, most) if least == most => format!("{least} arguments"),
        (least, most) => format!("{least} to {most} arguments"),
    };
    Fault::invalid(format!("{name} takes {expected}, not {given}"))
}
