//! Runs queries over `pages`. Rows come one at a time and in order, so the caller's thread does all the work.
//!
//! A query fails alone: after an overflow, a bad cast or a refusal of memory, its error is logged, its state is dropped
//! and its output is finished, while the others go on. An output that can't be written ends the whole run.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;

use super::crawl::Page;
use crate::catalog::{Emit, RowOrder, Source, Stream};
use crate::column::time::END;
use crate::column::{Cell, Column, Table, float_to_word};
use crate::error::{Error, Result};
use crate::forage::pages::PageColumn;
use crate::memory::{Account, Pool};
use crate::output::sink::{Sink, Sinks};
use crate::query::exec::{JobConditions, OrderedStage, ParallelOutput, ParallelStage};
use crate::query::plan::Query;

/// All queries of one search.
pub struct PageQueries {
    /// The queries that have neither failed nor finished.
    running: Vec<PageQuery>,
    /// How many pages have come so far.
    page_count: i64,
    /// Whether any query has failed.
    has_failed_query: bool,
    /// Whether the reader of an output has closed it.
    is_pipe_closed: bool,
}

impl PageQueries {
    /// Opens each query's output. All their state is charged to `pool`.
    pub fn new(queries: &[Query], mut sinks: Sinks, pool: &Arc<Pool>) -> Result<Self> {
        let mut running = Vec::new();
        for query in queries {
            running.push(PageQuery::new(query, sinks(query)?, pool));
        }
        Ok(Self {
            running,
            page_count: 0,
            has_failed_query: false,
            is_pipe_closed: false,
        })
    }

    /// Whether a query has failed. Its error has then been logged.
    pub fn has_failed_query(&self) -> bool {
        self.has_failed_query
    }

    pub fn is_pipe_closed(&self) -> bool {
        self.is_pipe_closed
    }

    /// Whether another page could change any output.
    pub fn wants_more(&self) -> bool {
        !self.is_pipe_closed && self.running.iter().any(PageQuery::wants_more)
    }

    /// Moves the watermark on to `time`, at which a page may have come. No earlier time may follow.
    ///
    /// An error is a failure of the whole run, after which the caller should call [`Self::abandon`].
    pub fn advance(&mut self, time: i64, page: Option<&Page>) -> Result<()> {
        self.page_count += i64::from(page.is_some());
        let number = self.page_count;
        let row = page.map(|page| PageRow { page, time, number });
        let mut index = 0;
        while let Some(query) = self.running.get_mut(index) {
            let has_ended = match query.advance(row.as_ref(), time) {
                Ok(()) => time == END,
                Err(Fault::Query(error)) => {
                    tracing::error!("query {}: {error}", query.name);
                    self.has_failed_query = true;
                    true
                }
                Err(Fault::Output(error)) => {
                    if let Some(error) = query.sink.fault(&error) {
                        return Err(error);
                    }
                    self.is_pipe_closed = true;
                    time == END
                }
            };
            if has_ended {
                self.close(index)?;
            } else {
                index += 1;
            }
        }
        Ok(())
    }

    /// Gives the rows that waited for the end of the input, and completes the outputs.
    pub fn finish(&mut self) -> Result<()> {
        self.advance(END, None)
    }

    /// Completes the outputs after a failure of the run, so that the rows so far can be read.
    pub fn abandon(&mut self) {
        for query in self.running.drain(..) {
            // The failure that led here is the one to report.
            query.into_sink().finish().ok();
        }
    }

    /// Drops the state of the query at `index`, and completes its output.
    fn close(&mut self, index: usize) -> Result<()> {
        let mut sink = self.running.remove(index).into_sink();
        if let Err(error) = sink.finish() {
            if let Some(error) = sink.fault(&error) {
                return Err(error);
            }
            self.is_pipe_closed = true;
        }
        Ok(())
    }
}

