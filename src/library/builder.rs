//! What an engine is to do, before it starts.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Engine, Row};
use crate::column::Table;
use crate::engine::{Config, Mode, Run};
use crate::error::Error;
use crate::input::source::{Input, Pace, Pusher};
use crate::output::sink::Sinks;
use crate::query::sql::{Script, compile_all};
use crate::streams;

/// The queries, the input and the settings of an [`Engine`]. Nothing is checked or read until [`start`](Self::start).
///
/// By default the engine runs at top speed: a full buffer holds the input back, and nothing is lost. After
/// [`packets_per_second`](Self::packets_per_second) or [`live`](Self::live) the input waits for no one, and the tuner
/// sheds packets, and counts them, to hold the target latency.
#[must_use]
pub struct Builder {
    config: Config,
    scripts: Vec<Script>,
    pushed_link: Option<u16>,
    on_row: Box<dyn FnMut(Row<'_>) + Send>,
}

impl Builder {
    pub(super) fn new() -> Self {
        Self {
            config: Config::default(),
            scripts: Vec::new(),
            pushed_link: None,
            on_row: Box::new(|_| {}),
        }
    }

    /// Adds the queries in `sql`. A bare SELECT is called `name`; `CREATE VIEW other AS SELECT …` names itself.
    pub fn sql(mut self, name: &str, sql: &str) -> Self {
        self.scripts.push(Script {
            name: name.into(),
            origin: name.into(),
            text: sql.into(),
        });
        self
    }

    /// Adds a pcap, pcapng or text trace, compressed or not. Several merge by time.
    pub fn read(mut self, path: impl Into<PathBuf>) -> Self {
        self.config.inputs.push(Input::Path(path.into()));
        self
    }

    /// Takes frames from [`Engine::push`], in place of files. `link_type` is their pcap link type: 1 for Ethernet, and
    /// 101 for bare IP packets.
    pub fn pushed_frames(mut self, link_type: u16) -> Self {
        self.pushed_link = Some(link_type);
        self
    }

    /// Replays the files at this mean rate, keeping their bursts. It replaces [`live`](Self::live).
    pub fn packets_per_second(mut self, rate: f64) -> Self {
        self.config.mode = Mode::Paced(Pace::Rates(vec![(rate, Duration::from_secs(1))]));
        self
    }

    /// Treats the input as live: while it is quiet, the clock closes windows. It replaces
    /// [`packets_per_second`](Self::packets_per_second).
    pub fn live(mut self) -> Self {
        self.config.mode = Mode::Live;
        self
    }

    /// The p99 response time to stay under, when paced or live. The default is 50 ms.
    pub fn target_latency(mut self, target: Duration) -> Self {
        self.config.target = target;
        self
    }

    /// How far out of order packets may be, and so how long a window waits. The default is 10 s, or 100 ms when live.
    pub fn lateness(mut self, lateness: Duration) -> Self {
        self.config.lateness = Some(lateness);
        self
    }

    /// The ceiling on buffers and query state. The default is half of the machine's memory.
    pub fn max_memory(mut self, bytes: u64) -> Self {
        self.config.max_memory = Some(bytes);
        self
    }

    /// Receives each row as its window closes: on the engine's threads, one call at a time, and in order for each
    /// query. A slow receiver holds the queries up, and one that panics fails the run.
    pub fn on_row(mut self, receive: impl FnMut(Row<'_>) + Send + 'static) -> Self {
        self.on_row = Box::new(receive);
        self
    }

    /// Plans the queries, opens the input and starts the threads.
    ///
    /// # Errors
    ///
    /// Wrong SQL or settings, or a file that can't be read. A message calls a setting by its command-line flag.
    pub fn start(self) -> Result<Engine, Error> {
        let Self {
            mut config,
            scripts,
            pushed_link,
            on_row,
        } = self;
        let is_rate_wrong = |(rate, _): &(f64, Duration)| !(1e-3..=1e12).contains(rate);
        if pushed_link.is_some() != config.inputs.is_empty() {
            return Err(Error::usage(
                "an engine needs one kind of input; call either `read` or `pushed_frames`",
            ));
        } else if scripts.is_empty() {
            return Err(Error::usage("there is no query; call `sql`"));
        } else if let Mode::Paced(Pace::Rates(rates)) = &config.mode
            && (pushed_link.is_some() || rates.iter().any(is_rate_wrong))
        {
            return Err(Error::usage(
                "`packets_per_second` paces files, at a rate from 0.001 to 1e12",
            ));
        }
        let (pusher, input) = pushed_link.map(Pusher::new).unzip();
        config.inputs.extend(input);

        let on_row = Arc::new(Mutex::new(on_row));
        let sinks: Sinks = Box::new(move |query| {
            let (query, on_row) = (query.clone(), on_row.clone());
            Ok(Box::new(move |table: &Table| {
                let mut on_row = on_row.lock();
                (0..table.rows).for_each(|at| on_row(Row::new(&query, table, at)));
            }))
        });
        let run = Run::start(
            config,
            compile_all(&scripts, &streams::over_packets())?,
            sinks,
        )?;
        Ok(Engine::new(run, pusher))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("scripts", &self.scripts)
            .finish_non_exhaustive()
    }
}
