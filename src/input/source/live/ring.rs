//! Capture on Linux through a TPACKET_V3 ring, as the kernel's packet_mmap document describes it.
//!
//! The kernel fills blocks of packets, and hands each over when it is full or old enough. A block is copied out and
//! handed back at once, so that slow queries never hold the ring.

use std::io;
use std::sync::atomic::{AtomicU32, Ordering};

use libc::{sockaddr_ll, tpacket_block_desc, tpacket3_hdr};
use memmap2::MmapRaw;

use super::socket::{ANY_INTERFACE, PacketSocket};
use crate::column::text::printable;
use crate::column::time::SECOND_NS;
use crate::error::{Error, Result};
use crate::input::packet::{ETHERNET, RADIOTAP, RAW_IP};
use crate::input::source::budget::InputBudget;
use crate::input::source::capture::Record;
use crate::input::source::chunk::{Frames, UnparsedChunk, UnparsedContent};
use crate::input::source::input::POLL_TIMEOUT;
use crate::input::source::reader::ReadOutcome;
use crate::memory::Reservation;

/// Large enough for a 64 KiB offloaded segment. Anything longer is cut, and keeps its true length.
const BLOCK_BYTES: usize = 128 << 10;

/// The ring has as many blocks as the memory budget allows, within these bounds. More outlast a longer stall.
const MIN_BLOCKS: usize = 16;
const MAX_BLOCKS: usize = 256;

/// Packets are left to gather only in a ring of this many blocks, of which the longest wait takes a fifth.
const MIN_BLOCKS_TO_GATHER: usize = 128;

/// A part-filled block is handed over after this long, which adds straight to response time.
const BLOCK_TIMEOUT_MS: u32 = 1;

/// No more blocks are added to a chunk that has this many bytes.
const FULL_CHUNK_BYTES: usize = 1 << 20;

/// Where a packet's address follows its header.
const ADDRESS_OFFSET: usize = size_of::<tpacket3_hdr>().next_multiple_of(libc::TPACKET_ALIGNMENT);

/// A VLAN tag follows an Ethernet frame's two addresses.
const VLAN_TAG_OFFSET: usize = 12;
const VLAN_TAG_BYTES: u32 = 4;

/// One socket of a capture on one interface, or on all.
pub struct Ring {
    interface: String,
    socket: PacketSocket,
    mapping: MmapRaw,
    /// The block that the kernel will hand over next.
    next_block: usize,
    budget: InputBudget,
    /// The mapping is resident from the start.
    _memory: Reservation,
}

impl Ring {
    /// So many rings, among which the kernel divides the interface's packets by flow.
    pub fn open_group(
        interface: &str,
        promiscuous: bool,
        sockets: usize,
        budget: &InputBudget,
    ) -> Result<Vec<Self>> {
        let failed = |error| capture_failure(interface, &error);
        let mut rings = Vec::new();
        let mut group = None;
        for _ in 0..sockets {
            let ring = Self::open(interface, promiscuous, budget)?;
            if sockets > 1 {
                group = Some(ring.socket.join_fanout(group).map_err(failed)?);
            }
            rings.push(ring);
        }
        // Before it joins, a socket would get a copy of every packet. And each that joins moves flows between the others.
        for ring in &rings {
            ring.socket.keep_packets().map_err(failed)?;
        }
        Ok(rings)
    }

