//! Sources that link to others: what is known of each, which of them a strategy sends scouts to, and how often.
//!
//! Two indexes follow the sources: a weight for dispatching scouts, and a ranking of those that need reading. Whatever
//! changes a source must then call [`SourceGraph::reindex`].

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rand::RngExt;
use rand_distr::weighted::WeightedTreeIndex;

use super::colony::{Rng, Sources};
use super::strategy::Strategy;

/// A source of at least this quality is good, and any other is poor. Lower admits more links, and less selectively.
pub const GOOD_QUALITY: f64 = 0.3;

/// How many poor sources in a row `leaving` and `energy` go through.
pub const MAX_POOR_IN_A_ROW: u32 = 3;

// Where hints are used, the shares of a link's hint and of its referrer's quality in the guess at a quality. The hint
// counts for more, since it is about the target itself.
const HINT_SHARE: f64 = 0.7;
const REFERRER_SHARE: f64 = 0.3;

/// Added to an expected quality of 0 or more to make a weight, so that every admitted source can be drawn.
const WEIGHT_OFFSET: f64 = 0.01;

/// The same for `hinted`. It is larger because the sum is then raised to a power.
const HINTED_WEIGHT_OFFSET: f64 = 0.05;

/// That power. Sources with no hint are many, and with weights in proportion they would get most of the scouts.
const HINTED_WEIGHT_EXPONENT: i32 = 4;

/// With `hinted`, the chance of following a link is its target's expected quality to this power. A higher one keeps
/// foragers off more of the doubtful links.
const HINTED_FOLLOW_EXPONENT: i32 = 2;

/// Weights and ranks are whole numbers of this many parts, so that they add exactly and have a total order.
const FIXED_POINT_SCALE: f64 = 1e9;

/// A link from one source to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// The source that it points to.
    pub to: usize,
    /// From 0 to 1: how good the link itself, such as its text, makes its target look.
    pub hint: f64,
}

/// What is known of one source. Times are counts of readings.
#[derive(Default)]
pub struct Source {
    /// As it was last read; `None` if it never was.
    pub quality: Option<f64>,
    /// When it was last read; 0 if it never was.
    pub read_time: u64,
    /// When that reading expires; `None` if it has, or there is none.
    pub expiry_time: Option<u64>,
    /// Its links at the last reading, in order of their targets.
    pub links: Vec<Link>,
    /// The best hint of a link to it since it was last read.
    pub hint: f64,
    /// The best quality of a source that links to it.
    referrer_quality: f64,
    /// The fewest poor sources in a row that end a path to it; `None` until a link to it is found.
    pub poor_before: Option<u32>,
    /// Whether it is in the dispatch room, so that scouts can be sent to it.
    pub is_admitted: bool,
    /// Its entry in [`SourceGraph::unread`], if it has one.
    rank: Option<Rank>,
}

/// The order of the sources that need reading: the best expected first, then the longest unread, then the first found.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    expected_quality: Reverse<u64>,
    read_time: u64,
    source: usize,
}

/// The sources found so far, and the links between them.
pub struct SourceGraph {
    strategy: Strategy,
    /// By number. It grows as links to new sources are found.
    pub sources: Vec<Source>,
    /// For each source, its weight in the draw for a scout; 0 unless it is admitted.
    weights: WeightedTreeIndex<u64>,
    /// The sources that were never read, or whose reading has expired.
    unread: BTreeSet<Rank>,
}

impl SourceGraph {
    /// A graph of `starts` sources, all admitted and unread.
    pub fn new(strategy: Strategy, starts: usize) -> Self {
        let mut graph = Self {
            strategy,
            sources: Vec::new(),
            weights: WeightedTreeIndex::new([0; 0]).expect("an empty list has no invalid weight"),
            unread: BTreeSet::new(),
        };
        for source in 0..starts {
            graph.get_or_add(source).is_admitted = true;
            graph.reindex(source);
        }
        graph
    }

    /// The source of this number, which is added if it is new.
    pub fn get_or_add(&mut self, source: usize) -> &mut Source {
        while self.sources.len() <= source {
            self.sources.push(Source::default());
            self.weights.push(0).expect("zero is a valid weight");
        }
        &mut self.sources[source]
    }

    /// How many sources need reading.
    pub fn unread_count(&self) -> usize {
        self.unread.len()
    }

