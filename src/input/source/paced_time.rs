//! The time line that a replay follows: recorded time since the first packet, with long gaps cut short.

use crate::column::time::{SECOND_NS, START};

/// A longer gap is paced as this long, so that one wrong time can't stall a replay for years.
pub const MAX_GAP_NS: i64 = 60 * SECOND_NS;

#[derive(Default)]
pub struct PacedTime {
    /// The position of the last packet that has been passed.
    pub last_position: Option<i64>,
    /// The paced time from the first packet to that one.
    pub elapsed_ns: i64,
    /// Set when a gap is cut short. Whoever warns of that clears it.
    pub has_cut_gap: bool,
}

impl PacedTime {
    /// Moves past the positions that come before the first long gap among them, and returns how many those are.
    pub fn advance(&mut self, positions: &[i64]) -> usize {
        let count = count_before_long_gap(positions);
        let first = positions[0];
        let last = positions[count - 1];
        let previous = match self.last_position {
            None | Some(START) => first,
            Some(position) => position,
        };
        self.has_cut_gap |= is_long_gap(previous, first);
        let gap_ns = first.saturating_sub(previous).clamp(0, MAX_GAP_NS);
        self.elapsed_ns = self.elapsed_ns.saturating_add(gap_ns + (last - first));
        self.last_position = Some(last);
        count
    }
}

fn is_long_gap(from: i64, to: i64) -> bool {
    to.saturating_sub(from) > MAX_GAP_NS
}

fn count_before_long_gap(positions: &[i64]) -> usize {
    // Most batches span less than one long gap, and need no search.
    if is_long_gap(positions[0], positions[positions.len() - 1])
        && let Some(index) = positions
            .windows(2)
            .position(|pair| is_long_gap(pair[0], pair[1]))
    {
        return index + 1;
    }
    positions.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_gaps_count_as_a_minute() {
        let mut time = PacedTime::default();
        let positions = [START, 5, 7, 7 + 900 * SECOND_NS, 8 + 900 * SECOND_NS];
        let counts = [0, 1, 3].map(|from| time.advance(&positions[from..]));
        assert_eq!(counts, [1, 2, 2]);
        assert_eq!(time.elapsed_ns, MAX_GAP_NS + 3);
        assert!(time.has_cut_gap);
    }
}
