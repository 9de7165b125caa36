//! What one line of a text trace means, however it is separated, quoted or padded.
//!
//! | kind | columns |
//! | --- | --- |
//! | time only | time |
//! | UDP | time, source, destination, source port, destination port |
//! | TCP | as UDP, and then the bytes of data |
//! | SYN/FIN/RST | as UDP, and then flags, sequence number, acknowledgement number |

use std::net::Ipv4Addr;

use smallvec::SmallVec;

use crate::column::Address;
use crate::column::time::{Decimal, SECOND_NS};
use crate::input::packet::{UNTIMED, tcp_flags};

pub const MAX_PORT: i64 = u16::MAX as i64;
/// The greatest host number, count of bytes or sequence number.
pub const MAX_NUMBER: i64 = u32::MAX as i64;

/// What follows `#` in the error values of a spreadsheet.
const SPREADSHEET_ERRORS: [&str; 7] = ["N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!"];

/// The letters of the TCP flags, from the lowest bit.
const FLAG_LETTERS: &str = "FSRPAUEW";

/// What a line holds, which its number of columns tells. Kinds with fewer columns sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LineKind {
    /// From an .encap or .other file.
    Time,
    Udp,
    Tcp,
    /// From an .sf file.
    Flags,
}

impl LineKind {
    const ALL: [Self; 4] = [Self::Time, Self::Udp, Self::Tcp, Self::Flags];

    pub const fn columns(self) -> usize {
        match self {
            Self::Time => 1,
            Self::Udp => 5,
            Self::Tcp => 6,
            Self::Flags => 8,
        }
    }
}

/// The form of most of a file's lines, as its first ones show it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    pub kind: LineKind,
    /// The byte between columns.
    pub separator: u8,
}

/// One packet. What its kind lacks is 0.
pub struct Line {
    pub kind: LineKind,
    /// In nanoseconds, or [`UNTIMED`].
    pub time: i64,
    /// A host's number, or an IPv4 address as a word.
    pub src: i64,
    pub dst: i64,
    pub src_port: i64,
    pub dst_port: i64,
    pub payload_len: i64,
    pub tcp_flags: i64,
    pub tcp_seq: i64,
    pub tcp_ack: i64,
}

impl Line {
    /// A line whose other columns are yet to be set.
    #[inline]
    pub fn new(kind: LineKind, time: i64) -> Self {
        Self {
            kind,
            time,
            src: 0,
            dst: 0,
            src_port: 0,
            dst_port: 0,
            payload_len: 0,
            tcp_flags: 0,
            tcp_seq: 0,
            tcp_ack: 0,
        }
    }
}

/// The cells of a line, with room for the longest kind and an empty cell at each end.
pub type Cells<'a> = SmallVec<[&'a str; 10]>;

/// What comes before a `#`, unless that starts a spreadsheet's error value, which stands where a number should.
pub fn without_comment(text: &str) -> &str {
    match text.split_once('#') {
        Some((before, after))
            if !SPREADSHEET_ERRORS
                .iter()
                .any(|error| after.starts_with(error)) =>
        {
            before
        }
        _ => text,
    }
}

/// A line's cells, less empty ones at either end. A comment or a blank line has none.
pub fn cells(text: &str) -> Cells<'_> {
    let text = without_comment(text);
    let mut cells: Cells<'_> = match find_separator(text) {
        Some(separator) => text
            .split(separator)
            .map(trim_cell)
            .skip_while(|cell| cell.is_empty())
            .collect(),
        None => text
            .split_whitespace()
            .map(trim_cell)
            .skip_while(|cell| cell.is_empty())
            .collect(),
    };
    while cells.last() == Some(&"") {
        cells.pop();
    }
    // A spreadsheet that took each line for one cell has saved it whole.
    if let [only] = cells[..]
        && only.contains(char::is_whitespace)
    {
        return only.split_whitespace().collect();
    }
    cells
}

/// `None` if the cells are separated by white space.
fn find_separator(text: &str) -> Option<char> {
    if text.contains(';') {
        Some(';')
    } else if text.contains('|') {
        Some('|')
    } else if text.matches(',').count() > 1 {
        // A single comma is a decimal comma.
        Some(',')
    } else {
        None
    }
}

/// Removes white space, quotes, a byte-order mark, and the end-of-file mark of DOS.
fn trim_cell(cell: &str) -> &str {
    cell.trim_matches(|c: char| {
        c.is_whitespace() || matches!(c, '"' | '\'' | '\u{feff}' | '\u{1a}')
    })
}

/// `None` for a line with nothing on it. An error says why the line is bad.
pub fn parse(bytes: &[u8]) -> Result<Option<Line>, String> {
    let text = String::from_utf8_lossy(bytes);
    let cells = cells(&text);
    let count = cells.len();
    if count == 0 {
        return Ok(None);
    }
    let Some(kind) = LineKind::ALL
        .into_iter()
        .find(|kind| kind.columns() == count)
    else {
        return Err(format!(
            "it has {count} columns, where UDP has 5, TCP has 6 and SYN/FIN/RST has 8"
        ));
    };
    let time = Decimal::parse(&cells[0].replacen(',', ".", 1))
        .ok_or("column 1 is not a time in seconds")?;
    let mut line = Line::new(kind, time.times(SECOND_NS).unwrap_or(UNTIMED));

    // Columns are numbered from 1, as in the messages.
    let column = |number: usize, read: fn(&str) -> Option<i64>, expected: &str| {
        read(cells[number - 1]).ok_or_else(|| format!("column {number} is not {expected}"))
    };
    if kind != LineKind::Time {
        line.src = column(2, read_host, "a host number")?;
        line.dst = column(3, read_host, "a host number")?;
        line.src_port = column(4, read_port, "a port")?;
        line.dst_port = column(5, read_port, "a port")?;
    }
    if kind == LineKind::Tcp {
        line.payload_len = column(6, read_number, "a count of bytes")?;
    }
    if kind == LineKind::Flags {
        line.tcp_flags = column(6, read_flags, "TCP flags such as S or FP")?;
        line.tcp_seq = column(7, read_number, "a sequence number")?;
        line.tcp_ack = column(8, read_number, "a sequence number")?;
        // The letters never show ACK. A packet without it has an acknowledgement number of 0.
        if line.tcp_ack != 0 {
            line.tcp_flags |= i64::from(tcp_flags::ACK);
        }
    }
    Ok(Some(line))
}

/// A whole number up to [`MAX_NUMBER`], also as `80.0` or `8e1`.
fn read_number(cell: &str) -> Option<i64> {
    // A fraction shows in the first three decimals, or is taken for a rounding error.
    const SCALE: i64 = 1_000;
    let scaled = Decimal::parse(cell)?.times(SCALE)?;
    let number = scaled / SCALE;
    (scaled % SCALE == 0 && (0..=MAX_NUMBER).contains(&number)).then_some(number)
}

fn read_port(cell: &str) -> Option<i64> {
    read_number(cell).filter(|&port| port <= MAX_PORT)
}

fn read_host(cell: &str) -> Option<i64> {
    if let Some(number) = read_number(cell) {
        return Some(number);
    }
    let address: Ipv4Addr = cell.parse().ok()?;
    Some(Address::v4_word(address.octets()))
}

/// Flags as tcpdump prints them, where a dot stands for none.
fn read_flags(cell: &str) -> Option<i64> {
    if cell.is_empty() {
        return None;
    }
    let mut bits = 0;
    for letter in cell.chars().filter(|&letter| letter != '.') {
        bits |= 1 << FLAG_LETTERS.find(letter.to_ascii_uppercase())?;
    }
    Some(bits)
}
