//! The text traces of the Internet Traffic Archive, in any form that people save them.
//!
//! `line` defines what a line means. `usual` and `vector` are quicker ways to the same result for tidy lines, and
//! leave any other line to it.

mod head;
mod line;
mod lines;
mod usual;
#[cfg(target_arch = "x86_64")]
mod vector;

pub use head::{Head, read_head};
pub use line::without_comment;
pub use lines::Lines;

use self::line::Kind;
use super::chunk::{Body, Chunk, Fault, FaultKind};
use crate::column::text::printable;

const MAX_LINE_BYTES: usize = 1 << 16;

/// Bad lines past this many in a chunk are counted with the last one that is named.
const MAX_NAMED: usize = 5;

/// What a file's first lines show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    kind: Kind,
    separator: u8,
}

/// The first line, and what follows its end.
fn split_line(bytes: &[u8]) -> (&[u8], &[u8]) {
    let (line, rest) = bytes.split_at(memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len()));
    (
        line,
        rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or(rest),
    )
}

/// Where the first line that is over the limit starts. It leaps by the limit, so it reads only a few bytes.
pub fn find_long_line(bytes: &[u8]) -> Option<usize> {
    let mut start = 0;
    while let Some(leap) = bytes.get(start..=start + MAX_LINE_BYTES) {
        let Some(end) = memchr::memrchr2(b'\n', b'\r', leap) else {
            return Some(start);
        };
        start += end + 1;
    }
    None
}

/// Parses whole lines; only the input's last line may lack its end.
pub fn parse(bytes: &[u8], layout: Layout) -> Chunk {
    parse_with(bytes, layout, true)
}

fn parse_with(bytes: &[u8], layout: Layout, quickly: bool) -> Chunk {
    let mut out = lines::Builder::new(bytes.len() / 24);
    let (mut at, mut skipped, mut faults) = (0, 0, Vec::<Fault>::new());
    let mut has_doubted = false;
    loop {
        #[cfg(target_arch = "x86_64")]
        if quickly {
            at = vector::parse(bytes, at, layout, &mut out);
        }
        if at == bytes.len() {
            break;
        }
        let (text, rest) = split_line(&bytes[at..]);
        let is_unfinished = at + text.len() == bytes.len();
        at = bytes.len() - rest.len();
        let (row, number) = (out.len() as u64, out.len() as u64 + skipped + 1);
        let mut fault = |message: String, kind| match faults.get_mut(MAX_NAMED) {
            Some(Fault {
                kind: FaultKind::BadLines(count),
                ..
            }) if kind != FaultKind::Notice => *count += 1,
            _ => faults.push(Fault {
                row,
                line: Some(number),
                message,
                kind,
            }),
        };
        let parsed = quickly
            .then(|| usual::parse(text, layout))
            .flatten()
            .map_or_else(|| line::parse(text), |line| Ok(Some(line)));
        let reason = match parsed {
            Ok(None) => None,
            Ok(Some(line)) if line.kind < layout.kind && is_unfinished => {
                Some("the file ends in the middle of it".into())
            }
            Ok(Some(line))
                if line.kind < layout.kind && matches!(text, [b',' | b';' | b'\t', ..]) =>
            {
                Some("column 1 is empty".into())
            }
            Ok(Some(line))
                if line.kind != layout.kind
                    && (line.kind == Kind::Time || layout.kind == Kind::Time) =>
            {
                Some(format!(
                    "it has {} columns where others have {}",
                    line.kind as u8, layout.kind as u8
                ))
            }
            Ok(Some(line)) => {
                let doubt = if line.kind != layout.kind {
                    Some(
                        "lines differ in their number of columns: five are read as UDP, and six or eight as TCP",
                    )
                } else {
                    (line.kind == Kind::Udp && matches!(text, [.., b',' | b';' | b'\t']))
                        .then_some("lines whose sixth column is empty are read as UDP")
                };
                if let Some(message) = doubt.filter(|_| !std::mem::replace(&mut has_doubted, true))
                {
                    faults.push(Fault {
                        row,
                        line: None,
                        message: message.into(),
                        kind: FaultKind::Notice,
                    });
                }
                out.push(&line);
                continue;
            }
            Err(reason) => Some(reason),
        };
        skipped += 1;
        if let Some(reason) = reason {
            fault(
                format!("skipped `{}`: {reason}", excerpt(text)),
                FaultKind::BadLines(1),
            );
        }
    }
    let (times, body) = out.finish();
    Chunk {
        lines: times.len() as u64 + skipped,
        times,
        body: Body::Lines(body.into()),
        faults,
    }
}

fn excerpt(line: &[u8]) -> String {
    let more = if line.len() > 60 { "…" } else { "" };
    format!(
        "{}{more}",
        printable(&String::from_utf8_lossy(&line[..line.len().min(60)]).replace('\t', " "))
    )
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::input::packet::PacketColumn;

    #[test]
    fn the_quick_paths_agree_with_the_plain_one() {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(7);
        for round in 0..60 {
            let layout = Layout {
                kind: [Kind::Udp, Kind::Tcp][round % 2],
                separator: b" \t,"[round % 3],
            };
            let mut text = Vec::new();
            for _ in 0..300 {
                let ends = [b'.']
                    .into_iter()
                    .chain([layout.separator; 6])
                    .take(layout.kind as usize);
                for (field, end) in ends.chain([b'\n']).enumerate() {
                    let most = if rng.random_ratio(1, 30) {
                        12
                    } else {
                        [10, 9, 8, 8, 5, 4, 5][field]
                    };
                    text.extend(
                        (0..rng.random_range(1..=most)).map(|_| rng.random_range(b'0'..=b'9')),
                    );
                    text.extend((end == b'\n' && round % 5 == 0).then_some(b'\r'));
                    text.push(end);
                }
            }
            for _ in 0..30 {
                let at = rng.random_range(0..text.len());
                text[at] = b" \t,.\n\r#x-0\xff"[rng.random_range(0..11)];
            }
            let [quick, plain] = [true, false].map(|quickly| {
                let Chunk {
                    times,
                    body: Body::Lines(body),
                    faults,
                    lines,
                } = parse_with(&text, layout, quickly)
                else {
                    panic!()
                };
                let columns = PacketColumn::ALL.iter().map(|&field| {
                    format!(
                        "{:?}",
                        Vec::from_iter(body.read(field, 0..times.len()).cells())
                    )
                });
                (
                    Vec::from_iter(columns),
                    times,
                    Vec::from_iter(faults.into_iter().map(|fault| (fault.line, fault.message))),
                    lines,
                )
            });
            assert!(quick.1.len() > 100);
            assert_eq!(quick, plain);
        }
    }
}
