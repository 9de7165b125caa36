//! Plans a whole query: WITH, UNION ALL, ORDER BY and LIMIT.

use sqlparser::ast::{
    self, LimitClause, OrderByKind, SetExpr, SetOperator, SetQuantifier, Spanned,
};
use sqlparser::tokenizer::Location;

use crate::catalog::Catalog;
use crate::column::{Type, Value};
use crate::query::plan::{Expr, Plan, SortKey};
use crate::query::sql::bind::call::direction;
use crate::query::sql::bind::expr::Binder;
use crate::query::sql::diagnostic::{Bound, problem};
use crate::query::sql::relation::{Column, MARK, Relation, Role, Scope, Timing, Window};
use crate::query::sql::syntax::tokens::Tokens;
use crate::query::sql::types::{Typed, common};

/// The most operators in a plan, with each use of a WITH name written out.
const MAX_OPERATORS: usize = 500;

pub struct Planner<'a> {
    pub tokens: &'a Tokens<'a>,
    pub catalog: &'a Catalog,
    /// What WITH and earlier views have named, innermost last.
    pub named: Vec<(String, Relation)>,
}

pub fn check_size(relation: Relation) -> Bound<Relation> {
    if relation.plan.walk().len() > MAX_OPERATORS {
        return Err(problem(format!(
            "the query needs more than {MAX_OPERATORS} operators"
        ))
        .hint("split it into several queries"));
    }
    Ok(relation)
}

impl<'a> Planner<'a> {
    pub fn new(tokens: &'a Tokens<'a>, catalog: &'a Catalog) -> Self {
        Self {
            tokens,
            catalog,
            named: Vec::new(),
        }
    }

    pub fn define(&mut self, name: &str, relation: Relation) {
        self.named.push((name.into(), relation));
    }

    pub fn query(&mut self, query: &ast::Query) -> Bound<Relation> {
        let ast::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        let start = with
            .as_ref()
            .map_or_else(|| first_select(body), |with| with.with_token.0.span.start);
        let clauses = [
            (
                with.as_ref().is_some_and(|with| with.recursive),
                "RECURSIVE",
            ),
            (fetch.is_some(), "FETCH"),
            (!locks.is_empty() || for_clause.is_some(), "FOR"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
            (!pipe_operators.is_empty(), "|>"),
            (
                order_by
                    .as_ref()
                    .is_some_and(|order| order.interpolate.is_some()),
                "INTERPOLATE",
            ),
        ];
        self.tokens.refuse(start, &clauses)?;
        let outer = self.named.len();
        for ast::Cte {
            alias,
            query,
            from,
            materialized,
            closing_paren_token: _,
        } in with.iter().flat_map(|with| &with.cte_tables)
        {
            self.tokens.refuse(
                start,
                &[
                    (materialized.is_some(), "MATERIALIZED"),
                    (from.is_some(), "FROM after a WITH query"),
                ],
            )?;
            if self.named[outer..]
                .iter()
                .any(|(name, _)| name.eq_ignore_ascii_case(&alias.name.value))
            {
                return Err(problem(format!("WITH names `{}` twice", alias.name))
                    .at(alias.name.span)
                    .hint("rename one"));
            }
            let relation = crate::query::sql::planner::from::aliased(self.query(query)?, alias)?;
            self.define(&alias.name.value, relation);
        }
        let order = match order_by.as_ref().map(|order| &order.kind) {
            Some(OrderByKind::Expressions(keys)) => &keys[..],
            Some(OrderByKind::All(_)) => {
                return Err(
                    problem("ORDER BY ALL is not supported").at(self.tokens.find("order", start))
                );
            }
            None => &[],
        };
        let (relation, keys) = self.body(body, order)?;
        self.named.truncate(outer);
        let (skip, limit) = match limit_clause {
            None => (None, None),
            Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(offset), Some(limit)),
            Some(LimitClause::LimitOffset {
                limit,
                offset,
                limit_by,
            }) => {
                self.tokens
                    .refuse(start, &[(!limit_by.is_empty(), "LIMIT BY")])?;
                (offset.as_ref().map(|offset| &offset.value), limit.as_ref())
            }
        };
        check_size(arrange(
            relation,
            keys,
            skip.map(count).transpose()?.unwrap_or(0),
            limit.map(count).transpose()?,
        ))
    }

