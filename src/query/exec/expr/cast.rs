//! CAST. The binder allows only the pairs of types that are handled here.

use crate::column::text::{Printer, printable, to_string};
use crate::column::time::{SECOND_NS, parse_interval, parse_time};
use crate::column::{Address, Builder, Cell, Type, float_of, word_of};
use crate::error::{Error, Result};

pub fn cast(
    cell: Cell<'_>,
    from: Type,
    to: Type,
    scratch: &mut Vec<u8>,
    out: &mut Builder,
) -> Result<()> {
    let word = cell.word().unwrap_or_default();
    let bytes = cell.bytes().unwrap_or_default();
    let text = || str::from_utf8(bytes).unwrap_or_default().trim();
    let nearest = |value: f64| {
        Some(value.round_ties_even())
            .filter(|value| value.abs() < 2f64.powi(63))
            .map(|value| value as i64)
    };
    let mut push_word = |word: Option<i64>| word.map(|word| out.push(Cell::Word(word)));
    let done = match (from, to) {
        (Type::Bool, Type::Int) => push_word(Some(word)),
        (Type::Int, Type::Bool) => push_word(Some((word != 0).into())),
        (Type::Int, Type::Address) => push_word(u32::try_from(word).ok().map(i64::from)),
        (Type::Float, Type::Int) => push_word(nearest(float_of(word))),
        (Type::Float, Type::Interval) => push_word(nearest(float_of(word) * SECOND_NS as f64)),
        (Type::Interval | Type::Time, Type::Float) => {
            push_word(Some(word_of(word as f64 / SECOND_NS as f64)))
        }
        (Type::Text, Type::Int) => push_word(text().parse().ok()),
        (Type::Text, Type::Float) => push_word(
            text()
                .parse()
                .ok()
                .filter(|value: &f64| value.is_finite())
                .map(word_of),
        ),
        (Type::Text, Type::Bool) => {
            push_word(text().to_lowercase().parse::<bool>().ok().map(i64::from))
        }
        (Type::Text, Type::Time) => push_word(parse_time(text())),
        (Type::Text, Type::Interval) => push_word(parse_interval(text())),
        (Type::Text, Type::Address) => text()
            .parse::<Address>()
            .ok()
            .map(|address| address.push_to(out)),
        _ => {
            match (from, to) {
                (Type::Bytes, _) => {
                    scratch.extend_from_slice(String::from_utf8_lossy(bytes).as_bytes())
                }
                _ => Printer::new(from).print(cell, scratch),
            }
            out.push(Cell::Bytes(scratch));
            Some(())
        }
    };
    done.ok_or_else(|| {
        Error::failure(format!(
            "'{}' is not a valid {to}",
            printable(&to_string(from, cell))
        ))
    })
}
