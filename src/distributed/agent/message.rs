//! What the parties of a run say to each other. Nothing in it can name a path or an interface to read.
//!
//! A query is known by its place in the run. Its parcels are numbered from 0 at each tap, and its epoch rises each
//! time its fragment is placed.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::directory::Node;
use crate::column::Table;
use crate::control::qos::{Period, QueryReport};
use crate::control::tune::{Learning, TunerName};
use crate::engine::{Config, Mode};
use crate::input::source::{Counts, Pace};
use crate::query::sql::Script;

#[derive(Serialize, Deserialize)]
pub enum Message {
    Order(Order),
    News(News),
    /// From a host to a tap: it has taken the parcels before `next`.
    Want {
        query: usize,
        epoch: u32,
        next: u64,
    },
    Parcel {
        query: usize,
        epoch: u32,
        bytes: Vec<u8>,
    },
}

/// From the lead to a member.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Join(Box<Terms>),
    /// Run a query's fragment. The rows up to the watermark `given_to` are written already.
    Host {
        query: usize,
        epoch: u32,
        checkpoint: Option<Checkpoint>,
        given_to: i64,
    },
    Unhost {
        query: usize,
    },
    /// The parcels before this one will not be wanted again.
    Release {
        query: usize,
        before: u64,
    },
    Lost {
        tap: usize,
    },
    SetTarget(Duration),
    Stop,
    Report,
}

/// From a member to the lead.
#[derive(Serialize, Deserialize)]
pub enum News {
    Joined,
    Fragment {
        query: usize,
        epoch: u32,
        step: Step,
    },
    Status(Box<Status>),
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub enum Step {
    Rows(Table),
    /// The rows so far are all that this watermark lets go. These windows among them were wholly lost.
    Reached {
        watermark: i64,
        missed: Vec<Range<i64>>,
    },
    Checkpoint(Checkpoint),
    /// From this time on, a tap's packets are missing.
    Misses {
        tap: usize,
        from: i64,
    },
    Done,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    /// For each tap, the first parcel that the state lacks.
    pub next: Vec<u64>,
    pub state: Vec<u8>,
}

/// A run's queries and settings. Each process plans the SQL for itself, so a plan is checked as any query is.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub scripts: Vec<Script>,
    pub taps: Vec<Node>,
    /// The fewest bytes of parcels between two checkpoints.
    pub checkpoint_bytes: u64,
    pace: Option<Pace>,
    lateness: Option<Duration>,
    state_ttl: Option<Duration>,
    held: [Option<u64>; 3],
    start: [Option<u64>; 3],
    tuner: TunerName,
    learning: Learning,
    target: Duration,
    period: Option<Duration>,
    seed: u64,
}

impl Terms {
    pub fn new(
        scripts: Vec<Script>,
        taps: Vec<Node>,
        checkpoint_bytes: u64,
        config: &Config,
    ) -> Self {
        let &Config {
            state_ttl,
            held,
            start,
            tuner,
            learning,
            target,
            period,
            seed,
            ..
        } = config;
        let pace = if let Mode::Paced(pace) = &config.mode {
            Some(pace.clone())
        } else {
            None
        };
        let lateness = Some(Duration::from_nanos(config.lateness_ns() as u64));
        Self {
            scripts,
            taps,
            checkpoint_bytes,
            pace,
            lateness,
            state_ttl,
            held,
            start,
            tuner,
            learning,
            target,
            period,
            seed,
        }
    }

    /// The inputs and the ceiling on memory stay the agent's `own`.
    pub fn config(&self, own: &Config) -> Config {
        let &Self {
            lateness,
            state_ttl,
            held,
            start,
            tuner,
            learning,
            target,
            period,
            seed,
            ..
        } = self;
        let mode = self
            .pace
            .clone()
            .filter(|_| own.mode != Mode::Live)
            .map_or(own.mode.clone(), Mode::Paced);
        Config {
            mode,
            lateness,
            state_ttl,
            held,
            start,
            tuner,
            learning,
            target,
            period,
            seed,
            ..own.clone()
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Status {
    /// What the member has sent to other processes.
    pub network_bytes: u64,
    pub tap: Option<TapStatus>,
}

/// Totals, but for the periods and their response times, which are those since the last status.
#[derive(Default, Serialize, Deserialize)]
pub struct TapStatus {
    pub counts: Counts,
    pub notices: Vec<String>,
    pub queries: Vec<QueryReport>,
    pub parcel_bytes: Vec<u64>,
    pub periods: Vec<Period>,
    /// Nanoseconds, and how many packets took that long.
    pub latencies: Vec<(u64, u64)>,
    pub progress: Option<f64>,
    pub is_over: bool,
}
