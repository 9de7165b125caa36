//! The bees, and their way between the dispatch room, the sources, the dance floor and the auditorium.
//!
//! They move one at a time. A bee at a source of unknown quality holds the others up until the caller has found it
//! out, so the colony does no work of its own that could be slow or fail.

use rand::RngExt;

use super::Rules;

pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// The sources, numbered from 0 with few gaps.
pub trait Land {
    /// From 0 to 1; `None` if it has yet to be found out.
    fn quality(&self, source: usize) -> Option<f64>;

    /// A source from the dispatch room.
    fn dispatch(&self, rng: &mut Rng) -> usize;

    /// Where a bee goes when it forages on.
    fn onward(&self, source: usize, _: &mut Rng) -> usize {
        source
    }
}

#[derive(Clone, Copy)]
enum Bee {
    Dispatched,
    Foraging { source: usize, energy: u32 },
    Dancing { source: usize, rounds: u32 },
    Watching { failures: u32 },
}

#[derive(Clone, Copy, Default)]
struct Patch {
    /// Those that forage at it or dance for it.
    bees: u32,
    dancers: u32,
    eaten: f64,
}

pub struct Colony {
    rules: Rules,
    rng: Rng,
    bees: Vec<Bee>,
    /// The bee that moves next.
    turn: usize,
    patches: Vec<Patch>,
    /// Each dancer's source.
    floor: Vec<usize>,
}

impl Colony {
    pub fn new(rules: Rules, rng: Rng) -> Self {
        Self {
            rules,
            rng,
            bees: vec![Bee::Dispatched; rules.bees],
            turn: 0,
            patches: Vec::new(),
            floor: Vec::new(),
        }
    }

    /// Moves the bees to the end of the round, or to one that needs a quality. Returns that bee's source; the next
    /// call goes on from there.
    pub fn fly(&mut self, land: &impl Land) -> Option<usize> {
        while self.turn < self.bees.len() {
            let bee = self.bees[self.turn];
            let next = match bee {
                Bee::Dispatched => Bee::Foraging {
                    source: land.dispatch(&mut self.rng),
                    energy: self.rules.energy,
                },
                Bee::Foraging { source, energy } => match land.quality(source) {
                    Some(quality) => self.forage(land, source, quality, energy),
                    None => return Some(source),
                },
                Bee::Dancing {
                    source,
                    rounds: ..=1,
                } => self.sent_to(source),
                Bee::Dancing { source, rounds } => Bee::Dancing {
                    source,
                    rounds: rounds - 1,
                },
                Bee::Watching { failures } => self.watch(land, failures),
            };
            self.recount(bee, next);
            self.bees[self.turn] = next;
            self.turn += 1;
        }
        if let Some((_, regrowth)) = self.rules.food {
            self.patches
                .iter_mut()
                .for_each(|patch| patch.eaten *= 1.0 - regrowth);
        }
        self.turn = 0;
        None
    }

    pub fn dancers(&self, source: usize) -> u32 {
        self.patches.get(source).map_or(0, |patch| patch.dancers)
    }

    /// The source with the most dancers. A tie goes to the lowest number.
    pub fn leader(&self) -> Option<usize> {
        self.floor
            .iter()
            .copied()
            .max_by_key(|&source| (self.dancers(source), std::cmp::Reverse(source)))
    }

    fn sent_to(&self, source: usize) -> Bee {
        Bee::Foraging {
            source,
            energy: self.rules.energy,
        }
    }

    fn forage(&mut self, land: &impl Land, source: usize, mut quality: f64, energy: u32) -> Bee {
        let (rules, patch) = (&self.rules, &mut self.patches[source]);
        if quality > 0.0 {
            let judged = quality * (1.0 + rules.error * (2.0 * self.rng.random::<f64>() - 1.0));
            quality = judged.min(1.0) * (1.0 - patch.eaten) * rules.desirability(patch.bees);
            patch.eaten += rules
                .food
                .map_or(0.0, |(bite, _)| bite * (1.0 - patch.eaten));
        }
        if self.rng.random::<f64>() >= quality {
            return match energy {
                0 => Bee::Watching { failures: 0 },
                _ => Bee::Foraging {
                    source: land.onward(source, &mut self.rng),
                    energy: energy - 1,
                },
            };
        }
        if self.rng.random::<f64>() < quality {
            return Bee::Dancing {
                source,
                rounds: (f64::from(rules.longest_dance) * quality).ceil() as u32,
            };
        }
        let source = land.onward(source, &mut self.rng);
        self.sent_to(source)
    }

