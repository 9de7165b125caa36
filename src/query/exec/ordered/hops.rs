//! Merges closed panes into hopping windows.
//!
//! Panes are also merged into *blocks* of 4, 16, 64 and so on, as in a segment tree. A window is then the largest blocks
//! that fit it, and at most six smaller ones of each size. So its cost follows its rows, and barely its panes.

use std::ops::Range;

use crate::column::Table;
use crate::column::time::{END, START};
use crate::error::Result;
use crate::memory::Account;
use crate::query::exec::aggregate::{ClosedGroups, MergeTarget, PartialAggregate};
use crate::query::exec::charged::{Charged, take_bytes};
#[cfg(feature = "agents")]
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::emit::EMIT_ROWS;
use crate::query::plan::{Call, WindowShape};

/// Windows are merged together until they have this many groups of blocks between them. More would spread the fixed cost
/// of a merge further, and hold more merged state at once.
const MIN_MERGED_GROUPS: usize = EMIT_ROWS / 8;

/// A block is this many of the next smaller ones. Fewer would mean more sizes, each of which holds a copy of the groups.
const BLOCK_PARTS: i64 = 4;

/// Blocks are made only of sizes that fit a window this many times.
const MIN_BLOCKS_PER_WINDOW: i64 = 3;

/// The panes and their blocks may take at most this part of the memory ceiling.
const MAX_PART_OF_CEILING: f64 = 0.125;

pub struct Hops {
    shape: WindowShape,
    calls: Vec<Call>,
    /// The panes, and then each larger size of block.
    levels: Vec<Level>,
    /// Every window whose rowtime is below this has been given.
    emitted_to: i64,
}

/// The blocks of one size. Each starts at a multiple of it.
struct Level {
    span_ns: i64,
    /// In order of time, which is a block's last nanosecond. A block that starts before the next window may be missing
    /// or incomplete.
    blocks: PartialAggregate,
    /// The blocks that end before this time have been made.
    merged_to: i64,
}

/// Some groups of a level, and the time of the window or the block that they are to be merged into.
struct Part {
    level: usize,
    groups: Range<usize>,
    time: i64,
}

impl Level {
    fn new(account: &Account, calls: &[Call], span_ns: i64) -> Self {
        Self {
            span_ns,
            blocks: PartialAggregate::new(account, calls),
            merged_to: START,
        }
    }

    /// The first group of the blocks that end at `time` or later.
    fn first_group_from(&self, time: i128) -> usize {
        let times = self.blocks.times();
        times.partition_point(|&last| i128::from(last) < time)
    }
}

impl Hops {
    pub fn new(account: &Account, shape: WindowShape, calls: &[Call]) -> Self {
        Self {
            shape,
            calls: calls.to_vec(),
            levels: vec![Level::new(account, calls, shape.pane_ns())],
            emitted_to: START,
        }
    }

    /// Adds closed panes, which come after all others.
    pub fn add(&mut self, panes: PartialAggregate) -> Result<()> {
        self.levels[0].blocks.absorb(panes)
    }

    /// The rowtime of the next window that has rows, or [`END`].
    pub fn next_rowtime(&self) -> i64 {
        let panes = &self.levels[0];
        let size_ns = i128::from(self.shape.size_ns);
        let first_start_holding = |time: i64| self.shape.first_start_ending_after(time);

        let mut start = first_start_holding(self.emitted_to);
        while let Some(&pane) = panes.blocks.times().get(panes.first_group_from(start)) {
            let start_with_rows = first_start_holding(pane);
            if start_with_rows <= start {
                return i64::try_from(start + size_ns - 1).unwrap_or(END);
            }
            start = start_with_rows;
        }
        END
    }

