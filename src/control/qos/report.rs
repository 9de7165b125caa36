//! The report of a run. Its serialised form is the JSON report, version 1.

use serde::{Deserialize, Serialize};

use super::{Knob, Latencies, LostBy, Observation, Percentiles};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub version: u32,
    pub duration_s: f64,
    pub tuner: &'static str,
    pub packets: Packets,
    /// Only a run over taps has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
    pub queries: Vec<QueryReport>,
    pub periods: Vec<Period>,
    /// `None` at top speed, where there is no target.
    #[serde(skip)]
    pub target_ns: Option<u64>,
    /// Of all queries together.
    #[serde(skip)]
    pub latencies: Latencies,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Network {
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Packets {
    pub read: u64,
    pub malformed: u64,
    pub late: u64,
    pub untimed: u64,
    pub kernel_dropped: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct QueryReport {
    pub name: String,
    pub priority: i64,
    pub offered: u64,
    pub processed: u64,
    pub lost: u64,
    pub rows: u64,
    pub lost_by: LostBy,
    pub latency_ns: Percentiles,
    pub result_delay_ns: Percentiles,
    /// Why the query failed; `None` if it has not.
    pub error: Option<String>,
    #[serde(skip)]
    pub missed_windows: u64,
    #[serde(skip)]
    pub load: super::Load,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Period {
    pub start_s: f64,
    pub end_s: f64,
    pub quantum_ns: u64,
    pub buffer: u64,
    pub workers: u64,
    pub active_queries: u64,
    pub offered: u64,
    pub processed: u64,
    pub lost: u64,
    pub latency_mean_ns: u64,
    pub latency_p99_ns: u64,
    /// Why the settings moved at its end.
    pub reason: String,
    pub queries: Vec<PeriodQuery>,
    /// For each knob, the probabilities of down, keep and up; `None` if the tuner has none.
    #[serde(skip)]
    pub odds: Option<[[f64; 3]; 4]>,
    /// The probability of the action that keeps all four.
    #[serde(skip)]
    pub keep_all: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PeriodQuery {
    pub name: String,
    pub buffer: u64,
    pub processed: u64,
    pub lost: u64,
}

impl Period {
    pub fn new<'a>(
        seen: &Observation,
        names: impl Iterator<Item = &'a str>,
        latency_p99_ns: u64,
    ) -> Self {
        let loads = seen
            .queries
            .iter()
            .zip(names)
            .filter(|(load, _)| load.is_present || load.offered + load.processed > 0);
        let queries = Vec::from_iter(loads.map(|(load, name)| PeriodQuery {
            name: name.into(),
            buffer: load.buffer,
            processed: load.processed,
            lost: load.lost_by.total(),
        }));
        Self {
            start_s: seen.start_ns as f64 / 1e9,
            end_s: seen.end_ns as f64 / 1e9,
            quantum_ns: seen.settings[Knob::Quantum],
            buffer: queries.iter().map(|query| query.buffer).max().unwrap_or(0),
            workers: seen.settings[Knob::Workers],
            active_queries: seen.settings[Knob::Active],
            offered: seen.sum(|load| load.offered),
            processed: seen.sum(|load| load.processed),
            lost: seen.sum(|load| load.lost_by.total()),
            latency_mean_ns: seen.mean_latency_ns() as u64,
            latency_p99_ns,
            queries,
            ..Self::default()
        }
    }

    pub fn seconds(&self) -> f64 {
        (self.end_s - self.start_s).max(1e-9)
    }

    pub fn loss(&self) -> f64 {
        self.lost as f64 / self.offered.max(1) as f64
    }

    /// The packets a second that were offered to each query.
    pub fn rate(&self) -> f64 {
        self.offered as f64 / self.queries.len().max(1) as f64 / self.seconds()
    }

    /// Takes in the period before it. It keeps its own settings, and the greater p99, which never understates.
    pub fn absorb(&mut self, earlier: Self) {
        let latency_sum = |period: &Self| period.latency_mean_ns as f64 * period.processed as f64;
        self.latency_mean_ns = ((latency_sum(self) + latency_sum(&earlier))
            / (self.processed + earlier.processed).max(1) as f64)
            as u64;
        self.latency_p99_ns = self.latency_p99_ns.max(earlier.latency_p99_ns);
        self.start_s = earlier.start_s;
        self.offered += earlier.offered;
        self.processed += earlier.processed;
        self.lost += earlier.lost;
        for old in earlier.queries {
            match self.queries.iter_mut().find(|query| query.name == old.name) {
                Some(query) => {
                    (query.processed, query.lost) =
                        (query.processed + old.processed, query.lost + old.lost)
                }
                None => self.queries.push(old),
            }
        }
    }
}

/// A run's periods, in bounded memory.
#[derive(Default)]
pub struct Periods(pub Vec<Period>);

impl Periods {
    pub fn last(&self, count: usize) -> Vec<Period> {
        self.0[self.0.len().saturating_sub(count)..].to_vec()
    }

    /// Past the limit, the shortest neighbours in the older half are merged.
    pub fn push(&mut self, period: Period) {
        let most = (50_000 / (period.queries.len() + 12)).max(100);
        self.0.push(period);
        while self.0.len() > most {
            let span = |at: &usize| self.0[at + 1].end_s - self.0[*at].start_s;
            let at = (0..most / 2)
                .min_by(|a, b| span(a).total_cmp(&span(b)))
                .unwrap_or(0);
            let earlier = self.0.remove(at);
            self.0[at].absorb(earlier);
        }
    }
}

impl Report {
    /// The share of time, among periods with packets, in which p99 met the target.
    pub fn on_target(periods: &[Period], target_ns: u64) -> f64 {
        let busy = || periods.iter().filter(|period| period.offered > 0);
        let missed = busy()
            .filter(|period| period.latency_p99_ns > target_ns)
            .map(Period::seconds)
            .sum::<f64>();
        1.0 - missed / busy().map(Period::seconds).sum::<f64>().max(1e-9)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_old_periods_keeps_the_books() {
        let mut periods = Periods::default();
        for second in (0..4_400).map(f64::from) {
            periods.push(Period {
                start_s: second,
                end_s: second + 1.0,
                offered: 3,
                latency_p99_ns: u64::from(second == 2.0),
                ..Period::default()
            });
        }
        assert!(
            periods.0.len() < 4_400
                && periods
                    .0
                    .windows(2)
                    .all(|pair| pair[0].end_s == pair[1].start_s)
        );
        assert_eq!(
            periods.0.iter().map(|period| period.offered).sum::<u64>(),
            13_200
        );
        assert_eq!(
            periods.0.iter().map(|period| period.latency_p99_ns).max(),
            Some(1)
        );
    }
}