    /// A bee picks a dancer, and is won over as often as that dancer's source fills the floor.
    fn watch(&mut self, land: &impl Land, failures: u32) -> Bee {
        let dancers = self.floor.len();
        if dancers > 0 {
            let source = self.floor[self.rng.random_range(0..dancers)];
            if self.rng.random::<f64>() * (dancers as f64) < f64::from(self.dancers(source)) {
                let is_astray = self.rng.random::<f64>() < self.rules.noise;
                let source = if is_astray {
                    land.dispatch(&mut self.rng)
                } else {
                    source
                };
                return self.sent_to(source);
            }
        }
        if failures + 1 < self.rules.patience {
            Bee::Watching {
                failures: failures + 1,
            }
        } else {
            Bee::Dispatched
        }
    }

    fn recount(&mut self, before: Bee, after: Bee) {
        match (before, after) {
            (Bee::Dancing { .. }, Bee::Dancing { .. }) => return,
            (Bee::Dancing { source, .. }, _) => {
                self.patches[source].dancers -= 1;
                let place = self.floor.iter().position(|&other| other == source);
                self.floor
                    .swap_remove(place.expect("a dancer is on the floor"));
            }
            (_, Bee::Dancing { source, .. }) => {
                self.patches[source].dancers += 1;
                self.floor.push(source);
            }
            _ => {}
        }
        if let Bee::Foraging { source, .. } | Bee::Dancing { source, .. } = before {
            self.patches[source].bees -= 1;
        }
        if let Bee::Foraging { source, .. } | Bee::Dancing { source, .. } = after {
            if source >= self.patches.len() {
                self.patches.resize(source + 1, Patch::default());
            }
            self.patches[source].bees += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::hive::Variant;

    struct Row([Option<f64>; 3]);

    impl Land for Row {
        fn quality(&self, source: usize) -> Option<f64> {
            self.0[source]
        }

        fn dispatch(&self, rng: &mut Rng) -> usize {
            rng.random_range(0..3)
        }
    }

    fn settled(variants: &[Variant]) -> Colony {
        let mut colony = Colony::new(Rules::of(variants), Rng::seed_from_u64(1));
        (0..100)
            .for_each(|_| assert_eq!(colony.fly(&Row([Some(0.3), Some(0.9), Some(0.0)])), None));
        colony
    }

    #[test]
    fn the_best_source_leads_and_an_empty_one_has_no_dancer() {
        for variant in <Variant as clap::ValueEnum>::value_variants() {
            let colony = settled(&[*variant]);
            assert_eq!(
                (colony.leader(), colony.dancers(2)),
                (Some(1), 0),
                "{variant:?}"
            );
            assert_eq!(
                colony.dancers(0) + colony.dancers(1),
                colony.floor.len() as u32
            );
        }
    }

    #[test]
    fn food_and_crowding_thin_the_leader_s_dancers() {
        let basic = settled(&[]).dancers(1);
        for variant in [Variant::Food, Variant::Linear, Variant::Quadratic] {
            assert!(
                settled(&[variant]).dancers(1) < basic * 3 / 4,
                "{variant:?}"
            );
        }
    }

    #[test]
    fn a_bee_waits_for_an_unknown_quality() {
        let (mut colony, land) = (
            Colony::new(Rules::of(&[]), Rng::seed_from_u64(1)),
            Row([Some(0.5), None, Some(0.5)]),
        );
        assert_eq!(
            [(); 3].map(|()| colony.fly(&land)),
            [None, Some(1), Some(1)]
        );
        assert_eq!(colony.fly(&Row([Some(0.5); 3])), None);
    }
}
