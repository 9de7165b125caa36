//! Capture on Linux through an AF_PACKET socket with a TPACKET_V3 ring, as packet(7) and the kernel's packet_mmap
//! document describe it. The kernel fills blocks of packets, and hands each over when it is full or old enough.

use std::ffi::CString;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicU32, Ordering};

use libc::{c_int, sockaddr_ll, tpacket_block_desc, tpacket3_hdr};
use memmap2::{MmapOptions, MmapRaw};

use super::bytes::PATIENCE;
use super::chunk::{Body, Chunk, Record};
use crate::column::time::SECOND_NS;
use crate::error::{Error, Result};
use crate::input::packet::{ETHERNET, RADIOTAP, RAW_IP};

/// Large enough for a 64 KiB offloaded segment; anything longer is cut, and keeps its true length.
const BLOCK_BYTES: usize = 128 << 10;
const BLOCKS: usize = 256;

/// A part-filled block is handed over after this long, which adds straight to response time.
const BLOCK_TIMEOUT_MS: u32 = 1;

/// The most bytes that are passed on at once.
const CHUNK_BYTES: usize = 1 << 20;

pub struct Ring {
    name: String,
    socket: OwnedFd,
    memory: MmapRaw,
    next_block: usize,
}

fn check(result: c_int) -> io::Result<c_int> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}

fn set_option<T>(socket: &OwnedFd, level: c_int, option: c_int, value: &T) -> io::Result<c_int> {
    // SAFETY: the pointer and the length describe one live value.
    check(unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            level,
            option,
            std::ptr::from_ref(value).cast(),
            size_of::<T>() as u32,
        )
    })
}

/// An option made of `N` 32-bit numbers.
fn get_option<const N: usize>(
    socket: &OwnedFd,
    level: c_int,
    option: c_int,
) -> io::Result<[u32; N]> {
    let (mut value, mut length) = ([0; N], 4 * N as u32);
    // SAFETY: the kernel writes at most `length` bytes, which is the size of `value`.
    check(unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            level,
            option,
            value.as_mut_ptr().cast(),
            &raw mut length,
        )
    })?;
    Ok(value)
}

fn failure(name: &str, error: &io::Error) -> Error {
    let name = crate::column::text::printable(name);
    let remedy = match error.raw_os_error() {
        Some(libc::EPERM | libc::EACCES) => {
            "run as root, or grant the right once with `sudo setcap cap_net_raw=ep $(command -v weirq)`".into()
        }
        Some(libc::ENODEV | libc::ENXIO) => "`ip -brief link` lists the interfaces, and `any` takes them all".into(),
        Some(libc::ENETDOWN) => {
            format!("bring it up with `ip link set {name} up`, or use `-i any`, which outlasts any one interface")
        }
        _ => "try `tcpdump --immediate-mode -U -w - | weirq run -r - --live`".into(),
    };
    Error::failure(format!("can't capture on {name}: {error}; {remedy}"))
}

impl Ring {
    pub fn open(name: &str, promiscuous: bool) -> Result<Self> {
        if promiscuous && name == "any" {
            return Err(Error::usage(
                "--promiscuous needs a named interface, not `any`",
            ));
        }
        let ring = Self::bind(name, promiscuous).map_err(|error| failure(name, &error))?;
        ring.check_socket().map(|()| ring)
    }

