//! Plans one SELECT, clause by clause.

use sqlparser::ast::{
    self, Distinct, GroupByExpr, SelectFlavor, SelectItem, SelectItemQualifiedWildcardKind, Spanned,
};
use sqlparser::tokenizer::Span;

use crate::column::Type;
use crate::column::time::{END, START};
use crate::query::plan::{Expr, Function, SortKey};
use crate::query::sql::bind::call::{Allowed, is_kept};
use crate::query::sql::bind::expr::Binder;
use crate::query::sql::diagnostic::{Bound, problem};
use crate::query::sql::names::single;
use crate::query::sql::planner::from::Source;
use crate::query::sql::planner::group::group;
use crate::query::sql::planner::over::plan_overs;
use crate::query::sql::planner::query::{Planner, by_position, sort_keys};
use crate::query::sql::relation::{Column, Edge, HIDDEN, MARK, Relation, Role, Scope};
use crate::query::sql::types::Typed;

const MAX_COLUMNS: usize = 1_000;

impl Planner<'_> {
    /// The rows, and the ORDER BY keys over their plan's columns.
    pub fn select(
        &mut self,
        select: &ast::Select,
        order: &[ast::OrderByExpr],
    ) -> Bound<(Relation, Vec<SortKey>)> {
        self.refuse_foreign(select)?;
        self.plan_select(select, order)
            .map_err(|problem| problem.at(select.select_token.0.span))
    }

    fn plan_select(
        &mut self,
        select: &ast::Select,
        order: &[ast::OrderByExpr],
    ) -> Bound<(Relation, Vec<SortKey>)> {
        let (source, filter) = self.from(&select.from, select.selection.as_ref())?;
        let scope = source.relation.scope.clone();
        let mut binder = Binder::new(&scope);
        binder.calls.windows = &select.named_window;
        binder.calls.allowed = Allowed::Overs;
        let mut items = self.items(select, &mut binder, &scope)?;
        binder.aliases.clone_from(&items);
        let mut keys = sort_keys(&mut binder, &items, order)?;
        let mut qualify = select
            .qualify
            .as_ref()
            .map(|test| binder.bind_as(test, Type::Bool))
            .transpose()?;
        binder.calls.allowed = Allowed::Aggregates;
        let mut having = select
            .having
            .as_ref()
            .map(|test| binder.bind_as(test, Type::Bool))
            .transpose()?;
        binder.calls.allowed = Allowed::Scalars;
        let group_by = group_keys(&select.group_by, &mut binder, &items)?;
        let Binder {
            calls, mentions, ..
        } = binder;
        let (aggregates, mut overs) = (calls.aggregates, calls.overs);

        let is_grouped = !group_by.is_empty() || !aggregates.is_empty() || having.is_some();
        let mut outputs = Vec::from_iter(items.iter_mut().map(|(_, value)| &mut value.expr));
        outputs.extend(keys.iter_mut().map(|key| &mut key.expr).chain(&mut qualify));
        let over_parts = overs.iter_mut().flat_map(|over| {
            over.call
                .exprs_mut()
                .chain(&mut over.partition)
                .chain(over.order.iter_mut().map(|key| &mut key.expr))
        });
        let mut above = Vec::from_iter(
            outputs
                .iter_mut()
                .map(|expr| &mut **expr)
                .chain(&mut having)
                .chain(over_parts),
        );
        let mut relation = if is_grouped {
            let grouped = group(source, filter, group_by, aggregates)?;
            above.iter_mut().try_for_each(|expr| {
                grouped
                    .lift(expr)
                    .map_err(|at| ungrouped(&scope, at, &mentions))
            })?;
            grouped.relation
        } else {
            filter.into_iter().fold(source.assign()?, Relation::filter)
        };
        if above.iter().any(|expr| expr.any(&mut is_kept)) {
            let edges = kept_edges(&relation).map_err(|problem| {
                problem.at(self.tokens.find("kept", select.select_token.0.span.start))
            })?;
            above.into_iter().for_each(|expr| give_edges(expr, &edges));
            relation = relation.settled();
        }
        relation = plan_overs(
            having.into_iter().fold(relation, Relation::filter),
            overs,
            outputs,
        );
        relation = qualify.into_iter().fold(relation, Relation::filter);
        if select.distinct == Some(Distinct::Distinct) {
            let grouped = group(
                Source::from(relation),
                None,
                items.iter().map(|(_, value)| value.expr.clone()).collect(),
                Vec::new(),
            )?;
            let mut all = items
                .iter_mut()
                .map(|(_, value)| &mut value.expr)
                .chain(keys.iter_mut().map(|key| &mut key.expr));
            let missing = |_| {
                problem("with DISTINCT, ORDER BY can use only what is selected")
                    .at(order[0].span())
                    .hint("select it too")
            };
            all.try_for_each(|expr| grouped.lift(expr))
                .map_err(missing)?;
            relation = grouped.relation;
        }
        Ok(project(relation, items, keys))
    }

    fn items(
        &self,
        select: &ast::Select,
        binder: &mut Binder<'_>,
        scope: &Scope,
    ) -> Bound<Vec<(String, Typed)>> {
        let mut items = Vec::new();
        let texts = self.tokens.select_items(select.select_token.0.span.start);
        for (at, item) in select.projection.iter().enumerate() {
            let (text, span) = texts
                .get(at)
                .cloned()
                .unwrap_or_else(|| (item.to_string(), item.span()));
            let table = match item {
                SelectItem::ExprWithAlias { expr, alias } => {
                    items.push((
                        alias.value.clone(),
                        binder.bind(expr).map_err(|problem| problem.at(span))?,
                    ));
                    continue;
                }
                SelectItem::UnnamedExpr(expr) => {
                    let name = match expr {
                        ast::Expr::Identifier(name) => {
                            scope.find(std::slice::from_ref(name))?.name.clone()
                        }
                        ast::Expr::CompoundIdentifier(parts) => scope.find(parts)?.name.clone(),
                        _ => text,
                    };
                    items.push((name, binder.bind(expr).map_err(|problem| problem.at(span))?));
                    continue;
                }
                SelectItem::Wildcard(options) if options.to_string().is_empty() => None,
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    options,
                ) if options.to_string().is_empty() => Some(single(name)?),
                _ => {
                    return Err(problem("this form of item is not supported")
                        .at(span)
                        .hint("list the columns"));
                }
            };
            let columns = Vec::from_iter(scope.columns.iter().filter(|column| column.is_in(table)));
            if columns.is_empty() {
                return Err(problem("nothing in FROM has this name").at(span));
            }
            binder
                .mentions
                .extend(columns.iter().map(|column| (column.at, span)));
            items.extend(
                columns
                    .iter()
                    .map(|column| (column.name.clone(), column.typed())),
            );
        }
        if !(1..=MAX_COLUMNS).contains(&items.len()) {
            return Err(
                problem(format!("a SELECT has from 1 to {MAX_COLUMNS} columns"))
                    .hint("name them before FROM"),
            );
        }
        Ok(items)
    }

    fn refuse_foreign(&self, select: &ast::Select) -> Bound<()> {
        let ast::Select {
            select_token,
            optimizer_hints,
            distinct,
            select_modifiers,
            top,
            exclude,
            into,
            lateral_views,
            prewhere,
            connect_by,
            cluster_by,
            distribute_by,
            sort_by,
            value_table_mode,
            flavor,
            projection: _,
            from: _,
            selection: _,
            group_by: _,
            having: _,
            named_window: _,
            qualify: _,
            top_before_distinct: _,
            window_before_qualify: _,
        } = select;
        let is_other =
            !optimizer_hints.is_empty() || select_modifiers.is_some() || value_table_mode.is_some();
        let clauses = [
            (matches!(distinct, Some(Distinct::On(_))), "DISTINCT ON"),
            (top.is_some(), "TOP"),
            (exclude.is_some(), "EXCLUDE"),
            (into.is_some(), "INTO"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!cluster_by.is_empty(), "CLUSTER BY"),
            (!distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!sort_by.is_empty(), "SORT BY"),
            (*flavor != SelectFlavor::Standard, "FROM before SELECT"),
            (is_other, "SELECT in this form"),
        ];
        self.tokens.refuse(select_token.0.span.start, &clauses)
    }
}

