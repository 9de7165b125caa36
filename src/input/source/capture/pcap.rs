//! The classic pcap format: either byte order, micro- or nanoseconds, and the modified form with longer headers.

use std::io::{self, Write};

use pcap_parser::{PcapHeader, SHB_MAGIC, parse_pcap_header};

use super::framed::{Framed, MAX_RECORD_BYTES, Record, Stop};
use super::header::{CaptureHeader, MICROSECOND_NS};
use crate::column::time::SECOND_NS;
use crate::memory::prefetch_at;

const MICROSECOND_MAGIC: u32 = 0xa1b2_c3d4;
const NANOSECOND_MAGIC: u32 = 0xa1b2_3c4d;
const MODIFIED_MAGIC: u32 = 0xa1b2_cd34;

const FILE_HEADER_BYTES: usize = 24;
const RECORD_HEADER_BYTES: usize = 16;
const MODIFIED_RECORD_HEADER_BYTES: usize = 24;

/// The bytes this far ahead are fetched from memory while a record is read.
const PREFETCH_BYTES: usize = 1024;

/// Version 2.4, as two little-endian halves.
const WRITTEN_VERSION: u32 = 0x0004_0002;

/// The framer of one pcap file.
#[derive(Clone, Default)]
pub struct Pcap {
    /// `None` until the file's header has been read.
    header: Option<PcapHeader>,
}

impl Pcap {
    /// Whether a file that starts with these bytes is one that this can read.
    pub fn recognises(magic: [u8; 4]) -> bool {
        let little_endian = u32::from_le_bytes(magic);
        let big_endian = u32::from_be_bytes(magic);
        matches!(
            little_endian,
            MICROSECOND_MAGIC | NANOSECOND_MAGIC | MODIFIED_MAGIC
        ) || matches!(big_endian, MICROSECOND_MAGIC | NANOSECOND_MAGIC)
    }

    /// Finds the whole records in `bytes`, which start where the last call stopped.
    pub fn split_records(&mut self, bytes: &[u8]) -> Framed {
        let mut framed = Framed::for_buffer(bytes.len());
        loop {
            if self.header.is_none()
                && let Ok((_, header)) = parse_pcap_header(&bytes[framed.used_bytes..])
            {
                framed.used_bytes += FILE_HEADER_BYTES;
                framed.links.push(link_type(&header));
                capture_header(&header).merge_into(&mut framed.header);
                self.header = Some(header);
            }
            let Some(header) = &self.header else {
                return framed;
            };
            framed.is_big_endian = header.is_bigendian();
            if framed.is_big_endian {
                take_records(bytes, header, &mut framed, u32::from_be_bytes);
            } else {
                take_records(bytes, header, &mut framed, u32::from_le_bytes);
            }

            // A file of the same kind goes on in the same chunk, however small the files are.
            let next_header = parse_pcap_header(&bytes[framed.used_bytes..]);
            match (&framed.stop, next_header) {
                (Some(Stop::NextFile), Ok((_, next)))
                    if next.is_bigendian() == framed.is_big_endian =>
                {
                    framed.stop = None;
                    self.header = None;
                }
                _ => return framed,
            }
        }
    }

    /// Whether a file's header starts these bytes. A record with no bytes has the same only at a few exact times.
    pub fn starts_file(bytes: &[u8]) -> bool {
        let &[magic, version, ..] = bytes.as_chunks().0 else {
            return false;
        };
        Self::recognises(magic) && matches!(version, [2, 0, 4, 0] | [0, 2, 0, 4])
    }
}

/// The upper bits of the header's field tell only of a frame check sequence.
fn link_type(header: &PcapHeader) -> u16 {
    header.network.0 as u16
}

fn capture_header(header: &PcapHeader) -> CaptureHeader {
    let mut declared = CaptureHeader::of_link(link_type(header));
    declared.link_field = header.network.0 as u32;
    declared.has_microseconds = !header.is_nanosecond_precision();
    // Zero sets no limit. The modified form's limit leaves out the Ethernet header.
    if header.snaplen != 0 && !header.is_modified_format() {
        declared.snap_len = header.snaplen;
    }
    declared
}

