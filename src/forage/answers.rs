//! Queries over `pages`. Rows come one at a time and in order, so the caller's thread does all the work.

use std::io;

use super::Page;
use crate::column::time::END;
use crate::column::{Cell, Column, Table, word_of};
use crate::error::{Error, Result};
use crate::output::sink::{Sink, Sinks};
use crate::query::exec::{OrderedStage, ParallelOutput, ParallelStage};
use crate::query::plan::{Field, Query};

const MAX_STATE_BYTES: usize = 1 << 30;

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
        let answer = |query: &Query| {
            let (fold, tail) = OrderedStage::build(&query.plan, None);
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
            let row = |page, fields: &[Field]| {
                Table::new(
                    1,
                    fields
                        .iter()
                        .map(|&field| Column::repeat(cell(page, field, time, self.rows), 1))
                        .collect(),
                )
            };
            let folded = page
                .map(|page| answer.fold.run(&|_, fields, _| vec![row(page, fields)]))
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
        if self.fold.heap_bytes() + self.tail.heap_bytes() > MAX_STATE_BYTES {
            return Err(Error::failure(
                "its state has passed the limit of 1 GiB; use windows, or a --budget",
            ));
        }
        Ok(match written {
            Some(Err(error)) => Err(error),
            _ if watermark == END => self.sink.finish(),
            Some(Ok(())) => self.sink.flush(),
            None => Ok(()),
        })
    }
}

fn cell(page: &Page, field: Field, time: i64, row: i64) -> Cell<'_> {
    match field {
        Field::Number => Cell::Word(row),
        Field::Ts | Field::OnTime => Cell::Word(time),
        Field::Url => Cell::Bytes(page.url.as_bytes()),
        Field::Status => page.status.map(i64::from).into(),
        Field::Title => page
            .title
            .as_ref()
            .map_or(Cell::Null, |title| Cell::Bytes(title.as_bytes())),
        Field::Quality => Cell::Word(word_of(page.quality)),
        Field::Depth => Cell::Word(page.depth.into()),
        Field::Bytes => Cell::Word(page.bytes as i64),
        Field::Error => page
            .error
            .as_ref()
            .map_or(Cell::Null, |error| Cell::Bytes(error.as_bytes())),
        _ => Cell::Null,
    }
}
