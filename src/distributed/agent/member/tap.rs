//! The paper's stream proxy: runs the first part of each query on this agent's input, with the usual engine and tuner.
//!
//! The engine's workers put parcels into the outboxes, and the member's thread sends them on. The engine looks at the
//! outboxes while it holds its own lock, so nothing may call the engine or charge memory while it
//! holds an outbox.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::outbox::{Outbox, OutgoingParcel};
use super::parcel::Parcel;
use crate::column::Table;
use crate::control::qos::{Latencies, Period, QueryReport};
use crate::distributed::agent::connections::Connections;
use crate::distributed::agent::mailbox::MailSender;
use crate::distributed::agent::mesh::Participant;
use crate::distributed::agent::message::{Event, LatencyBucket, Message, TapStatus, malformed};
use crate::distributed::agent::pack::stages_at_tap;
use crate::engine::{Config, OnPeriod, Outlet, Run, RunHandle};
use crate::error::Result;
use crate::memory::Account;
use crate::output::sink::{Sink, Sinks};
use crate::query::exec::{LossLog, OrderedStage, ParallelStage};
use crate::query::plan::{Plan, Query};

/// The part of a member that reads packets. Dropping it stops the engine.
pub struct Tap {
    engine: Run,
    /// One for each query.
    outboxes: Arc<[Mutex<Outbox>]>,
    unreported: Arc<Mutex<UnreportedPeriods>>,
    /// Set when the engine finishes a query's sink, as it does when the query fails. Cleared when that is looked into.
    has_query_ended: Arc<AtomicBool>,
}

/// The engine's periods that have ended since the last status.
#[derive(Default)]
struct UnreportedPeriods {
    periods: Vec<Period>,
    /// The response times in all of them.
    latencies: Latencies,
}

impl Tap {
    /// Opens the input and starts the engine. `waker` wakes the member's thread when there is something to send.
    pub fn start(mut config: Config, queries: Vec<Query>, waker: MailSender) -> Result<Self> {
        let outboxes: Arc<[Mutex<Outbox>]> = queries.iter().map(|_| Mutex::default()).collect();
        config.outlet = Some(Arc::new(ParcelOutlet {
            outboxes: outboxes.clone(),
        }));
        let has_query_ended = Arc::new(AtomicBool::new(false));
        let sinks = parcel_sinks(outboxes.clone(), has_query_ended.clone(), waker);
        let unreported = Arc::default();
        let on_period = collect_periods(Arc::clone(&unreported));
        Ok(Self {
            engine: Run::start_watched(config, queries, sinks, || Ok(on_period))?,
            outboxes,
            unreported,
            has_query_ended,
        })
    }

    /// The outbox of a query that a peer has named.
    pub fn outbox(&self, query: usize) -> Result<MutexGuard<'_, Outbox>> {
        Ok(self.outboxes.get(query).ok_or_else(malformed)?.lock())
    }

    pub fn set_target(&self, target: Duration) {
        self.engine.set_target(target);
    }

    pub fn stop_input(&self) {
        self.engine.stop();
    }

    /// Sends the parcels that the hosts have room for, and tells the lead of queries that have failed. It fails only
    /// if the engine's whole run has.
    pub fn work(&self, connections: &mut Connections) -> Result<()> {
        if let Some(error) = self.engine.failure() {
            return Err(error);
        }
        // A snapshot takes too long to ask for on every call.
        if self.has_query_ended.swap(false, SeqCst) {
            self.report_failed_queries(&self.engine.snapshot(0).queries, connections)?;
        }
        for query in 0..self.outboxes.len() {
            if let Err(error) = self.send_parcels(query, connections) {
                self.fail_query(query, error.to_string(), connections)?;
            }
        }
        Ok(())
    }

    /// Tells the lead of each failure in the engine's `reports` that it has not been told of.
    pub fn report_failed_queries(
        &self,
        reports: &[QueryReport],
        connections: &mut Connections,
    ) -> Result<()> {
        for (query, report) in reports.iter().enumerate() {
            if let Some(cause) = &report.error {
                self.fail_query(query, cause.clone(), connections)?;
            }
        }
        Ok(())
    }

    /// Frees a query's parcels and tells the lead why, unless the query is over already.
    fn fail_query(&self, query: usize, cause: String, connections: &mut Connections) -> Result<()> {
        let mut outbox = self.outboxes[query].lock();
        if !outbox.is_running() {
            return Ok(());
        }
        outbox.cancel();
        let event = Event::QueryFailedAtTap { query, cause };
        connections.send(Participant::Lead, &Message::Event(event))
    }

    fn send_parcels(&self, query: usize, connections: &mut Connections) -> Result<()> {
        let mut outbox = self.outboxes[query].lock();
        while let Some(OutgoingParcel { host, epoch, bytes }) = outbox.next_to_send() {
            let parcel = Message::Parcel {
                query,
                epoch,
                bytes,
            };
            connections.send(host, &parcel)?;
        }
        Ok(())
    }

    /// The totals so far, and the periods that no earlier status has had.
    pub fn take_status(&self) -> TapStatus {
        // Read first, so that a status which says that the engine is over has its final counts.
        let is_over = self.engine.wait(Duration::ZERO);
        let unreported = std::mem::take(&mut *self.unreported.lock());
        let mut latencies = Vec::new();
        for bucket in unreported.latencies.0.iter_recorded() {
            latencies.push(LatencyBucket {
                latency_ns: bucket.value_iterated_to(),
                packets: bucket.count_at_value(),
            });
        }
        let outboxes = self.outboxes.iter();
        let parcel_bytes = outboxes.map(|outbox| outbox.lock().total_bytes()).collect();
        let counts = *self.engine.input_status().counts();
        TapStatus {
            counts,
            notices: self.engine.input_status().notices(),
            queries: self.engine.snapshot(0).queries,
            parcel_bytes,
            periods: unreported.periods,
            latencies,
            progress: self.engine.progress(),
            is_over,
        }
    }
}

