//! Cuts a parallel stage in two: what each tap can do alone, and what needs the packets of all taps in merged order.
//!
//! An aggregate runs at the taps unless it reads packet numbers, which only the merge can give. For every other
//! branch the taps send the packets that pass its filters, and the merge runs the branch on those from the start.

use std::collections::BTreeSet;

use crate::catalog::{NUMBER, POSITION, Stream};
use crate::input::source::PacketStream;
use crate::query::exec::ParallelStage;
use crate::query::plan::{Expr, Function, LossFunction, Plan};

/// A sent packet's column of its position in the input.
pub const POSITION_COLUMN: usize = 0;
/// Its column with a bit for each stream that needs it. At the tap this holds the packet's number at first.
pub const STREAMS_COLUMN: usize = 1;
/// Its first column of [`Split::sent_fields`].
pub const FIRST_FIELD_COLUMN: usize = 2;

pub struct Split {
    /// If the merge needs any packets, the first forwarded plan gives every packet's position, number and sent fields.
    /// Each of the others is a selection, which gives the number and the stream's bit for the packets of one scan.
    pub at_tap: ParallelStage,
    pub at_merge: ParallelStage,
    /// The schema positions of the columns that `at_merge` scans, ascending and without the packet number.
    pub sent_fields: Vec<usize>,
}

impl Split {
    pub fn of(mut at_merge: ParallelStage) -> Self {
        let mut at_tap = ParallelStage::empty(&at_merge.account);
        for grouped in std::mem::take(&mut at_merge.grouped) {
            if scanned_fields(&grouped.plan).contains(&NUMBER) {
                at_merge.grouped.push(grouped);
            } else {
                at_tap.grouped.push(grouped);
            }
        }

        let mut fields = BTreeSet::new();
        let grouped_plans = at_merge.grouped.iter().map(|grouped| &grouped.plan);
        for plan in at_merge.forwarded.iter().chain(grouped_plans) {
            // The merge is not told the share of each packet, so a branch that needs weights is not sampled.
            let may_sample = !plan.calls(is_weight);
            add_selections(plan, may_sample, &mut at_tap.forwarded);
            fields.extend(scanned_fields(plan));
        }
        fields.remove(&NUMBER);
        let sent_fields: Vec<usize> = fields.into_iter().collect();

        if !at_tap.forwarded.is_empty() {
            let every_packet = Plan::Scan {
                stream: PacketStream::Packets.schema(),
                columns: [&[POSITION, NUMBER], &sent_fields[..]].concat(),
            };
            at_tap.forwarded.insert(0, every_packet);
        }
        Self {
            at_tap,
            at_merge,
            sent_fields,
        }
    }
}

fn is_weight(function: &Function) -> bool {
    matches!(
        function,
        Function::Loss(LossFunction::Weight | LossFunction::WeightBesideKeys(_))
    )
}

/// The schema positions of the columns that the plan's scans read.
fn scanned_fields(plan: &Plan) -> Vec<usize> {
    let mut fields = Vec::new();
    for node in plan.walk() {
        if let Plan::Scan { columns, .. } = node {
            fields.extend(columns);
        }
    }
    fields
}

/// Adds a selection for each scan in `plan`. It runs from the scan to the last filter or sample of its scan chain.
fn add_selections(plan: &Plan, may_sample: bool, selections: &mut Vec<Plan>) {
    let nodes = plan.walk();
    let samples = nodes.iter().any(|node| matches!(node, Plan::Sample { .. }));
    if plan.is_scan_chain()
        && !matches!(plan, Plan::Project { .. })
        && (may_sample || !samples)
        && let Some(Plan::Scan { stream, .. }) = nodes.last()
    {
        let number = Expr::Column(plan.width());
        let bit = Expr::word(stream_bit(stream));
        let numbered = plan.clone().with_scanned_field(NUMBER);
        selections.push(numbered.project(vec![number, bit]));
        return;
    }
    for input in plan.inputs() {
        add_selections(input, may_sample, selections);
    }
}

/// The bit that marks a sent packet as one that `stream` needs.
pub fn stream_bit(stream: &Stream) -> i64 {
    PacketStream::of(stream).map_or(0, |stream| 1 << stream as u8)
}
