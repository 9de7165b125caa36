//! An expression with its type, and the rules by which one type turns into another.
//!
//! Constants are evaluated as expressions are built, so later steps can tell a constant by its
//! being an [`Expr::Literal`].

use super::diagnostic::{Diagnostic, SqlResult};
use crate::column::{Type, Value, float_to_word};
use crate::query::exec::constant;
use crate::query::plan::{Expr, Function};

/// An expression whose names have been resolved, and the type of its values.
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

    /// A literal of a type that is stored as a word.
    pub fn word(word: i64, kind: Type) -> Self {
        Self::new(Expr::word(word), kind)
    }

    /// A literal of a type that is stored as bytes.
    pub fn bytes(bytes: &[u8], kind: Type) -> Self {
        Self::new(Expr::Literal(Value::Bytes(bytes.into())), kind)
    }

    pub fn float(value: f64) -> Self {
        Self::word(float_to_word(value), Type::Float)
    }

    /// Applies a function whose result has type `kind`.
    ///
    /// If every argument is a literal, so is the result. A call that fails is left for run time,
    /// where a CASE may never reach it.
    pub fn apply(
        function: Function,
        arguments: impl IntoIterator<Item = Expr>,
        kind: Type,
    ) -> Self {
        let arguments: Vec<Expr> = arguments.into_iter().collect();
        // `kept()` and `covered()` depend on the run, whatever their arguments are.
        let is_constant = !function.is_of_span()
            && arguments
                .iter()
                .all(|argument| matches!(argument, Expr::Literal(_)));
        let expr = Expr::Apply(function, arguments);
        if is_constant && let Ok(value) = constant(&expr) {
            return Self::new(Expr::Literal(value), kind);
        }
        Self::new(expr, kind)
    }

    fn is_literal(&self) -> bool {
        matches!(self.expr, Expr::Literal(_))
    }

    /// Whether it turns into `wanted` without a CAST.
    pub fn suits(&self, wanted: Type) -> bool {
        let Some(kind) = self.kind else {
            return true;
        };
        match (kind, wanted) {
            _ if kind == wanted => true,
            (Type::Int, Type::Float) => true,
            // A quoted literal can be anything, as in PostgreSQL.
            (Type::Text, _) => self.is_literal(),
            // Text traces have host numbers for addresses.
            (Type::Int, Type::Address) => self.is_literal(),
            _ => false,
        }
    }

    /// Converts it to a type that it [suits](Self::suits).
    pub fn coerce(self, wanted: Type) -> SqlResult<Expr> {
        if let Some(found) = self.kind
            && !self.suits(wanted)
        {
            let message = format!("expected {wanted}, found {found}");
            return Err(Diagnostic::new(message).hint(coercion_hint(found, wanted)));
        }
        Ok(self.cast(wanted)?.expr)
    }

    /// Converts it as CAST does. A literal is converted now, so a bad one is reported in its place.
    pub fn cast(self, to: Type) -> SqlResult<Self> {
        let from = match self.kind {
            Some(from) if from != to => from,
            _ => return Ok(Self::new(self.expr, to)),
        };
        if !can_cast(from, to) {
            return Err(Diagnostic::new(format!("{from} can't be cast to {to}"))
                .hint("epoch_ns(…) gives a time or an interval as an integer"));
        }
        let is_literal = self.is_literal();
        let expr = Expr::apply(Function::Cast(from, to), [self.expr]);
        if !is_literal {
            return Ok(Self::new(expr, to));
        }
        match constant(&expr) {
            Ok(value) => Ok(Self::new(Expr::Literal(value), to)),
            Err(error) => Err(Diagnostic::new(error.to_string()).hint(literal_hint(to))),
        }
    }
}

fn can_cast(from: Type, to: Type) -> bool {
    use Type::{Address, Bool, Float, Int, Interval, Text, Time};
    matches!(
        (from, to),
        (Text, _)
            | (_, Text)
            | (Bool | Float, Int)
            | (Int, Bool | Address | Float)
            | (Interval | Time, Float)
            | (Float, Interval)
    )
}

/// The one type that all of these suit, or `None` if they are all bare NULLs.
pub fn common_type(values: &[Typed]) -> SqlResult<Option<Type>> {
    let mut kinds: Vec<Type> = Vec::new();
    for kind in values.iter().filter_map(|value| value.kind) {
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    for &kind in &kinds {
        if values.iter().all(|value| value.suits(kind)) {
            return Ok(Some(kind));
        }
    }
    let [first, second, ..] = kinds[..] else {
        return Ok(None);
    };
    Err(Diagnostic::new(format!("{first} and {second} don't mix")).hint(mixture_hint(&kinds)))
}

/// Expressions that have been converted to one type.
pub struct Unified {
    pub exprs: Vec<Expr>,
    pub kind: Type,
}

/// Converts the values to their common type. Bare NULLs alone count as integers.
pub fn unify(values: Vec<Typed>) -> SqlResult<Unified> {
    let kind = common_type(&values)?.unwrap_or(Type::Int);
    let mut exprs = Vec::new();
    for value in values {
        exprs.push(value.coerce(kind)?);
    }
    Ok(Unified { exprs, kind })
}

/// What to try where a value has the wrong type.
fn coercion_hint(found: Type, wanted: Type) -> &'static str {
    match (found, wanted) {
        (Type::Int | Type::Float, Type::Interval) => {
            "write a span of time as INTERVAL '10' SECOND or INTERVAL '500 microseconds'"
        }
        (_, Type::Bool) => "a condition compares, as in tcp_flags & 2 <> 0",
        _ => "convert it with CAST(… AS type)",
    }
}

/// What to try where a literal is no value of type `wanted`.
fn literal_hint(wanted: Type) -> &'static str {
    match wanted {
        Type::Address => {
            "an address looks like '10.0.0.1', '2001:db8::1' or '10.0.0.0/8', \
             and a host number like 42"
        }
        Type::Time => "a time looks like '2024-05-01T12:00:00Z'",
        Type::Interval => {
            "an interval looks like '10 seconds' or '500 microseconds'; \
             months and years have no fixed length"
        }
        Type::Int => {
            "write the number: proto is 6 for TCP, 17 for UDP and 1 for ICMP, and `weirq explain` gives those of DNS"
        }
        _ => "check the value",
    }
}

/// What to try where values of these types have no common one.
fn mixture_hint(kinds: &[Type]) -> &'static str {
    if kinds.contains(&Type::Interval) {
        "write a span of time as INTERVAL '1' SECOND"
    } else if kinds.contains(&Type::Time) {
        "write a time as '2024-05-01T12:00:00Z', or compare epoch_ns(ts)"
    } else if kinds.contains(&Type::Bool) {
        "a flag is a condition by itself: WHERE syn AND NOT ack"
    } else {
        "convert one with CAST(… AS type)"
    }
}