    /// A ring that drops every packet as yet.
    fn open(interface: &str, promiscuous: bool, budget: &InputBudget) -> Result<Self> {
        if promiscuous && interface == ANY_INTERFACE {
            return Err(Error::usage(
                "--promiscuous needs a named interface, not `any`",
            ));
        }
        let blocks = (budget.max_ring_bytes() / BLOCK_BYTES).clamp(MIN_BLOCKS, MAX_BLOCKS);
        let memory = budget
            .overhead
            .try_reserve(blocks * BLOCK_BYTES)
            .map_err(|_| {
                Error::failure(
                    "the capture's rings don't fit under the memory ceiling; \
                 raise --max-memory, or use fewer interfaces or a lower --fanout",
                )
            })?;
        let request = libc::tpacket_req3 {
            tp_block_size: BLOCK_BYTES as u32,
            tp_block_nr: blocks as u32,
            tp_frame_size: BLOCK_BYTES as u32,
            tp_frame_nr: blocks as u32,
            tp_retire_blk_tov: BLOCK_TIMEOUT_MS,
            tp_sizeof_priv: 0,
            tp_feature_req_word: 0,
        };

        let failed = |error| capture_failure(interface, &error);
        let socket = PacketSocket::new(interface).map_err(failed)?;
        socket.drop_packets().map_err(failed)?;
        let mapping = socket.map_ring(&request).map_err(failed)?;
        if promiscuous {
            socket.set_promiscuous().map_err(failed)?;
        }
        socket.bind().map_err(failed)?;
        socket.take_error().map_err(failed)?;
        Ok(Self {
            interface: interface.into(),
            socket,
            mapping,
            next_block: 0,
            budget: budget.clone(),
            _memory: memory,
        })
    }

    /// The packets that found the ring full since the last call.
    pub fn take_drops(&self) -> Result<u64> {
        let drops = self
            .socket
            .take_drops()
            .map_err(|error| self.failure(&error))?;
        Ok(drops.into())
    }

    /// How much may gather unread. Each millisecond takes a block however little comes, so a small ring allows nothing.
    pub fn max_gathered_bytes(&self) -> usize {
        if self.mapping.len() < MIN_BLOCKS_TO_GATHER * BLOCK_BYTES {
            return 0;
        }
        FULL_CHUNK_BYTES / 2
    }

    /// The packets that are ready, after a short wait if there are none.
    pub fn next(&mut self) -> Result<ReadOutcome> {
        let mut content = self.take_ready_blocks();
        if content.is_none() {
            self.socket
                .wait(POLL_TIMEOUT)
                .map_err(|error| self.failure(&error))?;
            content = self.take_ready_blocks();
        }
        let Some(content) = content else {
            self.socket
                .take_error()
                .map_err(|error| self.failure(&error))?;
            return Ok(ReadOutcome::Idle);
        };
        UnparsedChunk::new(content, Vec::new(), &self.budget).map(ReadOutcome::Chunk)
    }

    fn failure(&self, error: &io::Error) -> Error {
        capture_failure(&self.interface, error)
    }

    /// `None` if there are no packets.
    fn take_ready_blocks(&mut self) -> Option<UnparsedContent> {
        let mut times = Vec::new();
        let mut frames = Frames::default();
        while frames.bytes.len() < FULL_CHUNK_BYTES {
            if !self.take_block(&mut times, &mut frames) {
                break;
            }
        }
        if times.is_empty() {
            return None;
        }
        Some(UnparsedContent::Frames { times, frames })
    }

