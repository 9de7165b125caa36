//! Plans joins. The conditions must tie the two sides' times together, or else the state would grow for ever.

use sqlparser::ast::{self, JoinConstraint, JoinOperator, Spanned};

use crate::column::{Type, Value};
use crate::query::plan::{Arithmetic, Comparison, Expr, Function, JoinKind, Plan};
use crate::query::sql::bind::expr::Binder;
use crate::query::sql::diagnostic::{Bound, problem};
use crate::query::sql::names::single;
use crate::query::sql::planner::from::Source;
use crate::query::sql::planner::query::{Planner, check_size};
use crate::query::sql::relation::{Column, MARK, Presence, Relation, Role, Scope, TIME, Timing};
use crate::query::sql::types::{Typed, compare, unify};

impl Planner<'_> {
    /// The FROM clause, and what is left of the WHERE clause once a join has used what it can.
    pub fn from(
        &mut self,
        from: &[ast::TableWithJoins],
        filter: Option<&ast::Expr>,
    ) -> Bound<(Source, Option<Expr>)> {
        let first = from.first().ok_or_else(|| {
            problem("a query needs FROM").hint("add FROM packets, FROM tcp or FROM udp")
        })?;
        let mut joins = Vec::new();
        for (at, item) in from.iter().enumerate() {
            joins.extend((at > 0).then_some((
                &item.relation,
                JoinKind::Inner,
                &JoinConstraint::None,
            )));
            for join in &item.joins {
                joins.push(parts(join).filter(|_| at == 0).ok_or_else(|| {
                    problem("this kind of join is not supported")
                        .at(join.relation.span())
                        .hint("write JOIN, LEFT JOIN or FULL JOIN, with ON or USING")
                })?);
            }
        }
        let mut source = self.source(&first.relation)?;
        let mut unused = filter;
        for (at, &(factor, kind, constraint)) in joins.iter().enumerate() {
            let sides = source
                .assign()
                .and_then(|left| Ok([left, self.source(factor)?.assign()?]));
            let joined = sides.and_then(|sides| {
                join(
                    sides,
                    kind,
                    constraint,
                    unused.take_if(|_| at + 1 == joins.len()),
                )
            });
            source = joined
                .and_then(check_size)
                .map_err(|problem| problem.at(factor.span()))?
                .into();
        }
        let filter = unused
            .map(|filter| Binder::new(&source.relation.scope).bind_as(filter, Type::Bool))
            .transpose()?;
        Ok((source, filter))
    }
}

fn parts(join: &ast::Join) -> Option<(&ast::TableFactor, JoinKind, &JoinConstraint)> {
    let (kind, constraint) = match &join.join_operator {
        _ if join.global => return None,
        JoinOperator::Join(on) | JoinOperator::Inner(on) | JoinOperator::CrossJoin(on) => {
            (JoinKind::Inner, on)
        }
        JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (JoinKind::Left, on),
        JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (JoinKind::Right, on),
        JoinOperator::FullOuter(on) => (JoinKind::Full, on),
        _ => return None,
    };
    matches!(
        constraint,
        JoinConstraint::On(_) | JoinConstraint::Using(_) | JoinConstraint::None
    )
    .then_some((&join.relation, kind, constraint))
}

/// Two sides laid end to end, and the conditions on them.
struct Pair {
    sides: [Relation; 2],
    /// Where the right side's columns start.
    border: usize,
    scope: Scope,
    kind: JoinKind,
    conditions: Vec<Expr>,
}