    /// The rows, and the ORDER BY keys over their plan's columns.
    fn body(
        &mut self,
        body: &SetExpr,
        order: &[ast::OrderByExpr],
    ) -> Bound<(Relation, Vec<SortKey>)> {
        let relation = match body {
            SetExpr::Select(select) => return self.select(select, order),
            SetExpr::Query(query) => self.query(query)?,
            SetExpr::SetOperation {
                op: SetOperator::Union,
                set_quantifier: SetQuantifier::All,
                ..
            } => {
                let (mut rest, mut branches) = (body, Vec::new());
                while let SetExpr::SetOperation {
                    left,
                    op: SetOperator::Union,
                    set_quantifier: SetQuantifier::All,
                    right,
                } = rest
                {
                    branches.push(&**right);
                    rest = left;
                }
                let branches = [rest]
                    .into_iter()
                    .chain(branches.into_iter().rev())
                    .map(|branch| Ok(self.body(branch, &[])?.0));
                union(branches.collect::<Bound<_>>()?)
                    .map_err(|problem| problem.at(self.tokens.find("union", first_select(body))))?
            }
            SetExpr::SetOperation { op, left, .. } => {
                let place = self.tokens.find(&op.to_string(), left.span().end);
                return Err(problem("the only set operation is UNION ALL")
                    .at(place)
                    .hint("for distinct rows: SELECT DISTINCT * FROM (… UNION ALL …)"));
            }
            _ => return Err(problem("expected SELECT").at(body.span())),
        };
        let items = Vec::from_iter(
            relation
                .scope
                .columns
                .iter()
                .map(|column| (column.name.clone(), column.typed())),
        );
        let keys = sort_keys(&mut Binder::new(&relation.scope), &items, order)?;
        Ok((relation, keys))
    }
}

fn first_select(mut body: &SetExpr) -> Location {
    loop {
        body = match body {
            SetExpr::Select(select) => return select.select_token.0.span.start,
            SetExpr::Query(query) => &query.body,
            SetExpr::SetOperation { left, .. } => left,
            other => return other.span().start,
        };
    }
}

fn count(expr: &ast::Expr) -> Bound<u64> {
    match Binder::new(&Scope::default()).bind_as(expr, Type::Int)? {
        Expr::Literal(Value::Word(count @ 0..)) => Ok(count as u64),
        _ => Err(problem("LIMIT and OFFSET take a whole number, 0 or more")
            .at(expr.span())
            .hint("write LIMIT 10")),
    }
}

/// The item that a bare number names, counting from 1.
pub fn by_position<'a>(expr: &ast::Expr, items: &'a [(String, Typed)]) -> Option<Bound<&'a Typed>> {
    let ast::Expr::Value(ast::ValueWithSpan {
        value: ast::Value::Number(digits, _),
        span,
    }) = expr
    else {
        return None;
    };
    let item = digits
        .parse::<usize>()
        .ok()
        .and_then(|place| items.get(place.checked_sub(1)?));
    let missing = || {
        problem(format!("the SELECT list has no item {digits}"))
            .at(*span)
            .hint("items count from 1")
    };
    Some(item.map(|(_, value)| value).ok_or_else(missing))
}

/// A bare name means an item of the SELECT list before it means a column.
pub fn sort_keys(
    binder: &mut Binder<'_>,
    items: &[(String, Typed)],
    order: &[ast::OrderByExpr],
) -> Bound<Vec<SortKey>> {
    let key = |key: &ast::OrderByExpr| {
        let is_named = |(name, _): &&(String, Typed)| matches!(&key.expr, ast::Expr::Identifier(ident) if ident.value.eq_ignore_ascii_case(name));
        let mut named = items.iter().filter(is_named).map(|(_, value)| value);
        let value = match by_position(&key.expr, items)
            .transpose()?
            .or_else(|| named.next())
        {
            Some(value) if named.any(|other| other != value) => {
                return Err(problem("more than one item has this name")
                    .at(key.expr.span())
                    .hint("give its position instead"));
            }
            Some(value) => value.clone(),
            None => binder.bind(&key.expr)?,
        };
        Ok(SortKey {
            expr: value.expr,
            direction: direction(key)?,
        })
    };
    order.iter().map(key).collect()
}

