//! Finds where a text trace's packets start, past any title or header row, and how its lines are laid out.

use super::line::{self, Kind};
use super::{Layout, excerpt, split_line};
use crate::column::time::scale_decimal;

/// The most lines, not counting comments and blank ones, that may come before the first packet.
const MAX_PREAMBLE_LINES: usize = 100;

/// How many packets' lines vote on the layout.
const VOTERS: usize = 16;

pub enum Head {
    Found {
        layout: Layout,
        skipped_bytes: usize,
        skipped_lines: u64,
    },
    /// These lines don't tell. If no more come, this is why they are no trace.
    Undecided(String),
    Foreign(String),
}

/// Reads whole lines from the start of an input.
pub fn read_head(bytes: &[u8]) -> Head {
    let (mut rest, mut start, mut preamble, mut first_fault) = (bytes, None, 0, None);
    let mut votes: Vec<Layout> = Vec::new();
    for number in 0.. {
        if rest.is_empty() || votes.len() == VOTERS || preamble > MAX_PREAMBLE_LINES {
            break;
        }
        let here = (bytes.len() - rest.len(), number);
        let text;
        (text, rest) = split_line(rest);
        match line::parse(text) {
            Ok(None) => {}
            Ok(Some(line)) => {
                let separator = text
                    .iter()
                    .copied()
                    .find(|byte| b" \t,;|".contains(byte))
                    .unwrap_or(b' ');
                votes.push(Layout {
                    kind: line.kind,
                    separator,
                });
                start.get_or_insert(here);
            }
            Err(reason) => {
                let text_as_string = String::from_utf8_lossy(text);
                let cells = line::cells(&text_as_string);
                // A line that is mostly numbers is a bad packet, and no title.
                if 2 * cells
                    .iter()
                    .filter(|cell| scale_decimal(cell, 1).is_some())
                    .count()
                    > cells.len()
                {
                    start.get_or_insert(here);
                    first_fault.get_or_insert_with(|| {
                        format!("line {}, `{}`: {reason}", number + 1, excerpt(text))
                    });
                } else if start.is_none() && is_reordered(&cells) {
                    let order = "time, source, destination, source port, destination port, bytes";
                    return Head::Foreign(format!(
                        "the header on line {} doesn't put the columns in the order {order}",
                        number + 1
                    ));
                }
                preamble += 1;
            }
        }
    }
    let support = |layout: &&Layout| {
        (
            votes.iter().filter(|vote| vote.kind == layout.kind).count(),
            layout.kind,
        )
    };
    match (votes.iter().max_by_key(support), start) {
        // A few bare numbers among other text make no trace.
        (Some(&layout), Some((skipped_bytes, skipped_lines)))
            if layout.kind != Kind::Time || preamble <= votes.len() + 2 =>
        {
            Head::Found {
                layout,
                skipped_bytes,
                skipped_lines,
            }
        }
        _ if preamble > MAX_PREAMBLE_LINES || first_fault.is_some() && preamble > VOTERS => {
            Head::Foreign(foreign(first_fault))
        }
        _ => Head::Undecided(foreign(first_fault)),
    }
}

fn foreign(fault: Option<String>) -> String {
    let example = "no line is a packet such as `0.010445 2 1 2436 23 512`";
    format!(
        "it is no pcap, pcapng or text trace; {}",
        fault.unwrap_or(example.into())
    )
}

/// Whether a header row names a column that belongs elsewhere.
fn is_reordered(cells: &[&str]) -> bool {
    const NAMES: [&str; 6] = [
        "ts time timestamp",
        "src source srchost sourcehost srcip saddr",
        "dst dest destination dsthost destinationhost dstip daddr",
        "sport srcport sourceport",
        "dport dstport destport destinationport",
        "len length bytes size payloadlen databytes",
    ];
    let place = |cell: &&str| {
        let name = cell.to_lowercase().replace(['_', ' ', '-', '.'], "");
        NAMES
            .iter()
            .position(|names| names.split(' ').any(|known| known == name))
    };
    let mut places = Vec::from_iter(cells.iter().filter_map(place));
    let names_ports = places.contains(&3) || places.contains(&4);
    places.dedup();
    names_ports && !places.is_sorted()
}