/// One query, with its state and its output.
struct PageQuery {
    name: String,
    /// The operators, or the pool's error once it has evicted the query. The pool does that in the middle of another
    /// query's turn, so it needs its own way to them.
    stages: Arc<Mutex<Result<Stages>>>,
    sink: Box<dyn Sink>,
}

/// A query's operators, which hold all its state.
struct Stages {
    parallel: ParallelStage,
    ordered: OrderedStage,
}

/// Why a query's turn did not succeed.
enum Fault {
    /// The query can't go on, but the others can.
    Query(Error),
    /// A write failed, or the pipe was closed.
    Output(io::Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Query(error)
    }
}

impl From<io::Error> for Fault {
    /// A sink that is refused memory wraps the pool's error, and that is the query's failure.
    fn from(error: io::Error) -> Self {
        match error.downcast::<Error>() {
            Ok(refusal) => Self::Query(refusal),
            Err(error) => Self::Output(error),
        }
    }
}

impl PageQuery {
    fn new(query: &Query, mut sink: Box<dyn Sink>, pool: &Arc<Pool>) -> Self {
        let account = Account::for_query(pool);
        sink.charge_to(&account);
        let (parallel, ordered) = OrderedStage::build(&query.plan, None, &account);
        let stages = Arc::new(Mutex::new(Ok(Stages { parallel, ordered })));
        // The operators hold the account, so a strong reference from the account to them would be a cycle.
        let evictable = Arc::downgrade(&stages);
        account.on_eviction(move |error| {
            // If the query is in its own turn, its next request for memory fails instead.
            if let Some(stages) = evictable.upgrade()
                && let Some(mut stages) = stages.try_lock()
            {
                *stages = Err(error);
            }
        });
        Self {
            name: query.name.clone(),
            stages,
            sink,
        }
    }

    /// False once the query has met its LIMIT, or has been evicted.
    fn wants_more(&self) -> bool {
        let stages = self.stages.lock();
        stages
            .as_ref()
            .is_ok_and(|stages| !stages.ordered.is_satisfied())
    }

    /// Takes a row, if there is one, and writes whatever results `watermark` completes.
    fn advance(&mut self, row: Option<&PageRow<'_>>, watermark: i64) -> Result<(), Fault> {
        let mut stages = self.stages.lock();
        let stages = stages.as_mut().map_err(|eviction| eviction.clone())?;
        let batch = match row {
            Some(row) => stages.parallel.run(row)?,
            None => ParallelOutput::default(),
        };
        let mut has_rows = false;
        let mut written = Ok(());
        stages
            .ordered
            .advance(batch, watermark, JobConditions::default(), &mut |rows| {
                if rows.rows > 0 && written.is_ok() {
                    has_rows = true;
                    written = self.sink.write(&rows);
                }
                Ok(())
            })?;
        written?;
        if has_rows && watermark != END {
            self.sink.flush()?;
        }
        Ok(())
    }

    /// Drops the query's state.
    fn into_sink(self) -> Box<dyn Sink> {
        self.sink
    }
}

/// A batch of one page.
struct PageRow<'a> {
    page: &'a Page,
    /// When the page came, in nanoseconds since the epoch.
    time: i64,
    /// The row's number in the stream, from 1.
    number: i64,
}

impl PageRow<'_> {
    fn cell(&self, column: PageColumn) -> Cell<'_> {
        let page = self.page;
        match column {
            PageColumn::Number => Cell::Word(self.number),
            // Pages come in order of time, so none is late.
            PageColumn::Ts | PageColumn::OnTime | PageColumn::Position => Cell::Word(self.time),
            PageColumn::Url => Cell::Bytes(page.url.as_bytes()),
            PageColumn::Status => page.status.map(i64::from).into(),
            PageColumn::Title => text_or_null(page.title.as_deref()),
            PageColumn::Quality => Cell::Word(float_to_word(page.quality)),
            PageColumn::Depth => Cell::Word(page.depth.into()),
            PageColumn::Bytes => Cell::Word(page.bytes as i64),
            PageColumn::Error => text_or_null(page.error.as_deref()),
        }
    }
}