fn group_keys(
    group_by: &GroupByExpr,
    binder: &mut Binder<'_>,
    items: &[(String, Typed)],
) -> Bound<Vec<Expr>> {
    match group_by {
        GroupByExpr::All(modifiers) if modifiers.is_empty() => {
            let plain = items
                .iter()
                .filter_map(|(_, value)| binder.calls.permit(value.clone()).ok());
            Ok(plain
                .map(|value| value.expr)
                .filter(|expr| expr.reads(|_| true))
                .collect())
        }
        GroupByExpr::Expressions(keys, modifiers) if modifiers.is_empty() => {
            let key = |key| match by_position(key, items) {
                Some(item) => binder
                    .calls
                    .permit(item?.clone())
                    .map_err(|problem| problem.at(key.span())),
                None => binder.bind(key),
            };
            keys.iter().map(key).map(|value| Ok(value?.expr)).collect()
        }
        _ => Err(problem("ROLLUP, CUBE and TOTALS are not supported")
            .at(group_by.span())
            .hint("use UNION ALL of several groupings")),
    }
}

fn ungrouped(
    scope: &Scope,
    at: usize,
    mentions: &[(usize, Span)],
) -> Box<crate::query::sql::diagnostic::Diagnostic> {
    let column = scope
        .columns
        .iter()
        .find(|column| column.at == at)
        .expect("only named columns are bound");
    let span = mentions
        .iter()
        .find(|(mentioned, _)| *mentioned == at)
        .map_or(Span::empty(), |(_, span)| *span);
    let name = &column.name;
    problem(format!("`{name}` is neither grouped nor aggregated"))
        .at(span)
        .hint(format!(
            "add it to GROUP BY, or use an aggregate such as first({name})"
        ))
}

