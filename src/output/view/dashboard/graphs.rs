//! The dashboard's three graphs: the load and the p99 of recent periods, and the run's histogram of response times.

use ratatui::Frame;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::widgets::{Sparkline, SparklineBar};

use super::style::titled;
use crate::control::qos::{Latencies, Period, Report};
use crate::output::units::{rate, time};

/// The ratio between the two ends of the histogram's logarithmic axis.
const HISTOGRAM_RANGE: f64 = 1e4;

/// Draws the graphs side by side. `last` is the latest period.
pub fn draw(frame: &mut Frame<'_>, area: Rect, report: &Report, last: &Period) {
    let [load_area, p99_area, histogram_area] =
        Layout::horizontal([Fill(1); 3]).spacing(1).areas(area);

    // Each period is one column wide, and both graphs show the same periods.
    let columns = usize::from(load_area.width.min(p99_area.width));
    let recent = &report.periods[report.periods.len().saturating_sub(columns)..];

    frame.render_widget(load_graph(recent, last), load_area);
    frame.render_widget(p99_graph(recent, last, report.target_ns), p99_area);
    let histogram = histogram(&report.latencies, histogram_area.width);
    frame.render_widget(histogram, histogram_area);
}

fn load_graph(recent: &[Period], last: &Period) -> Sparkline<'static> {
    Sparkline::default()
        .data(recent.iter().map(|period| period.rate() as u64))
        .cyan()
        .block(titled(format!("load {}", rate(last.rate()))))
}

/// With a target, a bar of full height has reached it, and a red one has passed it.
fn p99_graph(recent: &[Period], last: &Period, target_ns: Option<u64>) -> Sparkline<'static> {
    let mut bars = Vec::new();
    for period in recent {
        let is_over = target_ns.is_some_and(|target_ns| period.latency_p99_ns > target_ns);
        let colour = if is_over { Color::Red } else { Color::Green };
        bars.push(SparklineBar::from(period.latency_p99_ns).style(Style::new().fg(colour)));
    }

    let mut title = format!("p99 {}", time(last.latency_p99_ns as f64));
    if let Some(target_ns) = target_ns {
        title += &format!(" of {}", time(target_ns as f64));
    }
    let max_p99_ns = recent.iter().map(|period| period.latency_p99_ns).max();
    Sparkline::default()
        .data(bars)
        .max(target_ns.or(max_p99_ns).unwrap_or(1))
        .block(titled(title))
}

/// The axis ends at the power of ten above the longest response time, and starts no lower than 1 ns.
fn histogram(latencies: &Latencies, columns: u16) -> Sparkline<'static> {
    let latencies = &latencies.0;
    let longest_ns = (latencies.max() as f64).max(HISTOGRAM_RANGE);
    let max_ns = 10f64.powf(longest_ns.log10().ceil());
    let min_ns = max_ns / HISTOGRAM_RANGE;

    let mut counts = Vec::new();
    // The first column also takes everything below the axis.
    let mut start_ns = 0;
    for column in 1..=columns {
        let distance_from_end = 1.0 - f64::from(column) / f64::from(columns);
        let end_ns = (max_ns / HISTOGRAM_RANGE.powf(distance_from_end)) as u64;
        counts.push(latencies.count_between(start_ns, end_ns));
        start_ns = end_ns;
    }
    let title = format!("latency {}…{}", time(min_ns), time(max_ns));
    Sparkline::default()
        .data(counts)
        .magenta()
        .block(titled(title))
}
