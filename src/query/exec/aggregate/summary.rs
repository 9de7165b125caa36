//! Aggregates a batch's rows by themselves, so that several aggregates can add the groups in place of the rows.

use super::accumulator::Groups;
use super::pane_input::PaneInput;
use super::pane_store::with_pane;
use super::panes::{LAST_PANE, PaneTiming, Panes, in_order_of_pane};
use super::partial::PartialAggregate;
use crate::column::Table;
use crate::error::Result;
use crate::query::exec::context::Context;
use crate::query::exec::index::Index;

/// With this many rows in each pane on average, each is a part of its own. Shorter panes all make one part.
const MIN_ROWS_PER_PART: usize = 1024;

/// The groups of some rows, in order of pane.
pub struct SummaryPart {
    groups: PartialAggregate,
    /// Numbers them, if they are all of one pane.
    index: Option<Index>,
}

impl SummaryPart {
    pub fn group_count(&self) -> usize {
        self.groups.group_count()
    }

    pub fn charged_bytes(&self) -> usize {
        self.groups.charged_bytes() + self.index.as_ref().map_or(0, Index::charged_bytes)
    }
}

impl Panes {
    /// Groups rows in panes of `pane_ns`. Any aggregate of the same keys and calls can take the result, if each of its
    /// panes is a whole number of those.
    pub fn summarize(
        &self,
        table: &Table,
        pane_ns: i64,
        context: Context<'_>,
    ) -> Result<Vec<SummaryPart>> {
        let timing = self.timing.map(|timing| PaneTiming { pane_ns, ..timing });
        in_order_of_pane(table, timing, context.account, |table, times| {
            let rows = PaneInput::Rows(table.clone());
            let max_panes = table.rows / MIN_ROWS_PER_PART;
            let ends = pane_ends(table.rows, times, timing, max_panes);
            let Some(ends) = ends.filter(|_| !self.keys.is_empty()) else {
                let groups = self.group_by_pane(&rows, times, timing, context)?;
                return Ok(vec![SummaryPart {
                    groups,
                    index: None,
                }]);
            };
            let mut parts = Vec::new();
            let (mut start, mut most_groups) = (0, 0);
            for (pane, end) in ends {
                let index = Index::new(context.account, most_groups.min(end - start));
                let part = self.summarize_pane(pane, &rows.slice(start..end), index, context)?;
                most_groups = most_groups.max(part.group_count());
                parts.push(part);
                start = end;
            }
            Ok(parts)
        })
    }

    fn summarize_pane(
        &self,
        pane: i64,
        rows: &PaneInput<'_>,
        mut index: Index,
        context: Context<'_>,
    ) -> Result<SummaryPart> {
        let numbers = index.assign(&rows.keys(&self.keys, context)?)?;
        index.drop_buckets()?;
        let keys = with_pane(pane, index.keys()?)?;
        let mut groups = PartialAggregate::with_keys(context.account, &self.calls, keys)?;
        rows.add_to(&mut groups, Groups::Each(&numbers), &self.calls, context)?;
        Ok(SummaryPart {
            groups,
            index: Some(index),
        })
    }

    /// Adds a result of [`Self::summarize`] to the panes.
    pub fn add_summary(&self, part: &SummaryPart, context: Context<'_>) -> Result<()> {
        let groups = PaneInput::Groups(&part.groups, 0..part.group_count());
        self.add(&groups, part.groups.times(), part.index.as_ref(), context)
    }
}

/// Each pane of these rows, and the row after its last. `None` if there are more than `max_panes`.
fn pane_ends(
    rows: usize,
    times: &[i64],
    timing: Option<PaneTiming>,
    max_panes: usize,
) -> Option<Vec<(i64, usize)>> {
    let Some(timing) = timing else {
        return Some(vec![(LAST_PANE, rows)]);
    };
    let mut ends = Vec::new();
    let mut start = 0;
    while start < rows {
        if ends.len() == max_panes {
            return None;
        }
        let (pane, end) = timing.pane_from(times, start);
        ends.push((pane, end));
        start = end;
    }
    Some(ends)
}
