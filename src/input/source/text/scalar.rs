//! Parses a regular TCP or UDP line, a byte at a time. It serves any processor.

use super::line::{Layout, Line, LineKind, MAX_NUMBER, MAX_PORT};
use crate::column::time::SECOND_NS;

/// For each count of digits after the point, the nanoseconds that the last of them stands for.
pub const TICK_NS: [i64; 10] = [
    0,
    100_000_000,
    10_000_000,
    1_000_000,
    100_000,
    10_000,
    1_000,
    100,
    10,
    1,
];

/// Later times come too near the end of 64-bit nanoseconds to be multiplied unchecked.
pub const MAX_SECONDS: i64 = 9_000_000_000;

/// More than any valid number has, and few enough that the value can't overflow.
const MAX_DIGITS: usize = 12;

/// `None` if the line is not regular, which doesn't make it bad.
pub fn parse(mut text: &[u8], layout: Layout) -> Option<Line> {
    if !matches!(layout.kind, LineKind::Udp | LineKind::Tcp) {
        return None;
    }
    let seconds = take_number(&mut text, MAX_SECONDS)?;
    text = text.strip_prefix(b".")?;
    let len_before = text.len();
    let ticks = take_number(&mut text, SECOND_NS)?;
    let tick_ns = TICK_NS.get(len_before - text.len())?;

    let mut line = Line::new(layout.kind, seconds * SECOND_NS + ticks * tick_ns);
    line.src = take_column(&mut text, layout.separator, MAX_NUMBER)?;
    line.dst = take_column(&mut text, layout.separator, MAX_NUMBER)?;
    line.src_port = take_column(&mut text, layout.separator, MAX_PORT)?;
    line.dst_port = take_column(&mut text, layout.separator, MAX_PORT)?;
    if layout.kind == LineKind::Tcp {
        line.payload_len = take_column(&mut text, layout.separator, MAX_NUMBER)?;
    }
    text.is_empty().then_some(line)
}

/// Takes a separator, any padding and a number from the front of `text`.
#[inline]
fn take_column(text: &mut &[u8], separator: u8, max_value: i64) -> Option<i64> {
    *text = text.strip_prefix(&[separator])?.trim_ascii_start();
    take_number(text, max_value)
}

/// Takes digits from the front of `text`.
#[inline]
fn take_number(text: &mut &[u8], max_value: i64) -> Option<i64> {
    let mut value = 0;
    let mut digits = 0;
    while digits < MAX_DIGITS
        && let Some(digit @ b'0'..=b'9') = text.get(digits)
    {
        value = value * 10 + i64::from(digit - b'0');
        digits += 1;
    }
    *text = &text[digits..];
    (digits > 0 && value <= max_value).then_some(value)
}
