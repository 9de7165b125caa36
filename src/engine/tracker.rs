//! Feeds the table of connections, for the queries that read it. There is a table only while one does.
//!
//! The table sees a batch once for all of its readers. So their shares are fixed when the batch is admitted, and not when
//! a worker takes the job, and the table runs at the highest of them. The roster's lock guards all of this.

use std::sync::Arc;

use hashbrown::HashMap;

use super::context::RunContext;
use super::query::RunningQuery;
use crate::column::time::START;
use crate::control::admit::Share;
use crate::control::qos::Work;
use crate::input::flow::{
    ByClass, ConnectionTable, Drain, Needs, ReaderHistory, Reading, Sample, StepInput,
};
use crate::input::source::Batch;

pub struct Tracker {
    table: Option<Arc<ConnectionTable>>,
    /// By the query's number.
    histories: HashMap<usize, ReaderHistory>,
    /// Every row up to this watermark is in some step, or was lost. No reader may be given a later one.
    pub watermark: i64,
    /// The number of the next packet.
    next_number: i64,
    /// The event time up to which the table has been sampled or has missed packets, if it has.
    missed_until: Option<i64>,
}

/// What a job has of the table.
pub struct TableJob {
    pub reading: Reading,
    pub share: Share,
    /// The step's readers, which pay for it between them.
    payers: Arc<[Payer]>,
}

/// A query that reads the table, and how many of a batch's first packets it was admitted.
pub struct Reader<'a> {
    pub query: &'a RunningQuery,
    pub packets: usize,
}

struct Payer {
    number: usize,
    /// The share that it asks of each class.
    shares: ByClass<f64>,
    samples_connections: bool,
}

impl Tracker {
    pub fn new() -> Self {
        Self {
            table: None,
            histories: HashMap::new(),
            watermark: START,
            next_number: 0,
            missed_until: None,
        }
    }

    pub fn has_table(&self) -> bool {
        self.table.is_some()
    }

    /// The bytes that the table holds.
    fn held_bytes(&self) -> usize {
        self.table.as_ref().map_or(0, |table| table.held_bytes())
    }

    /// Hears that a query has started.
    pub fn add_query(&mut self, context: &RunContext, query: &RunningQuery) {
        if query.needs.is_empty() {
            return;
        }
        if self.table.as_ref().is_none_or(|table| table.has_failed()) {
            let config = &context.config;
            let position = self.watermark.saturating_add(config.lateness_ns());
            for history in self.histories.values_mut() {
                history.record_lost(position);
            }
            let status = context.input_status.clone();
            self.table = Some(ConnectionTable::new(
                status,
                config.sample_seed,
                config.memory_bytes(),
            ));
            self.missed_until = None;
        }
        self.histories
            .insert(query.number, ReaderHistory::new(self.missed_until));
    }

    /// Forgets the table and its readers, since time starts again. Each must then be added again.
    pub fn restart(&mut self) {
        *self = Self {
            next_number: self.next_number,
            ..Self::new()
        };
    }

    /// Hears that the kernel has dropped packets from before this time.
    pub fn record_dropped(&mut self, until: i64) {
        for history in self.histories.values_mut() {
            history.record_dropped(until);
        }
    }

