//! Cuts a fold in two: what each tap can do alone, and what needs the packets of all taps in their merged order.
//!
//! An aggregate runs at the taps unless it reads packet numbers, which only the merge can give. For every other
//! branch the taps send the packets that pass its filters, and the merge runs the branch on those from the start.

use std::sync::Arc;

use crate::catalog::{self, NUMBER, Stream};
use crate::input::source::PacketStream;
use crate::query::exec::{Panes, ParallelStage};
use crate::query::plan::{Expr, Plan};

pub struct Split {
    /// Its first passed plan gives every packet's position, number and `fields`. The others each give the numbers of
    /// the packets that one scan needs, and that scan's stream.
    pub near: ParallelStage,
    pub far: ParallelStage,
    /// The columns that `far` scans, but for the packet number.
    pub fields: Vec<usize>,
}

/// Where a sent packet's columns lie. The number gives way to a bit for each stream that needs the packet.
pub const POSITION: usize = 0;
pub const STREAMS: usize = 1;
pub const FIELDS: usize = 2;

impl Split {
    pub fn of(fold: ParallelStage) -> Self {
        let is_numbered = |(plan, _): &(Plan, Arc<Panes>)| scanned(plan).contains(&NUMBER);
        let (numbered, grouped) = fold.grouped.into_iter().partition(is_numbered);
        let far = ParallelStage {
            grouped: numbered,
            passed: fold.passed,
        };
        let (mut passed, mut fields) = (Vec::new(), Vec::new());
        for plan in far
            .passed
            .iter()
            .chain(far.grouped.iter().map(|(plan, _)| plan))
        {
            sieves(plan, &mut passed);
            fields.extend(scanned(plan));
        }
        let fields = Vec::from_iter(
            (0..PacketStream::Packets.schema().fields().len())
                .filter(|field| *field != NUMBER && fields.contains(field)),
        );
        if !passed.is_empty() {
            let fields = [&[catalog::POSITION, NUMBER], &fields[..]].concat();
            passed.insert(
                0,
                Plan::Scan {
                    stream: PacketStream::Packets.schema(),
                    columns: fields,
                },
            );
        }
        Self {
            near: ParallelStage { grouped, passed },
            far,
            fields,
        }
    }
}

fn scanned(plan: &Plan) -> Vec<usize> {
    let fields = |plan: &Plan| {
        if let Plan::Scan {
            columns: fields, ..
        } = plan
        {
            fields.clone()
        } else {
            Vec::new()
        }
    };
    plan.walk().into_iter().flat_map(fields).collect()
}

/// Adds a plan for each scan, which goes as far as the last filter that only projections part from that scan.
fn sieves(plan: &Plan, all: &mut Vec<Plan>) {
    match with_number(plan).filter(|_| !matches!(plan, Plan::Project { .. })) {
        Some((sieve, stream)) => all.push(sieve.project(vec![
            Expr::Column(plan.width()),
            Expr::word(stream_bit(&stream)),
        ])),
        None => plan.inputs().iter().for_each(|input| sieves(input, all)),
    }
}

/// The same rows with the packet's number as one more column.
fn with_number(plan: &Plan) -> Option<(Plan, Arc<Stream>)> {
    match plan {
        Plan::Scan { stream, columns } => Some((
            Plan::Scan {
                stream: stream.clone(),
                columns: [columns, &[NUMBER][..]].concat(),
            },
            stream.clone(),
        )),
        Plan::Filter {
            input,
            predicate,
            keep,
        } => {
            let ((below, stream), keep) =
                (with_number(input)?, [keep, &[input.width()][..]].concat());
            Some((
                Plan::Filter {
                    input: below.into(),
                    predicate: predicate.clone(),
                    keep,
                },
                stream,
            ))
        }
        Plan::Project { input, exprs } => {
            let (below, stream) = with_number(input)?;
            Some((
                below.project([exprs, &[Expr::Column(input.width())][..]].concat()),
                stream,
            ))
        }
        _ => None,
    }
}

/// The bit that marks a sent packet as one that `stream` needs.
pub fn stream_bit(stream: &Stream) -> i64 {
    PacketStream::of(stream).map_or(0, |stream| 1 << stream as u8)
}
