//! What work costs on a simulated machine. No tuner is told any of it.

/// The costs of one scenario.
#[derive(Clone, Copy)]
pub struct Hardware {
    /// What it costs a worker to change from one query to another.
    pub switch_ns: f64,
    /// Each pair of workers that run at once makes both slower by this part, as in Gunther's scalability law.
    pub contention: f64,
    /// A batch's packets cost more the longer they have waited: by up to this part, after [`COLD_AFTER_NS`].
    pub cold_extra_cost: f64,
    /// The reader's time for a packet, as a part of that of all the queries.
    pub reader_part: f64,
    /// The part of the work on sampled rows that is left until their window closes.
    pub closing_part: f64,
    /// The whole machine stops for [`STALL_NS`] once in this time.
    pub stall_every_ns: Option<u64>,
}

/// About the time in which other work pushes a batch out of the caches.
const COLD_AFTER_NS: f64 = 40e6;

/// As a busy host stops a virtual machine.
pub const STALL_NS: u64 = 100_000_000;

/// The part of a query's cost that comes before sampling.
pub const FIXED_PART: f64 = 0.2;

/// What a job costs apart from its packets and from a switch.
pub const JOB_NS: f64 = 2_000.0;

/// The length of every query's windows. They all close at once.
pub const WINDOW_NS: u64 = 1_000_000_000;

impl Hardware {
    /// A machine on which the tuners' model is about right.
    pub const USUAL: Self = Self {
        switch_ns: 20_000.0,
        contention: 0.0,
        cold_extra_cost: 0.05,
        reader_part: 0.05,
        closing_part: 0.05,
        stall_every_ns: None,
    };

    /// That of the published experiment, which has no reader or windows to speak of.
    pub const PAPER: Self = Self {
        switch_ns: 5_000.0,
        contention: 0.0,
        cold_extra_cost: 0.2,
        reader_part: 0.0,
        closing_part: 0.0,
        stall_every_ns: None,
    };

    /// The factor on the cost of packets that have waited so long, while so many workers run.
    pub fn cost_factor(&self, waited_ns: u64, workers: usize) -> f64 {
        let coldness = 1.0 + self.cold_extra_cost * (waited_ns as f64 / COLD_AFTER_NS).min(1.0);
        coldness * (1.0 + self.contention * (workers * (workers - 1)) as f64)
    }

    /// Whether the machine is stopped at this time. The first stall ends a whole interval after the start.
    pub fn is_stalled(&self, now_ns: u64) -> bool {
        self.stall_every_ns
            .is_some_and(|every_ns| now_ns % every_ns >= every_ns - STALL_NS)
    }
}
