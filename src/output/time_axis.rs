//! Round times to mark on an axis, and how to label them.

use std::ops::RangeInclusive;

use crate::column::time::{DAY_NS, HOUR_NS, SECOND_NS};
use crate::column::zone::Zone;

const MINUTE_NS: i64 = 60 * SECOND_NS;

pub struct TimeAxis {
    /// Each mark's time and label.
    pub marks: Vec<(i64, String)>,
    /// What the labels leave out: the date of the first time, and the zone.
    pub caption: String,
}

impl TimeAxis {
    pub fn new(span: RangeInclusive<i64>, max_marks: usize, zone: &Zone) -> Self {
        let (first, last) = span.into_inner();
        let length_ns = last.saturating_sub(first);
        let fits = |step_ns: &i64| length_ns / step_ns < max_marks.max(1) as i64;
        let step_ns = round_spans().find(fits).unwrap_or(i64::MAX);
        let format = match step_ns {
            DAY_NS.. => "%Y-%m-%d",
            _ if length_ns > DAY_NS => "%m-%d %H:%M",
            MINUTE_NS.. => "%H:%M",
            SECOND_NS.. => "%H:%M:%S",
            1_000_000.. => "%H:%M:%S.%3f",
            _ => "%M:%S.%6f",
        };
        let to_first_mark_ns =
            (-i128::from(first) - i128::from(zone.offset_ns(first))).rem_euclid(step_ns.into());
        let times =
            (first.saturating_add(to_first_mark_ns as i64)..=last).step_by(step_ns as usize);
        Self {
            marks: times
                .map(|time| (time, zone.formatted(time, format)))
                .collect(),
            caption: zone.formatted(first, "%Y-%m-%d, %:Q"),
        }
    }
}

/// Round spans of time in rising order, from a microsecond. Each divides the next.
pub fn round_spans() -> impl Iterator<Item = i64> {
    let from = |first_ns: i64| {
        let factors = [5, 2].into_iter().cycle();
        let later = factors.scan(first_ns, |span_ns, factor| {
            *span_ns = span_ns.checked_mul(factor)?;
            Some(*span_ns)
        });
        std::iter::once(first_ns).chain(later)
    };
    let within_a_day = [
        30 * SECOND_NS,
        MINUTE_NS,
        5 * MINUTE_NS,
        10 * MINUTE_NS,
        30 * MINUTE_NS,
        HOUR_NS,
        3 * HOUR_NS,
        6 * HOUR_NS,
    ];
    from(1_000)
        .take_while(|&span_ns| span_ns <= 10 * SECOND_NS)
        .chain(within_a_day)
        .chain(from(DAY_NS))
}
