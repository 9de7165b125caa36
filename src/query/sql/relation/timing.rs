//! How a relation's rows and columns follow event time.
//!
//! An operator that waits for time, such as a windowed aggregate, must know when its input can
//! bring no more rows for some time. So each row has a *rowtime*: its event time, or the last
//! nanosecond of its window. [`Timing`] says how far the rowtimes can be behind the watermark, and a
//! column's [`TimeRole`] says how far its values can be behind the rowtime.

use crate::query::plan::WindowShape;

/// How rows are put into windows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowKind {
    /// TUMBLE or HOP, whose edges don't depend on the rows.
    Fixed(WindowShape),
    /// SESSION, which ends once its key has had no row for `gap_ns`.
    Session { gap_ns: i64 },
}

/// `window_start` or `window_end`. A window holds its start, and not its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowEdge {
    Start,
    End,
}

/// How a column's values follow the rowtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeRole {
    /// Nothing is known of them.
    Plain,
    /// A time that is never more than `max_below_rowtime_ns` below the rowtime.
    EventTime { max_below_rowtime_ns: i64 },
    /// A time that the watermark has not passed when the row is scanned, though it may have passed the rowtime.
    Prompt,
    /// An edge of the row's window.
    Edge(WindowEdge),
    /// An edge of the row's window, or NULL where an outer join found no match.
    NullableEdge(WindowEdge, Presence),
    /// The start of a bucket of a calendar, whose last nanosecond is the rowtime. Such buckets differ in length.
    BucketStart,
}

impl TimeRole {
    /// A time that equals the rowtime.
    pub const AT_ROWTIME: Self = Self::EventTime {
        max_below_rowtime_ns: 0,
    };

    /// The role of `coalesce(x, y)`, where x has this role and y has `other`.
    pub fn coalesce(self, other: Self) -> Self {
        match (self, other) {
            (Self::Edge(_), _) => self,
            (Self::NullableEdge(edge, _), Self::Edge(other_edge)) if edge == other_edge => other,
            (Self::NullableEdge(edge, ours), Self::NullableEdge(other_edge, theirs))
                if edge == other_edge =>
            {
                let either = Presence {
                    side_bits: ours.side_bits | theirs.side_bits,
                    side_count: ours.side_count,
                };
                if either.covers_every_side() {
                    Self::Edge(edge)
                } else {
                    Self::NullableEdge(edge, either)
                }
            }
            _ => Self::Plain,
        }
    }
}

/// When a column of an outer join is not NULL.
///
/// Each row of a chain of full joins comes from at least one of the joined sides. So a `coalesce`
/// over the same window edge of every side is never NULL, and can be grouped by as that edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Presence {
    /// One bit for each side, from the left. It is set if a row from that side has the value.
    pub side_bits: u64,
    /// How many sides the rows may come from.
    pub side_count: u32,
}

impl Presence {
    /// A value that every side has. With too many sides for the bits, none is taken to have it.
    pub fn on_every_side(side_count: u32) -> Self {
        let side_bits = if side_count < u64::BITS {
            (1 << side_count) - 1
        } else {
            0
        };
        Self {
            side_bits,
            side_count,
        }
    }

    fn covers_every_side(self) -> bool {
        self.side_bits.count_ones() == self.side_count
    }
}

/// When a relation's rows come, compared with the watermark.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    /// The windows that the rows belong to, if any.
    pub window: Option<WindowKind>,
    /// Once the watermark is W, no more rows come whose rowtime is below W − `lag_ns`.
    pub lag_ns: i64,
    /// Rows come in order of their rowtimes, and only once the watermark has passed them.
    pub is_ordered: bool,
    /// Rows that came late or have no time are still among them, with a rowtime of NULL.
    pub has_late_rows: bool,
    /// No row comes before the input ends.
    pub waits_for_end: bool,
    /// The rows are grouped by a bucket of time. They come as those of windows do, but the query named no window.
    pub is_bucketed: bool,
}

impl Timing {
    /// The output of an operator that waits for the watermark, with no window and no lag.
    pub const ORDERED: Self = Self {
        window: None,
        lag_ns: 0,
        is_ordered: true,
        has_late_rows: false,
        waits_for_end: false,
        is_bucketed: false,
    };

    /// The output of an operator that waits for the end of the input.
    pub const AT_END: Self = Self {
        waits_for_end: true,
        ..Self::ORDERED
    };

    /// How far below the rowtime an edge lies, if that is the same for every row.
    pub fn edge_below_rowtime_ns(self, edge: WindowEdge) -> Option<i64> {
        match (self.window?, edge) {
            // The rowtime is the last nanosecond before the end.
            (_, WindowEdge::End) => Some(-1),
            (WindowKind::Fixed(shape), WindowEdge::Start) => Some(shape.size_ns - 1),
            (WindowKind::Session { .. }, WindowEdge::Start) => None,
        }
    }

    /// Whether a column of this role has one value for each rowtime, and rises with it.
    pub fn follows_rowtime(self, role: TimeRole) -> bool {
        match role {
            TimeRole::Edge(edge) => self.edge_below_rowtime_ns(edge).is_some(),
            TimeRole::BucketStart => true,
            _ => false,
        }
    }

    /// How far behind the watermark a column of this role can be, or `None` if there is no bound.
    pub fn column_lag_ns(self, role: TimeRole) -> Option<i64> {
        let below_rowtime_ns = match role {
            // All the rows come at once, so any column will do as their time.
            _ if self.waits_for_end => 0,
            TimeRole::EventTime {
                max_below_rowtime_ns,
            } => max_below_rowtime_ns,
            TimeRole::Edge(edge) => self.edge_below_rowtime_ns(edge)?,
            // Rows that were put in order have waited for their rowtime.
            TimeRole::Prompt => return (!self.is_ordered).then_some(0),
            TimeRole::Plain | TimeRole::NullableEdge(..) | TimeRole::BucketStart => return None,
        };
        Some(self.lag_ns.saturating_add(below_rowtime_ns).max(0))
    }

    /// As [`Self::column_lag_ns`], but only for a column that rises while the input still runs.
    pub fn streaming_lag_ns(self, role: TimeRole) -> Option<i64> {
        if self.waits_for_end {
            return None;
        }
        self.column_lag_ns(role)
    }
}
