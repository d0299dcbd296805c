//! Type constraints, and conversion to them.

use std::collections::BTreeMap;

use hcl_edit::expr::{Expression, FuncCall, ObjectKey};

use super::{Value, unify};
use crate::template::fault::Fault;
use crate::template::place::suggestion;

const PRIMITIVES: [&str; 4] = ["string", "number", "bool", "any"];
const CONSTRUCTORS: [&str; 5] = ["list", "set", "map", "tuple", "object"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    String,
    Number,
    Bool,
    Any,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(BTreeMap<String, Attribute>),
}

/// One attribute of an object type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Attribute {
    kind: Type,
    /// If so, it is null where a value leaves it out.
    is_optional: bool,
}

impl Type {
    /// Reads a constraint such as `map(list(string))`.
    pub(crate) fn from_expression(expression: &Expression) -> Result<Self, Fault> {
        match expression {
            Expression::Variable(name) => match name.as_str() {
                "string" => Ok(Self::String),
                "number" => Ok(Self::Number),
                "bool" => Ok(Self::Bool),
                "any" => Ok(Self::Any),
                name => Err(misused(name)),
            },
            Expression::FuncCall(call) => Self::from_call(call),
            _ => Err(Fault::invalid(
                "expected a type such as string or list(string), without quotes",
            )),
        }
    }

    fn from_call(call: &FuncCall) -> Result<Self, Fault> {
        let inner = |argument| Self::from_expression(argument).map(Box::new);
        match (call.name.name.as_str(), sole_argument(call)) {
            ("list", Some(argument)) => inner(argument).map(Self::List),
            ("set", Some(argument)) => inner(argument).map(Self::Set),
            ("map", Some(argument)) => inner(argument).map(Self::Map),
            ("tuple", Some(Expression::Array(items))) => {
                let items = items.iter().map(Self::from_expression);
                items.collect::<Result<_, _>>().map(Self::Tuple)
            }
            ("object", Some(Expression::Object(attributes))) => {
                let attributes = attributes.iter();
                let attributes = attributes.map(|(key, value)| Attribute::read(key, value.expr()));
                attributes.collect::<Result<_, _>>().map(Self::Object)
            }
            (name, _) => Err(misused(name)),
        }
    }

    /// The type that HCL gives a literal of this value: lists are tuples, and maps objects.
    pub(crate) fn of(value: &Value) -> Self {
        match value {
            Value::Null | Value::Unknown => Self::Any,
            Value::Bool(_) => Self::Bool,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::List(items) => Self::Tuple(items.iter().map(Self::of).collect()),
            Value::Set(items) => Self::Set(Box::new(match items.first() {
                Some(item @ (Value::Bool(_) | Value::Number(_) | Value::String(_))) => {
                    Self::of(item)
                }
                _ => Self::Any,
            })),
            Value::Map(entries) => {
                let attributes = entries.iter().map(|(name, entry)| {
                    let (kind, is_optional) = (Self::of(entry), false);
                    (name.clone(), Attribute { kind, is_optional })
                });
                Self::Object(attributes.collect())
            }
        }
    }

    /// Null and unknown pass as they are. An object loses the attributes that the type lacks.
    pub(crate) fn convert(&self, value: &Value) -> Result<Value, Fault> {
        let converted = match (self, value) {
            (Self::Any, _) | (_, Value::Null | Value::Unknown) => Some(value.clone()),
            (Self::String, _) => value.to_text().map(Value::from),
            (Self::Number, _) => value.to_number().map(Value::from),
            (Self::Bool, _) => value.to_bool().map(Value::from),
            (Self::List(kind), Value::List(items) | Value::Set(items)) => {
                Some(Value::list(kind.convert_all(items.iter().enumerate())?))
            }
            (Self::Set(kind), Value::List(items) | Value::Set(items)) => {
                Some(Value::set(kind.convert_all(items.iter().enumerate())?)?)
            }
            (Self::Map(kind), Value::Map(entries)) => {
                let converted = kind.convert_all(entries.iter())?;
                Some(Value::map(entries.keys().zip(converted)))
            }
            (Self::Tuple(kinds), Value::List(items)) => Some(convert_tuple(kinds, items)?),
            (Self::Object(attributes), Value::Map(entries)) => {
                Some(convert_object(attributes, entries)?)
            }
            _ => None,
        };
        converted.ok_or_else(|| {
            let (expected, found) = (self.noun(), value.kind());
            Fault::invalid(match (self, value) {
                (Self::Number | Self::Bool, Value::String(_)) => {
                    format!("expected {expected}; it is a string that does not hold one")
                }
                _ => format!("expected {expected}; it is {found}"),
            })
        })
    }

