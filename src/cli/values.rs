//! Parsers for the values of flags. An error says what to write; clap puts the flag and the value before it.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use crate::column::time::{Decimal, SECOND_NS};
use crate::column::zone::{Zone, parse_time};
use crate::control::qos::GivenSettings;
use crate::control::tune::Learning;
use crate::input::source::Pace;

type Parsed<T> = Result<T, String>;

/// About 136 years. A shorter span fits in an `i64` of nanoseconds, with room for a sum.
const MAX_SPAN: Duration = Duration::from_secs(1 << 32);

/// An amount in this range fits in an `i64`, and so does its reciprocal in nanoseconds.
const AMOUNT_RANGE: Range<f64> = 1e-9..1e18;

/// The suffixes of an amount, with their factors. `x` is for speeds and loads, as in `2x`.
const AMOUNT_SUFFIXES: [(char, f64); 4] = [('k', 1e3), ('m', 1e6), ('g', 1e9), ('x', 1.0)];

/// A count may be this far from a whole number, since a value such as `1.1k` is not exact in floating point.
const COUNT_TOLERANCE: f64 = 1e-6;

/// The values that the constants of `--learning` may have.
const FRACTION_RANGE: Range<f64> = 0.0..1.0;
const WEIGHT_RANGE: Range<f64> = 0.0..1e3;
const LOSS_FLOOR_RANGE: Range<f64> = 1e-9..1.0;
const STEP_FACTOR_RANGE: Range<f64> = 1.001..1e3;
const STEP_ADDEND_RANGE: Range<f64> = 1e-6..1e3;

/// A span that may be zero.
pub fn span(text: &str) -> Parsed<Duration> {
    humantime::parse_duration(text)
        .map_err(|_| "write a span with its unit, such as 10s, 50ms or 500us".into())
}

pub fn positive_span(text: &str) -> Parsed<Duration> {
    let span = span(text)?;
    if span.is_zero() || span >= MAX_SPAN {
        return Err("it must be above zero, and below a century".into());
    }
    Ok(span)
}

/// A number above zero, such as `1.5`, `500k` or `2M`.
pub fn amount(text: &str) -> Parsed<f64> {
    let text = text.trim().replace('_', "").to_lowercase();
    let mut digits = text.as_str();
    let mut scale = 1.0;
    for (suffix, factor) in AMOUNT_SUFFIXES {
        if let Some(before_suffix) = text.strip_suffix(suffix) {
            digits = before_suffix;
            scale = factor;
        }
    }
    match digits.parse::<f64>() {
        Ok(number) if AMOUNT_RANGE.contains(&(number * scale)) => Ok(number * scale),
        _ => Err("write a number above zero, such as 1.5, 500k or 2M".into()),
    }
}

/// An [`amount`] that is a whole number.
pub fn count(text: &str) -> Parsed<u64> {
    if let Ok(value) = amount(text)
        && value >= 1.0
        && (value - value.round()).abs() < COUNT_TOLERANCE
    {
        return Ok(value.round() as u64);
    }
    Err("write a whole number above zero, such as 500 or 2M".into())
}

/// A size, such as `512MiB`.
pub fn bytes(text: &str) -> Parsed<u64> {
    match text.parse::<bytesize::ByteSize>() {
        Ok(size) => Ok(size.as_u64()),
        Err(_) => Err("write a size such as 512MiB or 2GiB".into()),
    }
}

/// One rate, such as `2M`, or a schedule of them, such as `1M:4s,9M:4s`.
pub fn rates(text: &str) -> Parsed<Pace> {
    if !text.contains([',', ':']) {
        // A schedule repeats, so the span of its only step makes no difference.
        return Ok(Pace::Rates(vec![(amount(text)?, Duration::from_secs(1))]));
    }
    let mut schedule = Vec::new();
    for step in text.split(',') {
        let Some((rate, span)) = step.split_once(':') else {
            return Err("a schedule gives each rate its span, as in 1M:4s,9M:4s".into());
        };
        schedule.push((amount(rate)?, positive_span(span.trim())?));
    }
    Ok(Pace::Rates(schedule))
}

/// One `name=value` of a list.
struct Assignment<'a> {
    /// In lower case.
    name: String,
    value: &'a str,
}

