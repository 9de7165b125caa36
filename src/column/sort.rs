//! A stable sort of rows by several columns.
//!
//! Each column is squeezed to the bits that its range needs, and as many columns as fit are packed into one integer
//! above the row's number. Sorting those integers does the rest. Columns that don't fit are sorted in a later round,
//! under the ranks from the earlier one.

use std::borrow::Cow;
use std::ops::{BitOr, Shl, Shr};

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::{Cell, Column};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Debug, Default)]
pub struct Sorted {
    /// The rows, in order.
    pub order: Vec<u32>,
    /// For each place in `order`, how many distinct keys come before it.
    pub ranks: Vec<u32>,
}

impl Sorted {
    pub fn distinct(&self) -> usize {
        self.ranks.last().map_or(0, |&rank| rank as usize + 1)
    }

    /// One row for each distinct key.
    pub fn leaders(&self) -> Vec<u32> {
        let mut leaders = vec![0; self.distinct()];
        self.ranks
            .iter()
            .zip(&self.order)
            .for_each(|(&rank, &row)| leaders[rank as usize] = row);
        leaders
    }

    pub fn rank_of_rows(&self) -> Vec<u32> {
        let mut ranks = vec![0; self.order.len()];
        self.order
            .iter()
            .zip(&self.ranks)
            .for_each(|(&row, &rank)| ranks[row as usize] = rank);
        ranks
    }
}

pub fn sort<'a>(rows: usize, keys: impl IntoIterator<Item = (&'a Column, Direction)>) -> Sorted {
    let row_bits = bits_for(rows as u128);
    let mut round: Vec<Digit<'_>> = Vec::new();
    for digit in keys
        .into_iter()
        .map(|(column, direction)| Digit::new(column, direction))
    {
        if width(&round) + digit.bits + row_bits > 128 {
            let ranks = sort_digits(rows, &round, row_bits).rank_of_rows();
            round = vec![Digit::of_words(
                ranks.into_iter().map(i64::from).collect(),
                None,
                Direction::default(),
            )];
        }
        round.extend((digit.bits > 0).then_some(digit));
    }
    sort_digits(rows, &round, row_bits)
}

/// As `is_sorted`, in a form that the compiler can vectorise: with no overflow, a fall shows as a sign bit.
pub fn is_rising(words: &[i64]) -> bool {
    let (Some(first), Some(last)) = (words.first(), words.last()) else {
        return true;
    };
    let signs = words.iter().zip(&words[1..]).fold(0, |signs, (a, b)| {
        signs | b.wrapping_sub(*a) | b.wrapping_sub(*first)
    });
    signs >= 0 && first <= last || words.is_sorted()
}

/// How many bits of the packed integer a column of words takes.
pub(super) fn word_key_bits(words: &[i64], valid: Option<&[bool]>) -> u32 {
    Digit::of_words(Cow::Borrowed(words), valid, Direction::default()).bits
}

pub(super) fn bits_for(largest: u128) -> u32 {
    128 - largest.leading_zeros()
}

fn width(digits: &[Digit<'_>]) -> u32 {
    digits.iter().map(|digit| digit.bits).sum()
}

/// One column as small unsigned numbers.
struct Digit<'a> {
    words: Cow<'a, [i64]>,
    valid: Option<&'a [bool]>,
    direction: Direction,
    least: i64,
    span: u64,
    bits: u32,
}

impl<'a> Digit<'a> {
    fn new(column: &'a Column, direction: Direction) -> Self {
        let words = column
            .try_words()
            .map_or_else(|| string_ranks(column).into(), Cow::Borrowed);
        Self::of_words(words, column.valid(), direction)
    }

    fn of_words(words: Cow<'a, [i64]>, valid: Option<&'a [bool]>, direction: Direction) -> Self {
        let first = words.first().copied().unwrap_or(0);
        let (least, most) = words.iter().fold((first, first), |(least, most), &word| {
            (least.min(word), most.max(word))
        });
        let span = most.abs_diff(least);
        Self {
            words,
            valid,
            direction,
            least,
            span,
            bits: bits_for(u128::from(span) + u128::from(valid.is_some())),
        }
    }

    fn pack<K: Packed>(&self, keys: &mut [K], shift: u32) {
        let Direction {
            descending,
            nulls_first,
        } = self.direction;
        let code = |word: i64| {
            let above = word.wrapping_sub(self.least) as u64;
            if descending { self.span - above } else { above }
        };
        let pairs = keys.iter_mut().zip(self.words.iter());
        let Some(valid) = self.valid else {
            return pairs.for_each(|(key, &word)| *key = *key | K::cut(code(word).into()) << shift);
        };
        let null = if nulls_first {
            0
        } else {
            u128::from(self.span) + 1
        };
        for ((key, &word), &valid) in pairs.zip(valid) {
            *key = *key
                | K::cut(if valid {
                    u128::from(code(word)) + u128::from(nulls_first)
                } else {
                    null
                }) << shift;
        }
    }
}

