//! Divides a batch's packets among the shards. A packet that no query needs, or that is not in the sample, ends here.

use super::fragments::Datagram;
use super::key::{End, Key, hash_of_word_ends};
use super::needs::{ByClass, Class};
use super::packet::{key_of, key_of_ordinary, tcp_header_of};
use crate::column::{KeyHash, RankBound};
use crate::input::packet::{CommonFields, Frame, Layers, RAW_IP, TCP};
use crate::input::source::{BatchPackets, Contents};

/// It is fixed, so that the order of the rows and the effect of a limit don't depend on the machine.
pub const SHARDS: usize = 16;

const BLOCK_PACKETS: usize = 128;

/// A packet that a shard is to take.
#[derive(Clone, Copy)]
pub struct Entry {
    pub hash: KeyHash,
    /// Its place in the batch. For a reassembled packet it is that of the last fragment.
    pub index: u32,
    pub class: Class,
}

pub struct Partition {
    /// For each shard, in the order of the batch.
    pub shards: [Vec<Entry>; SHARDS],
    /// The places of the IP fragments, which are in no shard.
    pub fragments: Vec<u32>,
    /// How many packets of each class are in the shards, and how many the sample left out.
    pub kept: ByClass<usize>,
    pub left_out: ByClass<usize>,
    /// Whether each packet has a TCP header that is judged. It is empty unless `retransmitted` is read.
    pub is_segment: Vec<bool>,
}

/// Which packets the table takes.
#[derive(Clone, Copy)]
pub struct Sample {
    pub seed: u64,
    /// A connection is in it while its rank is below the share of its class. That is 0 if no query needs the class.
    pub shares: ByClass<f64>,
}

/// A packet that has been put together from fragments.
pub struct Reassembled {
    pub entry: Entry,
    pub shard: usize,
    pub datagram: Datagram,
    pub layers: Layers,
}

impl Sample {
    /// The entry for the packet at `index`, if it is in the sample.
    pub fn entry(&self, key: &Key, class: Class, index: u32) -> Option<Entry> {
        let hash = key.hash(self.seed);
        let is_kept = hash.is_within(RankBound::of(self.shares[class as usize]));
        is_kept.then_some(Entry { hash, index, class })
    }
}

impl Partition {
    /// Divides the first `count` of `packets`. Each pass over them has few branches that depend on a packet.
    pub fn of(
        packets: &BatchPackets<'_>,
        count: usize,
        sample: &Sample,
        marks_segments: bool,
    ) -> Self {
        let mut partition = Self {
            shards: Default::default(),
            fragments: Vec::new(),
            kept: ByClass::default(),
            left_out: ByClass::default(),
            is_segment: vec![false; if marks_segments { packets.len() } else { 0 }],
        };
        let bounds = sample.shares.map(RankBound::of);
        let mut keyed_packets = ByClass::<usize>::default();
        let mut block = [None; BLOCK_PACKETS];
        let most_kept = count as f64 * sample.shares.into_iter().fold(0.0, f64::max);
        for shard in &mut partition.shards {
            shard.reserve(2 * most_kept as usize / SHARDS);
        }
        for start in (0..count).step_by(BLOCK_PACKETS) {
            // Every packet is written to the block, and then overwritten if it is not in the sample.
            let mut kept = 0;
            for index in start..count.min(start + BLOCK_PACKETS) {
                if let Some(keyed) = partition.key_packet(packets, index, sample.seed) {
                    let Entry { hash, class, .. } = keyed.entry;
                    block[kept % BLOCK_PACKETS] = Some(keyed);
                    kept += usize::from(hash.is_within(bounds[class as usize]));
                    keyed_packets[class as usize] += 1;
                }
            }
            for keyed in block[..kept].iter().flatten() {
                partition.kept[keyed.entry.class as usize] += 1;
                partition.shards[keyed.shard()].push(keyed.entry);
            }
        }
        partition.left_out =
            std::array::from_fn(|class| keyed_packets[class] - partition.kept[class]);
        partition
    }

    /// Notes whether a packet is a fragment or a segment. `None` if it has no key.
    #[inline(always)]
    fn key_packet(&mut self, packets: &BatchPackets<'_>, index: usize, seed: u64) -> Option<Keyed> {
        let Some(packet) = packets.ordinary(index) else {
            return self.key_other_packet(packets, index, seed);
        };
        let CommonFields { proto, ports, .. } = *packet.fields;
        if let Some(is_segment) = self.is_segment.get_mut(index) {
            *is_segment = proto == TCP;
        }
        if packet.fields.version == 6 {
            return Some(Keyed::of_key(&key_of_ordinary(&packet).0, index, seed));
        }
        // This gives what `Keyed::of_key` does, with no key to build.
        let words = [packet.addresses[0] as i64, packet.addresses[1] as i64];
        let end = |side: usize| words[side] << u16::BITS | i64::from(ports[side]);
        Some(Keyed {
            entry: Entry {
                hash: hash_of_word_ends(seed, words, ports),
                index: index as u32,
                class: Class::of_ports(proto, ports),
            },
            address_sum: (words[0] + words[1]) as u128,
            ports: [end(0).min(end(1)) as u16, end(0).max(end(1)) as u16],
        })
    }

    fn key_other_packet(
        &mut self,
        packets: &BatchPackets<'_>,
        index: usize,
        seed: u64,
    ) -> Option<Keyed> {
        let contents = packets.contents(index)?;
        if matches!(contents, Contents::Frame(frame) if frame.layers.is_fragment) {
            self.fragments.push(index as u32);
            return None;
        }
        let (key, _) = key_of(&contents)?;
        if let Some(is_segment) = self.is_segment.get_mut(index) {
            *is_segment = tcp_header_of(&contents).is_some();
        }
        Some(Keyed::of_key(&key, index, seed))
    }
}

/// A packet's entry, and what its shard follows from.
#[derive(Clone, Copy)]
struct Keyed {
    entry: Entry,
    address_sum: u128,
    /// The low end's comes first.
    ports: [u16; 2],
}

impl Keyed {
    #[inline(always)]
    fn of_key(key: &Key, index: usize, seed: u64) -> Self {
        let [low, high] = End::BOTH.map(|end| key.endpoint(end));
        Self {
            entry: Entry {
                hash: key.hash(seed),
                index: index as u32,
                class: Class::of(key),
            },
            address_sum: low.address.wrapping_add(high.address),
            ports: [low.port, high.port],
        }
    }

    /// It doesn't depend on the seed, so that every run gives its rows in the same order.
    #[inline(always)]
    fn shard(&self) -> usize {
        let ports = i64::from(self.ports[0]) << u16::BITS | i64::from(self.ports[1]);
        let hash = KeyHash::new(0)
            .with_word((self.address_sum >> u64::BITS) as i64)
            .with_word(self.address_sum as i64 ^ ports << u32::BITS);
        (hash.bits() % SHARDS as u64) as usize
    }
}

/// A connection's shard.
pub fn shard_of(key: &Key) -> usize {
    Keyed::of_key(key, 0, 0).shard()
}

/// A datagram as a frame whose layers are these.
pub fn frame_of<'a>(datagram: &'a Datagram, layers: &'a Layers) -> Frame<'a> {
    Frame {
        bytes: &datagram.bytes,
        layers,
        wire_len: datagram.ip_len,
        link: RAW_IP.into(),
        iface: 0,
    }
}
