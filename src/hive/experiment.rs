//! The paper's first experiment: among 100 sources, an empty one becomes the best halfway through. It measures which
//! models leave the old best source for the new one, and how soon.

use std::ops::Range;

use clap::ValueEnum;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::Serialize;

use super::colony::{Colony, Rng, Sources};
use super::rules::{Rules, Variant};

/// The qualities of the first sources. All the others have 0, and so has the last of these until the change.
pub const QUALITIES: [f64; 5] = [0.8, 0.6, 0.4, 0.2, 0.85];

/// The length of a run.
pub const ROUNDS: usize = 1_000;

/// The round in which the new source gets its quality.
pub const CHANGE_ROUND: usize = 500;

const SOURCE_COUNT: usize = 100;

/// The source that becomes the best.
const NEW_SOURCE: usize = QUALITIES.len() - 1;

/// To lead, a source must have the most dances over this many rounds. In a single round that can be chance.
const LEADING_ROUNDS: usize = 20;

/// A run's end is judged by this many rounds: the second half of those after the change.
const FINAL_ROUNDS: usize = 250;

/// A count of dancers for each source in [`QUALITIES`].
type Dancers = [u32; QUALITIES.len()];

/// The results of the experiment. Its serialised form is the JSON report.
#[derive(Serialize)]
pub struct Experiment {
    /// How many runs each model had.
    pub seeds: u64,
    pub models: Vec<Trial>,
}

/// The results of one model over all seeds.
#[derive(Serialize)]
pub struct Trial {
    /// The model's name.
    pub model: String,
    /// The runs in which the new source came to lead.
    pub led: usize,
    /// The median over those runs of the rounds that it took; `None` if there were none.
    pub median_rounds: Option<usize>,
    /// The runs in which it had the most dances over the final rounds.
    pub led_at_end: usize,
    /// The mean dancers for each source over the final rounds of all runs.
    pub dancers_at_end: [f64; QUALITIES.len()],
    /// The dancers in each round of the first run.
    pub dances: Vec<Dancers>,
}

impl Experiment {
    /// Runs the model that `variants` make up. With none, it runs the paper's six models and one control.
    pub fn run(variants: &[Variant], seeds: Range<u64>) -> Self {
        let mut models = Vec::new();
        if variants.is_empty() {
            for &variant in Variant::value_variants() {
                models.push(Trial::of_variants(&[variant], &seeds));
            }
            models.push(Trial::of_variants(&Rules::BEST, &seeds));
            models.push(Trial::of_control(&seeds));
        } else {
            models.push(Trial::of_variants(variants, &seeds));
        }
        Self {
            seeds: seeds.end - seeds.start,
            models,
        }
    }

    /// How the figures were made, for the reader of the results.
    pub fn method(&self) -> String {
        format!(
            "Simulated, {} seeds: {SOURCE_COUNT} sources, of quality 0.8, 0.6, 0.4, 0.2 and 0. \
             At round {CHANGE_ROUND} of {ROUNDS} a 0 becomes 0.85.\n\
             To lead is to have the most dances over {LEADING_ROUNDS} rounds. \
             The end is the last {FINAL_ROUNDS} rounds.",
            self.seeds
        )
    }
}

impl Trial {
    fn of_variants(variants: &[Variant], seeds: &Range<u64>) -> Self {
        let names: Vec<String> = variants
            .iter()
            .map(|variant| format!("{variant:?}").to_lowercase())
            .collect();
        Self::run(names.join(","), Rules::of(variants), seeds)
    }

    /// `linear` and `quadratic` differ both in their curve and in their limit on a source's bees. This model has the
    /// curve of one and the limit of the other, which tells the two effects apart.
    fn of_control(seeds: &Range<u64>) -> Self {
        let mut rules = Rules::of(&[Variant::Quadratic]);
        if let Some(crowding) = &mut rules.crowding {
            crowding.exponent = 1;
        }
        Self::run("linear, with quadratic's limit".into(), rules, seeds)
    }

    fn run(model: String, rules: Rules, seeds: &Range<u64>) -> Self {
        let runs: Vec<Vec<Dancers>> = seeds
            .clone()
            .into_par_iter()
            .map(|seed| dancers_by_round(rules, seed))
            .collect();

        let mut delays: Vec<usize> = runs.iter().filter_map(|run| rounds_to_lead(run)).collect();
        delays.sort_unstable();

        let mut led_at_end = 0;
        let mut final_dances = [0.0; QUALITIES.len()];
        for run in &runs {
            let totals = total_dances(&run[ROUNDS - FINAL_ROUNDS..]);
            if new_source_leads(totals) {
                led_at_end += 1;
            }
            for (sum, total) in final_dances.iter_mut().zip(totals) {
                *sum += f64::from(total);
            }
        }
        let all_final_rounds = (runs.len() * FINAL_ROUNDS) as f64;

        Self {
            model,
            led: delays.len(),
            median_rounds: delays.get(delays.len() / 2).copied(),
            led_at_end,
            dancers_at_end: final_dances.map(|sum| sum / all_final_rounds),
            dances: runs.into_iter().next().unwrap_or_default(),
        }
    }
}

/// The experiment's sources, before or after the change.
struct ChangingSources {
    has_changed: bool,
}

impl Sources for ChangingSources {
    fn quality(&self, source: usize) -> Option<f64> {
        if source == NEW_SOURCE && !self.has_changed {
            return Some(0.0);
        }
        Some(QUALITIES.get(source).copied().unwrap_or(0.0))
    }

    fn dispatch(&self, rng: &mut Rng) -> usize {
        rng.random_range(0..SOURCE_COUNT)
    }
}

/// One run.
fn dancers_by_round(rules: Rules, seed: u64) -> Vec<Dancers> {
    let mut colony = Colony::new(rules, Rng::seed_from_u64(seed));
    let mut run = Vec::with_capacity(ROUNDS);
    for round in 0..ROUNDS {
        // Every quality is known, so each call flies a whole round.
        colony.fly(&ChangingSources {
            has_changed: round >= CHANGE_ROUND,
        });
        run.push(std::array::from_fn(|source| colony.dancers(source)));
    }
    run
}

/// The rounds from the change to the end of the first stretch in which the new source led; `None` if it never did.
fn rounds_to_lead(run: &[Dancers]) -> Option<usize> {
    let start = run[CHANGE_ROUND..]
        .windows(LEADING_ROUNDS)
        .position(|stretch| new_source_leads(total_dances(stretch)))?;
    Some(start + LEADING_ROUNDS)
}

/// For each source, the sum of its dancers over some rounds.
fn total_dances(rounds: &[Dancers]) -> Dancers {
    std::array::from_fn(|source| rounds.iter().map(|dancers| dancers[source]).sum())
}

fn new_source_leads(totals: Dancers) -> bool {
    let others = &totals[..NEW_SOURCE];
    others.iter().all(|&other| other < totals[NEW_SOURCE])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_model_follows_the_change_and_the_basic_one_does_not() {
        let best = Experiment::run(&Rules::BEST, 1..101).models.remove(0);
        assert!(best.led >= 95 && best.led_at_end >= 95);

        let basic = Experiment::run(&[Variant::Basic], 1..101).models.remove(0);
        assert!(basic.led <= 2);
    }

    #[test]
    fn a_seed_replays_a_run() {
        let run = |seed| dancers_by_round(Rules::of(&Rules::BEST), seed);
        assert!(run(3) == run(3));
        assert!(run(3) != run(4));
    }
}