    /// Adds a step for a batch that has packets. Returns, by query number, a job for each reader that was admitted any.
    pub fn take_batch(
        &mut self,
        context: &RunContext,
        batch: &Arc<Batch>,
        readers: &[Reader<'_>],
    ) -> HashMap<usize, TableJob> {
        let watermark_before = std::mem::replace(&mut self.watermark, batch.watermark);
        self.next_number = batch.first_number() + batch.len() as i64;
        if readers.is_empty() {
            self.table = None;
            return HashMap::new();
        }

        let until = batch.positions()[batch.len() - 1];
        let mut admitted = Vec::new();
        for &Reader { query, packets } in readers {
            let share = context.share_of(query, self.held_bytes());
            let history = self.history(query);
            history.record_share(query.connection_share(share), until);
            if packets < batch.len() {
                history.record_lost(until);
                query.log_lost_rows(watermark_before, until);
            }
            if packets < batch.len() || query.connection_share(share) < 1.0 {
                self.missed_until = Some(until);
            }
            if packets > 0 {
                admitted.push((query, share));
            }
        }
        let packets = readers
            .iter()
            .map(|reader| reader.packets)
            .max()
            .unwrap_or(0);
        self.add_step(context, batch.clone(), packets, Drain::None, &admitted)
    }

    /// Moves the watermark on with no packet, unless earlier steps must be taken first. There are jobs if a timer is due.
    pub fn take_watermark(
        &mut self,
        context: &RunContext,
        watermark: i64,
        readers: &[&RunningQuery],
    ) -> HashMap<usize, TableJob> {
        self.table.take_if(|_| readers.is_empty());
        let Some(table) = self.table_with_streams(readers) else {
            self.watermark = watermark;
            return HashMap::new();
        };
        let Some(next_timer) = table.next_timer() else {
            return HashMap::new();
        };
        self.watermark = watermark;
        if next_timer > watermark {
            return HashMap::new();
        }
        self.add_empty_step(context, Drain::None, readers)
    }

    /// The jobs that end every connection, step by step, since the input has ended.
    pub fn drain(
        &mut self,
        context: &RunContext,
        readers: &[&RunningQuery],
    ) -> Vec<HashMap<usize, TableJob>> {
        let Some(table) = self.table_with_streams(readers) else {
            return Vec::new();
        };
        let mut drains = vec![Drain::Some; table.steps_to_drain()];
        drains.push(Drain::All);
        let steps = drains.into_iter();
        let jobs = steps
            .map(|drain| self.add_empty_step(context, drain, readers))
            .collect();
        // It goes with the last of those jobs.
        self.table = None;
        jobs
    }

    /// The table, if any of its readers needs rows from it. Otherwise only packets give it work.
    fn table_with_streams(&self, readers: &[&RunningQuery]) -> Option<&Arc<ConnectionTable>> {
        let has_streams = readers.iter().any(|query| query.needs.has_streams());
        self.table.as_ref().filter(|_| has_streams)
    }

    fn history(&mut self, query: &RunningQuery) -> &mut ReaderHistory {
        self.histories
            .get_mut(&query.number)
            .expect("the query was added")
    }

    fn add_empty_step(
        &mut self,
        context: &RunContext,
        drain: Drain,
        readers: &[&RunningQuery],
    ) -> HashMap<usize, TableJob> {
        let batch = Batch::empty(
            self.next_number,
            self.watermark,
            context.config.lateness_ns(),
        );
        let readers: Vec<_> = readers.iter().map(|&query| (query, Share::ALL)).collect();
        self.add_step(context, Arc::new(batch), 0, drain, &readers)
    }

    fn add_step(
        &mut self,
        context: &RunContext,
        batch: Arc<Batch>,
        packets: usize,
        drain: Drain,
        readers: &[(&RunningQuery, Share)],
    ) -> HashMap<usize, TableJob> {
        let Some(table) = self.table.clone().filter(|_| !readers.is_empty()) else {
            return HashMap::new();
        };
        let mut needs = Needs::default();
        let mut sample = Sample {
            seed: context.config.sample_seed,
            shares: ByClass::default(),
        };
        let mut payers = Vec::new();
        for &(query, share) in readers {
            needs.add(query.needs);
            let share = query.connection_share(share);
            let shares = query
                .needs
                .classes()
                .map(|is_needed| if is_needed { share } else { 0.0 });
            for (highest, share) in sample.shares.iter_mut().zip(shares) {
                *highest = highest.max(share);
            }
            payers.push(Payer {
                number: query.number,
                shares,
                samples_connections: query.samples_connections,
            });
        }
        let payers: Arc<[Payer]> = payers.into();
        let step = table.add_step(StepInput {
            batch,
            packets,
            needs,
            sample,
            drain,
        });

        let mut jobs = HashMap::new();
        for &(query, share) in readers {
            let reading = Reading {
                table: table.clone(),
                step: step.clone(),
                needs: query.needs,
                history: self.history(query).clone(),
            };
            let payers = payers.clone();
            jobs.insert(
                query.number,
                TableJob {
                    reading,
                    share,
                    payers,
                },
            );
        }
        jobs
    }
}

impl TableJob {
    /// Divides time that went on the table among the step's readers, by their numbers. The time of each class goes to
    /// those that need it, in proportion to their shares.
    pub fn divide(&self, table_ns: u64) -> Vec<(usize, Work)> {
        // A step with no packets counts as one of each class.
        let packets = self
            .reading
            .kept_packets()
            .map(|packets| packets as f64 + 1.0);
        let mut asked = ByClass::<f64>::default();
        for payer in self.payers.iter() {
            for (sum, share) in asked.iter_mut().zip(payer.shares) {
                *sum += share;
            }
        }
        let weight_of = |payer: &Payer| -> f64 {
            let classes = (0..asked.len()).filter(|&class| asked[class] > 0.0);
            classes
                .map(|class| packets[class] * payer.shares[class] / asked[class])
                .sum()
        };
        let total_weight: f64 = self.payers.iter().map(weight_of).sum();

        let mut parts = Vec::new();
        for payer in self.payers.iter() {
            let part_ns = table_ns as f64 * weight_of(payer) / total_weight;
            let mut work = Work::default();
            // A lower share shortens the table's work only if the query is sampled by connection.
            if payer.samples_connections {
                work.sampled_ns = part_ns;
            } else {
                work.fixed_ns = part_ns;
            }
            parts.push((payer.number, work));
        }
        parts
    }
}
