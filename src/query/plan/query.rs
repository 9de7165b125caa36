//! A compiled query: its plan, and the names and types that the plan leaves out.

use super::metrics::ViewMetrics;
use super::node::Plan;
use crate::column::Type;
use crate::column::zone::Zone;

/// One query, ready to run.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// Names it in messages and reports, and names its output file.
    pub name: String,
    /// Under overload, a query of a higher priority is served first.
    pub priority: i64,
    /// For input that lacks nothing: `estimate(x)` is `x`, a margin is 0, and `complete()` is true.
    pub plan: Plan,
    /// The same with those calls kept. [`super::SampledPlan`] makes it ready to run.
    pub plan_with_estimates: Plan,
    /// One for each column that `plan` gives, but for the rowtime that it gives last if it has metrics.
    pub outputs: Vec<Output>,
    pub metrics: Option<ViewMetrics>,
    /// The zone in which tables and charts show its times.
    pub zone: Zone,
}

/// One column of a query's result.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub name: String,
    pub kind: Type,
}
