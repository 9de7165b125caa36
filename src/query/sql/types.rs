//! Typed expressions: which types mix, and what the operators make of them.

use crate::column::{Type, Value, word_of};
use crate::query::exec::constant;
use crate::query::plan::{Arithmetic, Comparison, Expr, Function};
use crate::query::sql::diagnostic::{Bound, problem};

#[derive(Clone, Debug, PartialEq)]
pub struct Typed {
    pub expr: Expr,
    /// `None` for a bare NULL, which suits any type.
    pub kind: Option<Type>,
}

impl Typed {
    pub const NULL: Self = Self {
        expr: Expr::NULL,
        kind: None,
    };

    pub fn new(expr: Expr, kind: Type) -> Self {
        Self {
            expr,
            kind: Some(kind),
        }
    }

    pub fn word(word: i64, kind: Type) -> Self {
        Self::new(Expr::word(word), kind)
    }

    pub fn float(value: f64) -> Self {
        Self::word(word_of(value), Type::Float)
    }

    /// Applies a function, at once if every argument is a literal and that gives no error.
    pub fn apply(
        function: Function,
        arguments: impl IntoIterator<Item = Expr>,
        kind: Type,
    ) -> Self {
        let arguments = Vec::from_iter(arguments);
        let is_constant = function != Function::Kept
            && arguments
                .iter()
                .all(|argument| matches!(argument, Expr::Literal(_)));
        let expr = Expr::Apply(function, arguments);
        Self::new(
            is_constant
                .then(|| constant(&expr).ok())
                .flatten()
                .map_or(expr, Expr::Literal),
            kind,
        )
    }

    pub fn literal(&self) -> Option<&Value> {
        if let Expr::Literal(value) = &self.expr {
            Some(value)
        } else {
            None
        }
    }

    /// Whether it turns into `kind` without a CAST. A quoted literal can be anything, as in PostgreSQL.
    pub fn suits(&self, kind: Type) -> bool {
        match (self.kind, kind) {
            (None, _) | (Some(Type::Int), Type::Float) => true,
            (Some(Type::Text), _) | (Some(Type::Int), Type::Address)
                if self.literal().is_some() =>
            {
                true
            }
            (ours, _) => ours == Some(kind),
        }
    }

    pub fn coerce(self, kind: Type) -> Bound<Expr> {
        match self.kind {
            Some(ours) if !self.suits(kind) => Err(problem(format!(
                "expected {kind}, found {ours}"
            ))
            .hint(match (ours, kind) {
                (Type::Int | Type::Float, Type::Interval) => {
                    "write a span of time as INTERVAL '10' SECOND or INTERVAL '500 microseconds'"
                }
                (_, Type::Bool) => "a condition compares, as in tcp_flags & 2 <> 0",
                _ => "convert it with CAST(… AS type)",
            })),
            _ => Ok(self.cast(kind)?.expr),
        }
    }

    pub fn cast(self, to: Type) -> Bound<Self> {
        use Type::{Address, Bool, Float, Int, Interval, Text, Time};
        let Some(from) = self.kind.filter(|&from| from != to) else {
            return Ok(Self::new(self.expr, to));
        };
        let is_possible = matches!(
            (from, to),
            (Text, _)
                | (_, Text)
                | (Bool | Float, Int)
                | (Int, Bool | Address | Float)
                | (Interval | Time, Float)
                | (Float, Interval)
        );
        if !is_possible {
            return Err(problem(format!("{from} can't be cast to {to}"))
                .hint("epoch_ns(…) gives a time or an interval as an integer"));
        }
        let is_literal = self.literal().is_some();
        let expr = Expr::apply(Function::Cast(from, to), [self.expr]);
        let example = match to {
            Address => {
                "an address looks like '10.0.0.1', '2001:db8::1' or '10.0.0.0/8', and a host number like 42"
            }
            Time => "a time looks like '2024-05-01T12:00:00Z'",
            Interval => {
                "an interval looks like '10 seconds' or '500 microseconds'; months and years have no fixed length"
            }
            Int => "write the number: proto is 6 for TCP, 17 for UDP and 1 for ICMP",
            _ => "check the value",
        };
        let value = is_literal
            .then(|| constant(&expr))
            .transpose()
            .map_err(|error| problem(error.to_string()).hint(example))?;
        Ok(Self::new(value.map_or(expr, Expr::Literal), to))
    }
}

