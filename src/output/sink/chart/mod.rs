//! `--format chart`: a query's rows as lines over time, or else as bars.
//!
//! Each column of numbers that is not a key of GROUP BY gets a chart of its own, since their scales differ. The other
//! columns name the lines or the bars.

mod bars;
mod data;
mod lines;

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use self::data::ChartData;
use super::interface::Sink;
use super::line_buffer::LineBuffer;
use crate::column::Table;
use crate::column::text::printable;
use crate::error::Result;
use crate::query::plan::Query;

/// While rows keep coming, a chart on a terminal is drawn again after this long.
const REDRAW_INTERVAL: Duration = Duration::from_secs(1);

/// Where a chart is drawn, and its size in cells.
#[derive(Clone, Copy)]
pub struct Screen {
    pub width: usize,
    pub height: usize,
    pub is_terminal: bool,
}

impl Screen {
    /// For a file or a pipe.
    const FILE: Self = Self {
        width: 100,
        height: 40,
        is_terminal: false,
    };

    pub fn of_standard_output() -> Self {
        let size = io::stdout()
            .is_terminal()
            .then(ratatui::crossterm::terminal::size);
        match size {
            Some(Ok((width @ 1.., height @ 1..))) => Self {
                width: width.into(),
                height: height.into(),
                is_terminal: true,
            },
            _ => Self::FILE,
        }
    }
}

pub struct ChartSink {
    data: ChartData,
    /// The query's name, which goes above its chart when queries share the writer.
    label: Option<String>,
    buffer: LineBuffer,
    screen: Screen,
    last_drawn_at: Instant,
    /// How many lines the chart that is on the screen has.
    shown_lines: usize,
}

impl ChartSink {
    /// Fails if the query has nothing to draw.
    pub fn new(
        query: &Query,
        label: Option<&str>,
        buffer: LineBuffer,
        screen: Screen,
    ) -> Result<Self> {
        Ok(Self {
            data: ChartData::new(query)?,
            label: label.map(|label| format!("{}:", printable(label))),
            buffer,
            screen,
            last_drawn_at: Instant::now(),
            shown_lines: 0,
        })
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.label.clone());
        if self.data.rows.is_empty() {
            lines.push("(no rows)".into());
        } else if let Some(span) = self.data.time_span() {
            lines.extend(lines::draw(&self.data, span, self.screen));
        } else {
            lines.extend(bars::draw(&self.data, self.screen));
        }
        lines
    }

    /// Prints the lines in place of those that are on the screen.
    fn show(&mut self, lines: &[String]) -> io::Result<()> {
        let mut text = String::new();
        if self.shown_lines > 0 {
            // The cursor goes up so many lines, and the screen is cleared from there.
            text = format!("\x1b[{}F\x1b[J", self.shown_lines);
        }
        text += &lines.join("\n");
        self.shown_lines = lines.len();
        self.buffer.bytes.extend_from_slice(text.as_bytes());
        self.buffer.end_line()?;
        self.buffer.flush()
    }
}

impl Sink for ChartSink {
    fn write(&mut self, rows: &Table) -> io::Result<()> {
        self.data.add(rows).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        let has_screen_to_itself = self.screen.is_terminal && self.label.is_none();
        if has_screen_to_itself
            && self.last_drawn_at.elapsed() >= REDRAW_INTERVAL
            && !self.data.rows.is_empty()
        {
            let lines = self.lines();
            self.last_drawn_at = Instant::now();
            if lines.len() < self.screen.height {
                self.show(&lines)?;
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.show(&self.lines())
    }

    fn place(&self) -> &str {
        self.buffer.place()
    }
}
