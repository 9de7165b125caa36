//! The lead's thread: starts the taps, places and moves the fragments, writes the rows, and bears with deaths.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::connections::{Connections, LOOK, malformed};
use super::directory::Node;
use super::host_choice;
use super::mesh::Party;
use super::message::{Message, News, Order, Status, Step, Terms};
use super::remote_query::RemoteQuery;
use super::totals::Totals;
use crate::column::text::{printable, to_string};
use crate::column::time::START;
use crate::column::{Cell, Type};
use crate::engine::{Config, Halt, OnPeriod, nanos};
use crate::error::{Error, Result};

const PERIOD: Duration = Duration::from_millis(500);

/// How often the fragments' hosts are judged, and how much the bytes so far then count for.
const JUDGE_EVERY: Duration = Duration::from_secs(2);
const MEMORY: f64 = 0.8;

pub struct Shared {
    pub epoch: Instant,
    duration: Option<Duration>,
    pub is_stopping: AtomicBool,
    pub target_ns: AtomicU64,
    pub books: Mutex<Totals>,
    pub halt: Mutex<Option<Halt>>,
}

impl Shared {
    pub fn new(config: &Config) -> Self {
        let (is_stopping, books, halt) = Default::default();
        Self {
            epoch: Instant::now(),
            duration: config.duration,
            is_stopping,
            target_ns: nanos(config.target).into(),
            books,
            halt,
        }
    }
}

pub struct Cast {
    pub taps: Vec<Node>,
    pub hosts: Vec<Node>,
    pub move_every: Option<Duration>,
}

pub struct Conductor {
    shared: Arc<Shared>,
    post: Connections,
    cast: Cast,
    terms: Terms,
    stations: Vec<RemoteQuery>,
    on_period: OnPeriod,
    /// The name of every process that has been asked to join, and those of them that have died.
    names: BTreeMap<Node, String>,
    dead: BTreeSet<Node>,
    /// The members that have yet to answer a call to join or to report.
    awaited: BTreeSet<Node>,
}

fn time(ns: i64) -> String {
    if ns == START {
        "the start".into()
    } else {
        to_string(Type::Time, Cell::Word(ns))
    }
}

impl Conductor {
    pub fn new(
        shared: Arc<Shared>,
        post: Connections,
        cast: Cast,
        terms: Terms,
        stations: Vec<RemoteQuery>,
        on_period: OnPeriod,
    ) -> Self {
        let (names, dead, awaited) = Default::default();
        Self {
            shared,
            post,
            cast,
            terms,
            stations,
            on_period,
            names,
            dead,
            awaited,
        }
    }

    pub fn run(mut self) {
        // Rows that decode but are of the wrong type break a sink's invariant.
        let ending = catch_unwind(AssertUnwindSafe(|| self.conduct()))
            .unwrap_or_else(|_| Err(malformed().into()));
        self.stations
            .iter_mut()
            .for_each(|station| drop(station.finish()));
        *self.shared.halt.lock() = ending.and(self.end_period().map_err(Halt::from)).err();
    }

    fn conduct(&mut self) -> Result<(), Halt> {
        self.cast
            .taps
            .clone()
            .into_iter()
            .try_for_each(|tap| self.enlist(tap))?;
        self.hear_awaited()?;
        let (mut period_ends, mut judged) = (Instant::now() + PERIOD, Instant::now());
        let (mut target_ns, mut has_stopped) = (self.shared.target_ns.load(Relaxed), false);
        while self.stations.iter().any(|station| !station.is_done) {
            let is_due = judged.elapsed() > self.cast.move_every.unwrap_or(JUDGE_EVERY);
            judged = if is_due { Instant::now() } else { judged };
            (0..self.stations.len()).try_for_each(|query| self.site(query, is_due))?;
            self.listen()?;
            if Instant::now() > period_ends {
                period_ends = Instant::now() + PERIOD;
                self.end_period()?;
                self.ask()?;
            }
            let is_late = self
                .shared
                .duration
                .is_some_and(|duration| self.shared.epoch.elapsed() > duration);
            if (is_late || self.shared.is_stopping.load(Relaxed))
                && !std::mem::replace(&mut has_stopped, true)
            {
                self.tell_taps(|_| Order::Stop)?;
            }
            if std::mem::replace(&mut target_ns, self.shared.target_ns.load(Relaxed)) != target_ns {
                self.tell_taps(|_| Order::SetTarget(Duration::from_nanos(target_ns)))?;
            }
        }
        self.tell_taps(|_| Order::Stop)?;
        loop {
            self.hear_awaited()?;
            self.ask()?;
            self.hear_awaited()?;
            let books = self.shared.books.lock();
            let is_over = |tap: &Node| {
                books
                    .statuses
                    .get(tap)
                    .and_then(|status| status.tap.as_ref())
                    .is_some_and(|tap| tap.is_over)
            };
            if self
                .cast
                .taps
                .iter()
                .all(|tap| is_over(tap) || self.dead.contains(tap))
            {
                return Ok(());
            }
        }
    }

