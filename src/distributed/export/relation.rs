//! A SELECT that is still being put together, and the expressions in it.

use super::inference::FormVariable;
use super::interval::MILLISECOND_NS;
use crate::column::Direction;

/// The name of Flink's time attribute, in every table and view that has one. It is the row's time, rounded down to a
/// millisecond.
pub const ROW_TIME: &str = "row_time";

/// An expression of Flink SQL.
#[derive(Clone, Debug)]
pub struct Term {
    /// Its text, which can stand anywhere with no more brackets.
    pub sql: String,
    /// How its value is held.
    pub form: FormVariable,
    /// Set if its value is known to follow the row's time. Only such a term can be a window's or a join's time.
    pub timing: Option<Timing>,
}

/// How a value follows its row's time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    /// It is the row's time plus this many nanoseconds, which may be negative.
    Offset { ns: i64 },
    /// It is the rowtime of rows that wait for the end of the input.
    EndOfInput,
}

impl Term {
    /// A term that does not follow the row's time.
    pub fn new(sql: String, form: FormVariable) -> Self {
        Self {
            sql,
            form,
            timing: None,
        }
    }

    /// Whether it is only a column's name, in backticks.
    pub fn is_name(&self) -> bool {
        self.sql.starts_with('`') && self.sql.ends_with('`') && self.sql.matches('`').count() == 2
    }

    pub fn is_end_of_input(&self) -> bool {
        self.timing == Some(Timing::EndOfInput)
    }
}

/// The terms' texts, with `separator` between them.
pub fn join_sql(terms: &[Term], separator: &str) -> String {
    let texts: Vec<&str> = terms.iter().map(|term| term.sql.as_str()).collect();
    texts.join(separator)
}

/// One key of a sort.
#[derive(Clone)]
pub struct OrderKey {
    pub term: Term,
    pub direction: Direction,
}

impl OrderKey {
    /// The key that sorts from the smallest value, with NULLs last.
    pub fn ascending(term: Term) -> Self {
        Self {
            term,
            direction: Direction::default(),
        }
    }

    /// Its item of an ORDER BY clause.
    pub fn sql(&self) -> String {
        let Direction {
            descending,
            nulls_first,
        } = self.direction;
        let order = if descending { " DESC" } else { "" };
        let nulls = if nulls_first { "FIRST" } else { "LAST" };
        format!("{}{order} NULLS {nulls}", self.term.sql)
    }
}

/// The rows that a plan's node gives, as the clauses of a SELECT. All its SQL is in terms of the columns of `from`.
#[derive(Clone, Default)]
pub struct Relation {
    /// The FROM clause: the name of a table or view, a window function, or a join.
    pub from: String,
    /// The WHERE clause, as conditions that must all hold.
    pub conditions: Vec<String>,
    /// One for each column of the node, in the plan's order.
    pub columns: Vec<Term>,
    /// What weirq's rows are sorted by. Flink's are in no order, so LIMIT needs these to break ties as weirq does.
    pub order: Vec<OrderKey>,
    /// The SQL for the time attribute. A full join has none.
    pub time_attribute: Option<String>,
    /// Whether each row's time is the last nanosecond of a window, and so of a millisecond.
    pub is_windowed: bool,
}

impl Relation {
    /// The columns, and then the terms of the order.
    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        let order_terms = self.order.iter_mut().map(|key| &mut key.term);
        self.columns.iter_mut().chain(order_terms)
    }

    /// Notes that no term follows the row's time any more, because the rows have been given another time.
    pub fn forget_timings(&mut self) {
        for term in self.terms_mut() {
            term.timing = None;
        }
    }

    /// Sorts by `keys`, and only then by the order that the rows had.
    pub fn sort_by(&mut self, keys: Vec<OrderKey>) {
        self.order.splice(..0, keys);
    }

    /// Sorts by the column at `index`, and only then by the order that the rows had.
    pub fn sort_by_column(&mut self, index: usize) {
        let key = OrderKey::ascending(self.columns[index].clone());
        self.order.insert(0, key);
    }

    /// How many milliseconds a term's value, rounded down, lies ahead of the time attribute. It is `None` unless that
    /// is the same for every row.
    pub fn offset_ms(&self, term: &Term) -> Option<i64> {
        let Some(Timing::Offset { ns }) = term.timing else {
            return None;
        };
        if self.time_attribute.is_none() {
            None
        } else if self.is_windowed {
            // The row's time is the last nanosecond of the time attribute's millisecond.
            let ahead_of_attribute_ns = ns.checked_add(MILLISECOND_NS - 1)?;
            Some(ahead_of_attribute_ns.div_euclid(MILLISECOND_NS))
        } else if ns % MILLISECOND_NS == 0 {
            Some(ns / MILLISECOND_NS)
        } else {
            None
        }
    }

    /// The statement that selects `items` from these rows.
    pub fn select(&self, items: &[String]) -> String {
        let mut sql = format!("SELECT {}\nFROM {}", items.join(", "), self.from);
        if !self.conditions.is_empty() {
            sql += &format!("\nWHERE {}", self.conditions.join(" AND "));
        }
        sql
    }
}
