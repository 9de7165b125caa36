//! A tidy TCP or UDP line, a byte at a time. It serves any processor.

use super::Layout;
use super::line::{Kind, Line, MAX_NUMBER, MAX_PORT};
use crate::column::time::SECOND_NS;

/// The nanoseconds that the last of so many digits after the point counts.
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

pub fn parse(mut text: &[u8], layout: Layout) -> Option<Line> {
    let seconds = number(&mut text, MAX_SECONDS)?;
    text = text
        .strip_prefix(b".")
        .filter(|_| matches!(layout.kind, Kind::Udp | Kind::Tcp))?;
    let before = text.len();
    let fraction = number(&mut text, SECOND_NS)? * TICK_NS.get(before - text.len())?;
    let mut words = [0; 5];
    for (word, most) in words
        .iter_mut()
        .zip([MAX_NUMBER, MAX_NUMBER, MAX_PORT, MAX_PORT, MAX_NUMBER])
        .take(layout.kind as usize - 1)
    {
        text = text.strip_prefix(&[layout.separator])?.trim_ascii_start();
        *word = number(&mut text, most)?;
    }
    text.is_empty().then_some(Line {
        kind: layout.kind,
        time: seconds * SECOND_NS + fraction,
        words,
        flags: [0; 3],
    })
}

#[inline]
fn number(text: &mut &[u8], most: i64) -> Option<i64> {
    let (mut value, mut count) = (0, 0);
    while let Some(digit @ b'0'..=b'9') = text.get(count).filter(|_| count < 12) {
        (value, count) = (value * 10 + i64::from(digit - b'0'), count + 1);
    }
    *text = &text[count..];
    (count > 0 && value <= most).then_some(value)
}
