//! The operators: which types each takes, and which it gives.

use sqlparser::ast::BinaryOperator;

use super::scalar::scalar;
use crate::column::Type::{self, Bool, Float, Int, Interval, Text, Time};
use crate::query::plan::{Arithmetic, Comparison, Expr, Function};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::types::{Typed, unify};

pub fn not(test: Typed) -> Typed {
    Typed::apply(Function::Not, [test.expr], Bool)
}

/// Any binary operator but AND and OR.
pub fn binary(operator: &BinaryOperator, left: Typed, right: Typed) -> SqlResult<Typed> {
    // The bit and subnet operators are custom ones to the parser, so all are matched by their text.
    match operator.to_string().as_str() {
        "+" => arithmetic(Arithmetic::Add, left, right),
        "-" => arithmetic(Arithmetic::Subtract, left, right),
        "*" => arithmetic(Arithmetic::Multiply, left, right),
        "/" => arithmetic(Arithmetic::Divide, left, right),
        "%" => arithmetic(Arithmetic::Remainder, left, right),
        "=" => compare(Comparison::Eq, left, right),
        "<>" => compare(Comparison::Ne, left, right),
        "<" => compare(Comparison::Lt, left, right),
        "<=" => compare(Comparison::Le, left, right),
        ">" => compare(Comparison::Gt, left, right),
        ">=" => compare(Comparison::Ge, left, right),
        symbol @ ("&" | "|" | "<<" | ">>" | "<<=") => scalar(symbol, vec![left, right]),
        ">>=" => scalar("<<=", vec![right, left]),
        "^" | "#" => scalar("xor", vec![left, right]),
        "||" => scalar("||", vec![left.cast(Text)?, right.cast(Text)?]),
        "&&" => Err(Diagnostic::new("the operator && is not supported").hint("write AND")),
        other => Err(Diagnostic::new(format!(
            "the operator {other} is not supported"
        ))),
    }
}

/// Compares two values in their common type. A literal goes on the right, so that later steps have
/// only one form to recognise.
pub fn compare(mut comparison: Comparison, left: Typed, right: Typed) -> SqlResult<Typed> {
    let mut operands = unify(vec![left, right])?.exprs;
    if matches!(operands[0], Expr::Literal(_)) {
        operands.reverse();
        comparison = comparison.mirrored();
    }
    Ok(Typed::apply(Function::Compare(comparison), operands, Bool))
}

/// One pair of types that an arithmetic operator takes, and the type that it gives for them.
struct Overload {
    left: Type,
    right: Type,
    result: Type,
}

fn overload(left: Type, right: Type, result: Type) -> Overload {
    Overload {
        left,
        right,
        result,
    }
}

/// An operator's overloads, in the order in which they are tried.
fn overloads(operator: Arithmetic) -> Vec<Overload> {
    let mut overloads = vec![overload(Int, Int, Int), overload(Float, Float, Float)];
    match operator {
        Arithmetic::Add => overloads.extend([
            overload(Interval, Interval, Interval),
            overload(Time, Interval, Time),
            overload(Interval, Time, Time),
        ]),
        Arithmetic::Subtract => overloads.extend([
            overload(Interval, Interval, Interval),
            overload(Time, Time, Interval),
            overload(Time, Interval, Time),
        ]),
        Arithmetic::Multiply => overloads.extend([
            overload(Interval, Int, Interval),
            overload(Int, Interval, Interval),
            overload(Interval, Float, Interval),
            overload(Float, Interval, Interval),
        ]),
        Arithmetic::Divide => overloads.extend([
            overload(Interval, Int, Interval),
            overload(Interval, Float, Interval),
            overload(Interval, Interval, Float),
        ]),
        Arithmetic::Remainder => overloads.push(overload(Interval, Interval, Interval)),
    }
    overloads
}

/// Applies the first overload to which both operands can be converted.
pub fn arithmetic(operator: Arithmetic, left: Typed, right: Typed) -> SqlResult<Typed> {
    for overload in overloads(operator) {
        // A quoted literal suits every type, so only converting it shows whether it is one.
        if left.suits(overload.left)
            && right.suits(overload.right)
            && let Ok(left) = left.clone().coerce(overload.left)
            && let Ok(right) = right.clone().coerce(overload.right)
        {
            return Ok(overload.apply(operator, left, right));
        }
    }
    let left = left.kind.unwrap_or(Int);
    let right = right.kind.unwrap_or(Int);
    Err(
        Diagnostic::new(format!("this operator doesn't take {left} and {right}"))
            .hint("arithmetic takes numbers, times and intervals, as in ts + INTERVAL '1' SECOND"),
    )
}

impl Overload {
    /// Times and intervals are computed as their nanoseconds: in integers, unless a float takes
    /// part.
    fn apply(&self, operator: Arithmetic, left: Expr, right: Expr) -> Typed {
        if ![self.left, self.right, self.result].contains(&Float) {
            return Typed::apply(Function::Integer(operator), [left, right], self.result);
        }
        let operands = [as_float(left, self.left), as_float(right, self.right)];
        let value = Typed::apply(Function::Float(operator), operands, Float);
        if self.result == Float {
            value
        } else {
            Typed::apply(Function::Cast(Float, Int), [value.expr], self.result)
        }
    }
}

/// An operand as a float. An interval counts nanoseconds here, where a CAST would give seconds.
fn as_float(operand: Expr, kind: Type) -> Expr {
    if kind == Float {
        operand
    } else {
        Typed::apply(Function::Cast(Int, Float), [operand], Float).expr
    }
}
