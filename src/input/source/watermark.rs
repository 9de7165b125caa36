//! Puts one input's chunks on the time line: offsets and shifts, positions, and which packets are late.
//!
//! A packet's position is the least time among it and the next 15, and never falls. So one stray time far in the
//! future can't make the packets after it late.

use std::collections::VecDeque;
use std::sync::Arc;

use super::InputStatus;
use super::chunk::{Body, Chunk, Fault, FaultKind, UNTIMED};
use super::slice::{PacketSlice, Shared};
use crate::column::is_rising;
use crate::column::time::{SECOND_NS, START};
use crate::error::{Error, Result};

pub const LOOKAHEAD: usize = 15;

/// In a text trace whose first time is at least this and whose second is not, later times are offsets.
const ABSOLUTE_NS: i64 = 100_000_000 * SECOND_NS;

pub struct WatermarkAssigner {
    name: String,
    status: Arc<InputStatus>,
    lookahead: usize,
    lateness_ns: i64,
    shift_ns: i64,
    /// The first time of a text trace, and then what its later times are offsets from.
    first_time: Option<i64>,
    base_ns: Option<i64>,
    /// Chunks that wait for the packets after them: their times, body and first row in it.
    waiting: VecDeque<(Vec<i64>, Arc<Shared>, usize)>,
    pub ready: VecDeque<PacketSlice>,
    pub position: i64,
    pub has_ended: bool,
    faults: VecDeque<Fault>,
    rows_in: u64,
    rows_out: u64,
    lines: u64,
}

impl WatermarkAssigner {
    pub fn new(
        name: String,
        status: Arc<InputStatus>,
        lookahead: usize,
        lateness_ns: i64,
        shift_ns: i64,
    ) -> Self {
        let (first_time, base_ns, waiting, ready, has_ended, faults, rows_in, rows_out, lines) =
            Default::default();
        Self {
            name,
            status,
            lookahead,
            lateness_ns,
            shift_ns,
            first_time,
            base_ns,
            waiting,
            ready,
            position: START,
            has_ended,
            faults,
            rows_in,
            rows_out,
            lines,
        }
    }

    pub fn accept(
        &mut self,
        Chunk {
            mut times,
            body,
            faults,
            lines,
        }: Chunk,
    ) -> Result<()> {
        let placed = |fault: Fault| Fault {
            row: fault.row + self.rows_in,
            line: fault.line.map(|line| line + self.lines),
            ..fault
        };
        self.faults.extend(faults.into_iter().map(placed));
        self.lines += lines;
        self.rows_in += times.len() as u64;
        self.adjust(&mut times, matches!(body, Body::Lines(_)))?;
        let body = Shared::new(body, times.len(), self.status.clone());
        self.waiting
            .extend((!times.is_empty()).then_some((times, body, 0)));
        self.settle(false);
        Ok(())
    }

    pub fn end(&mut self) {
        self.has_ended = true;
        self.settle(false);
    }

    fn adjust(&mut self, times: &mut [i64], is_text: bool) -> Result<()> {
        let has_first = usize::from(self.first_time.is_none() && !times.is_empty());
        self.first_time = self.first_time.or(times.first().copied());
        if let (None, Some(first), Some(&second)) =
            (self.base_ns, self.first_time, times.get(has_first))
        {
            let are_offsets =
                is_text && (ABSOLUTE_NS..UNTIMED).contains(&first) && second < ABSOLUTE_NS;
            self.base_ns = Some(if are_offsets {
                first - first % SECOND_NS
            } else {
                0
            });
        }
        let add = |times: &mut [i64], ns: i64| {
            let timed = times.iter_mut().filter(|time| **time != UNTIMED);
            timed.fold(true, |fits, time| {
                *time = time.saturating_add(ns);
                fits & (*time != UNTIMED)
            })
        };
        if let Some(base_ns @ 1..) = self.base_ns {
            add(&mut times[has_first..], base_ns);
        }
        if self.shift_ns != 0 && !add(times, self.shift_ns) {
            return Err(Error::failure(
                "looping has run out of 64-bit time, which ends in 2262; use --count or --duration to stop sooner",
            ));
        }
        Ok(())
    }

    /// Gives positions to the chunks that have enough packets after them. When `eager`, as for a pipe that has gone
    /// quiet, a chunk is cut so that only its last packets wait.
    pub fn settle(&mut self, eager: bool) {
        while let Some((mut times, body, first_row)) = self.waiting.pop_front() {
            let mut ahead = Vec::from_iter(
                self.waiting
                    .iter()
                    .flat_map(|(times, ..)| times)
                    .copied()
                    .take(self.lookahead),
            );
            let lacking = if self.has_ended {
                0
            } else {
                self.lookahead - ahead.len()
            };
            if lacking > 0 && (!eager || lacking >= times.len()) {
                self.waiting.push_front((times, body, first_row));
                break;
            } else if lacking > 0 {
                let rest = times.split_off(times.len() - lacking);
                ahead.splice(..0, rest.iter().copied());
                self.waiting
                    .push_front((rest, body.clone(), first_row + times.len()));
            }
            let last = times[times.len() - 1];
            let is_plain = times[0] >= self.position
                && last != UNTIMED
                && ahead.iter().all(|&time| time >= last)
                && is_rising(&times);
            let positions = (!is_plain).then(|| self.positions(&times, &ahead));
            self.position = positions
                .as_ref()
                .map_or(last, |positions| positions[positions.len() - 1]);
            self.ready.push_back(PacketSlice::new(
                times,
                positions,
                body,
                first_row,
                self.lateness_ns,
            ));
        }
        self.tell(0);
    }

    fn positions(&self, times: &[i64], ahead: &[i64]) -> Vec<i64> {
        // Each round doubles how far a least time reaches.
        let mut least = [times, ahead].concat();
        for reach in [1, 2, 4, 8]
            .into_iter()
            .take_while(|&reach| reach <= self.lookahead)
        {
            (reach..least.len())
                .for_each(|at| least[at - reach] = least[at - reach].min(least[at]));
        }
        least.truncate(times.len());
        least.iter_mut().fold(self.position, |position, least| {
            *least = if *least == UNTIMED {
                position
            } else {
                position.max(*least)
            };
            *least
        });
        least
    }

    /// Hears that `rows` more packets were read, and tells of the faults that come before the next one.
    pub fn tell(&mut self, rows: usize) {
        self.rows_out += rows as u64;
        while let Some(Fault {
            line,
            message,
            kind,
            ..
        }) = self.faults.pop_front_if(|fault| fault.row <= self.rows_out)
        {
            let mut counts = self.status.counts();
            counts.damaged |= kind != FaultKind::Notice;
            if let FaultKind::BadLines(lines) = kind {
                counts.bad_lines += lines;
                counts.malformed += lines;
            }
            let is_shown = line.is_none() || counts.bad_lines <= 10;
            drop(counts);
            if is_shown {
                self.status.notice(format!(
                    "{}{}: {message}",
                    self.name,
                    line.map_or(String::new(), |line| format!(", line {line}"))
                ));
            }
        }
    }
}
