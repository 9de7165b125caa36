//! Capture on Linux through a TPACKET_V3 ring, as the kernel's packet_mmap document describes it.
//!
//! The kernel fills blocks of packets, and hands each over when it is full or old enough. A block is copied out and
//! handed back at once, so that slow queries never hold the ring.
//!
//! The kernel drops packets only while every block is handed over. So drops come after the last packet of the block
//! before the next one to be read, and before that next one is handed back.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use libc::{sockaddr_ll, tpacket_block_desc, tpacket3_hdr};
use memmap2::MmapRaw;

use super::interface_drops::InterfaceDrops;
use super::kernel_filter;
use super::offload::OffloadCheck;
use super::socket::{ANY_INTERFACE, PacketSocket};
use super::time_of_day::time_of_day_ns;
use crate::column::text::printable;
use crate::column::time::SECOND_NS;
use crate::error::{Error, Result};
use crate::input::packet::{ETHERNET, Link, RADIOTAP, RAW_IP};
use crate::input::source::budget::InputBudget;
use crate::input::source::capture::Record;
use crate::input::source::chunk::{Frames, UnparsedChunk, UnparsedContent};
use crate::input::source::drops::{DropCause, Drops};
use crate::input::source::input::POLL_TIMEOUT;
use crate::input::source::reader::ReadOutcome;
use crate::input::source::status::InputStatus;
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
    /// When it began to keep packets.
    start_ns: i64,
    /// When the kernel was last asked for its drops.
    drops_read_ns: i64,
    /// Only the first ring of a group has it.
    interface_drops: Option<InterfaceDrops>,
    offload: OffloadCheck,
    status: Arc<InputStatus>,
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
        status: &Arc<InputStatus>,
    ) -> Result<Vec<Self>> {
        let failed = |error| capture_failure(interface, &error);
        let mut rings = Vec::new();
        let mut group = None;
        for _ in 0..sockets {
            let ring = Self::open(interface, promiscuous, budget, status)?;
            if sockets > 1 {
                group = Some(ring.socket.join_fanout(group).map_err(failed)?);
            }
            rings.push(ring);
        }
        let program = kernel_filter::keep(interface, status.filter.as_deref())?;
        rings[0].interface_drops = Some(InterfaceDrops::watch(interface));
        // Before it joins, a socket would get a copy of every packet. And each that joins moves flows between the others.
        for ring in &mut rings {
            ring.start_ns = time_of_day_ns();
            ring.socket
                .attach_filter(&program)
                .map_err(|error| match status.filter {
                    Some(_) => kernel_filter::not_for_kernel(),
                    None => failed(error),
                })?;
        }
        Ok(rings)
    }

    /// A ring that drops every packet as yet.
    fn open(
        interface: &str,
        promiscuous: bool,
        budget: &InputBudget,
        status: &Arc<InputStatus>,
    ) -> Result<Self> {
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
        socket
            .attach_filter(&kernel_filter::drop_all())
            .map_err(failed)?;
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
            start_ns: time_of_day_ns(),
            drops_read_ns: time_of_day_ns(),
            interface_drops: None,
            offload: OffloadCheck::default(),
            status: status.clone(),
            budget: budget.clone(),
            _memory: memory,
        })
    }

    pub fn start_ns(&self) -> i64 {
        self.start_ns
    }

    fn blocks(&self) -> usize {
        self.mapping.len() / BLOCK_BYTES
    }

    /// Counts the drops since the last call. The reads since then began at `first_block`.
    fn count_drops(&mut self, first_block: usize) -> Result<()> {
        let mut since_ns = std::mem::replace(&mut self.drops_read_ns, time_of_day_ns());
        let packets = self
            .socket
            .take_drops()
            .map_err(|error| self.failure(&error))?;
        if packets > 0 {
            let newest_block = (first_block + self.blocks() - 1) % self.blocks();
            if let Some((header, _)) = self.handed_over(newest_block) {
                let last = header.ts_last_pkt;
                // The C type has nanoseconds and microseconds in a union, and the kernel gives the former.
                since_ns =
                    since_ns.max(i64::from(last.ts_sec) * SECOND_NS + i64::from(last.ts_usec));
            }
            let drops = Drops::between(
                since_ns,
                time_of_day_ns(),
                packets.into(),
                DropCause::Kernel,
            );
            self.status.add_drops(drops);
        }
        if let Some(drops) = self
            .interface_drops
            .as_mut()
            .and_then(InterfaceDrops::check)
        {
            self.status.add_drops(drops);
        }
        Ok(())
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
        let first_block = self.next_block;
        let mut content = self.take_ready_blocks();
        if content.is_none() {
            self.socket
                .wait(POLL_TIMEOUT)
                .map_err(|error| self.failure(&error))?;
            content = self.take_ready_blocks();
        }
        self.count_drops(first_block)?;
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
        // The newest block of a full ring is left, to tell when the drops began.
        for _ in 1..self.blocks() {
            if frames.bytes.len() >= FULL_CHUNK_BYTES || !self.take_block(&mut times, &mut frames) {
                break;
            }
        }
        if times.is_empty() {
            return None;
        }
        self.offload
            .check(&frames.records, &self.socket, &self.status);
        Some(UnparsedContent::Frames { times, frames })
    }

    /// Where a block starts.
    fn descriptor(&self, block: usize) -> *mut tpacket_block_desc {
        // SAFETY: the block lies within the mapping.
        unsafe { self.mapping.as_mut_ptr().add(block * BLOCK_BYTES) }.cast()
    }

    /// The one word of a block that both sides may touch at once.
    fn block_status(&self, block: usize) -> &AtomicU32 {
        // SAFETY: the block is page-aligned, and opens with its descriptor.
        unsafe { AtomicU32::from_ptr(&raw mut (*self.descriptor(block)).hdr.bh1.block_status) }
    }

    /// A block's header and all its bytes; `None` if the kernel has not finished with it.
    fn handed_over(&self, block: usize) -> Option<(libc::tpacket_hdr_v1, &[u8])> {
        if self.block_status(block).load(Ordering::Acquire) & libc::TP_STATUS_USER == 0 {
            return None;
        }
        let descriptor = self.descriptor(block);
        // SAFETY: the kernel leaves the block alone until its status is set back, which follows the last use of this.
        unsafe {
            let bytes = std::slice::from_raw_parts(descriptor.cast::<u8>(), BLOCK_BYTES);
            Some(((*descriptor).hdr.bh1, bytes))
        }
    }

    /// Copies out the next block and hands it back. Returns false if the kernel has not finished with it.
    fn take_block(&mut self, times: &mut Vec<i64>, frames: &mut Frames) -> bool {
        let Some((header, block)) = self.handed_over(self.next_block) else {
            return false;
        };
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
        self.block_status(self.next_block)
            .store(libc::TP_STATUS_KERNEL, Ordering::Release);
        self.next_block = (self.next_block + 1) % self.blocks();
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
        libc::ARPHRD_ETHER | libc::ARPHRD_LOOPBACK => ETHERNET.into(),
        libc::ARPHRD_IEEE80211_RADIOTAP => RADIOTAP.into(),
        _ => Link::of_protocol(u16::from_be(address.sll_protocol)),
    };
    if link.number == RAW_IP {
        // Any other link's header is left out, since the kernel says where the network layer starts.
        let header_bytes = usize::from(packet.tp_net.saturating_sub(packet.tp_mac));
        bytes.extend_from_slice(&frame[header_bytes.min(frame.len())..]);
    } else if link.number == ETHERNET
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
