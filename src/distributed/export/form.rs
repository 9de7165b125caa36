//! How weirq's values are held in Flink, and how a constant is written.
//!
//! Values of one form compare and sort in Flink as they do in weirq.

use std::fmt::Write;
use std::ops::RangeInclusive;

use crate::column::text::to_string;
use crate::column::{Cell, Type, word_to_float};

/// From the space to the tilde, as UTF-16 units.
const PRINTABLE_ASCII: RangeInclusive<u16> = 0x20..=0x7e;

/// How a value is held in Flink: one of Flink's types and, for a string, what is in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Bool,
    /// Also times and intervals, in nanoseconds.
    Int,
    Float,
    Text,
    /// weirq's encoding of the address in hex, which makes it sort rightly, then a space and the address as text.
    Address,
    /// Each byte in hex and a space, so that a search can only match whole bytes.
    Bytes,
}

impl Form {
    /// The length of one byte's text in [`Form::Bytes`].
    pub const CHARACTERS_PER_BYTE: i64 = 3;

    /// The form of values of one of weirq's types.
    pub fn of(kind: Type) -> Self {
        match kind {
            Type::Bool => Self::Bool,
            Type::Int | Type::Time | Type::WallClock | Type::Interval => Self::Int,
            Type::Float => Self::Float,
            Type::Text => Self::Text,
            Type::Address => Self::Address,
            Type::Bytes => Self::Bytes,
        }
    }

    pub fn sql_type(self) -> &'static str {
        match self {
            Self::Bool => "BOOLEAN",
            Self::Int => "BIGINT",
            Self::Float => "DOUBLE",
            Self::Text | Self::Address | Self::Bytes => "STRING",
        }
    }

    /// The string that holds a value. The form must be one whose type is STRING, and the value must not be NULL.
    pub fn string(self, cell: Cell<'_>) -> String {
        match self {
            Self::Text => to_string(Type::Text, cell),
            Self::Address => format!("{} {}", hex(cell, ""), to_string(Type::Address, cell)),
            _ => hex(cell, " "),
        }
    }

    /// A constant in SQL. It is cast, since Flink would take a small number as 32 bits, and pad strings to one length.
    pub fn literal(self, cell: Cell<'_>) -> String {
        let uncast = match (self, cell) {
            (_, Cell::Null) => "NULL".into(),
            (Self::Bool, Cell::Word(0)) => return "FALSE".into(),
            (Self::Bool, Cell::Word(_)) => return "TRUE".into(),
            (Self::Int, Cell::Word(word)) => word.to_string(),
            (Self::Float, Cell::Word(word)) => format!("'{:e}'", word_to_float(word)),
            _ => quoted(&self.string(cell)),
        };
        format!("CAST({uncast} AS {})", self.sql_type())
    }
}

/// A value's bytes in hex, with `after_byte` after each. A word gives its eight bytes, the most significant first.
pub fn hex(cell: Cell<'_>, after_byte: &str) -> String {
    let word_bytes = cell.word().unwrap_or_default().to_be_bytes();
    let mut text = String::new();
    for byte in cell.bytes().unwrap_or(&word_bytes) {
        write!(text, "{byte:02x}{after_byte}").expect("a string takes any write");
    }
    text
}

/// A string constant, written in printable ASCII so that none can break a line of the script.
pub fn quoted(text: &str) -> String {
    let text = text.replace('\'', "''");
    let is_printable = |unit: u16| PRINTABLE_ASCII.contains(&unit);
    if text.encode_utf16().all(is_printable) {
        return format!("'{text}'");
    }
    // In a Unicode constant a backslash starts an escape, so it needs one itself.
    let mut escaped = String::new();
    for unit in text.encode_utf16() {
        if is_printable(unit) && unit != u16::from(b'\\') {
            escaped.push(char::from(unit as u8));
        } else {
            escaped += &format!("\\{unit:04x}");
        }
    }
    format!("U&'{escaped}'")
}
