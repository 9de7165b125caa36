//! A call OVER the rows of one window. The rows keep their order.

use super::hold::Hold;
use super::operator::{Moment, Operator};
use crate::column::{Column, Direction, Table, sort};
use crate::error::Result;
use crate::query::exec::Emit;
use crate::query::exec::aggregate::{Arguments, new_state};
use crate::query::exec::codec::{StateReader, StateWriter};
use crate::query::exec::expr::Rows;
use crate::query::plan::{Call, Expr, Kind, SortKey};

pub struct Over {
    hold: Hold,
    /// The mark, then the rest of the partition.
    partition: Vec<Expr>,
    order: Vec<SortKey>,
    call: Call,
    peers: bool,
}

impl Over {
    pub fn new(
        mark: usize,
        mut partition: Vec<Expr>,
        order: Vec<SortKey>,
        call: Call,
        peers: bool,
    ) -> Self {
        partition.insert(0, Expr::Column(mark));
        Self {
            hold: Hold::new(Some(mark)),
            partition,
            order,
            call,
            peers,
        }
    }
}

/// The call's arguments, and numbers that are equal for the rows that see each other. `ties` is equal for rows that
/// tie in the order.
pub fn peer_arguments(
    call: &Call,
    rows: Rows<'_>,
    ties: &Column,
    peers: bool,
) -> Result<(Arguments, Column)> {
    let mut arguments = Arguments::of(call, rows)?;
    if let Kind::Rank { .. } = call.kind {
        arguments.values.columns.push(ties.clone());
    }
    Ok((
        arguments,
        if peers {
            ties.clone()
        } else {
            Vec::from_iter(0..rows.len() as i64).into()
        },
    ))
}

impl Operator for Over {
    fn push(&mut self, _: usize, table: Table, _: Moment<'_>, _: Emit<'_>) -> Result<()> {
        self.hold.push(&table);
        Ok(())
    }

    fn advance(&mut self, moment: Moment<'_>, emit: Emit<'_>) -> Result<()> {
        let mut table = self.hold.release(moment.watermark);
        if table.rows == 0 {
            return Ok(());
        }
        let rows = moment.rows(&table);
        let partition = rows.eval_all(&self.partition)?;
        let partitions = sort(
            table.rows,
            partition
                .columns
                .iter()
                .map(|column| (column, Direction::default())),
        );
        let partition = Column::from(
            partitions
                .rank_of_rows()
                .into_iter()
                .map(i64::from)
                .collect::<Vec<_>>(),
        );
        let order = rows.eval_all(self.order.iter().map(|key| &key.expr))?;
        let order = order
            .columns
            .iter()
            .zip(self.order.iter().map(|key| key.direction));
        let sorted = sort(
            table.rows,
            [(&partition, Direction::default())]
                .into_iter()
                .chain(order),
        );

        let ties = Column::from(
            sorted
                .ranks
                .iter()
                .copied()
                .map(i64::from)
                .collect::<Vec<_>>(),
        );
        let (arguments, peers) = peer_arguments(
            &self.call,
            moment.rows(&table.take(&sorted.order)),
            &ties,
            self.peers,
        )?;
        let mut state = new_state(&self.call);
        state.grow(partitions.distinct());
        let results = arguments.running(state.as_mut(), &partitions.ranks, peers.words())?;

        let mut places = vec![0; table.rows];
        sorted
            .order
            .iter()
            .zip(0..)
            .for_each(|(&row, place)| places[row as usize] = place);
        table.columns.push(results.take(&places));
        emit(table)
    }

    fn heap_bytes(&self) -> usize {
        self.hold.heap_bytes()
    }

    fn save(&self, tape: &mut StateWriter) {
        tape.put(&self.hold.table);
    }

    fn load(&mut self, tape: &mut StateReader<'_>) -> Result<()> {
        tape.fill(&mut self.hold.table)
    }
}
