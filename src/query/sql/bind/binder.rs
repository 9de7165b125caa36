//! The state of binding the expressions of one SELECT, and how a name is resolved.

use sqlparser::ast::{Ident, NamedWindowDefinition};
use sqlparser::tokenizer::Span;

use super::deferred::{Allowed, DeferredCalls};
use super::estimate::Losses;
use crate::query::sql::diagnostic::SqlResult;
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

/// Binds expressions over one scope.
pub struct Binder<'a> {
    pub scope: &'a Scope,
    /// What the clause being bound may hold. It is set before each clause.
    pub allowed: Allowed,
    pub losses: Losses,
    /// The SELECT list, once it is bound. The clauses after it may use its names.
    pub aliases: Vec<NamedValue>,
    /// The definitions of the WINDOW clause.
    pub named_windows: &'a [NamedWindowDefinition],
    /// The aggregate and OVER calls found so far.
    pub calls: DeferredCalls,
    /// Each mention so far, to place the diagnostic for a column that turns out not to be grouped.
    pub mentions: Vec<Mention>,
    /// How many expressions enclose the one being bound, itself included.
    pub(super) depth: usize,
}

impl<'a> Binder<'a> {
    /// A binder that allows only scalar expressions.
    pub fn new(scope: &'a Scope) -> Self {
        Self {
            scope,
            allowed: Allowed::Scalars,
            losses: Losses::Impossible,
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
        let column = found?;
        self.mentions.push(Mention {
            position: column.position,
            span: Span::union_iter(parts.iter().map(|part| part.span)),
        });
        Ok(column.typed())
    }
}
