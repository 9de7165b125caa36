//! Merges recorded inputs by position. Any number of threads may read at once: each takes the next chunk of the
//! input that is furthest behind, and parses it with no lock held.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::chunk::Chunk;
use super::reader::{Reader, Step};
use super::watermark::{LOOKAHEAD, WatermarkAssigner};
use super::{Batch, Input, InputStatus};
use crate::column::time::START;
use crate::error::Result;

pub struct Feed {
    inputs: Vec<Input>,
    /// Each reader, and the number of its next chunk.
    readers: Vec<Mutex<(Reader, u64)>>,
    status: Arc<InputStatus>,
    lateness_ns: i64,
    state: Mutex<State>,
}

/// How far each pass over the inputs is shifted from the one before.
#[derive(Clone, Copy)]
pub struct Looping {
    pub shift_ns: i64,
}

struct State {
    lanes: Vec<Lane>,
    next_number: i64,
    max_packets: u64,
    looping: Option<Looping>,
    shift_ns: i64,
    is_stopping: bool,
}

struct Lane {
    track: WatermarkAssigner,
    /// Chunks that were parsed before an earlier one; `None` marks the end.
    early: BTreeMap<u64, Option<Chunk>>,
    next_chunk: u64,
    being_read: usize,
    is_exhausted: bool,
    /// The first and last positions that were given out.
    span: Option<(i64, i64)>,
}

#[derive(PartialEq)]
pub enum Progress {
    /// Try [`Feed::pop`] again.
    Read,
    /// Other threads hold the chunks that are needed next.
    Busy,
    Ended,
}

impl Feed {
    pub fn open(inputs: &[Input], lateness_ns: i64, status: Arc<InputStatus>) -> Result<Self> {
        let readers = inputs
            .iter()
            .map(|input| Ok(Mutex::new((Reader::open(input)?, 0))))
            .collect::<Result<_>>()?;
        let state = State {
            lanes: Vec::new(),
            next_number: 0,
            max_packets: u64::MAX,
            looping: None,
            shift_ns: 0,
            is_stopping: false,
        };
        let feed = Self {
            inputs: inputs.to_vec(),
            readers,
            status,
            lateness_ns,
            state: state.into(),
        };
        feed.state.lock().lanes = feed.lanes(0);
        Ok(feed)
    }

    pub fn limit(&mut self, max_packets: u64, looping: Option<Looping>) {
        let state = self.state.get_mut();
        (state.max_packets, state.looping) = (max_packets, looping);
    }

