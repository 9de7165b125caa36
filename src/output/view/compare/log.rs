//! Reads an HdrHistogram interval log in nanoseconds, and adds up the intervals of each tag.
//!
//! The hdrhistogram crate's deserializer allocates whatever length a histogram claims, and stops before the checksum of
//! a compressed one. So each histogram is decompressed and checked here first.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::ZlibDecoder;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::Deserializer;
use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};

use super::KINDS_HINT;
use super::recording::{Origin, Recording, Times};
use crate::control::qos::Latencies;
use crate::error::{Error, Result};
use crate::output::view::run_charts::percentile_curve;

/// Each tag has a histogram of up to 450 KB while the file is read. A benchmark has a few dozen.
const MAX_TAGS: usize = 256;

/// Percentiles are found in floating point, which is exact up to this count.
const MAX_COUNT: u64 = 1 << 53;

/// We write no more significant digits than this. Each further one takes about ten times the memory and time.
const MAX_DIGITS: u32 = 3;

/// Twice the longest histogram of three digits, which has about 56,000 counts of up to 9 bytes each.
const MAX_HISTOGRAM_BYTES: u64 = 1 << 20;

/// HdrHistogram's V2 encoding. A header opens with 32-bit words: a cookie, and the length of what follows the header.
const PLAIN_COOKIE: u32 = 0x1c84_9313;
const PLAIN_HEADER_BYTES: usize = 40;
const COMPRESSED_COOKIE: u32 = 0x1c84_9314;
const COMPRESSED_HEADER_BYTES: usize = 8;
const COOKIE_OFFSET: usize = 0;
const LENGTH_OFFSET: usize = 4;
const DIGITS_OFFSET: usize = 12;

/// A run of 2^63 empty buckets. No histogram has one, and the deserializer overflows on it.
const OVERFLOWING_RUN: [u8; 9] = [0xff; 9];

/// The sum of the intervals that have one tag, or that have none.
struct Total {
    tag: Option<String>,
    latencies: Latencies,
}

/// A recording for each tag, in the order in which they first appear.
pub fn parse(name: &str, text: &str) -> Result<Vec<Recording>> {
    let mut totals = Vec::new();
    // Whether a start time or an interval has been read. Until then, a bad line suggests another kind of file.
    let mut is_log = false;
    for (line, line_number) in text.lines().zip(1..) {
        let line = line.trim();
        if line.is_empty() {
            continue;
        }
        let within_line = |error: Error| error.within(format!("{name}, line {line_number}"));

        // The crate's parser needs the newline. It gets one line at a time, as it refuses blank ones.
        let line = format!("{line}\n");
        match IntervalLogIterator::new(line.as_bytes()).next() {
            // A comment, or the names of the columns.
            None => {}
            Some(Ok(LogEntry::StartTime(_) | LogEntry::BaseTime(_))) => is_log = true,
            Some(Ok(LogEntry::Interval(interval))) => {
                is_log = true;
                let tag = interval.tag().map(|tag| tag.as_str());
                let histogram = decode(interval.encoded_histogram()).map_err(within_line)?;
                add_interval(&mut totals, tag, &histogram).map_err(within_line)?;
            }
            Some(Err(_)) if is_log => {
                return Err(within_line(Error::failure(
                    "the line is cut short or damaged; expected START,LENGTH,MAX,HISTOGRAM",
                )));
            }
            Some(Err(_)) => {
                return Err(within_line(Error::failure(format!(
                    "this is neither an interval log nor a JSON report; {KINDS_HINT}"
                ))));
            }
        }
    }
    if totals.is_empty() {
        return Err(Error::failure(format!(
            "{name} has no intervals; it is cut short, or its run ended no period"
        )));
    }
    Ok(totals
        .into_iter()
        .map(|total| recording(name, total))
        .collect())
}

