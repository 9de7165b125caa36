//! Plans GROUP BY, and rewrites the expressions above it in terms of its output.

use crate::column::Type;
use crate::query::plan::{Call, Expr, Grouping, Kind, Plan, Shape};
use crate::query::sql::bind::call::{FIRST_AGGREGATE, FIRST_OVER};
use crate::query::sql::diagnostic::Bound;
use crate::query::sql::planner::from::Source;
use crate::query::sql::relation::{
    Column, Edge, HIDDEN, MARK, NUMBER, Relation, Role, Scope, TIME, Timing, Window,
};

/// After the hidden columns come the window's start and end, the keys, and the calls.
const FIRST_KEY: usize = HIDDEN + 2;

pub struct Grouped {
    pub relation: Relation,
    input: Scope,
    keys: Vec<Expr>,
    /// The edges that the grouping itself gives.
    edges: Vec<Edge>,
}

pub fn group(
    source: Source,
    filter: Option<Expr>,
    mut keys: Vec<Expr>,
    mut calls: Vec<Call>,
) -> Bound<Grouped> {
    let (input, timing) = (source.relation.scope.clone(), source.relation.timing);
    let is_known = |&edge: &Edge| source.is_unassigned || timing.offset_ns(edge).is_some();
    let mut edges = Vec::from_iter([Edge::Start, Edge::End].into_iter().filter(is_known));
    let is_edge =
        |key: &Expr| matches!(input.role(key), Role::Window(edge) if edges.contains(&edge));
    let is_windowed = keys.iter().any(is_edge);
    keys.retain(|key| !is_edge(key));
    edges.retain(|_| is_windowed);

    let reads_edge =
        |expr: &Expr| expr.reads(|at| matches!(input.role(&Expr::Column(at)), Role::Window(_)));
    let inner = calls
        .iter()
        .flat_map(|call| call.arguments.iter().chain(&call.filter));
    let is_direct =
        source.is_unassigned && is_windowed && !inner.chain(&keys).chain(&filter).any(reads_edge);
    let rows = filter.into_iter().fold(
        if is_direct {
            source.relation
        } else {
            source.assign()?
        },
        Relation::filter,
    );
    let mut plan = with_order(rows.plan, &mut calls);
    let (time, lag_ns) = (MARK, timing.lag_ns);
    let grouping = match timing.window {
        _ if !is_windowed => Grouping::Whole,
        Some(Window::Fixed(shape)) if is_direct => Grouping::Windows {
            time,
            shape,
            lag_ns,
        },
        Some(Window::Session { gap_ns }) if is_direct => {
            plan = plan.in_order_of(time, lag_ns);
            Grouping::Sessions {
                time,
                gap_ns,
                lag_ns,
            }
        }
        _ => Grouping::Windows {
            time,
            shape: Shape::EACH_MARK,
            lag_ns,
        },
    };

    let plan = Plan::Aggregate {
        input: plan.into(),
        grouping,
        keys: keys.clone(),
        calls,
    };
    let mark = Expr::Column(0);
    let start = timing
        .offset_ns(Edge::Start)
        .filter(|_| !is_direct)
        .map_or(Expr::Column(1), |ns| mark.clone().plus(-ns));
    let exprs = [Expr::NULL, mark.clone(), mark.clone(), start, mark.plus(1)]
        .into_iter()
        .chain((2..plan.width()).map(Expr::Column));
    // A session's start stays one where it is an ordinary key.
    let key_roles = keys
        .iter()
        .zip(FIRST_KEY..)
        .map(|(key, at)| (input.role(key), at));
    let roles = edges
        .iter()
        .map(|&edge| (Role::Window(edge), HIDDEN + edge as usize))
        .chain(key_roles.filter(|_| is_windowed));
    let scope = Scope {
        columns: roles
            .map(|(role, at)| Column::new("", Some(Type::Time), role, at))
            .collect(),
    };
    let timing = if is_windowed {
        Timing::settled(timing.window, lag_ns, timing.is_final)
    } else {
        Timing::FINAL
    };
    Ok(Grouped {
        relation: Relation {
            plan: plan.project(exprs.collect()),
            scope,
            timing,
        },
        input,
        keys,
        edges,
    })
}

/// Gives `first` and `last` the time and number that they go by. Rows that are not one to a packet are numbered here.
pub fn with_order<'a>(mut plan: Plan, calls: impl IntoIterator<Item = &'a mut Call>) -> Plan {
    let copies = |step: &&Plan| matches!(step, Plan::Interleave { .. } | Plan::Windows { .. });
    let mut number = (plan.is_stateless() && !plan.walk().iter().any(copies)).then_some(NUMBER);
    for call in calls
        .into_iter()
        .filter(|call| matches!(call.kind, Kind::First | Kind::Last))
    {
        if number.is_none() {
            number = Some(plan.width());
            plan = Plan::Number { input: plan.into() };
        }
        call.arguments
            .extend([TIME].into_iter().chain(number).map(Expr::Column));
    }
    plan
}

impl Grouped {
    /// Fails with the position of an input column that is neither grouped nor inside an aggregate.
    pub fn lift(&self, expr: &mut Expr) -> Result<(), usize> {
        let at = match (
            self.input.role(expr),
            self.keys.iter().position(|key| key == expr),
            &mut *expr,
        ) {
            (_, _, Expr::Literal(_)) => return Ok(()),
            (Role::Window(edge), _, _) if self.edges.contains(&edge) => HIDDEN + edge as usize,
            (_, Some(key), _) => FIRST_KEY + key,
            (_, _, Expr::Column(FIRST_OVER..)) => return Ok(()),
            (_, _, Expr::Column(at @ FIRST_AGGREGATE..)) => {
                FIRST_KEY + self.keys.len() + (*at - FIRST_AGGREGATE)
            }
            (_, _, Expr::Column(at)) => return Err(*at),
            (_, _, Expr::Apply(_, arguments)) => {
                return arguments
                    .iter_mut()
                    .try_for_each(|argument| self.lift(argument));
            }
        };
        *expr = Expr::Column(at);
        Ok(())
    }
}
