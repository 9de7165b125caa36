//! CAST. The binder allows only the pairs of types that are handled here.

use crate::column::text::{Printer, printable, to_string};
use crate::column::time::{SECOND_NS, parse_interval};
use crate::column::{Address, Builder, Cell, Type, float_to_word, word_to_float};
use crate::error::{Error, Result};

/// 2^63, the smallest positive float that an `i64` can't hold.
const INTEGER_LIMIT: f64 = (1u64 << 63) as f64;

/// Pushes `cell`, which is not NULL, as a value of the type `to`. `scratch` must be empty.
pub fn cast(
    cell: Cell<'_>,
    from: Type,
    to: Type,
    scratch: &mut Vec<u8>,
    out: &mut Builder,
) -> Result<()> {
    let word = cell.word().unwrap_or_default();
    let bytes = cell.bytes().unwrap_or_default();
    let converted = match (from, to) {
        (Type::Bool, Type::Int) => Some(word),
        (Type::Int, Type::Bool) => Some(i64::from(word != 0)),
        (Type::Int, Type::Address) => u32::try_from(word).ok().map(i64::from),
        (Type::Float, Type::Int) => nearest_integer(word_to_float(word)),
        (Type::Float, Type::Interval) => nearest_integer(word_to_float(word) * SECOND_NS as f64),
        (Type::Interval | Type::Time | Type::WallClock, Type::Float) => {
            Some(float_to_word(word as f64 / SECOND_NS as f64))
        }
        (Type::Text, Type::Int) => trimmed(bytes).parse().ok(),
        (Type::Text, Type::Float) => parse_finite(trimmed(bytes)).map(float_to_word),
        (Type::Text, Type::Bool) => parse_bool(trimmed(bytes)).map(i64::from),
        (Type::Text, Type::Interval) => parse_interval(trimmed(bytes)),
        // The results of the remaining casts may be strings.
        (Type::Text, Type::Address) => {
            let Ok(address) = trimmed(bytes).parse::<Address>() else {
                return Err(invalid(cell, from, to));
            };
            address.push_to(out);
            return Ok(());
        }
        (Type::Bytes, _) => {
            out.push(Cell::Bytes(String::from_utf8_lossy(bytes).as_bytes()));
            return Ok(());
        }
        _ => {
            Printer::new(from).print(cell, scratch);
            out.push(Cell::Bytes(scratch));
            return Ok(());
        }
    };
    let word = converted.ok_or_else(|| invalid(cell, from, to))?;
    out.push(Cell::Word(word));
    Ok(())
}

fn invalid(cell: Cell<'_>, from: Type, to: Type) -> Error {
    let text = to_string(from, cell);
    Error::failure(format!("'{}' is not a valid {to}", printable(&text)))
}

fn trimmed(text: &[u8]) -> &str {
    str::from_utf8(text).unwrap_or_default().trim()
}

/// Rounds half to even, as PostgreSQL does. `None` for NaN, and for a value that is out of range.
fn nearest_integer(value: f64) -> Option<i64> {
    let rounded = value.round_ties_even();
    (rounded.abs() < INTEGER_LIMIT).then_some(rounded as i64)
}

fn parse_finite(text: &str) -> Option<f64> {
    let value: f64 = text.parse().ok()?;
    value.is_finite().then_some(value)
}

fn parse_bool(text: &str) -> Option<bool> {
    text.to_lowercase().parse().ok()
}