/// The one type that all of these suit; `None` if they are all bare NULLs.
pub fn common<'a>(values: impl Iterator<Item = &'a Typed> + Clone) -> Bound<Option<Type>> {
    let mut kinds: Vec<Type> = Vec::new();
    values
        .clone()
        .filter_map(|value| value.kind)
        .for_each(|kind| kinds.extend((!kinds.contains(&kind)).then_some(kind)));
    match (
        kinds
            .iter()
            .find(|&&kind| values.clone().all(|value| value.suits(kind))),
        &kinds[..],
    ) {
        (None, [a, b, ..]) => Err(problem(format!("{a} and {b} don't mix")).hint(match () {
            () if kinds.contains(&Type::Interval) => "write a span of time as INTERVAL '1' SECOND",
            () if kinds.contains(&Type::Time) => {
                "write a time as '2024-05-01T12:00:00Z', or compare epoch_ns(ts)"
            }
            () if kinds.contains(&Type::Bool) => {
                "a flag is a condition by itself: WHERE syn AND NOT ack"
            }
            () => "convert one with CAST(… AS type)",
        })),
        (found, _) => Ok(found.copied()),
    }
}

pub fn unify(values: Vec<Typed>) -> Bound<(Vec<Expr>, Type)> {
    let kind = common(values.iter())?.unwrap_or(Type::Int);
    Ok((
        values
            .into_iter()
            .map(|value| value.coerce(kind))
            .collect::<Bound<_>>()?,
        kind,
    ))
}

pub fn compare(mut comparison: Comparison, left: Typed, right: Typed) -> Bound<Typed> {
    let (mut sides, _) = unify(vec![left, right])?;
    if let Expr::Literal(_) = sides[0] {
        sides.reverse();
        comparison = comparison.mirrored();
    }
    Ok(Typed::apply(
        Function::Compare(comparison),
        sides,
        Type::Bool,
    ))
}

pub fn arithmetic(operator: Arithmetic, left: Typed, right: Typed) -> Bound<Typed> {
    use Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
    use Type::{Float, Int, Interval, Time};
    let forms: &[[Type; 3]] = match operator {
        Add => &[
            [Int; 3],
            [Float; 3],
            [Interval; 3],
            [Time, Interval, Time],
            [Interval, Time, Time],
        ],
        Subtract => &[
            [Int; 3],
            [Float; 3],
            [Interval; 3],
            [Time, Time, Interval],
            [Time, Interval, Time],
        ],
        Multiply => &[
            [Int; 3],
            [Float; 3],
            [Interval, Int, Interval],
            [Int, Interval, Interval],
            [Interval, Float, Interval],
            [Float, Interval, Interval],
        ],
        Divide => &[
            [Int; 3],
            [Float; 3],
            [Interval, Int, Interval],
            [Interval, Float, Interval],
            [Interval, Interval, Float],
        ],
        Remainder => &[[Int; 3], [Float; 3], [Interval; 3]],
    };
    let fitted = |&[a, b, result]: &[Type; 3]| {
        Some((
            [left.clone().coerce(a).ok()?, right.clone().coerce(b).ok()?],
            [a, b],
            result,
        ))
    };
    let Some((sides, kinds, result)) = forms
        .iter()
        .filter(|[a, b, _]| left.suits(*a) && right.suits(*b))
        .find_map(fitted)
    else {
        let [left, right] = [left, right].map(|side| side.kind.unwrap_or(Int));
        let hint = "arithmetic takes numbers, times and intervals, as in ts + INTERVAL '1' SECOND";
        return Err(problem(format!("this operator doesn't take {left} and {right}")).hint(hint));
    };
    if result != Float && !kinds.contains(&Float) {
        return Ok(Typed::apply(Function::Integer(operator), sides, result));
    }
    // Where an interval meets a float, its nanoseconds count as a number.
    let as_float = |(side, kind)| {
        if kind == Float {
            side
        } else {
            Typed::apply(Function::Cast(Int, Float), [side], Float).expr
        }
    };
    let value = Typed::apply(
        Function::Float(operator),
        sides.into_iter().zip(kinds).map(as_float),
        Float,
    );
    Ok(if result == Float {
        value
    } else {
        Typed::apply(Function::Cast(Float, Int), [value.expr], result)
    })
}
