//! The pcapng format. Byte order and interfaces start afresh in each section.
//!
//! A block is a run of 32-bit words: its type, its length in bytes, its body, and its length again. pcap-parser reads
//! the interface blocks. Packet blocks are read here, since it would allocate for the options of each, and doesn't
//! know the obsolete kind.

use pcap_parser::{
    EPB_MAGIC, IDB_MAGIC, SHB_MAGIC, SPB_MAGIC, parse_interfacedescriptionblock_be,
    parse_interfacedescriptionblock_le,
};

use super::framed::{Framed, MAX_RECORD_BYTES, Record, Stop};
use super::header::{CaptureHeader, MICROSECOND_NS};
use crate::column::time::SECOND_NS;
use crate::input::packet::UNTIMED;

/// The type of the packet block that the enhanced one replaced.
const OBSOLETE_PACKET_MAGIC: u32 = 2;
/// The third word of a section's header, in the section's byte order.
pub(super) const BYTE_ORDER_MAGIC: u32 = 0x1a2b_3c4d;

pub(super) const WORD_BYTES: usize = 4;
/// A block with no body.
pub(super) const MIN_BLOCK_BYTES: usize = 12;
/// Where the frame starts in an enhanced or obsolete packet block, and in a simple one.
const TIMED_FRAME_OFFSET: usize = 28;
const SIMPLE_FRAME_OFFSET: usize = 12;

/// Set in `if_tsresol` if the other bits are a power of two, not of ten.
const BINARY_RESOLUTION_FLAG: u8 = 0x80;

/// Bounds what a file of nothing but interface blocks can make us hold.
pub(super) const MAX_INTERFACES: usize = 1 << 16;

/// The framer of one pcapng file.
#[derive(Default)]
pub struct Pcapng {
    /// The byte order of the current section.
    is_big_endian: bool,
    /// The interfaces that the current section has described, by number.
    interfaces: Vec<Interface>,
}

struct Interface {
    link: u16,
    /// The most bytes that are captured of a frame.
    snap_len: u32,
    ticks_per_second: i128,
    /// 0 unless a tick is a whole number of nanoseconds, which saves a division for each packet.
    tick_ns: i128,
    /// What is added to every time.
    offset_ns: i128,
}

/// A whole block.
#[derive(Clone, Copy)]
struct Block<'a> {
    words: &'a [[u8; WORD_BYTES]],
    is_big_endian: bool,
}

/// What a packet block of any kind says before its frame.
struct PacketHeader {
    iface: u32,
    /// A simple packet block has neither a time nor a captured length.
    ticks: Option<u64>,
    captured_len: Option<u32>,
    wire_len: u32,
    /// Where the frame starts in the block.
    frame_offset: usize,
}

impl Pcapng {
    /// Whether these bytes start a section, as they do a file. They are the same in either byte order.
    pub fn recognises(magic: [u8; 4]) -> bool {
        u32::from_le_bytes(magic) == SHB_MAGIC
    }

    /// Finds the packets in the whole blocks of `bytes`, which start where the last call stopped.
    pub fn split_records(&mut self, bytes: &[u8]) -> Framed {
        let mut framed = Framed::for_buffer(bytes.len());
        framed.stop = self.take_blocks(bytes, &mut framed).err();
        framed
    }

    fn take_blocks(&mut self, bytes: &[u8], framed: &mut Framed) -> Result<(), Stop> {
        while let Some(block) = self.next_block(bytes, framed)? {
            if block.word(0) == IDB_MAGIC {
                self.add_interface(block, framed)?;
            } else if let Some(header) = block.packet_header()? {
                self.add_packet(block, &header, framed)?;
            }
            framed.used_bytes += block.len_bytes();
        }
        Ok(())
    }

    /// The first block that has not been taken, or `None` if it is not all there.
    #[inline]
    fn next_block<'a>(
        &mut self,
        bytes: &'a [u8],
        framed: &mut Framed,
    ) -> Result<Option<Block<'a>>, Stop> {
        let (words, _) = bytes[framed.used_bytes..].as_chunks::<WORD_BYTES>();
        let &[block_type, length_word, byte_order, ..] = words else {
            return Ok(None);
        };
        if Self::recognises(block_type) {
            self.start_section(byte_order)?;
        }
        let length = read_word(length_word, self.is_big_endian) as usize;
        if length > MAX_RECORD_BYTES {
            return Err(Stop::too_large(length));
        }
        if length < MIN_BLOCK_BYTES || !length.is_multiple_of(WORD_BYTES) {
            return Err(Stop::damage("a block has an impossible length"));
        }
        let Some(words) = words.get(..length / WORD_BYTES) else {
            framed.next_record_bytes = length;
            return Ok(None);
        };
        if words.last() != Some(&length_word) {
            return Err(Stop::damage("a block's two lengths differ"));
        }
        Ok(Some(Block {
            words,
            is_big_endian: self.is_big_endian,
        }))
    }

    fn start_section(&mut self, byte_order: [u8; WORD_BYTES]) -> Result<(), Stop> {
        self.is_big_endian = u32::from_be_bytes(byte_order) == BYTE_ORDER_MAGIC;
        if read_word(byte_order, self.is_big_endian) != BYTE_ORDER_MAGIC {
            return Err(Stop::damage("a section has no byte-order mark"));
        }
        self.interfaces.clear();
        Ok(())
    }

    #[inline]
    fn add_packet(
        &self,
        block: Block<'_>,
        header: &PacketHeader,
        framed: &mut Framed,
    ) -> Result<(), Stop> {
        let Some(interface) = self.interfaces.get(header.iface as usize) else {
            return Err(Stop::damage(
                "a packet names an interface that was not described",
            ));
        };
        let room_bytes = (block.len_bytes() - header.frame_offset - WORD_BYTES) as u32;
        let captured_len = match header.captured_len {
            Some(captured_len) => captured_len,
            None => header.wire_len.min(interface.snap_len).min(room_bytes),
        };
        if captured_len > room_bytes {
            return Err(Stop::damage("a packet is longer than its block"));
        }
        let start = (framed.used_bytes + header.frame_offset) as u32;
        framed.times.push(
            header
                .ticks
                .map_or(UNTIMED, |ticks| interface.time_ns(ticks)),
        );
        framed.records.push(Record {
            start,
            end: start + captured_len,
            wire_len: header.wire_len,
            iface: header.iface,
            link: interface.link,
        });
        Ok(())
    }

    fn add_interface(&mut self, block: Block<'_>, framed: &mut Framed) -> Result<(), Stop> {
        if self.interfaces.len() == MAX_INTERFACES {
            return Err(Stop::Limit(format!(
                "a section has more than the limit of {MAX_INTERFACES} interfaces"
            )));
        }
        let interface = Interface::parse(block)?;
        framed.links.push(interface.link);
        if framed.records.is_empty() {
            interface.header().merge_into(&mut framed.header);
        }
        self.interfaces.push(interface);
        Ok(())
    }
}

