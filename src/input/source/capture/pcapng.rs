//! The pcapng format. Byte order and interfaces start afresh in each section.

use pcap_parser::{
    IDB_MAGIC, ISB_MAGIC, SHB_MAGIC, parse_interfacedescriptionblock_be,
    parse_interfacedescriptionblock_le,
};

use super::block::{Block, MIN_BLOCK_BYTES, PacketHeader, WORD_BYTES, read_word};
use super::drop_counts::DropCounts;
use super::framed::{Framed, MAX_RECORD_BYTES, Record, Stop};
use super::header::{CaptureHeader, MICROSECOND_NS};
use super::pcap::Pcap;
use crate::column::time::SECOND_NS;
use crate::input::packet::UNTIMED;

/// The third word of a section's header, in the section's byte order.
pub(super) const BYTE_ORDER_MAGIC: u32 = 0x1a2b_3c4d;

/// Set in `if_tsresol` if the other bits are a power of two, not of ten.
const BINARY_RESOLUTION_FLAG: u8 = 0x80;

/// Bounds what a file of nothing but interface blocks can make us hold.
pub(super) const MAX_INTERFACES: usize = 1 << 16;

/// The framer of one pcapng file.
#[derive(Clone, Default)]
pub struct Pcapng {
    /// The byte order of the current section.
    is_big_endian: bool,
    /// The interfaces that the current section has described, by number.
    interfaces: Vec<Interface>,
}

#[derive(Clone)]
struct Interface {
    link: u16,
    /// The most bytes that are captured of a frame.
    snap_len: u32,
    ticks_per_second: i128,
    /// 0 unless a tick is a whole number of nanoseconds, which saves a division for each packet.
    tick_ns: i128,
    /// What is added to every time.
    offset_ns: i128,
    drops: DropCounts,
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
        framed.is_big_endian = self.is_big_endian;
        framed
    }

    fn take_blocks(&mut self, bytes: &[u8], framed: &mut Framed) -> Result<(), Stop> {
        while let Some(block) = self.next_block(bytes, framed)? {
            if block.word(0) == IDB_MAGIC {
                self.add_interface(block, framed)?;
            } else if block.word(0) == ISB_MAGIC {
                self.add_statistics(block, framed);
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
        } else if Pcap::starts_file(words.as_flattened()) {
            return Err(Stop::NextFile);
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
        &mut self,
        block: Block<'_>,
        header: &PacketHeader,
        framed: &mut Framed,
    ) -> Result<(), Stop> {
        let Some(interface) = self.interfaces.get_mut(header.iface as usize) else {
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
        let time_ns = header
            .ticks
            .map_or(UNTIMED, |ticks| interface.time_ns(ticks));
        if let Some(drops) = interface.drops.add_packet(time_ns, header.dropped) {
            framed.add_drops(drops);
        }
        framed.times.push(time_ns);
        framed.records.push(Record {
            start,
            end: start + captured_len,
            wire_len: header.wire_len,
            iface: header.iface,
            link: interface.link.into(),
        });
        Ok(())
    }

    /// Statistics that make no sense are passed over, since no packet depends on them.
    fn add_statistics(&mut self, block: Block<'_>, framed: &mut Framed) {
        if let Some(statistics) = block.statistics()
            && let Some(interface) = self.interfaces.get_mut(statistics.iface as usize)
            && let time_ns = interface.time_ns(statistics.ticks)
            && let Some(drops) = interface.drops.add_statistics(time_ns, statistics.dropped)
        {
            framed.add_drops(drops);
        }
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
            drops: DropCounts::default(),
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
