//! The default tuner: a pursuit automaton over the 81 actions, which estimates each move before it makes it.
//!
//! An action's probability is the product of four three-way vectors, one for each knob. Each vector pursues the move
//! that the estimates rank best, and the draw is among the moves that they don't rule out.

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::action::{DOWN, KEEP, UP, step};
use super::estimate::estimate;
use super::model::Model;
use super::{Decision, Tuner};
use crate::control::qos::{Bounds, Buffers, Knob, Observation, Settings};

/// By how much a move of each knob must beat keeping it.
const MARGINS: [f64; 4] = [0.003, 0.005, 0.01, 0.1];

/// A gain this large is taken at once and in full, with no draw.
const LARGE_GAIN: f64 = 0.05;

/// Below this share of capacity, buffers are as large as can drain in time.
const LIGHT: f64 = 0.7;

/// In a burst a query gets more than its even share of time, so a buffer may be longer than the target allows for.
pub const DRAIN_SHARE: f64 = 1.5;

/// When that bet fails, a backlog's packets that have waited this share of the target are shed.
const STALE_SHARE: f64 = 0.7;
const MIN_STALE_NS: f64 = 2e6;

/// Near full use, a fluid hides the queues that noise makes. So workers are not made busier than this to save one.
const BUSIEST: f64 = 0.8;

const PURSUIT_RATE: f64 = 0.5;
const FLOOR: f64 = 0.02;

const SHORTEST_PERIOD_NS: u64 = 40_000_000;
const LONGEST_PERIOD_NS: u64 = 800_000_000;

/// A query is suspended when higher priorities leave less than the first share of the cores, and resumed when they
/// leave more than the second. The gap keeps it from flapping.
const STARVED: (f64, f64) = (0.03, 0.15);

pub struct Pursuit {
    rng: Xoshiro256PlusPlus,
    model: Model,
    odds: [[f64; 3]; 4],
    period_ns: u64,
    was_losing: bool,
}

impl Pursuit {
    pub fn new(rng: Xoshiro256PlusPlus, cores: f64) -> Self {
        Self {
            rng,
            model: Model::new(cores, DRAIN_SHARE),
            odds: [[1.0 / 3.0; 3]; 4],
            period_ns: SHORTEST_PERIOD_NS / 2,
            was_losing: false,
        }
    }

    /// Moves one knob, and says why if it did.
    fn turn(
        &mut self,
        settings: &mut Settings,
        here: &mut f64,
        knob: Knob,
        allowed: &Bounds,
        range: &Bounds,
    ) -> Option<&'static str> {
        let (model, margin) = (&self.model, MARGINS[knob as usize]);
        let options = [DOWN, KEEP, UP]
            .map(|direction| settings.with(knob, step(*settings, knob, direction, allowed)[knob]));
        let costs = options.map(|option| {
            if option == *settings {
                *here
            } else {
                estimate(model, option, range)
            }
        });
        let gains = costs.map(|cost| *here - cost);
        // Where it costs nothing, a short quantum and a long buffer are insurance against the next burst.
        let insurance = match knob {
            Knob::Quantum if settings[knob] as f64 > model.target_ns / 50.0 => DOWN,
            Knob::Buffer => UP,
            Knob::Active => UP,
            _ => KEEP,
        };
        let better = if gains[DOWN] > gains[UP] { DOWN } else { UP };
        let best = match () {
            () if gains[better] > margin => better,
            () if options[insurance] != *settings && gains[insurance] > -margin / 5.0 => insurance,
            () => KEEP,
        };
        let odds = &mut self.odds[knob as usize];
        for (direction, p) in odds.iter_mut().enumerate() {
            *p += PURSUIT_RATE
                * (if direction == best {
                    1.0 - 2.0 * FLOOR
                } else {
                    FLOOR
                } - *p);
        }
        let weights = [DOWN, KEEP, UP].map(|direction| {
            if direction == best || direction == KEEP {
                odds[direction]
            } else {
                0.0
            }
        });
        let is_forced = model.has_shifted || gains[best] > LARGE_GAIN;
        let direction = if is_forced {
            best
        } else {
            self.rng
                .sample(WeightedIndex::new(weights).expect("each has its floor"))
        };
        if direction == KEEP {
            return None;
        }
        // Steps of √2 are too slow after a shift, so a move goes on for as long as each further step would be made.
        let is_insurance = gains[direction] <= margin;
        (*settings, *here) = (options[direction], costs[direction]);
        for _ in 0..40 {
            let next = settings.with(knob, step(*settings, knob, direction, allowed)[knob]);
            let is_free = direction == insurance
                && (knob != Knob::Quantum || settings[knob] as f64 > model.target_ns / 50.0);
            let cost = if next == *settings {
                break;
            } else {
                estimate(model, next, range)
            };
            if *here - cost <= if is_free { -margin / 5.0 } else { margin } {
                break;
            }
            (*settings, *here) = (next, cost);
        }
        Some(match (knob, direction) {
            (Knob::Quantum, DOWN) => "quantum down for shorter turns",
            (Knob::Quantum, _) => "quantum up to switch less",
            (Knob::Buffer, DOWN) => "buffer down to cut waiting",
            (Knob::Buffer, _) if is_insurance => "buffer up as room for bursts",
            (Knob::Buffer, _) => "buffer up to lose less",
            (Knob::Workers, DOWN) => "workers down as fewer will do",
            (Knob::Workers, _) => "workers up to meet the load",
            (Knob::Active, DOWN) => "starved queries suspended",
            (Knob::Active, _) => "queries resumed",
        })
    }
}

