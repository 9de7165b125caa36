//! Spans of Flink's time, which counts milliseconds.

/// One millisecond, in weirq's unit of time.
pub const MILLISECOND_NS: i64 = 1_000_000;

const SECOND_MS: i64 = 1_000;
const MINUTE_MS: i64 = 60 * SECOND_MS;
const HOUR_MS: i64 = 60 * MINUTE_MS;
pub const DAY_MS: i64 = 24 * HOUR_MS;

/// An interval's leading field has two digits unless it declares more. So from this span, one is written in days.
const MIN_SPAN_IN_DAYS_MS: i64 = 100 * SECOND_MS;

/// The INTERVAL literal for a span, which must not be negative.
pub fn interval(span_ms: i64) -> String {
    let milliseconds = span_ms % SECOND_MS;
    if span_ms < MIN_SPAN_IN_DAYS_MS {
        let seconds = span_ms / SECOND_MS;
        return if milliseconds == 0 {
            format!("INTERVAL '{seconds}' SECOND")
        } else {
            format!("INTERVAL '{seconds}.{milliseconds:03}' SECOND")
        };
    }
    let days = span_ms / DAY_MS;
    let hours = span_ms % DAY_MS / HOUR_MS;
    let minutes = span_ms % HOUR_MS / MINUTE_MS;
    let seconds = span_ms % MINUTE_MS / SECOND_MS;
    let day_digits = days.to_string().len();
    format!(
        "INTERVAL '{days} {hours}:{minutes}:{seconds}.{milliseconds:03}' \
         DAY({day_digits}) TO SECOND"
    )
}
