//! Event time, in integer nanoseconds, and its decimal forms. Clock time is `Instant` or `Duration`, never this.

use std::ops::RangeInclusive;

pub const SECOND_NS: i64 = 1_000_000_000;
pub const HOUR_NS: i64 = 3_600 * SECOND_NS;
pub const DAY_NS: i64 = 24 * HOUR_NS;

/// A window or a bucket must be shorter than this, about 146 years. It keeps sums of times and spans from overflowing.
pub const MAX_SPAN_NS: i64 = 1 << 62;

/// The watermark once the input has ended. No packet has this time.
pub const END: i64 = i64::MAX;

/// The watermark before the first packet.
pub const START: i64 = i64::MIN;

/// Makes `extent` the least span that holds both it and `more`.
pub fn widen(extent: &mut Option<RangeInclusive<i64>>, more: RangeInclusive<i64>) {
    let known = extent.take().unwrap_or(more.clone());
    *extent = Some(*known.start().min(more.start())..=*known.end().max(more.end()));
}

/// Digits are ignored once the mantissa reaches this. It has more digits than an `i64`, so they hardly matter to the
/// result, and ten times it, multiplied by a week in nanoseconds, still fits in an `i128`.
const MANTISSA_LIMIT: i128 = 10i128.pow(22);

/// The number `mantissa` × 10^`exponent`. No float is involved, so a time since the epoch keeps its nanoseconds.
pub struct Decimal {
    is_negative: bool,
    /// The digits, with no sign and no point.
    mantissa: i128,
    exponent: i32,
}

impl Decimal {
    /// Reads a number such as `12.5` or `1e-05`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut number = text;
        let mut exponent = 0;
        if let Some((before, after)) = text.split_once(['e', 'E']) {
            number = before;
            exponent = i32::from(after.parse::<i16>().ok()?);
        }
        let digits = number.strip_prefix(['-', '+']).unwrap_or(number);
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }

        exponent = exponent.saturating_sub(fraction.len() as i32);
        let mut mantissa = 0;
        for digit in whole.chars().chain(fraction.chars()) {
            let digit = i128::from(digit.to_digit(10)?);
            if mantissa < MANTISSA_LIMIT {
                mantissa = mantissa * 10 + digit;
            } else {
                exponent += 1;
            }
        }
        Some(Self {
            is_negative: number.starts_with('-'),
            mantissa,
            exponent,
        })
    }

    /// This number times `unit`, to the nearest integer. `None` if that is too large.
    pub fn times(&self, unit: i64) -> Option<i64> {
        let product = self.mantissa.checked_mul(unit.into())?;
        let magnitude = match 10i128.checked_pow(self.exponent.unsigned_abs()) {
            Some(power) if self.exponent < 0 => (product + power / 2) / power,
            Some(power) => product.checked_mul(power)?,
            None if self.exponent < 0 || product == 0 => 0,
            None => return None,
        };
        let sign = if self.is_negative { -1 } else { 1 };
        i64::try_from(sign * magnitude).ok()
    }
}

/// The nanoseconds in a unit that SQL may name. Months and years have no fixed length.
pub fn unit_ns(name: &str) -> Option<i64> {
    Some(match name.to_ascii_lowercase().as_str() {
        "ns" | "nanosecond" | "nanoseconds" => 1,
        "us" | "µs" | "usec" | "microsecond" | "microseconds" => 1_000,
        "ms" | "msec" | "millis" | "millisecond" | "milliseconds" => 1_000_000,
        "s" | "sec" | "secs" | "second" | "seconds" => SECOND_NS,
        "m" | "min" | "mins" | "minute" | "minutes" => 60 * SECOND_NS,
        "h" | "hr" | "hrs" | "hour" | "hours" => HOUR_NS,
        "d" | "day" | "days" => DAY_NS,
        "w" | "week" | "weeks" => 7 * DAY_NS,
        _ => return None,
    })
}

/// A span such as `1.5 seconds`, `500us` or `1 hour 30 minutes`. A bare number counts seconds, as in PostgreSQL.
pub fn parse_interval(text: &str) -> Option<i64> {
    let mut rest = text.trim();
    if rest.is_empty() {
        return None;
    }
    let mut total_ns: i64 = 0;
    while !rest.is_empty() {
        let (number, after_number) = split_before(rest, char::is_alphabetic);
        let (unit_name, after_unit) = split_before(after_number, |c| !c.is_alphabetic());
        let unit = if unit_name.is_empty() {
            SECOND_NS
        } else {
            unit_ns(unit_name)?
        };
        let term_ns = Decimal::parse(number.trim())?.times(unit)?;
        total_ns = total_ns.checked_add(term_ns)?;
        rest = after_unit.trim_start();
    }
    Some(total_ns)
}

/// Splits `text` before the first character that passes `test`, or at its end if none does.
fn split_before(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(test).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_exact() {
        let ns = |text| Decimal::parse(text).map(|decimal| decimal.times(SECOND_NS));
        assert_eq!(ns("759103800.008185"), Some(Some(759_103_800_008_185_000)));
        assert_eq!(ns("1e-05"), Some(Some(10_000)));
        assert_eq!(ns("0.010444999999999999"), Some(Some(10_445_000)));
        assert_eq!(ns("-.5"), Some(Some(-500_000_000)));
        assert_eq!(ns("1e30"), Some(None));
        assert_eq!(
            [ns(""), ns("."), ns("1.2.3"), ns("e5"), ns("nan")],
            [None; 5]
        );
    }

    #[test]
    fn intervals_add_their_parts() {
        assert_eq!(parse_interval("1 min 1.5s"), Some(61_500_000_000));
        assert_eq!(parse_interval("500 Microseconds"), Some(500_000));
        assert_eq!(
            [
                parse_interval("1 month"),
                parse_interval(""),
                parse_interval("s")
            ],
            [None; 3]
        );
    }
}
