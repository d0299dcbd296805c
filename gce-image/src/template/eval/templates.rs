//! Strings with interpolations and directives.

use hcl_edit::Span;
use hcl_edit::template::{Directive, Element};

use super::Run;
use super::collections::Loop;
use crate::template::value::Value;

impl Run<'_> {
    pub(super) fn template<'e>(&mut self, elements: impl Iterator<Item = &'e Element>) -> Value {
        let elements: Vec<_> = elements.collect();
        if let [Element::Interpolation(alone)] = elements[..] {
            return self.value(&alone.expr);
        }
        let mut text = String::new();
        let written = self.write_all(elements.into_iter(), &mut text);
        written.map_or(Value::Unknown, |()| text.into())
    }

    /// None if a part is unknown. The others are still evaluated, for their errors.
    fn write_all<'e>(
        &mut self,
        elements: impl Iterator<Item = &'e Element>,
        text: &mut String,
    ) -> Option<()> {
        let mut written = Some(());
        for element in elements {
            written = self.write(element, text).and(written);
        }
        written
    }

    fn write(&mut self, element: &Element, text: &mut String) -> Option<()> {
        match element {
            Element::Literal(literal) => self.append(literal, literal.as_str(), text),
            Element::Interpolation(interpolation) => {
                let inner = &interpolation.expr;
                let value = self.value(inner);
                let rule = "a value inside a string must be a string, a number or a bool";
                let part = self.require(inner, &value, Value::to_text, rule)?;
                self.append(inner, &part, text)
            }
            Element::Directive(directive) => match directive.as_ref() {
                Directive::If(choice) => {
                    let taken = match self.condition(&choice.if_expr.cond_expr)? {
                        true => Some(&choice.if_expr.template),
                        false => choice.else_expr.as_ref().map(|other| &other.template),
                    };
                    taken.map_or(Some(()), |taken| self.write_all(taken.iter(), text))
                }
                Directive::For(repeat) => {
                    let repeat = &repeat.for_expr;
                    let head = Loop {
                        key: repeat.key_var.as_ref(),
                        item: &repeat.value_var,
                        collection: &repeat.collection_expr,
                    };
                    self.each(&head, |run| run.write_all(repeat.template.iter(), text))
                }
            },
        }
    }

    fn append(&mut self, at: &impl Span, part: &str, text: &mut String) -> Option<()> {
        let is_paid = self.spend(at, part.len() as u64);
        is_paid.then(|| text.push_str(part))
    }
}
