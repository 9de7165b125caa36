//! A first pass over the inputs, which finds their length. Looping needs that, and so does pacing at a mean rate.

use std::sync::Arc;

use super::feed::{Feed, Looping, Progress};
use super::input::Input;
use super::paced_time::{MAX_GAP_NS, PacedTime};
use super::status::InputStatus;
use crate::column::time::START;
use crate::error::{Error, Result};

/// What a first pass over the inputs finds.
#[derive(Clone, Copy, Default)]
pub struct Survey {
    pub packets: u64,
    /// The time from the first packet to the last.
    span_ns: i64,
    /// The same, with long gaps cut short.
    paced_span_ns: i64,
}

impl Survey {
    /// Reads the inputs to their end. They must be files.
    pub fn take(inputs: &[Input], lateness_ns: i64, status: &InputStatus) -> Result<Self> {
        for input in inputs {
            // Opening a missing file gives the better message.
            let is_missing = matches!(input, Input::Path(path) if !path.exists());
            if input.size().is_none() && !is_missing {
                return Err(Error::usage(format!(
                    "--pps and --loop read their input twice, and {} is no file; \
                     save it first, or use --speed",
                    input.name()
                )));
            }
        }
        let mut silent = InputStatus::silent(status.memory.clone());
        silent.filter = status.filter.clone();
        silent.time_range = status.time_range.clone();
        let feed = Feed::open(inputs, lateness_ns, Arc::new(silent))?;
        let mut packets = 0;
        let mut first_position = None;
        let mut time = PacedTime::default();
        while feed.read(usize::MAX)? != Progress::Ended {
            while let Some(batch) = feed.pop(usize::MAX) {
                let mut positions = batch.positions();
                packets += positions.len() as u64;
                if first_position.is_none() {
                    first_position = positions
                        .iter()
                        .copied()
                        .find(|&position| position != START);
                }
                while !positions.is_empty() {
                    positions = &positions[time.advance(positions)..];
                }
            }
        }
        let span_ns = match (first_position, time.last_position) {
            (Some(first), Some(last)) => last.saturating_sub(first),
            _ => 0,
        };
        Ok(Self {
            packets,
            span_ns,
            paced_span_ns: time.elapsed_ns,
        })
    }

    /// A loop in which each pass starts one mean gap after the last one ends.
    pub fn looping(self) -> Looping {
        Looping {
            shift_ns: self.span_ns.saturating_add(self.mean_gap_ns()),
        }
    }

    /// The mean packets in a nanosecond of paced time, or `None` if the trace takes no time.
    pub(super) fn packets_per_ns(self) -> Option<f64> {
        let pass_ns = self.paced_span_ns + self.mean_gap_ns().min(MAX_GAP_NS);
        (self.paced_span_ns > 0).then(|| self.packets as f64 / pass_ns as f64)
    }

    fn mean_gap_ns(self) -> i64 {
        let gaps = (self.packets as i64 - 1).max(1);
        (self.span_ns / gaps).max(1)
    }
}
