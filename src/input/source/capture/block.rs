//! The fields of one pcapng block.
//!
//! A block is a run of 32-bit words: its type, its length in bytes, its body, and its length again. Packet blocks are
//! read here, since pcap-parser would allocate for the options of each, and doesn't know the obsolete kind.

use pcap_parser::{EPB_MAGIC, ISB_MAGIC, SPB_MAGIC};

use super::framed::Stop;

/// The type of the packet block that the enhanced one replaced.
const OBSOLETE_PACKET_MAGIC: u32 = 2;
/// Its count of drops, where that is not known.
const UNKNOWN_DROP_COUNT: u16 = 0xffff;

pub const WORD_BYTES: usize = 4;
/// A block with no body.
pub const MIN_BLOCK_BYTES: usize = 12;
/// Where the frame starts in an enhanced or obsolete packet block, and in a simple one.
const TIMED_FRAME_OFFSET: usize = 28;
const SIMPLE_FRAME_OFFSET: usize = 12;

/// The word at which a statistics block's options start.
const STATISTICS_OPTIONS_WORD: usize = 5;

// The codes of options.
const END_OF_OPTIONS: u16 = 0;
const EPB_DROPCOUNT: u16 = 4;
const ISB_IFDROP: u16 = 5;
const ISB_OSDROP: u16 = 7;

/// A whole block.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub words: &'a [[u8; WORD_BYTES]],
    pub is_big_endian: bool,
}

/// What a packet block of any kind says before its frame.
pub struct PacketHeader {
    pub iface: u32,
    /// A simple packet block has neither a time nor a captured length.
    pub ticks: Option<u64>,
    pub captured_len: Option<u32>,
    pub wire_len: u32,
    /// How many packets were dropped just before it.
    pub dropped: u64,
    /// Where the frame starts in the block.
    pub frame_offset: usize,
}

pub struct Statistics {
    pub iface: u32,
    pub ticks: u64,
    /// By the interface and by the system, since the capture began.
    pub dropped: u64,
}

#[inline]
pub fn read_word(word: [u8; WORD_BYTES], is_big_endian: bool) -> u32 {
    if is_big_endian {
        u32::from_be_bytes(word)
    } else {
        u32::from_le_bytes(word)
    }
}

impl Block<'_> {
    #[inline]
    pub fn len_bytes(self) -> usize {
        self.words.len() * WORD_BYTES
    }

    #[inline]
    pub fn word(self, index: usize) -> u32 {
        read_word(self.words[index], self.is_big_endian)
    }

    /// The two 16-bit numbers in a word.
    fn halves(self, index: usize) -> [u16; 2] {
        let word = self.word(index);
        let (high, low) = ((word >> 16) as u16, word as u16);
        if self.is_big_endian {
            [high, low]
        } else {
            [low, high]
        }
    }

    /// The time of a block that has one.
    #[inline]
    fn ticks(self) -> u64 {
        u64::from(self.word(3)) << 32 | u64::from(self.word(4))
    }

    /// The value of a 64-bit option, among the options that start at the word `index`. It is 0 if there is none.
    #[inline]
    fn counter(self, mut index: usize, code: u16) -> u64 {
        // The option takes three words, and the block's length follows.
        while index + 3 < self.words.len() {
            match self.halves(index) {
                [END_OF_OPTIONS, _] => break,
                [found, 8] if found == code => {
                    // Some writers give all ones for a count that they don't know.
                    if self.word(index + 1) & self.word(index + 2) == u32::MAX {
                        break;
                    }
                    let [first, second] = [1, 2].map(|word| u64::from(self.word(index + word)));
                    return if self.is_big_endian {
                        first << 32 | second
                    } else {
                        second << 32 | first
                    };
                }
                [_, length] => index += 1 + usize::from(length).div_ceil(WORD_BYTES),
            }
        }
        0
    }

    /// What a statistics block says. `None` if it is too short to say anything.
    pub fn statistics(self) -> Option<Statistics> {
        if self.words.len() <= STATISTICS_OPTIONS_WORD {
            return None;
        }
        let [by_interface, by_system] =
            [ISB_IFDROP, ISB_OSDROP].map(|code| self.counter(STATISTICS_OPTIONS_WORD, code));
        Some(Statistics {
            iface: self.word(2),
            ticks: self.ticks(),
            dropped: by_interface.saturating_add(by_system),
        })
    }

    /// `None` if it is no packet block.
    #[inline]
    pub fn packet_header(self) -> Result<Option<PacketHeader>, Stop> {
        let block_type = self.word(0);
        match block_type {
            EPB_MAGIC | OBSOLETE_PACKET_MAGIC if self.len_bytes() > TIMED_FRAME_OFFSET => {
                let (iface, dropped) = if block_type == EPB_MAGIC {
                    let frame_words = (self.word(5) as usize).div_ceil(WORD_BYTES);
                    let options = TIMED_FRAME_OFFSET / WORD_BYTES + frame_words;
                    (self.word(2), self.counter(options, EPB_DROPCOUNT))
                } else {
                    match self.halves(2) {
                        [iface, UNKNOWN_DROP_COUNT] => (iface.into(), 0),
                        [iface, dropped] => (iface.into(), dropped.into()),
                    }
                };
                Ok(Some(PacketHeader {
                    iface,
                    ticks: Some(self.ticks()),
                    dropped,
                    captured_len: Some(self.word(5)),
                    wire_len: self.word(6),
                    frame_offset: TIMED_FRAME_OFFSET,
                }))
            }
            SPB_MAGIC if self.len_bytes() > SIMPLE_FRAME_OFFSET => Ok(Some(PacketHeader {
                iface: 0,
                ticks: None,
                dropped: 0,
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

/// Whether these last bytes of a file end with statistics blocks, of which one has drops.
pub fn ends_with_drops(end: &[u8]) -> bool {
    let (_, mut words) = end.as_rchunks::<WORD_BYTES>();
    while let Some(block) = last_statistics_block(words) {
        if block.statistics().is_some_and(|found| found.dropped > 0) {
            return true;
        }
        words = &words[..words.len() - block.words.len()];
    }
    false
}

fn last_statistics_block(words: &[[u8; WORD_BYTES]]) -> Option<Block<'_>> {
    [false, true].into_iter().find_map(|is_big_endian| {
        let length = read_word(*words.last()?, is_big_endian) as usize;
        let start = words.len().checked_sub(length / WORD_BYTES)?;
        let block = Block {
            words: &words[start..],
            is_big_endian,
        };
        (length >= MIN_BLOCK_BYTES && block.word(0) == ISB_MAGIC).then_some(block)
    })
}
