//! The typed plan of a query. It names columns by position, and knows nothing of SQL text or of threads.

mod call;
mod expr;
mod node;
mod prune;
mod query;
mod show;
mod timing;
mod window;

pub use call::{Call, CallKind};
pub use expr::{Arithmetic, Comparison, Expr, Function};
pub use node::{JoinKind, Plan, SortKey};
pub use prune::prune;
pub use query::{Output, Query};
pub use window::{Grouping, WindowShape};
