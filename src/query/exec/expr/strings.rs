//! The functions that cut and search TEXT and BYTEA. An *element* is a character of the first, and a byte of the second.

use std::io::Write;

use memchr::memmem;

use crate::column::{Builder, Cell, Type};
use crate::error::{Error, Result};
use crate::query::plan::StringFunction;

/// The most that one function may give for one batch of rows. Calls that lengthen a string can be nested, and only
/// state is charged to the memory pool.
const MAX_RESULT_MIB: usize = 256;

/// Fails if a function's results have grown to more than the limit.
pub fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_RESULT_MIB << 20 {
        return Err(Error::failure(format!(
            "a function made more than the limit of {MAX_RESULT_MIB} MiB of text from one batch of rows"
        )));
    }
    Ok(())
}

/// Pushes the result for `cells`, none of which is NULL. `scratch` must be empty.
pub fn apply(
    function: StringFunction,
    kind: Type,
    cells: &[Cell<'_>],
    scratch: &mut Vec<u8>,
    out: &mut Builder,
) -> Result<()> {
    let bytes = |index: usize| cells[index].bytes().unwrap_or_default();
    let word = |index: usize| cells[index].word().unwrap_or_default();
    let string = bytes(0);
    out.push(match function {
        StringFunction::Position => Cell::Word(match memmem::find(string, bytes(1)) {
            Some(offset) => length(&string[..offset], kind) + 1,
            None => 0,
        }),
        StringFunction::StartsWith => Cell::Word(string.starts_with(bytes(1)).into()),
        StringFunction::EndsWith => Cell::Word(string.ends_with(bytes(1)).into()),
        StringFunction::Left => {
            let count = word(1);
            let kept = if count < 0 {
                length(string, kind) + count
            } else {
                count
            };
            Cell::Bytes(&string[..offset_after(string, kind, kept)])
        }
        StringFunction::Right => {
            let count = word(1);
            let skipped = if count < 0 {
                count.saturating_neg()
            } else {
                length(string, kind) - count
            };
            Cell::Bytes(&string[offset_after(string, kind, skipped)..])
        }
        StringFunction::Trim => {
            Cell::Bytes(trim_end(trim_start(string, bytes(1), kind), bytes(1), kind))
        }
        StringFunction::TrimStart => Cell::Bytes(trim_start(string, bytes(1), kind)),
        StringFunction::TrimEnd => Cell::Bytes(trim_end(string, bytes(1), kind)),
        StringFunction::Replace => {
            replace(string, bytes(1), bytes(2), scratch)?;
            Cell::Bytes(scratch)
        }
        StringFunction::SplitPart => Cell::Bytes(split_part(string, bytes(1), word(2), kind)),
        StringFunction::GetByte => {
            let byte = usize::try_from(word(1))
                .ok()
                .and_then(|offset| string.get(offset));
            byte.map(|&byte| i64::from(byte)).into()
        }
        StringFunction::Hex if kind == Type::Int => {
            write!(scratch, "{:X}", word(0)).expect("a vector takes any write");
            Cell::Bytes(scratch)
        }
        StringFunction::Hex => {
            crate::column::text::print_hex(string, scratch);
            scratch.make_ascii_uppercase();
            Cell::Bytes(scratch)
        }
    });
    Ok(())
}

fn as_text(string: &[u8]) -> &str {
    str::from_utf8(string).unwrap_or_default()
}

/// How many elements it has.
pub fn length(string: &[u8], kind: Type) -> i64 {
    if kind == Type::Text {
        as_text(string).chars().count() as i64
    } else {
        string.len() as i64
    }
}

/// The offset that follows the first so many elements. A count outside the string gives its nearer end.
pub fn offset_after(string: &[u8], kind: Type, elements: i64) -> usize {
    let elements = usize::try_from(elements).unwrap_or(0);
    if kind != Type::Text {
        return elements.min(string.len());
    }
    match as_text(string).char_indices().nth(elements) {
        Some((offset, _)) => offset,
        None => string.len(),
    }
}

fn trim_start<'a>(string: &'a [u8], unwanted: &[u8], kind: Type) -> &'a [u8] {
    if kind == Type::Text {
        let unwanted = as_text(unwanted);
        return as_text(string)
            .trim_start_matches(|c| unwanted.contains(c))
            .as_bytes();
    }
    let trimmed = string.iter().take_while(|byte| unwanted.contains(byte));
    &string[trimmed.count()..]
}

fn trim_end<'a>(string: &'a [u8], unwanted: &[u8], kind: Type) -> &'a [u8] {
    if kind == Type::Text {
        let unwanted = as_text(unwanted);
        return as_text(string)
            .trim_end_matches(|c| unwanted.contains(c))
            .as_bytes();
    }
    let trimmed = string
        .iter()
        .rev()
        .take_while(|byte| unwanted.contains(byte));
    &string[..string.len() - trimmed.count()]
}

fn replace(string: &[u8], old: &[u8], new: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let mut copied = 0;
    if !old.is_empty() {
        for offset in memmem::find_iter(string, old) {
            out.extend_from_slice(&string[copied..offset]);
            out.extend_from_slice(new);
            check_size(out.len())?;
            copied = offset + old.len();
        }
    }
    out.extend_from_slice(&string[copied..]);
    Ok(())
}

/// Empty if there is no such part. With an empty separator, each element is a part.
fn split_part<'a>(string: &'a [u8], separator: &[u8], number: i64, kind: Type) -> &'a [u8] {
    let part_count = || match separator {
        [] => length(string, kind),
        _ => memmem::find_iter(string, separator).count() as i64 + 1,
    };
    let earlier_parts = if number < 0 {
        part_count() + number
    } else {
        number - 1
    };
    if earlier_parts < 0 {
        return &[];
    }
    if separator.is_empty() {
        let rest = &string[offset_after(string, kind, earlier_parts)..];
        return &rest[..offset_after(rest, kind, 1)];
    }
    let mut start = 0;
    let ends = memmem::find_iter(string, separator).chain([string.len()]);
    for (end, index) in ends.zip(0..) {
        if index == earlier_parts {
            return &string[start..end];
        }
        start = end + separator.len();
    }
    &[]
}
