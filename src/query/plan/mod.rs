//! The typed plan of a query. It names columns by position, and knows nothing of SQL text or of threads.

mod expr;

mod node;
mod prune;
mod show;

pub use expr::{Arithmetic, Call, Comparison, Expr, Function, Kind};

pub use node::{Grouping, JoinKind, Output, Plan, Query, Shape, SortKey};
pub use prune::prune;
