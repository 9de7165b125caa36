//! The published variable-structure learning automaton, equations 1 to 15. docs/tuning.md credits the paper, and
//! lists our readings where it is silent.

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::action::{ACTIONS, KEEP, changes, moves, scaled};
use super::{Decision, Tuner};
use crate::control::qos::{Bounds, Knob, Observation, Settings};

/// The automaton's constants. The paper gives no values.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Learning {
    /// a, b and γ.
    pub reward: f64,
    pub penalty: f64,
    pub memory: f64,
    /// α₁ to α₃, for response time, loss and throughput.
    pub weights: [f64; 3],
    /// Added to both losses in k₂, so that it never divides by zero.
    pub loss_floor: f64,
    /// The factor of a step of the quantum or the buffer.
    pub step: f64,
    /// Whether a step is instead a fixed amount: `step` − 1 times the starting value.
    pub is_additive: bool,
}

impl Default for Learning {
    fn default() -> Self {
        Self {
            reward: 0.1,
            penalty: 0.05,
            memory: 0.8,
            weights: [1.0 / 3.0; 3],
            loss_floor: 0.001,
            step: 1.25,
            is_additive: false,
        }
    }
}

pub struct Automaton {
    learning: Learning,
    rng: Xoshiro256PlusPlus,
    /// Equations 1 to 4: one probability for each action, equal at first.
    probabilities: [f64; ACTIONS],
    last_action: Option<usize>,
    /// Of response time, loss, throughput and f.
    averages: Option<[f64; 4]>,
    start: Option<Settings>,
}

impl Automaton {
    pub fn new(rng: Xoshiro256PlusPlus, learning: Learning) -> Self {
        Self {
            learning,
            rng,
            probabilities: [1.0 / ACTIONS as f64; ACTIONS],
            last_action: None,
            averages: None,
            start: None,
        }
    }

    /// Equations 7 to 15: whether a period was desirable.
    fn judge(&mut self, [latency, loss, throughput]: [f64; 3]) -> bool {
        let Learning {
            weights,
            memory,
            loss_floor,
            ..
        } = self.learning;
        let averages =
            self.averages
                .get_or_insert([latency, loss, throughput, weights.iter().sum()]);
        let ratios = [
            averages[0] / latency,
            (averages[1] + loss_floor) / (loss + loss_floor),
            throughput / averages[2],
        ];
        let f: f64 = ratios
            .iter()
            .zip(weights)
            .map(|(ratio, weight)| ratio * weight)
            .sum();
        let is_desirable = f >= averages[3];
        averages
            .iter_mut()
            .zip([latency, loss, throughput, f])
            .for_each(|(average, value)| *average = memory * *average + (1.0 - memory) * value);
        is_desirable
    }

    /// Equations 5 and 6.
    fn reinforce(&mut self, action: usize, is_desirable: bool) {
        let (a, b) = (self.learning.reward, self.learning.penalty);
        for (other, p) in self.probabilities.iter_mut().enumerate() {
            *p = match (is_desirable, other == action) {
                (true, true) => *p + a * (1.0 - *p),
                (true, false) => (1.0 - a) * *p,
                (false, true) => (1.0 - b) * *p,
                (false, false) => b / (ACTIONS - 1) as f64 + (1.0 - b) * *p,
            };
        }
    }

    fn moved(&self, settings: Settings, knob: Knob, direction: usize) -> u64 {
        let Learning {
            step, is_additive, ..
        } = self.learning;
        match (knob, self.start) {
            (Knob::Workers | Knob::Active, _) => scaled(settings[knob], 1.0, direction),
            (_, Some(start)) if is_additive => settings[knob].saturating_add_signed(
                (start[knob] as f64 * (step - 1.0)).ceil() as i64 * (direction as i64 - 1),
            ),
            _ => scaled(settings[knob], step, direction),
        }
    }
}

impl Tuner for Automaton {
    fn decide(&mut self, seen: &Observation, range: &Bounds) -> Decision {
        self.start.get_or_insert(seen.settings);
        let processed = seen.sum(|load| load.processed);
        let mut decision = Decision::plain(seen.settings, "no packets");
        if processed > 0 {
            let is_desirable = self.judge([
                seen.mean_latency_ns().max(1.0),
                seen.loss(),
                processed as f64 / seen.span_ns(),
            ]);
            let verdict = match self.last_action {
                Some(action) if self.learning.reward + self.learning.penalty > 0.0 => {
                    self.reinforce(action, is_desirable);
                    if is_desirable {
                        "after a reward"
                    } else {
                        "after a penalty"
                    }
                }
                _ => "at random",
            };
            let action = self
                .rng
                .sample(WeightedIndex::new(self.probabilities).expect("they sum to one"));
            self.last_action = Some(action);
            let settings = range.clamp(Settings::from_fn(|knob| {
                self.moved(seen.settings, knob, moves(action)[knob as usize])
            }));
            decision = Decision::plain(
                settings,
                format!("{} {verdict}", changes(seen.settings, settings)),
            );
        }
        let odds = decision.odds.insert([[0.0; 3]; 4]);
        for (action, p) in self.probabilities.iter().enumerate() {
            odds.iter_mut()
                .zip(moves(action))
                .for_each(|(knob, direction)| knob[direction] += p);
            let keeps_all = Knob::ALL
                .into_iter()
                .all(|knob| range.is_held(knob) || moves(action)[knob as usize] == KEEP);
            decision.keep_all += if keeps_all { *p } else { 0.0 };
        }
        decision
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    fn automaton() -> Automaton {
        Automaton::new(Xoshiro256PlusPlus::seed_from_u64(1), Learning::default())
    }

    fn assert_near<const N: usize>(got: [f64; N], expected: [f64; N]) {
        assert!(
            got.iter()
                .zip(expected)
                .all(|(got, expected)| (got - expected).abs() < 1e-6),
            "{got:?} is not {expected:?}"
        );
    }

    #[test]
    fn there_are_81_distinct_actions_and_they_start_equal() {
        assert_eq!(
            std::collections::BTreeSet::from_iter((0..ACTIONS).map(moves)).len(),
            81
        );
        assert_near(automaton().probabilities, [0.012_345_7; 81]);
    }

    #[test]
    fn reward_and_penalty_match_worked_numbers() {
        let mut automaton = automaton();
        let state = |automaton: &Automaton| {
            [
                automaton.probabilities[7],
                automaton.probabilities[8],
                automaton.probabilities.iter().sum(),
            ]
        };
        automaton.reinforce(7, true);
        assert_near(state(&automaton), [0.111_111_1, 0.011_111_1, 1.0]);
        automaton.reinforce(7, false);
        assert_near(state(&automaton), [0.105_555_6, 0.011_180_6, 1.0]);
    }

    #[test]
    fn desirability_matches_worked_numbers() {
        let mut automaton = automaton();
        assert!(automaton.judge([400.0, 0.099, 1_000.0]));
        // k = 2, 2 and 1.1, so f = 1.7.
        assert!(automaton.judge([200.0, 0.049, 1_100.0]));
        assert_near(automaton.averages.unwrap(), [360.0, 0.089, 1_020.0, 1.14]);
        // k = 1.2, 1 and 1, so f = 1.0667, which is above 1 but below its average.
        assert!(!automaton.judge([300.0, 0.089, 1_020.0]));
        assert_near(
            automaton.averages.unwrap(),
            [348.0, 0.089, 1_020.0, 1.125_333_3],
        );
    }
}
