//! An expression with its type, and the rules by which one type turns into another.
//!
//! Constants are evaluated as expressions are built, so later steps can tell a constant by its
//! being an [`Expr::Literal`].

use super::byte_literals;
use super::diagnostic::{Diagnostic, SqlResult};
use crate::catalog::ValueSet;
use crate::column::zone::{TypedTime, Zone};
use crate::column::{Type, Value, float_to_word};
use crate::query::exec::constant;
use crate::query::plan::{CalendarFunction, Expr, Function};

const SPAN_HINT: &str =
    "write a span of time as INTERVAL '10' SECOND or INTERVAL '500 microseconds'";
const CONCATENATION_HINT: &str = "|| joins text; between conditions, write OR";

/// An expression whose names have been resolved, and the type of its values.
#[derive(Clone, Debug, PartialEq)]
pub struct Typed {
    pub expr: Expr,
    /// `None` for a bare NULL, which suits any type.
    pub kind: Option<Type>,
    pub values: ValueSet,
    /// If it is text that is read as a time, and names no zone, the zone that it is in.
    pub zone: Zone,
}

impl Typed {
    pub const NULL: Self = Self {
        expr: Expr::NULL,
        kind: None,
        values: ValueSet::Any,
        zone: Zone::UTC,
    };

    pub fn new(expr: Expr, kind: Type) -> Self {
        Self {
            expr,
            kind: Some(kind),
            ..Self::NULL
        }
    }

