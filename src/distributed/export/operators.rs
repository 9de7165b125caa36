//! A plan, operator by operator.

use super::form::Form;
use super::packets::{STREAM, column};
use super::refuse;
use super::relation::{Clock, ROW_TIME, Relation, Term, Translator};
use super::windows::{MAX_ROWS, MS_NS, is_row_number};
use crate::catalog::{NUMBER, ON_TIME, Stream, TS};
use crate::column::Direction;
use crate::error::Result;
use crate::input::source::PacketStream;
use crate::query::plan::{Expr, Function, Grouping, Kind, Plan, Shape, SortKey};

const COARSE: &str =
    "Flink orders and measures time only to the millisecond, so it would give other rows";

impl Translator {
    pub fn relation(&mut self, plan: &Plan) -> Result<Relation> {
        let mut inputs = Vec::new();
        for input in plan.inputs() {
            inputs.push(self.relation(input)?);
        }
        self.operator(plan, inputs)
    }

    fn operator(&mut self, plan: &Plan, mut inputs: Vec<Relation>) -> Result<Relation> {
        let mut input = || inputs.remove(0);
        match plan {
            Plan::Scan { stream, columns } => Ok(self.scan(stream, columns)),
            Plan::Filter {
                predicate, keep, ..
            } => {
                let mut relation = self.named(input());
                relation
                    .conditions
                    .push(self.condition(predicate, &relation.columns)?);
                Ok(Relation {
                    columns: keep
                        .iter()
                        .map(|&at| relation.columns[at].clone())
                        .collect(),
                    ..relation
                })
            }
            Plan::Project { exprs, .. } => self.project(input(), exprs.clone()),
            Plan::Windows { time, shape, .. } => {
                let mut relation = self.windows(input(), *time, *shape)?;
                relation.order.extend(
                    relation
                        .columns
                        .last()
                        .map(|start| (start.clone(), Direction::default())),
                );
                Ok(self.view(relation, ""))
            }
            Plan::Interleave { .. } => Ok(by_mark(self.union(inputs)?, Some(0), Vec::new())),
            Plan::Number { .. } => refuse(
                "first() or last() over rows that are not packets",
                "Flink can't number them",
            ),
            Plan::Aggregate {
                grouping,
                keys,
                calls,
                ..
            } => match *grouping {
                Grouping::Whole => self.aggregate(input(), None, keys, calls),
                Grouping::Windows { time, shape, .. } => {
                    self.aggregate(input(), Some((time, shape)), keys, calls)
                }
                Grouping::Sessions { .. } => refuse("SESSION", COARSE),
            },
            Plan::Sort {
                mark,
                keys,
                skip,
                limit,
                ..
            } => {
                let relation = self.union(inputs)?;
                let keys = self.sort_keys(keys, &relation.columns)?;
                self.limit(by_mark(relation, *mark, keys), *mark, *skip, *limit)
            }
            Plan::Limit { skip, limit, .. } => self.limit(input(), None, *skip, *limit),
            Plan::WindowJoin {
                keys,
                kind,
                residual,
                ..
            } => self.join([input(), input()], keys, *kind, residual.as_ref(), None),
            Plan::IntervalJoin {
                keys,
                kind,
                residual,
                range_ns,
                ..
            } => self.join(
                [input(), input()],
                keys,
                *kind,
                residual.as_ref(),
                Some(*range_ns),
            ),
            Plan::Over {
                mark,
                partition,
                order,
                call,
                peers,
                ..
            } if is_row_number(call, *peers) => {
                let relation = by_mark(input(), Some(*mark), Vec::new());
                let (partition, order) = (
                    self.exprs(partition, &relation.columns)?,
                    self.sort_keys(order, &relation.columns)?,
                );
                self.number(relation, Some(*mark), partition, order, 0..MAX_ROWS)
            }
            Plan::Over {
                mark,
                partition,
                order,
                call,
                peers,
                ..
            } => {
                let relation = self.over(
                    by_mark(input(), Some(*mark), Vec::new()),
                    *mark,
                    partition,
                    call,
                )?;
                match order.is_empty() && *peers {
                    true => Ok(relation),
                    false => refuse(
                        "an aggregate OVER (… ORDER BY …)",
                        "Flink's can be ordered only by its clock",
                    ),
                }
            }
            Plan::Running { call, .. } if matches!(call.kind, Kind::Lag(_)) => {
                refuse("lag()", COARSE)
            }
            Plan::Running { .. } => refuse("OVER (… ORDER BY ts)", COARSE),
        }
    }

