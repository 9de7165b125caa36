//! Numbers the distinct keys among rows, in order of first sight.
//!
//! While the keys are words that together fit 64 or 128 bits, they are packed into one integer. A batch that no
//! longer fits has the index rebuilt wider. Hashes are seeded at random, so spoofed keys can't be made to collide.

use std::ops::{BitOrAssign, Shl};

use super::keys::Keys;
use super::slots::Slots;
use crate::column::{Column, Table};

#[derive(Default)]
pub struct Index {
    /// One row for each distinct key.
    pub keys: Table,
    /// The bits of each packed column, of which the highest marks NULL.
    widths: Vec<u32>,
    map: Map,
    expected: usize,
}

#[derive(Default)]
enum Map {
    #[default]
    Unused,
    Narrow(Slots<u64>),
    Wide(Slots<u128>),
    Strings(Box<Keys>),
}

impl Index {
    pub fn expecting(keys: usize) -> Self {
        Self {
            expected: keys,
            ..Self::default()
        }
    }

    /// Each row's number.
    pub fn assign(&mut self, keys: &Table) -> Vec<u32> {
        if !matches!(self.map, Map::Strings(_)) {
            let needed = widths(keys);
            let fits = |needed: &Vec<u32>| {
                needed
                    .iter()
                    .zip(&self.widths)
                    .all(|(needed, width)| needed <= width)
            };
            if matches!(self.map, Map::Unused) || !needed.as_ref().is_some_and(fits) {
                self.rebuild(needed, keys.rows);
            }
        }
        let (numbers, fresh) = self.map.assign(keys, &self.widths);
        self.keys.append(&keys.take(&fresh));
        numbers
    }

    fn rebuild(&mut self, needed: Option<Vec<u32>>, rows: usize) {
        let both = needed.zip(widths(&self.keys));
        self.widths = both.map_or(vec![u32::MAX], |(mut needed, held)| {
            needed
                .iter_mut()
                .zip(held)
                .for_each(|(needed, held)| *needed = held.max(*needed));
            needed
        });
        let (total, capacity) = (
            self.widths.iter().sum::<u32>(),
            self.expected.max(self.keys.rows).max(rows / 4),
        );
        let room;
        (self.map, room) = match total {
            ..=64 => (Map::Narrow(Slots::expecting(capacity)), 64),
            65..=128 => (Map::Wide(Slots::expecting(capacity)), 128),
            _ => (Map::Strings(Box::default()), total),
        };
        let spare = (room - total) / self.widths.len().max(1) as u32;
        self.widths.iter_mut().for_each(|width| *width += spare);
        self.map.assign(&self.keys, &self.widths);
    }

    pub fn heap_bytes(&self) -> usize {
        self.keys.heap_bytes()
            + match &self.map {
                Map::Unused => 0,
                Map::Narrow(map) => map.heap_bytes(),
                Map::Wide(map) => map.heap_bytes(),
                Map::Strings(keys) => keys.heap_bytes(),
            }
    }
}

/// The bits that each column needs; `None` if one holds strings.
fn widths(keys: &Table) -> Option<Vec<u32>> {
    let width = |column: &Column| {
        Some(
            65 - column
                .try_words()?
                .iter()
                .fold(0, |all, word| all | word)
                .leading_zeros(),
        )
    };
    keys.columns.iter().map(width).collect()
}

impl Map {
    /// Each row's number, and the rows that brought a new key.
    fn assign(&mut self, keys: &Table, widths: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let mut fresh = Vec::new();
        let numbers = match self {
            Self::Unused => unreachable!("the index is built before it is used"),
            Self::Narrow(map) => map.assign(&pack(keys, widths), &mut fresh),
            Self::Wide(map) => map.assign(&pack(keys, widths), &mut fresh),
            Self::Strings(map) => (0..keys.rows)
                .map(|row| {
                    let (number, is_new) = map.insert(&keys.columns, row);
                    fresh.extend(is_new.then_some(row as u32));
                    number
                })
                .collect(),
        };
        (numbers, fresh)
    }
}

fn pack<K: Copy + From<u64> + BitOrAssign + Shl<u32, Output = K>>(
    keys: &Table,
    widths: &[u32],
) -> Vec<K> {
    let (mut packed, mut shift) = (vec![K::from(0); keys.rows], 0);
    for (column, width) in keys.columns.iter().zip(widths) {
        packed
            .iter_mut()
            .zip(column.words())
            .for_each(|(key, &word)| *key |= K::from(word as u64) << shift);
        shift += width;
        if let Some(valid) = column.valid() {
            packed
                .iter_mut()
                .zip(valid)
                .for_each(|(key, &valid)| *key |= K::from(u64::from(!valid)) << (shift - 1));
        }
    }
    packed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::column::Cell;

    #[test]
    fn numbers_survive_each_widening() {
        let mut index = Index::default();
        let mut assign = |cells: &[Cell<'_>]| {
            index.assign(&Table::new(
                cells.len(),
                vec![cells.iter().copied().collect()],
            ))
        };
        assert_eq!(
            assign(&[Cell::Word(0), Cell::Null, Cell::Word(0)]),
            [0, 1, 0]
        );
        assert_eq!(assign(&[Cell::Word(-1), Cell::Null]), [2, 1]);
        assert_eq!(
            assign(&[
                Cell::Bytes(b"wide"),
                Cell::Word(-1),
                Cell::Word(0),
                Cell::Null
            ]),
            [3, 2, 0, 1]
        );
    }
}
