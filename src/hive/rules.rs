//! The constants of the model, and the paper's variants of it. The paper gives no values, so these are ours.

/// An extension of the basic model. They can be combined.
// The variants' doc comments are the help text of `--model`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Variant {
    /// None of the others
    Basic,
    /// Bees misjudge qualities, and followers go astray
    Inaccuracy,
    /// Each visit eats some of a source, which grows back
    Food,
    /// A source's appeal falls with the number of its bees
    Linear,
    /// A source's appeal falls with the square of that number
    Quadratic,
}

/// How the bees of one colony behave.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rules {
    /// The size of the colony. More bees find a new source sooner, and visit more sources in each round.
    pub bees: usize,
    /// How long a bee dances for a perfect source. Longer dances steady the answer, and slow a change.
    pub max_dance_rounds: u32,
    /// For how many rounds an observer tries to follow a dancer before it becomes a scout.
    pub max_observing_rounds: u32,
    /// The largest relative error in a forager's judgement of a quality.
    pub max_judging_error: f64,
    /// The chance that an observer who follows a dancer arrives at a random source instead. It keeps some bees
    /// exploring after one source has won.
    pub stray_probability: f64,
    /// How a source's desirability falls as it gains bees; `None` if it does not.
    pub crowding: Option<Crowding>,
    /// How visits use a source up; `None` if they don't.
    pub food: Option<Food>,
    /// The paper's energy: how many sources in a row a forager may reject and still try a neighbour.
    pub energy: u32,
}

/// Desirability is 1 − (bees at the source / limit)^exponent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Crowding {
    /// The limit, as a share of the colony. A lower one leaves more bees for other sources.
    pub max_share: f64,
    pub exponent: i32,
}

/// A source's quality is scaled by the share of its food that is left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Food {
    /// The share of the remaining food that one visit takes.
    pub eaten_per_visit: f64,
    /// The share of the missing food that comes back in one round.
    pub regrowth_per_round: f64,
}

impl Rules {
    /// The paper's best model.
    pub const BEST: [Variant; 2] = [Variant::Inaccuracy, Variant::Quadratic];

    const BASIC: Self = Self {
        bees: 200,
        max_dance_rounds: 7,
        max_observing_rounds: 2,
        max_judging_error: 0.0,
        stray_probability: 0.0,
        crowding: None,
        food: None,
        energy: 0,
    };

    /// The basic model with these extensions. Of `Linear` and `Quadratic`, the later one applies.
    pub fn of(variants: &[Variant]) -> Self {
        let mut rules = Self::BASIC;
        for variant in variants {
            match variant {
                Variant::Basic => {}
                Variant::Inaccuracy => {
                    rules.max_judging_error = 0.1;
                    rules.stray_probability = 0.3;
                }
                Variant::Food => {
                    rules.food = Some(Food {
                        eaten_per_visit: 0.003,
                        regrowth_per_round: 0.1,
                    });
                }
                Variant::Linear => {
                    rules.crowding = Some(Crowding {
                        max_share: 1.0,
                        exponent: 1,
                    });
                }
                Variant::Quadratic => {
                    rules.crowding = Some(Crowding {
                        max_share: 0.25,
                        exponent: 2,
                    });
                }
            }
        }
        rules
    }

    /// The factor, from 0 to 1, on the quality of a source that has this many bees.
    pub(super) fn desirability(&self, bees: u32) -> f64 {
        let Some(crowding) = self.crowding else {
            return 1.0;
        };
        let max_bees = crowding.max_share * self.bees as f64;
        let fullness = f64::from(bees) / max_bees;
        (1.0 - fullness.powi(crowding.exponent)).max(0.0)
    }
}
