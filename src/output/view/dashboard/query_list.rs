//! The dashboard's list of queries. One that is losing packets is yellow, and one that has failed is red.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::style::{Color, Style, Stylize};
use ratatui::widgets::{Row, Table, TableState};

use crate::column::text::printable;
use crate::control::qos::{Period, PeriodQuery, QueryReport};
use crate::output::units::{count, share, time};
use crate::output::view::summary::lost_while_running;

/// Draws the list, scrolled so that the `selected` query shows. `last` is the latest period.
pub fn draw(
    frame: &mut Frame<'_>,
    area: Rect,
    queries: &[QueryReport],
    last: &Period,
    selected: usize,
) {
    let header = Row::new([
        "query", "buffer", "sampled", "losing", "lost", "p99", "rows",
    ]);
    let widths = [
        Fill(1),
        Length(13),
        Length(7),
        Length(7),
        Length(8),
        Length(9),
        Length(7),
    ];
    let table = Table::new(queries.iter().map(|query| row(query, last)), widths)
        .header(header.bold())
        .row_highlight_style(Style::new().reversed());
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(selected));
}

fn row(query: &QueryReport, last: &Period) -> Row<'static> {
    let has_failed = query.error.is_some();
    let recent = last.queries.iter().find(|other| other.name == query.name);
    let recent_loss = recent.map_or(0.0, loss);
    let sampled = match recent {
        Some(recent) if recent.share < 1.0 => share(recent.share),
        _ => "-".into(),
    };
    let buffer = if has_failed {
        "failed".into()
    } else if query.stats.is_suspended {
        "suspended".into()
    } else {
        let waiting = count(query.stats.waiting as f64);
        format!("{waiting}/{}", count(query.stats.buffer as f64))
    };
    let losing = if has_failed {
        "-".into()
    } else {
        share(recent_loss)
    };
    let colour = if has_failed {
        Color::Red
    } else if recent_loss > 0.0 {
        Color::Yellow
    } else {
        Color::Reset
    };
    let cells = [
        printable(&query.name).into_owned(),
        buffer,
        sampled,
        losing,
        count(lost_while_running(query) as f64),
        time(query.latency_ns.p99 as f64),
        count(query.rows as f64),
    ];
    Row::new(cells).style(Style::new().fg(colour))
}

/// The share of its packets that a query lost in a period.
fn loss(query: &PeriodQuery) -> f64 {
    query.lost as f64 / (query.lost + query.processed).max(1) as f64
}
