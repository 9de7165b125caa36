//! The pcapng format. Byte order and interfaces start afresh in each section.
//!
//! pcap-parser reads the interface blocks. Packet blocks are read here, since it would allocate for the options of
//! each, and doesn't know the obsolete kind.

use pcap_parser::{
    EPB_MAGIC, IDB_MAGIC, SHB_MAGIC, SPB_MAGIC, parse_interfacedescriptionblock_be,
    parse_interfacedescriptionblock_le,
};

use super::{Framed, Stop, too_large};
use crate::column::time::SECOND_NS;
use crate::input::source::chunk::{Record, UNTIMED};

const OBSOLETE_PACKET: u32 = 2;
const MAX_INTERFACES: usize = 1 << 16;

#[derive(Default)]
pub struct Pcapng {
    is_big_endian: bool,
    interfaces: Vec<Interface>,
}

struct Interface {
    link: u16,
    snap_len: u32,
    ticks_per_second: i128,
    /// 0 unless a tick is a whole number of nanoseconds.
    tick_ns: i128,
    offset_ns: i128,
}

impl Interface {
    fn time(&self, ticks: u64) -> i64 {
        let ticks = i128::from(ticks);
        let ns = if self.tick_ns > 0 {
            ticks * self.tick_ns
        } else {
            ticks * i128::from(SECOND_NS) / self.ticks_per_second
        };
        (ns + self.offset_ns).try_into().unwrap_or(UNTIMED)
    }
}

fn damage(what: &str) -> Stop {
    Stop::Damage(what.into())
}

impl Pcapng {
    pub fn recognises(magic: [u8; 4]) -> bool {
        u32::from_le_bytes(magic) == SHB_MAGIC
    }

    pub fn frame(&mut self, bytes: &[u8], framed: &mut Framed) {
        loop {
            match self.block(bytes, framed) {
                Ok(0) => return,
                Ok(length) => framed.used += length,
                Err(stop) => return framed.stop = Some(stop),
            }
        }
    }

    /// Takes the next block and gives its length, or 0 if it is not all there.
    #[inline]
    fn block(&mut self, bytes: &[u8], framed: &mut Framed) -> Result<usize, Stop> {
        let (words, _) = bytes[framed.used..].as_chunks::<4>();
        let [kind, _, order, ..] = words else {
            return Ok(0);
        };
        if Self::recognises(*kind) {
            self.is_big_endian = match u32::from_be_bytes(*order) {
                0x1a2b_3c4d => true,
                0x4d3c_2b1a => false,
                _ => return Err(damage("a section has no byte-order mark")),
            };
            self.interfaces.clear();
        }
        let is_big_endian = self.is_big_endian;
        let word = |at: usize| {
            if is_big_endian {
                u32::from_be_bytes(words[at])
            } else {
                u32::from_le_bytes(words[at])
            }
        };
        let length = word(1) as usize;
        too_large(length).map_or(Ok(()), Err)?;
        if length < 12 || !length.is_multiple_of(4) {
            return Err(damage("a block has an impossible length"));
        } else if length / 4 > words.len() {
            return Ok(0);
        } else if word(length / 4 - 1) != word(1) {
            return Err(damage("a block's two lengths differ"));
        }
        let (iface, ticks, start, captured, wire_len) = match word(0) {
            IDB_MAGIC => {
                return self
                    .add_interface(words[..length / 4].as_flattened(), framed)
                    .map(|()| length);
            }
            kind @ (EPB_MAGIC | OBSOLETE_PACKET) if length >= 32 => {
                let iface = if kind == EPB_MAGIC {
                    word(2)
                } else {
                    word(2) >> if is_big_endian { 16 } else { 0 } & 0xffff
                };
                (
                    iface,
                    Some(u64::from(word(3)) << 32 | u64::from(word(4))),
                    28,
                    Some(word(5)),
                    word(6),
                )
            }
            SPB_MAGIC if length >= 16 => (0, None, 12, None, word(2)),
            EPB_MAGIC | OBSOLETE_PACKET | SPB_MAGIC => {
                return Err(damage("a packet block is too short"));
            }
            _ => return Ok(length),
        };
        let interface = self
            .interfaces
            .get(iface as usize)
            .ok_or_else(|| damage("a packet names an interface that was not described"))?;
        let room = (length - start - 4) as u32;
        let captured = captured.unwrap_or_else(|| wire_len.min(interface.snap_len).min(room));
        if captured > room {
            return Err(damage("a packet is longer than its block"));
        }
        let start = (framed.used + start) as u32;
        framed
            .times
            .push(ticks.map_or(UNTIMED, |ticks| interface.time(ticks)));
        framed.records.push(Record {
            start,
            end: start + captured,
            wire_len,
            iface,
            link: interface.link,
        });
        Ok(length)
    }

    fn add_interface(&mut self, block: &[u8], framed: &mut Framed) -> Result<(), Stop> {
        if self.interfaces.len() == MAX_INTERFACES {
            return Err(Stop::Limit(format!(
                "a section has more than the limit of {MAX_INTERFACES} interfaces"
            )));
        }
        let parse = if self.is_big_endian {
            parse_interfacedescriptionblock_be
        } else {
            parse_interfacedescriptionblock_le
        };
        let (_, block) = parse(block).map_err(|_| damage("an interface block can't be read"))?;
        // pcap-parser reads the offset as little-endian in any section, and has no powers of two.
        let offset_s = if self.is_big_endian {
            block.if_tsoffset.swap_bytes()
        } else {
            block.if_tsoffset
        };
        let base: i128 = if block.if_tsresol & 0x80 == 0 { 10 } else { 2 };
        let (ticks_per_second, second) = (
            base.saturating_pow((block.if_tsresol & 0x7f).into()),
            i128::from(SECOND_NS),
        );
        let link = block.linktype.0 as u16;
        framed.links.push(link);
        self.interfaces.push(Interface {
            link,
            snap_len: if block.snaplen == 0 {
                u32::MAX
            } else {
                block.snaplen
            },
            ticks_per_second,
            tick_ns: if second % ticks_per_second == 0 {
                second / ticks_per_second
            } else {
                0
            },
            offset_ns: i128::from(offset_s) * second,
        });
        Ok(())
    }
}
