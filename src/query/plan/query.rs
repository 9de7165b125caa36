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
    /// For a run that loses nothing: `estimate(x)` is `x`, a margin is 0, and `complete()` is true.
    pub plan: Plan,
    /// The same with those calls kept. [`super::SampledPlan`] makes it ready to run.
    pub plan_with_estimates: Plan,
    /// One for each column that `plan` gives.
    pub outputs: Vec<Output>,
}

/// One column of a query's result.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub name: String,
    pub kind: Type,
}