fn add_interval(
    totals: &mut Vec<Total>,
    tag: Option<&str>,
    histogram: &Histogram<u64>,
) -> Result<()> {
    let index = match totals.iter().position(|total| total.tag.as_deref() == tag) {
        Some(index) => index,
        None if totals.len() == MAX_TAGS => {
            return Err(Error::failure(format!(
                "the log has more tags than the limit of {MAX_TAGS}"
            )));
        }
        None => {
            totals.push(Total {
                tag: tag.map(String::from),
                latencies: Latencies::default(),
            });
            totals.len() - 1
        }
    };
    let latencies = &mut totals[index].latencies;
    if latencies.0.len().saturating_add(histogram.len()) > MAX_COUNT {
        return Err(Error::failure(
            "the histogram is damaged: its counts of packets are too large to add",
        ));
    }
    // Recording each bucket's highest value keeps the percentiles of a histogram with fewer digits than ours.
    for bucket in histogram.iter_recorded() {
        latencies.record(bucket.value_iterated_to(), bucket.count_at_value());
    }
    Ok(())
}

/// The histogram of one interval, from its text in Base64.
fn decode(encoded: &str) -> Result<Histogram<u64>> {
    let damaged = || Error::failure("the histogram is cut short or damaged");
    let mut bytes = BASE64_STANDARD.decode(encoded).map_err(|_| damaged())?;
    if word_at(&bytes, COOKIE_OFFSET) == Some(COMPRESSED_COOKIE) {
        bytes = decompress(&bytes).ok_or_else(damaged)?;
    }
    if word_at(&bytes, COOKIE_OFFSET) != Some(PLAIN_COOKIE) {
        return Err(Error::failure(
            "the histogram is damaged, or is not in HdrHistogram's V2 encoding",
        ));
    }

    let counts = after_header(&bytes, PLAIN_HEADER_BYTES).ok_or_else(damaged)?;
    if memchr::memmem::find(counts, &OVERFLOWING_RUN).is_some() {
        return Err(damaged());
    }
    let digits = word_at(&bytes, DIGITS_OFFSET).ok_or_else(damaged)?;
    if digits > MAX_DIGITS {
        return Err(Error::failure(format!(
            "the histogram has {digits} significant digits, and the limit is {MAX_DIGITS}"
        )));
    }
    Deserializer::new()
        .deserialize(&mut bytes.as_slice())
        .map_err(|_| damaged())
}

/// `None` if the data is damaged, or is longer than any histogram.
fn decompress(bytes: &[u8]) -> Option<Vec<u8>> {
    let compressed = after_header(bytes, COMPRESSED_HEADER_BYTES)?;
    let mut plain = Vec::new();
    ZlibDecoder::new(compressed)
        .take(MAX_HISTOGRAM_BYTES + 1)
        .read_to_end(&mut plain)
        .ok()?;
    (plain.len() as u64 <= MAX_HISTOGRAM_BYTES).then_some(plain)
}

/// What follows a header, if it has the length that the header states.
fn after_header(bytes: &[u8], header_bytes: usize) -> Option<&[u8]> {
    let stated_bytes = word_at(bytes, LENGTH_OFFSET)? as usize;
    let rest = bytes.get(header_bytes..)?;
    (rest.len() == stated_bytes).then_some(rest)
}

fn word_at(bytes: &[u8], offset: usize) -> Option<u32> {
    let word = bytes.get(offset..)?.first_chunk()?;
    Some(u32::from_be_bytes(*word))
}

fn recording(file_name: &str, total: Total) -> Recording {
    let curve = percentile_curve(&total.latencies);
    let percentiles = total.latencies.percentiles();
    Recording {
        name: match &total.tag {
            Some(tag) => format!("{file_name}:{tag}"),
            None => file_name.into(),
        },
        tag: total.tag,
        origin: Origin::Log,
        count: total.latencies.0.len(),
        times: Times {
            p50: percentiles.p50,
            p90: percentiles.p90,
            p99: percentiles.p99,
            p999: percentiles.p999,
            max: percentiles.max,
        },
        curve,
    }
}
