//! Divides a batch's packets among the shards. A packet that no query needs, or that is not in the sample, ends here.

use super::fragments::Datagram;
use super::key::{End, Key, hash_of_word_ends};
use super::needs::{ByClass, Class};
use super::packet::{key_of, key_of_ordinary, tcp_header_of};
use crate::column::KeyHash;
use crate::input::packet::{CommonFields, Frame, Layers, RAW_IP, TCP};
use crate::input::source::{BatchPackets, Contents, OrdinaryPacket};

/// It is fixed, so that the order of the rows and the effect of a limit don't depend on the machine.
pub const SHARDS: usize = 16;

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
    #[inline(always)]
    pub fn entry(&self, key: &Key, class: Class, index: u32) -> Option<Entry> {
        self.entry_by(|| key.hash(self.seed), class, index)
    }

    #[inline(always)]
    fn entry_by(&self, hash: impl Fn() -> KeyHash, class: Class, index: u32) -> Option<Entry> {
        let share = self.shares[class as usize];
        if share == 0.0 {
            return None;
        }
        let hash = hash();
        (share == 1.0 || hash.rank() < share).then_some(Entry { hash, index, class })
    }
}

impl Partition {
    /// Divides the first `count` of `packets`.
    pub fn of(
        packets: &BatchPackets<'_>,
        count: usize,
        sample: &Sample,
        marks_segments: bool,
    ) -> Self {
        let mut partition = Self {
            shards: std::array::from_fn(|_| Vec::with_capacity(2 * count / SHARDS)),
            fragments: Vec::new(),
            kept: ByClass::default(),
            left_out: ByClass::default(),
            is_segment: vec![false; if marks_segments { packets.len() } else { 0 }],
        };
        for index in 0..count {
            if let Some(packet) = packets.ordinary(index) {
                partition.add_ordinary(&packet, index, sample);
                continue;
            }
            let Some(contents) = packets.contents(index) else {
                continue;
            };
            if matches!(contents, Contents::Frame(frame) if frame.layers.is_fragment) {
                partition.fragments.push(index as u32);
            } else if let Some((key, _)) = key_of(&contents) {
                if let Some(is_segment) = partition.is_segment.get_mut(index) {
                    *is_segment = tcp_header_of(&contents).is_some();
                }
                partition.add(&key, Class::of(&key), index, sample);
            }
        }
        partition
    }

    #[inline(always)]
    fn add_ordinary(&mut self, packet: &OrdinaryPacket<'_>, index: usize, sample: &Sample) {
        let CommonFields { proto, ports, .. } = *packet.fields;
        if let Some(is_segment) = self.is_segment.get_mut(index) {
            *is_segment = proto == TCP;
        }
        let class = Class::of_ports(proto, ports);
        if packet.fields.version != 4 {
            return self.add(&key_of_ordinary(packet).0, class, index, sample);
        }
        // This is `add`, with no key to build and no address of 128 bits.
        let words = [packet.addresses[0] as i64, packet.addresses[1] as i64];
        let hash = || hash_of_word_ends(sample.seed, words, ports);
        let Some(entry) = sample.entry_by(hash, class, index as u32) else {
            self.left_out[class as usize] += 1;
            return;
        };
        let [source, destination] =
            [0, 1].map(|side| words[side] << u16::BITS | i64::from(ports[side]));
        let ordered_ports = [
            source.min(destination) as u16,
            source.max(destination) as u16,
        ];
        self.kept[class as usize] += 1;
        self.shards[shard_of_ends((words[0] + words[1]) as u128, ordered_ports)].push(entry);
    }

    #[inline(always)]
    fn add(&mut self, key: &Key, class: Class, index: usize, sample: &Sample) {
        match sample.entry(key, class, index as u32) {
            Some(entry) => {
                self.kept[class as usize] += 1;
                self.shards[shard_of(key)].push(entry);
            }
            None => self.left_out[class as usize] += 1,
        }
    }
}

/// A connection's shard. It doesn't depend on the seed, so that every run gives its rows in the same order.
#[inline(always)]
pub fn shard_of(key: &Key) -> usize {
    let [low, high] = End::BOTH.map(|end| key.endpoint(end));
    shard_of_ends(
        low.address.wrapping_add(high.address),
        [low.port, high.port],
    )
}

/// `addresses` is the sum of the two. The low end's port comes first.
#[inline(always)]
fn shard_of_ends(addresses: u128, ports: [u16; 2]) -> usize {
    let ports = i64::from(ports[0]) << u16::BITS | i64::from(ports[1]);
    let hash = KeyHash::new(0)
        .with_word((addresses >> u64::BITS) as i64)
        .with_word(addresses as i64 ^ ports << u32::BITS);
    (hash.bits() % SHARDS as u64) as usize
}

/// A datagram as a frame whose layers are these.
pub fn frame_of<'a>(datagram: &'a Datagram, layers: &'a Layers) -> Frame<'a> {
    Frame {
        bytes: &datagram.bytes,
        layers,
        wire_len: datagram.ip_len,
        link: RAW_IP,
        iface: 0,
    }
}
