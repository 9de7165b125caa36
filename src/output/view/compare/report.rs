//! Reads the JSON report of a run. Only the fields that every release writes are read, and the others are ignored.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::KINDS_HINT;
use super::recording::{Origin, Recording, Times};
use crate::error::{Error, Result};

/// The version of the format that this release reads. Adding a field does not change it.
const FORMAT_VERSION: u64 = 1;

/// The fields that tell what a JSON file is. They are read first, since another version may lay out the rest otherwise.
#[derive(Deserialize)]
struct Header {
    version: Option<u64>,
    /// Only the report of `weirq bench` has both of these.
    method: Option<IgnoredAny>,
    rows: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Body {
    queries: Vec<Query>,
}

#[derive(Deserialize)]
struct Query {
    processed: u64,
    latency_ns: Times,
}

pub fn parse(name: &str, text: &str) -> Result<Recording> {
    check_header(name, &from_json(name, text)?)?;
    let body: Body = from_json(name, text)?;

    let mut count: u64 = 0;
    let mut worst = Times::default();
    for query in &body.queries {
        count = count.checked_add(query.processed).ok_or_else(|| {
            Error::failure(format!(
                "{name} is damaged: its counts of packets are too large to add"
            ))
        })?;
        let times = query.latency_ns;
        worst = Times {
            p50: worst.p50.max(times.p50),
            p90: worst.p90.max(times.p90),
            p99: worst.p99.max(times.p99),
            p999: worst.p999.max(times.p999),
            max: worst.max.max(times.max),
        };
    }
    Ok(Recording {
        name: name.into(),
        tag: None,
        origin: Origin::Report {
            queries: body.queries.len(),
        },
        count,
        times: worst,
        // The maximum has no place on an axis of nines. The median's is -log10(1 - 0.5).
        curve: vec![
            (std::f64::consts::LOG10_2, worst.p50 as f64),
            (1.0, worst.p90 as f64),
            (2.0, worst.p99 as f64),
            (3.0, worst.p999 as f64),
        ],
    })
}

fn check_header(name: &str, header: &Header) -> Result<()> {
    if header.method.is_some() && header.rows.is_some() {
        return Err(Error::failure(format!(
            "{name} is a report of `weirq bench`, and not of one run; compare the logs of `weirq bench --hlog`"
        )));
    }
    match header.version {
        Some(FORMAT_VERSION) => Ok(()),
        Some(version) if version > FORMAT_VERSION => Err(Error::failure(format!(
            "{name} is a report of format version {version}, and this weirq reads version \
             {FORMAT_VERSION}; use a later release"
        ))),
        _ => Err(Error::failure(format!(
            "{name} is JSON, but not the report of a run; {KINDS_HINT}"
        ))),
    }
}

/// serde_json's messages end with the line and the column.
fn from_json<T: DeserializeOwned>(name: &str, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        Error::failure(if error.is_eof() {
            format!("{name}, line {}: the report is cut short", error.line())
        } else {
            format!("{name} is damaged, or is not the report of a run: {error}")
        })
    })
}