/// ORDER BY and LIMIT apply to each tumbling or hopping window, and otherwise to the whole result.
fn arrange(mut relation: Relation, keys: Vec<SortKey>, skip: u64, limit: Option<u64>) -> Relation {
    match relation.timing.window {
        _ if keys.is_empty() && skip == 0 && limit.is_none() => {}
        Some(Window::Fixed(_)) => {
            relation.plan = Plan::Sort {
                inputs: vec![relation.plan],
                mark: Some(MARK),
                lag_ns: relation.timing.lag_ns,
                keys,
                skip,
                limit,
            };
            relation.timing.is_settled = true;
        }
        _ if keys.is_empty() => {
            relation.plan = Plan::Limit {
                input: relation.plan.into(),
                skip,
                limit,
            }
        }
        _ => {
            relation = relation.at_end();
            relation.plan = Plan::Sort {
                inputs: vec![relation.plan],
                mark: None,
                lag_ns: 0,
                keys,
                skip,
                limit,
            };
        }
    }
    relation
}

/// Packets merge in input order, and windows in order of their ends. A mixture comes out at the end, branch by branch.
fn union(mut branches: Vec<Relation>) -> Bound<Relation> {
    let width = branches[0].scope.columns.len();
    if let Some(other) = branches
        .iter()
        .find(|branch| branch.scope.columns.len() != width)
    {
        let message = format!(
            "one branch has {width} columns and another has {}",
            other.scope.columns.len()
        );
        return Err(problem(message).hint("fill the gap with NULL"));
    }
    let is_packets = branches.iter().all(|branch| branch.plan.is_stateless());
    if !is_packets
        && branches
            .iter()
            .any(|branch| branch.timing.has_late || branch.timing.is_final)
    {
        branches = branches.into_iter().map(Relation::at_end).collect();
    }
    let timings = Vec::from_iter(branches.iter().map(|branch| branch.timing));
    let window = timings[0]
        .window
        .filter(|&window| timings.iter().all(|timing| timing.window == Some(window)));
    let mut columns = Vec::new();
    for (at, first) in branches[0].scope.columns.iter().enumerate() {
        let all = Vec::from_iter(branches.iter().map(|branch| &branch.scope.columns[at]));
        let is_shared = all.iter().all(|column| column.role == first.role)
            && (window.is_some() || matches!(first.role, Role::Clock { .. }));
        let kind = common(Vec::from_iter(all.iter().map(|column| column.typed())).iter())?;
        columns.push(Column::new(
            &first.name,
            kind,
            if is_shared { first.role } else { Role::Plain },
            0,
        ));
    }
    let (mut inputs, mut scope) = (Vec::new(), Scope::default());
    for branch in branches {
        let item = |(ours, theirs): (&Column, &Column)| {
            Ok((
                ours.clone(),
                theirs.typed().coerce(ours.kind.unwrap_or(Type::Text))?,
            ))
        };
        let items = columns
            .iter()
            .zip(&branch.scope.columns)
            .map(item)
            .collect::<Bound<_>>()?;
        let branch = branch.project(items);
        inputs.push(branch.plan);
        scope = branch.scope;
    }
    let lag_ns = timings
        .iter()
        .map(|timing| timing.lag_ns)
        .max()
        .unwrap_or(0);
    Ok(if is_packets {
        let has_late = timings.iter().any(|timing| timing.has_late);
        Relation {
            plan: Plan::Interleave { inputs },
            scope,
            timing: Timing {
                window,
                lag_ns,
                has_late,
                ..Timing::default()
            },
        }
    } else {
        let plan = Plan::Sort {
            inputs,
            mark: Some(MARK),
            lag_ns,
            keys: Vec::new(),
            skip: 0,
            limit: None,
        };
        Relation {
            plan,
            scope,
            timing: Timing::settled(window, lag_ns, timings[0].is_final),
        }
    })
}
