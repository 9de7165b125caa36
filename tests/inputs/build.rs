//! Builds packets and capture files. Packets go from 10.0.0.1 or 2001:db8::1, port 1000, to 10.0.0.2 or 2001:db8::2.

use std::io::Write;

/// The bytes that these hexadecimal digits spell. Spaces are ignored.
pub fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    (0..digits.len())
        .step_by(2)
        .map(|index| u8::from_str_radix(&digits[index..index + 2], 16).unwrap())
        .collect()
}

/// A header, in hexadecimal, and then `rest`.
pub fn before(header: &str, rest: &[u8]) -> Vec<u8> {
    [&hex(header), rest].concat()
}

/// The bytes, overwritten at `offset` with `patch`, which is in hexadecimal.
pub fn patched(mut bytes: Vec<u8>, offset: usize, patch: &str) -> Vec<u8> {
    let patch = hex(patch);
    bytes[offset..offset + patch.len()].copy_from_slice(&patch);
    bytes
}

/// An Ethernet header's destination and source.
pub const MACS: &str = "0200000000bb 0200000000aa";

/// An IP packet of either version in an Ethernet frame.
pub fn ethernet(ip: &[u8]) -> Vec<u8> {
    let ether_type = if ip[0] >> 4 == 6 { "86dd" } else { "0800" };
    before(&format!("{MACS} {ether_type}"), ip)
}

/// An IPv4 packet with a time to live of 64.
pub fn ipv4(proto: u8, body: &[u8]) -> Vec<u8> {
    before(
        &format!(
            "4500 {:04x} 0001 0000 40 {proto:02x} 0000 0a000001 0a000002",
            20 + body.len()
        ),
        body,
    )
}

/// An IPv6 packet with a hop limit of 63.
pub fn ipv6(next: u8, body: &[u8]) -> Vec<u8> {
    let net = "20010db8 00000000 00000000 000000";
    before(
        &format!("60000000 {:04x} {next:02x} 3f {net}01 {net}02", body.len()),
        body,
    )
}

/// A SYN-ACK to port 80.
pub fn tcp(data: &[u8]) -> Vec<u8> {
    before("03e8 0050 fffffffe 00000007 5012 2000 0000 0000", data)
}

/// A datagram to `port`.
pub fn udp(port: u16, data: &[u8]) -> Vec<u8> {
    before(
        &format!("03e8 {port:04x} {:04x} 0000", 8 + data.len()),
        data,
    )
}

/// A frame of 57 bytes: Ethernet, IPv4, TCP and `abc`.
pub fn frame() -> Vec<u8> {
    ethernet(&ipv4(6, &tcp(b"abc")))
}

/// A byte order, which builds the parts of capture files in that order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Little,
    Big,
}

/// The magic numbers of pcap: for microseconds, for nanoseconds, and for the form with longer headers.
pub const MICRO: u32 = 0xa1b2_c3d4;
pub const NANO: u32 = 0xa1b2_3c4d;
pub const MODIFIED: u32 = 0xa1b2_cd34;

// The types of pcapng's blocks, and the codes of their options.
const SECTION_BLOCK: u32 = 0x0a0d_0d0a;
const INTERFACE_BLOCK: u32 = 1;
const OBSOLETE_BLOCK: u32 = 2;
const SIMPLE_BLOCK: u32 = 3;
const STATISTICS_BLOCK: u32 = 5;
const ENHANCED_BLOCK: u32 = 6;
const OPTION_END: u16 = 0;
const OPTION_COMMENT: u16 = 1;
const OPTION_NAME: u16 = 2;
const OPTION_DROP_COUNT: u16 = 4;
const OPTION_INTERFACE_DROPS: u16 = 5;
const OPTION_SYSTEM_DROPS: u16 = 7;
const OPTION_RESOLUTION: u16 = 9;
const OPTION_OFFSET: u16 = 14;

impl Order {
    fn number(self, value: u64, width_bytes: usize) -> Vec<u8> {
        if self == Self::Big {
            value.to_be_bytes()[8 - width_bytes..].into()
        } else {
            value.to_le_bytes()[..width_bytes].into()
        }
    }

    pub fn words(self, words: &[u32]) -> Vec<u8> {
        words
            .iter()
            .flat_map(|&word| self.number(word.into(), 4))
            .collect()
    }

    fn halves(self, one: u16, other: u16) -> Vec<u8> {
        [self.number(one.into(), 2), self.number(other.into(), 2)].concat()
    }

    /// A pcap file's header. Its snap length is less than most frames' lengths.
    pub fn header(self, magic: u32, link: u32) -> Vec<u8> {
        [
            self.words(&[magic]),
            self.halves(2, 4),
            self.words(&[0, 0, 32, link]),
        ]
        .concat()
    }

    /// A pcapng block of any type.
    pub fn block(self, kind: u32, body: &[&[u8]]) -> Vec<u8> {
        let body = padded(&body.concat());
        let length = body.len() as u32 + 12;
        [self.words(&[kind, length]), body, self.words(&[length])].concat()
    }

    /// A section header block, of version 1.0 and unknown length.
    pub fn section(self) -> Vec<u8> {
        self.block(
            SECTION_BLOCK,
            &[&self.words(&[0x1a2b_3c4d]), &self.halves(1, 0), &[0xff; 8]],
        )
    }

