//! A packet's hash and shard are those of its key, whichever way they are worked out.

use std::sync::Arc;

use super::capture::{Capture, path};
use crate::input::flow::Sample;
use crate::input::flow::packet::key_of;
use crate::input::flow::partition::{Partition, shard_of};
use crate::input::source::{Feed, Input, InputStatus, Progress};
use crate::memory::Pool;

const SEED: u64 = 7;

#[test]
fn ordinary_packets_go_where_their_keys_do() {
    let mut capture = Capture::default();
    for port in 50..90 {
        for (from, to) in [
            ("10.0.0.1", "10.0.0.2"),
            ("10.0.0.1", "10.0.0.1"),
            ("255.255.255.255", "0.0.0.0"),
            ("[2001:db8::2]", "[2001:db8::1]"),
        ] {
            let out = path(&format!("{from}:{port}"), &format!("{to}:80"));
            for path in [out, out.back()] {
                capture.tcp(0, path, "S", 0, 0, 0).add(0, path.udp(b""));
            }
        }
    }
    let input = Input::Memory {
        name: "trace".into(),
        bytes: capture.pcap().into(),
    };
    let status = Arc::new(InputStatus::silent(Pool::unlimited()));
    let feed = Feed::open(&[input], 0, status).unwrap();
    let mut batches = Vec::new();
    while feed.read(usize::MAX).unwrap() != Progress::Ended {
        batches.extend(std::iter::from_fn(|| feed.pop(usize::MAX)));
    }

    let sample = Sample {
        seed: SEED,
        shares: std::array::from_fn(|_| 1.0),
    };
    let mut count = 0;
    for batch in batches {
        let packets = batch.packets();
        let partition = Partition::of(&packets, batch.len(), &sample, false);
        for (shard, entries) in partition.shards.iter().enumerate() {
            for entry in entries {
                let (key, _) = key_of(&packets.contents(entry.index as usize).unwrap()).unwrap();
                assert_eq!(entry.hash.bits(), key.hash(SEED).bits(), "{key:?}");
                assert_eq!(shard, shard_of(&key), "{key:?}");
                count += 1;
            }
        }
    }
    assert_eq!(count, capture.0.len());
}
