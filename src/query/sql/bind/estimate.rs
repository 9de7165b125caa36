//! Binds `estimate()`, `margin()` and `complete()`. Each is another reading of an aggregate call.

use sqlparser::ast;

use super::binder::Binder;
use super::deferred::{Allowed, FIRST_AGGREGATE};
use super::functions::wrong_call;
use crate::column::Type;
use crate::query::plan::{Call, CallKind, Expr, Reading};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};
use crate::query::sql::syntax::Arguments;
use crate::query::sql::types::Typed;

/// Whether the run that a query is planned for can lose packets.
#[derive(Clone, Copy, PartialEq)]
pub enum Losses {
    /// The three functions are replaced with what they then give.
    Impossible,
    Possible,
}

pub fn reading_named(name: &str) -> Option<Reading> {
    match name {
        "estimate" => Some(Reading::Estimate),
        "margin" => Some(Reading::Margin),
        "complete" => Some(Reading::IsComplete),
        _ => None,
    }
}

impl Binder<'_> {
    pub(super) fn bind_reading(
        &mut self,
        syntax: &ast::Function,
        name: &str,
        reading: Reading,
        arguments: Arguments<&ast::Expr>,
    ) -> SqlResult<Typed> {
        if arguments.is_distinct || syntax.filter.is_some() || syntax.over.is_some() {
            let message = format!("{name} takes no DISTINCT, FILTER or OVER of its own");
            return Err(Diagnostic::new(message)
                .hint("put them inside: estimate(count(DISTINCT src) FILTER (WHERE syn))"));
        }
        let (call, kind) = match (reading, &arguments.values[..]) {
            (Reading::IsComplete, []) => (Call::new(CallKind::Count, Vec::new()), Type::Bool),
            (Reading::Estimate | Reading::Margin, [total]) => {
                let call = self.bind_total(name, total)?;
                let kind = call.total_type();
                (call, kind)
            }
            _ => return Err(wrong_call(name)),
        };

        // The call is set aside even where a constant takes its place, since it makes the SELECT a grouped one.
        let bound_reading = match self.context.losses() {
            Losses::Impossible => Reading::Value,
            Losses::Possible => reading,
        };
        let placeholder = self.calls.add_aggregate(call.with_reading(bound_reading));
        self.allowed.check(&placeholder)?;
        Ok(match (self.context.losses(), reading) {
            // Zero is the same word in every type of number.
            (Losses::Impossible, Reading::Margin) => Typed::word(0, kind),
            (Losses::Impossible, Reading::IsComplete) => Typed::word(1, kind),
            _ => Typed::new(placeholder, kind),
        })
    }

    /// The count or sum that is the argument of the function `name`. It may be given by its alias.
    fn bind_total(&mut self, name: &str, total: &ast::Expr) -> SqlResult<Call> {
        let value = self.bind(total)?;
        if let Expr::Column(position) = value.expr
            && Allowed::Aggregates.check(&value.expr).is_ok()
            && let Some(index) = position.checked_sub(FIRST_AGGREGATE)
            && let call = &self.calls.aggregates[index]
            && call.is_total()
            && call.reading == Reading::Value
        {
            return Ok(call.clone());
        }
        let message = format!(
            "{name} takes one call of count, sum, count(DISTINCT …) or approx_count_distinct"
        );
        Err(Diagnostic::new(message).hint(format!(
            "do any arithmetic outside it, as in {name}(sum(len)) * 8"
        )))
    }
}
