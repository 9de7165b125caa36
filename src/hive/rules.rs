//! The constants of the model, and the paper's variants of it. The paper gives no values, so these are ours.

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

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rules {
    pub bees: usize,
    /// In rounds, for a perfect source.
    pub longest_dance: u32,
    /// How often a bee in the auditorium fails to follow a dancer before it goes to the dispatch room.
    pub patience: u32,
    /// The largest relative error in judging a quality.
    pub error: f64,
    /// The chance that a follower lands at random.
    pub noise: f64,
    /// The share of the bees at which a source has no appeal left, and the power by which it falls.
    pub crowding: Option<(f64, i32)>,
    /// The share of a source's food that a visit eats, and the share of what is missing that a round brings back.
    pub food: Option<(f64, f64)>,
    /// How many poor sources in a row a bee flies on from.
    pub energy: u32,
}

impl Rules {
    /// The paper's best model.
    pub const BEST: [Variant; 2] = [Variant::Inaccuracy, Variant::Quadratic];

    const BASIC: Self = Self {
        bees: 200,
        longest_dance: 7,
        patience: 2,
        error: 0.0,
        noise: 0.0,
        crowding: None,
        food: None,
        energy: 0,
    };

    pub fn of(variants: &[Variant]) -> Self {
        variants
            .iter()
            .fold(Self::BASIC, |rules, variant| match variant {
                Variant::Basic => rules,
                Variant::Inaccuracy => Self {
                    error: 0.1,
                    noise: 0.3,
                    ..rules
                },
                Variant::Food => Self {
                    food: Some((0.003, 0.1)),
                    ..rules
                },
                Variant::Linear => Self {
                    crowding: Some((1.0, 1)),
                    ..rules
                },
                Variant::Quadratic => Self {
                    crowding: Some((0.25, 2)),
                    ..rules
                },
            })
    }

    /// What is left of a source's appeal when it has this many bees.
    pub(super) fn desirability(&self, bees: u32) -> f64 {
        let left =
            |(share, power)| 1.0 - f64::powi(f64::from(bees) / (share * self.bees as f64), power);
        self.crowding.map_or(1.0, left).max(0.0)
    }
}
