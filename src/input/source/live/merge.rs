//! What the threads of a live run's inputs share: each input's position, and the watermark that they give together.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::clock::{InputClock, Step};
use super::time_of_day::time_of_day_ns;
use crate::column::time::START;
use crate::error::Result;
use crate::input::source::batch::Batch;
use crate::input::source::chunk::Chunk;
use crate::input::source::status::InputStatus;
use crate::input::source::watermark::{WatermarkAssigner, WatermarkSettings};

/// A recording that is piped in at speed steps forward at each of its gaps, so such steps are told at most this often.
const STEP_FORWARD_WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// How a live run reads its inputs.
#[derive(Clone, Copy)]
pub struct LiveSettings {
    /// How many sockets each interface is read through.
    pub fanout: usize,
    pub lateness_ns: i64,
    /// How long a packet may take to come through a pipe. A silent pipe's position stays this far behind the clock.
    pub pipe_transit_ns: i64,
    /// The inputs end when this many packets have been delivered.
    pub max_packets: u64,
    /// Whether the watermark may start again after the clock has stepped back.
    pub can_restart_time: bool,
}

/// What a step of the clock means for the queries.
pub enum TimeChange {
    /// It has stepped forward over this span, at or before the end of the batch.
    Skipped(Range<i64>),
    /// It has stepped back, so the watermark starts again after the batch.
    Restarted,
}

pub struct LiveMerge {
    settings: LiveSettings,
    status: Arc<InputStatus>,
    /// One for each pipe or socket.
    inputs: Vec<MergedInput>,
    /// For each of the user's inputs, how many packets have come.
    frame_counts: Vec<i64>,
    /// How many packets have been delivered, which is the number of the next.
    delivered_packets: u64,
    /// The watermark of the last delivery. It falls only when time starts again.
    watermark: i64,
    /// The zero of the inputs' clocks.
    started: Instant,
    step_forward_told_at: Option<Instant>,
}

struct MergedInput {
    name: String,
    /// Which of the user's inputs it reads. Those number their packets through all of their sockets.
    origin: usize,
    assigner: WatermarkAssigner,
    clock: InputClock,
}

impl LiveMerge {
    pub fn new(settings: LiveSettings, status: Arc<InputStatus>) -> Self {
        Self {
            settings,
            status,
            inputs: Vec::new(),
            frame_counts: Vec::new(),
            delivered_packets: 0,
            watermark: START,
            started: Instant::now(),
            step_forward_told_at: None,
        }
    }

    /// Adds one of the user's inputs, which has so many pipes or sockets.
    pub fn add_input(&mut self, name: &str, readers: usize) {
        let settings = WatermarkSettings {
            lookahead_packets: 0,
            lateness_ns: self.settings.lateness_ns,
            shift_ns: 0,
        };
        for _ in 0..readers {
            self.inputs.push(MergedInput {
                name: name.into(),
                origin: self.frame_counts.len(),
                assigner: WatermarkAssigner::new(name.into(), self.status.clone(), settings),
                clock: self.new_clock(),
            });
        }
        self.frame_counts.push(0);
    }

    fn new_clock(&self) -> InputClock {
        let now_ns = self.elapsed_ns(Instant::now());
        InputClock::new(self.settings.lateness_ns, time_of_day_ns(), now_ns)
    }

    fn elapsed_ns(&self, moment: Instant) -> i64 {
        moment.duration_since(self.started).as_nanos() as i64
    }

    pub fn position(&self, input: usize) -> i64 {
        self.inputs[input].clock.position()
    }

    pub fn has_delivered_all(&self) -> bool {
        self.delivered_packets == self.settings.max_packets
    }

    pub fn accept(&mut self, input: usize, chunk: Chunk) -> Result<()> {
        let now_ns = self.elapsed_ns(Instant::now());
        let MergedInput {
            origin,
            assigner,
            clock,
            ..
        } = &mut self.inputs[input];
        let earlier_packets = self.frame_counts[*origin];
        self.frame_counts[*origin] += chunk.times.len() as i64;
        assigner.accept_live(chunk, earlier_packets, |time_ns| {
            clock.observe(time_ns, now_ns)
        })
    }

