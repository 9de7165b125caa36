//! A compiled query: its plan, and the names and types that the plan leaves out.

use super::node::Plan;
use crate::column::Type;

/// One query, ready to run.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// Names it in messages and reports, and names its output file.
    pub name: String,
    /// Under overload, a query of a higher priority is served first.
    pub priority: i64,
    pub plan: Plan,
    /// One for each column that `plan` gives.
    pub outputs: Vec<Output>,
}

/// One column of a query's result.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub name: String,
    pub kind: Type,
}
