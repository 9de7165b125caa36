//! The classic pcap format: either byte order, micro- or nanoseconds, and the modified form with longer headers.

use std::io::{self, Write};

use pcap_parser::{
    parse_pcap_frame, parse_pcap_frame_be, parse_pcap_frame_modified, parse_pcap_header,
};

use super::{Framed, MAX_RECORD_BYTES, Stop, too_large};
use crate::column::time::SECOND_NS;
use crate::input::source::chunk::Record;

const HEADER_BYTES: usize = 24;

#[derive(Default)]
pub struct Pcap {
    header: Option<pcap_parser::PcapHeader>,
}

impl Pcap {
    pub fn recognises(magic: [u8; 4]) -> bool {
        matches!(
            u32::from_le_bytes(magic),
            0xa1b2_c3d4 | 0xa1b2_3c4d | 0xa1b2_cd34 | 0xd4c3_b2a1 | 0x4d3c_b2a1
        )
    }

    pub fn frame(&mut self, bytes: &[u8], framed: &mut Framed) {
        if self.header.is_none() {
            self.header = parse_pcap_header(bytes).ok().map(|(_, header)| header);
            framed.used = self.header.as_ref().map_or(0, |_| HEADER_BYTES);
            framed
                .links
                .extend(self.header.iter().map(|header| header.network.0 as u16));
        }
        let Some(header) = &self.header else { return };
        // The upper bits of the link type tell only of a frame check sequence.
        let (link, tick_ns) = (
            header.network.0 as u16,
            if header.is_nanosecond_precision() {
                1
            } else {
                1_000
            },
        );
        macro_rules! take_records {
            ($parse:path) => {{
                let mut rest = &bytes[framed.used..];
                while let Ok((after, record)) = $parse(rest) {
                    if (record.ts_sec | record.ts_usec | record.origlen) == 0
                        || record.data.len() > MAX_RECORD_BYTES
                    {
                        break;
                    }
                    let end = (bytes.len() - after.len()) as u32;
                    framed.times.push(
                        i64::from(record.ts_sec) * SECOND_NS + i64::from(record.ts_usec) * tick_ns,
                    );
                    framed.records.push(Record {
                        start: end - record.caplen,
                        end,
                        wire_len: record.origlen,
                        iface: 0,
                        link,
                    });
                    rest = after;
                }
                rest
            }};
        }
        let rest = match (header.is_bigendian(), header.is_modified_format()) {
            (true, _) => take_records!(parse_pcap_frame_be),
            (_, true) => take_records!(parse_pcap_frame_modified),
            _ => take_records!(parse_pcap_frame),
        };
        framed.used = bytes.len() - rest.len();
        if let Some(([sec, fraction, captured, wire], _)) =
            rest.as_chunks::<4>().0.split_first_chunk()
        {
            let captured = if header.is_bigendian() {
                u32::from_be_bytes(*captured)
            } else {
                u32::from_le_bytes(*captured)
            };
            let is_blank = [sec, fraction, wire] == [&[0; 4]; 3];
            framed.stop = too_large(captured as usize).or_else(|| {
                is_blank.then(|| Stop::Damage("zeros stand where a record should".into()))
            });
        }
    }
}

/// Starts a pcap file with nanosecond times.
pub fn write_header(out: &mut impl Write, link: u16) -> io::Result<()> {
    out.write_all(
        [0xa1b2_3c4d, 0x0004_0002, 0, 0, 1 << 18, link.into()]
            .map(u32::to_le_bytes)
            .as_flattened(),
    )
}

pub fn write_record(
    out: &mut impl Write,
    time_ns: i64,
    wire_len: usize,
    frame: &[u8],
) -> io::Result<()> {
    let second = u32::try_from(time_ns.div_euclid(SECOND_NS))
        .map_err(|_| io::Error::other("a time is not between 1970 and 2106"))?;
    out.write_all(
        [
            second,
            (time_ns % SECOND_NS) as u32,
            frame.len() as u32,
            wire_len as u32,
        ]
        .map(u32::to_le_bytes)
        .as_flattened(),
    )?;
    out.write_all(frame)
}