/// Numbers that sort as the strings do. Only the distinct strings are compared.
fn string_ranks(column: &Column) -> Vec<i64> {
    let mut ids: HashMap<&[u8], u32> = HashMap::new();
    let id_of = |cell| {
        let next = ids.len() as u32;
        *ids.entry(Cell::bytes(cell).unwrap_or_default())
            .or_insert(next)
    };
    let rows: Vec<u32> = column.cells().map(id_of).collect();
    let mut distinct: Vec<_> = ids.into_iter().collect();
    distinct.sort_unstable();
    let mut ranks = vec![0; distinct.len()];
    distinct
        .iter()
        .zip(0..)
        .for_each(|(&(_, id), rank)| ranks[id as usize] = rank);
    rows.iter().map(|&id| ranks[id as usize]).collect()
}

trait Packed:
    Copy + Ord + BitOr<Output = Self> + Shl<u32, Output = Self> + Shr<u32, Output = Self>
{
    fn cut(value: u128) -> Self;
    fn low(self) -> u32;
}

impl Packed for u64 {
    fn cut(value: u128) -> Self {
        value as Self
    }
    fn low(self) -> u32 {
        self as u32
    }
}

impl Packed for u128 {
    fn cut(value: u128) -> Self {
        value
    }
    fn low(self) -> u32 {
        self as u32
    }
}

fn sort_digits(rows: usize, digits: &[Digit<'_>], row_bits: u32) -> Sorted {
    if width(digits) + row_bits <= 64 {
        sort_packed::<u64>(rows, digits, row_bits)
    } else {
        sort_packed::<u128>(rows, digits, row_bits)
    }
}

fn sort_packed<K: Packed>(rows: usize, digits: &[Digit<'_>], row_bits: u32) -> Sorted {
    let mut keys: Vec<K> = (0..rows).map(|row| K::cut(row as u128)).collect();
    let mut top = row_bits;
    for digit in digits.iter().rev() {
        digit.pack(&mut keys, top);
        top += digit.bits;
    }
    if keys.is_sorted() {
    } else if rows >= 256 && top - row_bits <= 3 * RADIX_BITS {
        radix_sort(&mut keys, row_bits, top);
    } else {
        keys.sort_unstable();
    }
    let row_mask = ((1u64 << row_bits) - 1) as u32;
    let (mut rank, mut last) = (0, keys.first().map_or(K::cut(0), |&key| key >> row_bits));
    let ranks = keys.iter().map(|&key| {
        rank += u32::from(key >> row_bits != last);
        last = key >> row_bits;
        rank
    });
    Sorted {
        ranks: ranks.collect(),
        order: keys.iter().map(|key| key.low() & row_mask).collect(),
    }
}

const RADIX_BITS: u32 = 11;

/// Sorts stably by bits `low..high`, least significant digit first.
fn radix_sort<K: Packed>(keys: &mut Vec<K>, low: u32, high: u32) {
    let step = (high - low).div_ceil((high - low).div_ceil(RADIX_BITS));
    let mut spare = vec![K::cut(0); keys.len()];
    for shift in (low..high).step_by(step as usize) {
        let digit =
            |key: K| ((key >> shift).low() & ((1 << step) - 1)) as usize % (1 << RADIX_BITS);
        let mut starts = [0u32; 1 << RADIX_BITS];
        keys.iter().for_each(|&key| starts[digit(key)] += 1);
        starts[..1 << step]
            .iter_mut()
            .fold(0, |start, count| start + std::mem::replace(count, start));
        for &key in keys.iter() {
            let start = &mut starts[digit(key)];
            spare[*start as usize] = key;
            *start += 1;
        }
        std::mem::swap(keys, &mut spare);
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn agrees_with_a_comparison_sort() {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        for _ in 0..200 {
            let rows = rng.random_range(0..700);
            let keys: Vec<(Column, Direction)> = (0..rng.random_range(0..5))
                .map(|_| {
                    let kind = rng.random_range(0..4);
                    let cells = (0..rows).map(|_| match (kind, rng.random_range(0..5usize)) {
                        (0, _) => Cell::Word(rng.random_range(-3..900)),
                        (_, 4) => Cell::Null,
                        (1, pick) => Cell::Bytes([&b""[..], b"a", b"ab", b"b"][pick]),
                        (_, pick) => Cell::Word([i64::MIN, -1, 7, i64::MAX][pick]),
                    });
                    (
                        cells.collect(),
                        Direction {
                            descending: rng.random(),
                            nulls_first: rng.random(),
                        },
                    )
                })
                .collect();
            let compare = |&a: &u32, &b: &u32| {
                let orders = keys.iter().map(|(column, direction)| {
                    let (a, b) = (column.cell(a as usize), column.cell(b as usize));
                    let flip = if a.is_null() || b.is_null() {
                        direction.nulls_first
                    } else {
                        direction.descending
                    };
                    if flip { b.cmp(&a) } else { a.cmp(&b) }
                });
                orders.fold(std::cmp::Ordering::Equal, std::cmp::Ordering::then)
            };
            let mut expected: Vec<u32> = (0..rows as u32).collect();
            expected.sort_by(compare);
            let sorted = sort(
                rows,
                keys.iter().map(|(column, direction)| (column, *direction)),
            );
            assert_eq!(sorted.order, expected);
            assert_eq!(
                sorted.distinct(),
                expected.chunk_by(|a, b| compare(a, b).is_eq()).count()
            );
        }
    }
}