/// A list such as `a=1,b=2`, in which no name is repeated.
fn assignments(text: &str) -> Parsed<Vec<Assignment<'_>>> {
    let mut assignments: Vec<Assignment<'_>> = Vec::new();
    for item in text.split(',') {
        let Some((name, value)) = item.split_once('=') else {
            return Err("write name=value, with commas between".into());
        };
        let name = name.trim().to_lowercase();
        if assignments.iter().any(|earlier| earlier.name == name) {
            return Err(format!("{name} is given twice"));
        }
        assignments.push(Assignment {
            name,
            value: value.trim(),
        });
    }
    Ok(assignments)
}

/// The value of `--start`, such as `quantum=500ms,buffer=500,workers=4`.
pub fn start(text: &str) -> Parsed<GivenSettings> {
    let mut settings = GivenSettings::default();
    for Assignment { name, value } in assignments(text)? {
        match name.as_str() {
            "quantum" => settings.quantum_ns = Some(positive_span(value)?.as_nanos() as u64),
            "buffer" => settings.buffer = Some(count(value)?),
            "workers" => settings.workers = Some(count(value)?),
            _ => {
                return Err(format!(
                    "there is no setting {name}; there are quantum, buffer and workers"
                ));
            }
        }
    }
    Ok(settings)
}

/// The value of `--learning`, such as `a=0.1,b=0.05`. Constants that it leaves out keep their defaults.
pub fn learning(text: &str) -> Parsed<Learning> {
    let mut learning = Learning::default();
    for assignment in assignments(text)? {
        let number_in = |range| constant(&assignment, range);
        match assignment.name.as_str() {
            "a" => learning.reward = number_in(FRACTION_RANGE)?,
            "b" => learning.penalty = number_in(FRACTION_RANGE)?,
            "gamma" => learning.memory = number_in(FRACTION_RANGE)?,
            "alpha1" => learning.weights[0] = number_in(WEIGHT_RANGE)?,
            "alpha2" => learning.weights[1] = number_in(WEIGHT_RANGE)?,
            "alpha3" => learning.weights[2] = number_in(WEIGHT_RANGE)?,
            "floor" => learning.loss_floor = number_in(LOSS_FLOOR_RANGE)?,
            "step" => learning.step = number_in(STEP_FACTOR_RANGE)?,
            "add" => {
                // The step is kept as a factor in both cases.
                learning.step = 1.0 + number_in(STEP_ADDEND_RANGE)?;
                learning.is_additive = true;
            }
            name => {
                return Err(format!(
                    "there is no constant {name}; \
                     there are a, b, gamma, alpha1 to alpha3, floor, step and add"
                ));
            }
        }
    }
    Ok(learning)
}

fn constant(assignment: &Assignment<'_>, range: Range<f64>) -> Parsed<f64> {
    match assignment.value.parse() {
        Ok(value) if range.contains(&value) => Ok(value),
        _ => Err(format!(
            "{} must be at least {} and below {}",
            assignment.name, range.start, range.end
        )),
    }
}

/// The path of a report, whose extension chooses its format.
pub fn report_path(text: &str) -> Parsed<PathBuf> {
    let lower_case = text.to_lowercase();
    for extension in [".json", ".html", ".htm"] {
        if lower_case.ends_with(extension) {
            return Ok(text.into());
        }
    }
    Err("a report's name must end in .json or .html".into())
}

/// A date and a time, which are in `zone` unless they name one, or seconds since 1970.
pub fn time(text: &str, zone: &Zone) -> Parsed<i64> {
    parse_time(text, zone).or_else(|message| {
        let time_ns = Decimal::parse(text).and_then(|seconds| seconds.times(SECOND_NS));
        time_ns.ok_or(format!("{message}; a time looks like '2024-05-01 12:00', and may end in Z, +02:00 or Europe/Berlin"))
    })
}

/// An address, or a bare port, which is on loopback.
pub fn address(text: &str) -> Parsed<SocketAddr> {
    let port = text.trim_start_matches("localhost").trim_start_matches(':');
    if let Ok(port) = port.parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    text.parse()
        .map_err(|_| "write a port such as 9464, or an address such as 127.0.0.1:9464".into())
}