#[inline]
fn read_word(word: [u8; WORD_BYTES], is_big_endian: bool) -> u32 {
    if is_big_endian {
        u32::from_be_bytes(word)
    } else {
        u32::from_le_bytes(word)
    }
}

impl Block<'_> {
    #[inline]
    fn len_bytes(self) -> usize {
        self.words.len() * WORD_BYTES
    }

    #[inline]
    fn word(self, index: usize) -> u32 {
        read_word(self.words[index], self.is_big_endian)
    }

    /// `None` if it is no packet block.
    #[inline]
    fn packet_header(self) -> Result<Option<PacketHeader>, Stop> {
        let block_type = self.word(0);
        match block_type {
            EPB_MAGIC | OBSOLETE_PACKET_MAGIC if self.len_bytes() > TIMED_FRAME_OFFSET => {
                // In an obsolete block the interface is only the first half of its word.
                let iface = if block_type == EPB_MAGIC {
                    self.word(2)
                } else if self.is_big_endian {
                    self.word(2) >> 16
                } else {
                    self.word(2) & 0xffff
                };
                Ok(Some(PacketHeader {
                    iface,
                    ticks: Some(u64::from(self.word(3)) << 32 | u64::from(self.word(4))),
                    captured_len: Some(self.word(5)),
                    wire_len: self.word(6),
                    frame_offset: TIMED_FRAME_OFFSET,
                }))
            }
            SPB_MAGIC if self.len_bytes() > SIMPLE_FRAME_OFFSET => Ok(Some(PacketHeader {
                iface: 0,
                ticks: None,
                captured_len: None,
                wire_len: self.word(2),
                frame_offset: SIMPLE_FRAME_OFFSET,
            })),
            EPB_MAGIC | OBSOLETE_PACKET_MAGIC | SPB_MAGIC => {
                Err(Stop::damage("a packet block is too short"))
            }
            _ => Ok(None),
        }
    }
}

impl Interface {
    fn parse(block: Block<'_>) -> Result<Self, Stop> {
        let parse = if block.is_big_endian {
            parse_interfacedescriptionblock_be
        } else {
            parse_interfacedescriptionblock_le
        };
        let Ok((_, description)) = parse(block.words.as_flattened()) else {
            return Err(Stop::damage("an interface block can't be read"));
        };
        // pcap-parser reads the offset as little-endian in any section, and has no powers of two.
        let offset_seconds = if block.is_big_endian {
            description.if_tsoffset.swap_bytes()
        } else {
            description.if_tsoffset
        };
        let is_binary = description.if_tsresol & BINARY_RESOLUTION_FLAG != 0;
        let base: i128 = if is_binary { 2 } else { 10 };
        let exponent = description.if_tsresol & !BINARY_RESOLUTION_FLAG;
        let ticks_per_second = base.saturating_pow(exponent.into());
        let second_ns = i128::from(SECOND_NS);
        Ok(Self {
            link: description.linktype.0 as u16,
            snap_len: match description.snaplen {
                0 => u32::MAX,
                snap_len => snap_len,
            },
            ticks_per_second,
            tick_ns: if second_ns % ticks_per_second == 0 {
                second_ns / ticks_per_second
            } else {
                0
            },
            offset_ns: i128::from(offset_seconds) * second_ns,
        })
    }

    /// Its snap length is left out, since a later interface may have a greater one.
    fn header(&self) -> CaptureHeader {
        CaptureHeader {
            has_microseconds: self.tick_ns > 0 && self.tick_ns % i128::from(MICROSECOND_NS) == 0,
            ..CaptureHeader::of_link(self.link)
        }
    }

    /// A packet's time, or [`UNTIMED`] if it is out of range.
    fn time_ns(&self, ticks: u64) -> i64 {
        let ticks = i128::from(ticks);
        let elapsed_ns = if self.tick_ns > 0 {
            ticks * self.tick_ns
        } else {
            ticks * i128::from(SECOND_NS) / self.ticks_per_second
        };
        (elapsed_ns + self.offset_ns).try_into().unwrap_or(UNTIMED)
    }
}
