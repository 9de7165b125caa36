//! Draws each measure over time, with a line for each name.
//!
//! A time that has no row has no value, so a line stops at a gap that is longer than the usual one.

use std::ops::RangeInclusive;

use ratatui::buffer::Buffer;
use ratatui::crossterm::style::{Color as TerminalColor, Stylize};
use ratatui::layout::Rect;
use ratatui::style::Color;
use ratatui::symbols::Marker;
use ratatui::widgets::Widget;
use ratatui::widgets::canvas::{Canvas, Line, Points};
use unicode_width::UnicodeWidthStr;

use super::Screen;
use super::data::{ChartData, ChartRow};
use crate::output::time_axis::TimeAxis;
use crate::output::units::cut_to;

/// The terminal's colour for each line. Only so many are drawn: those whose values are highest.
const COLOURS: [u8; 6] = [6, 3, 5, 2, 4, 1];

/// With no colours, the points of each line have one of these.
const SYMBOLS: [&str; 6] = ["*", "+", "o", "x", "#", "@"];

/// The width of the labels of values, with their space and the axis.
const MARGIN: usize = 10;

/// The lines of text that are not in any plot: the time axis, its caption, the legend, the closing line and a prompt.
const OTHER_LINES: usize = 8;
const PLOT_HEIGHTS: RangeInclusive<usize> = 3..=15;

/// The cells that each label of time needs.
const TIME_LABEL_WIDTH: usize = 15;

/// A gap of up to this many times the usual one is no break. Days differ a little in length.
const MAX_JOINED_GAP: f64 = 1.5;

/// The rows of one name, in order of time.
struct Series<'a> {
    name: &'a str,
    rows: Vec<&'a ChartRow>,
}

/// What the plots of one chart share.
struct Plots<'a> {
    series: Vec<Series<'a>>,
    span: RangeInclusive<i64>,
    max_joined_gap_ns: f64,
    width: usize,
    height: usize,
    has_colour: bool,
}

pub fn draw(data: &ChartData, span: RangeInclusive<i64>, screen: Screen) -> Vec<String> {
    let mut series = series_of(data);
    let omitted = series.split_off(series.len().min(COLOURS.len())).len();
    let height =
        (screen.height.saturating_sub(OTHER_LINES) / data.measures.len()).saturating_sub(1);
    let plots = Plots {
        series,
        span,
        max_joined_gap_ns: MAX_JOINED_GAP * usual_gap_ns(data),
        width: screen
            .width
            .saturating_sub(MARGIN + 1)
            .max(TIME_LABEL_WIDTH),
        // An odd height has a middle line.
        height: (height.clamp(*PLOT_HEIGHTS.start(), *PLOT_HEIGHTS.end()) - 1) | 1,
        has_colour: screen.is_terminal && std::env::var_os("NO_COLOR").is_none(),
    };

    let mut lines = Vec::new();
    for (index, measure) in data.measures.iter().enumerate() {
        let (min, max) = ChartData::value_range(
            plots
                .series
                .iter()
                .flat_map(|series| series.rows.iter().copied()),
            index,
        );
        let max = if min == max { 1.0 } else { max };
        lines.push(cut_to(&measure.name, screen.width));
        for (row, plot) in plots.plot(index, [min, max]).into_iter().enumerate() {
            let value = max - (max - min) * row as f64 / (plots.height - 1) as f64;
            let has_label = row % (plots.height / 2) == 0;
            let (label, axis) = if has_label {
                (measure.show(value), '┤')
            } else {
                (String::new(), '│')
            };
            lines.push(format!("{label:>0$} {axis}{plot}", MARGIN - 2));
        }
    }
    lines.extend(plots.time_axis(data));
    if plots.series.iter().any(|series| !series.name.is_empty()) {
        lines.extend(plots.legend());
    }
    lines.extend(data.omissions((omitted > 0).then(|| format!("{omitted} lower lines"))));
    lines
}

/// From the highest total of the first measure to the lowest.
fn series_of(data: &ChartData) -> Vec<Series<'_>> {
    let mut all: Vec<Series<'_>> = data
        .names
        .iter()
        .map(|name| Series {
            name,
            rows: Vec::new(),
        })
        .collect();
    for row in data.rows.iter().filter(|row| row.time.is_some()) {
        all[row.name].rows.push(row);
    }
    for series in &mut all {
        series.rows.sort_by_key(|row| row.time);
    }
    let total = |series: &Series<'_>| {
        series
            .rows
            .iter()
            .filter_map(|row| row.values[0])
            .map(f64::abs)
            .sum::<f64>()
    };
    all.sort_by_cached_key(|series| std::cmp::Reverse(total(series).to_bits()));
    all
}