    /// An interface description block. It has a name, so that the options for its clock are not the first.
    pub fn interface(
        self,
        link: u16,
        snap_len: u32,
        resolution: Option<u8>,
        offset_s: Option<i64>,
    ) -> Vec<u8> {
        let option =
            |code, value: &[u8]| [self.halves(code, value.len() as u16), padded(value)].concat();
        let resolution = resolution
            .map(|value| option(OPTION_RESOLUTION, &[value]))
            .unwrap_or_default();
        let offset = offset_s
            .map(|value| option(OPTION_OFFSET, &self.number(value as u64, 8)))
            .unwrap_or_default();
        let start = [self.halves(link, 0), self.words(&[snap_len])].concat();
        self.block(
            INTERFACE_BLOCK,
            &[
                &start,
                &option(OPTION_NAME, b"wlan0"),
                &resolution,
                &offset,
                &option(OPTION_END, &[]),
            ],
        )
    }

    /// A section with one Ethernet interface.
    pub fn opening(self) -> Vec<u8> {
        [self.section(), self.interface(1, 0, None, None)].concat()
    }

    /// The time, the lengths and the frame of a packet block.
    fn timed(self, ticks: u64, frame: &[u8]) -> Vec<u8> {
        let length = frame.len() as u32;
        [
            self.words(&[(ticks >> 32) as u32, ticks as u32, length, length]),
            padded(frame),
        ]
        .concat()
    }

    /// An enhanced packet block, which ends with a comment.
    pub fn enhanced(self, iface: u32, ticks: u64, frame: &[u8]) -> Vec<u8> {
        self.block(
            ENHANCED_BLOCK,
            &[
                &self.words(&[iface]),
                &self.timed(ticks, frame),
                &self.halves(OPTION_COMMENT, 4),
                b"note",
                &[0; 4],
            ],
        )
    }

    fn counter(self, code: u16, count: u64) -> Vec<u8> {
        [self.halves(code, 8), self.number(count, 8)].concat()
    }

    /// An enhanced packet block of the first interface, which says after a comment how many were dropped before it.
    pub fn after_drops(self, dropped: u64, ticks: u64, frame: &[u8]) -> Vec<u8> {
        let comment = [self.halves(OPTION_COMMENT, 1), padded(b"x")].concat();
        let count = self.counter(OPTION_DROP_COUNT, dropped);
        self.block(
            ENHANCED_BLOCK,
            &[&[0; 4], &self.timed(ticks, frame), &comment, &count],
        )
    }

    /// A statistics block of the first interface.
    pub fn statistics(self, ticks: u64, by_interface: u64, by_system: u64) -> Vec<u8> {
        self.block(
            STATISTICS_BLOCK,
            &[
                &self.words(&[0, (ticks >> 32) as u32, ticks as u32]),
                &self.counter(OPTION_INTERFACE_DROPS, by_interface),
                &self.counter(OPTION_SYSTEM_DROPS, by_system),
                &[0; 4],
            ],
        )
    }

    /// The packet block that the enhanced one replaced. 0xffff drops before it are an unknown number.
    pub fn obsolete(self, iface: u16, dropped: u16, ticks: u64, frame: &[u8]) -> Vec<u8> {
        self.block(
            OBSOLETE_BLOCK,
            &[&self.halves(iface, dropped), &self.timed(ticks, frame)],
        )
    }

    /// A simple packet block, which has no time.
    pub fn simple(self, wire_len: u32, frame: &[u8]) -> Vec<u8> {
        self.block(SIMPLE_BLOCK, &[&self.words(&[wire_len]), frame])
    }
}

/// The bytes, with zeros up to a whole number of 32-bit words.
fn padded(bytes: &[u8]) -> Vec<u8> {
    let mut padded = bytes.to_vec();
    padded.resize(bytes.len().next_multiple_of(4), 0);
    padded
}

/// A pcap file of one frame, of which `captured` bytes are kept.
pub fn snapped(link: u32, frame: &[u8], captured: usize) -> Vec<u8> {
    let record = Order::Little.words(&[1, 0, captured as u32, frame.len() as u32]);
    [
        &Order::Little.header(MICRO, link),
        &record,
        &frame[..captured],
    ]
    .concat()
}

/// A pcap file of one whole frame.
pub fn capture(link: u32, frame: &[u8]) -> Vec<u8> {
    snapped(link, frame, frame.len())
}

/// A pcap file of Ethernet frames, each with its time in microseconds within one second.
pub fn timed(frames: impl IntoIterator<Item = (u32, Vec<u8>)>) -> Vec<u8> {
    let mut file = Order::Little.header(MICRO, 1);
    for (time_us, frame) in frames {
        let len = frame.len() as u32;
        file.extend(Order::Little.words(&[1, time_us, len, len]));
        file.extend(frame);
    }
    file
}

pub const COMPRESSIONS: [&str; 4] = ["gzip", "bzip2", "xz", "zstd"];

/// The bytes as one stream in one of the [`COMPRESSIONS`].
pub fn compress(format: &str, bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    let mut encoder: Box<dyn Write> = match format {
        "gzip" => Box::new(flate2::write::GzEncoder::new(
            &mut out,
            flate2::Compression::fast(),
        )),
        "bzip2" => Box::new(bzip2::write::BzEncoder::new(
            &mut out,
            bzip2::Compression::fast(),
        )),
        "xz" => Box::new(liblzma::write::XzEncoder::new(&mut out, 0)),
        "zstd" => Box::new(zstd::Encoder::new(&mut out, 1).unwrap().auto_finish()),
        _ => panic!("{format} is no known compression"),
    };
    encoder.write_all(bytes).unwrap();
    drop(encoder);
    out
}