    pub fn with_values(self, values: ValueSet) -> Self {
        Self { values, ..self }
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

    pub fn is_literal(&self) -> bool {
        matches!(self.expr, Expr::Literal(_))
    }

    /// Its text, if it is a literal of the type TEXT.
    pub fn literal_text(&self) -> Option<&str> {
        match (&self.expr, self.kind) {
            (Expr::Literal(Value::Bytes(bytes)), Some(Type::Text)) => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    /// Its stored word, if it is a constant that suits `kind` and is not NULL.
    pub fn constant_word(&self, kind: Type) -> Option<i64> {
        match self.clone().coerce(kind) {
            Ok(Expr::Literal(value)) => value.cell().word(),
            _ => None,
        }
    }

    /// Whether it is the result of `||`, which in C and in tshark's filters is OR.
    fn is_concatenation(&self) -> bool {
        matches!(self.expr, Expr::Apply(Function::Concat, _))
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
            return Err(Diagnostic::new(message).hint(self.coercion_hint(found, wanted)));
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
            let diagnostic = Diagnostic::new(format!("{from} can't be cast to {to}"));
            return Err(diagnostic.hint(conversion_hint(from, to)));
        }
        if let Some(text) = self.literal_text() {
            if to == Type::Bytes {
                return Ok(Self::bytes(&byte_literals::unescape(text.as_bytes()), to));
            }
            if to == Type::WallClock && TypedTime::parse(text).is_ok_and(|time| time.has_zone()) {
                return Err(Diagnostic::new(
                    "the result of AT TIME ZONE has no zone, and this time has one",
                )
                .hint("leave out the one or the other"));
            }
        }
        let is_literal = self.is_literal();
        let function = match to {
            Type::Time => CalendarFunction::ParseTime(self.zone).into(),
            Type::WallClock => CalendarFunction::ParseTime(Zone::UTC).into(),
            _ => Function::Cast(from, to),
        };
        let expr = Expr::apply(function, [self.expr]);
        if !is_literal {
            return Ok(Self::new(expr, to));
        }
        match constant(&expr) {
            Ok(value) => Ok(Self::new(Expr::Literal(value), to)),
            Err(error) => Err(Diagnostic::new(error.to_string()).hint(literal_hint(to))),
        }
    }

    /// What to try where it has the type `found` in place of `wanted`.
    fn coercion_hint(&self, found: Type, wanted: Type) -> &'static str {
        match (found, wanted) {
            (_, Type::Bool) if self.is_concatenation() => CONCATENATION_HINT,
            (Type::Int, Type::Bool) => {
                "a condition compares, as in port = 80 OR port = 443, or tcp_flags & 2 <> 0"
            }
            (_, Type::Bool) => "a condition compares, as in x = y, or x IS NOT NULL",
            (Type::Int | Type::Float, Type::Interval) => SPAN_HINT,
            (Type::Int, Type::Bytes) => r"bytes go in quotes: '\x1603'",
            (Type::Address, Type::Text) => {
                "test for a network with src = '10.0.0.0/8', or write CAST(src AS TEXT)"
            }
            _ => conversion_hint(found, wanted),
        }
    }
}

fn can_cast(from: Type, to: Type) -> bool {
    use Type::{Address, Bool, Float, Int, Interval, Text, Time, WallClock};
    matches!(
        (from, to),
        (Text, _)
            | (_, Text)
            | (Bool | Float, Int)
            | (Int, Bool | Address | Float)
            | (Interval | Time | WallClock, Float)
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
    Err(Diagnostic::new(format!("{first} and {second} don't mix"))
        .hint(mixture_hint(values, first, second)))
}

/// Expressions that have been converted to one type.
pub struct Unified {
    pub exprs: Vec<Expr>,
    pub kind: Type,
    /// What is known of all of them.
    pub values: ValueSet,
}

/// Converts the values to their common type. Bare NULLs alone count as integers.
pub fn unify(values: Vec<Typed>) -> SqlResult<Unified> {
    let kind = common_type(&values)?.unwrap_or(Type::Int);
    let common_values = common_values(&values);
    let mut exprs = Vec::new();
    for value in values {
        exprs.push(value.coerce(kind)?);
    }
    Ok(Unified {
        exprs,
        kind,
        values: common_values,
    })
}

/// The set that all of these take their values from, if they have one.
pub fn common_values(values: &[Typed]) -> ValueSet {
    let mut sets = values
        .iter()
        .filter(|value| value.kind.is_some())
        .map(|value| value.values);
    let first = sets.next().unwrap_or_default();
    if sets.all(|set| set == first) {
        first
    } else {
        ValueSet::Any
    }
}

/// How a value of one type can be turned into one of another.
fn conversion_hint(from: Type, to: Type) -> &'static str {
    match (from, to) {
        (Type::Time, Type::WallClock) | (Type::WallClock, Type::Time) => {
            "AT TIME ZONE turns each into the other; --timezone sets the zone of a whole run"
        }
        (Type::Time | Type::WallClock | Type::Interval, Type::Int | Type::Float) => {
            "epoch(…) gives a time or an interval in seconds, and epoch_ns(…) in nanoseconds"
        }
        (Type::Int | Type::Float, Type::Time) => {
            "write a time as '2024-05-01 12:00', or seconds since 1970 as to_timestamp(1714564800)"
        }
        (Type::Int, Type::Interval) => "multiply it by a span, as in n * INTERVAL '1' SECOND",
        (Type::Bytes, Type::Int) => "get_byte(payload, 0) gives one byte as a number",
        _ if can_cast(from, to) => "convert it with CAST(… AS type)",
        _ => "`weirq explain` lists the type of each column",
    }
}

/// What to try where a literal is no value of type `wanted`.
fn literal_hint(wanted: Type) -> &'static str {
    match wanted {
        Type::Address => {
            "an address looks like '10.0.0.1', '2001:db8::1' or '10.0.0.0/8', \
             and a host number like 42"
        }
        Type::Time | Type::WallClock => {
            "a time looks like '2024-05-01 12:00', and may end in Z, +02:00 or Europe/Berlin"
        }
        Type::Interval => {
            "an interval looks like '10 seconds' or '500 microseconds'; \
             months and years have no fixed length"
        }
        Type::Bool => "write TRUE or FALSE",
        Type::Int => "write a whole number, with no quotes",
        Type::Float => "write a number, with no quotes",
        Type::Text | Type::Bytes => "check the value",
    }
}

/// What to try where `values`, among which are these two types, have no common one.
fn mixture_hint(values: &[Typed], first: Type, second: Type) -> &'static str {
    let is_pair = |one: Type, others: &[Type]| {
        (first == one && others.contains(&second)) || (second == one && others.contains(&first))
    };
    let numbers = [Type::Int, Type::Float];
    if values.iter().any(Typed::is_concatenation) {
        CONCATENATION_HINT
    } else if is_pair(Type::Interval, &numbers) {
        SPAN_HINT
    } else if is_pair(Type::Time, &numbers) {
        conversion_hint(Type::Int, Type::Time)
    } else if is_pair(Type::Bytes, &numbers) {
        r"bytes go in quotes, as in '\x1603', and get_byte(payload, 0) gives one as a number"
    } else if is_pair(Type::Bool, &numbers) {
        "a flag is a condition by itself, as in syn AND NOT ack, and a range is x BETWEEN 1 AND 5"
    } else if can_cast(second, first) {
        conversion_hint(second, first)
    } else {
        conversion_hint(first, second)
    }
}
