//! The families of functions on numbers, strings and times, and the constants that they hold.

use regex::bytes::Regex;

use crate::column::Direction;
use crate::column::calendar::{Buckets, DatePart};
use crate::column::zone::Zone;

/// From floats to a float.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MathFunction {
    Power,
    Exp,
    Log2,
    Log10,
}

/// On TEXT or BYTEA, which is the first argument. Counts and positions are in characters for TEXT, and otherwise in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StringFunction {
    /// Where the second argument first occurs, counted from 1, or else 0.
    Position,
    StartsWith,
    EndsWith,
    /// The first or last so many. A negative count gives all but so many.
    Left,
    Right,
    /// Takes the characters of the second argument off one end or both.
    Trim,
    TrimStart,
    TrimEnd,
    /// Puts the third argument in place of each occurrence of the second.
    Replace,
    /// The arguments are the string, the separator, and the part's number: from 1, or from -1 at the end.
    SplitPart,
    /// The byte at an offset, counted from 0.
    GetByte,
    /// Upper-case hexadecimal, also of an integer.
    Hex,
}

/// What is done with a regular expression. The one argument is the string to search.
#[derive(Clone, Debug, PartialEq)]
pub enum RegexpFunction {
    Matches,
    /// The text of this group in the first match, or else empty text.
    Extract(usize),
    Replace {
        /// In the syntax of the regex crate.
        replacement: Vec<u8>,
        /// Whether every match is replaced, and not only the first.
        is_global: bool,
    },
}

/// A compiled regular expression. Its options are part of its text.
#[derive(Clone, Debug)]
pub struct Pattern(pub Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

/// On a time, which is the one argument unless a variant says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub enum CalendarFunction {
    BucketStart(Buckets),
    /// The last nanosecond of the bucket, which is the rowtime of the rows in it.
    BucketRowtime(Buckets),
    Extract(DatePart, Zone),
    /// With a valid format, in the syntax of the jiff crate.
    Strftime(String, Zone),
    ToWallClock(Zone),
    FromWallClock(Zone),
    /// The argument is text, which is in this zone unless it names one.
    ParseTime(Zone),
    /// The argument is a float of seconds since 1970. It is rounded to microseconds, since a float holds no more of a date.
    FromSeconds,
}

/// One argument of [`super::Function::SortKey`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SortKeyPart {
    pub direction: Direction,
    /// Whether its values may be stored as strings.
    pub is_string: bool,
}