    /// Converts a collection's members, which must end up with one type even where this is `any`.
    fn convert_all<'a>(
        &self,
        members: impl Iterator<Item = (impl std::fmt::Debug, &'a Value)>,
    ) -> Result<Vec<Value>, Fault> {
        let converted = members.map(|(key, member)| self.convert_member(key, member));
        unify(&converted.collect::<Result<Vec<_>, _>>()?)
    }

    fn convert_member(&self, key: impl std::fmt::Debug, member: &Value) -> Result<Value, Fault> {
        self.convert(member)
            .map_err(|fault| Fault::new(fault.code, format!("element {key:?}: {}", fault.message)))
    }

    fn noun(&self) -> &'static str {
        match self {
            Self::String => "a string",
            Self::Number => "a number",
            Self::Bool => "a bool",
            Self::Any => "any value",
            Self::List(_) => "a list",
            Self::Set(_) => "a set",
            Self::Map(_) => "a map",
            Self::Tuple(_) => "a tuple",
            Self::Object(_) => "an object",
        }
    }
}

impl Attribute {
    fn read(key: &ObjectKey, constraint: &Expression) -> Result<(String, Self), Fault> {
        let ObjectKey::Ident(name) = key else {
            return Err(Fault::invalid(
                "the attributes of an object type are names without quotes",
            ));
        };
        let (constraint, is_optional) = match constraint {
            Expression::FuncCall(call) if call.name.name.as_str() == "optional" => {
                let alone = Fault::invalid("optional takes one argument, the attribute's type");
                (sole_argument(call).ok_or(alone)?, true)
            }
            _ => (constraint, false),
        };
        let kind = Type::from_expression(constraint)?;
        Ok((name.as_str().to_owned(), Self { kind, is_optional }))
    }
}

fn sole_argument(call: &FuncCall) -> Option<&Expression> {
    call.args.iter().next().filter(|_| call.args.len() == 1)
}

fn misused(name: &str) -> Fault {
    Fault::invalid(match name {
        "tuple" => "tuple takes a list of types, as in tuple([string, number])".to_owned(),
        "object" => "object takes a map of types, as in object({ name = string })".to_owned(),
        "optional" => "optional is only for the attributes of an object type".to_owned(),
        _ if CONSTRUCTORS.contains(&name) => format!("{name} takes one type, as in {name}(string)"),
        _ if PRIMITIVES.contains(&name) => format!("the type {name} takes no arguments"),
        _ => {
            let nearest = suggestion(name, PRIMITIVES.into_iter().chain(CONSTRUCTORS));
            format!("there is no type {name:?}{nearest}")
        }
    })
}

fn convert_tuple(kinds: &[Type], items: &[Value]) -> Result<Value, Fault> {
    if kinds.len() != items.len() {
        let (expected, found) = (kinds.len(), items.len());
        return Err(Fault::invalid(format!(
            "expected a tuple of length {expected}; its length is {found}"
        )));
    }
    let pairs = kinds.iter().zip(items).enumerate();
    let converted = pairs.map(|(index, (kind, item))| kind.convert_member(index, item));
    converted.collect::<Result<Vec<_>, _>>().map(Value::list)
}

fn convert_object(
    attributes: &BTreeMap<String, Attribute>,
    entries: &BTreeMap<String, Value>,
) -> Result<Value, Fault> {
    let converted = attributes.iter().map(|(name, attribute)| {
        let value = match entries.get(name) {
            Some(entry) => attribute.kind.convert_member(name, entry)?,
            None if attribute.is_optional => Value::Null,
            None => return Err(Fault::invalid(format!("attribute {name:?} is required"))),
        };
        Ok((name, value))
    });
    converted.collect::<Result<Vec<_>, _>>().map(Value::map)
}
