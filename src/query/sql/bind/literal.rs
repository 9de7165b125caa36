//! Reads literals and the names of types.

use sqlparser::ast;

use crate::column::Type;
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::types::Typed;

/// A NULL, a truth value, a number or a string.
pub fn value(value: &ast::Value) -> SqlResult<Typed> {
    let typed = match value {
        ast::Value::Null => Some(Typed::NULL),
        ast::Value::Boolean(truth) => Some(Typed::word((*truth).into(), Type::Bool)),
        ast::Value::SingleQuotedString(text) | ast::Value::EscapedStringLiteral(text) => {
            Some(Typed::bytes(text.as_bytes(), Type::Text))
        }
        ast::Value::HexStringLiteral(hex) => hex_bytes(hex),
        ast::Value::Number(digits, _) => number("", digits),
        _ => None,
    };
    typed.ok_or_else(|| fits_no_type(value))
}

/// The number that follows a minus sign. `digits` are those of `value`.
pub fn negative_number(digits: &str, value: &ast::Value) -> SqlResult<Typed> {
    number("-", digits).ok_or_else(|| fits_no_type(value))
}

fn fits_no_type(value: &ast::Value) -> Diagnostic {
    Diagnostic::new(format!("{value} is not a value that fits any type"))
        .hint("integers have 64 bits, and text goes in single quotes")
}

/// A decimal or hexadecimal integer, or a finite float. Underscores may group the digits.
fn number(sign: &str, digits: &str) -> Option<Typed> {
    let digits = digits.replace('_', "").to_lowercase();
    if let Some(hex) = digits.strip_prefix("0x") {
        let integer = i64::from_str_radix(&format!("{sign}{hex}"), 16).ok()?;
        return Some(Typed::word(integer, Type::Int));
    }
    let signed = format!("{sign}{digits}");
    if digits.contains(['.', 'e']) {
        let float: f64 = signed.parse().ok()?;
        return float.is_finite().then(|| Typed::float(float));
    }
    Some(Typed::word(signed.parse().ok()?, Type::Int))
}

/// The bytes of `X'…'`, which has two digits for each.
fn hex_bytes(hex: &str) -> Option<Typed> {
    let mut bytes = Vec::new();
    for start in (0..hex.len()).step_by(2) {
        let pair = hex.get(start..start + 2)?;
        bytes.push(u8::from_str_radix(pair, 16).ok()?);
    }
    Some(Typed::bytes(&bytes, Type::Bytes))
}

/// `INTERVAL '10' SECOND` or `INTERVAL '10 seconds'`. Both are read as a cast from text.
pub fn interval(interval: &ast::Interval) -> SqlResult<Typed> {
    let ast::Interval {
        value,
        leading_field,
        last_field: None,
        leading_precision: _,
        fractional_seconds_precision: None,
    } = interval
    else {
        return Err(Diagnostic::new("this form of INTERVAL is not supported")
            .hint("write INTERVAL '1 hour 30 minutes'"));
    };
    let mut text = value.to_string().trim_matches('\'').to_owned();
    if let Some(unit) = leading_field {
        text = format!("{text} {unit}");
    }
    Typed::bytes(text.as_bytes(), Type::Text).cast(Type::Interval)
}

/// The type that a name means. Other databases' names for our types are accepted.
pub fn data_type(name: &ast::DataType) -> SqlResult<Type> {
    match name.to_string().to_uppercase().as_str() {
        "BOOLEAN" | "BOOL" => Ok(Type::Bool),
        "BIGINT" | "INT" | "INTEGER" | "SMALLINT" | "INT8" | "INT4" => Ok(Type::Int),
        "DOUBLE" | "DOUBLE PRECISION" | "FLOAT" | "FLOAT8" | "REAL" | "NUMERIC" | "DECIMAL" => {
            Ok(Type::Float)
        }
        "TIMESTAMP" | "TIMESTAMPTZ" => Ok(Type::Time),
        "INTERVAL" => Ok(Type::Interval),
        "INET" | "CIDR" => Ok(Type::Address),
        "TEXT" | "VARCHAR" | "STRING" => Ok(Type::Text),
        "BYTEA" | "BLOB" => Ok(Type::Bytes),
        other => Err(Diagnostic::new(format!("there is no type {other}")).hint(
            "the types are BOOLEAN, BIGINT, DOUBLE, TIMESTAMP, INTERVAL, INET, TEXT and BYTEA",
        )),
    }
}
