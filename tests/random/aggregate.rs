//! Random aggregate calls, computed afresh from all the rows that they cover.

use crate::dice::Dice;
use crate::expr::{Expr, Test};
use crate::row::Value::{self, Int, Null};
use crate::row::{A, B, Row, S};

/// Fractions are compared in eighths. This keeps round ones clear of the step between two.
const NUDGE: f64 = 0.0137;

pub struct Aggregate {
    name: &'static str,
    arguments: Vec<Expr>,
    is_distinct: bool,
    filter: Test,
}

impl Aggregate {
    pub fn random(dice: &mut Dice, kind: usize) -> Self {
        let names = [
            "min", "max", "first", "last", "count", "count", "sum", "bit_or", "avg", "stddev",
        ];
        let name = dice.pick(if kind <= B { &names } else { &names[..4] });
        let is_distinct = !["first", "last"].contains(&name) && dice.one_in(3);
        let kinds = match name {
            "count" if is_distinct => dice.some(&[A, S], 1, 2),
            "count" => dice.some(&[A, S], 0, 1),
            _ => vec![kind],
        };
        let arguments = kinds
            .into_iter()
            .map(|kind| Expr::random(dice, kind, 1, &["q"]))
            .collect();
        Self {
            name,
            arguments,
            is_distinct,
            filter: Test::random(dice, &["q"]),
        }
    }

    pub fn sql(&self, over: &str) -> String {
        let arguments =
            Vec::from_iter(self.arguments.iter().map(|argument| &argument.sql[..])).join(", ");
        let distinct = if self.is_distinct { "DISTINCT " } else { "" };
        let star = if arguments.is_empty() { "*" } else { "" };
        let call = format!(
            "{}({distinct}{star}{arguments}){}{over}",
            self.name,
            self.filter.sql("FILTER (WHERE", ")")
        );
        match self.name {
            "avg" | "stddev" => format!("CAST(floor({call} * 8 + {NUDGE}) AS BIGINT)"),
            _ => call,
        }
    }

    /// The rows are in the order of their relation.
    pub fn eval<'a>(&self, rows: impl IntoIterator<Item = &'a Row>) -> Value {
        let mut rows = Vec::from_iter(
            rows.into_iter()
                .filter(|row| self.filter.passes(&row.values)),
        );
        rows.sort_by_key(|row| row.time);
        let arguments = |row: &&Row| {
            Vec::from_iter(
                self.arguments
                    .iter()
                    .map(|argument| argument.eval(&row.values)),
            )
        };
        let mut tuples = Vec::from_iter(rows.iter().map(arguments));
        if !["first", "last"].contains(&self.name) {
            tuples.retain(|tuple| !tuple.contains(&Null));
            tuples.sort();
        }
        if self.is_distinct {
            tuples.dedup();
        }
        let integers = || tuples.iter().map(|tuple| tuple[0].int().unwrap());
        let (count, eighths) = (tuples.len() as f64, |value: f64| {
            Int((value * 8.0 + NUDGE).floor() as i64)
        });
        let mean = || integers().sum::<i64>() as f64 / count;
        match (self.name, tuples.len()) {
            ("count", count) => Int(count as i64),
            (_, 0) | ("stddev", 1) => Null,
            ("min" | "first", _) => tuples[0][0].clone(),
            ("max" | "last", count) => tuples[count - 1][0].clone(),
            ("sum", _) => Int(integers().sum()),
            ("bit_or", _) => Int(integers().fold(0, |all, bits| all | bits)),
            ("avg", _) => eighths(mean()),
            _ => {
                let mean = mean();
                eighths(
                    (integers()
                        .map(|value| (value as f64 - mean).powi(2))
                        .sum::<f64>()
                        / (count - 1.0))
                        .sqrt(),
                )
            }
        }
    }
}
