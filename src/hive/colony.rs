//! The bees, and how each passes between scouting, foraging, dancing and observing.
//!
//! In a round every bee moves once, in a fixed order. A forager at a source of unknown quality pauses the round until
//! the caller has found that quality, so the colony itself does nothing that could be slow or fail.

use std::cmp::Reverse;

use rand::RngExt;

use super::rules::Rules;

/// The generator of all the hive's random draws.
pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// What a colony searches. Sources are numbered from 0 with few gaps, since the colony keeps counts by number.
pub trait Sources {
    /// From 0 to 1; `None` if the caller has yet to find it.
    fn quality(&self, source: usize) -> Option<f64>;

    /// A source for a scout: the paper's dispatch room.
    fn dispatch(&self, rng: &mut Rng) -> usize;

    /// Where a forager goes next when it does not dance. By default it stays.
    fn neighbour(&self, source: usize, _: &mut Rng) -> usize {
        source
    }
}

#[derive(Clone, Copy)]
enum Bee {
    Scout,
    Forager {
        source: usize,
        /// How many more sources it may reject and still try a neighbour.
        energy: u32,
    },
    Dancer {
        source: usize,
        /// The rounds until it goes back to the source.
        rounds_left: u32,
    },
    Observer {
        /// The rounds in which it has followed no dancer.
        rounds_waited: u32,
    },
}

impl Bee {
    /// The source that it forages at or dances for.
    fn source(self) -> Option<usize> {
        match self {
            Self::Forager { source, .. } | Self::Dancer { source, .. } => Some(source),
            Self::Scout | Self::Observer { .. } => None,
        }
    }

    /// The source that it dances for.
    fn dance(self) -> Option<usize> {
        match self {
            Self::Dancer { source, .. } => Some(source),
            _ => None,
        }
    }
}

/// The colony's use of one source.
#[derive(Clone, Copy, Default)]
struct SourceUse {
    /// Its foragers and its dancers.
    bees: u32,
    dancers: u32,
    /// The share of its food that is missing. It stays 0 unless the rules have food.
    eaten: f64,
}

/// A hive's bees, and the round that they are in.
pub struct Colony {
    rules: Rules,
    rng: Rng,
    bees: Vec<Bee>,
    /// The index of the bee that moves next.
    next_bee: usize,
    /// By source, up to the highest that a bee has visited. Updated as each bee moves.
    uses: Vec<SourceUse>,
    /// The source of each dancer, in no order, for observers to pick from.
    dances: Vec<usize>,
}

impl Colony {
    /// A colony in which every bee is a scout.
    pub fn new(rules: Rules, rng: Rng) -> Self {
        Self {
            rules,
            rng,
            bees: vec![Bee::Scout; rules.bees],
            next_bee: 0,
            uses: Vec::new(),
            dances: Vec::new(),
        }
    }

    /// Moves the bees to the end of the round, and returns `None`. If a bee needs a quality that is not known, it stops
    /// there and returns that source; the next call goes on with the same bee.
    pub fn fly(&mut self, sources: &impl Sources) -> Option<usize> {
        while let Some(&before) = self.bees.get(self.next_bee) {
            let after = match before {
                Bee::Scout => {
                    let source = sources.dispatch(&mut self.rng);
                    self.new_forager(source)
                }
                Bee::Forager { source, energy } => {
                    let Some(quality) = sources.quality(source) else {
                        return Some(source);
                    };
                    self.forage(sources, source, quality, energy)
                }
                Bee::Dancer {
                    source,
                    rounds_left,
                } => self.dance(source, rounds_left),
                Bee::Observer { rounds_waited } => self.observe(sources, rounds_waited),
            };
            self.update_counts(before, after);
            self.bees[self.next_bee] = after;
            self.next_bee += 1;
        }

        if let Some(food) = self.rules.food {
            for source_use in &mut self.uses {
                source_use.eaten *= 1.0 - food.regrowth_per_round;
            }
        }
        self.next_bee = 0;
        None
    }

    /// How many bees dance for a source now.
    pub fn dancers(&self, source: usize) -> u32 {
        self.uses.get(source).map_or(0, |used| used.dancers)
    }

    /// The source with the most dancers, if any bee dances. A tie goes to the lowest number.
    pub fn leader(&self) -> Option<usize> {
        self.dances
            .iter()
            .copied()
            .max_by_key(|&source| (self.dancers(source), Reverse(source)))
    }

    fn new_forager(&self, source: usize) -> Bee {
        Bee::Forager {
            source,
            energy: self.rules.energy,
        }
    }

    /// A forager accepts its source with a probability equal to the judged quality. If it does, it dances with that
    /// probability again.
    fn forage(&mut self, sources: &impl Sources, source: usize, quality: f64, energy: u32) -> Bee {
        let quality = self.visit(source, quality);

        let is_rejected = self.rng.random::<f64>() >= quality;
        if is_rejected {
            if energy == 0 {
                return Bee::Observer { rounds_waited: 0 };
            }
            return Bee::Forager {
                source: sources.neighbour(source, &mut self.rng),
                energy: energy - 1,
            };
        }

        let will_dance = self.rng.random::<f64>() < quality;
        if will_dance {
            let rounds = f64::from(self.rules.max_dance_rounds) * quality;
            return Bee::Dancer {
                source,
                rounds_left: rounds.ceil() as u32,
            };
        }

        let neighbour = sources.neighbour(source, &mut self.rng);
        self.new_forager(neighbour)
    }