    fn bind(name: &str, promiscuous: bool) -> io::Result<Self> {
        // SAFETY: the name is a live C string.
        let index = unsafe { libc::if_nametoindex(CString::new(name)?.as_ptr()) } as c_int;
        if index == 0 && name != "any" {
            return Err(io::Error::from_raw_os_error(libc::ENODEV));
        }
        // With protocol 0 nothing arrives until the socket is bound, so no other interface's packets slip in.
        // SAFETY: the descriptor is new, and has no other owner.
        let socket = unsafe {
            OwnedFd::from_raw_fd(check(libc::socket(
                libc::AF_PACKET,
                libc::SOCK_RAW | libc::SOCK_CLOEXEC,
                0,
            ))?)
        };
        set_option(
            &socket,
            libc::SOL_PACKET,
            libc::PACKET_VERSION,
            &(libc::tpacket_versions::TPACKET_V3 as c_int),
        )?;
        // Loopback shows each packet leaving and again arriving. Dropping the first copy in the kernel keeps it out of
        // the count of drops too.
        let program = [
            (
                libc::BPF_LD | libc::BPF_W | libc::BPF_ABS,
                0,
                0,
                (libc::SKF_AD_OFF + libc::SKF_AD_HATYPE) as u32,
            ),
            (
                libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K,
                0,
                3,
                libc::ARPHRD_LOOPBACK.into(),
            ),
            (
                libc::BPF_LD | libc::BPF_W | libc::BPF_ABS,
                0,
                0,
                (libc::SKF_AD_OFF + libc::SKF_AD_PKTTYPE) as u32,
            ),
            (
                libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K,
                0,
                1,
                libc::PACKET_OUTGOING.into(),
            ),
            (libc::BPF_RET | libc::BPF_K, 0, 0, 0),
            (libc::BPF_RET | libc::BPF_K, 0, 0, u32::MAX),
        ];
        let mut program = program.map(|(code, jt, jf, k)| libc::sock_filter {
            code: code as u16,
            jt,
            jf,
            k,
        });
        let filter = libc::sock_fprog {
            len: program.len() as u16,
            filter: program.as_mut_ptr(),
        };
        set_option(&socket, libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, &filter)?;
        let request = libc::tpacket_req3 {
            tp_block_size: BLOCK_BYTES as u32,
            tp_block_nr: BLOCKS as u32,
            tp_frame_size: BLOCK_BYTES as u32,
            tp_frame_nr: BLOCKS as u32,
            tp_retire_blk_tov: BLOCK_TIMEOUT_MS,
            tp_sizeof_priv: 0,
            tp_feature_req_word: 0,
        };
        set_option(&socket, libc::SOL_PACKET, libc::PACKET_RX_RING, &request)?;
        let memory = MmapOptions::new()
            .len(BLOCK_BYTES * BLOCKS)
            .map_raw(&socket)?;
        if promiscuous {
            let membership = libc::packet_mreq {
                mr_ifindex: index,
                mr_type: libc::PACKET_MR_PROMISC as u16,
                mr_alen: 0,
                mr_address: [0; 8],
            };
            set_option(
                &socket,
                libc::SOL_PACKET,
                libc::PACKET_ADD_MEMBERSHIP,
                &membership,
            )?;
        }
        let (sll_family, sll_protocol) = (libc::AF_PACKET as u16, (libc::ETH_P_ALL as u16).to_be());
        let address = sockaddr_ll {
            sll_family,
            sll_protocol,
            sll_ifindex: index,
            sll_hatype: 0,
            sll_pkttype: 0,
            sll_halen: 0,
            sll_addr: [0; 8],
        };
        // SAFETY: the pointer and the length describe `address`.
        check(unsafe {
            libc::bind(
                socket.as_raw_fd(),
                (&raw const address).cast(),
                size_of::<sockaddr_ll>() as u32,
            )
        })?;
        Ok(Self {
            name: name.into(),
            socket,
            memory,
            next_block: 0,
        })
    }

    /// The kernel reports an interface that is down as an error on the socket.
    fn check_socket(&self) -> Result<()> {
        match get_option(&self.socket, libc::SOL_SOCKET, libc::SO_ERROR) {
            Ok([0]) => Ok(()),
            Ok([code]) => Err(failure(
                &self.name,
                &io::Error::from_raw_os_error(code as c_int),
            )),
            Err(error) => Err(failure(&self.name, &error)),
        }
    }

    /// The packets that found the ring full since the last call.
    pub fn take_drops(&self) -> Result<u64> {
        let [_, drops, _] = get_option(&self.socket, libc::SOL_PACKET, libc::PACKET_STATISTICS)
            .map_err(|error| failure(&self.name, &error))?;
        Ok(drops.into())
    }

    /// The packets that are ready, after a short wait if there are none.
    pub fn next(&mut self) -> Result<Option<Chunk>> {
        let (mut times, mut bytes, mut records) = (Vec::new(), Vec::new(), Vec::new());
        for has_waited in [false, true] {
            while bytes.len() < CHUNK_BYTES && self.take_block(&mut times, &mut bytes, &mut records)
            {
            }
            if !times.is_empty() {
                return Ok(Some(Chunk {
                    times,
                    body: Body::Frames { bytes, records },
                    ..Chunk::default()
                }));
            } else if !has_waited {
                let mut wanted = libc::pollfd {
                    fd: self.socket.as_raw_fd(),
                    events: libc::POLLIN,
                    revents: 0,
                };
                // SAFETY: the pointer is to one live `pollfd`.
                match check(unsafe {
                    libc::poll(&raw mut wanted, 1, PATIENCE.as_millis() as c_int)
                }) {
                    Err(error) if error.kind() != ErrorKind::Interrupted => {
                        return Err(failure(&self.name, &error));
                    }
                    _ => {}
                }
            }
        }
        self.check_socket().map(|()| None)
    }