    fn scan(&mut self, stream: &Stream, fields: &[usize]) -> Relation {
        self.fields.extend(fields);
        let mut term = |field: usize| Term {
            clock: matches!(field, TS | ON_TIME).then_some(Clock::Ahead { ns: 0 }),
            ..self.term(
                format!("`{}`", column(stream, field)),
                Form::of(stream.fields()[field].kind),
            )
        };
        Relation {
            from: "packets".into(),
            conditions: Vec::from_iter(
                (PacketStream::of(stream) != Some(PacketStream::Packets))
                    .then(|| format!("`{STREAM}` = '{}'", stream.name())),
            ),
            order: vec![(term(NUMBER), Direction::default())],
            columns: fields.iter().copied().map(term).collect(),
            time: Some(ROW_TIME.into()),
            is_windowed: false,
        }
    }

    /// Rows that are given their tumbling window here also take its time, so that later steps can gather them.
    fn project(&mut self, input: Relation, mut exprs: Vec<Expr>) -> Result<Relation> {
        let is_pick = exprs.iter().all(|expr| matches!(expr, Expr::Column(_)));
        let mut relation = if is_pick { input } else { self.named(input) };
        if let Some(start @ Expr::Apply(Function::Align(size_ns), time)) =
            &exprs.iter().find_map(Expr::window_start).cloned()
            && let [Expr::Column(time)] = time[..]
            && size_ns % MS_NS == 0
            && relation.lead_ms(&relation.columns[time]).is_some()
        {
            let assigned = self.windows(
                relation,
                time,
                Shape {
                    slide_ns: *size_ns,
                    size_ns: *size_ns,
                },
            )?;
            relation = self.view(assigned, "");
            exprs
                .iter_mut()
                .for_each(|expr| replace(expr, start, relation.columns.len() - 1));
        }
        Ok(Relation {
            columns: self.exprs(&exprs, &relation.columns)?,
            ..relation
        })
    }

    fn sort_keys(&mut self, keys: &[SortKey], columns: &[Term]) -> Result<Vec<(Term, Direction)>> {
        keys.iter()
            .map(|key| Ok((self.expr(&key.expr, columns)?, key.direction)))
            .collect()
    }

    fn limit(
        &mut self,
        relation: Relation,
        mark: Option<usize>,
        skip: u64,
        limit: Option<u64>,
    ) -> Result<Relation> {
        let places = skip..limit.map_or(MAX_ROWS, |limit| skip.saturating_add(limit).min(MAX_ROWS));
        if (skip, limit) == (0, None) {
            return Ok(relation);
        } else if places.is_empty() {
            return refuse(
                "a LIMIT or OFFSET that leaves no row",
                "Flink has no such window",
            );
        }
        let mut relation = self.number(relation, mark, Vec::new(), Vec::new(), places)?;
        relation.columns.pop();
        Ok(relation)
    }
}

/// The rows sorted by a mark, then by `keys`, then as they were.
fn by_mark(mut relation: Relation, mark: Option<usize>, keys: Vec<(Term, Direction)>) -> Relation {
    let mark = mark.map(|mark| (relation.columns[mark].clone(), Direction::default()));
    relation.order.splice(..0, mark.into_iter().chain(keys));
    relation
}

fn replace(expr: &mut Expr, part: &Expr, column: usize) {
    match expr {
        _ if expr == part => *expr = Expr::Column(column),
        Expr::Apply(_, arguments) => arguments
            .iter_mut()
            .for_each(|argument| replace(argument, part, column)),
        _ => {}
    }
}
