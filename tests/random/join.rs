//! Window joins and interval joins, as nested loops.

use crate::dice::Dice;
use crate::expr::{Expr, Test};
use crate::relation::Relation;
use crate::row::Value::{self, Null};
use crate::row::{B, E, F, H, MS, NAMES, Row, S, T, listed, span};

/// A left and a right row, of which an outer join may lack one.
type Pair<'a> = [Option<&'a Row>; 2];

fn end_to_end(pair: Pair<'_>) -> Vec<Value> {
    pair.map(|row| row.map_or(vec![Null; NAMES.len()], |row| row.values.clone()))
        .concat()
}

struct Join {
    kind: &'static str,
    keys: Vec<usize>,
    on: Test,
    test: Test,
    items: Vec<Expr>,
}

impl Join {
    fn random(dice: &mut Dice, kinds: &[&'static str]) -> Self {
        let (kind, keys) = (dice.pick(kinds), dice.some(&[B, F, S, H], 0, 2));
        Self {
            kind,
            keys,
            on: Test::residual(dice),
            test: Test::residual(dice),
            items: Expr::items(dice, &["l", "r"]),
        }
    }

    fn sql(&self, times: [&str; 2], [left, right]: [&Relation; 2], in_time: &str) -> String {
        let list = listed(
            times
                .into_iter()
                .chain(self.items.iter().map(|item| &item.sql[..])),
        );
        let keys = String::from_iter(
            self.keys
                .iter()
                .map(|&key| format!(" AND l.{0} = r.{0}", NAMES[key])),
        );
        let tests = self.on.sql("AND", "") + &self.test.sql("WHERE", "");
        format!(
            "SELECT {list} FROM ({}) l {} JOIN ({}) r ON {in_time}{keys}{tests}",
            left.sql, self.kind, right.sql
        )
    }

    /// Each left row with its partners, and then the right rows that have none.
    fn pairs<'a>(
        &self,
        [left, right]: [&'a [Row]; 2],
        in_time: impl Fn(&Row, &Row) -> bool,
    ) -> Vec<Pair<'a>> {
        let meet = |l: &Row, r: &Row| {
            in_time(l, r)
                && self
                    .keys
                    .iter()
                    .all(|&key| l.values[key] != Null && l.values[key] == r.values[key])
                && self.on.passes(&end_to_end([Some(l), Some(r)]))
        };
        let mut pairs = Vec::new();
        for l in left {
            let before = pairs.len();
            pairs.extend(
                right
                    .iter()
                    .filter(|r| meet(l, r))
                    .map(|r| [Some(l), Some(r)]),
            );
            if pairs.len() == before && ["LEFT", "FULL"].contains(&self.kind) {
                pairs.push([Some(l), None]);
            }
        }
        if ["RIGHT", "FULL"].contains(&self.kind) {
            pairs.extend(
                right
                    .iter()
                    .filter(|r| !left.iter().any(|l| meet(l, r)))
                    .map(|r| [None, Some(r)]),
            );
        }
        pairs.retain(|&pair| self.test.passes(&end_to_end(pair)));
        pairs
    }

    fn values(&self, times: Vec<Value>, pair: Pair<'_>) -> Vec<Value> {
        let both = end_to_end(pair);
        times
            .into_iter()
            .chain(self.items.iter().map(|item| item.eval(&both)))
            .collect()
    }
}

impl Relation {
    /// Both sides have the same shape. An inner or left join may look at the window before or after.
    pub fn window_join(self, dice: &mut Dice, right: Self) -> Self {
        let join = Join::random(dice, &["INNER", "LEFT", "RIGHT", "FULL"]);
        let (times, shift) = match join.kind {
            "INNER" | "LEFT" => (
                ["l.t", "l.e"],
                dice.pick(&[-1, 0, 0, 1]) * self.shape.unwrap().slide,
            ),
            _ => (["coalesce(l.t, r.t)", "coalesce(l.e, r.e)"], 0),
        };
        let in_time = match shift {
            0 => dice.pick(&["l.t = r.t", "r.e = l.e"]).into(),
            _ => format!("l.t = r.t + {}", span(shift)),
        };
        let mut pairs = join.pairs([&self.rows, &right.rows], |l, r| l.at(T) == r.at(T) + shift);
        pairs.sort_by_cached_key(|[l, r]| l.or(*r).map(|row| (row.due, row.key(&join.keys))));
        let row = |pair: Pair<'_>| {
            let lead = pair[0].or(pair[1]).unwrap();
            Row {
                values: join.values(lead.key(&[T, E]), pair),
                ..*lead
            }
        };
        let (sql, rows) = (
            join.sql(times, [&self, &right], &in_time),
            pairs.into_iter().map(row).collect(),
        );
        self.held(sql, rows)
    }

    pub fn interval_join(self, dice: &mut Dice, right: Self) -> Self {
        let (join, clocks) = (
            Join::random(dice, &["INNER", "LEFT"]),
            [dice.pick(&self.clocks), dice.pick(&right.clocks)],
        );
        let (l, r) = (
            format!("l.{}", NAMES[clocks[0]]),
            format!("r.{}", NAMES[clocks[1]]),
        );
        let from = dice.pick(&[-500, -100, 0, 0, 50]) * MS;
        let to = from + dice.pick(&[50, 200, 600]) * MS;
        let (range, in_time) = if dice.one_in(2) {
            (
                from..to + 1,
                format!("{r} BETWEEN {l} + {} AND {l} + {}", span(from), span(to)),
            )
        } else {
            (
                from + 1..to,
                format!("{r} - {l} > {} AND {l} > {r} - {}", span(from), span(to)),
            )
        };
        let sides = [self.in_order_of(clocks[0]), right.in_order_of(clocks[1])];
        let pairs = join.pairs([&sides[0], &sides[1]], |l, r| {
            range.contains(&(r.at(clocks[1]) - l.at(clocks[0])))
        });
        let row = |pair: Pair<'_>| {
            let times =
                [0, 1].map(|side| pair[side].map_or(Null, |row| row.values[clocks[side]].clone()));
            Row::made(
                join.values(times.into(), pair),
                pair[0].unwrap().at(clocks[0]),
            )
        };
        let (sql, rows) = (
            join.sql([&l, &r], [&self, &right], &in_time),
            pairs.into_iter().map(row).collect(),
        );
        Self {
            sql,
            rows,
            clocks: if join.kind == "INNER" {
                vec![T, E]
            } else {
                vec![T]
            },
            ..Self::default()
        }
    }
}
