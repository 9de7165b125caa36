//! What a run has counted. Reports are made from copies of it, so no view ever holds a worker up.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use super::job::JobResult;
use crate::control::qos::{
    DuePart, Latencies, LossCause, Meter, Observation, Period, Periods, QueryReport, QueryStats,
    Settings, ShareReport,
};
use crate::error::Error;
use crate::memory::{Account, Reservation};

/// The first queries have histograms of three significant digits, and later ones of two. A query's pair of fine ones
/// takes about 350 KB, which would be too much for a thousand queries.
const FINE_HISTOGRAM_QUERIES: usize = 32;

pub struct Counters {
    /// Updated once for each batch and once for each job.
    period: Mutex<PeriodCounters>,
    /// By the query's number.
    queries: RwLock<Vec<Arc<Mutex<QueryTotals>>>>,
    /// Updated once for each period.
    history: Mutex<History>,
    /// Where the queries' histograms are charged.
    memory: Account,
}

struct PeriodCounters {
    meter: Meter,
    /// The response times of all queries in this period.
    latencies: Latencies,
}

/// The periods that have ended.
#[derive(Default)]
struct History {
    periods: Periods,
    latencies: Latencies,
}

/// What is counted of one query beyond its packets. It lasts through reloads, for as long as the name is the same.
struct QueryTotals {
    name: String,
    rows: u64,
    missed_windows: u64,
    latencies: Latencies,
    result_delays: Latencies,
    /// The first error, even if a reload has started the query again.
    error: Option<Error>,
    /// Whether a reload has started it again or removed it since it last failed.
    has_recovered: bool,
    histogram_memory: Reservation,
}

impl Counters {
    pub fn new(target_ns: u64, memory: Account) -> Self {
        Self {
            period: Mutex::new(PeriodCounters {
                meter: Meter::new(target_ns),
                latencies: Latencies::default(),
            }),
            queries: RwLock::default(),
            history: Mutex::default(),
            memory,
        }
    }

    /// Adds counters for the query with the next number.
    pub fn add_query(&self, name: &str) {
        let mut queries = self.queries.write();
        let histogram = if queries.len() < FINE_HISTOGRAM_QUERIES {
            Latencies::default()
        } else {
            Latencies::coarse()
        };
        queries.push(Arc::new(Mutex::new(QueryTotals {
            name: name.into(),
            rows: 0,
            missed_windows: 0,
            latencies: histogram.clone(),
            result_delays: histogram,
            error: None,
            has_recovered: false,
            histogram_memory: self.memory.reservation(),
        })));
        drop(queries);
        self.period.lock().meter.add_query();
    }

    fn totals_of(&self, query: usize) -> Arc<Mutex<QueryTotals>> {
        self.queries.read()[query].clone()
    }

    /// Reads or updates the meter.
    pub fn with_meter<T>(&self, access: impl FnOnce(&mut Meter) -> T) -> T {
        access(&mut self.period.lock().meter)
    }

    pub fn record_error(&self, query: usize, error: &Error) {
        let totals = self.totals_of(query);
        let mut totals = totals.lock();
        totals.error.get_or_insert_with(|| error.clone());
        totals.has_recovered = false;
    }

    /// Hears that a reload has started a query again, or removed it.
    pub fn record_recovery(&self, query: usize) {
        self.totals_of(query).lock().has_recovered = true;
    }

    /// Counts a job that is through both stages.
    pub fn record_result(&self, query: usize, result: &JobResult) {
        let mut processed = Vec::new();
        let mut period = self.period.lock();
        if result.has_failed {
            period
                .meter
                .count_lost(query, LossCause::Failed, result.packets.len());
        } else {
            processed = result
                .arrival
                .sampled_parts(&result.packets, result.sampled_out);
            period
                .meter
                .count_lost(query, LossCause::Sampled, result.sampled_out);
            period
                .meter
                .count_processed(query, &processed, result.done_ns);
            period.latencies.record_batch(&processed, result.done_ns);
        }
        drop(period);
        self.totals_of(query).lock().record(result, &processed);
    }

    /// Ends the period, and returns it with its response times.
    pub fn end_period(
        &self,
        now_ns: u64,
        settings: Settings,
        query_stats: Vec<QueryStats>,
    ) -> (Observation, Latencies) {
        let mut latencies = Latencies::default();
        let mut history = self.history.lock();
        let mut period = self.period.lock();
        let observation = period.meter.observe(now_ns, settings, query_stats);
        period.meter.start_period(now_ns);
        std::mem::swap(&mut latencies, &mut period.latencies);
        drop(period);
        history.latencies.add(&latencies);
        (observation, latencies)
    }

    pub fn record_period(&self, period: Period) {
        self.history.lock().periods.push(period);
    }

    /// Copies of the latest `count` periods.
    pub fn last_periods(&self, count: usize) -> Vec<Period> {
        self.history.lock().periods.last(count)
    }

    /// The response times of all queries since the run began.
    pub fn all_latencies(&self) -> Latencies {
        let history = self.history.lock();
        let mut latencies = self.period.lock().latencies.clone();
        latencies.add(&history.latencies);
        latencies
    }

    /// Each query's totals. `query_stats` has the queries' limits and queues.
    pub fn query_reports(&self, query_stats: Vec<QueryStats>) -> Vec<QueryReport> {
        let query_stats = self.with_meter(|meter| meter.totals(query_stats));
        let mut reports = Vec::new();
        for (query, stats) in query_stats.into_iter().enumerate() {
            let totals = self.totals_of(query);
            let totals = totals.lock();
            let mut report = QueryReport {
                name: totals.name.clone(),
                priority: stats.priority,
                offered: stats.offered,
                processed: stats.processed,
                lost: stats.lost_by.total(),
                rows: totals.rows,
                lost_by: stats.lost_by,
                share: ShareReport {
                    mean: stats.work.mean_share(),
                    lowest: stats.lowest_share,
                },
                error: totals.error.as_ref().map(Error::to_string),
                has_recovered: totals.has_recovered,
                missed_windows: totals.missed_windows,
                stats,
                ..QueryReport::default()
            };
            // Copying a histogram is much quicker than finding its percentiles.
            let latencies = totals.latencies.clone();
            let result_delays = totals.result_delays.clone();
            drop(totals);
            report.latency_ns = latencies.percentiles();
            report.result_delay_ns = result_delays.percentiles();
            reports.push(report);
        }
        reports
    }
}

impl QueryTotals {
    fn record(&mut self, result: &JobResult, processed: &[DuePart]) {
        self.latencies.record_batch(processed, result.done_ns);
        if result.rows > 0 {
            self.rows += result.rows;
            self.result_delays
                .record(result.written_ns.saturating_sub(result.rows_due_ns), 1);
        }
        self.missed_windows += result.missed_windows.len() as u64;
        self.histogram_memory
            .resize(self.latencies.heap_bytes() + self.result_delays.heap_bytes());
    }
}
