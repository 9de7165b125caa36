//! What the dashboard shows. It fits 80 × 24, and uses any more room that there is.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{
    Block, Borders, Paragraph, Row, Sparkline, SparklineBar, Table, TableState,
};

use crate::column::text::printable;
use crate::control::qos::{Period, QueryReport, Report};
use crate::output::view::summary::{aligned, knobs};
use crate::output::view::units::{count, rate, share, time};

fn titled(title: String) -> Block<'static> {
    Block::new()
        .borders(Borders::TOP)
        .border_style(Style::new().dim())
        .title(Line::from(title + " ").bold().not_dim())
}

pub fn draw(
    frame: &mut Frame<'_>,
    report: &Report,
    selected: usize,
    rows: &[Vec<String>],
    notice: Option<&str>,
) {
    let query_lines = (report.queries.len() as u16 + 1).min(frame.area().height * 2 / 5);
    let [graphs, tuner, queries, latest, footer] =
        Layout::vertical([Fill(1), Length(3), Length(query_lines), Fill(1), Length(1)])
            .areas(frame.area());
    let last = report.periods.last().cloned().unwrap_or_default();
    draw_graphs(frame, graphs, report, &last);

    let settings = knobs(&last)
        .map(|(knob, value)| format!("{} {value}", knob.name()))
        .join("   ");
    let moved = report
        .periods
        .iter()
        .rev()
        .find(|period| period.reason != "steady");
    let reason = moved.map_or(String::new(), |period| {
        format!("at {:.1} s: {}", period.end_s, period.reason)
    });
    frame.render_widget(
        Paragraph::new(format!("{settings}\n{reason}"))
            .block(titled(format!("tuner {}", report.tuner))),
        tuner,
    );

    let row = |query: &QueryReport| {
        let recent = last.queries.iter().find(|recent| recent.name == query.name);
        let lost_now = recent.map_or(0.0, |recent| {
            recent.lost as f64 / (recent.lost + recent.processed).max(1) as f64
        });
        let state = if query.load.is_suspended {
            "suspended".into()
        } else {
            format!(
                "{}/{}",
                count(query.load.waiting as f64),
                count(query.load.buffer as f64)
            )
        };
        let cells = [
            printable(&query.name).into_owned(),
            state,
            share(lost_now),
            count(query.lost as f64),
            time(query.latency_ns.p99 as f64),
            count(query.rows as f64),
        ];
        Row::new(cells).style(Style::new().fg(if lost_now > 0.0 {
            Color::Yellow
        } else {
            Color::Reset
        }))
    };
    let table = Table::new(
        report.queries.iter().map(row),
        [
            Fill(1),
            Length(13),
            Length(9),
            Length(8),
            Length(9),
            Length(7),
        ],
    );
    let table = table
        .header(Row::new(["query", "buffer", "losing", "lost", "p99", "rows"]).bold())
        .row_highlight_style(Style::new().reversed());
    frame.render_stateful_widget(
        table,
        queries,
        &mut TableState::new().with_selected(selected),
    );

    let first = rows
        .len()
        .saturating_sub(usize::from(latest.height.saturating_sub(2)))
        .max(1);
    let shown = Vec::from_iter(rows.iter().take(1).chain(rows.iter().skip(first)).cloned());
    let title = format!(
        "latest rows of {}",
        printable(&report.queries[selected].name)
    );
    frame.render_widget(
        Paragraph::new(aligned(&shown, usize::MAX)).block(titled(title)),
        latest,
    );
    let keys = Line::from(vec![
        "↑↓ query   +/- target   q stop   ".dim(),
        notice.unwrap_or_default().yellow(),
    ]);
    frame.render_widget(keys, footer);
}

fn draw_graphs(frame: &mut Frame<'_>, area: Rect, report: &Report, last: &Period) {
    let [load, p99, histogram] = Layout::horizontal([Fill(1); 3]).spacing(1).areas(area);
    let recent = &report.periods[report
        .periods
        .len()
        .saturating_sub(load.width.min(p99.width).into())..];
    let loads = Sparkline::default()
        .data(recent.iter().map(|period| period.rate() as u64))
        .cyan();
    frame.render_widget(
        loads.block(titled(format!("load {}", rate(last.rate())))),
        load,
    );

    let target = report
        .target_ns
        .map_or(String::new(), |ns| format!(" of {}", time(ns as f64)));
    let bar = |period: &Period| {
        let is_over = report
            .target_ns
            .is_some_and(|ns| period.latency_p99_ns > ns);
        SparklineBar::from(period.latency_p99_ns).style(Style::new().fg(if is_over {
            Color::Red
        } else {
            Color::Green
        }))
    };
    let top = report
        .target_ns
        .or(recent.iter().map(|period| period.latency_p99_ns).max())
        .unwrap_or(1);
    let title = format!("p99 {}{target}", time(last.latency_p99_ns as f64));
    frame.render_widget(
        Sparkline::default()
            .data(recent.iter().map(bar))
            .max(top)
            .block(titled(title)),
        p99,
    );

    // Four powers of ten, on a logarithmic axis that ends above the greatest value.
    let (latencies, columns) = (&report.latencies.0, f64::from(histogram.width.max(1)));
    let most = 10f64.powf((latencies.max().max(10_000) as f64).log10().ceil());
    let edge = |column: u16| {
        if column == 0 {
            0
        } else {
            (most * 1e-4f64.powf(1.0 - f64::from(column) / columns)) as u64
        }
    };
    let counts =
        (0..histogram.width).map(|column| latencies.count_between(edge(column), edge(column + 1)));
    let title = format!("latency {}…{}", time(most / 1e4), time(most));
    frame.render_widget(
        Sparkline::default()
            .data(counts)
            .magenta()
            .block(titled(title)),
        histogram,
    );
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use super::*;

    #[test]
    fn it_fits_a_small_terminal_and_survives_any() {
        let queries = Vec::from_iter((1..=8).map(|number| QueryReport {
            name: format!("q{number}\x1b[2J"),
            ..QueryReport::default()
        }));
        let report = Report {
            queries,
            periods: vec![Period {
                reason: "the load shifted".into(),
                ..Period::default()
            }],
            ..Report::default()
        };
        for (width, height) in [(80, 24), (0, 0), (3, 2), (300, 90)] {
            let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
            terminal
                .draw(|frame| {
                    draw(
                        frame,
                        &report,
                        7,
                        &[vec!["src".into()], vec!["10.0.0.1".into()]],
                        None,
                    )
                })
                .unwrap();
            let screen = String::from_iter(
                terminal
                    .backend()
                    .buffer()
                    .content()
                    .iter()
                    .map(|cell| cell.symbol()),
            );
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
            assert!(
                width < 80 || wanted.iter().all(|text| screen.contains(text)),
                "{screen}"
            );
        }
    }
}
