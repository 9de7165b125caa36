//! What `weirq summary` shows of a trace, as one screen of text or as a page.

mod page;
mod text;
mod timeline;

use std::ops::RangeInclusive;

pub use self::page::html;
pub use self::text::text;
pub use self::timeline::{Timeline, Traffic};
use crate::column::time::SECOND_NS;
use crate::column::zone::Zone;
use crate::output::units;

pub struct Overview {
    /// What the inputs are called.
    pub title: String,
    pub zone: Zone,
    pub packets: u64,
    /// Their length on the wire, which a text trace doesn't have.
    pub bytes: Option<u64>,
    /// The first time and the last, if any packet has one.
    pub span: Option<RangeInclusive<i64>>,
    pub hosts: u64,
    pub connections: u64,
    pub timeline: Timeline,
    pub rankings: Vec<Ranking>,
    pub troubles: Vec<Trouble>,
}

/// The largest of one kind of thing. It has at least one entry.
pub struct Ranking {
    pub title: &'static str,
    /// The ready question that tells more.
    pub question: &'static str,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    /// It may come from a packet, and has its control characters spelled out.
    pub name: String,
    /// With its unit.
    pub amount: String,
    /// Of the whole trace's amount.
    pub share: f64,
}

/// A sign of trouble that was seen.
pub struct Trouble {
    pub count: u64,
    /// What is counted, in the singular and then in the plural.
    pub what: [&'static str; 2],
    /// What follows that, such as ` (71 from 10.0.0.1)`.
    pub example: String,
    pub question: &'static str,
}

impl Trouble {
    fn description(&self) -> String {
        format!(
            "{}{}",
            self.what[usize::from(self.count != 1)],
            self.example
        )
    }
}

impl Overview {
    /// How much the trace holds.
    fn size_line(&self) -> String {
        let mut parts = vec![counted(self.packets, "packet")];
        parts.extend(self.bytes.map(|bytes| units::bytes(bytes as f64)));
        if self.hosts > 0 {
            parts.push(counted(self.hosts, "sender"));
            parts.push(counted(self.connections, "connection"));
        }
        parts.join(", ")
    }

    /// When it was captured.
    fn time_line(&self) -> Option<String> {
        let (first, last) = self.span.clone()?.into_inner();
        let date = |time| self.zone.formatted(time, "%F");
        let last_format = if date(first) == date(last) {
            "%T %:Q"
        } else {
            "%F %T %:Q"
        };
        Some(format!(
            "{} to {} ({})",
            self.zone.formatted(first, "%F %T"),
            self.zone.formatted(last, last_format),
            units::long_time(first.abs_diff(last) as f64)
        ))
    }

    /// Its mean rates, if it takes any time.
    fn rate_line(&self) -> Option<String> {
        let span = self
            .span
            .as_ref()
            .filter(|span| span.start() < span.end())?;
        let seconds = span.start().abs_diff(*span.end()) as f64 / SECOND_NS as f64;
        let rate = |per_second: f64| match per_second {
            ..0.01 => "under 0.01".into(),
            _ => units::count(per_second),
        };
        let packet_rate = format!("{} packets/s", rate(self.packets as f64 / seconds));
        Some(match self.bytes {
            Some(bytes) => format!(
                "mean {} and {packet_rate}",
                units::bit_rate(8.0 * bytes as f64 / seconds)
            ),
            None => format!("mean {packet_rate}"),
        })
    }
}

/// Such as `1 packet` or `12,345 packets`.
fn counted(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", indicatif::HumanCount(count))
}
