//! A subset of a batch's rows.

use std::ops::Range;

use smallvec::SmallVec;

/// Some rows of a batch, as runs of consecutive rows. The runs rise, and none is empty or touches the next.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    runs: SmallVec<[Range<usize>; 1]>,
}

impl Selection {
    pub fn runs(&self) -> &[Range<usize>] {
        &self.runs
    }

    /// How many rows are selected.
    pub fn len(&self) -> usize {
        self.runs.iter().map(Range::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// How many of `rows` are selected.
    pub fn count_within(&self, rows: Range<usize>) -> usize {
        let overlap = |run: &Range<usize>| {
            run.end
                .min(rows.end)
                .saturating_sub(run.start.max(rows.start))
        };
        self.runs.iter().map(overlap).sum()
    }

    /// Those of `rows` that are selected.
    pub fn within(&self, rows: Range<usize>) -> Self {
        let overlap = |run: &Range<usize>| run.start.max(rows.start)..run.end.min(rows.end);
        self.runs.iter().map(overlap).collect()
    }

    /// The other rows of a batch of `batch_rows`.
    pub fn complement(&self, batch_rows: usize) -> Self {
        let mut others = Self::default();
        let mut next_row = 0;
        for run in &self.runs {
            others.push(next_row..run.start);
            next_row = run.end;
        }
        others.push(next_row..batch_rows);
        others
    }

    /// Adds rows that come after all those selected so far.
    fn push(&mut self, rows: Range<usize>) {
        if rows.is_empty() {
            return;
        }
        match self.runs.last_mut() {
            Some(last) if last.end == rows.start => last.end = rows.end,
            last => {
                assert!(
                    last.is_none_or(|last| last.end < rows.start),
                    "runs must rise"
                );
                self.runs.push(rows);
            }
        }
    }
}

impl From<Range<usize>> for Selection {
    fn from(rows: Range<usize>) -> Self {
        Self::from_iter([rows])
    }
}

impl FromIterator<Range<usize>> for Selection {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(runs: I) -> Self {
        let mut selection = Self::default();
        for rows in runs {
            selection.push(rows);
        }
        selection
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_that_touch_are_joined_and_the_complement_fills_the_gaps() {
        let selection = Selection::from_iter([1..3, 3..4, 5..5, 7..9]);
        assert_eq!(selection.runs(), [1..4, 7..9]);
        assert_eq!(selection.len(), 5);
        assert_eq!(selection.count_within(2..8), 3);
        assert_eq!(selection.within(2..8).runs(), [2..4, 7..8]);
        assert_eq!(selection.complement(10).runs(), [0..1, 4..7, 9..10]);
        assert!(Selection::from(0..10).complement(10).is_empty());
    }
}
