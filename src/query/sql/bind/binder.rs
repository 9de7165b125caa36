//! The state of binding the expressions of one SELECT, and how a name is resolved.

use sqlparser::ast::{self, Ident, NamedWindowDefinition, SelectItem};
use sqlparser::tokenizer::Span;

use super::context::BindContext;
use super::deferred::{Allowed, DeferredCalls, FIRST_AGGREGATE, FIRST_OVER};
use crate::query::plan::Expr;
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::relation::Scope;
use crate::query::sql::types::Typed;

/// An item of a SELECT list.
#[derive(Clone)]
pub struct NamedValue {
    /// Its alias, or else its column's name, or else its text.
    pub name: String,
    pub value: Typed,
}

/// A place where the text names a column.
pub struct Mention {
    /// The column's position in the plan.
    pub position: usize,
    pub span: Span,
}

/// A WHERE clause, if there is one, and the SELECT list whose aliases it may use.
#[derive(Clone, Copy, Default)]
pub struct Where<'a> {
    pub condition: Option<&'a ast::Expr>,
    pub items: &'a [SelectItem],
}

impl Where<'_> {
    pub fn bind(self, scope: &Scope, context: &dyn BindContext) -> SqlResult<Option<Expr>> {
        let mut binder = Binder::new(scope, context);
        binder.unbound_items = self.items;
        binder.bind_condition(self.condition)
    }
}

/// Binds expressions over one scope.
pub struct Binder<'a> {
    pub scope: &'a Scope,
    pub(super) context: &'a dyn BindContext,
    /// What the clause being bound may hold. It is set before each clause.
    pub allowed: Allowed,
    /// The SELECT list, once it is bound. The clauses after it may use its names.
    pub aliases: Vec<NamedValue>,
    /// Before that, the items whose aliases may be used: all of them in WHERE, and the earlier ones within the list.
    pub unbound_items: &'a [SelectItem],
    /// Those of them that have been used, each of which is bound only once.
    used_items: Vec<NamedValue>,
    /// The definitions of the WINDOW clause.
    pub named_windows: &'a [NamedWindowDefinition],
    /// The aggregate and OVER calls found so far.
    pub calls: DeferredCalls,
    /// Each mention so far, to place the diagnostic for a column that turns out not to be grouped.
    pub mentions: Vec<Mention>,
    /// Warnings about the expression that is being bound, which have no place yet.
    pub(super) warnings: Vec<Diagnostic>,
    /// How many expressions enclose the one being bound, itself included.
    pub(super) depth: usize,
}

impl<'a> Binder<'a> {
    /// A binder that allows only scalar expressions.
    pub fn new(scope: &'a Scope, context: &'a dyn BindContext) -> Self {
        Self {
            scope,
            context,
            unbound_items: &[],
            used_items: Vec::new(),
            warnings: Vec::new(),
            allowed: Allowed::Scalars,
            aliases: Vec::new(),
            named_windows: &[],
            calls: DeferredCalls::default(),
            mentions: Vec::new(),
            depth: 0,
        }
    }

    /// What a name stands for: a column of the scope, or failing that an item of the SELECT list. A column that is
    /// asked for by name comes after an item that is allowed here.
    pub(super) fn bind_name(&mut self, parts: &[Ident]) -> SqlResult<Typed> {
        let mut item = None;
        if let [name] = parts {
            let mut items = self.aliases.iter();
            item = items.find(|item| item.name.eq_ignore_ascii_case(&name.value));
        }
        let found = self.scope.find(parts);
        if let Some(item) = item {
            let is_allowed = self.allowed.check(&item.value.expr);
            let is_meant = match found {
                Ok(column) => column.is_by_name && is_allowed.is_ok(),
                Err(_) => true,
            };
            if is_meant {
                return is_allowed.map(|()| item.value.clone());
            }
        }
        if let (Err(missing), [name]) = (&found, parts)
            && !missing.missing_column.is_empty()
            && let Some(value) = self.bind_item_named(&name.value)?
        {
            self.allowed.check(&value.expr)?;
            return Ok(value);
        }
        let column = found?;
        self.mentions.push(Mention {
            position: column.position,
            span: Span::union_iter(parts.iter().map(|part| part.span)),
        });
        Ok(column.typed())
    }

    /// The value of the one among [`Self::unbound_items`] that has this alias, if there is one.
    fn bind_item_named(&mut self, name: &str) -> SqlResult<Option<Typed>> {
        if let Some(item) = self
            .used_items
            .iter()
            .find(|item| item.name.eq_ignore_ascii_case(name))
        {
            return Ok(Some(item.value.clone()));
        }
        let (items, allowed) = (self.unbound_items, self.allowed);
        for (index, item) in items.iter().enumerate() {
            if let SelectItem::ExprWithAlias { expr, alias } = item
                && alias.value.eq_ignore_ascii_case(name)
            {
                (self.unbound_items, self.allowed) = (&items[..index], Allowed::OverCalls);
                let value = self.bind(expr);
                (self.unbound_items, self.allowed) = (items, allowed);
                let value = value?;
                self.used_items.push(NamedValue {
                    name: name.into(),
                    value: value.clone(),
                });
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    /// Whether a value is computed from `window_start` or `window_end`. Being partitioned by them does not count.
    pub fn is_from_window(&self, expr: &Expr) -> bool {
        expr.reads(|position| {
            let call = match position {
                FIRST_OVER.. => &self.calls.overs[position - FIRST_OVER].call,
                FIRST_AGGREGATE.. => &self.calls.aggregates[position - FIRST_AGGREGATE],
                _ => {
                    return self
                        .scope
                        .column_at(position)
                        .is_some_and(|column| column.is_from_window);
                }
            };
            call.arguments
                .first()
                .is_some_and(|value| self.is_from_window(value))
        })
    }
}
