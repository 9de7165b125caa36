//! Lets a grouping by `date_trunc` or `time_bucket` of an event time give each bucket's rows as it closes.
//!
//! Buckets of one length become tumbling windows. Others, such as months, get their last nanosecond as the rowtime. Either
//! way a late packet is in no bucket, as it is in no window.

use super::window::{FromItem, MAX_PANES};
use crate::column::Type;
use crate::column::calendar::{Buckets, Width};
use crate::query::plan::{CalendarFunction, Expr, WindowShape};
use crate::query::sql::relation::{
    ROWTIME, Relation, ScopeColumn, TimeRole, Timing, WindowEdge, WindowKind,
};

/// A key of GROUP BY that is a bucket of a time which moves on with the input.
struct BucketKey {
    expr: Expr,
    buckets: Buckets,
    time: Expr,
    /// How far behind the watermark that time may be.
    lag_ns: i64,
}

/// If one of the `keys` is such a bucket, puts the rows in theirs. The bucket's start then has a column, which replaces
/// that key in `keys` and in `later_exprs`.
pub fn assign_buckets(rows: FromItem, keys: &mut [Expr], later_exprs: Vec<&mut Expr>) -> FromItem {
    let FromItem::Ready(relation) = rows else {
        return rows;
    };
    let is_windowed = keys
        .iter()
        .any(|key| relation.timing.follows_rowtime(relation.scope.role(key)));
    let found = keys.iter().find_map(|key| bucket_key(&relation, key));
    let Some(key) = found.filter(|_| !is_windowed) else {
        return FromItem::Ready(relation);
    };
    let start = Expr::Column(relation.plan.width());
    for expr in keys.iter_mut().chain(later_exprs) {
        expr.replace(&key.expr, &start);
    }

    let mut relation = relation.without_late_rows();
    relation.scope.forget_roles();
    relation.timing = Timing {
        lag_ns: key.lag_ns,
        is_bucketed: true,
        ..Timing::default()
    };
    if let Some(shape) = tumbling_shape(&key.buckets) {
        relation.timing.window = Some(WindowKind::Fixed(shape));
        let edges =
            [WindowEdge::Start, WindowEdge::End].map(|edge| (Expr::NULL, TimeRole::Edge(edge)));
        return FromItem::Unassigned(with_times(relation, key.time, edges));
    }
    let rowtime = Expr::apply(
        CalendarFunction::BucketRowtime(key.buckets).into(),
        [key.time],
    );
    FromItem::Ready(with_times(
        relation,
        rowtime,
        [(key.expr, TimeRole::BucketStart)],
    ))
}

fn bucket_key(relation: &Relation, key: &Expr) -> Option<BucketKey> {
    let (CalendarFunction::BucketStart(buckets), time) = key.as_calendar_call()? else {
        return None;
    };
    Some(BucketKey {
        lag_ns: relation
            .timing
            .streaming_lag_ns(relation.scope.role(time))?,
        expr: key.clone(),
        buckets: buckets.clone(),
        time: time.clone(),
    })
}

fn tumbling_shape(buckets: &Buckets) -> Option<WindowShape> {
    let Width::Fixed {
        length_ns,
        offset_ns,
    } = buckets.width
    else {
        return None;
    };
    let shape = WindowShape {
        offset_ns,
        ..WindowShape::tumbling(length_ns)
    };
    (length_ns / shape.pane_ns() <= MAX_PANES).then_some(shape)
}

/// The same rows with another rowtime, and with more columns of times, which have no names.
fn with_times(
    mut relation: Relation,
    rowtime: Expr,
    times: impl IntoIterator<Item = (Expr, TimeRole)>,
) -> Relation {
    let mut exprs: Vec<Expr> = (0..relation.plan.width()).map(Expr::Column).collect();
    exprs[ROWTIME] = rowtime;
    for (expr, role) in times {
        relation
            .scope
            .columns
            .push(ScopeColumn::new("", Some(Type::Time), role, exprs.len()));
        exprs.push(expr);
    }
    relation.plan = relation.plan.project(exprs);
    relation
}
