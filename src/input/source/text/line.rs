//! What one line of a text trace means, however it is separated, quoted or padded.

use std::net::Ipv4Addr;

use smallvec::SmallVec;

use crate::column::Address;
use crate::column::time::{SECOND_NS, scale_decimal};
use crate::input::source::chunk::UNTIMED;

/// A line's kind, which is its number of columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// From an .encap or .other file.
    Time = 1,
    Udp = 5,
    Tcp = 6,
    /// From an .sf file.
    Flags = 8,
}

pub struct Line {
    pub kind: Kind,
    pub time: i64,
    /// Hosts, ports and data bytes; 0 for what the kind lacks.
    pub words: [i64; 5],
    /// Flag bits, sequence number and acknowledgement number.
    pub flags: [i64; 3],
}

pub const MAX_PORT: i64 = u16::MAX as i64;
pub const MAX_NUMBER: i64 = u32::MAX as i64;

pub type Cells<'a> = SmallVec<[&'a str; 10]>;

/// What comes before a `#`, unless that starts a spreadsheet's error value, which stands where a number should.
pub fn without_comment(text: &str) -> &str {
    const ERRORS: [&str; 7] = ["N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!"];
    match text.split_once('#') {
        Some((before, after)) if !ERRORS.iter().any(|error| after.starts_with(error)) => before,
        _ => text,
    }
}

/// A line's cells, less empty ones at either end. A comment or a blank line has none.
pub fn cells(text: &str) -> Cells<'_> {
    fn clean(cell: &str) -> &str {
        cell.trim_matches(|c: char| c.is_whitespace() || "\"'\u{feff}\u{1a}".contains(c))
    }
    let text = without_comment(text);
    // One comma is a decimal comma.
    let separator = [';', '|'].into_iter().find(|&c| text.contains(c)).or((text
        .matches(',')
        .count()
        > 1)
    .then_some(','));
    let mut cells: Cells<'_> = match separator {
        Some(separator) => text.split(separator).map(clean).collect(),
        None => text.split_whitespace().map(clean).collect(),
    };
    while cells.last() == Some(&"") {
        cells.pop();
    }
    let mut cells: Cells<'_> = cells
        .into_iter()
        .skip_while(|cell| cell.is_empty())
        .collect();
    // A spreadsheet that took each line for one cell has saved it whole.
    if let [only] = cells[..]
        && only.contains(char::is_whitespace)
    {
        cells = only.split_whitespace().collect();
    }
    cells
}

/// `None` for a line with nothing on it; an error says why the line is bad.
pub fn parse(bytes: &[u8]) -> Result<Option<Line>, String> {
    let text = String::from_utf8_lossy(bytes);
    let cells = cells(&text);
    let kind = match cells.len() {
        0 => return Ok(None),
        1 => Kind::Time,
        5 => Kind::Udp,
        6 => Kind::Tcp,
        8 => Kind::Flags,
        count => {
            return Err(format!(
                "it has {count} columns, where UDP has 5, TCP has 6 and SYN/FIN/RST has 8"
            ));
        }
    };
    let time = scale_decimal(&cells[0].replacen(',', ".", 1), SECOND_NS)
        .ok_or("column 1 is not a time in seconds")?;
    let mut line = Line {
        kind,
        time: time.unwrap_or(UNTIMED),
        words: [0; 5],
        flags: [0; 3],
    };
    for (at, cell) in cells.iter().enumerate().skip(1) {
        let (slot, value, what) = match (at, kind) {
            (1 | 2, _) => (&mut line.words[at - 1], host(cell), "a host number"),
            (3 | 4, _) => (&mut line.words[at - 1], whole(cell, MAX_PORT), "a port"),
            (5, Kind::Tcp) => (
                &mut line.words[4],
                whole(cell, MAX_NUMBER),
                "a count of bytes",
            ),
            (5, _) => (&mut line.flags[0], flags(cell), "TCP flags such as S or FP"),
            _ => (
                &mut line.flags[at - 5],
                whole(cell, MAX_NUMBER),
                "a sequence number",
            ),
        };
        *slot = value.ok_or_else(|| format!("column {} is not {what}", at + 1))?;
    }
    // The letters never show ACK; a packet without it has an acknowledgement number of 0.
    line.flags[0] |= i64::from(line.flags[2] != 0) << 4;
    Ok(Some(line))
}

/// A whole number, also as `80.0` or `8e1`.
fn whole(cell: &str, most: i64) -> Option<i64> {
    let thousandths = scale_decimal(cell, 1_000)??;
    (thousandths % 1_000 == 0 && (0..=most).contains(&(thousandths / 1_000)))
        .then_some(thousandths / 1_000)
}

fn host(cell: &str) -> Option<i64> {
    whole(cell, MAX_NUMBER).or_else(|| {
        cell.parse::<Ipv4Addr>()
            .ok()
            .map(|ip| Address::v4_word(ip.octets()))
    })
}

fn flags(cell: &str) -> Option<i64> {
    let bit = |letter: char| {
        if letter == '.' {
            Some(0)
        } else {
            "FSRPAUEW"
                .find(letter.to_ascii_uppercase())
                .map(|bit| 1 << bit)
        }
    };
    cell.chars()
        .try_fold(0, |bits, letter| Some(bits | bit(letter)?))
        .filter(|_| !cell.is_empty())
}
