//! Aggregate calls, as Flink's aggregates over columns that a view has worked out beforehand.

use super::form::Form;
use super::refuse;
use super::relation::{Term, Translator};
use crate::column::Type;
use crate::error::Result;
use crate::query::plan::{Call, Kind};

/// The digits of a time or a packet's number.
const DIGITS: usize = 19;

impl Translator {
    /// What a call aggregates, and a term of its first argument's form. Flink's aggregates all skip NULL, so that is
    /// what a row outside the FILTER gives.
    pub fn argument(&mut self, call: &Call, columns: &[Term]) -> Result<(Term, Term)> {
        let mut terms = self.exprs(&call.arguments, columns)?;
        if terms.is_empty() {
            terms.push(self.term("TRUE".into(), Form::Bool));
        }
        let first = terms[0].clone();
        // FIRST_VALUE goes by arrival and skips NULL. So the value rides behind its place in a string, for MIN or MAX.
        if let (Kind::First | Kind::Last, [value, place @ ..]) = (call.kind, &terms[..]) {
            let digits = |term: &Term| {
                format!(
                    "LPAD(CAST(COALESCE({}, {}) AS STRING), {DIGITS}, '0')",
                    term.sql,
                    i64::MAX
                )
            };
            let place = Vec::from_iter(place.iter().map(digits)).join(", ");
            let sql = format!(
                "CONCAT({place}, COALESCE('=' || CAST({} AS STRING), ''))",
                value.sql
            );
            terms = vec![self.term(sql, Form::Text)];
        }
        // Flink counts only one column. Each part goes behind its length, and any NULL makes the whole NULL.
        if call.kind == Kind::Count && terms.len() > 1 {
            let part = |term: &Term| {
                format!(
                    "CAST(CHAR_LENGTH(CAST({0} AS STRING)) AS STRING), ':', CAST({0} AS STRING)",
                    term.sql
                )
            };
            let sql = format!(
                "CONCAT({})",
                Vec::from_iter(terms.iter().map(part)).join(", ")
            );
            terms = vec![self.term(sql, Form::Text)];
        }
        if let Some(filter) = &call.filter {
            terms[0].sql = format!(
                "CASE WHEN {} THEN {} END",
                self.condition(filter, columns)?,
                terms[0].sql
            );
        }
        Ok((terms.remove(0), first))
    }

    /// `over` is the OVER clause, or nothing.
    pub fn call(&mut self, call: &Call, argument: &Term, first: &Term, over: &str) -> Result<Term> {
        let x = &argument.sql;
        let distinct = if call.distinct { "DISTINCT " } else { "" };
        let of = |name: &str| format!("{name}({distinct}{x}){over}");
        let (sum, count) = (of("SUM"), format!("NULLIF({}, 0)", of("COUNT")));
        let (kind, gives, sql) = match call.kind {
            Kind::Count => return Ok(self.term(of("COUNT"), Form::Int)),
            Kind::Sum(kind) => (kind, kind, sum),
            Kind::Min(kind) => (kind, kind, of("MIN")),
            Kind::Max(kind) => (kind, kind, of("MAX")),
            Kind::Avg(kind @ Type::Interval) => {
                let (top, bottom) = (format!("(2 * {sum} + {count})"), format!("(2 * {count})"));
                (
                    kind,
                    kind,
                    format!(
                        "(({top} - MOD(MOD({top}, {bottom}) + {bottom}, {bottom})) / {bottom})"
                    ),
                )
            }
            // Flink's AVG of integers is an integer.
            Kind::Avg(kind) => (
                kind,
                Type::Float,
                format!("(CAST({sum} AS DOUBLE) / {count})"),
            ),
            Kind::Stddev(kind) => {
                let sql = format!("STDDEV_SAMP({distinct}CAST({x} AS DOUBLE)){over}");
                match kind {
                    Type::Interval => (kind, kind, format!("CAST(ROUND({sql}, 0) AS BIGINT)")),
                    _ => (kind, Type::Float, sql),
                }
            }
            Kind::First | Kind::Last => {
                let (held, form) = (
                    of(if call.kind == Kind::First {
                        "MIN"
                    } else {
                        "MAX"
                    }),
                    self.forms.get(first.form),
                );
                let value = format!(
                    "CASE WHEN CHAR_LENGTH({held}) > {} THEN SUBSTRING({held}, {}) END",
                    2 * DIGITS,
                    2 * DIGITS + 2
                );
                return Ok(Term {
                    sql: format!("CAST({value} AS {})", form.sql()),
                    form: first.form,
                    clock: None,
                });
            }
            Kind::BitOr => {
                return refuse(
                    "bit_or()",
                    "Flink has no such aggregate; take the max() of each flag",
                );
            }
            Kind::ApproxDistinct => {
                return refuse(
                    "approx_count_distinct()",
                    "Flink would give other estimates; use count(DISTINCT …)",
                );
            }
            Kind::Percentile(..) => {
                return refuse("approx_percentile()", "Flink would give other estimates");
            }
            Kind::Lag(_) => {
                return refuse("lag()", "Flink's goes only by its clock of milliseconds");
            }
            Kind::Rank { .. } => {
                return refuse(
                    "rank() or dense_rank()",
                    "within a window Flink has only row_number()",
                );
            }
        };
        self.forms.require(first.form, Form::of(kind))?;
        Ok(self.term(sql, Form::of(gives)))
    }
}
