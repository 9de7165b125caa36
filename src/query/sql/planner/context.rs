//! What the planner knows throughout a script: its text, and the names that FROM can use.

use std::sync::Arc;

use sqlparser::ast::Ident;

use crate::catalog::{self, Catalog, Exposure, Stream};
use crate::query::plan::{Expr, Plan};
use crate::query::sql::bind::Losses;
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::names::unknown_name;
use crate::query::sql::relation::{ProjectedColumn, Relation, Scope, TimeRole, Timing};
use crate::query::sql::syntax::Tokens;

/// The most operators in a plan. Each use of a WITH name or a view copies its plan, so a short
/// script could otherwise double the size at every step.
const MAX_OPERATORS: usize = 500;

/// Plans the queries of one script.
pub struct Planner<'a> {
    pub(super) tokens: &'a Tokens<'a>,
    catalog: &'a Catalog,
    pub(super) losses: Losses,
    /// The earlier views, and then the WITH names in scope, innermost last.
    pub(super) definitions: Vec<Definition>,
}

/// A view, or an item of WITH.
pub(super) struct Definition {
    pub name: String,
    relation: Relation,
}

impl<'a> Planner<'a> {
    pub fn new(tokens: &'a Tokens<'a>, catalog: &'a Catalog, losses: Losses) -> Self {
        Self {
            tokens,
            catalog,
            losses,
            definitions: Vec::new(),
        }
    }

    /// Lets FROM use `name`, in place of any earlier meaning of it.
    pub fn define(&mut self, name: &str, relation: Relation) {
        self.definitions.push(Definition {
            name: name.into(),
            relation,
        });
    }

    /// What a name in FROM stands for. A WITH name or a view wins over a stream.
    pub(super) fn look_up(&self, name: &Ident) -> SqlResult<Relation> {
        let definition = self
            .definitions
            .iter()
            .rfind(|definition| definition.name.eq_ignore_ascii_case(&name.value));
        let mut relation = if let Some(definition) = definition {
            definition.relation.clone()
        } else if let Some(stream) = self.catalog.find(&name.value) {
            scan(stream)
        } else {
            return Err(self.unknown_stream(&name.value).at(name.span));
        };
        relation.scope.set_table(&name.value);
        Ok(relation)
    }

    fn unknown_stream(&self, name: &str) -> Diagnostic {
        if let Some(hint) = self.catalog.hint_for(name) {
            return Diagnostic::new(format!("this command can't read {name}")).hint(hint);
        }
        let defined = self
            .definitions
            .iter()
            .map(|definition| definition.name.as_str());
        let streams = self.catalog.streams().iter().map(|stream| stream.name());
        unknown_name("stream", name, defined.chain(streams))
    }
}

/// All the rows and columns of a stream. The columns that a query doesn't read are pruned later.
fn scan(stream: &Arc<Stream>) -> Relation {
    // With `ts`, which comes next, these are the relation's hidden columns.
    let mut scanned = vec![catalog::NUMBER, catalog::ON_TIME];
    let mut columns = Vec::new();
    for (position, field) in stream.visible_fields() {
        let role = if position == catalog::TS {
            TimeRole::AT_ROWTIME
        } else if stream.is_prompt_time(position) {
            TimeRole::Prompt
        } else {
            TimeRole::Plain
        };
        columns.push(ProjectedColumn {
            table: None,
            name: field.name.clone(),
            kind: Some(field.kind),
            role,
            is_by_name: field.exposure == Exposure::ByName,
            expr: Expr::Column(scanned.len()),
        });
        scanned.push(position);
    }
    let relation = Relation {
        plan: Plan::Scan {
            stream: stream.clone(),
            columns: scanned,
        },
        scope: Scope::default(),
        timing: Timing {
            lag_ns: stream.lag_ns(),
            has_late_rows: true,
            ..Timing::default()
        },
    };
    relation.project(columns)
}

/// Fails if the plan has more than [`MAX_OPERATORS`].
pub fn check_size(plan: &Plan) -> SqlResult<()> {
    if plan.walk().len() > MAX_OPERATORS {
        let message = format!("the query needs more than {MAX_OPERATORS} operators");
        return Err(Diagnostic::new(message).hint("split it into several queries"));
    }
    Ok(())
}
