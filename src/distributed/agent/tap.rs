//! The paper's stream proxy: runs the near part of each query on this agent's input, with the usual engine and tuner,
//! and keeps the parcels until the lead lets them go.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::connections::{Connections, malformed};
use super::mesh::Party;
use super::message::{Message, TapStatus};
use super::pack::stages_at_tap;
use crate::column::Table;
use crate::control::qos::{Latencies, Period};
use crate::engine::{Config, Outlet, Run, RunHandle};
use crate::error::{Error, Result};
use crate::memory::Account;
use crate::output::sink::Sinks;
use crate::query::exec::{LossLog, OrderedStage, ParallelStage};
use crate::query::plan::{Plan, Query};

/// What a host may be sent of one query beyond what it has taken.
const CREDIT_BYTES: u64 = 1 << 20;

/// Past this much that its host has not taken, one query holds back the input.
const UNREAD_BYTES: u64 = 4 << 20;

/// What a parcel costs beyond its bytes.
pub const PARCEL_BYTES: u64 = 64;

pub struct Tap {
    pub run: Run,
    outboxes: Arc<Mutex<Vec<Outbox>>>,
    periods: Arc<Mutex<(Vec<Period>, Latencies)>>,
    max_bytes: u64,
}

#[derive(Default)]
struct Outbox {
    /// Each with the bytes of all that came before it.
    parcels: VecDeque<(u64, Vec<u8>)>,
    /// The numbers of the first parcel that is kept, that is not taken, and that is not sent.
    kept: u64,
    taken: u64,
    sent: u64,
    bytes: u64,
    host: Option<(u32, Party)>,
    is_closed: bool,
}

impl Outbox {
    fn bytes_before(&self, parcel: u64) -> u64 {
        self.parcels
            .get(parcel.saturating_sub(self.kept) as usize)
            .map_or(self.bytes, |(before, _)| *before)
    }

    fn end(&self) -> u64 {
        self.kept + self.parcels.len() as u64
    }
}

struct ParcelOutlet {
    outboxes: Arc<Mutex<Vec<Outbox>>>,
}

impl Outlet for ParcelOutlet {
    fn stages(&self, plan: &Plan, memory: &Account) -> (ParallelStage, OrderedStage, LossLog) {
        let (parallel, ordered) = stages_at_tap(plan, memory);
        (parallel, ordered, LossLog::at_tap(plan))
    }

    fn is_full(&self) -> bool {
        let outboxes = self.outboxes.lock();
        outboxes
            .iter()
            .any(|outbox| outbox.bytes - outbox.bytes_before(outbox.taken) > UNREAD_BYTES)
    }
}

impl Tap {
    pub fn start(config: Config, queries: Vec<Query>, post: &Connections) -> Result<Self> {
        let outboxes = Arc::new(Mutex::new(Vec::<Outbox>::new()));
        let periods = Arc::new(Mutex::new((Vec::new(), Latencies::default())));
        let (filled, watched, ended, wake) = (
            outboxes.clone(),
            outboxes.clone(),
            periods.clone(),
            post.waker(),
        );
        let sinks: Sinks = Box::new(move |_| {
            let (outboxes, wake, query) = (filled.clone(), wake.clone(), filled.lock().len());
            filled.lock().push(Outbox::default());
            Ok(Box::new(move |rows: &Table| {
                let (outbox, parcel) = (
                    &mut outboxes.lock()[query],
                    rows.columns[0].cell(0).bytes().unwrap_or_default(),
                );
                if !outbox.is_closed {
                    outbox.parcels.push_back((outbox.bytes, parcel.into()));
                    outbox.bytes += parcel.len() as u64 + PARCEL_BYTES;
                    wake();
                }
            }))
        });
        let on_period = move |period: &Period, latencies: &Latencies| {
            let ended = &mut *ended.lock();
            ended.0.push(period.clone());
            ended.1.add(latencies);
            Ok(())
        };
        let max_bytes = config.memory_bytes();
        let config = Config {
            outlet: Some(Arc::new(ParcelOutlet { outboxes: watched })),
            ..config
        };
        Ok(Self {
            run: Run::start_watched(config, queries, sinks, || Ok(Box::new(on_period)))?,
            outboxes,
            periods,
            max_bytes,
        })
    }

    /// Hears which parcel a host wants next. The host of the latest epoch is the one that is served.
    pub fn want(&self, query: usize, epoch: u32, next: u64, host: Party) -> Result<()> {
        let mut outboxes = self.outboxes.lock();
        let outbox = outboxes.get_mut(query).ok_or_else(malformed)?;
        // The lead has a later checkpoint than a host that wants what is gone, so that host's time is over.
        if outbox.is_closed
            || next < outbox.kept
            || outbox.host.is_some_and(|(latest, _)| latest > epoch)
        {
            return Ok(());
        } else if next > outbox.end() {
            return Err(malformed());
        } else if outbox.host.replace((epoch, host)) != Some((epoch, host)) {
            outbox.sent = next;
        }
        outbox.taken = next;
        Ok(())
    }

    /// Forgets a query's parcels before one. `u64::MAX` closes the query.
    pub fn release(&self, query: usize, before: u64) -> Result<()> {
        let mut outboxes = self.outboxes.lock();
        let outbox = outboxes.get_mut(query).ok_or_else(malformed)?;
        let kept = before.clamp(outbox.kept, outbox.end());
        outbox.parcels.drain(..(kept - outbox.kept) as usize);
        (outbox.kept, outbox.sent) = (kept, outbox.sent.max(kept));
        outbox.is_closed |= before == u64::MAX;
        Ok(())
    }

    /// Sends the parcels that the hosts have room for. Fails if the engine has.
    pub fn serve(&self, post: &mut Connections) -> Result<()> {
        if let Some(error) = self.run.failure() {
            return Err(error);
        }
        let mut outboxes = self.outboxes.lock();
        if outboxes
            .iter()
            .map(|outbox| outbox.bytes - outbox.bytes_before(0))
            .sum::<u64>()
            > self.max_bytes
        {
            return Err(Error::failure(
                "parcels that wait to be read have passed the agent's --max-memory; raise it, or read the rows sooner",
            ));
        }
        for (query, outbox) in outboxes.iter_mut().enumerate() {
            let Some((epoch, host)) = outbox.host else {
                continue;
            };
            let max_bytes = outbox.bytes_before(outbox.taken) + CREDIT_BYTES;
            let unsent = outbox.parcels.range((outbox.sent - outbox.kept) as usize..);
            for (_, bytes) in unsent.take_while(|(before, _)| *before < max_bytes) {
                post.send(
                    host,
                    &Message::Parcel {
                        query,
                        epoch,
                        bytes: bytes.clone(),
                    },
                )?;
                outbox.sent += 1;
            }
        }
        Ok(())
    }

    pub fn status(&self) -> TapStatus {
        let is_over = self.run.wait(Duration::ZERO);
        let (periods, latencies) = std::mem::take(&mut *self.periods.lock());
        let parcel_bytes = self
            .outboxes
            .lock()
            .iter()
            .map(|outbox| outbox.bytes)
            .collect();
        let counts = *self.run.input_status().counts();
        TapStatus {
            counts,
            notices: self.run.input_status().notices(),
            queries: self.run.snapshot(0).queries,
            parcel_bytes,
            periods,
            latencies: latencies
                .0
                .iter_recorded()
                .map(|step| (step.value_iterated_to(), step.count_at_value()))
                .collect(),
            progress: self.run.progress(),
            is_over,
        }
    }
}
