//! The SELECT list: binding and naming its items, and the projection that computes them.

use sqlparser::ast::{
    self, ExcludeSelectItem, SelectItem, SelectItemQualifiedWildcardKind, Spanned,
};
use sqlparser::tokenizer::Span;

use super::context::Planner;
use super::order::Unsorted;
use crate::query::plan::{Expr, SortKey};
use crate::query::sql::bind::{BindContext, Binder, Mention, NamedValue};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::names::plain_name;
use crate::query::sql::relation::{HIDDEN_COLUMNS, ProjectedColumn, Relation, TimeRole};
use crate::query::sql::syntax::SourceText;
use crate::query::sql::types::Typed;

/// The most items in a list. Each `*` repeats every column, so nested lists could otherwise double
/// their width at every level.
const MAX_COLUMNS: usize = 1_000;

/// Words that mean something after a value in other places or other databases, and are only an alias here.
const KEYWORDS_AFTER_VALUE: [&str; 9] = [
    "isnull", "notnull", "asc", "desc", "distinct", "null", "over", "filter", "utc",
];

/// Binds the items, with each `*` written out.
pub fn bind_select_list<'a>(
    binder: &mut Binder<'a>,
    planner: &Planner<'_>,
    select: &'a ast::Select,
) -> SqlResult<Vec<NamedValue>> {
    let texts = planner
        .tokens
        .select_items(select.select_token.0.span.start);
    let mut items = Vec::new();
    for (index, item) in select.projection.iter().enumerate() {
        let SourceText { text, span } = match texts.get(index) {
            Some(typed) => typed.clone(),
            None => SourceText {
                text: item.to_string(),
                span: item.span(),
            },
        };
        binder.unbound_items = &select.projection[..index];
        match item {
            SelectItem::ExprWithAlias { expr, alias } => {
                let name = alias.value.clone();
                let earlier_mentions = binder.mentions.len();
                let value = binder.bind(expr).map_err(|error| error.at(span))?;
                if !planner.tokens.follows_as(alias.span.start)
                    && is_unlikely_alias(binder, alias, earlier_mentions)
                {
                    let warning = Diagnostic::new(format!(
                        "{alias} is taken for an alias of what stands before it"
                    ));
                    planner.warn(warning.at(alias.span).hint(alias_hint(alias)));
                }
                items.push(NamedValue { name, value });
            }
            SelectItem::UnnamedExpr(expr) => {
                let name = column_name(binder, expr).unwrap_or(text);
                let value = binder.bind(expr).map_err(|error| error.at(span))?;
                items.push(NamedValue { name, value });
            }
            SelectItem::Wildcard(options) if let Some(excluded) = excluded_names(options) => {
                items.extend(expand_wildcard(binder, None, excluded, span)?);
            }
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(table),
                options,
            ) if let Some(excluded) = excluded_names(options) => {
                items.extend(expand_wildcard(
                    binder,
                    Some(plain_name(table)?),
                    excluded,
                    span,
                )?);
            }
            _ => {
                return Err(Diagnostic::new("this form of item is not supported")
                    .at(span)
                    .hint("list the columns, or write * EXCLUDE (x, y)"));
            }
        }
    }
    binder.unbound_items = &[];
    if !(1..=MAX_COLUMNS).contains(&items.len()) {
        let message = format!("a SELECT has from 1 to {MAX_COLUMNS} columns");
        return Err(Diagnostic::new(message).hint("name them before FROM"));
    }
    Ok(items)
}

/// Whether an alias with no AS before it is more likely a mistake: a keyword, quoted text, or a column after a missing
/// comma. The item's mentions of columns follow `earlier_mentions`.
fn is_unlikely_alias(binder: &Binder<'_>, alias: &ast::Ident, earlier_mentions: usize) -> bool {
    if let Some(quote) = alias.quote_style {
        return quote == '\'';
    }
    if let Ok(column) = binder.scope.find(std::slice::from_ref(alias)) {
        let mut mentions = binder.mentions[earlier_mentions..].iter();
        return !column.is_by_name && !mentions.any(|mention| mention.position == column.position);
    }
    KEYWORDS_AFTER_VALUE.contains(&alias.value.to_lowercase().as_str())
}

