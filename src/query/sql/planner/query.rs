//! Plans a whole query: its WITH names, then its body, then ORDER BY and LIMIT.

use sqlparser::ast::{self, OrderByKind, SetExpr, SetOperator, SetQuantifier, Spanned};
use sqlparser::tokenizer::Location;

use super::context::{Planner, check_size};
use super::from::apply_alias;
use super::order::{RowLimit, Unsorted, bind_sort_keys};
use super::union::{distinct_rows, union_all};
use crate::query::sql::bind::{BindContext, Binder, NamedValue};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::options::InputKind;
use crate::query::sql::relation::Relation;
use crate::query::sql::syntax::unsupported;

impl Planner<'_> {
    /// Plans a statement's query, or a subquery.
    pub fn plan_query(&mut self, query: &ast::Query) -> SqlResult<Relation> {
        let start = match &query.with {
            Some(with) => with.with_token.0.span.start,
            None => first_select(&query.body),
        };
        unsupported::check_query(self.tokens, start, query)?;

        let outer_definitions = self.definitions.len();
        if let Some(with) = &query.with {
            self.define_with_names(with, start)?;
        }
        let order = match query.order_by.as_ref().map(|order| &order.kind) {
            None => &[],
            Some(OrderByKind::Expressions(keys)) => &keys[..],
            Some(OrderByKind::All(_)) => {
                let span = self.tokens.find_keyword("order", start);
                return Err(Diagnostic::new("ORDER BY ALL is not supported").at(span));
            }
        };
        let body = self.plan_body(&query.body, order)?;
        self.definitions.truncate(outer_definitions);

        let mut limit = RowLimit::NONE;
        if let Some(clause) = &query.limit_clause {
            unsupported::check_limit(self.tokens, start, clause)?;
            limit = RowLimit::bind(clause, self)?;
            if body.is_sorted_by_window() && self.selects_all_of_question(&query.body) {
                let message = "this LIMIT applies to each window, since * selects window_start";
                self.warn(Diagnostic::new(message).at(clause.span()).hint(
                    "for a limit on the whole result, select other columns, or add them up with GROUP BY",
                ));
            }
        }
        let relation = body.sort_and_limit(limit);
        check_size(&relation.plan)?;
        Ok(relation)
    }

    /// Whether it is `SELECT *` from a ready question, whose window the user may not know of.
    fn selects_all_of_question(&self, body: &SetExpr) -> bool {
        if let SetExpr::Select(select) = body
            && let [ast::SelectItem::Wildcard(_)] = &select.projection[..]
            && let [from] = &select.from[..]
            && let ast::TableFactor::Table { name, .. } = &from.relation
        {
            self.is_question(&name.to_string())
        } else {
            false
        }
    }

    /// Plans each item of WITH. An item can use the names of those before it.
    fn define_with_names(&mut self, with: &ast::With, start: Location) -> SqlResult<()> {
        let outer_definitions = self.definitions.len();
        for item in &with.cte_tables {
            unsupported::check_with_item(self.tokens, start, item)?;
            let name = &item.alias.name;
            let is_repeated = self.definitions[outer_definitions..]
                .iter()
                .any(|earlier| earlier.name.eq_ignore_ascii_case(&name.value));
            if is_repeated {
                return Err(Diagnostic::new(format!("WITH names `{name}` twice"))
                    .at(name.span)
                    .hint("rename one"));
            }
            let mut relation = self.plan_query(&item.query)?;
            apply_alias(&mut relation.scope, &item.alias)?;
            self.define(&name.value, relation);
        }
        Ok(())
    }

    /// Plans a SELECT, a union or a query in parentheses, and binds the keys of its ORDER BY.
    fn plan_body(&mut self, body: &SetExpr, order: &[ast::OrderByExpr]) -> SqlResult<Unsorted> {
        let (relation, is_about_windows) = match body {
            // A SELECT binds the keys itself, since they can read columns that it leaves out.
            SetExpr::Select(select) => return self.plan_select(select, order),
            SetExpr::Query(query) => {
                let relation = self.plan_query(query)?;
                let is_about_windows = relation
                    .scope
                    .columns
                    .iter()
                    .any(|column| column.is_from_window);
                (relation, is_about_windows)
            }
            SetExpr::SetOperation {
                op: SetOperator::Union,
                set_quantifier:
                    set_quantifier
                    @ (SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None),
                ..
            } => self.plan_union(body, *set_quantifier)?,
            SetExpr::SetOperation { op, left, .. } => {
                return Err(Diagnostic::new("the only set operations are UNION and UNION ALL")
                    .at(self.tokens.find_keyword(&op.to_string(), left.span().end))
                    .hint("for INTERSECT write x IN (SELECT …), and for EXCEPT x NOT IN (SELECT …); UNION matches columns by position"));
            }
            _ => return Err(Diagnostic::new("expected SELECT").at(body.span())),
        };
        let mut items = Vec::new();
        for column in &relation.scope.columns {
            items.push(NamedValue {
                name: column.name.clone(),
                value: column.typed(),
            });
        }
        let keys = bind_sort_keys(&mut Binder::new(&relation.scope, self), &items, order)?;
        Ok(Unsorted {
            first_key_role: keys.first().map(|key| relation.scope.role(&key.expr)),
            relation,
            keys,
            is_about_windows,
        })
    }

    /// Plans a run of unions of one kind as one operator. It also says whether any branch is about windows, as
    /// [`Unsorted`] has it.
    fn plan_union(&mut self, union: &SetExpr, kind: SetQuantifier) -> SqlResult<(Relation, bool)> {
        // The tree leans left, so the branches are found from the last to the first.
        let mut branches = Vec::new();
        let mut rest = union;
        while let SetExpr::SetOperation {
            left,
            op: SetOperator::Union,
            set_quantifier,
            right,
        } = rest
            && *set_quantifier == kind
        {
            branches.push(&**right);
            rest = left;
        }
        branches.push(rest);
        let mut relations = Vec::new();
        let mut is_about_windows = false;
        for branch in branches.into_iter().rev() {
            let body = self.plan_body(branch, &[])?;
            is_about_windows |= body.is_about_windows;
            relations.push(body.relation);
        }
        let place = self.tokens.find_keyword("union", first_select(union));
        let mut relation = union_all(relations).map_err(|diagnostic| diagnostic.at(place))?;
        if kind != SetQuantifier::All {
            relation = distinct_rows(relation)?;
            if relation.timing.waits_for_end && self.options.input == InputKind::Endless {
                return Err(Diagnostic::new(
                    "this UNION waits for the end of the input, which has none",
                )
                .at(place)
                .hint("write UNION ALL, select window_start in each branch, or give --duration"));
            }
        }
        check_size(&relation.plan)?;
        Ok((relation, is_about_windows))
    }
}

/// Where a body's first SELECT keyword starts.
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
