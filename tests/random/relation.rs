//! A query together with its answer, and the steps that need no grouping. Each step works on whole inputs.

use crate::dice::Dice;
use crate::expr::{Expr, Test};
use crate::row::Value::Int;
use crate::row::{E, MS, NAMES, Row, T, listed, span};
use crate::trace::Packet;

#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub slide: i64,
    pub size: i64,
}

impl Shape {
    pub fn random(dice: &mut Dice) -> Self {
        let shapes = [
            (500, 500),
            (1000, 1000),
            (2000, 2000),
            (700, 700),
            (500, 1000),
            (600, 1000),
            (1000, 300),
        ];
        let (slide, size) = dice.pick(&shapes);
        Self {
            slide: slide * MS,
            size: size * MS,
        }
    }
}

#[derive(Clone, Default)]
pub struct Relation {
    pub sql: String,
    pub rows: Vec<Row>,
    /// The columns that windows, interval joins and running calls may follow.
    pub clocks: Vec<usize>,
    /// The windows whose edges are t and e.
    pub shape: Option<Shape>,
    /// The rows are sessions, which stay due just before their ends.
    pub is_sessions: bool,
    /// Each row comes straight from one packet.
    pub is_packets: bool,
    /// Late packets would be among the rows, or else no row comes before the input ends.
    pub is_unordered: bool,
}

impl Relation {
    pub fn scan(dice: &mut Dice, packets: &[Packet]) -> Self {
        let choices: [&[&str]; 7] = [
            &["ts"],
            &["ts"],
            &["len", "dst_port"],
            &["src_port", "ttl"],
            &["syn"],
            &["CAST(dst AS TEXT)", "CAST(dst_port AS TEXT)"],
            &["src", "dst"],
        ];
        let (fields, stream) = (
            choices.map(|fields| dice.pick(fields)),
            dice.pick(&["packets", "tcp", "udp"]),
        );
        let row = |(number, packet): (usize, &Packet)| Row {
            values: fields.map(|name| packet.field(name)).into(),
            number,
            due: (!packet.is_late()).then_some(packet.ts),
            time: packet.ts,
        };
        let wanted = packets
            .iter()
            .enumerate()
            .filter(|(_, packet)| ["packets", packet.protocol].contains(&stream));
        let sql = format!("SELECT {} FROM {stream}", listed(fields));
        Self {
            sql,
            rows: wanted.map(row).collect(),
            clocks: vec![T],
            is_packets: true,
            is_unordered: true,
            ..Self::default()
        }
    }

    pub fn on_time(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.due.is_some())
    }

    pub fn in_order_of(&self, clock: usize) -> Vec<Row> {
        let mut rows = Vec::from_iter(self.on_time().cloned());
        rows.sort_by_key(|row| row.at(clock));
        rows
    }

    pub fn project(self, dice: &mut Dice) -> Self {
        let (items, test) = (Expr::items(dice, &["q"]), Test::random(dice, &["q"]));
        let mut rows = test.keep(&self.rows);
        for row in &mut rows {
            let values = items.iter().map(|item| item.eval(&row.values));
            row.values = row.key(&[T, E]).into_iter().chain(values).collect();
        }
        let list = listed(
            ["t", "e"]
                .into_iter()
                .chain(items.iter().map(|item| &item.sql[..])),
        );
        let sql = if dice.one_in(2) {
            format!("WITH q AS ({}) SELECT {list} FROM q", self.sql)
        } else {
            format!("SELECT {list} FROM ({}) q", self.sql)
        };
        Self {
            sql: sql + &test.sql("WHERE", ""),
            rows,
            ..self
        }
    }

    /// A FROM clause, and a row for each row and window, with the window's edges in place of its times.
    pub fn windows(&self, dice: &mut Dice, Shape { slide, size }: Shape) -> (String, Vec<Row>) {
        let (clock, mut rows) = (dice.pick(&self.clocks), Vec::new());
        for row in self.on_time() {
            let time = row.at(clock);
            let starts = ((time - size) / slide..=time / slide).map(|nth| nth * slide);
            for start in starts.filter(|&start| (start..start + size).contains(&time)) {
                let values = [&[Int(start), Int(start + size)], &row.values[2..]].concat();
                rows.push(Row {
                    values,
                    due: Some(start + size - 1),
                    ..*row
                });
            }
        }
        let (name, spans) = if slide == size {
            ("TUMBLE", vec![size])
        } else {
            ("HOP", vec![slide, size])
        };
        let spans = Vec::from_iter(spans.into_iter().map(span)).join(", ");
        (
            format!("{name}(({}), {}, {spans}) q", self.sql, NAMES[clock]),
            rows,
        )
    }

    pub fn assign(self, dice: &mut Dice, shape: Shape) -> Self {
        let (from, rows) = self.windows(dice, shape);
        let sql = format!(
            "SELECT {} FROM {from}",
            listed(["window_start", "window_end"].iter().chain(&NAMES[2..]))
        );
        Self {
            sql,
            rows,
            clocks: vec![T, E],
            shape: Some(shape),
            is_sessions: false,
            is_unordered: false,
            ..self
        }
    }

    /// Packets merge in input order, and other rows as they fall due. Failing both, one branch follows the other.
    pub fn union(self, other: Self) -> Self {
        let (is_packets, is_unordered) = (
            self.is_packets && other.is_packets,
            self.is_unordered || other.is_unordered,
        );
        let mut rows = [self.rows, other.rows].concat();
        if is_packets {
            rows.sort_by_key(|row| row.number);
        } else if !is_unordered {
            rows.sort_by_key(|row| row.due);
        }
        let shape = self.shape.filter(|_| self.shape == other.shape);
        let clocks = if shape.is_some() || (self.is_unordered && other.is_unordered) {
            self.clocks
        } else {
            Vec::new()
        };
        let sql = [self.sql, other.sql]
            .map(|sql| format!("SELECT {} FROM ({sql}) q", NAMES.join(", ")))
            .join(" UNION ALL ");
        Self {
            sql,
            rows,
            clocks,
            shape,
            is_sessions: false,
            is_packets,
            is_unordered,
        }
    }

    /// These rows, from a step that holds its input for a while: each window, or all of it if there are none.
    pub fn held(self, sql: String, rows: Vec<Row>) -> Self {
        let clocks = if self.shape.is_some() {
            self.clocks
        } else {
            Vec::new()
        };
        Self {
            sql,
            rows,
            clocks,
            shape: self.shape,
            is_unordered: self.shape.is_none(),
            ..Self::default()
        }
    }

    /// The rows of each window in turn, or all of them if there are no windows.
    pub fn each_window(&self) -> Vec<Vec<Row>> {
        match self.shape {
            Some(_) => self
                .in_order_of(E)
                .chunk_by(|a, b| a.due == b.due)
                .map(<[Row]>::to_vec)
                .collect(),
            None => vec![self.rows.clone()],
        }
    }
}