    /// Ends the input. What a pipe has given can't be had again, so that is still passed on.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.is_stopping = true;
        if self.inputs.iter().all(|input| input.size().is_some()) {
            state.max_packets = state.next_number as u64;
        }
    }

    fn lanes(&self, shift_ns: i64) -> Vec<Lane> {
        let lane = |input: &Input| {
            let track = WatermarkAssigner::new(
                input.name(),
                self.status.clone(),
                LOOKAHEAD,
                self.lateness_ns,
                shift_ns,
            );
            Lane {
                track,
                early: BTreeMap::new(),
                next_chunk: 0,
                being_read: 0,
                is_exhausted: false,
                span: None,
            }
        };
        self.inputs.iter().map(lane).collect()
    }

    /// How much of the files has been read, if they all are files and are read once.
    pub fn share_read(&self) -> Option<f64> {
        let size: u64 = self
            .inputs
            .iter()
            .map(Input::size)
            .sum::<Option<_>>()
            .filter(|_| self.state.lock().looping.is_none())?;
        Some(
            self.readers
                .iter()
                .map(|reader| reader.lock().0.bytes.position())
                .sum::<u64>() as f64
                / size.max(1) as f64,
        )
    }

    /// Reads one chunk, unless `max_ahead` of every input's are in hand already.
    pub fn read(&self, max_ahead: usize) -> Result<Progress> {
        let mut state = self.state.lock();
        if state.next_number as u64 == state.max_packets {
            return Ok(Progress::Ended);
        }
        let open = state
            .lanes
            .iter()
            .enumerate()
            .filter(|(_, lane)| !lane.is_exhausted);
        let at = match open
            .map(|(at, lane)| {
                (
                    lane.track.ready.len() + lane.early.len() + lane.being_read,
                    at,
                )
            })
            .min()
        {
            Some((ahead, at)) if ahead < max_ahead => at,
            None if state.lanes.iter().all(|lane| lane.being_read == 0) => {
                return self.end_pass(&mut state);
            }
            _ => return Ok(Progress::Busy),
        };
        state.lanes[at].being_read += 1;
        let is_stopping = state.is_stopping;
        drop(state);

        let mut reader = self.readers[at].lock();
        let (step, number) = (
            if is_stopping {
                Step::End
            } else {
                reader.0.next()?
            },
            reader.1,
        );
        reader.1 += u64::from(matches!(step, Step::Chunk(_)));
        drop(reader);
        let chunk = match step {
            Step::Chunk(raw) => Some(Some(raw.parse())),
            Step::End => Some(None),
            Step::Wait { .. } => None,
        };

        let lane = &mut self.state.lock().lanes[at];
        lane.being_read -= 1;
        lane.track.settle(chunk.is_none());
        lane.is_exhausted |= matches!(chunk, Some(None));
        lane.early.extend(chunk.map(|chunk| (number, chunk)));
        while let Some(chunk) = lane.early.remove(&lane.next_chunk) {
            lane.next_chunk += u64::from(chunk.is_some());
            match chunk {
                Some(chunk) => lane.track.accept(chunk)?,
                None => lane.track.end(),
            }
        }
        Ok(Progress::Read)
    }

    fn end_pass(&self, state: &mut State) -> Result<Progress> {
        if state.lanes.iter().any(|lane| !lane.track.ready.is_empty()) {
            return Ok(Progress::Read);
        }
        let spans = Vec::from_iter(
            state
                .lanes
                .iter()
                .zip(&self.inputs)
                .filter_map(|(lane, input)| Some((lane.span?, input))),
        );
        let (earliest, latest) = (
            spans.iter().min_by_key(|((_, last), _)| last),
            spans.iter().max_by_key(|((first, _), _)| first),
        );
        if let Some((((_, end), one), ((start, _), other))) = earliest.zip(latest)
            && end < start
        {
            self.status.notice(format!(
                "{} ends before {} starts; if they should overlap, their times have different origins",
                one.name(),
                other.name()
            ));
        }
        let Some(Looping { shift_ns }) = state.looping.filter(|_| state.next_number > 0) else {
            return Ok(Progress::Ended);
        };
        state.shift_ns = state.shift_ns.saturating_add(shift_ns);
        state.lanes = self.lanes(state.shift_ns);
        for (reader, input) in self.readers.iter().zip(&self.inputs) {
            *reader.lock() = (Reader::open(input)?, 0);
        }
        Ok(Progress::Read)
    }

    /// The next packets, up to `most`, that no packet still to be read can come before.
    pub fn pop(&self, most: usize) -> Option<Batch> {
        let state = &mut *self.state.lock();
        let most = (most as u64).min(state.max_packets - state.next_number as u64) as usize;
        if most == 0
            || state
                .lanes
                .iter()
                .any(|lane| lane.track.ready.is_empty() && !lane.track.has_ended)
        {
            return None;
        }
        let fronts = || {
            state
                .lanes
                .iter()
                .enumerate()
                .filter_map(|(at, lane)| Some((at, lane.track.ready.front()?)))
        };
        let bound = fronts()
            .map(|(at, part)| (part.positions.words()[part.len().min(most) - 1], at))
            .min()?;
        let within = |at: usize, positions: &[i64]| {
            positions
                .partition_point(|&position| (position, at) <= bound)
                .min(most)
        };
        let shares = Vec::from_iter(
            fronts()
                .map(|(at, part)| (at, within(at, part.positions.words())))
                .filter(|&(_, rows)| rows > 0),
        );
        let parts = shares
            .iter()
            .map(|&(at, rows)| state.lanes[at].track.ready[0].slice(0..rows));
        let batch = Batch::new(parts.collect(), state.next_number, self.lateness_ns);
        for (part, &(at, _)) in shares.iter().enumerate() {
            state.lanes[at].give(batch.share(part, most));
        }
        let batch = if batch.len() > most {
            batch.slice(0..most)
        } else {
            batch
        };
        state.next_number += batch.len() as i64;
        Some(batch)
    }
}

impl Lane {
    /// Drops the first `rows` packets, which a batch now holds.
    fn give(&mut self, rows: usize) {
        let part = self.track.ready.pop_front().expect("the rows came from it");
        let positions = &part.positions.words()[..rows];
        if let [first, .., last] | [first @ last] =
            positions[positions.partition_point(|&position| position == START)..]
        {
            self.span = Some((self.span.map_or(first, |(first, _)| first), last));
        }
        if rows < part.len() {
            self.track.ready.push_front(part.slice(rows..part.len()));
        }
        self.track.tell(rows);
    }
}
