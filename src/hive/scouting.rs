//! A search among sources that link to others and are expensive to read. It says which to read next, and is told what
//! was there.
//!
//! A bee's visit to a source that has been read costs nothing until that reading expires. Readings expire only when
//! the search is watching for changes. Time is counted in readings, so no clock is needed.

use std::collections::BTreeSet;

use rand::SeedableRng;

use super::colony::{Colony, Rng};
use super::graph::{GOOD_QUALITY, Link, MAX_POOR_IN_A_ROW, SourceGraph};
use super::rules::Rules;
use super::strategy::Strategy;

/// After this many rounds in which no bee came to an unread source, the bees are taken to be stuck. More gives them
/// longer to find one, and spends more time between readings.
const MAX_IDLE_ROUNDS: usize = 30;

/// When watching, one reading in this many goes to the sources in turn, so that no change is missed for good.
const READINGS_PER_SWEEP_STEP: u64 = 3;

/// A quality that moves by more than this has changed. Less would have small edits send the search back to its starts.
const MIN_QUALITY_CHANGE: f64 = 0.1;

/// A reading holds for at least this many others, so that a few good sources can't take them all.
const MIN_LIFETIME_READINGS: u64 = 20;

// How much more often a source is read again than a poor one with no links. Higher values see its changes sooner, at
// the expense of the other sources.
/// What a quality of 1 adds to that factor.
const REREAD_BONUS_FOR_QUALITY: f64 = 6.0;
/// This many links add 1 to it, since a source with many links is where new ones appear.
const LINKS_PER_REREAD_BONUS: f64 = 10.0;
/// The most that links add.
const MAX_REREAD_BONUS_FOR_LINKS: f64 = 4.0;

/// When a source's reading expires. The earliest sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Expiry {
    time: u64,
    source: usize,
}

/// One search. The caller alternates [`Scouting::next`] and [`Scouting::learn`].
pub struct Scouting {
    strategy: Strategy,
    graph: SourceGraph,
    colony: Colony,
    /// The sources numbered below this were known from the outset.
    starts: usize,
    /// Whether readings expire, so that sources are read again.
    is_watching: bool,
    /// The readings so far. It also jumps to the next expiry when there is nothing to read.
    now: u64,
    /// How many different sources have been read.
    sources_read: u64,
    /// Of the readings that still hold. It is empty unless watching.
    expiries: BTreeSet<Expiry>,
    /// The source from which the sweep goes on.
    sweep_position: usize,
}

impl Scouting {
    /// The first `starts` sources, at least one, are known from the outset.
    pub fn new(
        strategy: Strategy,
        mut rules: Rules,
        seed: u64,
        starts: usize,
        is_watching: bool,
    ) -> Self {
        rules.energy = match strategy {
            Strategy::Energy => MAX_POOR_IN_A_ROW,
            _ => 0,
        };
        Self {
            strategy,
            graph: SourceGraph::new(strategy, starts),
            colony: Colony::new(rules, Rng::seed_from_u64(seed)),
            starts,
            is_watching,
            now: 0,
            sources_read: 0,
            expiries: BTreeSet::new(),
            sweep_position: 0,
        }
    }

    /// Whether a source has a reading that still holds.
    pub fn is_fresh(&self, source: usize) -> bool {
        let known = self.graph.sources.get(source);
        known.is_some_and(|known| known.expiry_time.is_some())
    }

    /// How many sources have no reading that still holds.
    pub fn unread(&self) -> usize {
        self.graph.unread_count()
    }

    /// The source to read next; `None` if there is none, or the strategy can't get to one.
    pub fn next(&mut self) -> Option<usize> {
        loop {
            while let Some(&expiry) = self.expiries.first()
                && expiry.time <= self.now
            {
                self.expire(expiry.source);
            }
            if let Some(source) = self.choose_unread() {
                return Some(source);
            }
            // Nothing can be read now, so time skips to the next expiry. If there is none, the search is over.
            self.now = self.expiries.first()?.time;
        }
    }

    /// Picks among the sources that need reading: by the sweep, by the bees, or else by rank.
    fn choose_unread(&mut self) -> Option<usize> {
        let best_ranked = self.graph.best_unread()?;
        if self.is_watching && self.now.is_multiple_of(READINGS_PER_SWEEP_STEP) {
            return self.sweep();
        }
        match self.strategy {
            Strategy::BreadthFirst | Strategy::BestFirst => Some(best_ranked),
            // These are defined by where their bees can't go, so they stop when the bees are stuck.
            Strategy::Basic | Strategy::Weighted | Strategy::Energy | Strategy::Leaving => {
                self.fly_to_unread()
            }
            // The paper needs a good starting source. We depart from it, and go on by rank when the bees are stuck.
            Strategy::Hinted | Strategy::Combined | Strategy::Good | Strategy::All => {
                Some(self.fly_to_unread().unwrap_or(best_ranked))
            }
        }
    }