    /// Copies out the next block and hands it back. Returns false if the kernel has not finished with it.
    fn take_block(&mut self, times: &mut Vec<i64>, frames: &mut Frames) -> bool {
        // SAFETY: the block lies within the mapping.
        let start = unsafe { self.mapping.as_mut_ptr().add(self.next_block * BLOCK_BYTES) };
        let descriptor = start.cast::<tpacket_block_desc>();
        // SAFETY: the block is page-aligned, and opens with its descriptor. The status is the one word that both
        // sides may touch at once, so it is read and written atomically.
        let status = unsafe { AtomicU32::from_ptr(&raw mut (*descriptor).hdr.bh1.block_status) };
        if status.load(Ordering::Acquire) & libc::TP_STATUS_USER == 0 {
            return false;
        }
        // SAFETY: the kernel leaves the block alone until its status is set back.
        let header = unsafe { (*descriptor).hdr.bh1 };
        // SAFETY: as above, and the status is set back after the last use of this.
        let block = unsafe { std::slice::from_raw_parts(start, BLOCK_BYTES) };

        frames.bytes.reserve(header.blk_len as usize);
        let mut offset = header.offset_to_first_pkt as usize;
        for _ in 0..header.num_pkts {
            let entry = &block[offset..];
            let headers = &entry[..ADDRESS_OFFSET + size_of::<sockaddr_ll>()];
            // SAFETY: it is plain data, and slicing has checked that it lies within the block.
            let packet = unsafe { headers.as_ptr().cast::<tpacket3_hdr>().read_unaligned() };
            // SAFETY: as above.
            let address = unsafe {
                headers[ADDRESS_OFFSET..]
                    .as_ptr()
                    .cast::<sockaddr_ll>()
                    .read_unaligned()
            };
            let frame = &entry[usize::from(packet.tp_mac)..][..packet.tp_snaplen as usize];

            times.push(i64::from(packet.tp_sec) * SECOND_NS + i64::from(packet.tp_nsec));
            let record = copy_frame(&packet, &address, frame, &mut frames.bytes);
            frames.records.push(record);
            offset += packet.tp_next_offset as usize;
        }
        status.store(libc::TP_STATUS_KERNEL, Ordering::Release);
        self.next_block = (self.next_block + 1) % (self.mapping.len() / BLOCK_BYTES);
        true
    }
}

/// Appends the frame as it was on the wire, with any VLAN tag that the kernel stripped put back.
fn copy_frame(
    packet: &tpacket3_hdr,
    address: &sockaddr_ll,
    frame: &[u8],
    bytes: &mut Vec<u8>,
) -> Record {
    let start = bytes.len() as u32;
    let mut wire_len = packet.tp_len;
    let link = match address.sll_hatype {
        libc::ARPHRD_ETHER | libc::ARPHRD_LOOPBACK => ETHERNET,
        libc::ARPHRD_IEEE80211_RADIOTAP => RADIOTAP,
        _ => RAW_IP,
    };
    if link == RAW_IP {
        // Any other link's header is left out, since the kernel says where the network layer starts.
        let header_bytes = usize::from(packet.tp_net.saturating_sub(packet.tp_mac));
        bytes.extend_from_slice(&frame[header_bytes.min(frame.len())..]);
    } else if link == ETHERNET
        && packet.tp_status & libc::TP_STATUS_VLAN_VALID != 0
        && let Some((addresses, rest)) = frame.split_at_checked(VLAN_TAG_OFFSET)
    {
        let tag_type = if packet.tp_status & libc::TP_STATUS_VLAN_TPID_VALID != 0 {
            packet.hv1.tp_vlan_tpid
        } else {
            libc::ETH_P_8021Q as u16
        };
        bytes.extend_from_slice(addresses);
        bytes.extend_from_slice(&tag_type.to_be_bytes());
        bytes.extend_from_slice(&(packet.hv1.tp_vlan_tci as u16).to_be_bytes());
        bytes.extend_from_slice(rest);
        wire_len += VLAN_TAG_BYTES;
    } else {
        bytes.extend_from_slice(frame);
    }
    Record {
        start,
        end: bytes.len() as u32,
        wire_len,
        iface: address.sll_ifindex as u32,
        link,
    }
}

fn capture_failure(interface: &str, error: &io::Error) -> Error {
    let name = printable(interface);
    let remedy = match error.raw_os_error() {
        Some(libc::EPERM | libc::EACCES) => {
            "run as root, or grant the right once with \
             `sudo setcap cap_net_raw=ep $(command -v weirq)`"
        }
        Some(libc::ENODEV | libc::ENXIO) => {
            "`ip -brief link` lists the interfaces, and `any` takes them all"
        }
        Some(libc::ENETDOWN) => &format!(
            "bring it up with `ip link set {name} up`, \
             or use `-i any`, which outlasts any one interface"
        ),
        _ => "try `tcpdump --immediate-mode -U -w - | weirq run -r - --live`",
    };
    Error::failure(format!("can't capture on {name}: {error}; {remedy}"))
}
