//! SQL types, and single values in their stored encoding.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Type {
    Bool,
    Int,
    Float,
    /// Nanoseconds since the Unix epoch.
    Time,
    /// Nanoseconds.
    Interval,
    Address,
    Text,
    Bytes,
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bool => "BOOLEAN",
            Self::Int => "BIGINT",
            Self::Float => "DOUBLE",
            Self::Time => "TIMESTAMP",
            Self::Interval => "INTERVAL",
            Self::Address => "INET",
            Self::Text => "TEXT",
            Self::Bytes => "BYTEA",
        })
    }
}

/// The word that sorts as `float` does in PostgreSQL: one zero, and one NaN above infinity.
#[inline]
pub fn word_of(float: f64) -> i64 {
    flip(if float.is_nan() {
        0x7ff8 << 48
    } else {
        (float + 0.0).to_bits() as i64
    })
}

#[inline]
pub fn float_of(word: i64) -> f64 {
    f64::from_bits(flip(word) as u64)
}

#[inline]
fn flip(bits: i64) -> i64 {
    bits ^ (((bits >> 63) as u64) >> 1) as i64
}

/// A borrowed value. A word equals its eight big-endian bytes, which lets one column mix IPv4 with IPv6.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    Null,
    Word(i64),
    Bytes(&'a [u8]),
}

impl<'a> Cell<'a> {
    pub fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn word(self) -> Option<i64> {
        if let Self::Word(word) = self {
            Some(word)
        } else {
            None
        }
    }

    pub fn bytes(self) -> Option<&'a [u8]> {
        if let Self::Bytes(bytes) = self {
            Some(bytes)
        } else {
            None
        }
    }

    /// Appends an encoding that is the same for equal values, and is no prefix of any other.
    #[inline]
    pub fn encode(self, out: &mut Vec<u8>) {
        let mut put = |bytes: &[u8]| {
            if bytes.len() < 254 {
                out.push(bytes.len() as u8);
            } else {
                out.push(254);
                out.extend_from_slice(&(bytes.len() as u64).to_be_bytes());
            }
            out.extend_from_slice(bytes);
        };
        match self {
            Self::Word(word) => put(&word.to_be_bytes()),
            Self::Bytes(bytes) => put(bytes),
            Self::Null => out.push(255),
        }
    }
}

/// NULL sorts last.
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
        assert!(floats.map(word_of).is_sorted_by(|a, b| a < b));
        assert_eq!(floats.map(word_of).map(float_of), floats);
        assert_eq!(word_of(-0.0), 0);
        assert!(word_of(-f64::NAN) > word_of(f64::INFINITY));
    }
}