fn collect_periods(unreported: Arc<Mutex<UnreportedPeriods>>) -> OnPeriod {
    Box::new(move |period, latencies| {
        let mut unreported = unreported.lock();
        unreported.periods.push(period.clone());
        unreported.latencies.add(latencies);
        Ok(())
    })
}

/// Makes the engine produce parcels in place of rows, and no faster than the hosts merge them.
struct ParcelOutlet {
    outboxes: Arc<[Mutex<Outbox>]>,
}

impl Outlet for ParcelOutlet {
    fn stages(&self, plan: &Plan, memory: &Account) -> (ParallelStage, OrderedStage, LossLog) {
        let (parallel, ordered) = stages_at_tap(plan, memory);
        (parallel, ordered, LossLog::at_tap(plan))
    }

    fn is_full(&self) -> bool {
        self.outboxes.iter().any(|outbox| outbox.lock().is_full())
    }
}

/// The engine opens one sink for each query, in the order of the queries.
fn parcel_sinks(
    outboxes: Arc<[Mutex<Outbox>]>,
    has_query_ended: Arc<AtomicBool>,
    waker: MailSender,
) -> Sinks {
    let mut next_query = 0;
    Box::new(move |_| {
        let sink = ParcelSink {
            outboxes: outboxes.clone(),
            query: next_query,
            account: None,
            has_query_ended: has_query_ended.clone(),
            waker: waker.clone(),
        };
        next_query += 1;
        Ok(Box::new(sink))
    })
}

/// Puts one query's parcels into its outbox.
struct ParcelSink {
    outboxes: Arc<[Mutex<Outbox>]>,
    query: usize,
    /// The query's account in the engine. `None` only until the engine has given it.
    account: Option<Account>,
    has_query_ended: Arc<AtomicBool>,
    waker: MailSender,
}

impl Sink for ParcelSink {
    fn charge_to(&mut self, account: &Account) {
        self.account = Some(account.clone());
    }

    /// At a tap, each table that a query gives has one value, which is a parcel. An error fails the query in the
    /// engine, which is also how a cancelled query is stopped.
    fn write(&mut self, rows: &Table) -> io::Result<()> {
        let account = self
            .account
            .as_ref()
            .expect("a sink is charged before it is written to");
        let bytes = rows.columns[0].cell(0).bytes().unwrap_or_default().to_vec();
        let parcel = Parcel::new(bytes, account).map_err(io::Error::other)?;
        let pushed = self.outboxes[self.query].lock().push(parcel);
        self.waker.wake();
        pushed.map_err(io::Error::other)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.has_query_ended.store(true, SeqCst);
        self.waker.wake();
        Ok(())
    }
}