    fn order(&mut self, node: Node, order: Order) -> Result<()> {
        if self.dead.contains(&node) {
            Ok(())
        } else {
            self.post.send(Party::Member(node), &Message::Order(order))
        }
    }

    fn tell_taps(&mut self, order: impl Fn(usize) -> Order) -> Result<()> {
        (0..self.cast.taps.len()).try_for_each(|tap| self.order(self.cast.taps[tap], order(tap)))
    }

    fn enlist(&mut self, node: Node) -> Result<()> {
        if self.names.contains_key(&node) {
            return Ok(());
        }
        let name = self
            .post
            .mesh
            .directory()
            .agents
            .get(&node)
            .map(|entry| entry.name.clone());
        self.names
            .insert(node, name.unwrap_or("this process".into()));
        self.awaited.insert(node);
        self.order(node, Order::Join(self.terms.clone().into()))?;
        let lost = Vec::from_iter(
            (0..self.cast.taps.len()).filter(|&tap| self.dead.contains(&self.cast.taps[tap])),
        );
        lost.into_iter()
            .try_for_each(|tap| self.order(node, Order::Lost { tap }))
    }

    fn ask(&mut self) -> Result<()> {
        let idle = Vec::from_iter(
            self.names
                .keys()
                .copied()
                .filter(|node| !self.dead.contains(node) && self.awaited.insert(*node)),
        );
        idle.into_iter()
            .try_for_each(|node| self.order(node, Order::Report))
    }

    fn hear_awaited(&mut self) -> Result<(), Halt> {
        while !self.awaited.is_empty() {
            self.listen()?;
        }
        Ok(())
    }

    /// Places a fragment that has no host, and if it `is_due`, moves one that would be better off elsewhere.
    fn site(&mut self, query: usize, is_due: bool) -> Result<()> {
        let station = &mut self.stations[query];
        if station.is_done || (station.host.is_some() && (!is_due || station.is_unsettled)) {
            return Ok(());
        }
        let (own, directory) = (self.post.mesh.node, self.post.mesh.directory().clone());
        let distances = |&node: &Node| {
            let to = |end: &Node| {
                if self.dead.contains(end) {
                    Some(0.0)
                } else {
                    directory.rtt_ms(own, node, *end)
                }
            };
            Some((
                node,
                self.cast
                    .taps
                    .iter()
                    .chain([&own])
                    .map(to)
                    .collect::<Option<Vec<f64>>>()?,
            ))
        };
        let anyone = Vec::from_iter(directory.agents.keys().copied().chain([own]));
        let allowed = if self.cast.hosts.is_empty() {
            &anyone
        } else {
            &self.cast.hosts
        };
        let alive = allowed.iter().filter(|node| !self.dead.contains(node));
        let (mut candidates, distances): (Vec<Node>, Vec<_>) = alive.filter_map(distances).unzip();
        let present = candidates
            .iter()
            .position(|&node| Some(node) == station.host);
        let chosen = match present.filter(|_| self.cast.move_every.is_some()) {
            _ if candidates.is_empty() => 0,
            Some(present) => (present + 1) % candidates.len(),
            None => host_choice::choose(&distances, &station.rates, present)?,
        };
        station
            .rates
            .inputs
            .iter_mut()
            .chain([&mut station.rates.output])
            .for_each(|bytes| *bytes *= MEMORY);
        candidates.push(own);
        let (host, old) = (candidates[chosen], station.host);
        if old == Some(host) {
            return Ok(());
        }
        let order = station.move_to(host, query);
        self.enlist(host)?;
        self.order(host, order)?;
        let RemoteQuery {
            query: named,
            epoch,
            ..
        } = &self.stations[query];
        if *epoch > 1 {
            tracing::info!("query {} moves to {}", named.name, self.names[&host]);
        } else {
            tracing::debug!("query {} starts at {}", named.name, self.names[&host]);
        }
        old.map_or(Ok(()), |old| self.order(old, Order::Unhost { query }))
    }

