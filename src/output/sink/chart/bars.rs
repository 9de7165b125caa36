//! Draws a bar for each row, in the order of the rows.

use unicode_width::UnicodeWidthStr;

use super::Screen;
use super::data::ChartData;
use crate::output::units::{cut_to, padded_to};

const MAX_BARS: usize = 50;

/// Room for a number of three digits, with its sign and its unit.
const NUMBER_WIDTH: usize = 8;

/// The ends of a bar, from none to seven eighths of a cell.
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/// The measures stand side by side.
pub fn draw(data: &ChartData, screen: Screen) -> Vec<String> {
    let rows = &data.rows[..data.rows.len().min(MAX_BARS)];
    let name_widths = rows.iter().map(|row| data.names[row.name].width());
    let name_width = name_widths.max().unwrap_or(0).min(screen.width / 2);
    let measure_width =
        (screen.width.saturating_sub(name_width + 1) / data.measures.len()).max(NUMBER_WIDTH + 3);
    let bar_width = measure_width - NUMBER_WIDTH - 2;

    let mut lines = vec![" ".repeat(name_width)];
    for row in rows {
        lines.push(padded_to(
            &cut_to(&data.names[row.name], name_width),
            name_width,
        ));
    }
    for (index, measure) in data.measures.iter().enumerate() {
        let title = format!(
            " {:>NUMBER_WIDTH$}",
            cut_to(&measure.name, measure_width - 1)
        );
        lines[0] += &padded_to(&title, measure_width);
        let (min, max) = ChartData::value_range(rows.iter(), index);
        for (line, row) in lines[1..].iter_mut().zip(rows) {
            let cell = match row.values[index] {
                Some(value) => format!(
                    " {:>NUMBER_WIDTH$} {}",
                    measure.show(value),
                    bar(value / max.max(-min), bar_width)
                ),
                None => format!(" {:>NUMBER_WIDTH$}", "NULL"),
            };
            *line += &padded_to(&cell, measure_width);
        }
    }

    let mut lines: Vec<String> = lines.iter().map(|line| line.trim_end().into()).collect();
    let later_rows = data.rows.len() - rows.len();
    lines.extend(data.omissions((later_rows > 0).then(|| format!("the last {later_rows} rows"))));
    lines
}

/// A bar that fills this share of the width. A negative one is shaded, and only zero has none.
fn bar(share: f64, width: usize) -> String {
    let eighths = (share.abs() * (width * EIGHTHS.len()) as f64).ceil() as usize;
    if share < 0.0 {
        return "░".repeat(eighths.div_ceil(EIGHTHS.len()));
    }
    "█".repeat(eighths / EIGHTHS.len()) + EIGHTHS[eighths % EIGHTHS.len()]
}
