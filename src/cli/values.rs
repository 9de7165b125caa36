//! The values of flags, as people type them.

use std::path::PathBuf;
use std::time::Duration;

use crate::control::tune::Learning;
use crate::input::source::Pace;

type Parsed<T> = Result<T, String>;

/// A span that may be zero.
pub fn span(text: &str) -> Parsed<Duration> {
    humantime::parse_duration(text)
        .map_err(|_| "write a span with its unit, such as 10s, 50ms or 500us".into())
}

pub fn positive_span(text: &str) -> Parsed<Duration> {
    Some(span(text)?)
        .filter(|span| !span.is_zero() && span.as_secs() < 1 << 32)
        .ok_or("it must be above zero, and below a century".into())
}

/// A number above zero, such as `1.5`, `500k` or `2M`.
pub fn amount(text: &str) -> Parsed<f64> {
    let text = text.trim().replace('_', "").to_lowercase();
    let (digits, scale) = [("k", 1e3), ("m", 1e6), ("g", 1e9), ("x", 1.0)]
        .into_iter()
        .find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?, scale)))
        .unwrap_or((&text, 1.0));
    let value = digits
        .parse::<f64>()
        .ok()
        .map(|value| value * scale)
        .filter(|value| (1e-9..1e18).contains(value));
    value.ok_or("write a number above zero, such as 1.5, 500k or 2M".into())
}

pub fn count(text: &str) -> Parsed<u64> {
    amount(text)
        .ok()
        .filter(|value| (value - value.round()).abs() < 1e-6 && *value >= 1.0)
        .map(|value| value.round() as u64)
        .ok_or("write a whole number above zero, such as 500 or 2M".into())
}

pub fn bytes(text: &str) -> Parsed<u64> {
    text.parse::<bytesize::ByteSize>()
        .map(|size| size.0)
        .map_err(|_| "write a size such as 512MiB or 2GiB".into())
}

pub fn rates(text: &str) -> Parsed<Pace> {
    let step = |step: &str| match step.split_once(':') {
        Some((rate, span)) => Ok((amount(rate)?, positive_span(span.trim())?)),
        None if !text.contains(',') => Ok((amount(step)?, Duration::from_secs(1))),
        None => Err("a schedule gives each rate its span, as in 1M:4s,9M:4s".into()),
    };
    text.split(',')
        .map(step)
        .collect::<Parsed<_>>()
        .map(Pace::Rates)
}

fn pairs(text: &str) -> Parsed<Vec<(String, &str)>> {
    let pair = |pair| {
        str::split_once(pair, '=').map(|(name, value)| (name.trim().to_lowercase(), value.trim()))
    };
    let pairs: Vec<_> = text
        .split(',')
        .map(pair)
        .collect::<Option<_>>()
        .ok_or("write name=value, with commas between")?;
    match pairs
        .iter()
        .enumerate()
        .find(|(at, (name, _))| pairs[..*at].iter().any(|(earlier, _)| earlier == name))
    {
        Some((_, (name, _))) => Err(format!("{name} is given twice")),
        None => Ok(pairs),
    }
}

/// Quantum, buffer and workers.
pub fn start(text: &str) -> Parsed<[Option<u64>; 3]> {
    let mut start = [None; 3];
    for (name, value) in pairs(text)? {
        match name.as_str() {
            "quantum" => start[0] = Some(positive_span(value)?.as_nanos() as u64),
            "buffer" => start[1] = Some(count(value)?),
            "workers" => start[2] = Some(count(value)?),
            _ => {
                return Err(format!(
                    "there is no setting {name}; there are quantum, buffer and workers"
                ));
            }
        }
    }
    Ok(start)
}

pub fn learning(text: &str) -> Parsed<Learning> {
    let mut learning = Learning::default();
    for (name, value) in pairs(text)? {
        let Learning {
            reward,
            penalty,
            memory,
            weights: [first, second, third],
            loss_floor,
            step,
            is_additive,
        } = &mut learning;
        *is_additive |= name == "add";
        let (slot, range) = match name.as_str() {
            "a" => (reward, 0.0..1.0),
            "b" => (penalty, 0.0..1.0),
            "gamma" => (memory, 0.0..1.0),
            "alpha1" => (first, 0.0..1e3),
            "alpha2" => (second, 0.0..1e3),
            "alpha3" => (third, 0.0..1e3),
            "floor" => (loss_floor, 1e-9..1.0),
            "step" => (step, 1.001..1e3),
            "add" => (step, 1e-6..1e3),
            _ => {
                return Err(format!(
                    "there is no constant {name}; there are a, b, gamma, alpha1 to alpha3, floor, step and add"
                ));
            }
        };
        let value: f64 = value
            .parse()
            .ok()
            .filter(|value| range.contains(value))
            .ok_or(format!(
                "{name} must be at least {} and below {}",
                range.start, range.end
            ))?;
        *slot = value + f64::from(name == "add");
    }
    Ok(learning)
}

pub fn report_path(text: &str) -> Parsed<PathBuf> {
    let is_known = [".json", ".html", ".htm"]
        .iter()
        .any(|ending| text.to_lowercase().ends_with(ending));
    is_known
        .then(|| text.into())
        .ok_or("a report's name must end in .json or .html".into())
}

/// An address, or a bare port, which is on loopback.
pub fn address(text: &str) -> Parsed<std::net::SocketAddr> {
    let port = text
        .trim_start_matches("localhost")
        .trim_start_matches(':')
        .parse::<u16>();
    port.map(|port| ([127, 0, 0, 1], port).into())
        .or_else(|_| text.parse())
        .map_err(|_| "write a port such as 9464, or an address such as 127.0.0.1:9464".into())
}