/// The median of the gaps between the distinct times, which for windows is their slide.
fn usual_gap_ns(data: &ChartData) -> f64 {
    let mut times: Vec<i64> = data.rows.iter().filter_map(|row| row.time).collect();
    times.sort_unstable();
    times.dedup();
    let mut gaps: Vec<u64> = times.array_windows().map(|[a, b]| a.abs_diff(*b)).collect();
    gaps.sort_unstable();
    gaps[(gaps.len() - 1) / 2] as f64
}

impl Plots<'_> {
    /// How far a time is from the first, in nanoseconds.
    fn x_of(&self, time: i64) -> f64 {
        time.abs_diff(*self.span.start()) as f64
    }

    /// The lines of text of one measure's plot.
    fn plot(&self, measure: usize, y_bounds: [f64; 2]) -> Vec<String> {
        let uses_symbols = !self.has_colour && self.series.len() > 1;
        let canvas = Canvas::default()
            .marker(Marker::Braille)
            .x_bounds([0.0, self.x_of(*self.span.end())])
            .y_bounds(y_bounds)
            .paint(|context| {
                // The highest line is drawn last, over the others.
                for (index, series) in self.series.iter().enumerate().rev() {
                    let color = Color::Indexed(COLOURS[index]);
                    let point_of =
                        |row: &&ChartRow| Some((self.x_of(row.time?), row.values[measure]?));
                    let points: Vec<(f64, f64)> = series.rows.iter().filter_map(point_of).collect();
                    context.draw(&Points::new(&points, color));
                    for &[(x1, y1), (x2, y2)] in points.array_windows() {
                        if x2 - x1 <= self.max_joined_gap_ns {
                            context.draw(&Line::new(x1, y1, x2, y2, color));
                        }
                    }
                    for &(x, y) in points.iter().filter(|_| uses_symbols) {
                        context.print(x, y, SYMBOLS[index]);
                    }
                }
            });
        let area = Rect::new(0, 0, self.width as u16, self.height as u16);
        let mut buffer = Buffer::empty(area);
        canvas.render(area, &mut buffer);

        let mut lines = Vec::new();
        for cells in buffer.content().chunks(self.width) {
            let mut line = String::new();
            for run in cells.chunk_by(|a, b| a.fg == b.fg) {
                let text: String = run.iter().map(|cell| cell.symbol()).collect();
                line += &match run[0].fg {
                    Color::Indexed(colour) => self.coloured(&text, colour),
                    _ => text,
                };
            }
            lines.push(line.trim_end().into());
        }
        lines
    }

    fn coloured(&self, text: &str, colour: u8) -> String {
        if self.has_colour {
            text.with(TerminalColor::AnsiValue(colour)).to_string()
        } else {
            text.into()
        }
    }

    /// The axis, its labels and its caption.
    fn time_axis(&self, data: &ChartData) -> [String; 3] {
        let axis = TimeAxis::new(
            self.span.clone(),
            self.width / TIME_LABEL_WIDTH + 1,
            &data.zone,
        );
        let mut rule = vec!['─'; self.width];
        let mut labels = String::new();
        for (time, label) in &axis.marks {
            let column = (self.x_of(*time) / self.x_of(*self.span.end()) * (self.width - 1) as f64)
                .round() as usize;
            rule[column] = '┬';
            let start = (MARGIN + column - label.len() / 2).min(MARGIN + self.width - label.len());
            if start > labels.len() || labels.is_empty() {
                labels = format!("{labels:start$}{label}");
            }
        }
        let caption = if data.is_wall_clock {
            axis.caption.trim_end_matches(", UTC")
        } else {
            &axis.caption
        };
        [
            format!("{:>MARGIN$}{}", '└', String::from_iter(rule)),
            labels,
            format!("{:MARGIN$}{caption}", ""),
        ]
    }

    /// As many names on each line as fit.
    fn legend(&self) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        let mut room = 0;
        for (index, series) in self.series.iter().enumerate() {
            let symbol = if self.has_colour || self.series.len() == 1 {
                "━"
            } else {
                SYMBOLS[index]
            };
            let entry = cut_to(&format!("{symbol} {}", series.name), self.width - 2) + "  ";
            if entry.width() > room {
                lines.push(" ".repeat(MARGIN));
                room = self.width;
            }
            room -= entry.width();
            let last = lines.len() - 1;
            lines[last] += &self.coloured(&entry, COLOURS[index]);
        }
        lines
    }
}