    /// The highest ranked of the sources that need reading.
    pub fn best_unread(&self) -> Option<usize> {
        self.unread.first().map(|rank| rank.source)
    }

    /// Tells a link's target of the link. It is from a source of `referrer_quality`, which ends a path of
    /// `poor_in_a_row` poor ones.
    pub fn note_link(&mut self, link: Link, referrer_quality: f64, poor_in_a_row: u32) {
        let is_referrer_good = referrer_quality >= GOOD_QUALITY;
        let admits_target = match self.strategy {
            Strategy::All => true,
            Strategy::Leaving => poor_in_a_row < MAX_POOR_IN_A_ROW,
            Strategy::Good | Strategy::Combined => is_referrer_good,
            Strategy::Hinted => is_referrer_good || link.hint > 0.0,
            Strategy::Basic | Strategy::Weighted | Strategy::Energy => false,
            Strategy::BreadthFirst | Strategy::BestFirst => false,
        };

        let target = self.get_or_add(link.to);
        target.hint = target.hint.max(link.hint);
        target.referrer_quality = target.referrer_quality.max(referrer_quality);
        if target.poor_before.is_none_or(|known| poor_in_a_row < known) {
            target.poor_before = Some(poor_in_a_row);
        }
        target.is_admitted |= admits_target;
        self.reindex(link.to);
    }

    /// Brings a source's weight and rank in line with what is known of it.
    pub fn reindex(&mut self, source: usize) {
        let weight = (self.dispatch_weight(source) * FIXED_POINT_SCALE) as u64;
        self.weights
            .update(source, weight)
            .expect("the weights are far from overflow");

        let expected_quality = (self.expected_quality(source) * FIXED_POINT_SCALE) as u64;
        let known = &mut self.sources[source];
        if let Some(old_rank) = known.rank.take() {
            self.unread.remove(&old_rank);
        }
        if known.expiry_time.is_none() {
            let rank = Rank {
                expected_quality: Reverse(expected_quality),
                read_time: known.read_time,
                source,
            };
            known.rank = Some(rank);
            self.unread.insert(rank);
        }
    }

    /// How often scouts are sent to a source, relative to the others.
    fn dispatch_weight(&self, source: usize) -> f64 {
        if !self.sources[source].is_admitted {
            return 0.0;
        }
        let expected = self.expected_quality(source);
        match self.strategy {
            Strategy::Hinted => (expected + HINTED_WEIGHT_OFFSET).powi(HINTED_WEIGHT_EXPONENT),
            Strategy::Combined | Strategy::Weighted => expected + WEIGHT_OFFSET,
            _ => 1.0,
        }
    }

    /// A source's last quality, or a guess from the links to it.
    fn expected_quality(&self, source: usize) -> f64 {
        let known = &self.sources[source];
        match self.strategy {
            // With all expectations equal, the ranking is the order in which sources were found.
            Strategy::BreadthFirst => 0.0,
            Strategy::Hinted | Strategy::BestFirst => {
                let by_referrer = REFERRER_SHARE * known.referrer_quality;
                let by_hint = HINT_SHARE * known.hint + by_referrer * known.hint;
                known.quality.unwrap_or(by_referrer).max(by_hint)
            }
            _ => known.quality.unwrap_or(known.referrer_quality),
        }
    }
}

impl Sources for SourceGraph {
    /// A quality is unknown again once its reading has expired.
    fn quality(&self, source: usize) -> Option<f64> {
        let known = &self.sources[source];
        if known.expiry_time.is_some() {
            known.quality
        } else {
            None
        }
    }

    fn dispatch(&self, rng: &mut Rng) -> usize {
        self.weights
            .try_sample(rng)
            .expect("the starting sources are always admitted")
    }

    /// The target of a random link. With hints, the bee may stay instead, the more often the less it expects there.
    fn neighbour(&self, source: usize, rng: &mut Rng) -> usize {
        let links = &self.sources[source].links;
        if links.is_empty() {
            return source;
        }
        let target = links[rng.random_range(0..links.len())].to;
        if self.strategy != Strategy::Hinted {
            return target;
        }
        let follow_probability = self.expected_quality(target).powi(HINTED_FOLLOW_EXPONENT);
        if rng.random::<f64>() < follow_probability {
            target
        } else {
            source
        }
    }
}
