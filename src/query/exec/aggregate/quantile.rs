//! Exact quantiles. They keep every distinct value, and interpolate between two as `percentile_cont` does.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde::{Deserialize, Serialize};

use super::function::{Aggregate, Input};
use crate::column::{Cell, Type, Value, float_to_word, word_to_float};
use crate::error::Result;

/// New values are not sorted in until there are this many, so that a few distinct ones don't cause a sort for each row.
const MIN_UNSORTED: usize = 64;

/// A quantile that is asked for once, or seldom.
#[derive(Clone, Copy)]
pub struct Quantile {
    pub input_type: Type,
    /// From 0 to 1.
    pub share: f64,
}

impl Quantile {
    /// Where it lies among so many sorted values, counted from 0.
    fn place(self, count: u64) -> f64 {
        self.share * (count - 1) as f64
    }

    /// The value that is this `fraction` of the way from one stored word to another.
    fn interpolate(self, low: i64, high: i64, fraction: f64) -> Cell<'static> {
        let between = |low: f64, high: f64| {
            let value = if low == high {
                low
            } else {
                low * (1.0 - fraction) + high * fraction
            };
            float_to_word(value)
        };
        Cell::Word(match self.input_type {
            Type::Int => between(low as f64, high as f64),
            Type::Float => between(word_to_float(low), word_to_float(high)),
            _ => low.saturating_add_unsigned((low.abs_diff(high) as f64 * fraction).round() as u64),
        })
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct CountedValue {
    word: i64,
    count: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct ValueCounts {
    /// The first `sorted` of them are distinct and rise. Once the others are as many, all are sorted.
    entries: Vec<CountedValue>,
    sorted: usize,
}

impl ValueCounts {
    #[inline]
    fn push(&mut self, entry: CountedValue) {
        self.entries.push(entry);
        if self.entries.len() >= 2 * self.sorted + MIN_UNSORTED {
            self.entries.sort_unstable_by_key(|entry| entry.word);
            self.entries.dedup_by(|later, earlier| {
                let is_repeat = later.word == earlier.word;
                if is_repeat {
                    earlier.count += later.count;
                }
                is_repeat
            });
            self.sorted = self.entries.len();
        }
    }

    /// The entries in rising order. Only the unsorted ones are copied.
    fn rising(&self) -> impl Iterator<Item = CountedValue> {
        let (sorted, unsorted) = self.entries.split_at(self.sorted.min(self.entries.len()));
        let mut newer = unsorted.to_vec();
        newer.sort_unstable_by_key(|entry| entry.word);
        let mut older = sorted.iter().copied().peekable();
        let mut newer = newer.into_iter().peekable();
        std::iter::from_fn(move || match older.peek() {
            Some(old) => newer
                .next_if(|new| new.word < old.word)
                .or_else(|| older.next()),
            None => newer.next(),
        })
    }
}

impl Aggregate for Quantile {
    type State = ValueCounts;

    const OWNS_MEMORY: bool = true;

    const GROWS_WITH_INPUT: bool = true;

    #[inline]
    fn add(self, counts: &mut ValueCounts, input: Input<'_>) {
        let word = input.word();
        counts.push(CountedValue { word, count: 1 });
    }

    fn merge(self, counts: &mut ValueCounts, other: &ValueCounts) {
        for &entry in &other.entries {
            counts.push(entry);
        }
    }

    fn result<'a>(self, counts: &'a ValueCounts, _: &'a mut Value) -> Result<Cell<'a>> {
        let total: u64 = counts.entries.iter().map(|entry| entry.count).sum();
        if total == 0 {
            return Ok(Cell::Null);
        }
        let place = self.place(total);
        let mut low = None;
        let mut seen = 0;
        for entry in counts.rising() {
            seen += entry.count;
            if seen > place.floor() as u64 {
                let low = *low.get_or_insert(entry.word);
                if seen > place.ceil() as u64 {
                    return Ok(self.interpolate(low, entry.word, place.fract()));
                }
            }
        }
        Ok(Cell::Null)
    }

    fn owned_bytes(counts: &ValueCounts) -> usize {
        counts.entries.capacity() * size_of::<CountedValue>()
    }
}

/// A quantile that is asked for after each row. A row takes logarithmic time.
#[derive(Clone, Copy)]
pub struct RunningQuantile(pub Quantile);

#[derive(Default, Serialize, Deserialize)]
pub struct SplitValues {
    /// The values up to the quantile's place.
    lower: BinaryHeap<i64>,
    upper: BinaryHeap<Reverse<i64>>,
}

impl RunningQuantile {
    fn place(self, values: &SplitValues) -> f64 {
        self.0
            .place((values.lower.len() + values.upper.len()) as u64)
    }

    fn add_word(self, values: &mut SplitValues, word: i64) {
        values.lower.push(word);
        values.upper.extend(values.lower.pop().map(Reverse));
        if values.lower.len() <= self.place(values) as usize {
            values.lower.extend(values.upper.pop().map(|least| least.0));
        }
    }
}

impl Aggregate for RunningQuantile {
    type State = SplitValues;

    const OWNS_MEMORY: bool = true;

    const GROWS_WITH_INPUT: bool = true;

    fn add(self, values: &mut SplitValues, input: Input<'_>) {
        self.add_word(values, input.word());
    }

    fn merge(self, values: &mut SplitValues, other: &SplitValues) {
        let upper = other.upper.iter().map(|word| &word.0);
        for &word in other.lower.iter().chain(upper) {
            self.add_word(values, word);
        }
    }

    fn result<'a>(self, values: &'a SplitValues, _: &'a mut Value) -> Result<Cell<'a>> {
        let Some(&low) = values.lower.peek() else {
            return Ok(Cell::Null);
        };
        let high = values.upper.peek().map_or(low, |least| least.0);
        Ok(self.0.interpolate(low, high, self.place(values).fract()))
    }

    fn owned_bytes(values: &SplitValues) -> usize {
        (values.lower.capacity() + values.upper.capacity()) * size_of::<i64>()
    }
}