/// Takes records for as long as they are whole and sound, and notes why the next was not taken if its header is there to
/// tell. `read` gives a word of a record's header.
#[inline(always)]
fn take_records(
    bytes: &[u8],
    header: &PcapHeader,
    framed: &mut Framed,
    read: impl Fn([u8; 4]) -> u32,
) {
    let link = link_type(header).into();
    let tick_ns = if header.is_nanosecond_precision() {
        1
    } else {
        MICROSECOND_NS
    };
    let header_bytes = if header.is_modified_format() {
        MODIFIED_RECORD_HEADER_BYTES
    } else {
        RECORD_HEADER_BYTES
    };
    let mut offset = framed.used_bytes;
    while let Some(words) = bytes[offset..].as_chunks().0.first_chunk() {
        // Each header gives the place of the next, so the processor can't tell what to fetch.
        prefetch_at(bytes, offset + PREFETCH_BYTES);
        let [seconds, fraction, captured_len, wire_len] = words.map(&read);
        let captured_bytes = captured_len as usize;
        // Where these two would be, a pcap file's header has zeros, and a pcapng file's has a large number.
        if captured_bytes > MAX_RECORD_BYTES || wire_len == 0 {
            std::hint::cold_path();
            if Pcap::starts_file(&bytes[offset..]) || seconds == SHB_MAGIC {
                framed.stop = Some(Stop::NextFile);
            } else if captured_bytes > MAX_RECORD_BYTES {
                framed.stop = Some(Stop::too_large(captured_bytes));
            } else if seconds | fraction == 0 {
                framed.stop = Some(Stop::damage("zeros stand where a record should"));
            }
            if framed.stop.is_some() {
                break;
            }
        }
        let start = offset + header_bytes;
        let end = start + captured_bytes;
        if end > bytes.len() {
            framed.next_record_bytes = end - offset;
            break;
        }
        let time_ns = i64::from(seconds) * SECOND_NS + i64::from(fraction) * tick_ns;
        framed.times.push(time_ns);
        framed.records.push(Record {
            start: start as u32,
            end: end as u32,
            wire_len,
            iface: 0,
            link,
        });
        offset = end;
    }
    framed.used_bytes = offset;
}

/// Starts a pcap file with nanosecond times.
pub fn write_header(out: &mut impl Write, link: u16) -> io::Result<()> {
    write_file_header(out, CaptureHeader::of_link(link))
}

pub(super) fn write_file_header(out: &mut impl Write, header: CaptureHeader) -> io::Result<()> {
    let magic = if header.has_microseconds {
        MICROSECOND_MAGIC
    } else {
        NANOSECOND_MAGIC
    };
    // The two zeros are the unused time zone and accuracy.
    let words = [
        magic,
        WRITTEN_VERSION,
        0,
        0,
        header.snap_len,
        header.link_field,
    ];
    out.write_all(words.map(u32::to_le_bytes).as_flattened())
}

/// Adds a record to a file that [`write_header`] started.
pub fn write_record(
    out: &mut impl Write,
    time_ns: i64,
    wire_len: usize,
    frame: &[u8],
) -> io::Result<()> {
    write_record_in_ticks(out, 1, time_ns, wire_len, frame)
}

/// Adds a record to a file whose fractions of a second count ticks of `tick_ns`.
#[inline]
pub(super) fn write_record_in_ticks(
    out: &mut impl Write,
    tick_ns: i64,
    time_ns: i64,
    wire_len: usize,
    frame: &[u8],
) -> io::Result<()> {
    let seconds = u32::try_from(time_ns.div_euclid(SECOND_NS))
        .map_err(|_| io::Error::other("a time is not between 1970 and 2106"))?;
    let fraction = (time_ns % SECOND_NS / tick_ns) as u32;
    let words = [seconds, fraction, frame.len() as u32, wire_len as u32];
    out.write_all(words.map(u32::to_le_bytes).as_flattened())?;
    out.write_all(frame)
}
