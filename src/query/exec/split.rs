//! Cuts a fold in two: what each tap can do alone, and what needs the packets of all taps in their merged order.
//!
//! An aggregate runs at the taps unless it reads packet numbers, which only the merge can give. For every other
//! branch the taps send the packets that pass its filters, and the merge runs the branch on those from the start.

use std::sync::Arc;

use super::ParallelStage;
use super::aggregate::Panes;
use crate::query::plan::{Expr, Field, Plan, Stream};

pub struct Split {
    /// Its first passed plan gives every packet's position, number and `fields`. The others each give the numbers of
    /// the packets that one scan needs, and that scan's stream.
    pub near: ParallelStage,
    pub far: ParallelStage,
    /// The columns that `far` scans, but for the packet number.
    pub fields: Vec<Field>,
}

/// Where a sent packet's columns lie. The number gives way to a bit for each stream that needs the packet.
pub const POSITION: usize = 0;
pub const STREAMS: usize = 1;
pub const FIELDS: usize = 2;

impl Split {
    pub fn of(fold: ParallelStage) -> Self {
        let is_numbered = |(plan, _): &(Plan, Arc<Panes>)| scanned(plan).contains(&Field::Number);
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
            Field::ALL
                .iter()
                .copied()
                .filter(|field| *field != Field::Number && fields.contains(field)),
        );
        if !passed.is_empty() {
            let fields = [&[Field::Position, Field::Number], &fields[..]].concat();
            passed.insert(
                0,
                Plan::Scan {
                    stream: Stream::Packets,
                    fields,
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

fn scanned(plan: &Plan) -> Vec<Field> {
    let fields = |plan: &Plan| {
        if let Plan::Scan { fields, .. } = plan {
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
            Expr::word(1 << stream as u8),
        ])),
        None => plan.inputs().iter().for_each(|input| sieves(input, all)),
    }
}

/// The same rows with the packet's number as one more column.
fn with_number(plan: &Plan) -> Option<(Plan, Stream)> {
    match plan {
        Plan::Scan { stream, fields } => Some((
            Plan::Scan {
                stream: *stream,
                fields: [fields, &[Field::Number][..]].concat(),
            },
            *stream,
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
