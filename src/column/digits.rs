//! Decimal digits, eight at a time in one word.
//!
//! A number's digits are appended whole and then cut to their length. Copying a fixed size needs no call, which would
//! take longer than finding the digits does.

/// The least number that has more than eight digits.
const LIMIT: u32 = 100_000_000;

const ASCII_ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// The eight digits of a number below [`LIMIT`], with the first in the lowest byte. Each step halves every part at once,
/// by multiplying in place of dividing (Khuong, "How to print integers really fast", 2017).
#[inline(always)]
fn eight_digits(number: u32) -> u64 {
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | (fours - 100 * hundreds) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (pairs - 10 * tens) << 8
}

/// Appends the first `count` digits.
#[inline(always)]
fn push_digits(digits: u64, count: usize, out: &mut Vec<u8>) {
    let end = out.len() + count;
    out.extend_from_slice(&(digits | ASCII_ZEROS).to_le_bytes());
    out.truncate(end);
}

#[inline(always)]
pub fn print_integer(value: impl itoa::Integer + TryInto<u32>, out: &mut Vec<u8>) {
    match value.try_into() {
        Ok(number @ ..LIMIT) => {
            let digits = eight_digits(number);
            let leading_zeros = (digits.trailing_zeros() as usize / 8).min(7);
            push_digits(digits >> (8 * leading_zeros), 8 - leading_zeros, out);
        }
        _ => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
    }
}

/// Appends a point and the fraction of a second, unless it is zero. Final zeros are dropped in groups of
/// `digit_group`.
#[inline(always)]
pub fn print_fraction(ns: u32, digit_group: usize, out: &mut Vec<u8>) {
    if ns == 0 {
        return;
    }
    out.extend_from_slice(&[b'.', b'0' + (ns / LIMIT) as u8]);
    let others = eight_digits(ns % LIMIT);
    let needed_digits = 9 - others.leading_zeros() as usize / 8;
    push_digits(others, needed_digits.next_multiple_of(digit_group) - 1, out);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_those_that_the_standard_library_gives() {
        // Each half of the word takes every value that it can.
        let halves = (0..10_000).flat_map(|half| [half, half * 10_000, half * 10_001]);
        for number in halves.chain([100_000_000, 999_999_999]) {
            let mut out = Vec::new();
            print_integer(number, &mut out);
            print_integer(-i64::from(number) - 1, &mut out);
            print_fraction(number, 1, &mut out);
            let fraction = format!(".{number:09}");
            let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
            let expected = format!("{number}-{}{fraction}", number + 1);
            assert_eq!(String::from_utf8(out).unwrap(), expected);
        }
    }
}
