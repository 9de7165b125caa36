//! Writes packets as a pcap or pcapng file, little-endian. The file is valid after each packet.
//!
//! The file's header waits for the first packet, whose link type it must name. pcapng follows
//! draft-ietf-opsawg-pcapng. pcap-parser's serialiser is not used, since it allocates for each packet.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use pcap_parser::{EPB_MAGIC, IDB_MAGIC, SHB_MAGIC};

use super::block::{MIN_BLOCK_BYTES, WORD_BYTES};
use super::header::{CaptureHeader, InputHeaders};
use super::pcap;
use super::pcapng::{BYTE_ORDER_MAGIC, MAX_INTERFACES};
use crate::column::time::SECOND_NS;
use crate::error::Error;

/// Version 1.0, as two little-endian halves.
const PCAPNG_VERSION: u32 = 1;
/// Each half of a section's length, where that is not given.
const UNKNOWN_LENGTH: u32 = u32::MAX;
/// The option `if_tsresol`: its code, 9, and its length, 1, as two little-endian halves.
const RESOLUTION_OPTION: u32 = 0x0001_0009;
/// That option's value for ticks of 10⁻⁹ s.
const NANOSECOND_RESOLUTION: u32 = 9;
const END_OF_OPTIONS: u32 = 0;
/// A snap length that sets no limit.
const NO_SNAP_LEN: u32 = 0;

/// A pcap record's seconds are 32 bits with no sign.
const PCAP_END_NS: i64 = (1 << 32) * SECOND_NS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureFormat {
    Pcap,
    Pcapng,
}

/// A packet as its input gave it.
pub struct CapturedPacket<'a> {
    pub time_ns: i64,
    pub wire_len: u32,
    /// The number of its interface in its input.
    pub iface: u32,
    pub link: u16,
    pub frame: &'a [u8],
}

/// Writes one file. If the format can't hold a packet, the error wraps an [`Error`] and the file stays valid.
pub struct CaptureWriter<W> {
    out: W,
    input_headers: Arc<InputHeaders>,
    written: Written,
}