    /// Takes the news that comes within a short while, and then looks for deaths.
    fn listen(&mut self) -> Result<(), Halt> {
        let is_gone =
            |node: &Node| !self.dead.contains(node) && !self.post.is_present(Party::Member(*node));
        let gone = Vec::from_iter(self.names.keys().copied().filter(is_gone));
        self.post.exchange(if gone.is_empty() {
            LOOK
        } else {
            Duration::ZERO
        })?;
        while let Some(letter) = self.post.next()? {
            let (Party::Member(node), Message::News(news), bytes) = letter else {
                return Err(malformed().into());
            };
            let name = self.names.get(&node).ok_or_else(malformed)?;
            match news {
                News::Joined => _ = self.awaited.remove(&node),
                News::Status(status) => self.enter(node, *status),
                News::Failed(cause) if node == self.post.mesh.node => {
                    return Err(Error::failure(cause).into());
                }
                News::Failed(cause) => {
                    return Err(
                        Error::failure(format!("agent {name}: {}", printable(&cause))).into(),
                    );
                }
                News::Fragment { query, epoch, step } => {
                    let station = self.stations.get_mut(query).ok_or_else(malformed)?;
                    if station.epoch == epoch && !station.is_done {
                        station.rates.output += bytes as f64;
                        self.follow(query, step)?;
                    }
                }
            }
        }
        Ok(gone.into_iter().try_for_each(|node| self.bury(node))?)
    }

    fn follow(&mut self, query: usize, step: Step) -> Result<(), Halt> {
        let station = &mut self.stations[query];
        match step {
            Step::Rows(rows) => station.write(&rows)?,
            Step::Reached { watermark, missed } => {
                station.missed_windows += missed.len() as u64;
                for window in missed.iter().filter(|_| station.missed_windows <= 10) {
                    let (start, end) = (time(window.start), time(window.end));
                    tracing::warn!(
                        "query {}: the window from {start} to {end} was wholly lost, and has no row",
                        station.query.name
                    );
                }
                station.reach(watermark)?;
            }
            Step::Checkpoint(checkpoint) => {
                station.is_unsettled = false;
                let next = station.checkpoint.insert(checkpoint).next.clone();
                self.tell_taps(|tap| Order::Release {
                    query,
                    before: next.get(tap).copied().unwrap_or(0),
                })?;
            }
            Step::Misses { tap, from } => {
                let tap = &self.names[self.cast.taps.get(tap).ok_or_else(malformed)?];
                tracing::warn!(
                    "query {}: the windows that end after {} lack the packets of tap {tap}",
                    station.query.name,
                    time(from)
                );
            }
            Step::Done => {
                station.finish()?;
                self.tell_taps(|_| Order::Release {
                    query,
                    before: u64::MAX,
                })?;
            }
        }
        Ok(())
    }

    fn enter(&mut self, node: Node, status: Status) {
        self.awaited.remove(&node);
        let mut books = self.shared.books.lock();
        let old = books.enter(node, status).tap.unwrap_or_default();
        let Some((new, tap)) = books.statuses[&node]
            .tap
            .as_ref()
            .zip(self.cast.taps.iter().position(|&tap| tap == node))
        else {
            return;
        };
        for notice in new
            .notices
            .iter()
            .filter(|notice| !old.notices.contains(notice))
        {
            tracing::warn!("tap {}: {}", self.names[&node], printable(notice));
        }
        for (query, (station, bytes)) in self.stations.iter_mut().zip(&new.parcel_bytes).enumerate()
        {
            station.rates.inputs[tap] +=
                bytes.saturating_sub(old.parcel_bytes.get(query).copied().unwrap_or(0)) as f64;
        }
    }

    fn bury(&mut self, node: Node) -> Result<()> {
        self.dead.insert(node);
        self.awaited.remove(&node);
        let mut orphans = self
            .stations
            .iter_mut()
            .filter(|station| station.host == Some(node) && !station.is_done)
            .peekable();
        let had_fragments = orphans.peek().is_some();
        orphans.for_each(|station| station.host = None);
        let Some(tap) = self.cast.taps.iter().position(|&tap| tap == node) else {
            if had_fragments {
                tracing::warn!(
                    "host {} is gone; its queries go on from their checkpoints, and no window is harmed",
                    self.names[&node]
                );
            }
            return Ok(());
        };
        tracing::warn!(
            "tap {} is gone; the run goes on without it, and kept() is NULL where it is missed",
            self.names[&node]
        );
        self.shared.books.lock().is_a_tap_lost = true;
        Vec::from_iter(self.names.keys().copied())
            .into_iter()
            .try_for_each(|member| self.order(member, Order::Lost { tap }))
    }

    fn end_period(&mut self) -> Result<()> {
        let mut books = self.shared.books.lock();
        books.queries = self.stations.iter().map(RemoteQuery::report).collect();
        books.network_bytes = self.post.network_bytes;
        let (period, latencies) = books.end_period(self.shared.epoch.elapsed().as_secs_f64());
        drop(books);
        (self.on_period)(&period, &latencies)
    }
}
