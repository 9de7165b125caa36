//! A search among sources that lead to others and are dear to read. It says which to read next, and is told what was
//! there.
//!
//! A bee's visit to a source that was read costs nothing until that reading expires, which it does only in a watch.
//! Time is counted in readings.

use std::collections::BTreeSet;

use rand::SeedableRng;

use super::graph::{GOOD, Lead, MAX_POOR, Room};
use super::{Colony, Rng, Rules, Strategy};

/// After this many rounds in which no bee came to an unread source, the bees are taken to be stuck.
const IDLE_ROUNDS: usize = 30;

/// The least time for which a reading holds.
const MIN_REST: u64 = 20;

/// In a watch, one reading in this many goes to the sources in turn, so that no change is missed for good.
const SWEEP: u64 = 3;

/// A quality that moves by more than this has changed.
const CHANGE: f64 = 0.1;

pub struct Scouting {
    room: Room,
    colony: Colony,
    starts: usize,
    is_watching: bool,
    now: u64,
    /// How many sources have been read.
    read: u64,
    expiries: BTreeSet<(u64, usize)>,
    /// Where the sweep goes on.
    swept: usize,
}

impl Scouting {
    /// The first `starts` sources, at least one, are known from the outset.
    pub fn new(
        strategy: Strategy,
        rules: Rules,
        seed: u64,
        starts: usize,
        is_watching: bool,
    ) -> Self {
        let rules = Rules {
            energy: if strategy == Strategy::Energy {
                MAX_POOR
            } else {
                0
            },
            ..rules
        };
        let colony = Colony::new(rules, Rng::seed_from_u64(seed));
        Self {
            room: Room::new(strategy, starts),
            colony,
            starts,
            is_watching,
            now: 0,
            read: 0,
            expiries: BTreeSet::new(),
            swept: 0,
        }
    }

    /// Whether a source has a reading that still holds.
    pub fn is_fresh(&self, source: usize) -> bool {
        self.room
            .sources
            .get(source)
            .is_some_and(|source| source.expiry.is_some())
    }

    /// How many sources have no reading.
    pub fn unread(&self) -> usize {
        self.room.unread.len()
    }

    /// The source to read next; `None` if there is none, or the strategy can't get to one.
    pub fn next(&mut self) -> Option<usize> {
        loop {
            while let Some(&(_, source)) = self
                .expiries
                .first()
                .filter(|&&(expiry, _)| expiry <= self.now)
            {
                self.expire(source);
            }
            let (strategy, best) = (
                self.room.strategy,
                self.room.unread.first().map(|&(.., source)| source),
            );
            if self.is_watching && self.now.is_multiple_of(SWEEP) && best.is_some() {
                let mut in_turn = (self.swept..self.room.sources.len()).chain(0..self.swept);
                return in_turn
                    .find(|&source| !self.is_fresh(source))
                    .inspect(|source| self.swept = source + 1);
            }
            let has_bees = !matches!(strategy, Strategy::BreadthFirst | Strategy::BestFirst);
            let rounds = if has_bees && best.is_some() {
                IDLE_ROUNDS
            } else {
                0
            };
            let found = (0..rounds).find_map(|_| self.colony.fly(&self.room));
            // The paper needs a good start. Where it admits only the leads of good sources, we go on without one.
            let may_scout = !matches!(
                strategy,
                Strategy::Basic | Strategy::Weighted | Strategy::Energy | Strategy::Leaving
            );
            if let Some(source) = found.or(best.filter(|_| may_scout)) {
                return Some(source);
            }
            self.now = self.expiries.first()?.0;
        }
    }

    /// Takes a reading. A source that could not be read has no quality and no leads.
    pub fn learn(&mut self, at: usize, quality: f64, mut leads: Vec<Lead>) {
        self.now += 1;
        leads.sort_by_key(|lead| lead.to);
        let source = self.room.reach(at);
        let (before, old_leads) = (
            source.quality.replace(quality),
            std::mem::take(&mut source.leads),
        );
        source.read_at = self.now;
        let poor = if quality >= GOOD {
            0
        } else {
            source.poor_before.unwrap_or(0).saturating_add(1)
        };
        self.read += u64::from(before.is_none());
        for &lead in &leads {
            let old = old_leads
                .binary_search_by_key(&lead.to, |old| old.to)
                .map(|place| old_leads[place].hint);
            let is_news = lead.hint > old.unwrap_or(0.0);
            self.room.follow(
                Lead {
                    hint: if is_news { lead.hint } else { 0.0 },
                    ..lead
                },
                quality,
                poor,
            );
            // A new hint at a source that was poor is a sign that it no longer is.
            if before.is_some() && is_news && self.room.sources[lead.to].quality < Some(GOOD) {
                self.expire(lead.to);
            }
        }
        if before.is_some_and(|before| (before - quality).abs() > CHANGE) {
            (0..self.starts).for_each(|start| self.expire(start));
        }
        self.expire(at);
        let expiry = if self.is_watching {
            self.now + self.rest(at, quality, leads.len())
        } else {
            u64::MAX
        };
        self.expiries
            .extend(self.is_watching.then_some((expiry, at)));
        let source = &mut self.room.sources[at];
        (source.expiry, source.hint, source.leads, source.is_admitted) =
            (Some(expiry), 0.0, leads, true);
        self.room.reweigh(at);
    }

    /// How long a reading holds. It grows with the number of sources, so that repeats leave time for the rest, and is
    /// shorter for a good source or one with many leads.
    fn rest(&self, source: usize, quality: f64, leads: usize) -> u64 {
        let worth = 1.0 + 6.0 * quality + (leads as f64 / 10.0).min(4.0);
        MIN_REST
            + if source < self.starts {
                self.starts as u64
            } else {
                (self.read as f64 / worth) as u64
            }
    }

    fn expire(&mut self, source: usize) {
        if let Some(expiry) = self.room.sources[source].expiry.take() {
            self.expiries.remove(&(expiry, source));
            self.room.reweigh(source);
        }
    }
}
