//! Queries over `pages`. Rows come one at a time and in order, so the caller's thread does all the work.

use std::io;

use super::Page;
use crate::catalog::{RowOrder, Source, Stream};
use crate::column::time::END;
use crate::column::{Cell, Column, Table, word_of};
use crate::error::Result;
use crate::forage::pages::PageColumn;
use crate::memory::{Account, Pool};
use crate::output::sink::{Sink, Sinks};
use crate::query::exec::{OrderedStage, ParallelOutput, ParallelStage};
use crate::query::plan::Query;

const MAX_STATE_BYTES: u64 = 1 << 30;

struct Answer {
    name: String,
    fold: ParallelStage,
    tail: OrderedStage,
    sink: Box<dyn Sink>,
}

pub struct Answers {
    all: Vec<Answer>,
    rows: i64,
    /// Whoever read the output has gone.
    pub is_pipe_closed: bool,
}

impl Answers {
    pub fn new(queries: &[Query], mut sinks: Sinks) -> Result<Self> {
        let memory = Pool::new(MAX_STATE_BYTES);
        let answer = |query: &Query| {
            let (fold, tail) = OrderedStage::build(&query.plan, None, &Account::for_query(&memory));
            Ok(Answer {
                name: query.name.clone(),
                fold,
                tail,
                sink: sinks(query)?,
            })
        };
        Ok(Self {
            all: queries.iter().map(answer).collect::<Result<_>>()?,
            rows: 0,
            is_pipe_closed: false,
        })
    }

    /// Whether another page could change what is seen.
    pub fn wants_more(&self) -> bool {
        !self.is_pipe_closed && !self.all.iter().all(|answer| answer.tail.is_satisfied())
    }

    /// Moves on to `time`, at which a page may have come. No earlier one may follow.
    pub fn advance(&mut self, time: i64, page: Option<&Page>) -> Result<()> {
        self.rows += i64::from(page.is_some());
        for answer in &mut self.all {
            let folded = page
                .map(|page| {
                    answer.fold.run(&PageRow {
                        page,
                        time,
                        number: self.rows,
                    })
                })
                .transpose();
            let written =
                folded.and_then(|folded| answer.advance(folded.unwrap_or_default(), time));
            if let Err(error) =
                written.map_err(|error| error.within(format_args!("query {}", answer.name)))?
            {
                answer.sink.fault(&error).map_or(Ok(()), Err)?;
                self.is_pipe_closed = true;
            }
        }
        Ok(())
    }

    /// Gives the rows that waited for the end.
    pub fn finish(&mut self) -> Result<()> {
        self.advance(END, None)
    }

    /// Completes the outputs after a failure, so that the rows so far can be read.
    pub fn abandon(&mut self) {
        self.all
            .iter_mut()
            .for_each(|answer| _ = answer.sink.finish());
    }
}

impl Answer {
    /// The outer error is the query's, and the inner the sink's.
    fn advance(&mut self, folded: ParallelOutput, watermark: i64) -> Result<io::Result<()>> {
        let mut written = None;
        self.tail.advance(folded, watermark, None, &mut |rows| {
            if rows.rows > 0 && !matches!(written, Some(Err(_))) {
                written = Some(self.sink.write(&rows));
            }
            Ok(())
        })?;
        Ok(match written {
            Some(Err(error)) => Err(error),
            _ if watermark == END => self.sink.finish(),
            Some(Ok(())) => self.sink.flush(),
            None => Ok(()),
        })
    }
}

fn cell(page: &Page, field: PageColumn, time: i64, row: i64) -> Cell<'_> {
    match field {
        PageColumn::Number => Cell::Word(row),
        PageColumn::Ts | PageColumn::OnTime | PageColumn::Position => Cell::Word(time),
        PageColumn::Url => Cell::Bytes(page.url.as_bytes()),
        PageColumn::Status => page.status.map(i64::from).into(),
        PageColumn::Title => page
            .title
            .as_ref()
            .map_or(Cell::Null, |title| Cell::Bytes(title.as_bytes())),
        PageColumn::Quality => Cell::Word(word_of(page.quality)),
        PageColumn::Depth => Cell::Word(page.depth.into()),
        PageColumn::Bytes => Cell::Word(page.bytes as i64),
        PageColumn::Error => page
            .error
            .as_ref()
            .map_or(Cell::Null, |error| Cell::Bytes(error.as_bytes())),
    }
}

/// A batch of one page.
struct PageRow<'a> {
    page: &'a Page,
    time: i64,
    number: i64,
}

impl Source for PageRow<'_> {
    fn scan(&self, _: &Stream, columns: &[usize], _: RowOrder) -> Vec<Table> {
        let column = |&position: &usize| {
            Column::repeat(
                cell(self.page, PageColumn::ALL[position], self.time, self.number),
                1,
            )
        };
        vec![Table::new(1, columns.iter().map(column).collect())]
    }
}
