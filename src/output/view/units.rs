//! Numbers as people read them, to three digits.

use crate::control::qos::{Figure, Unit};

fn three_digits(value: f64) -> String {
    let text = format!(
        "{value:.*}",
        if value < 10.0 {
            2
        } else {
            usize::from(value < 100.0)
        }
    );
    if text.contains('.') {
        text.trim_end_matches('0').trim_end_matches('.').into()
    } else {
        text
    }
}

fn scaled(value: f64, units: &[&str]) -> String {
    let step = (0..units.len())
        .rfind(|&step| value >= 0.9995 * 1e3f64.powi(step as i32))
        .unwrap_or(0);
    three_digits(value / 1e3f64.powi(step as i32)) + units[step]
}

pub fn time(ns: f64) -> String {
    scaled(ns, &[" ns", " µs", " ms", " s"])
}

pub fn count(value: f64) -> String {
    scaled(value, &["", "k", "M", "G", "T"])
}

pub fn rate(value: f64) -> String {
    count(value) + "/s"
}

/// A share that is not nothing never shows as 0%.
pub fn share(value: f64) -> String {
    if value > 0.0 && value < 0.0001 {
        "<0.01%".into()
    } else {
        three_digits(100.0 * value) + "%"
    }
}

pub fn figure(figure: &Figure) -> String {
    let show = |value| match figure.unit {
        Unit::Nanoseconds => time(value),
        Unit::PerSecond => rate(value),
        Unit::Share => share(value),
        Unit::Number if value < 10.0 && figure.name == "cost" => format!("{value:.3}"),
        Unit::Number => count(value),
    };
    let (median, least, most) = (show(figure.median), show(figure.least), show(figure.most));
    let unit = most.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    if least == most {
        median
    } else {
        format!(
            "{median} ({}–{most})",
            least.strip_suffix(unit).unwrap_or(&least)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        assert_eq!(
            [
                time(999_999.0),
                time(12_345.0),
                count(120.0),
                share(1e-7),
                share(0.0)
            ],
            ["1 ms", "12.3 µs", "120", "<0.01%", "0%"]
        );
    }
}
