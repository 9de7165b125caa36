//! Plans ORDER BY and LIMIT. They apply to each tumbling or hopping window if the query has one in FROM, or selects
//! anything that is made from its edges. Otherwise they apply to the whole result.

use sqlparser::ast::{self, LimitClause, Spanned};

use crate::column::{Type, Value};
use crate::query::plan::{Expr, Plan, SortKey};
use crate::query::sql::bind::{BindContext, Binder, NamedValue, sort_direction};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::relation::{ROWTIME, Relation, Scope, TimeRole, WindowKind};

/// LIMIT and OFFSET.
#[derive(Clone, Copy, PartialEq)]
pub struct RowLimit {
    /// How many rows to leave out first.
    skip: u64,
    /// The most rows to give after those.
    limit: Option<u64>,
}

impl RowLimit {
    pub const NONE: Self = Self {
        skip: 0,
        limit: None,
    };

    pub fn bind(clause: &LimitClause, context: &dyn BindContext) -> SqlResult<Self> {
        let mut bound = Self::NONE;
        match clause {
            LimitClause::OffsetCommaLimit { offset, limit } => {
                bound.skip = row_count(offset, context)?;
                bound.limit = Some(row_count(limit, context)?);
            }
            LimitClause::LimitOffset { limit, offset, .. } => {
                if let Some(offset) = offset {
                    bound.skip = row_count(&offset.value, context)?;
                }
                if let Some(limit) = limit {
                    bound.limit = Some(row_count(limit, context)?);
                }
            }
        }
        Ok(bound)
    }
}

/// The constant after LIMIT or OFFSET.
fn row_count(expr: &ast::Expr, context: &dyn BindContext) -> SqlResult<u64> {
    match Binder::new(&Scope::default(), context).bind_as(expr, Type::Int)? {
        Expr::Literal(Value::Word(count @ 0..)) => Ok(count as u64),
        _ => Err(
            Diagnostic::new("LIMIT and OFFSET take a whole number, 0 or more")
                .at(expr.span())
                .hint("write LIMIT 10"),
        ),
    }
}

/// A query's rows before ORDER BY and LIMIT.
pub struct Unsorted {
    pub relation: Relation,
    /// The keys of ORDER BY, over the columns of the relation's plan.
    pub keys: Vec<SortKey>,
    pub first_key_role: Option<TimeRole>,
    /// Whether the query has a window in its own FROM, or selects anything that is made from the edges of one.
    pub is_about_windows: bool,
}

impl Unsorted {
    pub fn is_sorted_by_window(&self) -> bool {
        let timing = self.relation.timing;
        self.is_about_windows
            && !timing.is_bucketed
            && matches!(timing.window, Some(WindowKind::Fixed(_)))
    }

    pub fn sort_and_limit(self, row_limit: RowLimit) -> Relation {
        let is_by_window = self.is_sorted_by_window();
        let Self {
            mut relation,
            keys,
            first_key_role,
            ..
        } = self;
        if keys.is_empty() && row_limit == RowLimit::NONE {
            return relation;
        }
        let timing = relation.timing;
        if is_by_window {
            return sort_each_rowtime(relation, keys, row_limit);
        }

        let RowLimit { skip, limit } = row_limit;
        let starts_with_rowtime = first_key_role.is_some_and(|role| timing.follows_rowtime(role))
            && !keys[0].direction.descending;
        if starts_with_rowtime {
            // The rows of a later window would all come after, so none has to wait for them.
            relation = sort_each_rowtime(relation, keys, RowLimit::NONE);
        } else if !keys.is_empty() {
            relation = relation.with_last_rowtime();
            relation.plan = Plan::Sort {
                inputs: vec![relation.plan],
                rowtime: None,
                lag_ns: 0,
                keys,
                skip,
                limit,
            };
            return relation;
        }
        if row_limit != RowLimit::NONE {
            relation.plan = Plan::Limit {
                input: relation.plan.into(),
                skip,
                limit,
            };
        }
        relation
    }
}

/// Sorts and limits the rows of each window, which share a rowtime.
fn sort_each_rowtime(mut relation: Relation, keys: Vec<SortKey>, row_limit: RowLimit) -> Relation {
    relation.plan = Plan::Sort {
        inputs: vec![relation.plan],
        rowtime: Some(ROWTIME),
        lag_ns: relation.timing.lag_ns,
        keys,
        skip: row_limit.skip,
        limit: row_limit.limit,
    };
    relation.timing.is_ordered = true;
    relation
}

/// Binds the keys of ORDER BY. A bare number or name means one of the `items` of the SELECT list
/// before it means anything else.
pub fn bind_sort_keys(
    binder: &mut Binder<'_>,
    items: &[NamedValue],
    order: &[ast::OrderByExpr],
) -> SqlResult<Vec<SortKey>> {
    let mut keys = Vec::new();
    for key in order {
        let expr = if let Some(item) = item_by_number(&key.expr, items)? {
            item.clone()
        } else if let Some(item) = item_by_name(&key.expr, items)? {
            item.clone()
        } else {
            binder.bind(&key.expr)?.expr
        };
        let direction = sort_direction(key)?;
        keys.push(SortKey {
            expr,
            direction,
            has_nulls_first_unasked: direction.nulls_first && key.options.nulls_first.is_none(),
        });
    }
    Ok(keys)
}

/// The item that `key` means, counting from 1, if `key` is a bare number.
pub fn item_by_number<'a>(key: &ast::Expr, items: &'a [NamedValue]) -> SqlResult<Option<&'a Expr>> {
    let ast::Expr::Value(literal) = key else {
        return Ok(None);
    };
    let ast::Value::Number(digits, _) = &literal.value else {
        return Ok(None);
    };
    match digits.parse::<usize>() {
        Ok(number) if (1..=items.len()).contains(&number) => {
            Ok(Some(&items[number - 1].value.expr))
        }
        _ => Err(
            Diagnostic::new(format!("the SELECT list has no item {digits}"))
                .at(literal.span)
                .hint("items count from 1"),
        ),
    }
}

/// The item that `key` means, if `key` is the bare name of one.
fn item_by_name<'a>(key: &ast::Expr, items: &'a [NamedValue]) -> SqlResult<Option<&'a Expr>> {
    let ast::Expr::Identifier(name) = key else {
        return Ok(None);
    };
    let mut named = items
        .iter()
        .filter(|item| item.name.eq_ignore_ascii_case(&name.value));
    let Some(first) = named.next() else {
        return Ok(None);
    };
    if named.any(|other| other.value != first.value) {
        return Err(Diagnostic::new("more than one item has this name")
            .at(key.span())
            .hint("give its position instead"));
    }
    Ok(Some(&first.value.expr))
}
