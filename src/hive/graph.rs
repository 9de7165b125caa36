//! The dispatch room, where sources lead to others: which of them each strategy lets in, and with what weight.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rand::RngExt;
use rand_distr::weighted::WeightedTreeIndex;

use super::{Land, Rng, Strategy};

/// The quality from which a source is good, and below which it is poor.
pub const GOOD: f64 = 0.3;

/// For `leaving` and `energy`.
pub const MAX_POOR: u32 = 3;

/// One source's pointer to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lead {
    pub to: usize,
    /// From 0 to 1: how good the pointer itself makes its target look.
    pub hint: f64,
}

/// The most promising first, then the longest unread, then the first found.
type Rank = (Reverse<u64>, u64, usize);

#[derive(Default)]
pub struct Source {
    /// As it was last read.
    pub quality: Option<f64>,
    /// When that was; 0 for never.
    pub read_at: u64,
    /// When that reading expires; `None` if it has, or there is none.
    pub expiry: Option<u64>,
    pub leads: Vec<Lead>,
    /// The best hint at it since it was last read, and the best quality of a source that leads to it.
    pub hint: f64,
    referred: f64,
    /// The fewest poor sources in a row on a way to it.
    pub poor_before: Option<u32>,
    /// Whether it is in the dispatch room.
    pub is_admitted: bool,
    /// Its place in `Room::unread`.
    rank: Option<Rank>,
}

pub struct Room {
    pub strategy: Strategy,
    pub sources: Vec<Source>,
    weights: WeightedTreeIndex<u64>,
    /// The sources that have no reading now.
    pub unread: BTreeSet<Rank>,
}

impl Land for Room {
    fn quality(&self, source: usize) -> Option<f64> {
        self.sources[source]
            .expiry
            .and(self.sources[source].quality)
    }

    fn dispatch(&self, rng: &mut Rng) -> usize {
        self.weights
            .try_sample(rng)
            .expect("the first sources are always in the room")
    }

    /// A lead at random. With hints, a bee takes it only as often as it is promising, and otherwise stays.
    fn onward(&self, source: usize, rng: &mut Rng) -> usize {
        let leads = &self.sources[source].leads;
        if leads.is_empty() {
            return source;
        }
        let to = leads[rng.random_range(0..leads.len())].to;
        let is_worth =
            self.strategy != Strategy::Hinted || rng.random::<f64>() < self.promise(to).powi(2);
        if is_worth { to } else { source }
    }
}

impl Room {
    /// The first `starts` sources are in it from the outset.
    pub fn new(strategy: Strategy, starts: usize) -> Self {
        let weights = WeightedTreeIndex::new([0; 0]).expect("no weight is wrong");
        let mut room = Self {
            strategy,
            sources: Vec::new(),
            weights,
            unread: BTreeSet::new(),
        };
        for source in 0..starts {
            room.reach(source).is_admitted = true;
            room.reweigh(source);
        }
        room
    }

    /// The quality of a source, or a guess at it.
    fn promise(&self, source: usize) -> f64 {
        let Source {
            quality,
            hint,
            referred,
            ..
        } = self.sources[source];
        match self.strategy {
            Strategy::BreadthFirst => 0.0,
            Strategy::Hinted | Strategy::BestFirst => quality
                .unwrap_or(0.3 * referred)
                .max(0.7 * hint + 0.3 * referred * hint),
            _ => quality.unwrap_or(referred),
        }
    }

    /// Brings a source's weight and rank in line with what is known of it.
    pub fn reweigh(&mut self, source: usize) {
        let promise = self.promise(source);
        let weight = match self.strategy {
            _ if !self.sources[source].is_admitted => 0.0,
            // Unhinted sources are many, and a weight in proportion would let them drown the few that are hinted.
            Strategy::Hinted => (promise + 0.05).powi(4),
            Strategy::Combined | Strategy::Weighted => promise + 0.01,
            _ => 1.0,
        };
        self.weights
            .update(source, (weight * 1e9) as u64)
            .expect("the weights are far from overflow");
        let Source {
            rank,
            expiry,
            read_at,
            ..
        } = &mut self.sources[source];
        rank.take().map(|rank| self.unread.remove(&rank));
        if expiry.is_none() {
            self.unread
                .insert(*rank.insert((Reverse((promise * 1e9) as u64), *read_at, source)));
        }
    }

    pub fn reach(&mut self, source: usize) -> &mut Source {
        while self.sources.len() <= source {
            self.sources.push(Source::default());
            self.weights.push(0).expect("zero is a weight");
        }
        &mut self.sources[source]
    }

    /// Takes note of a lead from a source of this quality, which is the last of `poor` poor ones in a row.
    pub fn follow(&mut self, Lead { to, hint }: Lead, quality: f64, poor: u32) {
        let is_admitted = match self.strategy {
            Strategy::All => true,
            Strategy::Leaving => poor < MAX_POOR,
            Strategy::Good | Strategy::Combined => quality >= GOOD,
            Strategy::Hinted => quality >= GOOD || hint > 0.0,
            _ => false,
        };
        let target = self.reach(to);
        (target.hint, target.referred) = (target.hint.max(hint), target.referred.max(quality));
        target.poor_before = Some(target.poor_before.unwrap_or(poor).min(poor));
        target.is_admitted |= is_admitted;
        self.reweigh(to);
    }
}
