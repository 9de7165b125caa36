//! The share that a query is admitted while the state of the queries grows towards the ceiling on memory.
//!
//! The share falls exponentially as memory fills. So under a flood of new keys, state grows only with the logarithm of
//! their number, and no key has to be evicted. The share is back at 1 once the flood's windows have closed.

/// Sampling starts when state takes this part of the ceiling. Closing a window can take as much again, and batches
/// need room too.
const SAMPLED_FROM_PART: f64 = 1.0 / 3.0;

/// The share falls by a factor of e for each further such part of the ceiling. It is 1 in 800 at half of the ceiling.
const PART_FOR_EACH_E: f64 = 0.025;

/// A query is spared if it holds less than this part of what the mean query does. Together such queries hold at most
/// this part of the state.
const SPARED_PART_OF_MEAN: f64 = 0.25;

/// The share is never lower, so state that sampling can't bound still reaches the ceiling, and fails its query.
const MIN_SHARE: f64 = 1e-5;

/// The state of the queries, in parts of the ceiling.
#[derive(Clone, Copy, Default)]
pub struct StateSize {
    pub of_query: f64,
    pub of_all: f64,
}

/// The share for one of `queries` running queries.
pub fn share(size: StateSize, queries: usize) -> f64 {
    let mean = size.of_all / queries.max(1) as f64;
    if size.of_all <= SAMPLED_FROM_PART || size.of_query < SPARED_PART_OF_MEAN * mean {
        return 1.0;
    }
    let excess = size.of_all - SAMPLED_FROM_PART;
    (-excess / PART_FOR_EACH_E).exp().max(MIN_SHARE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_a_hundred_ceilings_stays_under_three_fifths_of_one() {
        let mut state = 0.0;
        for _ in 0..100_000 {
            let size = StateSize {
                of_query: state,
                of_all: state,
            };
            state += 0.001 * share(size, 1);
        }
        assert!((0.4..0.6).contains(&state), "{state}");
    }

    #[test]
    fn a_query_with_little_state_is_spared() {
        let size = |of_query| StateSize {
            of_query,
            of_all: 0.5,
        };
        assert_eq!(share(size(0.01), 4), 1.0);
        assert!(share(size(0.2), 4) < 0.01);
    }
}
