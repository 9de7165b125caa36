//! Finds most of the rows that repeat an earlier one's group and value, for the calls to which they add nothing.
//!
//! It uses a small cache that takes no branch. Passing a repeat on costs only time.

use crate::column::{KeyHash, NO_ROW, rows_where};

/// The cache has up to this many entries, and so stays near the processor.
const MAX_ENTRIES: usize = 1 << 12;

/// The rows to pass on, in rising order. Among them is the first with each pair of a group and a word.
pub fn rows_without_most_repeats(groups: &[u32], words: &[i64]) -> Vec<u32> {
    let entries = groups.len().next_power_of_two().min(MAX_ENTRIES);
    let mut cache = vec![(NO_ROW, 0); entries];
    let seed = KeyHash::new(0);
    rows_where(groups.iter().zip(words).map(|(&group, &word)| {
        let hash = seed.with_word(word).with_word(group.into());
        let entry = &mut cache[hash.bits() as usize & (entries - 1)];
        let (last_group, last_word) = std::mem::replace(entry, (group, word));
        (last_group != group) | (last_word != word)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_repeats_are_dropped_and_most_of_them() {
        let groups: Vec<u32> = (0..5_000).map(|row| row % 7).collect();
        let words: Vec<i64> = (0..5_000).map(|row| (row % 11) << 32).collect();
        let rows = rows_without_most_repeats(&groups, &words);
        assert_eq!(rows[..77], Vec::from_iter(0..77));
        assert!(rows.len() < 2_500, "{}", rows.len());
    }
}
