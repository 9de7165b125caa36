//! Reads a join's condition as a bound on the difference between its sides' times.
//!
//! `b.t <= a.t + 5`, `a.t >= b.t - 5` and `b.t - a.t <= 5` all become `b.t − a.t <= 5`.

use super::inputs::JoinInputs;
use super::side::{Side, Sides};
use crate::column::Value;
use crate::query::plan::{Arithmetic, Comparison, Expr, Function};

/// A bound must be nearer to zero than this, about 73 years. It leaves room to add a window's span.
const BOUND_LIMIT_NS: u64 = 1 << 61;

/// The condition `terms.right − terms.left  comparison  bound_ns`.
pub struct Difference<'a> {
    pub terms: Sides<&'a Expr>,
    pub comparison: Comparison,
    pub bound_ns: i64,
}

/// One term of a sum.
#[derive(Clone, Copy)]
struct Term<'a> {
    expr: &'a Expr,
    /// 1 if it is added, and −1 if it is subtracted.
    sign: i64,
}

impl<'a> Difference<'a> {
    /// `None` unless the condition compares sums of constants and of one term from each side.
    pub fn of(condition: &'a Expr, inputs: &JoinInputs) -> Option<Self> {
        let Expr::Apply(Function::Compare(comparison), operands) = condition else {
            return None;
        };
        // Move everything to the left of the comparison, and add up the constants.
        let mut pending = vec![Term::new(&operands[0], 1), Term::new(&operands[1], -1)];
        let mut constant: i64 = 0;
        let mut terms = Sides::from_fn(|_| Vec::new());
        while let Some(term) = pending.pop() {
            match term.expr {
                Expr::Literal(Value::Word(word)) => {
                    constant = constant.checked_add(word.checked_mul(term.sign)?)?;
                }
                Expr::Apply(Function::Integer(Arithmetic::Add), operands) => {
                    pending.push(Term::new(&operands[0], term.sign));
                    pending.push(Term::new(&operands[1], term.sign));
                }
                Expr::Apply(Function::Integer(Arithmetic::Subtract), operands) => {
                    pending.push(Term::new(&operands[0], term.sign));
                    pending.push(Term::new(&operands[1], -term.sign));
                }
                expr => terms[inputs.side_of(expr)?].push(term),
            }
        }
        let (&[left], &[right]) = (&terms[Side::Left][..], &terms[Side::Right][..]) else {
            return None;
        };
        let terms = Sides {
            left: left.expr,
            right: right.expr,
        };
        let difference = match (left.sign, right.sign) {
            // right − left + constant, compared with 0.
            (-1, 1) => Self {
                terms,
                comparison: *comparison,
                bound_ns: constant.checked_neg()?,
            },
            // left − right + constant, compared with 0.
            (1, -1) => Self {
                terms,
                comparison: comparison.mirrored(),
                bound_ns: constant,
            },
            _ => return None,
        };
        (difference.bound_ns.unsigned_abs() < BOUND_LIMIT_NS).then_some(difference)
    }
}

impl<'a> Term<'a> {
    fn new(expr: &'a Expr, sign: i64) -> Self {
        Self { expr, sign }
    }
}
