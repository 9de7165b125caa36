//! The SELECT list: binding and naming its items, and the projection that computes them.

use sqlparser::ast::{self, SelectItem, SelectItemQualifiedWildcardKind, Spanned};
use sqlparser::tokenizer::Span;

use super::order::Unsorted;
use crate::query::plan::{Expr, SortKey};
use crate::query::sql::bind::{Binder, Mention, NamedValue};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::names::plain_name;
use crate::query::sql::relation::{HIDDEN_COLUMNS, ProjectedColumn, Relation, TimeRole};
use crate::query::sql::syntax::{SourceText, Tokens};

/// The most items in a list. Each `*` repeats every column, so nested lists could otherwise double
/// their width at every level.
const MAX_COLUMNS: usize = 1_000;

/// Binds the items, with each `*` written out.
pub fn bind_select_list(
    binder: &mut Binder<'_>,
    tokens: &Tokens<'_>,
    select: &ast::Select,
) -> SqlResult<Vec<NamedValue>> {
    let texts = tokens.select_items(select.select_token.0.span.start);
    let mut items = Vec::new();
    for (index, item) in select.projection.iter().enumerate() {
        let SourceText { text, span } = match texts.get(index) {
            Some(typed) => typed.clone(),
            None => SourceText {
                text: item.to_string(),
                span: item.span(),
            },
        };
        match item {
            SelectItem::ExprWithAlias { expr, alias } => {
                let name = alias.value.clone();
                let value = binder.bind(expr).map_err(|error| error.at(span))?;
                items.push(NamedValue { name, value });
            }
            SelectItem::UnnamedExpr(expr) => {
                let name = column_name(binder, expr)?.unwrap_or(text);
                let value = binder.bind(expr).map_err(|error| error.at(span))?;
                items.push(NamedValue { name, value });
            }
            // Options such as EXCEPT and REPLACE print as nothing if there are none.
            SelectItem::Wildcard(options) if options.to_string().is_empty() => {
                items.extend(expand_wildcard(binder, None, span)?);
            }
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(table),
                options,
            ) if options.to_string().is_empty() => {
                items.extend(expand_wildcard(binder, Some(plain_name(table)?), span)?);
            }
            _ => {
                return Err(Diagnostic::new("this form of item is not supported")
                    .at(span)
                    .hint("list the columns"));
            }
        }
    }
    if !(1..=MAX_COLUMNS).contains(&items.len()) {
        let message = format!("a SELECT has from 1 to {MAX_COLUMNS} columns");
        return Err(Diagnostic::new(message).hint("name them before FROM"));
    }
    Ok(items)
}

/// If `expr` is only a column, its name as the scope spells it.
fn column_name(binder: &Binder<'_>, expr: &ast::Expr) -> SqlResult<Option<String>> {
    let parts = match expr {
        ast::Expr::Identifier(name) => std::slice::from_ref(name),
        ast::Expr::CompoundIdentifier(parts) => parts,
        _ => return Ok(None),
    };
    Ok(Some(binder.scope.find(parts)?.name.clone()))
}

/// The columns of the `*` or `table.*` at `span`.
fn expand_wildcard(
    binder: &mut Binder<'_>,
    table: Option<&ast::Ident>,
    span: Span,
) -> SqlResult<Vec<NamedValue>> {
    let mut items = Vec::new();
    for column in &binder.scope.columns {
        if column.matches_qualifier(table) && !column.is_by_name {
            let position = column.position;
            binder.mentions.push(Mention { position, span });
            items.push(NamedValue {
                name: column.name.clone(),
                value: column.typed(),
            });
        }
    }
    if items.is_empty() {
        return Err(Diagnostic::new("nothing in FROM has this name").at(span));
    }
    Ok(items)
}

/// Computes the items. A sort key that is not among them follows them in the plan, with no name.
pub fn project_select_list(
    relation: Relation,
    items: Vec<NamedValue>,
    mut keys: Vec<SortKey>,
) -> Unsorted {
    let item_count = items.len();
    let mut columns = Vec::new();
    for NamedValue { name, value } in items {
        columns.push(ProjectedColumn {
            table: None,
            name,
            kind: value.kind,
            role: relation.scope.role(&value.expr),
            is_by_name: false,
            expr: value.expr,
        });
    }
    for key in &mut keys {
        let existing = columns.iter().position(|column| column.expr == key.expr);
        let index = existing.unwrap_or(columns.len());
        if existing.is_none() {
            columns.push(ProjectedColumn {
                table: None,
                name: String::new(),
                kind: None,
                role: TimeRole::Plain,
                is_by_name: false,
                expr: key.expr.clone(),
            });
        }
        key.expr = Expr::Column(HIDDEN_COLUMNS + index);
    }
    let mut relation = relation.project(columns);
    relation.scope.columns.truncate(item_count);
    Unsorted { relation, keys }
}