fn text_or_null(text: Option<&str>) -> Cell<'_> {
    text.map_or(Cell::Null, |text| Cell::Bytes(text.as_bytes()))
}

impl Source for PageRow<'_> {
    fn scan(&self, _: &Stream, columns: &[usize], _: RowOrder, emit: Emit<'_>) -> Result<()> {
        let columns = columns
            .iter()
            .map(|&position| Column::repeat(self.cell(PageColumn::ALL[position]), 1));
        emit(Table::new(1, columns.collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Reservation;
    use crate::query::sql::{Script, compile_all};

    const POOL_BYTES: u64 = 1 << 20;
    const PAGES: usize = 1_000;

    /// What one query's sink was given.
    #[derive(Default)]
    struct Received {
        rows: usize,
        finishes: usize,
    }

    /// A sink that counts, and charges `row_bytes` for each row as if it held it back.
    struct CountingSink {
        received: Arc<Mutex<Received>>,
        row_bytes: usize,
        memory: Option<Reservation>,
    }

    impl Sink for CountingSink {
        fn charge_to(&mut self, memory: &Account) {
            self.memory = Some(memory.reservation());
        }

        fn write(&mut self, rows: &Table) -> io::Result<()> {
            let memory = self.memory.as_mut().expect("the sink has an account");
            memory
                .try_grow(rows.rows * self.row_bytes)
                .map_err(io::Error::other)?;
            self.received.lock().rows += rows.rows;
            Ok(())
        }

        fn finish(&mut self) -> io::Result<()> {
            self.received.lock().finishes += 1;
            Ok(())
        }
    }

    /// Runs `large_sql`, which must outgrow the pool, beside a query that gives each page. Returns what the first gave.
    fn run_beside_a_small_query(large_sql: &str, sink_row_bytes: usize) -> usize {
        let scripts =
            [("large", large_sql), ("small", "SELECT url FROM pages")].map(|(name, sql)| Script {
                name: name.into(),
                origin: name.into(),
                text: sql.into(),
            });
        let queries = compile_all(&scripts, &crate::streams::over_pages()).unwrap();
        let large = Arc::new(Mutex::new(Received::default()));
        let small = Arc::new(Mutex::new(Received::default()));
        let mut sinks = vec![
            CountingSink {
                received: large.clone(),
                row_bytes: sink_row_bytes,
                memory: None,
            },
            CountingSink {
                received: small.clone(),
                row_bytes: 0,
                memory: None,
            },
        ];
        let sinks: Sinks = Box::new(move |_| Ok(Box::new(sinks.remove(0))));
        let pool = Pool::new(POOL_BYTES);
        let mut queries = PageQueries::new(&queries, sinks, &pool).unwrap();

        for number in 0..PAGES {
            let page = Page {
                number,
                url: format!("{number:>10000}"),
                status: None,
                title: None,
                quality: 0.0,
                depth: 0,
                bytes: 0,
                error: None,
            };
            queries.advance(number as i64, Some(&page)).unwrap();
        }
        assert!(queries.has_failed_query() && queries.wants_more());
        assert_eq!(large.lock().finishes, 1);
        assert!(pool.used_bytes() < POOL_BYTES as usize / 4);

        queries.finish().unwrap();
        assert_eq!(small.lock().rows, PAGES);
        assert_eq!(small.lock().finishes, 1);
        let large = large.lock();
        assert_eq!(large.finishes, 1);
        large.rows
    }

    #[test]
    fn a_query_whose_sink_is_refused_memory_fails_alone() {
        let rows = run_beside_a_small_query("SELECT url FROM pages", 100_000);
        assert!((1..=10).contains(&rows), "{rows}");
    }

    #[test]
    fn a_query_with_too_much_state_fails_alone() {
        let rows = run_beside_a_small_query("SELECT url FROM pages ORDER BY url", 0);
        assert_eq!(rows, 0);
    }
}