fn join(
    sides: [Relation; 2],
    kind: JoinKind,
    constraint: &JoinConstraint,
    filter: Option<&ast::Expr>,
) -> Bound<Relation> {
    let border = sides[0].plan.width();
    let right = sides[1].scope.columns.iter().map(|column| Column {
        at: column.at + border,
        ..column.clone()
    });
    let scope = Scope {
        columns: sides[0]
            .scope
            .columns
            .iter()
            .cloned()
            .chain(right)
            .collect(),
    };
    let mut pair = Pair {
        sides,
        border,
        scope,
        kind,
        conditions: Vec::new(),
    };
    let width = border + pair.sides[1].plan.width();
    let merged = match constraint {
        JoinConstraint::On(on) => {
            pair.conditions = Binder::new(&pair.scope)
                .bind_as(on, Type::Bool)?
                .conjuncts();
            Vec::new()
        }
        JoinConstraint::Using(names) => names
            .iter()
            .zip(width..)
            .map(|(name, at)| pair.merge(single(name)?, at))
            .collect::<Bound<_>>()?,
        _ => Vec::new(),
    };
    let filter = filter
        .map(|filter| Binder::new(&pair.scope).bind_as(filter, Type::Bool))
        .transpose()?;
    let after = pair.place_conditions(filter.map_or(Vec::new(), Expr::conjuncts), width);

    let (mut relation, [mark, time]) = pair.plan()?;
    for (at, expr) in merged.iter().enumerate() {
        let role = relation.scope.role(expr);
        relation
            .scope
            .columns
            .iter_mut()
            .filter(|column| column.at == width + at)
            .for_each(|column| column.role = role);
    }
    let hidden = [Expr::NULL, mark, time];
    relation.plan = relation.plan.project(
        hidden
            .into_iter()
            .chain((3..width).map(Expr::Column))
            .chain(merged)
            .collect(),
    );
    Ok(after.into_iter().fold(relation, Relation::filter))
}

impl Pair {
    /// Whether a side's rows come out even with no match.
    fn is_outer(&self, side: usize) -> bool {
        self.kind == JoinKind::Full || self.kind == [JoinKind::Left, JoinKind::Right][side]
    }

    /// The one side that an expression reads.
    fn side_of(&self, expr: &Expr) -> Option<usize> {
        match (
            expr.reads(|at| at < self.border),
            expr.reads(|at| at >= self.border),
        ) {
            (true, false) => Some(0),
            (false, true) => Some(1),
            _ => None,
        }
    }

    fn localised(&self, mut expr: Expr) -> Expr {
        expr.visit_columns(&mut |at| *at = at.checked_sub(self.border).unwrap_or(*at));
        expr
    }

    /// Equates the columns of a name in USING, and puts one column, to be made at `at`, in their place.
    fn merge(&mut self, name: &ast::Ident, at: usize) -> Bound<Expr> {
        let [left, right] = self
            .sides
            .each_ref()
            .map(|side| side.scope.find(std::slice::from_ref(name)));
        let twins = [
            left?.clone(),
            right.map(|right| Column {
                at: right.at + self.border,
                ..right.clone()
            })?,
        ];
        self.conditions
            .push(compare(Comparison::Eq, twins[0].typed(), twins[1].typed())?.expr);
        self.scope
            .columns
            .iter_mut()
            .filter(|column| twins.iter().any(|twin| twin.at == column.at))
            .for_each(|column| column.is_merged = true);
        let (mut both, kind) = unify(twins.iter().map(Column::typed).collect())?;
        let place = self
            .scope
            .columns
            .iter()
            .take_while(|column| column.at >= self.border + self.sides[1].plan.width())
            .count();
        self.scope.columns.insert(
            place,
            Column::new(&twins[0].name, Some(kind), Role::Plain, at),
        );
        Ok(match self.kind {
            JoinKind::Full => Typed::apply(Function::Coalesce, both, kind).expr,
            kind => both.swap_remove(usize::from(kind == JoinKind::Right)),
        })
    }

    /// Moves conditions on one side below the join where that changes nothing, and returns those of `filter` that
    /// must wait until after it.
    fn place_conditions(&mut self, filter: Vec<Expr>, width: usize) -> Vec<Expr> {
        let (mut after, mut below) = (Vec::new(), Vec::new());
        for condition in filter {
            match self.side_of(&condition) {
                _ if condition.reads(|at| at >= width) => after.push(condition),
                Some(side) if !self.is_outer(1 - side) => below.push((side, condition)),
                _ if self.kind == JoinKind::Inner => self.conditions.push(condition),
                _ => after.push(condition),
            }
        }
        for condition in std::mem::take(&mut self.conditions) {
            match self.side_of(&condition) {
                Some(side) if !self.is_outer(side) => below.push((side, condition)),
                _ => self.conditions.push(condition),
            }
        }
        for (side, condition) in below {
            self.sides[side] = self.sides[side].clone().filter(self.localised(condition));
        }
        after
    }

