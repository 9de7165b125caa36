//! What a run is to do, and the checks and defaults that go with it.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytesize::ByteSize;

use crate::error::{Error, Result};
use crate::memory::{Account, Pool, default_ceiling};
use crate::query::exec::{LossLog, OrderedStage, ParallelStage};
use crate::query::plan::Plan;

use crate::control::qos::{Bounds, Knob, Settings};
use crate::input::source::{Feed, Input, InputStatus, Live, Pace};

use crate::control::tune::{Learning, TunerName};

const MAX_INPUTS: usize = 256;
const MAX_WORKERS: u64 = 256;

/// What a buffered packet takes at the least, with its decoded columns.
const PACKET_BYTES: u64 = 128;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    TopSpeed,
    Paced(Pace),
    Live,
}

#[derive(Clone)]
pub struct Config {
    pub inputs: Vec<Input>,
    pub mode: Mode,
    pub looping: bool,
    pub count: Option<u64>,
    pub duration: Option<Duration>,
    pub lateness: Option<Duration>,
    pub state_ttl: Option<Duration>,
    /// For quantum, buffer and workers: the value that is held, and where the tuner starts.
    pub held: [Option<u64>; 3],
    pub start: [Option<u64>; 3],
    pub tuner: TunerName,
    pub learning: Learning,
    pub target: Duration,
    pub period: Option<Duration>,
    pub seed: u64,
    pub max_memory: Option<u64>,
    /// How many wholly lost windows get a warning of their own. All are counted.
    pub max_named_windows: u64,
    /// Makes this a tap's run, whose rows are parcels.
    pub outlet: Option<Arc<dyn Outlet>>,
}

/// What a tap changes in a run: its queries stop short of rows, and write parcels for another machine.
pub trait Outlet: Send + Sync {
    /// The part of a plan that runs here, and the log of its losses.
    fn stages(&self, plan: &Plan, memory: &Account) -> (ParallelStage, OrderedStage, LossLog);

    /// Whether as many parcels are unread as may be. That holds back a file, and costs other input its packets.
    fn is_full(&self) -> bool;
}

impl Default for Config {
    fn default() -> Self {
        Self {
            inputs: Vec::new(),
            mode: Mode::TopSpeed,
            looping: false,
            count: None,
            duration: None,
            lateness: None,
            state_ttl: None,
            held: [None; 3],
            start: [None; 3],
            tuner: TunerName::default(),
            learning: Learning::default(),
            target: Duration::from_millis(50),
            period: None,
            seed: 1,
            max_memory: None,
            max_named_windows: 10,
            outlet: None,
        }
    }
}

pub fn cores() -> u64 {
    static CORES: LazyLock<u64> = LazyLock::new(|| {
        std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64)
    });
    CORES.min(MAX_WORKERS)
}

pub fn nanos(span: Duration) -> u64 {
    span.as_nanos().min(1 << 62) as u64
}

impl Config {
    /// Refuses what makes no sense, and settles the ceiling on memory.
    pub fn checked(mut self) -> Result<Self> {
        let max_memory = *self.max_memory.get_or_insert_with(default_ceiling);
        let ranges = [
            Bounds::QUANTUM_NS,
            1..=max_memory / PACKET_BYTES,
            1..=MAX_WORKERS,
        ];
        let allowed = [
            "from 10us to 10s".into(),
            format!(
                "from 1 to {} packets within {} of memory (--max-memory)",
                ranges[1].end(),
                ByteSize(max_memory)
            ),
            format!("from 1 to {MAX_WORKERS}"),
        ];
        let fault = |is_wrong: bool, message: &str| {
            if is_wrong {
                Err(Error::usage(message))
            } else {
                Ok(())
            }
        };
        fault(max_memory < 1 << 20, "--max-memory must be at least 1MiB")?;
        for (at, name) in Knob::ALL.map(Knob::name).into_iter().enumerate().take(3) {
            let (held, start) = (self.held[at], self.start[at]);
            fault(
                held.or(start)
                    .is_some_and(|value| !ranges[at].contains(&value)),
                &format!("{name} must be {}", allowed[at]),
            )?;
            fault(
                held.zip(start).is_some_and(|(held, start)| held != start),
                &format!("--{name} holds the setting that --start would tune; give only one"),
            )?;
        }
        fault(
            self.inputs.len() > MAX_INPUTS,
            &format!(
                "there are more than the limit of {MAX_INPUTS} inputs; join some with mergecap"
            ),
        )?;
        fault(
            self.target.is_zero(),
            "the target latency must be above zero",
        )?;
        fault(
            self.period
                .is_some_and(|period| period < Duration::from_millis(1)),
            "--period must be at least 1ms",
        )?;
        fault(
            self.looping && self.mode == Mode::Live,
            "live input can't loop",
        )?;
        Ok(self)
    }

    pub fn lateness_ns(&self) -> i64 {
        nanos(
            self.lateness
                .unwrap_or(Duration::from_millis(if self.mode == Mode::Live {
                    100
                } else {
                    10_000
                })),
        ) as i64
    }

    /// Opens the inputs and closes them again, to show at once what would fail in every run.
    pub fn try_inputs(&self) -> Result<()> {
        match self.inputs.iter().find(|input| matches!(input, Input::Path(path) if path.as_os_str() == "-" || (path.exists() && input.size().is_none()))) {
            _ if self.mode == Mode::Live => Live::open(&self.inputs, 0, 0, Arc::new(InputStatus::new(Pool::new(self.memory_bytes())))).map(drop),
            Some(input) => Err(Error::usage(format!("{} is not a file, so it can't be read afresh for each run", input.name()))),
            None => Feed::open(&self.inputs, 0, Arc::new(InputStatus::new(Pool::new(self.memory_bytes())))).map(drop),
        }
    }

    pub fn is_outlet_full(&self) -> bool {
        self.outlet.as_ref().is_some_and(|outlet| outlet.is_full())
    }

    pub fn ttl_ns(&self) -> Option<i64> {
        self.state_ttl.map(|ttl| nanos(ttl) as i64)
    }

    pub fn memory_bytes(&self) -> u64 {
        self.max_memory.unwrap_or(u64::MAX)
    }

    pub fn range(&self, priorities: &[i64]) -> Bounds {
        let max_workers = (2 * cores())
            .max(self.start[Knob::Workers as usize].unwrap_or(0))
            .min(MAX_WORKERS);
        let mut range = Bounds::new(self.memory_bytes() / PACKET_BYTES, max_workers, priorities);
        Knob::ALL
            .into_iter()
            .zip(self.held)
            .for_each(|(knob, held)| held.into_iter().for_each(|value| range.hold(knob, value)));
        range
    }

    pub fn first_settings(&self, priorities: &[i64]) -> Settings {
        let given = |knob: Knob, usual| self.start[knob as usize].unwrap_or(usual);
        let settings = [
            given(Knob::Quantum, 1_000_000),
            given(Knob::Buffer, 1 << 17),
            given(Knob::Workers, cores()),
            u64::MAX,
        ];
        self.range(priorities)
            .clamp(Settings::from_fn(|knob| settings[knob as usize]))
    }
}