fn alias_hint(alias: &ast::Ident) -> &'static str {
    match alias.value.to_lowercase().as_str() {
        "isnull" | "notnull" => "write IS NULL or IS NOT NULL; put AS before it if it is an alias",
        "asc" | "desc" => "that belongs in ORDER BY; put AS before it if it is an alias",
        _ => "a comma or an operator may be missing; put AS before it if it is an alias",
    }
}

/// The names after EXCLUDE, or `None` if a `*` has any other option.
fn excluded_names(options: &ast::WildcardAdditionalOptions) -> Option<&[ast::ObjectName]> {
    let others = ast::WildcardAdditionalOptions {
        opt_exclude: None,
        ..options.clone()
    };
    // Options print as nothing if there are none.
    if !others.to_string().is_empty() {
        return None;
    }
    Some(match &options.opt_exclude {
        None => &[],
        Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
        Some(ExcludeSelectItem::Multiple(names)) => names,
    })
}

/// If `expr` is only a column, its name as the scope spells it.
fn column_name(binder: &Binder<'_>, expr: &ast::Expr) -> Option<String> {
    let parts = match expr {
        ast::Expr::Identifier(name) => std::slice::from_ref(name),
        ast::Expr::CompoundIdentifier(parts) => parts,
        _ => return None,
    };
    Some(binder.scope.find(parts).ok()?.name.clone())
}

/// The columns of the `*` or `table.*` at `span`.
fn expand_wildcard(
    binder: &mut Binder<'_>,
    table: Option<&ast::Ident>,
    excluded: &[ast::ObjectName],
    span: Span,
) -> SqlResult<Vec<NamedValue>> {
    let mut excluded_positions = Vec::new();
    for name in excluded {
        let parts: Vec<ast::Ident> = name
            .0
            .iter()
            .filter_map(|part| part.as_ident().cloned())
            .collect();
        let Some((name, qualifiers)) = parts.split_last() else {
            return Err(Diagnostic::new("EXCLUDE takes names of columns").at(span));
        };
        // After a join, a bare name excludes the column of each side.
        let earlier = excluded_positions.len();
        for column in &binder.scope.columns {
            if column.name.eq_ignore_ascii_case(&name.value)
                && column.matches_qualifier(qualifiers.last().or(table))
            {
                excluded_positions.push(column.position);
            }
        }
        if excluded_positions.len() == earlier {
            binder.scope.find(&parts)?;
        }
    }

    let mut items = Vec::new();
    for column in &binder.scope.columns {
        if column.matches_qualifier(table)
            && !column.is_by_name
            && !excluded_positions.contains(&column.position)
        {
            let position = column.position;
            binder.mentions.push(Mention { position, span });
            items.push(NamedValue {
                name: column.name.clone(),
                value: column.typed(),
            });
        }
    }
    if items.is_empty() && excluded.is_empty() {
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
    let first_key_role = keys.first().map(|key| relation.scope.role(&key.expr));
    let mut columns = Vec::new();
    for NamedValue { name, value } in items {
        let role = relation.scope.role(&value.expr);
        columns.push(ProjectedColumn::new(&name, value, role));
    }
    for key in &mut keys {
        let existing = columns.iter().position(|column| column.expr == key.expr);
        let index = existing.unwrap_or(columns.len());
        if existing.is_none() {
            let value = Typed {
                expr: key.expr.clone(),
                ..Typed::NULL
            };
            columns.push(ProjectedColumn::new("", value, TimeRole::Plain));
        }
        key.expr = Expr::Column(HIDDEN_COLUMNS + index);
    }
    let mut relation = relation.project(columns);
    relation.scope.columns.truncate(item_count);
    Unsorted {
        relation,
        keys,
        first_key_role,
        is_about_windows: false,
    }
}
