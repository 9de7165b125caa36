//! Divides a batch's packets among the shards. A packet that no query needs, or that is not in the sample, ends here.

use parking_lot::Mutex;

use super::fragments::Datagram;
use super::key::{End, Key};
use super::needs::{ByClass, Class};
use super::packet::{Packet, tcp_header_of};
use crate::column::KeyHash;
use crate::input::packet::{Frame, Layers, RAW_IP, Side, TCP};
use crate::input::protocol::Moment;
use crate::input::source::{BatchPackets, Contents};
use crate::memory::prefetch_at;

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
    /// The packet of each entry, until its shard takes them. Reading the frames in order, and only once, saves a shard
    /// from finding its own all over the batch.
    headers: [Mutex<Vec<Headers>>; SHARDS],
    /// The places of the IP fragments, which are in no shard.
    pub fragments: Vec<u32>,
    /// How many packets of each class are in the shards, and how many the sample left out.
    pub kept: ByClass<usize>,
    pub left_out: ByClass<usize>,
    /// Whether each packet has a TCP header that is judged. It is empty unless `retransmitted` is read.
    pub is_segment: Vec<bool>,
}

/// A packet without its data, and the watermark when it came.
pub struct Headers {
    pub packet: Packet<'static>,
    pub has_payload: bool,
    pub watermark: i64,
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
    #[inline]
    pub fn entry(&self, key: &Key, class: Class, index: u32) -> Option<Entry> {
        let share = self.shares[class as usize];
        if share == 0.0 {
            return None;
        }
        let hash = key.hash(self.seed);
        (share == 1.0 || hash.rank() < share).then_some(Entry { hash, index, class })
    }
}

impl Partition {
    /// Divides the first `count` of `packets`. `moment_at` gives a packet's moment, and the watermark when it came.
    pub fn of(
        packets: &BatchPackets<'_>,
        count: usize,
        sample: &Sample,
        marks_segments: bool,
        moment_at: impl Fn(usize) -> (Moment, i64),
    ) -> Self {
        // Few shards get a quarter more than their part.
        let capacity = count / SHARDS * 5 / 4;
        let mut partition = Self {
            shards: std::array::from_fn(|_| Vec::with_capacity(capacity)),
            headers: std::array::from_fn(|_| Mutex::new(Vec::with_capacity(capacity))),
            fragments: Vec::new(),
            kept: ByClass::default(),
            left_out: ByClass::default(),
            is_segment: vec![false; if marks_segments { packets.len() } else { 0 }],
        };
        for index in 0..count {
            let Some(contents) = packets.contents(index) else {
                continue;
            };
            if let Contents::Frame(frame) = contents {
                if frame.layers.is_fragment {
                    partition.fragments.push(index as u32);
                    continue;
                }
                if let Some(class) = unneeded_class(frame, sample) {
                    partition.left_out[class as usize] += 1;
                    if marks_segments {
                        partition.is_segment[index] = tcp_header_of(&contents).is_some();
                    }
                    continue;
                }
            }
            let (moment, watermark) = moment_at(index);
            let Some(packet) = Packet::new(&contents, moment) else {
                continue;
            };
            if marks_segments {
                partition.is_segment[index] = packet.tcp.is_some();
            }
            let class = Class::of(&packet.key);
            let Some(entry) = sample.entry(&packet.key, class, index as u32) else {
                partition.left_out[class as usize] += 1;
                continue;
            };
            let shard = shard_of(&packet.key);
            partition.kept[class as usize] += 1;
            push_and_prefetch(&mut partition.shards[shard], entry);
            push_and_prefetch(
                partition.headers[shard].get_mut(),
                Headers {
                    has_payload: !packet.payload.is_empty(),
                    packet: Packet {
                        payload: &[],
                        ..packet
                    },
                    watermark,
                },
            );
        }
        partition
    }

    /// The packet of each of a shard's entries. They can be taken only once.
    pub fn take_headers(&self, shard: usize) -> Vec<Headers> {
        std::mem::take(&mut self.headers[shard].lock())
    }
}

/// So many vectors are written in turn that the processor does not fetch their next lines by itself.
#[inline(always)]
fn push_and_prefetch<T>(values: &mut Vec<T>, value: T) {
    const AHEAD_BYTES: usize = 192;
    prefetch_at(values, values.len() + AHEAD_BYTES / size_of::<T>());
    prefetch_at(values, values.len() + AHEAD_BYTES / size_of::<T>() + 1);
    values.push(value);
}

/// The class of a TCP or UDP packet, if no query needs that class. Its key need not be found then.
#[inline]
fn unneeded_class(frame: Frame<'_>, sample: &Sample) -> Option<Class> {
    if frame.layers.transport_proto == TCP && sample.shares[Class::OtherTcp as usize] > 0.0 {
        return None;
    }
    let ports = [frame.port(Side::Source)?, frame.port(Side::Destination)?];
    let class = Class::of_ports(frame.layers.transport_proto, ports);
    (sample.shares[class as usize] == 0.0).then_some(class)
}

/// A connection's shard. It doesn't depend on the seed, so that every run gives its rows in the same order.
#[inline]
pub fn shard_of(key: &Key) -> usize {
    let [low, high] = End::BOTH.map(|end| key.endpoint(end));
    let ports = i64::from(low.port) << u16::BITS | i64::from(high.port);
    let addresses = low.address.wrapping_add(high.address);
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