/// The settings that no estimate may overrule: no more workers than cores, no quantum that is too long or short, no
/// buffer that can't drain within the target, and no query that higher priorities starve. Every other query runs, since
/// an estimate would gain by starving the dear ones among equals.
pub fn masked(model: &Model, settings: Settings, range: &Bounds) -> Bounds {
    let mut priorities = Vec::from_iter(
        model
            .queries
            .iter()
            .filter(|query| query.load.is_present)
            .map(|query| query.load.priority),
    );
    priorities.sort_by(|a, b| b.cmp(a));
    let is_fed = |&(rank, &priority): &(usize, &i64)| {
        let needed = if (rank as u64) < settings[Knob::Active] {
            STARVED.0
        } else {
            STARVED.1
        };
        model.demand_above(priority)
            <= (1.0 - needed) * model.cores.min(range.max[Knob::Workers] as f64)
    };
    let fed = priorities.iter().enumerate().take_while(is_fed).count() as u64;
    let buffer = model.max_buffer(settings);
    let max = range.clamp(Settings {
        quantum_ns: (model.target_ns / 25.0).max(200.0 * model.switch_ns) as u64,
        buffer,
        workers: model.max_workers(),
        active_queries: fed,
    });
    // Where the workers have time to spare, only a stall or a burst fills a buffer, and no history foresees those.
    let is_light = model.demand_above(i64::MIN) < LIGHT * model.capacity(settings);
    let min_quantum = ((100.0 * model.switch_ns) as u64).min(max[Knob::Quantum]);
    // Where less than a core seems free, it comes in scraps of several, and a lone worker would miss most of them.
    let min_workers = ((model.demand_above(i64::MIN) / BUSIEST).ceil() as u64)
        .min((model.cores.ceil() as u64).max(2))
        .min(max[Knob::Workers]);
    Bounds {
        min: range.clamp(Settings {
            quantum_ns: min_quantum,
            buffer: if is_light { max[Knob::Buffer] } else { 0 },
            workers: min_workers,
            active_queries: fed,
        }),
        max,
    }
}

/// Each query's own buffer, and the age at which a backlog is shed.
pub fn buffers(model: &Model, settings: Settings, range: &Bounds) -> Buffers {
    let stale_ns = (!range.is_held(Knob::Buffer))
        .then_some((STALE_SHARE * model.target_ns).max(MIN_STALE_NS) as u64);
    Buffers {
        sizes: model.caps(settings, range),
        stale_ns,
    }
}

