//! The operators of a plan.
//!
//! An operator that waits for time has a `mark`, a column of its input, and a `lag_ns`. Once the watermark is W, its
//! input will bring no more rows whose mark is below W − `lag_ns`. A packet's mark is its time, and a window's is its
//! last nanosecond. A lag of `i64::MAX` waits for the end of the input.

use std::sync::Arc;

use super::{Call, Comparison, Expr, Function};
use crate::catalog::Stream;
use crate::column::{Direction, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub name: String,
    pub priority: i64,
    pub plan: Plan,
    pub outputs: Vec<Output>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub name: String,
    pub kind: Type,
}

/// Hopping windows; tumbling ones have `slide_ns == size_ns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub slide_ns: i64,
    pub size_ns: i64,
}

impl Shape {
    /// One window for each value of a mark.
    pub const EACH_MARK: Self = Self {
        slide_ns: 1,
        size_ns: 1,
    };

    /// The longest span of time that no window's edge cuts.
    pub fn pane_ns(self) -> i64 {
        let (mut a, mut b) = (self.size_ns, self.slide_ns);
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a
    }

    /// The starts of the windows that hold `time`, rising. Windows that leave 64-bit time are left out.
    pub fn starts(self, time: i64) -> impl Iterator<Item = i64> {
        let (slide, size, time) = (
            i128::from(self.slide_ns),
            i128::from(self.size_ns),
            i128::from(time),
        );
        let windows = (time - size).div_euclid(slide) + 1..=time.div_euclid(slide);
        windows.filter_map(move |window| {
            i64::try_from(window * slide + size)
                .and(i64::try_from(window * slide))
                .ok()
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grouping {
    Whole,
    Windows {
        time: usize,
        shape: Shape,
        lag_ns: i64,
    },
    /// The input must be in order of `time`.
    Sessions {
        time: usize,
        gap_ns: i64,
        lag_ns: i64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    pub expr: Expr,
    pub direction: Direction,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Plan {
    /// Gives the columns at these positions of the stream's schema.
    Scan {
        stream: Arc<Stream>,
        columns: Vec<usize>,
    },
    Filter {
        input: Box<Plan>,
        predicate: Expr,
        keep: Vec<usize>,
    },
    Project {
        input: Box<Plan>,
        exprs: Vec<Expr>,
    },
    /// Repeats each row for every window that holds it, and appends that window's start.
    Windows {
        input: Box<Plan>,
        time: usize,
        shape: Shape,
    },
    /// Rows of packets from several branches, merged by packet number, which is the first column.
    Interleave {
        inputs: Vec<Plan>,
    },
    /// Appends a running number.
    Number {
        input: Box<Plan>,
    },
    /// Gives the mark, the window's start, the keys and the calls, ordered by mark and then by keys.
    Aggregate {
        input: Box<Plan>,
        grouping: Grouping,
        keys: Vec<Expr>,
        calls: Vec<Call>,
    },
    /// Orders the rows of all inputs by mark, then by `keys`, then as they came. `skip` and `limit` count within each
    /// mark. With no mark, the whole input is one run.
    Sort {
        inputs: Vec<Plan>,
        mark: Option<usize>,
        lag_ns: i64,
        keys: Vec<SortKey>,
        skip: u64,
        limit: Option<u64>,
    },
    Limit {
        input: Box<Plan>,
        skip: u64,
        limit: Option<u64>,
    },
    /// Joins rows of equal mark and keys. Each side's first key is its mark. Gives the left columns, then the right.
    WindowJoin {
        sides: Box<[Plan; 2]>,
        keys: [Vec<Expr>; 2],
        kind: JoinKind,
        residual: Option<Expr>,
        lag_ns: i64,
    },
    /// Joins rows of equal keys whose times differ by `range_ns`, right less left. Each side's first key is its time,
    /// by which it must be ordered.
    IntervalJoin {
        sides: Box<[Plan; 2]>,
        keys: [Vec<Expr>; 2],
        kind: JoinKind,
        residual: Option<Expr>,
        range_ns: (i64, i64),
        lag_ns: i64,
    },
    /// Appends `call`, computed within each mark and partition. `peers` says that rows which tie in the order see
    /// each other.
    Over {
        input: Box<Plan>,
        mark: usize,
        lag_ns: i64,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        call: Call,
        peers: bool,
    },
    /// Appends `call`, computed over each partition so far. The input must be in order of `time`.
    Running {
        input: Box<Plan>,
        time: usize,
        partition: Vec<Expr>,
        call: Call,
        peers: bool,
    },
}

impl Plan {
    pub fn inputs(&self) -> &[Self] {
        match self {
            Self::Scan { .. } => &[],
            Self::Interleave { inputs } | Self::Sort { inputs, .. } => inputs,
            Self::WindowJoin { sides, .. } | Self::IntervalJoin { sides, .. } => &sides[..],
            Self::Filter { input, .. }
            | Self::Project { input, .. }
            | Self::Windows { input, .. }
            | Self::Number { input }
            | Self::Aggregate { input, .. }
            | Self::Limit { input, .. }
            | Self::Over { input, .. }
            | Self::Running { input, .. } => std::slice::from_ref(input),
        }
    }

    fn inputs_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Scan { .. } => &mut [],
            Self::Interleave { inputs } | Self::Sort { inputs, .. } => inputs,
            Self::WindowJoin { sides, .. } | Self::IntervalJoin { sides, .. } => &mut sides[..],
            Self::Filter { input, .. }
            | Self::Project { input, .. }
            | Self::Windows { input, .. }
            | Self::Number { input }
            | Self::Aggregate { input, .. }
            | Self::Limit { input, .. }
            | Self::Over { input, .. }
            | Self::Running { input, .. } => std::slice::from_mut(input),
        }
    }

    /// Leaves out the windows that a query which starts at `time` would see only part of.
    pub fn start_at(&mut self, time: i64) {
        self.inputs_mut()
            .iter_mut()
            .for_each(|input| input.start_at(time));
        let from =
            |start, time| Expr::apply(Function::Compare(Comparison::Ge), [start, Expr::word(time)]);
        let (plan, test) = match self {
            Self::Aggregate {
                grouping: Grouping::Windows { .. },
                ..
            } => (self, from(Expr::Column(1), time)),
            &mut Self::Aggregate {
                grouping: Grouping::Sessions { gap_ns, .. },
                ..
            } => (self, from(Expr::Column(1), time.saturating_add(gap_ns))),
            Self::Windows { input, .. } => {
                let start = Expr::Column(input.width());
                (self, from(start, time))
            }
            Self::Project { input, exprs } => {
                let Some(start) = exprs.iter().find_map(Expr::window_start) else {
                    return;
                };
                (&mut **input, from(start.clone(), time))
            }
            _ => return,
        };
        *plan = plan.clone().filter(test);
    }

    /// How many columns it gives.
    pub fn width(&self) -> usize {
        match self {
            Self::Scan { columns, .. } => columns.len(),
            Self::Filter { keep, .. } => keep.len(),
            Self::Project { exprs, .. } => exprs.len(),
            Self::Aggregate { keys, calls, .. } => 2 + keys.len() + calls.len(),
            Self::WindowJoin { sides, .. } | Self::IntervalJoin { sides, .. } => {
                sides[0].width() + sides[1].width()
            }
            Self::Interleave { .. } | Self::Sort { .. } | Self::Limit { .. } => {
                self.inputs()[0].width()
            }
            Self::Windows { input, .. }
            | Self::Number { input }
            | Self::Over { input, .. }
            | Self::Running { input, .. } => input.width() + 1,
        }
    }

    /// How far behind the watermark this operator works.
    pub fn lag_ns(&self) -> i64 {
        match self {
            Self::Aggregate {
                grouping: Grouping::Windows { lag_ns, .. } | Grouping::Sessions { lag_ns, .. },
                ..
            }
            | Self::Sort { lag_ns, .. }
            | Self::WindowJoin { lag_ns, .. }
            | Self::IntervalJoin { lag_ns, .. }
            | Self::Over { lag_ns, .. } => *lag_ns,
            _ => 0,
        }
    }

    /// This operator and all below it.
    pub fn walk(&self) -> Vec<&Self> {
        let mut all = vec![self];
        let mut next = 0;
        while let Some(&plan) = all.get(next) {
            all.extend(plan.inputs());
            next += 1;
        }
        all
    }

    /// The shapes of the tumbling and hopping windows in it.
    pub fn shapes(&self) -> Vec<Shape> {
        let shape = |plan: &Self| match plan {
            Self::Windows { shape, .. }
            | Self::Aggregate {
                grouping: Grouping::Windows { shape, .. },
                ..
            } => Some(*shape),
            Self::Project { exprs, .. } => match exprs.iter().find_map(Expr::window_start)? {
                &Expr::Apply(Function::Align(size_ns), _) => Some(Shape {
                    slide_ns: size_ns,
                    size_ns,
                }),
                _ => None,
            },
            _ => None,
        };
        self.walk()
            .into_iter()
            .filter_map(shape)
            .filter(|&shape| shape != Shape::EACH_MARK)
            .collect()
    }

    /// Whether each batch of packets gives its rows with no help from any other.
    pub fn is_stateless(&self) -> bool {
        match self {
            Self::Scan { .. }
            | Self::Filter { .. }
            | Self::Project { .. }
            | Self::Windows { .. }
            | Self::Interleave { .. } => self.inputs().iter().all(Self::is_stateless),
            _ => false,
        }
    }

    pub fn filter(self, predicate: Expr) -> Self {
        match self {
            Self::Filter {
                input,
                predicate: first,
                keep,
            } if keep.iter().copied().eq(0..input.width()) => Self::Filter {
                input,
                predicate: Expr::apply(Function::And, [first, predicate]),
                keep,
            },
            input => Self::Filter {
                keep: (0..input.width()).collect(),
                input: input.into(),
                predicate,
            },
        }
    }

    pub fn project(self, exprs: Vec<Expr>) -> Self {
        Self::Project {
            input: self.into(),
            exprs,
        }
    }

    /// The same rows in order of `mark`.
    pub fn in_order_of(self, mark: usize, lag_ns: i64) -> Self {
        Self::Sort {
            inputs: vec![self],
            mark: Some(mark),
            lag_ns,
            keys: Vec::new(),
            skip: 0,
            limit: None,
        }
    }
}
