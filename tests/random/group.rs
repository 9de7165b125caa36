//! GROUP BY over windows, over sessions and over the whole input, and DISTINCT.

use std::collections::{BTreeMap, BTreeSet};

use crate::aggregate::Aggregate;
use crate::dice::Dice;
use crate::expr::Test;
use crate::relation::{Relation, Shape};
use crate::row::Value::{self, Int, Null};
use crate::row::{A, B, E, F, H, MS, NAMES, Row, S, T, listed, named, span};

const EDGES: [&str; 2] = ["q.window_start", "q.window_end"];

struct Grouping {
    keys: Vec<usize>,
    /// For each column after the times that is no key.
    calls: BTreeMap<usize, Aggregate>,
    test: Test,
    least_rows: usize,
}

impl Grouping {
    fn random(dice: &mut Dice) -> Self {
        let keys = dice.some(&[B, F, S, H], 0, 2);
        let calls = (A..=H)
            .filter(|at| !keys.contains(at))
            .map(|at| (at, Aggregate::random(dice, at)))
            .collect();
        Self {
            keys,
            calls,
            test: Test::random(dice, &["q"]),
            least_rows: dice.pick(&[0, 0, 2]),
        }
    }

    fn sql(&self, times: [&str; 2], from: &str, edges: &[&str]) -> String {
        let item = |at| {
            self.calls
                .get(&at)
                .map_or_else(|| format!("q.{}", NAMES[at]), |call| call.sql(""))
        };
        let list = listed(times.map(String::from).into_iter().chain((A..=H).map(item)));
        let by = Vec::from_iter(
            edges
                .iter()
                .map(|edge| edge.to_string())
                .chain(named(&self.keys)),
        )
        .join(", ");
        let by = if by.is_empty() {
            by
        } else {
            format!(" GROUP BY {by}")
        };
        let having = if self.least_rows > 0 {
            format!(" HAVING count(*) >= {}", self.least_rows)
        } else {
            "".into()
        };
        format!(
            "SELECT {list} FROM {from}{}{by}{having}",
            self.test.sql("WHERE", "")
        )
    }

    /// The rows that pass the test, by the `first` columns and then by the keys.
    fn split(&self, rows: &[Row], first: &[usize]) -> Vec<Vec<Row>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for row in self.test.keep(rows) {
            groups
                .entry(row.key(&[first, &self.keys].concat()))
                .or_default()
                .push(row);
        }
        groups.into_values().collect()
    }

    fn row(&self, times: [Value; 2], rows: &[Row]) -> Option<Row> {
        let item = |at| {
            self.calls
                .get(&at)
                .map_or_else(|| rows[0].values[at].clone(), |call| call.eval(rows))
        };
        let due = times[E].int().map_or(0, |end| end - 1);
        (rows.len() >= self.least_rows)
            .then(|| Row::made(times.into_iter().chain((A..=H).map(item)).collect(), due))
    }

    fn of_windows(&self, sql: String, rows: &[Row], shape: Shape) -> Relation {
        let row = |rows: &Vec<Row>| self.row([T, E].map(|edge| Int(rows[0].at(edge))), rows);
        let rows = self.split(rows, &[E]).iter().filter_map(row).collect();
        Relation {
            sql,
            rows,
            clocks: vec![T, E],
            shape: Some(shape),
            ..Relation::default()
        }
    }
}

impl Relation {
    pub fn group_windows(self, dice: &mut Dice, shape: Shape) -> Self {
        let (grouping, (from, rows)) = (Grouping::random(dice), self.windows(dice, shape));
        grouping.of_windows(
            grouping.sql(EDGES, &from, &dice.some(&EDGES, 1, 2)),
            &rows,
            shape,
        )
    }

    /// Groups by the windows that the rows are in already.
    pub fn regroup(self, dice: &mut Dice) -> Self {
        let (grouping, edges) = (Grouping::random(dice), ["q.t", "q.e"]);
        let sql = grouping.sql(edges, &format!("({}) q", self.sql), &edges);
        grouping.of_windows(sql, &self.rows, self.shape.unwrap())
    }

    pub fn group_sessions(self, dice: &mut Dice) -> Self {
        let (grouping, clock) = (Grouping::random(dice), dice.pick(&self.clocks));
        let (gap, mut rows) = (dice.pick(&[50, 100, 300, 1000]) * MS, Vec::new());
        for group in grouping.split(&self.in_order_of(clock), &[]) {
            for session in group.chunk_by(|a, b| b.at(clock) - a.at(clock) < gap) {
                let edges = [
                    session[0].at(clock),
                    session[session.len() - 1].at(clock) + gap,
                ];
                rows.extend(grouping.row(edges.map(Int), session));
            }
        }
        rows.sort_by_key(|row| row.due);
        let from = format!("SESSION(({}), {}, {}) q", self.sql, NAMES[clock], span(gap));
        Self {
            sql: grouping.sql(EDGES, &from, &EDGES),
            rows,
            clocks: vec![E],
            is_sessions: true,
            ..Self::default()
        }
    }

    pub fn group_whole(self, dice: &mut Dice) -> Self {
        let grouping = Grouping::random(dice);
        let mut groups = grouping.split(&self.rows, &[]);
        if groups.is_empty() && grouping.keys.is_empty() {
            groups.push(Vec::new());
        }
        let row = |rows: &Vec<Row>| {
            let least = |at: usize| {
                rows.iter()
                    .map(|row| row.values[at].clone())
                    .min()
                    .unwrap_or(Null)
            };
            grouping.row([T, E].map(least), rows)
        };
        let sql = grouping.sql(["min(q.t)", "min(q.e)"], &format!("({}) q", self.sql), &[]);
        Self {
            sql,
            rows: groups.iter().filter_map(row).collect(),
            is_unordered: true,
            ..Self::default()
        }
    }

    pub fn distinct(self) -> Self {
        let distinct =
            BTreeSet::from_iter(self.rows.iter().map(|row| row.key(&[E, T, B, B, F, S, H])));
        let row = |mut values: Vec<Value>| {
            values.swap(T, E);
            let due = values[E].int().map_or(0, |end| end - 1);
            Row::made(values, due)
        };
        let sql = format!(
            "SELECT DISTINCT e, t, b AS a, b, f, s, h FROM ({}) q",
            self.sql
        );
        self.held(sql, distinct.into_iter().map(row).collect())
    }
}
