//! The scalar functions: which types each takes, and which it gives. An operator that is checked in
//! the same way is listed under its symbol.

use super::functions::wrong_call;
use crate::catalog::ValueSet;
use crate::column::Type::{
    self, Address, Bool, Bytes, Float, Int, Interval, Text, Time, WallClock,
};
use crate::query::plan::{Function, MathFunction, StringFunction};
use crate::query::sql::diagnostic::SqlResult;
use crate::query::sql::types::{Typed, unify};

/// The count of a `substring` that states none. It is longer than any value, and leaves room to add
/// the start without overflow.
const REST_OF_STRING: i64 = i64::MAX / 2;

/// Checks and applies the function whose name, in lower case, is `name`.
pub fn scalar(name: &str, mut arguments: Vec<Typed>) -> SqlResult<Typed> {
    match (name, arguments.len()) {
        // These have no fixed signature.
        // With no loss, `coalesce(estimate(x), x)` comes to this.
        ("coalesce", 2)
            if arguments[0].expr == arguments[1].expr && arguments[0].kind == arguments[1].kind =>
        {
            return Ok(arguments.remove(0));
        }
        ("coalesce", 1..) | ("ifnull", 2) => return in_common_type(Function::Coalesce, arguments),
        ("least", 1..) => return in_common_type(Function::Least, arguments),
        ("greatest", 1..) => return in_common_type(Function::Greatest, arguments),
        ("nullif", 2) => return in_common_type(Function::NullIf, arguments),
        ("if", 3) => return if_else(arguments),
        ("||", 2) => return concatenate(arguments, Nulls::Spread),
        ("concat", 1..) => return concatenate(arguments, Nulls::Skipped),
        ("hash", 1..) => {
            let exprs = arguments.into_iter().map(|argument| argument.expr);
            return Ok(Typed::apply(Function::Hash, exprs, Int));
        }
        ("epoch_ns", 1) => return epoch_ns(arguments.remove(0)),
        // The planner supplies their arguments, which are the edges of the window.
        ("kept", 0) => return Ok(Typed::apply(Function::Kept, [], Float)),
        ("covered", 0) => return Ok(Typed::apply(Function::Covered, [], Float)),

        // These have a default for their last argument.
        ("round", 1) => arguments.push(Typed::word(0, Int)),
        ("substring", 2) => arguments.push(Typed::word(REST_OF_STRING, Int)),
        ("trim" | "ltrim" | "rtrim", 1) => arguments.push(Typed::bytes(b" ", Text)),
        _ => {}
    }
    let first_values = arguments.first().map(|argument| argument.values);
    let first_type = arguments.first().and_then(|argument| argument.kind);
    let signature = match Signature::of(name, first_type) {
        Some(signature) if signature.parameters.len() == arguments.len() => signature,
        _ => return Err(wrong_call(name)),
    };
    let mut exprs = Vec::new();
    for (argument, parameter) in arguments.into_iter().zip(signature.parameters) {
        exprs.push(argument.coerce(parameter)?);
    }
    let values = match (&signature.function, first_values) {
        (Function::Prefix, _) => ValueSet::Network,
        (Function::Domain | Function::Lower(_), Some(ValueSet::Name)) => ValueSet::Name,
        (Function::Domain, Some(ValueSet::NameAsSent)) => ValueSet::NameAsSent,
        _ => ValueSet::Any,
    };
    Ok(Typed::apply(signature.function, exprs, signature.result).with_values(values))
}

/// `if(condition, then, otherwise)`.
fn if_else(mut arguments: Vec<Typed>) -> SqlResult<Typed> {
    let condition = arguments.remove(0).coerce(Bool)?;
    let mut results = unify(arguments)?;
    results.exprs.insert(0, condition);
    Ok(Typed::apply(Function::Case, results.exprs, results.kind).with_values(results.values))
}

/// What a NULL among the parts of a string does.
#[derive(PartialEq)]
enum Nulls {
    /// It makes the whole NULL.
    Spread,
    Skipped,
}

/// Bytes that are joined with bytes or quoted literals give bytes. Anything else gives text.
fn concatenate(parts: Vec<Typed>, nulls: Nulls) -> SqlResult<Typed> {
    let has_bytes = parts.iter().any(|part| part.kind == Some(Bytes));
    let kind = if has_bytes && parts.iter().all(|part| part.suits(Bytes)) {
        Bytes
    } else {
        Text
    };
    let mut exprs = Vec::new();
    for part in parts {
        let mut expr = part.cast(kind)?.expr;
        if nulls == Nulls::Skipped {
            let empty = Typed::bytes(b"", kind).expr;
            expr = Typed::apply(Function::Coalesce, [expr, empty], kind).expr;
        }
        exprs.push(expr);
    }
    Ok(Typed::apply(Function::Concat, exprs, kind))
}

