//! The printed form of each type, which output and casts to TEXT share.

use std::borrow::Cow;
use std::io::Write;

use super::time::SECOND_NS;
use super::{Address, Cell, Type, float_of};

/// Prints the cells of one column. It remembers the last second that it printed, since times come in runs.
pub struct Printer {
    kind: Type,
    second: i64,
    date: String,
}

impl Printer {
    pub fn new(kind: Type) -> Self {
        Self {
            kind,
            second: i64::MIN,
            date: String::new(),
        }
    }

    /// Appends the cell's text. NULL has none.
    #[inline]
    pub fn print(&mut self, cell: Cell<'_>, out: &mut Vec<u8>) {
        match (self.kind, cell) {
            (_, Cell::Null) => {}
            (Type::Address, _) => print_address(cell, out),
            (Type::Bool, Cell::Word(word)) => {
                out.extend_from_slice(if word == 0 { b"false" } else { b"true" })
            }
            (Type::Float, Cell::Word(word)) => {
                out.extend_from_slice(ryu::Buffer::new().format(float_of(word)).as_bytes())
            }
            (Type::Time, Cell::Word(ns)) => self.print_time(ns, out),
            (Type::Interval, Cell::Word(ns)) => print_seconds(ns, out),
            (_, Cell::Word(word)) => print_integer(word, out),
            (Type::Bytes, Cell::Bytes(bytes)) => print_hex(bytes, out),
            (_, Cell::Bytes(bytes)) => out.extend_from_slice(bytes),
        }
    }

    fn print_time(&mut self, ns: i64, out: &mut Vec<u8>) {
        if self.second != ns.div_euclid(SECOND_NS) {
            self.second = ns.div_euclid(SECOND_NS);
            self.date = jiff::Timestamp::from_second(self.second)
                .expect("within 300 years of 1970")
                .to_string();
            self.date.pop();
        }
        out.extend_from_slice(self.date.as_bytes());
        print_fraction(ns.rem_euclid(SECOND_NS) as u64, 3, out);
        out.push(b'Z');
    }
}

pub fn to_string(kind: Type, cell: Cell<'_>) -> String {
    let mut out = Vec::new();
    Printer::new(kind).print(cell, &mut out);
    String::from_utf8_lossy(&out).into_owned()
}

/// A cell as people are shown it.
pub fn shown(kind: Type, cell: Cell<'_>) -> String {
    if cell.is_null() {
        "NULL".into()
    } else {
        printable(&to_string(kind, cell)).into_owned()
    }
}

pub fn print_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

pub fn print_hex(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend(
        bytes
            .iter()
            .flat_map(|byte| [byte >> 4, byte & 15])
            .map(|half| b"0123456789abcdef"[usize::from(half)]),
    );
}

fn print_seconds(ns: i64, out: &mut Vec<u8>) {
    out.extend((ns < 0).then_some(b'-'));
    print_integer(ns.unsigned_abs() / SECOND_NS as u64, out);
    print_fraction(ns.unsigned_abs() % SECOND_NS as u64, 1, out);
}

/// The fraction of a second, less its final zeros, which go `step` at a time.
fn print_fraction(ns: u64, step: usize, out: &mut Vec<u8>) {
    if ns > 0 {
        let mut buffer = itoa::Buffer::new();
        let digits = &buffer.format(ns + SECOND_NS as u64)[1..];
        out.push(b'.');
        out.extend_from_slice(
            &digits.as_bytes()[..digits.trim_end_matches('0').len().next_multiple_of(step)],
        );
    }
}

fn print_address(cell: Cell<'_>, out: &mut Vec<u8>) {
    match Address::from_cell(cell) {
        Some(Address::Host(host)) => print_integer(host, out),
        Some(Address::Ip(ipnet::IpNet::V4(net))) if net.prefix_len() == 32 => {
            for octet in net.addr().octets() {
                print_integer(octet, out);
                out.push(b'.');
            }
            out.pop();
        }
        Some(address) => write!(out, "{address}").expect("a vector takes any write"),
        None => {}
    }
}

/// Whether a character could move a terminal's cursor or reorder the text around it.
pub fn is_control(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with control characters spelled out, so that it is safe to show.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    text.chars()
        .map(|c| {
            if is_control(c) {
                c.escape_default().to_string()
            } else {
                c.into()
            }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_intervals_print_exactly() {
        let print = |kind, word| to_string(kind, Cell::Word(word));
        assert_eq!(print(Type::Time, -50 * SECOND_NS), "1969-12-31T23:59:10Z");
        assert_eq!(
            print(Type::Time, 759_103_800_010_440_000),
            "1994-01-20T22:10:00.010440Z"
        );
        assert_eq!(
            print(Type::Time, i64::MIN),
            "1677-09-21T00:12:43.145224192Z"
        );
        assert_eq!(print(Type::Interval, -1_500_000), "-0.0015");
    }

    #[test]
    fn control_codes_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
    }
}