    /// Hears that an input has come as far as this time, with no packet to show for it.
    pub fn observe_time(&mut self, input: usize, time_ns: i64) {
        let now_ns = self.elapsed_ns(Instant::now());
        self.inputs[input].clock.observe(time_ns, now_ns);
    }

    /// Hears that a pipe had nothing to read at this moment. Its times may not be the time of day, so the clock only
    /// measures how long it has been silent. One that has given no time yet follows the other inputs.
    pub fn observe_silent_pipe(&mut self, input: usize, moment: Instant) {
        let now_ns = self.elapsed_ns(moment);
        let positions = self.inputs.iter().map(|other| other.clock.position());
        let highest_position = positions.max().unwrap_or(START);
        let clock = &mut self.inputs[input].clock;
        clock.observe_silence(now_ns, self.settings.pipe_transit_ns);
        if !clock.has_followed() {
            clock.advance_to(highest_position.saturating_sub(self.settings.pipe_transit_ns));
        }
    }

    /// The rest of that packet is still to come, so the clock closes no window.
    pub fn tell_of_incomplete_pipe(&self, input: usize) {
        self.status.notice(format!(
            "{} has stopped in the middle of a packet, and windows wait for the rest; \
             if its writer holds output back, as tcpdump does without -U, turn that off",
            self.inputs[input].name
        ));
    }

    pub fn end(&mut self, input: usize) {
        self.inputs[input].assigner.end();
    }

    /// The packets that one input has ready, with the watermark of all inputs.
    pub fn take_batch(&mut self, input: usize) -> Batch {
        let lateness_ns = self.settings.lateness_ns;
        let remaining_packets = self.settings.max_packets - self.delivered_packets;
        let assigner = &mut self.inputs[input].assigner;
        let slice = assigner.take(remaining_packets.try_into().unwrap_or(usize::MAX));
        let mut batch = Batch::new(
            Vec::from_iter(slice),
            self.delivered_packets as i64,
            lateness_ns,
        );
        self.delivered_packets += batch.len() as u64;

        let open_inputs = self
            .inputs
            .iter()
            .filter(|input| !input.assigner.has_ended());
        if let Some(lowest_position) = open_inputs.map(|input| input.clock.position()).min() {
            self.watermark = self
                .watermark
                .max(lowest_position.saturating_sub(lateness_ns));
        }
        batch.watermark = self.watermark;
        batch
    }

    /// Tells of a step of an input's clock, if there has been one. A step back starts time again for every input.
    pub fn handle_step(&mut self, input: usize) -> Option<TimeChange> {
        let MergedInput { name, clock, .. } = &mut self.inputs[input];
        let Step { from_ns, to_ns } = clock.take_step()?;
        let step_ns = from_ns.abs_diff(to_ns);
        if to_ns > from_ns {
            let is_recent = |told_at: Instant| told_at.elapsed() < STEP_FORWARD_WARNING_INTERVAL;
            if !self.step_forward_told_at.is_some_and(is_recent) {
                self.step_forward_told_at = Some(Instant::now());
                tracing::warn!(
                    "{name}: the clock has stepped forward by {}, and windows go on from there",
                    in_seconds(step_ns)
                );
            }
            return Some(TimeChange::Skipped(from_ns..to_ns));
        }
        if !self.settings.can_restart_time {
            self.status.notice(format!(
                "{name}: the clock has stepped back, so packets are late until it catches up; \
                 start the run again"
            ));
            return None;
        }
        tracing::warn!(
            "{name}: the clock has stepped back by {}, so the open windows are closed, \
             and windows start again from there",
            in_seconds(step_ns)
        );
        self.watermark = START;
        for input in 0..self.inputs.len() {
            self.inputs[input].clock = self.new_clock();
        }
        // With no time of its own, it would follow the other inputs again.
        self.observe_time(input, to_ns);
        Some(TimeChange::Restarted)
    }
}

/// A span, to the nearest second.
fn in_seconds(span_ns: u64) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_secs((span_ns as f64 / 1e9).round() as u64))
}
