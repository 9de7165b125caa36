//! SQL types, and single values in their stored encoding.
//!
//! A value is NULL, a 64-bit word or a string of bytes. Two values of one type compare as their encodings do.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The bits of the one NaN that is stored. It is positive, so it sorts above infinity.
const NAN_BITS: i64 = 0x7ff8 << 48;

/// In [`Cell::encode`], a first byte below this is the value's length. This one says that eight bytes of length follow.
const LONG_TAG: u8 = 254;

/// In [`Cell::encode`], the whole encoding of NULL.
const NULL_TAG: u8 = 255;

/// The SQL type of a column or an expression. It says how the stored words or strings are to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Type {
    /// The word 0 or 1.
    Bool,
    /// A signed 64-bit integer.
    Int,
    /// A 64-bit float, stored as [`float_to_word`] gives it.
    Float,
    /// Nanoseconds since the Unix epoch.
    Time,
    /// What the clocks of some zone show, as `zone.rs` describes. Only AT TIME ZONE gives one.
    WallClock,
    /// Nanoseconds.
    Interval,
    /// A word or a string, as `address.rs` describes.
    Address,
    /// A string in UTF-8.
    Text,
    /// A string of any bytes.
    Bytes,
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bool => "BOOLEAN",
            Self::Int => "BIGINT",
            Self::Float => "DOUBLE",
            Self::Time => "TIMESTAMP",
            Self::WallClock => "TIMESTAMP WITHOUT TIME ZONE",
            Self::Interval => "INTERVAL",
            Self::Address => "INET",
            Self::Text => "TEXT",
            Self::Bytes => "BYTEA",
        })
    }
}

/// The word that sorts as `float` does in PostgreSQL: one zero, and one NaN above infinity.
#[inline]
pub fn float_to_word(float: f64) -> i64 {
    if float.is_nan() {
        return NAN_BITS;
    }
    // Adding zero turns -0.0 into 0.0.
    invert_if_negative((float + 0.0).to_bits() as i64)
}

/// The inverse of [`float_to_word`].
#[inline]
pub fn word_to_float(word: i64) -> f64 {
    f64::from_bits(invert_if_negative(word) as u64)
}

/// Inverts all but the sign bit of a negative number. A negative float's bits rise as its value falls, so this puts
/// them in order. It is its own inverse.
#[inline]
fn invert_if_negative(bits: i64) -> i64 {
    let sign_in_every_bit = (bits >> 63) as u64;
    bits ^ (sign_in_every_bit >> 1) as i64
}

/// A borrowed value. A word equals its eight big-endian bytes, which lets one column mix IPv4 with IPv6.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    Null,
    Word(i64),
    Bytes(&'a [u8]),
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline]
    pub fn word(self) -> Option<i64> {
        match self {
            Self::Word(word) => Some(word),
            Self::Null | Self::Bytes(_) => None,
        }
    }

    #[inline]
    pub fn bytes(self) -> Option<&'a [u8]> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            Self::Null | Self::Word(_) => None,
        }
    }

    /// Appends an encoding that is the same for equal values, and is no prefix of any other.
    #[inline]
    pub fn encode(self, out: &mut Vec<u8>) {
        match self {
            Self::Word(word) => encode_bytes(&word.to_be_bytes(), out),
            Self::Bytes(bytes) => encode_bytes(bytes, out),
            Self::Null => out.push(NULL_TAG),
        }
    }
}

/// Appends the length of `bytes`, and then the bytes.
#[inline]
fn encode_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    if bytes.len() < usize::from(LONG_TAG) {
        out.push(bytes.len() as u8);
    } else {
        out.push(LONG_TAG);
        out.extend_from_slice(&(bytes.len() as u64).to_be_bytes());
    }
    out.extend_from_slice(bytes);
}

/// NULL equals NULL, and sorts last.
impl Ord for Cell<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (*self, *other) {
            (Self::Word(a), Self::Word(b)) => a.cmp(&b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::Word(a), Self::Bytes(b)) => a.to_be_bytes()[..].cmp(b),
            (Self::Bytes(a), Self::Word(b)) => a.cmp(&b.to_be_bytes()[..]),
            (a, b) => a.is_null().cmp(&b.is_null()),
        }
    }
}

impl PartialOrd for Cell<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cell<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cell<'_> {}

impl From<Option<i64>> for Cell<'_> {
    #[inline]
    fn from(word: Option<i64>) -> Self {
        word.map_or(Self::Null, Self::Word)
    }
}

/// An owned [`Cell`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Value {
    #[default]
    Null,
    Word(i64),
    Bytes(Box<[u8]>),
}

impl Value {
    #[inline]
    pub fn cell(&self) -> Cell<'_> {
        match self {
            Self::Null => Cell::Null,
            Self::Word(word) => Cell::Word(*word),
            Self::Bytes(bytes) => Cell::Bytes(bytes),
        }
    }

    /// The bytes that it holds outside itself.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.cell().bytes().map_or(0, <[u8]>::len)
    }
}

impl From<Cell<'_>> for Value {
    #[inline]
    fn from(cell: Cell<'_>) -> Self {
        match cell {
            Cell::Null => Self::Null,
            Cell::Word(word) => Self::Word(word),
            Cell::Bytes(bytes) => Self::Bytes(bytes.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn float_words_sort_as_floats_do() {
        let floats = [
            f64::NEG_INFINITY,
            -2.5,
            -1e-300,
            0.0,
            1e-300,
            3.0,
            f64::INFINITY,
        ];
        assert!(floats.map(float_to_word).is_sorted_by(|a, b| a < b));
        assert_eq!(floats.map(float_to_word).map(word_to_float), floats);
        assert_eq!(float_to_word(-0.0), 0);
        assert!(float_to_word(-f64::NAN) > float_to_word(f64::INFINITY));
    }
}