/// What the file has declared so far.
enum Written {
    Pcap {
        header: Option<CaptureHeader>,
    },
    Pcapng {
        /// The file's number for each interface, in order of their first packets.
        interfaces: HashMap<InputInterface, u32, foldhash::fast::RandomState>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct InputInterface {
    iface: u32,
    link: u16,
}

impl<W: Write> CaptureWriter<W> {
    pub fn new(out: W, format: CaptureFormat, input_headers: Arc<InputHeaders>) -> Self {
        let written = match format {
            CaptureFormat::Pcap => Written::Pcap { header: None },
            CaptureFormat::Pcapng => Written::Pcapng {
                interfaces: HashMap::default(),
            },
        };
        Self {
            out,
            input_headers,
            written,
        }
    }

    pub fn write(&mut self, packet: &CapturedPacket<'_>) -> io::Result<()> {
        if packet.time_ns < 0 {
            return Err(refusal(
                "a packet's time is before 1970, which can't be written; \
                 leave it out with WHERE epoch_ns(ts) >= 0",
            ));
        }
        let out = &mut self.out;
        match &mut self.written {
            Written::Pcap { header } => {
                let header = match header {
                    Some(header) => header,
                    None => header.insert(start_pcap(out, &self.input_headers, packet.link)?),
                };
                check_fits_pcap(*header, packet)?;
                let wire_len = packet.wire_len as usize;
                pcap::write_record_in_ticks(
                    out,
                    header.tick_ns(),
                    packet.time_ns,
                    wire_len,
                    packet.frame,
                )
            }
            Written::Pcapng { interfaces } => {
                let interface = InputInterface {
                    iface: packet.iface,
                    link: packet.link,
                };
                if let Some(&number) = interfaces.get(&interface) {
                    return write_packet_block(out, number, packet);
                }
                if interfaces.len() == MAX_INTERFACES {
                    return Err(refusal(format!(
                        "the packets have more than the limit of {MAX_INTERFACES} interfaces"
                    )));
                }
                let number = interfaces.len() as u32;
                interfaces.insert(interface, number);
                write_interface_block(out, number, packet.link)?;
                write_packet_block(out, number, packet)
            }
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// Completes the file. One with no packets gets the link type of the inputs.
    pub fn finish(&mut self) -> io::Result<()> {
        let header = self.input_headers.merged();
        match &self.written {
            Written::Pcap { header: None } => pcap::write_file_header(&mut self.out, header)?,
            // libpcap refuses a section with no interface.
            Written::Pcapng { interfaces } if interfaces.is_empty() => {
                write_interface_block(&mut self.out, 0, header.link())?;
            }
            Written::Pcap { .. } | Written::Pcapng { .. } => {}
        }
        self.flush()
    }
}

fn refusal(message: impl Into<String>) -> io::Error {
    io::Error::other(Error::failure(message))
}

/// Writes the header of a pcap file whose first packet has this link type.
fn start_pcap(out: &mut impl Write, inputs: &InputHeaders, link: u16) -> io::Result<CaptureHeader> {
    let mut header = inputs.merged();
    if header.link() != link {
        header.link_field = link.into();
    }
    pcap::write_file_header(out, header)?;
    Ok(header)
}

fn check_fits_pcap(header: CaptureHeader, packet: &CapturedPacket<'_>) -> io::Result<()> {
    let problem = if packet.link != header.link() {
        format!(
            "the packets have link types {} and {}, and a pcap file holds only one",
            header.link(),
            packet.link
        )
    } else if packet.time_ns % header.tick_ns() != 0 {
        "the pcap file has microseconds, as the input had at its start, \
         and a later packet has nanoseconds"
            .into()
    } else if packet.time_ns >= PCAP_END_NS {
        "a packet's time is after 2106, which a pcap file can't hold".into()
    } else {
        return Ok(());
    };
    Err(refusal(format!(
        "{problem}; write pcapng, with -w FILE.pcapng"
    )))
}

/// Describes the interface of this number. The first also starts the section.
fn write_interface_block(out: &mut impl Write, number: u32, link: u16) -> io::Result<()> {
    if number == 0 {
        let section = [
            BYTE_ORDER_MAGIC,
            PCAPNG_VERSION,
            UNKNOWN_LENGTH,
            UNKNOWN_LENGTH,
        ];
        write_block(out, SHB_MAGIC, section, &[])?;
    }
    let interface = [
        link.into(),
        NO_SNAP_LEN,
        RESOLUTION_OPTION,
        NANOSECOND_RESOLUTION,
        END_OF_OPTIONS,
    ];
    write_block(out, IDB_MAGIC, interface, &[])
}

fn write_packet_block(
    out: &mut impl Write,
    interface_number: u32,
    packet: &CapturedPacket<'_>,
) -> io::Result<()> {
    let words = [
        interface_number,
        (packet.time_ns >> 32) as u32,
        packet.time_ns as u32,
        packet.frame.len() as u32,
        packet.wire_len,
    ];
    write_block(out, EPB_MAGIC, words, packet.frame)
}

/// A block whose body is `words`, and then `data` with zeros up to a whole word.
fn write_block<const N: usize>(
    out: &mut impl Write,
    block_type: u32,
    words: [u32; N],
    data: &[u8],
) -> io::Result<()> {
    let padded_bytes = data.len().next_multiple_of(WORD_BYTES);
    let length = (MIN_BLOCK_BYTES + N * WORD_BYTES + padded_bytes) as u32;
    out.write_all([block_type, length].map(u32::to_le_bytes).as_flattened())?;
    out.write_all(words.map(u32::to_le_bytes).as_flattened())?;
    out.write_all(data)?;
    out.write_all(&[0; WORD_BYTES][..padded_bytes - data.len()])?;
    out.write_all(&length.to_le_bytes())
}