/// Applies a function whose arguments and result all have one type.
fn in_common_type(function: Function, arguments: Vec<Typed>) -> SqlResult<Typed> {
    let arguments = unify(arguments)?;
    Ok(Typed::apply(function, arguments.exprs, arguments.kind).with_values(arguments.values))
}

/// Times and intervals are stored as nanoseconds, so only the type changes.
fn epoch_ns(argument: Typed) -> SqlResult<Typed> {
    let kind = match argument.kind {
        Some(kind @ (Interval | WallClock)) => kind,
        _ => Time,
    };
    Ok(Typed::new(argument.coerce(kind)?, Int))
}

/// A function with a fixed list of parameters.
struct Signature {
    function: Function,
    parameters: Vec<Type>,
    result: Type,
}

impl Signature {
    fn new(function: Function, parameters: &[Type], result: Type) -> Self {
        Self {
            function,
            parameters: parameters.to_vec(),
            result,
        }
    }

    /// Where a function has several signatures, the type of its first argument chooses one.
    fn of(name: &str, first_type: Option<Type>) -> Option<Self> {
        let string = if first_type == Some(Bytes) {
            Bytes
        } else {
            Text
        };
        let number = if first_type == Some(Float) {
            Float
        } else {
            Int
        };
        let signed = if first_type == Some(Interval) {
            Interval
        } else {
            number
        };
        let math =
            |function, parameters: &[Type]| Self::new(Function::Math(function), parameters, Float);
        let on_string = |function, parameters: &[Type], result| {
            Self::new(
                Function::String(function, parameters[0]),
                parameters,
                result,
            )
        };
        Some(match name {
            "abs" => Self::new(Function::Abs(signed), &[signed], signed),
            "round" => Self::new(Function::Round(number), &[number, Int], number),
            "floor" => Self::new(Function::Floor, &[Float], Float),
            "ceil" | "ceiling" => Self::new(Function::Ceil, &[Float], Float),
            "sqrt" => Self::new(Function::Sqrt, &[Float], Float),
            "ln" => Self::new(Function::Ln, &[Float], Float),
            "log2" => math(MathFunction::Log2, &[Float]),
            "log10" | "log" => math(MathFunction::Log10, &[Float]),
            "exp" => math(MathFunction::Exp, &[Float]),
            "power" | "pow" => math(MathFunction::Power, &[Float, Float]),
            "&" => Self::new(Function::BitAnd, &[Int, Int], Int),
            "|" => Self::new(Function::BitOr, &[Int, Int], Int),
            "xor" => Self::new(Function::BitXor, &[Int, Int], Int),
            "<<" => Self::new(Function::ShiftLeft, &[Int, Int], Int),
            ">>" => Self::new(Function::ShiftRight, &[Int, Int], Int),
            "<<=" => Self::new(Function::Within, &[Address, Address], Bool),
            "prefix" => Self::new(Function::Prefix, &[Address, Int], Address),
            "lower" => Self::new(Function::Lower(string), &[string], string),
            "upper" => Self::new(Function::Upper(string), &[string], string),
            "length" => Self::new(Function::Length(string), &[string], Int),
            "contains" => Self::new(Function::Contains, &[string, string], Bool),
            "like" => Self::new(Function::Like(string), &[string, string], Bool),
            "strpos" => on_string(StringFunction::Position, &[string, string], Int),
            "starts_with" => on_string(StringFunction::StartsWith, &[string, string], Bool),
            "ends_with" => on_string(StringFunction::EndsWith, &[string, string], Bool),
            "left" => on_string(StringFunction::Left, &[string, Int], string),
            "right" => on_string(StringFunction::Right, &[string, Int], string),
            "trim" => on_string(StringFunction::Trim, &[string, string], string),
            "ltrim" => on_string(StringFunction::TrimStart, &[string, string], string),
            "rtrim" => on_string(StringFunction::TrimEnd, &[string, string], string),
            "replace" => on_string(StringFunction::Replace, &[string, string, string], string),
            "split_part" => on_string(StringFunction::SplitPart, &[string, string, Int], string),
            "get_byte" => on_string(StringFunction::GetByte, &[Bytes, Int], Int),
            "hex" if first_type == Some(Int) => on_string(StringFunction::Hex, &[Int], Text),
            "hex" => on_string(StringFunction::Hex, &[string], Text),
            "substring" => Self::new(Function::Substring(string), &[string, Int, Int], string),
            "domain" => Self::new(Function::Domain, &[Text, Int], Text),
            _ => return None,
        })
    }
}
