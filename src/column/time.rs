//! Event time, in integer nanoseconds, and its decimal forms. Clock time is `Instant` or `Duration`, never this.

pub const SECOND_NS: i64 = 1_000_000_000;

/// The watermark once the input has ended. No packet has this time.
pub const END: i64 = i64::MAX;

/// The watermark before the first packet.
pub const START: i64 = i64::MIN;

/// A decimal such as `12.5` or `1e-05`, times `unit`, to the nearest integer. No float is involved, so a time since
/// the epoch keeps its nanoseconds. The outer `None` is for what is not a number, and the inner for one too large.
pub fn scale_decimal(text: &str, unit: i64) -> Option<Option<i64>> {
    let (digits, exponent) = match text.split_once(['e', 'E']) {
        Some((digits, exponent)) => (digits, i32::from(exponent.parse::<i16>().ok()?)),
        None => (text, 0),
    };
    let sign = if digits.starts_with('-') { -1 } else { 1 };
    let digits = digits.strip_prefix(['-', '+']).unwrap_or(digits);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.len() + fraction.len() == 0 {
        return None;
    }
    let (mut mantissa, mut exponent) = (0i128, exponent.saturating_sub(fraction.len() as i32));
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = i128::from(digit.to_digit(10)?);
        if mantissa < 10i128.pow(22) {
            mantissa = mantissa * 10 + digit
        } else {
            exponent += 1
        }
    }
    let scaled = mantissa.checked_mul(unit.into()).and_then(|value| {
        match 10i128.checked_pow(exponent.unsigned_abs()) {
            Some(power) if exponent < 0 => Some((value + power / 2) / power),
            Some(power) => value.checked_mul(power),
            None => (exponent < 0 || value == 0).then_some(0),
        }
    });
    Some(scaled.and_then(|value| (sign * value).try_into().ok()))
}

/// The nanoseconds in a unit that SQL may name. Months and years have no fixed length.
pub fn unit_ns(name: &str) -> Option<i64> {
    Some(match name.to_ascii_lowercase().as_str() {
        "ns" | "nanosecond" | "nanoseconds" => 1,
        "us" | "µs" | "usec" | "microsecond" | "microseconds" => 1_000,
        "ms" | "msec" | "millisecond" | "milliseconds" => 1_000_000,
        "s" | "sec" | "secs" | "second" | "seconds" => SECOND_NS,
        "m" | "min" | "mins" | "minute" | "minutes" => 60 * SECOND_NS,
        "h" | "hr" | "hour" | "hours" => 3_600 * SECOND_NS,
        "d" | "day" | "days" => 86_400 * SECOND_NS,
        "w" | "week" | "weeks" => 604_800 * SECOND_NS,
        _ => return None,
    })
}

/// A span such as `1.5 seconds`, `500us` or `1 hour 30 minutes`. A bare number counts seconds, as in PostgreSQL.
pub fn parse_interval(text: &str) -> Option<i64> {
    let (mut rest, mut total) = (text.trim(), None);
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
        let (unit, after) = after.split_at(
            after
                .find(|c: char| !c.is_alphabetic())
                .unwrap_or(after.len()),
        );
        let unit = if unit.is_empty() {
            SECOND_NS
        } else {
            unit_ns(unit)?
        };
        total = Some(scale_decimal(number.trim(), unit)??.checked_add(total.unwrap_or(0))?);
        rest = after.trim_start();
    }
    total
}

/// An RFC 3339 time, or a date and time with no offset, which is taken as UTC.
pub fn parse_time(text: &str) -> Option<i64> {
    let civil = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse::<jiff::Timestamp>()
        .ok()
        .or_else(civil)?
        .as_nanosecond()
        .try_into()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_exact() {
        let ns = |text| scale_decimal(text, SECOND_NS);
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
