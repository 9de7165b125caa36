//! Puts rows in Flink's windows, on which every operator that waits for time is built.
//!
//! Every window is a true streaming one, which a watermark closes. The rows that come out of one of weirq's windows
//! share a time, so a later operator finds them together in a window of one millisecond. What waits for the end of the
//! input uses one window that is longer than all time.

use super::form::Form;
use super::interval::{DAY_MS, MILLISECOND_NS, interval};
use super::refusal::{refuse, refuse_without_watermark};
use super::relation::{ROW_TIME, Relation, Timing};
use super::translator::Translator;
use crate::error::Result;
use crate::query::plan::WindowShape;

/// From 1970 to long after the last time that 64 bits of nanoseconds hold.
const ALL_TIME_MS: i64 = 200_000 * DAY_MS;

/// SQL for a window's end, in milliseconds since 1970. The start is worked out from this, since a start can be before
/// 1970, where the fields of Flink's times are negative.
const WINDOW_END_MS: &str =
    "(EXTRACT(EPOCH FROM window_end) * 1000 + MOD(EXTRACT(MILLISECOND FROM window_end), 1000))";

impl Translator {
    /// Repeats each row for every window that holds its column `time`, and appends that window's start.
    pub fn assign_windows(
        &mut self,
        input: Relation,
        time: usize,
        shape: WindowShape,
    ) -> Result<Relation> {
        if shape.pane_ns() % MILLISECOND_NS != 0 {
            return refuse(
                "a window that is not a whole number of milliseconds",
                "Flink keeps no finer time",
            );
        }
        if shape.size_ns % shape.slide_ns != 0 {
            return refuse(
                "a HOP whose slide does not divide its size",
                "Flink has none",
            );
        }
        let Some(time_offset_ms) = input.offset_ms(&input.columns[time]) else {
            return refuse_without_watermark("this window");
        };

        let slide_ms = shape.slide_ns / MILLISECOND_NS;
        let size_ms = shape.size_ns / MILLISECOND_NS;
        let mut function = "TUMBLE";
        let mut arguments_ms = vec![size_ms];
        if slide_ms != size_ms {
            function = "HOP";
            arguments_ms = vec![slide_ms, size_ms];
        }
        // Flink's windows go by the time attribute. They are moved back by as much as the column is ahead of that.
        let window_offset_ms =
            (shape.offset_ns / MILLISECOND_NS - time_offset_ms).rem_euclid(slide_ms);
        if window_offset_ms != 0 {
            arguments_ms.push(window_offset_ms);
        }
        let mut relation = self.window_function(input, function, &arguments_ms);
        relation.forget_timings();

        let start_to_end_ms = size_ms - time_offset_ms;
        let start_sql = format!("(({WINDOW_END_MS} - {start_to_end_ms}) * {MILLISECOND_NS})");
        let mut start = self.term(start_sql, Form::Int);
        // The row's time is now one nanosecond before the end of Flink's window.
        start.timing = Some(Timing::Offset {
            ns: time_offset_ms * MILLISECOND_NS - shape.size_ns + 1,
        });
        relation.columns.push(start);
        Ok(relation)
    }

    /// Puts the rows that have the same value of the column `rowtime` in a window of their own. With no rowtime, that is all
    /// the rows. `what` names the operator in a refusal.
    pub fn window_by_rowtime(
        &mut self,
        input: Relation,
        rowtime: Option<usize>,
        what: &str,
    ) -> Result<Relation> {
        if input.time_attribute.is_none() {
            return refuse_without_watermark(what);
        }
        let timing = match rowtime {
            Some(rowtime) => input.columns[rowtime].timing,
            None => Some(Timing::EndOfInput),
        };
        match timing {
            // The rows' time stays as it is, and so do their timings.
            Some(Timing::Offset { .. }) if input.is_windowed => {
                Ok(self.window_function(input, "TUMBLE", &[1]))
            }
            Some(Timing::EndOfInput) => {
                let mut relation = self.window_function(input, "TUMBLE", &[ALL_TIME_MS]);
                for term in relation.terms_mut() {
                    if !term.is_end_of_input() {
                        term.timing = None;
                    }
                }
                Ok(relation)
            }
            _ => refuse_without_watermark(what),
        }
    }

    /// Reads the rows through Flink's TUMBLE or HOP, with these intervals as arguments. Each row's time is then its
    /// window's last nanosecond, so the caller must correct the timings.
    fn window_function(
        &mut self,
        input: Relation,
        function: &str,
        arguments_ms: &[i64],
    ) -> Relation {
        let input = self.single_table(input);
        let intervals: Vec<String> = arguments_ms.iter().copied().map(interval).collect();
        Relation {
            from: format!(
                "TABLE({function}(TABLE {}, DESCRIPTOR({ROW_TIME}), {}))",
                input.from,
                intervals.join(", ")
            ),
            time_attribute: Some("window_time".into()),
            is_windowed: true,
            ..input
        }
    }
}
