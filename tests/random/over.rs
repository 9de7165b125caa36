//! ORDER BY with LIMIT, and OVER calls: within windows, and running with time.

use std::cmp::Ordering;

use crate::aggregate::Aggregate;
use crate::dice::Dice;
use crate::expr::{Expr, Test};
use crate::relation::Relation;
use crate::row::Value::{self, Int, Null};
use crate::row::{A, B, F, H, NAMES, Row, S, T, named};

/// Each key's column and direction.
struct Order(Vec<(usize, &'static str)>);

impl Order {
    fn random(dice: &mut Dice) -> Self {
        let ways = ["", " DESC", " NULLS FIRST", " DESC NULLS LAST"];
        Self(
            dice.some(&[A, B, F, S, H], 1, 2)
                .into_iter()
                .map(|column| (column, dice.pick(&ways)))
                .collect(),
        )
    }

    fn sql(&self) -> String {
        let keys = Vec::from_iter(
            self.0
                .iter()
                .map(|&(column, way)| format!("q.{}{way}", NAMES[column])),
        );
        format!("ORDER BY {}", keys.join(", "))
    }

    fn compare(&self, a: &Row, b: &Row) -> Ordering {
        let by_key = |&(column, way): &(usize, &str)| {
            let (a, b) = (&a.values[column], &b.values[column]);
            let order = if way.contains("DESC") {
                b.cmp(a)
            } else {
                a.cmp(b)
            };
            if way.contains("NULLS") && [a, b].contains(&&Null) {
                order.reverse()
            } else {
                order
            }
        };
        self.0
            .iter()
            .map(by_key)
            .fold(Ordering::Equal, Ordering::then)
    }
}

enum Call {
    RowNumber,
    Rank,
    DenseRank,
    Lag(Expr, usize, Value),
    Aggregate(Aggregate, Frame),
}

#[derive(Clone, Copy)]
enum Frame {
    Rows,
    WithPeers,
}

impl Call {
    fn random(dice: &mut Dice) -> Self {
        match dice.below(8) {
            0 => Self::RowNumber,
            1 => Self::Rank,
            2 => Self::DenseRank,
            3 | 4 => Self::Lag(
                Expr::random(dice, A, 1, &["q"]),
                1 + dice.below(3),
                dice.pick(&[Null, Int(-1)]),
            ),
            _ => Self::Aggregate(
                Aggregate::random(dice, A),
                dice.pick(&[Frame::Rows, Frame::WithPeers]),
            ),
        }
    }

    fn sql(&self, window: &str) -> String {
        match self {
            Self::RowNumber => format!("row_number() OVER ({window})"),
            Self::Rank => format!("rank() OVER ({window})"),
            Self::DenseRank => format!("dense_rank() OVER ({window})"),
            Self::Lag(value, back, default) => {
                let default = default
                    .text()
                    .map_or(String::new(), |text| format!(", {text}"));
                format!("lag({}, {back}{default}) OVER ({window})", value.sql)
            }
            Self::Aggregate(call, Frame::Rows) => {
                call.sql(&format!(" OVER ({window} ROWS UNBOUNDED PRECEDING)"))
            }
            Self::Aggregate(call, Frame::WithPeers) => call.sql(&format!(" OVER ({window})")),
        }
    }

    /// The result for the row at one place among `rows`.
    fn eval(&self, rows: &[Row], at: usize, keys: &[usize], order: &Order) -> Value {
        let is_partner = |other: &usize| {
            keys.iter()
                .all(|&key| rows[*other].values[key] == rows[at].values[key])
        };
        let mut frame = Vec::from_iter((0..rows.len()).filter(is_partner));
        frame.retain(|&other| order.compare(&rows[other], &rows[at]).is_le());
        frame.sort_by(|&a, &b| order.compare(&rows[a], &rows[b]));
        let place = frame.iter().position(|&other| other == at).unwrap();
        let peers = || frame.chunk_by(|&a, &b| order.compare(&rows[a], &rows[b]).is_eq());
        match self {
            Self::RowNumber => Int(place as i64 + 1),
            Self::Rank => Int((frame.len() - peers().next_back().unwrap().len()) as i64 + 1),
            Self::DenseRank => Int(peers().count() as i64),
            Self::Lag(value, back, default) => {
                place.checked_sub(*back).map_or(default.clone(), |place| {
                    value.eval(&rows[frame[place]].values)
                })
            }
            Self::Aggregate(call, reach) => {
                frame.truncate(if let Frame::Rows = reach {
                    place + 1
                } else {
                    frame.len()
                });
                frame.sort();
                call.eval(frame.iter().map(|&at| &rows[at]))
            }
        }
    }
}

impl Relation {
    pub fn top(self, dice: &mut Dice) -> Self {
        let (order, limit, skip) = (
            Order::random(dice),
            dice.pick(&[1, 3, 1000]),
            dice.pick(&[0, 0, 2]),
        );
        let best = |mut rows: Vec<Row>| {
            rows.sort_by(|a, b| order.compare(a, b));
            rows.into_iter().skip(skip).take(limit)
        };
        let sql = format!(
            "SELECT * FROM ({}) q {} LIMIT {limit} OFFSET {skip}",
            self.sql,
            order.sql()
        );
        let rows = self.each_window().into_iter().flat_map(best).collect();
        self.held(sql, rows)
    }

    /// Calls over each window, or over the whole input if there are none.
    pub fn over(self, dice: &mut Dice) -> Self {
        let keys = self
            .shape
            .map(|_| T)
            .into_iter()
            .chain(dice.some(&[B, F, H], 0, 1))
            .collect();
        let order = Order::random(dice);
        let (sql, rows) = self.calls(dice, self.each_window(), keys, order);
        self.held(sql, rows)
    }

    pub fn running(self, dice: &mut Dice) -> Self {
        let (clock, keys) = (dice.pick(&self.clocks), dice.some(&[B, F, S, H], 0, 2));
        let (sql, mut rows) = self.calls(
            dice,
            vec![self.in_order_of(clock)],
            keys,
            Order(vec![(clock, "")]),
        );
        if self.shape.is_some() {
            return self.held(sql, rows);
        }
        if !self.is_sessions {
            rows.iter_mut()
                .for_each(|row| row.due = Some(row.at(clock)));
        }
        Self {
            sql,
            rows,
            clocks: vec![clock],
            is_sessions: self.is_sessions,
            ..Self::default()
        }
    }

    /// Puts one call's result in column a, and may filter on another's.
    fn calls(
        &self,
        dice: &mut Dice,
        parts: Vec<Vec<Row>>,
        keys: Vec<usize>,
        order: Order,
    ) -> (String, Vec<Row>) {
        let (call, qualify) = (
            Call::random(dice),
            dice.one_in(3).then(|| Call::random(dice)),
        );
        let (test, mut rows) = (Test::random(dice, &["q"]), Vec::new());
        for part in parts.iter().map(|part| test.keep(part)) {
            for (at, mut row) in part.iter().cloned().enumerate() {
                let result = |call: &Call| call.eval(&part, at, &keys, &order);
                row.values[A] = result(&call);
                if qualify.as_ref().is_none_or(|call| result(call) <= Int(3)) {
                    rows.push(row);
                }
            }
        }
        let by = if keys.is_empty() {
            String::new()
        } else {
            format!("PARTITION BY {} ", named(&keys).join(", "))
        };
        let window = by + &order.sql();
        let qualify = qualify.map_or(String::new(), |call| {
            format!(" QUALIFY {} <= 3", call.sql(&window))
        });
        let (call, test) = (call.sql(&window), test.sql("WHERE", ""));
        (
            format!(
                "SELECT t, e, {call} AS a, b, f, s, h FROM ({}) q{test}{qualify}",
                self.sql
            ),
            rows,
        )
    }
}
