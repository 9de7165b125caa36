//! The dashboard's layout, and its panels of text. It fits 80 × 24, and uses any more room that there is.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Layout;
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use super::style::titled;
use super::{graphs, query_list};
use crate::column::text::printable;
use crate::control::qos::{Knob, Period, QueryReport, Report};
use crate::output::view::summary::{aligned, setting};

/// The list of queries takes at most this much of the height, and scrolls if it needs more.
const MAX_QUERY_LIST_PERCENT: usize = 40;

/// The tuner's panel has a title, the settings, and the reason for the last change.
const TUNER_LINES: u16 = 3;

/// The panel of rows has a title and the columns' names above the rows.
const LINES_ABOVE_ROWS: u16 = 2;

/// Draws the whole screen. `rows` are the header and the last rows of the `selected` query.
pub fn draw(
    frame: &mut Frame<'_>,
    report: &Report,
    selected: usize,
    rows: &[Vec<String>],
    notice: Option<&str>,
) {
    let max_list_lines = usize::from(frame.area().height) * MAX_QUERY_LIST_PERCENT / 100;
    let list_lines = (report.queries.len() + 1).min(max_list_lines) as u16;
    let [graph_area, tuner_area, list_area, row_area, footer_area] = Layout::vertical([
        Fill(1),
        Length(TUNER_LINES),
        Length(list_lines),
        Fill(1),
        Length(1),
    ])
    .areas(frame.area());

    let last = report.periods.last().cloned().unwrap_or_default();
    graphs::draw(frame, graph_area, report, &last);
    frame.render_widget(tuner_panel(report, &last), tuner_area);
    query_list::draw(frame, list_area, &report.queries, &last, selected);
    let row_panel = row_panel(&report.queries[selected], rows, row_area.height);
    frame.render_widget(row_panel, row_area);

    let footer = Line::from(vec![
        "↑↓ query   +/- target   q stop   ".dim(),
        notice.unwrap_or_default().yellow(),
    ]);
    frame.render_widget(footer, footer_area);
}

/// The settings of the `last` period, and why they last changed.
fn tuner_panel(report: &Report, last: &Period) -> Paragraph<'static> {
    let settings = Knob::ALL.map(|knob| format!("{} {}", knob.name(), setting(last, knob)));
    let mut text = settings.join("   ");
    let mut periods = report.periods.iter();
    if let Some(change) = periods.rfind(|period| period.reason != "steady") {
        text += &format!("\nat {:.1} s: {}", change.end_s, change.reason);
    }
    Paragraph::new(text).block(titled(format!("tuner {}", report.tuner)))
}

/// As many of the query's last rows as fit in `height` lines. If the query has failed, the title gives its error.
fn row_panel(query: &QueryReport, rows: &[Vec<String>], height: u16) -> Paragraph<'static> {
    let mut visible = Vec::new();
    if let Some((header, rows)) = rows.split_first() {
        let max_rows = usize::from(height.saturating_sub(LINES_ABOVE_ROWS));
        visible.push(header.clone());
        visible.extend_from_slice(&rows[rows.len().saturating_sub(max_rows)..]);
    }
    let title = match &query.error {
        Some(error) => format!("{} failed: {error}", query.name),
        None => format!("latest rows of {}", query.name),
    };
    Paragraph::new(aligned(&visible, usize::MAX)).block(titled(printable(&title).into_owned()))
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use super::*;

    /// The characters on a screen of this size, with the last query selected.
    fn screen(report: &Report, width: u16, height: u16) -> String {
        let rows = [vec!["src".into()], vec!["10.0.0.1".into()]];
        let selected = report.queries.len() - 1;
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal
            .draw(|frame| draw(frame, report, selected, &rows, None))
            .unwrap();
        let cells = terminal.backend().buffer().content();
        cells.iter().map(|cell| cell.symbol()).collect()
    }

    #[test]
    fn it_fits_a_small_terminal_and_can_be_drawn_on_any() {
        let queries = (1..=8).map(|number| QueryReport {
            name: format!("q{number}\x1b[2J"),
            ..QueryReport::default()
        });
        let report = Report {
            queries: queries.collect(),
            periods: vec![Period {
                reason: "the load shifted".into(),
                ..Period::default()
            }],
            ..Report::default()
        };
        let wanted = [
            "load",
            "p99",
            "quantum",
            "the load shifted",
            "q1\\u{1b}",
            "q8",
            "10.0.0.1",
            "q stop",
        ];
        for (width, height) in [(80, 24), (0, 0), (3, 2), (300, 90)] {
            let screen = screen(&report, width, height);
            let has_everything = wanted.iter().all(|text| screen.contains(text));
            assert!(width < 80 || has_everything, "{screen}");
        }
    }

    #[test]
    fn a_failed_query_is_marked_and_its_error_is_shown() {
        let report = Report {
            queries: vec![QueryReport {
                name: "bad".into(),
                error: Some("overflow\x1b".into()),
                ..QueryReport::default()
            }],
            ..Report::default()
        };
        let screen = screen(&report, 80, 24);
        assert!(screen.contains(" failed   "), "{screen}");
        assert!(screen.contains("bad failed: overflow\\u{1b}"), "{screen}");
    }
}
