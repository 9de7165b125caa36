//! Values as a query's results give them, which is as weirq's own JSON does.

use super::form::Form;
use super::numbers::{floor_divide, modulo};
use crate::column::Type;
use crate::column::time::SECOND_NS;

/// SQL that turns a value of this type from its form in the script to its form in the results.
pub fn result_sql(value: &str, kind: Type) -> String {
    match kind {
        // RFC 3339, with the zeros at the end of the fraction dropped three at a time.
        Type::Time | Type::WallClock => format!(
            "CONCAT(FROM_UNIXTIME({}, 'yyyy-MM-dd''T''HH:mm:ss'), \
             REGEXP_REPLACE('.' || LPAD(CAST({} AS STRING), 9, '0'), '[.]?(000)+$', ''), '{}')",
            floor_divide(value, SECOND_NS),
            modulo(value, SECOND_NS),
            if kind == Type::Time { "Z" } else { "" }
        ),
        Type::Interval => format!("(CAST({value} AS DOUBLE) / {SECOND_NS})"),
        Type::Address => format!("SPLIT_INDEX({value}, ' ', 1)"),
        Type::Bytes => format!("REPLACE({value}, ' ', '')"),
        Type::Bool | Type::Int | Type::Float | Type::Text => value.into(),
    }
}

/// The form of what [`result_sql`] gives.
pub fn result_form(kind: Type) -> Form {
    match kind {
        Type::Time | Type::WallClock | Type::Address | Type::Bytes => Form::Text,
        Type::Interval => Form::Float,
        Type::Bool | Type::Int | Type::Float | Type::Text => Form::of(kind),
    }
}
