//! How event time is cut into windows.

use std::ops::Range;

/// Windows of a fixed size, which start an offset after each multiple of the slide since the epoch. A window includes
/// its start and not its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WindowShape {
    /// The time from one window's start to the next one's. For tumbling windows it equals `size_ns`.
    pub slide_ns: i64,
    /// The time from a window's start to its end.
    pub size_ns: i64,
    /// It is not negative, and is less than the slide.
    pub offset_ns: i64,
}

impl WindowShape {
    /// One window for each value of a rowtime. It groups rows that already have their windows.
    pub const EACH_ROWTIME: Self = Self::tumbling(1);

    /// One after another from the epoch.
    pub const fn tumbling(size_ns: i64) -> Self {
        Self {
            slide_ns: size_ns,
            size_ns,
            offset_ns: 0,
        }
    }

    /// Whether each window is one pane.
    pub fn is_one_pane(self) -> bool {
        self == Self::tumbling(self.size_ns)
    }

    /// The start of the first window that ends after `time`.
    pub fn first_start_ending_after(self, time: i64) -> i128 {
        let slide_ns = i128::from(self.slide_ns);
        let offset_ns = i128::from(self.offset_ns);
        let latest_ended_start = i128::from(time) - i128::from(self.size_ns);
        ((latest_ended_start - offset_ns).div_euclid(slide_ns) + 1) * slide_ns + offset_ns
    }

    /// The length of a pane, the longest span that divides time from the epoch without crossing any window's edge.
    pub fn pane_ns(self) -> i64 {
        let unshifted_ns = greatest_common_divisor(self.size_ns, self.slide_ns);
        greatest_common_divisor(unshifted_ns, self.offset_ns)
    }

    /// The window whose last nanosecond this is.
    pub fn window_of(self, rowtime: i64) -> Range<i64> {
        rowtime.saturating_sub(self.size_ns - 1)..rowtime.saturating_add(1)
    }

    /// The last nanoseconds of windows that lie in `span`, in rising order.
    pub fn rowtimes(self, span: Range<i64>) -> impl Iterator<Item = i64> {
        let to_next_ns = (i128::from(self.size_ns - 1 + self.offset_ns) - i128::from(span.start))
            .rem_euclid(self.slide_ns.into());
        let first = span.start.saturating_add(to_next_ns as i64);
        (first..span.end).step_by(self.slide_ns as usize)
    }

    /// The starts of the windows that hold `time`, in rising order. Windows that leave 64-bit time are left out.
    pub fn starts(self, time: i64) -> impl Iterator<Item = i64> {
        let size = i128::from(self.size_ns);
        let starts = self.first_start_ending_after(time)..=i128::from(time);
        starts
            .step_by(self.slide_ns as usize)
            .filter_map(move |start| {
                if i64::try_from(start + size).is_err() {
                    return None;
                }
                i64::try_from(start).ok()
            })
    }
}

pub fn greatest_common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 {
        a
    } else {
        greatest_common_divisor(b, a % b)
    }
}

/// Which rows an aggregate puts together, besides their having equal keys.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grouping {
    /// All rows of the input. The results come when it ends.
    Whole,
    /// The rows of each tumbling or hopping window.
    Windows {
        /// The input's column that places a row in its windows.
        time: usize,
        shape: WindowShape,
        /// How far behind the watermark `time` may be.
        lag_ns: i64,
        /// The windows that get a row even if they are empty. They are those of `shape`, unless the rows already had
        /// their windows. There are no keys then.
        fill: Option<WindowShape>,
    },
    /// Each run of rows with no long pause in it.
    Sessions {
        /// The input's column of times, by which it must be ordered.
        time: usize,
        /// A session ends once its key has had no row for this long.
        gap_ns: i64,
        /// How far behind the watermark `time` may be.
        lag_ns: i64,
    },
}
