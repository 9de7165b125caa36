//! The queries behind each part of a summary, and how their rows are read.
//!
//! The signs of trouble are totals of ready questions. The rankings are not, since those questions keep only the largest
//! of each window, and a sum of those would be too low.

use std::collections::HashMap;

use indicatif::HumanCount;

use crate::catalog::ValueSet;
use crate::column::text::shown;
use crate::column::{Cell, Table, Type};
use crate::output::units;
use crate::output::view::overview::{Entry, Ranking, Timeline, Trouble};
use crate::query::sql::{Script, name_of_number};

/// The most entries that a ranking has.
const MAX_ENTRIES: usize = 12;

pub const TOTALS: &str = "totals";
pub const TIMELINE: &str = "timeline";
/// The fourth column of each of these two is a total: of senders, and of lookups.
pub const TALKERS: &str = "Talkers";
const DNS_NAMES: &str = "DNS names";
pub const CONNECTIONS: &str = "connections";

/// A ranking's query gives the packets or lookups, the bytes, and then the parts of a name.
struct RankingPart {
    title: &'static str,
    question: &'static str,
    /// What follows SELECT, up to ORDER BY.
    sql: &'static str,
    name_of: fn(&[Cell<'_>]) -> String,
}

const RANKINGS: [RankingPart; 5] = [
    RankingPart {
        title: "Protocols",
        question: "protocol_mix",
        sql: "count(*), sum(len), proto, least(src_port, dst_port) AS port, if(proto IS NULL, ethertype, NULL) AS other \
              FROM packets GROUP BY ALL",
        name_of: protocol_name,
    },
    RankingPart {
        title: TALKERS,
        question: "top_talkers",
        sql: "count(*), sum(len), src, count(*) OVER () FROM packets WHERE src IS NOT NULL GROUP BY src",
        name_of: |cells| shown(Type::Address, cells[0]),
    },
    RankingPart {
        title: "Sites by name",
        question: "top_sites",
        sql: "sum(client_packets + server_packets), sum(client_bytes + server_bytes), server_name \
              FROM connections WHERE server_name IS NOT NULL GROUP BY server_name",
        name_of: |cells| shown(Type::Text, cells[0]),
    },
    RankingPart {
        title: DNS_NAMES,
        question: "dns_response_time",
        sql: "count(*), NULL, name, sum(count(*)) OVER () FROM dns WHERE name IS NOT NULL GROUP BY name",
        name_of: |cells| shown(Type::Text, cells[0]),
    },
    RankingPart {
        title: "Conversations",
        question: "conversations",
        sql: "count(*), sum(len), least(src, dst) AS a, greatest(src, dst) AS b FROM packets WHERE src IS NOT NULL GROUP BY a, b",
        name_of: |cells| {
            format!(
                "{} and {}",
                shown(Type::Address, cells[0]),
                shown(Type::Address, cells[1])
            )
        },
    },
];

/// A sign of trouble is the sum of `amount` over the rows of `from`, with the `culprit` that has the most.
struct TroublePart {
    what: [&'static str; 2],
    question: &'static str,
    /// The question, unless something cheaper gives the same total.
    from: Option<&'static str>,
    amount: &'static str,
    /// The word before the culprit, and its column.
    culprit: [&'static str; 2],
}

const fn trouble(
    what: [&'static str; 2],
    question: &'static str,
    amount: &'static str,
    culprit: [&'static str; 2],
) -> TroublePart {
    TroublePart {
        what,
        question,
        from: None,
        amount,
        culprit,
    }
}

const TROUBLES: [TroublePart; 12] = [
    trouble(
        ["SYN of a flood", "SYNs of a flood"],
        "syn_flood",
        "unfinished",
        ["to", "victim"],
    ),
    trouble(
        ["likely SSH guess", "likely SSH guesses"],
        "ssh_brute_force",
        "connections",
        ["from", "client"],
    ),
    trouble(
        ["port scan", "port scans"],
        "port_scan",
        "1",
        ["from", "scanner"],
    ),
    trouble(
        ["failed handshake", "failed handshakes"],
        "failed_handshakes",
        "1",
        ["to", "server"],
    ),
    TroublePart {
        from: Some("(SELECT src FROM tcp WHERE retransmitted)"),
        ..trouble(
            ["retransmission", "retransmissions"],
            "retransmissions",
            "1",
            ["from", "src"],
        )
    },
    trouble(
        ["reset", "resets"],
        "resets_and_stalls",
        "resets",
        ["from", "src"],
    ),
    trouble(
        ["zero window", "zero windows"],
        "resets_and_stalls",
        "zero_windows",
        ["from", "src"],
    ),
    trouble(
        ["unanswered lookup", "unanswered lookups"],
        "dns_response_time",
        "unanswered",
        ["to", "server"],
    ),
    trouble(
        ["burst of NXDOMAIN", "bursts of NXDOMAIN"],
        "nxdomain_bursts",
        "1",
        ["to", "client"],
    ),
    trouble(
        ["HTTP error", "HTTP errors"],
        "http_errors",
        "responses",
        ["from", "server"],
    ),
    trouble(
        ["slow HTTP response", "slow HTTP responses"],
        "slow_servers",
        "slow",
        ["from", "server"],
    ),
    trouble(
        ["handshake of old TLS", "handshakes of old TLS"],
        "old_tls",
        "handshakes",
        ["with", "server"],
    ),
];

/// The queries of all parts.
pub fn scripts() -> Vec<Script> {
    let script = |name: &str, text: String| Script {
        name: name.into(),
        origin: name.into(),
        text,
    };
    let bin = format!("INTERVAL '{} ns'", Timeline::MIN_BIN_NS);
    let mut scripts = vec![
        script(
            TOTALS,
            "SELECT count(*), sum(len), min(ts), max(ts) FROM packets".into(),
        ),
        script(
            TIMELINE,
            format!("SELECT time_bucket({bin}, ts), count(*), sum(len) FROM packets GROUP BY 1"),
        ),
        script(CONNECTIONS, "SELECT count(*) FROM connections".into()),
    ];
    for part in &RANKINGS {
        let text = format!(
            "SELECT {} ORDER BY 2 DESC NULLS LAST, 1 DESC, 3 LIMIT {MAX_ENTRIES}",
            part.sql
        );
        scripts.push(script(part.title, text));
    }
    for TroublePart {
        what,
        question,
        from,
        amount,
        culprit: [_, culprit],
    } in &TROUBLES
    {
        let from = from.unwrap_or(question);
        let text = format!(
            "SELECT sum(n), arg_max(culprit, n), max(n) FROM (SELECT {culprit} AS culprit, sum({amount}) AS n FROM {from} GROUP BY 1)"
        );
        scripts.push(script(what[1], text));
    }
    scripts
}

/// The rows of each query, by its name. A query that gave none, or that failed, may have no entry.
#[derive(Default)]
pub struct Answers(pub HashMap<String, Table>);

impl Answers {
    /// A word of a query's first row.
    pub fn word(&self, query: &str, column: usize) -> Option<i64> {
        let table = self.0.get(query).filter(|table| table.rows > 0)?;
        table.columns.get(column)?.cell(0).word()
    }

    pub fn count(&self, query: &str, column: usize) -> Option<u64> {
        self.word(query, column)?.try_into().ok()
    }

    /// Those that have any entry. They go by bytes, or by their counts if they have none.
    pub fn rankings(&self) -> Vec<Ranking> {
        let mut rankings = Vec::new();
        for part in &RANKINGS {
            let Some(table) = self.0.get(part.title).filter(|table| table.rows > 0) else {
                continue;
            };
            let total_count = if part.title == DNS_NAMES {
                self.word(part.title, 3)
            } else {
                self.word(TOTALS, 0)
            };
            let entry_of = |row| {
                let cells: Vec<Cell<'_>> = table
                    .columns
                    .iter()
                    .map(|column| column.cell(row))
                    .collect();
                let (value, total, show): (_, _, fn(f64) -> String) = match cells[1].word() {
                    Some(bytes) => (bytes, self.word(TOTALS, 1), units::bytes),
                    None => (cells[0].word().unwrap_or(0), total_count, units::count),
                };
                Entry {
                    name: (part.name_of)(&cells[2..]),
                    amount: show(value as f64),
                    share: value as f64 / total.unwrap_or(value).max(1) as f64,
                }
            };
            rankings.push(Ranking {
                title: part.title,
                question: part.question,
                entries: (0..table.rows).map(entry_of).collect(),
            });
        }
        rankings
    }

    /// Those that were seen.
    pub fn troubles(&self) -> Vec<Trouble> {
        let mut troubles = Vec::new();
        for part in &TROUBLES {
            let query = part.what[1];
            let Some(count @ 1..) = self.count(query, 0) else {
                continue;
            };
            let culprit = shown(Type::Address, self.0[query].columns[1].cell(0));
            let example = match self.count(query, 2) {
                Some(most) if most == count => format!(" {} {culprit}", part.culprit[0]),
                Some(most @ 2..) => {
                    format!(" ({} {} {culprit})", HumanCount(most), part.culprit[0])
                }
                _ => String::new(),
            };
            troubles.push(Trouble {
                count,
                what: part.what,
                example,
                question: part.question,
            });
        }
        troubles
    }
}

/// From the IP protocol, the lower port and the EtherType.
fn protocol_name(cells: &[Cell<'_>]) -> String {
    let named = |set, number: i64, otherwise: String| {
        name_of_number(set, number).map_or(otherwise, String::from)
    };
    let Some(protocol) = cells[0].word() else {
        return match cells[2].word() {
            Some(ether_type) => named(
                ValueSet::EtherType,
                ether_type,
                format!("ethertype {ether_type:#06x}"),
            ),
            None => "not IP".into(),
        };
    };
    let protocol = named(ValueSet::Protocol, protocol, format!("proto {protocol}"));
    match cells[1].word() {
        Some(port) if let Some(service) = name_of_number(ValueSet::Port, port) => {
            format!("{protocol} {port} ({service})")
        }
        Some(port) => format!("{protocol} {port}"),
        None => protocol,
    }
}