/// The span of time that `kept()` speaks of.
fn kept_edges(relation: &Relation) -> Bound<[Expr; 2]> {
    let start = relation
        .scope
        .columns
        .iter()
        .find(|column| column.role == Role::Window(Edge::Start));
    let start = relation
        .timing
        .offset_ns(Edge::Start)
        .map(|ns| Expr::Column(MARK).plus(-ns))
        .or(start.map(|column| Expr::Column(column.at)));
    match start {
        Some(start) => Ok([start, Expr::Column(MARK).plus(1)]),
        None if relation.timing.is_final => Ok([Expr::word(START), Expr::word(END)]),
        None => Err(problem("kept() needs a window or an aggregate")
            .hint("use it beside count(*), with GROUP BY window_start")),
    }
}

fn give_edges(expr: &mut Expr, edges: &[Expr; 2]) {
    match expr {
        Expr::Apply(Function::Kept, arguments) => *arguments = edges.to_vec(),
        Expr::Apply(_, arguments) => arguments
            .iter_mut()
            .for_each(|argument| give_edges(argument, edges)),
        _ => {}
    }
}

/// The items, and after them, with no name, any sort key that is not among them.
fn project(
    relation: Relation,
    items: Vec<(String, Typed)>,
    mut keys: Vec<SortKey>,
) -> (Relation, Vec<SortKey>) {
    let visible = items.len();
    let item = |(name, value): (String, Typed)| {
        (
            Column::new(&name, value.kind, relation.scope.role(&value.expr), 0),
            value.expr,
        )
    };
    let mut items = Vec::from_iter(items.into_iter().map(item));
    for key in &mut keys {
        let at = items
            .iter()
            .position(|(_, expr)| *expr == key.expr)
            .unwrap_or(items.len());
        let expr = std::mem::replace(&mut key.expr, Expr::Column(HIDDEN + at));
        items.extend((at == items.len()).then(|| (Column::new("", None, Role::Plain, 0), expr)));
    }
    let mut relation = relation.project(items);
    relation.scope.columns.truncate(visible);
    (relation, keys)
}
