//! Joins rows that lie within a span of time of each other. Output is in order of the left rows, then of the right.
//!
//! Both sides come in order of time, so the right rows that a left row can meet are a sliding range. Only that range
//! is indexed, as one list for each key, and so the work is linear in the input and the output.

use std::collections::VecDeque;

use super::operator::{Moment, Operator};
use super::pairs::{Join, Pairs, has_null};
use crate::column::time::END;
use crate::column::{Column, NO_ROW, Table};
use crate::error::Result;
use crate::query::exec::Emit;
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::keys::{Keys, set};

pub struct IntervalJoin {
    join: Join,
    range_ns: (i64, i64),
    sides: [Table; 2],
    reach: Reach,
}

/// The indexed right rows. They are numbered from the first that ever came.
#[derive(Default)]
struct Reach {
    keys: Keys,
    /// For each key's slot, its first and last row.
    lists: Vec<(usize, usize)>,
    /// For each indexed row, its slot and the next row of its key.
    links: VecDeque<(u32, usize)>,
    /// The first indexed row.
    first: usize,
    /// The row at the front of the right table.
    base: usize,
}

impl Reach {
    fn drop_before(&mut self, times: &[i64], time: i64) {
        while times
            .get(self.first - self.base)
            .is_some_and(|&held| held < time)
        {
            match self.links.pop_front() {
                None | Some((NO_ROW, _)) => {}
                Some((slot, _)) if self.lists[slot as usize].1 == self.first => {
                    self.keys.remove(slot)
                }
                Some((slot, next)) => self.lists[slot as usize].0 = next,
            }
            self.first += 1;
        }
    }

    fn add_through(&mut self, times: &[i64], keys: &[Column], time: i64) {
        let mut row = self.first + self.links.len();
        while times.get(row - self.base).is_some_and(|&held| held <= time) {
            let mut slot = NO_ROW;
            if !has_null(keys, row - self.base) {
                let is_new;
                (slot, is_new) = self.keys.insert(keys, row - self.base);
                if is_new {
                    set(&mut self.lists, slot, (row, row));
                } else {
                    let last = std::mem::replace(&mut self.lists[slot as usize].1, row);
                    self.links[last - self.first].1 = row;
                }
            }
            self.links.push_back((slot, usize::MAX));
            row += 1;
        }
    }
}

impl IntervalJoin {
    pub fn new(join: Join, range_ns: (i64, i64)) -> Self {
        Self {
            sides: [0, 1].map(|side| join.empty(side)),
            join,
            range_ns,
            reach: Reach::default(),
        }
    }
}

impl Operator for IntervalJoin {
    fn push(&mut self, side: usize, table: Table, moment: Moment<'_>, _: Emit<'_>) -> Result<()> {
        self.sides[side].append(&self.join.with_keys(side, table, moment)?);
        Ok(())
    }

    fn advance(&mut self, moment: Moment<'_>, emit: Emit<'_>) -> Result<()> {
        let (from_ns, to_ns) = self.range_ns;
        let ready = if moment.watermark == END {
            END
        } else {
            moment.watermark.saturating_sub(to_ns.max(0))
        };
        let rows = self.sides[0].columns[self.join.time(0)]
            .words()
            .partition_point(|&time| time < ready);
        let (left, right) = (self.sides[0].split_front(rows), &self.sides[1]);
        let [(left_times, left_keys), (right_times, right_keys)] =
            [(0, &left), (1, right)].map(|(side, table)| {
                let (times, keys) = table.columns[self.join.time(side)..]
                    .split_first()
                    .expect("the time is a key");
                (times.words(), keys)
            });

        let reach = &mut self.reach;
        let mut pairs = Pairs::new(&self.join, [&left, right], moment, emit);
        for (row, &time) in left_times.iter().enumerate() {
            reach.drop_before(right_times, time.saturating_add(from_ns));
            reach.add_through(right_times, right_keys, time.saturating_add(to_ns));
            let mut partner = reach
                .keys
                .find(left_keys, row)
                .map_or(usize::MAX, |slot| reach.lists[slot as usize].0);
            while partner != usize::MAX {
                pairs.offer(row as u32, (partner - reach.base) as u32)?;
                partner = reach.links[partner - reach.first].1;
            }
            pairs.finish_row(0, row as u32)?;
        }
        pairs.flush()?;

        reach.drop_before(right_times, ready.saturating_add(from_ns));
        self.sides[1].split_front(reach.first - reach.base);
        reach.base = reach.first;
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        let rows: usize = self.sides.iter().map(Table::heap_bytes).sum();
        3 * rows
            + self.reach.keys.heap_bytes()
            + 16 * (self.reach.lists.capacity() + self.reach.links.capacity())
    }

    fn save(&self, tape: &mut StateWriter) {
        // The index is made again as the left rows call for it.
        tape.put(&self.sides);
    }

    fn load(&mut self, tape: &mut StateReader<'_>) -> Result<()> {
        tape.fill(&mut self.sides)
    }
}
