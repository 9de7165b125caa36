//! The record of each tuning period, as the report gives it.

use serde::{Deserialize, Serialize};

use super::cost::Score;
use super::observation::Observation;

/// A run keeps about this many records of one query in one period, which is a few megabytes.
const MAX_RECORDS: usize = 50_000;

/// A period's own fields take about as much memory as this many queries' records.
const RECORDS_IN_PERIOD: usize = 12;

/// This many periods are kept however many queries there are, so that a chart still has a shape.
const MIN_KEPT_PERIODS: usize = 100;

/// One period. The counts are sums over the queries.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Period {
    /// In seconds from the start of the run.
    pub start_s: f64,
    pub end_s: f64,
    /// The settings that were in force.
    pub quantum_ns: u64,
    pub buffer: u64,
    pub workers: u64,
    pub active_queries: u64,
    pub offered: u64,
    pub processed: u64,
    pub lost: u64,
    pub latency_mean_ns: u64,
    pub latency_p99_ns: u64,
    /// Why the settings moved at its end, to those of the next period.
    pub reason: String,
    pub queries: Vec<PeriodQuery>,
    /// What the cost J is made from.
    #[serde(skip)]
    pub score: Score,
    /// For each knob, the probabilities of down, keep and up; `None` if the tuner has none.
    #[serde(skip)]
    pub probabilities: Option<[[f64; 3]; 4]>,
    /// The probability of the action that keeps all four knobs.
    #[serde(skip)]
    pub keep_all: f64,
}

/// One query in one period.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PeriodQuery {
    pub name: String,
    pub buffer: u64,
    pub processed: u64,
    pub lost: u64,
    /// The mean share at which it was sampled.
    pub share: f64,
}

impl Period {
    /// The record of an observation, with no decision yet. `names` are the queries', by number.
    pub fn new<'a>(
        observation: &Observation,
        names: impl Iterator<Item = &'a str>,
        latency_p99_ns: u64,
    ) -> Self {
        let mut queries = Vec::new();
        for (stats, name) in observation.queries.iter().zip(names) {
            if stats.is_running || stats.offered + stats.processed > 0 {
                queries.push(PeriodQuery {
                    name: name.into(),
                    buffer: stats.buffer,
                    processed: stats.processed,
                    lost: stats.lost_by.total(),
                    share: stats.work.mean_share(),
                });
            }
        }
        Self {
            start_s: observation.start_ns as f64 / 1e9,
            end_s: observation.end_ns as f64 / 1e9,
            quantum_ns: observation.settings.quantum_ns,
            buffer: observation.settings.buffer,
            workers: observation.settings.workers,
            active_queries: observation.settings.active_queries,
            offered: observation.sum(|stats| stats.offered),
            processed: observation.sum(|stats| stats.processed),
            lost: observation.sum(|stats| stats.lost_by.total()),
            latency_mean_ns: observation.mean_latency_ns() as u64,
            latency_p99_ns,
            queries,
            score: Score::of(observation),
            ..Self::default()
        }
    }

    /// Its length, which is never 0.
    pub fn seconds(&self) -> f64 {
        (self.end_s - self.start_s).max(1e-9)
    }

    /// The share of the offered packets that were lost. A packet can be sampled out a period after it was offered.
    pub fn loss(&self) -> f64 {
        self.lost as f64 / self.offered.max(self.lost).max(1) as f64
    }

    /// The packets a second that were offered to each query.
    pub fn rate(&self) -> f64 {
        self.offered as f64 / self.queries.len().max(1) as f64 / self.seconds()
    }

    /// Takes in the period before it. It keeps its own settings, and the greater p99, which never understates.
    pub fn absorb(&mut self, earlier: Self) {
        let latency_sum_ns = self.latency_sum_ns() + earlier.latency_sum_ns();
        self.start_s = earlier.start_s;
        self.score.add(&earlier.score);
        self.offered += earlier.offered;
        self.processed += earlier.processed;
        self.lost += earlier.lost;
        self.latency_mean_ns = (latency_sum_ns / self.processed.max(1) as f64) as u64;
        self.latency_p99_ns = self.latency_p99_ns.max(earlier.latency_p99_ns);
        for old in earlier.queries {
            match self.queries.iter_mut().find(|query| query.name == old.name) {
                Some(query) => {
                    let packets = (query.processed + query.lost) as f64;
                    let old_packets = (old.processed + old.lost) as f64;
                    query.share +=
                        (old.share - query.share) * old_packets / (packets + old_packets).max(1.0);
                    query.processed += old.processed;
                    query.lost += old.lost;
                }
                None => self.queries.push(old),
            }
        }
    }

    fn latency_sum_ns(&self) -> f64 {
        self.latency_mean_ns as f64 * self.processed as f64
    }
}

/// A run's periods, oldest first, in bounded memory.
#[derive(Default)]
pub struct Periods(pub Vec<Period>);

impl Periods {
    /// Copies of the latest `count` periods.
    pub fn last(&self, count: usize) -> Vec<Period> {
        self.0[self.0.len().saturating_sub(count)..].to_vec()
    }

    /// Adds a period. Past the limit, the shortest two neighbours in the older half are merged, so the record still
    /// covers the whole run.
    pub fn push(&mut self, period: Period) {
        let max_periods =
            (MAX_RECORDS / (period.queries.len() + RECORDS_IN_PERIOD)).max(MIN_KEPT_PERIODS);
        let periods = &mut self.0;
        periods.push(period);
        while periods.len() > max_periods {
            let pair_seconds = |first: usize| periods[first + 1].end_s - periods[first].start_s;
            let shortest =
                (0..max_periods / 2).min_by(|&a, &b| pair_seconds(a).total_cmp(&pair_seconds(b)));
            let first = shortest.expect("the older half is not empty");
            let earlier = periods.remove(first);
            periods[first].absorb(earlier);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_old_periods_keeps_the_totals() {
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
