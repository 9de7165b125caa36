//! The overview as text that fits one screen. Two rankings stand side by side where there is room.

use indicatif::HumanCount;
use unicode_width::UnicodeWidthStr;

use super::{Overview, Ranking};
use crate::output::sink::Screen;
use crate::output::units::{self, cut_to, padded_to};

/// How many entries a ranking shows, as the height of the screen allows.
const MAX_ENTRIES: usize = 8;
const MIN_ENTRIES: usize = 3;

/// Lines are no longer than this, however wide the screen is.
const MAX_WIDTH: usize = 110;
const MIN_WIDTH: usize = 60;

/// What follows an entry's name: its amount and its share.
const AMOUNT_WIDTH: usize = 9;
const SHARE_WIDTH: usize = 7;
const INDENT: &str = "  ";
const COLUMN_GAP: usize = 3;

/// The height of a bin, from an eighth of a cell.
const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// `example` is a command that tells more, for the last line.
pub fn text(overview: &Overview, example: &str, screen: Screen) -> String {
    let width = (screen.width - 1).clamp(MIN_WIDTH, MAX_WIDTH);
    let roomy = (MIN_ENTRIES..=MAX_ENTRIES).rev();
    let roomy = roomy.map(|entries| (entries, Density::Roomy));
    let dense = (1..=MIN_ENTRIES).rev();
    let dense = dense.map(|entries| (entries, Density::Dense));
    let mut lines = Vec::new();
    for (entries, density) in roomy.chain(dense) {
        lines = layout(overview, example, width, entries, density);
        let rows = lines
            .iter()
            .map(|line| line.width().div_ceil(screen.width).max(1));
        if rows.sum::<usize>() < screen.height {
            break;
        }
    }
    lines.join("\n")
}

#[derive(Clone, Copy, PartialEq)]
enum Density {
    Roomy,
    /// No blank lines, and names are cut so that all rankings stand in pairs.
    Dense,
}

fn layout(
    overview: &Overview,
    example: &str,
    width: usize,
    entries: usize,
    density: Density,
) -> Vec<String> {
    let mut lines = vec![format!("{}: {}", overview.title, overview.size_line())];
    if overview.packets == 0 {
        return lines;
    }
    lines.extend(overview.time_line());
    lines.extend(traffic(overview, width));

    let half = (width - COLUMN_GAP) / 2;
    let fits_half = |ranking: &Ranking| {
        let mut names = ranking
            .entries
            .iter()
            .take(entries)
            .map(|entry| entry.name.width());
        names.all(|name| name <= name_room(half))
    };
    let can_pair = |ranking: &Ranking| density == Density::Dense || fits_half(ranking);
    let mut rankings: Vec<&Ranking> = overview.rankings.iter().collect();
    while !rankings.is_empty() {
        lines.push(String::new());
        let left = rankings.remove(0);
        let partner = rankings
            .iter()
            .position(|ranking| can_pair(ranking))
            .filter(|_| can_pair(left));
        let Some(partner) = partner else {
            lines.extend(ranking_lines(
                left,
                entries,
                if fits_half(left) { half } else { width },
            ));
            continue;
        };
        let right = ranking_lines(rankings.remove(partner), entries, half);
        let left = ranking_lines(left, entries, half);
        for row in 0..left.len().max(right.len()) {
            let [left, right] =
                [&left, &right].map(|side| side.get(row).map_or("", String::as_str));
            lines.push(
                (padded_to(left, half + COLUMN_GAP) + right)
                    .trim_end()
                    .into(),
            );
        }
    }

    lines.push(String::new());
    lines.extend(trouble_lines(overview, width));
    lines.push(String::new());
    lines.push(format!("More: {example}"));
    lines.retain(|line| density == Density::Roomy || !line.is_empty());
    lines
}

/// The rates, and a bar for each bin of time.
fn traffic(overview: &Overview, width: usize) -> Vec<String> {
    let mut lines = Vec::from_iter(overview.rate_line());
    let Some(rates) = overview.timeline.rates(width) else {
        return lines;
    };
    let has_bytes = overview.bytes.is_some();
    let values = rates.per_second.iter().map(|rate| {
        if has_bytes {
            8.0 * rate.bytes
        } else {
            rate.packets
        }
    });
    let peak = values.clone().fold(0.0, f64::max);
    if let Some(line) = lines.last_mut() {
        let peak = if has_bytes {
            units::bit_rate(peak)
        } else {
            units::count(peak) + " packets/s"
        };
        *line += &format!(
            "; {peak} in the busiest {}",
            units::long_time(rates.bin_ns as f64)
        );
    }
    let mut bars = String::new();
    for value in values {
        let eighths = (value / peak * LEVELS.len() as f64).ceil() as usize;
        let level = eighths.checked_sub(1).map_or(' ', |level| LEVELS[level]);
        bars.extend(std::iter::repeat_n(level, width / rates.per_second.len()));
    }
    lines.push(bars);
    lines
}

fn name_room(width: usize) -> usize {
    width - INDENT.len() - AMOUNT_WIDTH - SHARE_WIDTH
}

/// The left text and the right one, at the two ends of a line.
fn spread(left: &str, right: &str, width: usize) -> String {
    let room = width.saturating_sub(right.width());
    padded_to(&cut_to(left, room.saturating_sub(1)), room) + right
}

fn ranking_lines(ranking: &Ranking, entries: usize, max_width: usize) -> Vec<String> {
    let mut lines = vec![spread(
        ranking.title,
        &format!("-q {}", ranking.question),
        max_width,
    )];
    for entry in ranking.entries.iter().take(entries) {
        let name = padded_to(
            &cut_to(&entry.name, name_room(max_width)),
            name_room(max_width),
        );
        let share = units::share(entry.share);
        lines.push(format!(
            "{INDENT}{name}{:>AMOUNT_WIDTH$}{share:>SHARE_WIDTH$}",
            entry.amount
        ));
    }
    lines
}

fn trouble_lines(overview: &Overview, width: usize) -> Vec<String> {
    let counts = overview
        .troubles
        .iter()
        .map(|trouble| HumanCount(trouble.count).to_string());
    let Some(count_width) = counts.clone().map(|count| count.len()).max() else {
        return vec!["Signs of trouble: none".into()];
    };
    let mut lines = vec!["Signs of trouble".into()];
    for (trouble, count) in overview.troubles.iter().zip(counts) {
        let left = format!("{INDENT}{count:>count_width$} {}", trouble.description());
        lines.push(spread(&left, &format!("-q {}", trouble.question), width));
    }
    lines
}
