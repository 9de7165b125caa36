//! A SELECT that is still being put together, and the views that finished ones become.

use std::collections::HashMap;

use super::form::{Form, Forms, Variable};
use crate::column::Direction;

/// Flink's time attribute, in every table and view that has one. It is the row's time, down to the millisecond.
pub const ROW_TIME: &str = "row_time";

/// An expression of Flink SQL. Its text can stand anywhere with no more brackets.
#[derive(Clone, Debug)]
pub struct Term {
    pub sql: String,
    pub form: Variable,
    pub clock: Option<Clock>,
}

/// How a value follows the row's time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clock {
    Ahead {
        ns: i64,
    },
    /// It is the mark of rows that wait for the end of the input.
    End,
}

#[derive(Clone, Default)]
pub struct Relation {
    pub from: String,
    pub conditions: Vec<String>,
    pub columns: Vec<Term>,
    /// What weirq's rows are sorted by. Flink's are in no order, so LIMIT needs these to break ties as weirq does.
    pub order: Vec<(Term, Direction)>,
    /// The time attribute. A full join has none.
    pub time: Option<String>,
    /// Each row's time is the last nanosecond of a window, and so of a millisecond.
    pub is_windowed: bool,
}

/// One pass over one query.
#[derive(Default)]
pub struct Translator {
    pub forms: Forms,
    /// What the views' names begin with.
    pub prefix: String,
    pub views: Vec<String>,
    pub fields: Vec<usize>,
}

impl Relation {
    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        self.columns
            .iter_mut()
            .chain(self.order.iter_mut().map(|(term, _)| term))
    }

    pub fn select(&self, items: &[String]) -> String {
        let filter = if self.conditions.is_empty() {
            "".into()
        } else {
            format!("\nWHERE {}", self.conditions.join(" AND "))
        };
        format!("SELECT {}\nFROM {}{filter}", items.join(", "), self.from)
    }
}

impl Term {
    pub fn is_name(&self) -> bool {
        self.sql.starts_with('`') && self.sql.matches('`').count() == 2 && self.sql.ends_with('`')
    }
}

impl Translator {
    pub fn term(&mut self, sql: String, form: Form) -> Term {
        Term {
            sql,
            form: self.forms.fixed(form),
            clock: None,
        }
    }

    pub fn define(&mut self, select: &str) -> String {
        let name = format!("{}_{}", self.prefix, self.views.len() + 1);
        self.views
            .push(format!("CREATE TEMPORARY VIEW {name} AS\n{select}"));
        name
    }

    /// Makes a view of the relation with `last_clause` added, and gives the same rows as plain names in that.
    pub fn view(&mut self, mut relation: Relation, last_clause: &str) -> Relation {
        let (mut names, mut items) = (HashMap::new(), Vec::new());
        for term in relation.terms_mut() {
            let fresh = format!("`v{}_{}`", self.views.len() + 1, items.len() + 1);
            let name = names.entry(term.sql.clone()).or_insert_with(|| {
                items.push(if term.is_name() {
                    term.sql.clone()
                } else {
                    format!("{} AS {fresh}", term.sql)
                });
                if term.is_name() {
                    term.sql.clone()
                } else {
                    fresh
                }
            });
            term.sql.clone_from(name);
        }
        let time = relation.time.as_ref();
        items.extend(time.map(|time| {
            if time == ROW_TIME {
                time.clone()
            } else {
                format!("{time} AS {ROW_TIME}")
            }
        }));
        if items.is_empty() {
            items.push("1 AS nothing".into());
        }
        let from = self.define(&(relation.select(&items) + last_clause));
        Relation {
            from,
            conditions: Vec::new(),
            time: time.map(|_| ROW_TIME.into()),
            ..relation
        }
    }

    /// The same rows as plain names in one table or view.
    pub fn plain(&mut self, mut relation: Relation) -> Relation {
        let is_table = relation.conditions.is_empty() && !relation.from.contains(' ');
        if is_table && relation.terms_mut().all(|term| term.is_name()) {
            relation
        } else {
            self.view(relation, "")
        }
    }

    /// The same rows with no column computed, so that expressions over them don't repeat those below.
    pub fn named(&mut self, relation: Relation) -> Relation {
        if relation.columns.iter().all(Term::is_name) {
            relation
        } else {
            self.view(relation, "")
        }
    }
}