    /// The next source in order of number that needs reading, going round from the last to the first.
    fn sweep(&mut self) -> Option<usize> {
        let source = (self.sweep_position..self.graph.sources.len())
            .chain(0..self.sweep_position)
            .find(|&source| !self.is_fresh(source))?;
        self.sweep_position = source + 1;
        Some(source)
    }

    /// Moves the bees until one comes to a source that needs reading; `None` if they are stuck.
    fn fly_to_unread(&mut self) -> Option<usize> {
        for _ in 0..MAX_IDLE_ROUNDS {
            if let Some(source) = self.colony.fly(&self.graph) {
                return Some(source);
            }
        }
        None
    }

    /// Records a reading. A source that could not be read has a quality of 0 and no links.
    pub fn learn(&mut self, source: usize, quality: f64, mut links: Vec<Link>) {
        self.now += 1;
        links.sort_by_key(|link| link.to);

        let known = self.graph.get_or_add(source);
        let old_quality = known.quality.replace(quality);
        let old_links = std::mem::take(&mut known.links);
        known.read_time = self.now;
        let poor_in_a_row = if quality >= GOOD_QUALITY {
            0
        } else {
            known.poor_before.unwrap_or(0).saturating_add(1)
        };
        if old_quality.is_none() {
            self.sources_read += 1;
        }

        for &link in &links {
            // A hint counts once. If every reading repeated it, a misleading link would keep attracting bees.
            let is_new_hint = link.hint > hint_for(link.to, &old_links);
            let hint = if is_new_hint { link.hint } else { 0.0 };
            self.graph
                .note_link(Link { hint, ..link }, quality, poor_in_a_row);

            // A hint that has appeared for a poor source suggests that it has improved.
            let target_quality = self.graph.sources[link.to].quality;
            let is_target_poor = target_quality.is_some_and(|quality| quality < GOOD_QUALITY);
            if old_quality.is_some() && is_new_hint && is_target_poor {
                self.expire(link.to);
            }
        }

        // One change suggests others, and the starts are the likeliest to link to them.
        if old_quality.is_some_and(|old| (old - quality).abs() > MIN_QUALITY_CHANGE) {
            for start in 0..self.starts {
                self.expire(start);
            }
        }

        self.renew(source, quality, links);
    }

    /// Replaces a source's last reading with one that holds from now.
    fn renew(&mut self, source: usize, quality: f64, links: Vec<Link>) {
        self.expire(source);
        let mut time = u64::MAX;
        if self.is_watching {
            time = self.now + self.lifetime(source, quality, links.len());
            self.expiries.insert(Expiry { time, source });
        }

        let known = &mut self.graph.sources[source];
        known.expiry_time = Some(time);
        known.hint = 0.0;
        known.links = links;
        known.is_admitted = true;
        self.graph.reindex(source);
    }

    /// For how many readings a new one holds. It grows with the number of sources, so that repeats leave time for the
    /// rest, and is shorter for a start, a good source or one with many links.
    fn lifetime(&self, source: usize, quality: f64, link_count: usize) -> u64 {
        if source < self.starts {
            return MIN_LIFETIME_READINGS + self.starts as u64;
        }
        let link_bonus =
            (link_count as f64 / LINKS_PER_REREAD_BONUS).min(MAX_REREAD_BONUS_FOR_LINKS);
        let reread_factor = 1.0 + REREAD_BONUS_FOR_QUALITY * quality + link_bonus;
        MIN_LIFETIME_READINGS + (self.sources_read as f64 / reread_factor) as u64
    }

    /// Ends a source's reading now, if it has one that still holds.
    fn expire(&mut self, source: usize) {
        if let Some(time) = self.graph.sources[source].expiry_time.take() {
            self.expiries.remove(&Expiry { time, source });
            self.graph.reindex(source);
        }
    }
}

/// The hint of the link to `target` among `links`, which are in order of their targets; 0 if there is none.
fn hint_for(target: usize, links: &[Link]) -> f64 {
    match links.binary_search_by_key(&target, |link| link.to) {
        Ok(index) => links[index].hint,
        Err(_) => 0.0,
    }
}
