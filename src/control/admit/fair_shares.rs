//! Divides processor time among the queries of one priority.
//!
//! It is max-min fairness: every query may use up to one *level* of time, so cheap queries keep all their packets and
//! expensive ones are sampled. Time is in workers, so 0.5 is half of one worker's time.

/// No query's share is below this part of the one share that would fit all of them. Plain max-min fairness would leave
/// the most expensive query too little to be of use, to give the others a little more.
const MIN_PART_OF_EVEN_SHARE: f64 = 0.4;

/// The same for a query that is sampled by key. Half the share gives it half the rows, while a total from half the packets
/// is nearly as good. So it gets more than the even share.
const MIN_PART_OF_EVEN_SHARE_BY_KEY: f64 = 1.6;

/// That is granted only as far as such queries then take no more than this part of the time.
const MAX_PART_BY_KEY: f64 = 0.75;

/// Halving the range of the level this many times finds it to a millionth.
const BISECTIONS: usize = 20;

/// Sampling is given up if the work before it takes more than this part of the time. So little would be left for the
/// sampled rows that dropping whole batches, which saves that work too, loses far less.
const MAX_FIXED_PART: f64 = 0.8;

/// The time that one query needs at the present rate of packets.
#[derive(Clone, Copy, Debug, Default)]
pub struct Need {
    /// For decoding and filtering, which come before sampling.
    pub fixed: f64,
    /// For the rest, if it kept every packet.
    pub sampled: f64,
    pub is_by_key: bool,
}

/// The time that some queries need together.
pub fn total(needs: impl IntoIterator<Item = Need>) -> Need {
    let mut total = Need::default();
    for need in needs {
        total.fixed += need.fixed;
        total.sampled += need.sampled;
    }
    total
}

impl Need {
    pub fn whole(self) -> f64 {
        self.fixed + self.sampled
    }

    /// Whether it doesn't fit in `available`, and sampling is no way to make it.
    pub fn saturates(self, available: f64) -> bool {
        self.whole() > available && self.fixed > MAX_FIXED_PART * available
    }

    /// Its fixed time, but no more than it could have without saturating `available`.
    pub fn capped_fixed(self, available: f64) -> f64 {
        if self.saturates(available) {
            MAX_FIXED_PART * available
        } else {
            self.fixed
        }
    }
}

/// The share of each query, such that their work on sampled rows takes `budget` in all.
pub fn fair_shares(needs: &[Need], budget: f64) -> Vec<f64> {
    let wanted: f64 = needs.iter().map(|need| need.sampled).sum();
    if wanted <= budget {
        return vec![1.0; needs.len()];
    }
    let even_share = budget / wanted;
    let wanted_by_key = total(needs.iter().copied().filter(|need| need.is_by_key)).sampled;
    let min_key_share = f64::min(
        MIN_PART_OF_EVEN_SHARE_BY_KEY * even_share,
        MAX_PART_BY_KEY * budget / wanted_by_key,
    );
    let share_at = |need: &Need, level: f64| {
        if need.sampled <= level {
            1.0
        } else if need.is_by_key {
            (level / need.sampled).max(min_key_share).min(1.0)
        } else {
            (level / need.sampled).max(MIN_PART_OF_EVEN_SHARE * even_share)
        }
    };

    let mut low = 0.0;
    let mut high = budget;
    for _ in 0..BISECTIONS {
        let level = f64::midpoint(low, high);
        let used = needs
            .iter()
            .map(|need| need.sampled * share_at(need, level));
        if used.sum::<f64>() > budget {
            high = level;
        } else {
            low = level;
        }
    }
    needs.iter().map(|need| share_at(need, low)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(sampled: &[f64], budget: f64) -> Vec<f64> {
        let need = |&sampled| Need {
            sampled,
            ..Need::default()
        };
        let shares = fair_shares(&sampled.iter().map(need).collect::<Vec<_>>(), budget);
        let rounded = |share: f64| (share * 1e3).round() / 1e3;
        shares.into_iter().map(rounded).collect()
    }

    #[test]
    fn cheap_queries_keep_everything_and_the_others_get_equal_time() {
        assert_eq!(shares(&[0.1, 1.0, 0.8], 2.0), [1.0; 3]);
        assert_eq!(shares(&[0.1, 1.0, 0.8], 0.9), [1.0, 0.4, 0.5]);
    }

    #[test]
    fn a_very_expensive_query_keeps_a_useful_share() {
        assert_eq!(
            shares(&[1.0, 1.0, 1.0, 17.0], 1.0),
            [0.22, 0.22, 0.22, 0.02]
        );
    }
}
