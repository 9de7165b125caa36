//! The paper's first experiment: among 100 sources, an empty one becomes the best halfway through.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::Serialize;

use super::{Colony, Land, Rng, Rules, Variant};

/// Of the first sources; the others have none. The last of these has none either until the change.
pub const QUALITIES: [f64; 5] = [0.8, 0.6, 0.4, 0.2, 0.85];
pub const ROUNDS: usize = 1_000;
pub const CHANGE_ROUND: usize = 500;

const SOURCES: usize = 100;
const NEW: usize = 4;

/// To lead, a source must have the most dances over this many rounds. One round can be luck.
const LEAD_ROUNDS: usize = 20;

/// The rounds by which a run's end is judged.
const LAST_ROUNDS: usize = 250;

#[derive(Serialize)]
pub struct Experiment {
    pub seeds: u64,
    pub models: Vec<Trial>,
}

/// One model over all seeds.
#[derive(Serialize)]
pub struct Trial {
    pub model: String,
    /// The runs in which the new source came to lead, and the median of the rounds that this took them.
    pub led: usize,
    pub median_rounds: Option<usize>,
    /// The runs in which it had the most dances over the last rounds.
    pub led_at_end: usize,
    /// The mean dancers for each source over the last rounds of all runs.
    pub dancers_at_end: [f64; 5],
    /// The dancers for each source in each round of the first run.
    pub dances: Vec<[u32; 5]>,
}

struct Field {
    has_changed: bool,
}

impl Land for Field {
    fn quality(&self, source: usize) -> Option<f64> {
        Some(if source < NEW || source == NEW && self.has_changed {
            QUALITIES[source]
        } else {
            0.0
        })
    }

    fn dispatch(&self, rng: &mut Rng) -> usize {
        rng.random_range(0..SOURCES)
    }
}

impl Experiment {
    /// With no `variants`, it tries the paper's six models and one control.
    pub fn run(variants: &[Variant], seeds: Range<u64>) -> Self {
        let named = |variants: &[Variant]| {
            let names = Vec::from_iter(
                variants
                    .iter()
                    .map(|variant| format!("{variant:?}").to_lowercase()),
            );
            (names.join(","), Rules::of(variants))
        };
        let mut models = vec![named(variants)];
        if variants.is_empty() {
            models = Vec::from_iter(
                <Variant as clap::ValueEnum>::value_variants()
                    .iter()
                    .map(|&one| named(&[one])),
            );
            models.push(named(&Rules::BEST));
            // It tells the effect of the curve's shape from that of the crowd at which it reaches zero.
            let quadratic = Rules::of(&[Variant::Quadratic]);
            let crowding = quadratic.crowding.map(|(share, _)| (share, 1));
            models.push((
                "linear, with quadratic's limit".into(),
                Rules {
                    crowding,
                    ..quadratic
                },
            ));
        }
        let models = models
            .into_iter()
            .map(|(model, rules)| Trial::run(model, rules, seeds.clone()))
            .collect();
        Self {
            seeds: seeds.end - seeds.start,
            models,
        }
    }

    pub fn method(&self) -> String {
        format!(
            "Simulated, {} seeds: {SOURCES} sources, of quality 0.8, 0.6, 0.4, 0.2 and 0. At round {CHANGE_ROUND} of \
             {ROUNDS} a 0 becomes 0.85.\nTo lead is to have the most dances over {LEAD_ROUNDS} rounds. The \
             end is the last {LAST_ROUNDS} rounds.",
            self.seeds
        )
    }
}

impl Trial {
    fn run(model: String, rules: Rules, seeds: Range<u64>) -> Self {
        let runs: Vec<_> = seeds
            .into_par_iter()
            .map(|seed| dances(rules, seed))
            .collect();
        let leads = |dancers: &[u32; 5]| dancers[..NEW].iter().all(|&other| other < dancers[NEW]);
        let sums = |rounds: &[[u32; 5]]| {
            std::array::from_fn(|source| rounds.iter().map(|all| all[source]).sum())
        };
        let lead_round = |run: &Vec<_>| {
            run[CHANGE_ROUND..]
                .windows(LEAD_ROUNDS)
                .position(|span| leads(&sums(span)))
        };
        let mut rounds = Vec::from_iter(
            runs.iter()
                .filter_map(lead_round)
                .map(|start| start + LEAD_ROUNDS),
        );
        rounds.sort_unstable();
        let ends = Vec::from_iter(runs.iter().map(|run| sums(&run[ROUNDS - LAST_ROUNDS..])));
        Self {
            model,
            led: rounds.len(),
            median_rounds: rounds.get(rounds.len() / 2).copied(),
            led_at_end: ends.iter().filter(|end| leads(end)).count(),
            dancers_at_end: std::array::from_fn(|source| {
                ends.iter().map(|end| f64::from(end[source])).sum::<f64>()
                    / (ends.len() * LAST_ROUNDS) as f64
            }),
            dances: runs.into_iter().next().unwrap_or_default(),
        }
    }
}

fn dances(rules: Rules, seed: u64) -> Vec<[u32; 5]> {
    let mut colony = Colony::new(rules, Rng::seed_from_u64(seed));
    let round = |round| {
        colony.fly(&Field {
            has_changed: round >= CHANGE_ROUND,
        });
        std::array::from_fn(|source| colony.dancers(source))
    };
    (0..ROUNDS).map(round).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_model_follows_the_change_and_the_basic_one_is_trapped() {
        let run = |variants: &[Variant]| Experiment::run(variants, 1..101).models.remove(0);
        let [best, basic] = [run(&Rules::BEST), run(&[Variant::Basic])];
        assert!(best.led >= 95 && best.led_at_end >= 95);
        assert!(basic.led <= 2);
    }

    #[test]
    fn a_seed_replays_a_run() {
        let run = |seed| dances(Rules::of(&Rules::BEST), seed);
        assert!(run(3) == run(3) && run(3) != run(4));
    }
}