    /// Reads a condition as `right − left  comparison  ns`, for a left and a right term.
    fn as_difference(&self, condition: &Expr) -> Option<([Expr; 2], Comparison, i64)> {
        let Expr::Apply(Function::Compare(comparison), sides) = condition else {
            return None;
        };
        let (mut terms, mut constant, mut rest) =
            (Vec::new(), 0i64, vec![(&sides[0], 1), (&sides[1], -1)]);
        while let Some((expr, sign)) = rest.pop() {
            match expr {
                Expr::Literal(Value::Word(word)) => {
                    constant = constant.checked_add(word.checked_mul(sign)?)?
                }
                Expr::Apply(Function::Integer(Arithmetic::Add), parts) => {
                    rest.extend([(&parts[0], sign), (&parts[1], sign)])
                }
                Expr::Apply(Function::Integer(Arithmetic::Subtract), parts) => {
                    rest.extend([(&parts[0], sign), (&parts[1], -sign)])
                }
                term => terms.push((self.side_of(term)?, sign, term)),
            }
        }
        terms.sort_by_key(|&(side, ..)| side);
        match terms[..] {
            [(0, -1, left), (1, 1, right)] => Some((
                [left.clone(), right.clone()],
                *comparison,
                constant.checked_neg()?,
            )),
            [(0, 1, left), (1, -1, right)] => Some((
                [left.clone(), right.clone()],
                comparison.mirrored(),
                constant,
            )),
            _ => None,
        }
        .filter(|(_, _, ns)| ns.abs() < 1 << 61)
    }

    /// If a condition equates windows, how far the left mark lies above the right one.
    fn window_shift(&self, condition: &Expr) -> Option<i64> {
        let (terms, Comparison::Eq, ns) = self.as_difference(condition)? else {
            return None;
        };
        let offset = |side: usize| match self.scope.role(&terms[side]) {
            Role::Window(edge) | Role::OuterWindow(edge, _) => {
                self.sides[side].timing.offset_ns(edge)
            }
            _ => None,
        };
        Some(offset(0)? - offset(1)? - ns)
    }

    /// Takes out the conditions that bound one side's time by the other's, if there are bounds both ways.
    fn take_range(&mut self) -> Option<([usize; 2], (i64, i64))> {
        let lag_of = |side: usize, term: &Expr| {
            self.sides[side]
                .timing
                .lag_of(self.scope.role(term))
                .filter(|_| !self.sides[side].timing.is_final)
        };
        let (mut times, mut from, mut to, mut rest) = (None, None, None::<i64>, Vec::new());
        for condition in &self.conditions {
            match self.as_difference(condition) {
                Some((terms @ [Expr::Column(left), Expr::Column(right)], comparison, ns))
                    if comparison != Comparison::Ne
                        && lag_of(0, &terms[0]).and(lag_of(1, &terms[1])).is_some()
                        && *times.get_or_insert([left, right]) == [left, right] =>
                {
                    if !matches!(comparison, Comparison::Lt | Comparison::Le) {
                        from = from.max(Some(ns + i64::from(comparison == Comparison::Gt)));
                    }
                    if !matches!(comparison, Comparison::Gt | Comparison::Ge) {
                        to = Some(
                            (ns - i64::from(comparison == Comparison::Lt)).min(to.unwrap_or(ns)),
                        );
                    }
                }
                _ => rest.push(condition.clone()),
            }
        }
        let found = (times?, (from?, to?));
        self.conditions = rest;
        Some(found)
    }

    /// Each side's keys, after `first`, and the conditions that are no equality between the sides.
    fn keys(&self, first: [Expr; 2]) -> ([Vec<Expr>; 2], Option<Expr>) {
        let (mut keys, mut rest) = (first.map(|key| vec![key]), Vec::new());
        for condition in &self.conditions {
            match condition {
                Expr::Apply(Function::Compare(Comparison::Eq), terms)
                    if self
                        .side_of(&terms[0])
                        .zip(self.side_of(&terms[1]))
                        .is_some_and(|(a, b)| a != b) =>
                {
                    terms.iter().for_each(|term| {
                        keys[usize::from(self.side_of(term) == Some(1))]
                            .push(self.localised(term.clone()))
                    });
                }
                other => rest.push(other.clone()),
            }
        }
        (
            keys,
            (!rest.is_empty()).then_some(Expr::Apply(Function::And, rest)),
        )
    }

    /// The join, still with both sides' hidden columns, and its rows' mark and time.
    fn plan(mut self) -> Bound<(Relation, [Expr; 2])> {
        if let Some(shift_ns) = self
            .conditions
            .iter()
            .find_map(|condition| self.window_shift(condition))
        {
            return Ok(self.window_join(shift_ns));
        }
        if let Some((times, range_ns)) = self.take_range() {
            return self.interval_join(times, range_ns);
        }
        if self.sides.iter().any(|side| side.timing.is_final) {
            self.sides = self.sides.map(Relation::at_end);
            self.scope.forget_roles();
            return Ok(self.window_join(0));
        }
        let hint = "add a.window_start = b.window_start, or b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND";
        Err(problem("this join has no bound in time, so it would keep every row").hint(hint))
    }

