//! Arithmetic, comparisons, logic and the conditional.

use bigdecimal::BigDecimal;
use hcl_edit::expr::{BinaryOp, BinaryOperator, Conditional, Expression, UnaryOp, UnaryOperator};
use hcl_edit::template::Element;

use super::Run;
use crate::template::fault::Fault;
use crate::template::host::ITEM;
use crate::template::value::{Value, add, divide, multiply, remainder, subtract, unify};

const LOGIC_RULE: &str = "an operand of !, && or || must be a bool";

type Arithmetic = fn(&BigDecimal, &BigDecimal) -> Result<BigDecimal, Fault>;

impl Run<'_> {
    pub(super) fn unary(&mut self, operation: &UnaryOp) -> Value {
        let operand = &operation.expr;
        let result = match operation.operator.value() {
            UnaryOperator::Neg => self.number(operand).map(|number| Value::from(-number)),
            UnaryOperator::Not => {
                let value = self.value(operand);
                let flag = self.require(operand, &value, Value::to_bool, LOGIC_RULE);
                flag.map(|flag| Value::Bool(!flag))
            }
        };
        result.unwrap_or(Value::Unknown)
    }

    pub(super) fn binary(&mut self, operation: &BinaryOp) -> Value {
        let result = match operation.operator.value() {
            BinaryOperator::And => self.logic(operation, false),
            BinaryOperator::Or => self.logic(operation, true),
            BinaryOperator::Eq => self.equal(operation),
            BinaryOperator::NotEq => self.equal(operation).map(|equal| !equal),
            BinaryOperator::Less => self.numbers(operation).map(|(a, b)| a < b),
            BinaryOperator::LessEq => self.numbers(operation).map(|(a, b)| a <= b),
            BinaryOperator::Greater => self.numbers(operation).map(|(a, b)| a > b),
            BinaryOperator::GreaterEq => self.numbers(operation).map(|(a, b)| a >= b),
            BinaryOperator::Plus => return self.calculate(operation, add),
            BinaryOperator::Minus => return self.calculate(operation, subtract),
            BinaryOperator::Mul => return self.calculate(operation, multiply),
            BinaryOperator::Div => return self.calculate(operation, divide),
            BinaryOperator::Mod => return self.calculate(operation, remainder),
        };
        result.map_or(Value::Unknown, Value::Bool)
    }

    fn number(&mut self, operand: &Expression) -> Option<BigDecimal> {
        let (value, rule) = (self.value(operand), "this operand must be a number");
        self.require(operand, &value, Value::to_number, rule)
    }

    fn numbers(&mut self, operation: &BinaryOp) -> Option<(BigDecimal, BigDecimal)> {
        let left = self.number(&operation.lhs_expr);
        left.zip(self.number(&operation.rhs_expr))
    }

    fn calculate(&mut self, operation: &BinaryOp, arithmetic: Arithmetic) -> Value {
        let Some((left, right)) = self.numbers(operation) else {
            return Value::Unknown;
        };
        // Rounding takes about as long as this many other steps.
        let are_whole = left.fractional_digit_count() == 0 && right.fractional_digit_count() == 0;
        let is_division = *operation.operator.value() == BinaryOperator::Div;
        let steps = if are_whole && !is_division { 0 } else { 100 };
        self.spend(operation, steps * ITEM + left.digits() + right.digits());
        self.or_unknown(operation, arithmetic(&left, &right).map(Value::from))
    }

    fn equal(&mut self, operation: &BinaryOp) -> Option<bool> {
        let left = self.value(&operation.lhs_expr);
        let right = self.value(&operation.rhs_expr);
        let is_read = self.read(operation, &left) && self.read(operation, &right);
        (is_read && left.is_known() && right.is_known()).then(|| left == right)
    }

    /// An operand that is `decisive` gives the result, and hides the other's failures.
    fn logic(&mut self, operation: &BinaryOp, decisive: bool) -> Option<bool> {
        let operands = [&operation.lhs_expr, &operation.rhs_expr];
        let mut attempts = operands.map(|operand| self.attempt(operand));
        // Packer counts null as false when it looks for such an operand, and refuses it otherwise.
        let flag = |value: &Value| value.to_bool().or((*value == Value::Null).then_some(false));
        let fits = |value: &Value| flag(value).is_some() || *value == Value::Unknown;
        if attempts.iter().all(|(value, _)| fits(value))
            && let Some((_, failures)) = attempts
                .iter_mut()
                .find(|(value, _)| flag(value) == Some(decisive))
        {
            self.failures.append(failures);
            return Some(decisive);
        }
        let mut result = Some(!decisive);
        for (operand, (value, failures)) in operands.into_iter().zip(attempts) {
            self.failures.extend(failures);
            let flag = self.require(operand, &value, Value::to_bool, LOGIC_RULE);
            result = flag.and(result);
        }
        result
    }

    /// The other branch gives only its type, which the result must share.
    pub(super) fn conditional(&mut self, choice: &Conditional) -> Value {
        let (taken, other) = match self.condition(&choice.cond_expr) {
            Some(true) => (&choice.true_expr, &choice.false_expr),
            Some(false) => (&choice.false_expr, &choice.true_expr),
            None => return Value::Unknown,
        };
        let value = self.value(taken);
        let other = match self.attempt(other).0 {
            Value::Unknown if is_text(other) => "".into(),
            other => other,
        };
        if !(self.read(choice, &value) && self.read(choice, &other)) {
            return Value::Unknown;
        }
        match unify(&[value, other]) {
            Ok(both) => both.into_iter().next().unwrap_or(Value::Unknown),
            Err(fault) => {
                let message = format!("the two results must be of one type: {}", fault.message);
                self.fail(choice, Fault::new(fault.code, message))
            }
        }
    }
}

/// Whether it gives a string, whatever its parts give.
fn is_text(expression: &Expression) -> bool {
    match expression {
        Expression::StringTemplate(template) => {
            template.len() != 1 || !template.iter().all(Element::is_interpolation)
        }
        Expression::HeredocTemplate(_) => true,
        _ => false,
    }
}
