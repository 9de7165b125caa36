//! Numbers as people read them: to three digits, with a unit. Also text of a given width.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::control::qos::{Figure, Unit};

/// Each unit is this many times the one before it.
const UNIT_RATIO: f64 = 1e3;

/// From this fraction of a unit, three digits round up to 1, so that unit is used: "1 ms", and not "1000 µs".
const ROUNDS_UP_TO_ONE: f64 = 0.9995;

/// The smallest share that a percentage with two decimals can show.
const MIN_SHOWN_SHARE: f64 = 0.0001;

/// A smaller cost is shown with three decimals, because tuners' costs often differ only there.
const MAX_PRECISE_COST: f64 = 10.0;

/// Rounds to three digits, or to a whole number, and drops zeros at the end of the decimals.
fn three_digits(value: f64) -> String {
    let decimals = if value < 10.0 {
        2
    } else if value < 100.0 {
        1
    } else {
        0
    };
    let text = format!("{value:.decimals$}");
    if text.contains('.') {
        text.trim_end_matches('0').trim_end_matches('.').into()
    } else {
        text
    }
}

/// Shows a value in the largest of `units` of which it makes at least one.
fn scaled(value: f64, units: &[&str]) -> String {
    let size_of_unit = |index: usize| UNIT_RATIO.powi(index as i32);
    let index = (0..units.len())
        .rfind(|&index| value >= ROUNDS_UP_TO_ONE * size_of_unit(index))
        .unwrap_or(0);
    three_digits(value / size_of_unit(index)) + units[index]
}

/// A span, such as `12.3 µs`.
pub fn time(ns: f64) -> String {
    scaled(ns, &[" ns", " µs", " ms", " s"])
}

/// A number, such as `1.5M`.
pub fn count(value: f64) -> String {
    scaled(value, &["", "k", "M", "G", "T"])
}

/// A size, such as `1.5 MB`.
pub fn bytes(value: f64) -> String {
    scaled(value, &[" B", " kB", " MB", " GB", " TB"])
}

/// Bits for each second, such as `12 Mbit/s`.
pub fn bit_rate(value: f64) -> String {
    scaled(
        value,
        &[" bit/s", " kbit/s", " Mbit/s", " Gbit/s", " Tbit/s"],
    )
}

/// A span of any length, such as `12.3 s` or `2 h 5 min`.
pub fn long_time(ns: f64) -> String {
    let seconds = (ns / 1e9).round() as u64;
    match seconds {
        0..120 => time(ns),
        120..3_600 => format!("{} min {} s", seconds / 60, seconds % 60),
        3_600..172_800 => format!("{} h {} min", seconds / 3_600, seconds / 60 % 60),
        _ => format!("{} days", three_digits(seconds as f64 / 86_400.0)),
    }
}

/// The text, cut to a width in terminal cells. `…` marks a cut.
pub fn cut_to(text: &str, max_width: usize) -> String {
    if text.width() <= max_width {
        return text.into();
    }
    let mut width = 1;
    let fits = |c: &char| {
        width += c.width().unwrap_or(0);
        width <= max_width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// The text, with spaces after it up to a width in terminal cells.
pub fn padded_to(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// A number for each second, such as `1.5M/s`.
pub fn rate(value: f64) -> String {
    count(value) + "/s"
}

/// A fraction as a percentage. Only zero shows as 0%.
pub fn share(value: f64) -> String {
    if value > 0.0 && value < MIN_SHOWN_SHARE {
        "<0.01%".into()
    } else {
        three_digits(100.0 * value) + "%"
    }
}

/// A median and its range, such as `12 ms (9–15 ms)`. The range is left out if its ends look the same.
pub fn figure(figure: &Figure) -> String {
    let show = |value: f64| match figure.unit {
        Unit::Nanoseconds => time(value),
        Unit::PerSecond => rate(value),
        Unit::Share => share(value),
        Unit::Number if matches!(figure.name, "cost" | "J") && value < MAX_PRECISE_COST => {
            format!("{value:.3}")
        }
        Unit::Number => count(value),
    };
    let median = show(figure.median);
    let min = show(figure.min);
    let max = show(figure.max);
    if min == max {
        return median;
    }
    // A unit that both ends have is written once.
    let unit = max.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let min = min.strip_suffix(unit).unwrap_or(&min);
    format!("{median} ({min}–{max})")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        assert_eq!(time(999_999.0), "1 ms");
        assert_eq!(time(12_345.0), "12.3 µs");
        assert_eq!(count(120.0), "120");
        assert_eq!(share(1e-7), "<0.01%");
        assert_eq!(share(0.0), "0%");
    }
}