impl Tuner for Pursuit {
    fn decide(&mut self, seen: &Observation, range: &Bounds) -> Decision {
        let cores = self.model.cores;
        self.model.learn(seen);
        let (mut settings, mut reasons) = (seen.settings, Vec::new());
        if self.model.is_ready() && seen.rate() > 0.0 {
            reasons.extend(
                self.model
                    .has_shifted
                    .then_some(if self.model.cores < 0.75 * cores {
                        "fewer cores are free"
                    } else {
                        "the load shifted"
                    }),
            );
            let mut here = None;
            for knob in [Knob::Workers, Knob::Active, Knob::Quantum, Knob::Buffer] {
                let allowed = masked(&self.model, settings, range);
                let forced = allowed.clamp(settings)[knob];
                if forced != settings[knob] {
                    let is_notable = knob > Knob::Buffer
                        || forced.max(settings[knob]) > forced.min(settings[knob]) / 2 * 3;
                    let why = [
                        "quantum brought within bounds",
                        "buffer fitted to what drains in time",
                        "workers fitted to the load and the cores",
                        if forced < settings[knob] {
                            "starved queries suspended"
                        } else {
                            "queries resumed"
                        },
                    ];
                    reasons.extend(is_notable.then_some(why[knob as usize]));
                    (settings[knob], here) = (forced, None);
                }
                let here = here.get_or_insert_with(|| estimate(&self.model, settings, range));
                let reason = self.turn(&mut settings, here, knob, &allowed, range);
                // A buffer that only follows its bound is not worth telling of.
                reasons.extend(reason.filter(|_| {
                    settings[knob].abs_diff(forced) * 5 >= forced || knob > Knob::Buffer
                }));
            }
        }
        self.was_losing = is_losing(seen);
        let is_calm = !self.model.has_shifted && !is_slow(seen);
        self.period_ns = if is_calm {
            (self.period_ns * 3 / 2).min(LONGEST_PERIOD_NS)
        } else {
            SHORTEST_PERIOD_NS
        };
        let reason = if reasons.is_empty() {
            "steady".into()
        } else {
            reasons.join("; ")
        };
        let keep_all = Knob::ALL
            .into_iter()
            .filter(|&knob| !range.is_held(knob))
            .map(|knob| self.odds[knob as usize][KEEP])
            .product();
        Decision {
            settings,
            buffers: buffers(&self.model, settings, range),
            reason,
            odds: Some(self.odds),
            keep_all,
        }
    }

    /// A period lengthens in calm, and is cut short by the first sign of trouble.
    fn is_due(&self, seen: &Observation) -> bool {
        let span_ns = seen.end_ns - seen.start_ns;
        let is_troubled =
            || is_slow(seen) || is_losing(seen) != self.was_losing || self.model.is_unlike(seen);
        span_ns >= self.period_ns || span_ns >= SHORTEST_PERIOD_NS && is_troubled()
    }

    fn holds_target(&self) -> bool {
        true
    }
}

fn is_losing(seen: &Observation) -> bool {
    seen.sum(|load| load.lost_by.buffer) > 0
}

/// A target below a batch's length can't be met, and is no news.
fn is_slow(seen: &Observation) -> bool {
    seen.target_ns >= 1_000_000
        && seen.sum(|load| load.slow) * 200 > seen.sum(|load| load.processed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::qos::Load;
    use crate::control::tune::model::Query;

    #[test]
    fn overload_keeps_two_workers_and_every_equal_query() {
        let mut model = Model::new(2.0, DRAIN_SHARE);
        let load = Load {
            is_present: true,
            priority: 1,
            ..Load::default()
        };
        (model.cores, model.target_ns, model.arrivals) = (0.8, 50e6, [1.0].into());
        model.queries = vec![Query {
            load: Load {
                priority: 2,
                ..load
            },
            cost_ns: 0.1,
        }];
        model.queries.extend([Query { load, cost_ns: 5.0 }; 2]);
        let Bounds { min, .. } = masked(
            &model,
            Settings {
                quantum_ns: 1_000_000,
                buffer: 500,
                workers: 1,
                active_queries: 2,
            },
            &Bounds::new(1 << 20, 4, &[2, 1, 1]),
        );
        assert_eq!([min[Knob::Workers], min[Knob::Active]], [2, 3]);
    }
}
