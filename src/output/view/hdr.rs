//! Response times in HdrHistogram's own file formats: the percentile table and the interval log.

use std::io::{self, Write};
use std::ops::Range;
use std::time::{Duration, SystemTime};

use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{IntervalLogWriterBuilder, Tag};

use crate::control::qos::Latencies;

const MILLISECOND_NS: f64 = 1e6;

/// The table has this many lines each time that the distance to 100% halves, as HdrHistogram's own tools print it.
const LINES_PER_HALVING: u32 = 5;

/// The sub-buckets of a histogram with three significant digits, which the table's last line states.
const SUB_BUCKETS: u32 = 2048;

/// Writes the percentile table that HdrHistogram's plotter reads, in milliseconds.
pub fn write_percentiles(latencies: &Latencies, out: &mut impl Write) -> io::Result<()> {
    let histogram = &latencies.0;
    writeln!(
        out,
        "{:>12} {:>14} {:>10} {:>14}\n",
        "Value", "Percentile", "TotalCount", "1/(1-Percentile)"
    )?;

    let mut total_count = 0;
    for step in histogram.iter_quantiles(LINES_PER_HALVING) {
        let value_ms = step.value_iterated_to() as f64 / MILLISECOND_NS;
        let quantile = step.quantile_iterated_to();
        total_count += step.count_since_last_iteration();
        write!(out, "{value_ms:12.3} {quantile:14.12} {total_count:10}")?;
        if quantile < 1.0 {
            write!(out, " {:14.2}", 1.0 / (1.0 - quantile))?;
        }
        writeln!(out)?;
    }

    writeln!(
        out,
        "#[Mean    = {:12.3}, StdDeviation   = {:12.3}]",
        histogram.mean() / MILLISECOND_NS,
        histogram.stdev() / MILLISECOND_NS
    )?;
    writeln!(
        out,
        "#[Max     = {:12.3}, Total count    = {:12}]",
        histogram.max() as f64 / MILLISECOND_NS,
        histogram.len()
    )?;
    writeln!(
        out,
        "#[Buckets = {:12}, SubBuckets     = {SUB_BUCKETS:12}]",
        histogram.buckets()
    )
}

/// Writes the header of an interval log, whose intervals are timed from now.
pub fn start_log(out: &mut impl Write) -> io::Result<()> {
    let now = SystemTime::now();
    let mut serializer = V2DeflateSerializer::new();
    IntervalLogWriterBuilder::new()
        .with_start_time(now)
        .with_base_time(now)
        .begin_log_with(out, &mut serializer)?;
    Ok(())
}

/// Adds one interval to an interval log. The histogram is in nanoseconds, and its maximum in milliseconds, as is usual.
pub fn log_interval(
    span_s: Range<f64>,
    latencies: &Latencies,
    tag: Option<&str>,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut serializer = V2DeflateSerializer::new();
    let mut log = IntervalLogWriterBuilder::new()
        .with_max_value_divisor(MILLISECOND_NS)
        .begin_log_with(out, &mut serializer)?;
    let start = Duration::from_secs_f64(span_s.start);
    let length = Duration::from_secs_f64(span_s.end - span_s.start);
    log.write_histogram(&latencies.0, start, length, tag.and_then(Tag::new))
        .map_err(|error| io::Error::other(error.to_string()))
}
