//! Response times in HdrHistogram's own file formats.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::IntervalLogWriterBuilder;

use crate::control::qos::{Latencies, Period};

/// The percentile table that HdrHistogram's plotter reads, in milliseconds.
pub fn write_percentiles(latencies: &Latencies, out: &mut impl Write) -> io::Result<()> {
    let (histogram, mut seen) = (&latencies.0, 0);
    writeln!(
        out,
        "{:>12} {:>14} {:>10} {:>14}\n",
        "Value", "Percentile", "TotalCount", "1/(1-Percentile)"
    )?;
    for step in histogram.iter_quantiles(5) {
        let quantile = step.quantile_iterated_to();
        seen += step.count_since_last_iteration();
        let rarity = if quantile < 1.0 {
            format!(" {:14.2}", 1.0 / (1.0 - quantile))
        } else {
            String::new()
        };
        writeln!(
            out,
            "{:12.3} {quantile:14.12} {seen:10}{rarity}",
            step.value_iterated_to() as f64 / 1e6
        )?;
    }
    writeln!(
        out,
        "#[Mean    = {:12.3}, StdDeviation   = {:12.3}]",
        histogram.mean() / 1e6,
        histogram.stdev() / 1e6
    )?;
    writeln!(
        out,
        "#[Max     = {:12.3}, Total count    = {:12}]",
        histogram.max() as f64 / 1e6,
        histogram.len()
    )?;
    writeln!(
        out,
        "#[Buckets = {:12}, SubBuckets     = {:12}]",
        histogram.buckets(),
        2048
    )
}

/// Starts an interval log of nanoseconds. Each interval's greatest value is in milliseconds, as is usual.
pub fn start_log(out: &mut impl Write) -> io::Result<()> {
    let (now, mut serializer) = (SystemTime::now(), V2DeflateSerializer::new());
    IntervalLogWriterBuilder::new()
        .with_start_time(now)
        .with_base_time(now)
        .begin_log_with(out, &mut serializer)
        .map(drop)
}

pub fn log_interval(
    period: &Period,
    latencies: &Latencies,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut serializer = V2DeflateSerializer::new();
    let mut log = IntervalLogWriterBuilder::new()
        .with_max_value_divisor(1e6)
        .begin_log_with(out, &mut serializer)?;
    let [start, length] = [period.start_s, period.seconds()].map(Duration::from_secs_f64);
    log.write_histogram(&latencies.0, start, length, None)
        .map_err(|error| io::Error::other(error.to_string()))
}