    /// Gives `take` the windows that end before `watermark`. All panes that do must have been added.
    pub fn close(
        &mut self,
        watermark: i64,
        account: &Account,
        take: &mut dyn FnMut(ClosedGroups<'_>) -> Result<()>,
    ) -> Result<()> {
        self.make_blocks(watermark, account)?;
        loop {
            let mut parts = Vec::new();
            let mut group_count = 0;
            while group_count < MIN_MERGED_GROUPS {
                let rowtime = self.next_rowtime();
                if rowtime >= watermark {
                    break;
                }
                self.emitted_to = rowtime + 1;
                group_count += self.add_parts_of_window(rowtime, &mut parts);
            }
            if parts.is_empty() {
                return self.trim(account);
            }
            take(ClosedGroups::Sorted(self.merge(account, &parts)?))?;
        }
    }

    fn start_of(&self, rowtime: i64) -> i128 {
        i128::from(rowtime) + 1 - i128::from(self.shape.size_ns)
    }

    /// Adds the blocks that make up a window, and returns how many groups they have.
    fn add_parts_of_window(&self, rowtime: i64, parts: &mut Vec<Part>) -> usize {
        let mut group_count = 0;
        let mut add = |level: usize, span: Range<i128>| {
            let blocks = &self.levels[level];
            let groups = blocks.first_group_from(span.start)..blocks.first_group_from(span.end);
            group_count += groups.len();
            parts.push(Part {
                level,
                groups,
                time: rowtime,
            });
        };
        let mut span = self.start_of(rowtime)..i128::from(rowtime) + 1;
        for (level, larger) in self.levels[1..].iter().enumerate() {
            let span_ns = i128::from(larger.span_ns);
            let inner_start = span.start + (-span.start).rem_euclid(span_ns);
            let inner_end = span.end - span.end.rem_euclid(span_ns);
            add(level, span.start..inner_start);
            add(level, inner_end..span.end);
            span = inner_start..inner_end;
        }
        add(self.levels.len() - 1, span);
        group_count
    }

    /// Makes the blocks that end before `watermark`. They only buy speed, so there are only the sizes that memory allows.
    fn make_blocks(&mut self, watermark: i64, account: &Account) -> Result<()> {
        let mut level = 0;
        while let Some(span_ns) = self.levels[level].span_ns.checked_mul(BLOCK_PARTS)
            && span_ns <= self.shape.size_ns / MIN_BLOCKS_PER_WINDOW
        {
            level += 1;
            // A level takes at most as much as the panes do.
            let bytes = (level + 1) * self.levels[0].blocks.charged_bytes();
            let pool = account.pool();
            if pool.is_tight() || pool.part_of_ceiling(bytes) > MAX_PART_OF_CEILING {
                self.levels.truncate(level);
                return Ok(());
            }
            if level == self.levels.len() {
                self.levels.push(Level::new(account, &self.calls, span_ns));
            }
            let until = watermark.saturating_sub(watermark.rem_euclid(span_ns));
            loop {
                let parts = self.next_blocks(level, until);
                let Some(last) = parts.last() else {
                    break;
                };
                let blocks = self.merge(account, &parts)?;
                self.levels[level].blocks.absorb(blocks)?;
                self.levels[level].merged_to = last.time + 1;
            }
        }
        Ok(())
    }

    /// A part for each of a level's next blocks that has groups and ends before `until`, as many as are merged at once.
    fn next_blocks(&self, level: usize, until: i64) -> Vec<Part> {
        let Level {
            span_ns, merged_to, ..
        } = self.levels[level];
        let smaller = &self.levels[level - 1];
        let first_group = smaller.first_group_from(merged_to.into());
        let mut next_group = first_group;
        let mut parts = Vec::new();
        while next_group - first_group < MIN_MERGED_GROUPS
            && let Some(&time) = smaller.blocks.times().get(next_group)
            && time < until
        {
            let last = time + (span_ns - 1 - time.rem_euclid(span_ns));
            let groups = next_group..smaller.first_group_from(i128::from(last) + 1);
            next_group = groups.end;
            parts.push(Part {
                level: level - 1,
                groups,
                time: last,
            });
        }
        parts
    }

    /// Merges the groups that have the same keys and belong to parts of the same time.
    fn merge(&self, account: &Account, parts: &[Part]) -> Result<PartialAggregate> {
        let mut keys = Charged::empty(account);
        let mut groups_by_level = Vec::new();
        for (number, level) in self.levels.iter().enumerate() {
            let parts = parts.iter().filter(|part| part.level == number);
            let count: usize = parts.clone().map(|part| part.groups.len()).sum();
            if count == 0 {
                continue;
            }
            let mut times = Vec::new();
            let groups = Charged::build(account, count * size_of::<u32>(), || {
                let mut groups = Vec::with_capacity(count);
                for part in parts {
                    groups.extend(part.groups.start as u32..part.groups.end as u32);
                    times.resize(groups.len(), part.time);
                }
                Ok(groups)
            })?;
            let level_keys = &level.blocks.keys.columns;
            let taken = Charged::build(account, take_bytes(level_keys, &groups), || {
                let mut columns = vec![times.into()];
                columns.extend(level_keys[1..].iter().map(|column| column.take(&groups)));
                Ok(Table::new(count, columns))
            })?;
            keys.absorb(taken)?;
            groups_by_level.push((level, groups));
        }

        let mut target = MergeTarget::new(account, &self.calls, keys)?;
        let mut targets = &target.group_of_row[..];
        for (level, groups) in groups_by_level {
            let (into, rest) = targets.split_at(groups.len());
            target.partial.merge(&level.blocks, &groups, into)?;
            targets = rest;
        }
        Ok(target.partial)
    }

    /// Drops the blocks that no later window holds, once they are the larger part of their level.
    fn trim(&mut self, account: &Account) -> Result<()> {
        let start = match self.next_rowtime() {
            END => i128::MAX,
            rowtime => self.start_of(rowtime),
        };
        for level in &mut self.levels {
            let needed = level.first_group_from(start)..level.blocks.group_count();
            if needed.start > needed.len() {
                let mut blocks = PartialAggregate::new(account, &self.calls);
                blocks.copy_range(&level.blocks, needed)?;
                level.blocks = blocks;
            }
        }
        Ok(())
    }
}

/// Only the panes are saved. Their blocks are made again.
#[cfg(feature = "agents")]
impl Hops {
    pub fn save(&self, writer: &mut StateWriter) -> Result<()> {
        writer.put(&self.emitted_to);
        self.levels[0].blocks.save(writer)
    }

    pub fn load(
        &mut self,
        account: &Account,
        key_count: usize,
        reader: &mut StateReader<'_>,
    ) -> Result<()> {
        self.emitted_to = reader.get()?;
        self.add(PartialAggregate::load(
            account,
            &self.calls,
            key_count,
            reader,
        )?)
    }
}
