//! Typed expressions and aggregate calls.

use std::cmp::Ordering;

use crate::column::{Type, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Column(usize),
    Literal(Value),
    Apply(Function, Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Comparison {
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::Le => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::Ge => order.is_ge(),
        }
    }

    /// The same comparison with its sides swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
            same => same,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// What an expression does with its arguments. The binder has checked their number and types.
#[derive(Clone, Debug, PartialEq)]
pub enum Function {
    And,
    Or,
    Not,
    IsNull,
    Compare(Comparison),
    /// Equality under which NULL equals NULL.
    Same,
    /// Membership of a sorted list with no NULL in it.
    In(Vec<Value>),
    /// Conditions and results in turn, then, if there is an ELSE, the result for when none holds.
    Case,
    Coalesce,
    NullIf,
    Least,
    Greatest,
    Integer(Arithmetic),
    Float(Arithmetic),
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Abs(Type),
    Round(Type),
    Floor,
    Ceil,
    Sqrt,
    Ln,
    /// The greatest multiple of this many nanoseconds that is not above the argument.
    Align(i64),
    Cast(Type, Type),
    Lower,
    Upper,
    Length(Type),
    Concat,
    Contains,
    Like,
    Substring(Type),
    /// The last labels of a DNS name.
    Domain,
    Hash,
    Within,
    Prefix,
    /// The share of packets processed between two times.
    Kept,
}

impl Expr {
    pub const NULL: Self = Self::Literal(Value::Null);

    pub fn word(word: i64) -> Self {
        Self::Literal(Value::Word(word))
    }

    pub fn apply<const N: usize>(function: Function, arguments: [Self; N]) -> Self {
        Self::Apply(function, arguments.into())
    }

    pub fn plus(self, word: i64) -> Self {
        if word == 0 {
            self
        } else {
            Self::apply(Function::Integer(Arithmetic::Add), [self, Self::word(word)])
        }
    }

    pub fn negated(self) -> Self {
        Self::apply(Function::Not, [self])
    }

    pub fn present(self) -> Self {
        Self::apply(Function::IsNull, [self]).negated()
    }

    /// Whether `test` holds for this expression or any part of it.
    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self)
            || matches!(self, Self::Apply(_, arguments) if arguments.iter().any(|argument| argument.any(test)))
    }

    pub fn reads(&self, wanted: impl Fn(usize) -> bool) -> bool {
        self.any(&mut |part| matches!(part, Self::Column(column) if wanted(*column)))
    }

    /// Calls `visit` on each column's position, which it may change.
    pub fn visit_columns(&mut self, visit: &mut impl FnMut(&mut usize)) {
        match self {
            Self::Column(column) => visit(column),
            Self::Literal(_) => {}
            Self::Apply(_, arguments) => arguments
                .iter_mut()
                .for_each(|argument| argument.visit_columns(visit)),
        }
    }

    /// The part of it that finds a tumbling window's start.
    pub fn window_start(&self) -> Option<&Self> {
        match self {
            Self::Apply(Function::Align(_), _) => Some(self),
            Self::Apply(_, arguments) => arguments.iter().find_map(Self::window_start),
            _ => None,
        }
    }

    /// The conditions that AND joins.
    pub fn conjuncts(self) -> Vec<Self> {
        match self {
            Self::Apply(Function::And, parts) => {
                parts.into_iter().flat_map(Self::conjuncts).collect()
            }
            other => vec![other],
        }
    }
}

/// What an aggregate or OVER call computes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Count,
    Sum(Type),
    Avg(Type),
    Stddev(Type),
    Min(Type),
    Max(Type),
    BitOr,
    /// The arguments are the value, then the time and the number that order it.
    First,
    Last,
    ApproxDistinct,
    Percentile(Type, f64),
    /// The arguments are the value, and what to give where no row lies that far back.
    Lag(usize),
    /// The one argument is the row's peer group.
    Rank {
        dense: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub kind: Kind,
    pub arguments: Vec<Expr>,
    pub distinct: bool,
    pub filter: Option<Expr>,
}

impl Call {
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.arguments.iter_mut().chain(&mut self.filter)
    }
}