    fn window_join(mut self, shift_ns: i64) -> (Relation, [Expr; 2]) {
        let (keys, residual) = self.keys([Expr::Column(MARK), Expr::Column(MARK).plus(shift_ns)]);
        let [left, right] = self.sides.each_ref().map(|side| side.timing);
        let is_nullable = [self.is_outer(1), self.is_outer(0)];
        let counts = self.sides.each_ref().map(|side| side.scope.sides());
        let presence = |side: usize, with: u64| match (self.kind, side) {
            (JoinKind::Full, _) => Presence {
                with: with.unbounded_shl([0, counts[0]][side]),
                sides: counts[0] + counts[1],
            },
            (JoinKind::Right, _) => Presence {
                with: [0, with][side],
                sides: counts[1],
            },
            _ => Presence {
                with: [with, 0][side],
                sides: counts[0],
            },
        };
        for column in &mut self.scope.columns {
            let side = usize::from(column.at >= self.border);
            column.role = match column.role {
                _ if side == 1 && (shift_ns != 0 || left.window != right.window) => Role::Plain,
                Role::Window(edge) if is_nullable[side] => {
                    Role::OuterWindow(edge, presence(side, Presence::always(counts[side]).with))
                }
                Role::OuterWindow(edge, inner) => {
                    Role::OuterWindow(edge, presence(side, inner.with))
                }
                Role::Clock { .. } if is_nullable[side] => Role::Plain,
                role => role,
            };
        }
        // A final side has no rows until the end, so the join must wait that long.
        let is_final = left.is_final || right.is_final;
        let lag_ns = if is_final {
            i64::MAX
        } else {
            left.lag_ns.max(right.lag_ns.saturating_sub(shift_ns))
        };
        let plan = Plan::WindowJoin {
            sides: self.sides.map(|side| side.plan).into(),
            keys,
            kind: self.kind,
            residual,
            lag_ns,
        };
        let mark = Expr::apply(
            Function::Coalesce,
            [
                Expr::Column(MARK),
                Expr::Column(self.border + MARK).plus(shift_ns),
            ],
        );
        let time = Expr::apply(
            Function::Coalesce,
            [TIME, self.border + TIME].map(Expr::Column),
        );
        let timing = Timing::settled(left.window, if is_final { 0 } else { lag_ns }, is_final);
        (
            Relation {
                plan,
                scope: self.scope,
                timing,
            },
            if is_nullable[0] {
                [mark, time]
            } else {
                [MARK, TIME].map(Expr::Column)
            },
        )
    }

    fn interval_join(
        mut self,
        times: [usize; 2],
        range_ns: (i64, i64),
    ) -> Bound<(Relation, [Expr; 2])> {
        if self.is_outer(1) {
            return Err(problem("an interval join can be only inner or left")
                .hint("swap the sides, and write LEFT JOIN"));
        }
        let lags = [0, 1].map(|side| {
            self.sides[side]
                .timing
                .lag_of(self.scope.role(&Expr::Column(times[side])))
                .unwrap_or(0)
        });
        let local = [times[0], times[1] - self.border];
        let (keys, residual) = self.keys(local.map(Expr::Column));
        for column in &mut self.scope.columns {
            column.role = match column.at {
                at if at == times[0] => Role::Clock { lead_ns: 0 },
                at if at == times[1] && self.kind == JoinKind::Inner => Role::Clock {
                    lead_ns: (-range_ns.0).max(0),
                },
                _ => Role::Plain,
            };
        }
        let sides = [0, 1].map(|side| {
            self.sides[side]
                .clone()
                .on_time()
                .plan
                .in_order_of(local[side], lags[side])
        });
        let lag_ns = lags[0].max(lags[1]);
        let plan = Plan::IntervalJoin {
            sides: sides.into(),
            keys,
            kind: self.kind,
            residual,
            range_ns,
            lag_ns,
        };
        let timing = Timing::settled(None, lag_ns.saturating_add(range_ns.1.max(0)), false);
        Ok((
            Relation {
                plan,
                scope: self.scope,
                timing,
            },
            [times[0]; 2].map(Expr::Column),
        ))
    }
}