    /// Copies out the next block and hands it back, if the kernel has finished with it.
    fn take_block(
        &mut self,
        times: &mut Vec<i64>,
        bytes: &mut Vec<u8>,
        records: &mut Vec<Record>,
    ) -> bool {
        // SAFETY: the block lies within the mapping, is page-aligned, and opens with its descriptor. The status is
        // the one word that both sides may touch at once, so it is read and written atomically.
        let (start, status) = unsafe {
            let start = self.memory.as_mut_ptr().add(self.next_block * BLOCK_BYTES);
            (
                start,
                AtomicU32::from_ptr(
                    &raw mut (*start.cast::<tpacket_block_desc>()).hdr.bh1.block_status,
                ),
            )
        };
        if status.load(Ordering::Acquire) & libc::TP_STATUS_USER == 0 {
            return false;
        }
        // SAFETY: the kernel leaves the block alone until its status is set back, after the last use of these.
        let (header, block) = unsafe {
            (
                (*start.cast::<tpacket_block_desc>()).hdr.bh1,
                std::slice::from_raw_parts(start, BLOCK_BYTES),
            )
        };
        bytes.reserve(header.blk_len as usize);
        let mut at = header.offset_to_first_pkt as usize;
        for _ in 0..header.num_pkts {
            let address_at =
                at + size_of::<tpacket3_hdr>().next_multiple_of(libc::TPACKET_ALIGNMENT);
            // SAFETY: both are plain data, and slicing has checked that they lie within the block.
            let (packet, address) = unsafe {
                let address = block[address_at..][..size_of::<sockaddr_ll>()]
                    .as_ptr()
                    .cast::<sockaddr_ll>()
                    .read_unaligned();
                (
                    block[at..address_at]
                        .as_ptr()
                        .cast::<tpacket3_hdr>()
                        .read_unaligned(),
                    address,
                )
            };
            times.push(i64::from(packet.tp_sec) * SECOND_NS + i64::from(packet.tp_nsec));
            records.push(copy_frame(
                &packet,
                &address,
                &block[at + usize::from(packet.tp_mac)..][..packet.tp_snaplen as usize],
                bytes,
            ));
            at += packet.tp_next_offset as usize;
        }
        status.store(libc::TP_STATUS_KERNEL, Ordering::Release);
        self.next_block = (self.next_block + 1) % BLOCKS;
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
    let (start, mut wire_len) = (bytes.len() as u32, packet.tp_len);
    let (link, skipped) = match address.sll_hatype {
        libc::ARPHRD_ETHER | libc::ARPHRD_LOOPBACK => (ETHERNET, 0),
        libc::ARPHRD_IEEE80211_RADIOTAP => (RADIOTAP, 0),
        _ => (
            RAW_IP,
            usize::from(packet.tp_net.saturating_sub(packet.tp_mac)).min(frame.len()),
        ),
    };
    match frame.split_at_checked(12) {
        Some((macs, rest))
            if link == ETHERNET && packet.tp_status & libc::TP_STATUS_VLAN_VALID != 0 =>
        {
            let kind = if packet.tp_status & libc::TP_STATUS_VLAN_TPID_VALID != 0 {
                packet.hv1.tp_vlan_tpid
            } else {
                libc::ETH_P_8021Q as u16
            };
            [
                macs,
                &kind.to_be_bytes(),
                &(packet.hv1.tp_vlan_tci as u16).to_be_bytes(),
                rest,
            ]
            .iter()
            .for_each(|piece| bytes.extend_from_slice(piece));
            wire_len += 4;
        }
        _ => bytes.extend_from_slice(&frame[skipped..]),
    }
    Record {
        start,
        end: bytes.len() as u32,
        wire_len,
        iface: address.sll_ifindex as u32,
        link,
    }
}
