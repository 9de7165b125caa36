//! Reads literals and the names of types.

use std::net::Ipv4Addr;

use sqlparser::ast;

use crate::column::Type;
use crate::column::time::parse_interval;
use crate::query::sql::byte_literals::from_hex;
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
        ast::Value::HexStringLiteral(hex) => {
            from_hex(hex.as_bytes()).map(|bytes| Typed::bytes(&bytes, Type::Bytes))
        }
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
    let diagnostic = Diagnostic::new(format!("{value} is not a value that fits any type"));
    let ast::Value::Number(digits, _) = value else {
        return diagnostic.hint(r"text goes in single quotes, and bytes look like '\x1603'");
    };
    let has_tail = digits
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .contains(char::is_alphabetic);
    if digits.parse::<Ipv4Addr>().is_ok() {
        diagnostic.hint(format!(
            "an address or a network goes in single quotes: '{digits}'"
        ))
    } else if digits.ends_with('s') && parse_interval(digits).is_some() {
        diagnostic.hint(format!("a span of time is INTERVAL '{digits}'"))
    } else if has_tail && !digits.starts_with("0x") && digits.parse::<f64>().is_err() {
        diagnostic.hint("a number has no unit: write 10_000 or 1e4, and a space before an alias")
    } else {
        diagnostic.hint("numbers have 64 bits, and text goes in single quotes")
    }
}

/// A decimal, hexadecimal, octal or binary integer, or a finite float. Underscores may group the digits.
fn number(sign: &str, digits: &str) -> Option<Typed> {
    let digits = digits.replace('_', "").to_lowercase();
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(rest) = digits.strip_prefix(prefix) {
            let integer = i64::from_str_radix(&format!("{sign}{rest}"), radix).ok()?;
            return Some(Typed::word(integer, Type::Int));
        }
    }
    // Some databases mark a long integer with an L.
    let signed = format!("{sign}{}", digits.strip_suffix('l').unwrap_or(&digits));
    if digits.contains(['.', 'e']) {
        let float: f64 = signed.parse().ok()?;
        return float.is_finite().then(|| Typed::float(float));
    }
    Some(Typed::word(signed.parse().ok()?, Type::Int))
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
        "TIMESTAMP" | "TIMESTAMPTZ" | "TIMESTAMP WITH TIME ZONE" => Ok(Type::Time),
        "INTERVAL" => Ok(Type::Interval),
        "INET" | "CIDR" => Ok(Type::Address),
        "TEXT" | "VARCHAR" | "STRING" => Ok(Type::Text),
        "BYTEA" | "BLOB" => Ok(Type::Bytes),
        other => Err(Diagnostic::new(format!("there is no type {other}")).hint(
            "the types are BOOLEAN, BIGINT, DOUBLE, TIMESTAMP, INTERVAL, INET, TEXT and BYTEA",
        )),
    }
}