    /// Takes one visit's food, and returns the quality as the bee judges it, with error, missing food and crowding.
    fn visit(&mut self, source: usize, quality: f64) -> f64 {
        if quality <= 0.0 {
            return quality;
        }
        let source_use = &mut self.uses[source];

        let signed_draw = 2.0 * self.rng.random::<f64>() - 1.0;
        let with_error = (quality * (1.0 + self.rules.max_judging_error * signed_draw)).min(1.0);
        let food_left = 1.0 - source_use.eaten;
        if let Some(food) = self.rules.food {
            source_use.eaten += food.eaten_per_visit * food_left;
        }
        with_error * food_left * self.rules.desirability(source_use.bees)
    }

    /// A dancer goes back to its source when its rounds are over.
    fn dance(&self, source: usize, rounds_left: u32) -> Bee {
        if rounds_left <= 1 {
            return self.new_forager(source);
        }
        Bee::Dancer {
            source,
            rounds_left: rounds_left - 1,
        }
    }

    /// An observer picks a dancer at random, and follows it with a probability equal to its source's share of the
    /// dancers.
    fn observe(&mut self, sources: &impl Sources, rounds_waited: u32) -> Bee {
        let all_dancers = self.dances.len();
        if all_dancers > 0 {
            let mut source = self.dances[self.rng.random_range(0..all_dancers)];
            let draw = self.rng.random::<f64>() * all_dancers as f64;
            if draw < f64::from(self.dancers(source)) {
                if self.rng.random::<f64>() < self.rules.stray_probability {
                    source = sources.dispatch(&mut self.rng);
                }
                return self.new_forager(source);
            }
        }

        let rounds_waited = rounds_waited + 1;
        if rounds_waited < self.rules.max_observing_rounds {
            Bee::Observer { rounds_waited }
        } else {
            Bee::Scout
        }
    }

    /// Keeps `uses` and `dances` in step with one bee's move.
    fn update_counts(&mut self, before: Bee, after: Bee) {
        if let Some(source) = before.source() {
            self.uses[source].bees -= 1;
        }
        if let Some(source) = after.source() {
            if source >= self.uses.len() {
                self.uses.resize(source + 1, SourceUse::default());
            }
            self.uses[source].bees += 1;
        }

        if before.dance() == after.dance() {
            return;
        }
        if let Some(source) = before.dance() {
            self.uses[source].dancers -= 1;
            let index = self.dances.iter().position(|&other| other == source);
            self.dances
                .swap_remove(index.expect("every dancer is listed"));
        }
        if let Some(source) = after.dance() {
            self.uses[source].dancers += 1;
            self.dances.push(source);
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;
    use rand::SeedableRng;

    use super::*;
    use crate::hive::rules::Variant;

    /// The qualities of three sources.
    struct ThreeSources([Option<f64>; 3]);

    impl Sources for ThreeSources {
        fn quality(&self, source: usize) -> Option<f64> {
            self.0[source]
        }

        fn dispatch(&self, rng: &mut Rng) -> usize {
            rng.random_range(0..3)
        }
    }

    /// A colony after 100 rounds among a poor source, a good one and an empty one.
    fn settled(variants: &[Variant]) -> Colony {
        let mut colony = Colony::new(Rules::of(variants), Rng::seed_from_u64(1));
        let sources = ThreeSources([Some(0.3), Some(0.9), Some(0.0)]);
        for _ in 0..100 {
            assert_eq!(colony.fly(&sources), None);
        }
        colony
    }

    #[test]
    fn the_best_source_leads_and_an_empty_one_has_no_dancer() {
        for &variant in Variant::value_variants() {
            let colony = settled(&[variant]);
            assert_eq!(colony.leader(), Some(1), "{variant:?}");
            assert_eq!(colony.dancers(2), 0, "{variant:?}");
            assert_eq!(
                colony.dancers(0) + colony.dancers(1),
                colony.dances.len() as u32
            );
        }
    }

    #[test]
    fn food_and_crowding_reduce_the_dancers_of_the_best_source() {
        let basic = settled(&[]).dancers(1);
        for variant in [Variant::Food, Variant::Linear, Variant::Quadratic] {
            let dancers = settled(&[variant]).dancers(1);
            assert!(dancers < basic * 3 / 4, "{variant:?}");
        }
    }

    #[test]
    fn a_bee_waits_for_an_unknown_quality() {
        let mut colony = Colony::new(Rules::of(&[]), Rng::seed_from_u64(1));
        let one_unknown = ThreeSources([Some(0.5), None, Some(0.5)]);

        // The first round only dispatches the scouts.
        assert_eq!(colony.fly(&one_unknown), None);
        assert_eq!(colony.fly(&one_unknown), Some(1));
        assert_eq!(colony.fly(&one_unknown), Some(1));
        assert_eq!(colony.fly(&ThreeSources([Some(0.5); 3])), None);
    }
}
