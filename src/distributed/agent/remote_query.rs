//! The lead's record of one query: where its fragment is, how to start it again, and which rows are written.

use super::connections::malformed;
use super::directory::Node;
use super::host_choice::Rates;
use super::message::{Checkpoint, Order};
use crate::column::Table;
use crate::column::time::START;
use crate::control::qos::QueryReport;
use crate::engine::{Halt, write_fault};
use crate::output::sink::Sink;
use crate::query::plan::Query;

pub struct RemoteQuery {
    pub query: Query,
    sink: Box<dyn Sink>,
    pub host: Option<Node>,
    pub epoch: u32,
    pub checkpoint: Option<Checkpoint>,
    /// It has moved, and the new host has sent no checkpoint yet. Another move would only start the same work again.
    pub is_unsettled: bool,
    /// Every row that this watermark lets go is written.
    pub given_to: i64,
    /// Of the rows after those, how many are written, and how many the present host has sent.
    written: usize,
    seen: usize,
    rows: u64,
    pub missed_windows: u64,
    pub is_done: bool,
    /// Recent bytes, in which older ones count for less.
    pub rates: Rates,
}

impl RemoteQuery {
    pub fn new(query: Query, sink: Box<dyn Sink>, taps: usize) -> Self {
        // Until there are measurements, the taps are taken as equal, and the ratio as the paper's 0.5.
        let rates = Rates {
            inputs: vec![2.0; taps],
            output: taps as f64,
        };
        let (host, epoch, checkpoint, written, seen, rows, missed_windows, is_done) =
            Default::default();
        Self {
            query,
            sink,
            host,
            epoch,
            checkpoint,
            is_unsettled: false,
            given_to: START,
            written,
            seen,
            rows,
            missed_windows,
            is_done,
            rates,
        }
    }

    /// The order that starts the fragment at a new host. From now on the old host's word counts for nothing.
    pub fn move_to(&mut self, host: Node, query: usize) -> Order {
        (self.host, self.is_unsettled, self.epoch, self.seen) =
            (Some(host), self.epoch > 0, self.epoch + 1, 0);
        Order::Host {
            query,
            epoch: self.epoch,
            checkpoint: self.checkpoint.clone(),
            given_to: self.given_to,
        }
    }

    /// Writes those of the rows that no earlier host has sent.
    pub fn write(&mut self, rows: &Table) -> Result<(), Halt> {
        if rows.columns.len() != self.query.outputs.len() {
            return Err(malformed().into());
        }
        let fresh = rows.slice(self.written.saturating_sub(self.seen).min(rows.rows)..rows.rows);
        self.seen += rows.rows;
        self.written += fresh.rows;
        self.rows += fresh.rows as u64;
        let written = if fresh.rows == 0 {
            Ok(())
        } else {
            self.sink.write(&fresh)
        };
        written.map_err(|error| write_fault(&error, self.sink.as_ref()))
    }

    pub fn reach(&mut self, watermark: i64) -> Result<(), Halt> {
        (self.given_to, self.written, self.seen) = (watermark, self.written - self.seen, 0);
        self.sink
            .flush()
            .map_err(|error| write_fault(&error, self.sink.as_ref()))
    }

    /// What the lead knows of the query. The taps know the rest.
    pub fn report(&self) -> QueryReport {
        let (name, priority) = (self.query.name.clone(), self.query.priority);
        QueryReport {
            name,
            priority,
            rows: self.rows,
            missed_windows: self.missed_windows,
            ..QueryReport::default()
        }
    }

    /// Completes the output, once.
    pub fn finish(&mut self) -> Result<(), Halt> {
        let finished = if std::mem::replace(&mut self.is_done, true) {
            Ok(())
        } else {
            self.sink.finish()
        };
        finished.map_err(|error| write_fault(&error, self.sink.as_ref()))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parking_lot::Mutex;

    use super::*;
    use crate::query::sql::{Script, compile_all};

    #[test]
    fn a_move_in_the_middle_of_a_window_doubles_no_row() {
        let script = Script {
            name: "q".into(),
            origin: "q".into(),
            text: "SELECT len FROM packets".into(),
        };
        let written = Arc::new(Mutex::new(Vec::<i64>::new()));
        let all = written.clone();
        let sink = Box::new(move |rows: &Table| all.lock().extend(rows.columns[0].words()));
        let mut station = RemoteQuery::new(
            compile_all(&[script], &crate::streams::over_packets())
                .unwrap()
                .remove(0),
            sink,
            1,
        );
        let send = |station: &mut RemoteQuery, rows: &[i64]| {
            assert!(
                station
                    .write(&Table::new(rows.len(), vec![rows.to_vec().into()]))
                    .is_ok()
            )
        };
        send(&mut station, &[1, 2, 3]);
        station.move_to(7, 0);
        send(&mut station, &[1]);
        assert!(station.reach(10).is_ok());
        assert!(matches!(
            station.move_to(8, 0),
            Order::Host {
                given_to: 10,
                epoch: 2,
                ..
            }
        ));
        send(&mut station, &[2, 3, 4]);
        assert_eq!(*written.lock(), [1, 2, 3, 4]);
    }
}
