//! The system calls on a Linux AF_PACKET socket, as packet(7) describes them.

use std::ffi::CString;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::time::Duration;

use libc::{c_int, sock_filter, sockaddr_ll, tpacket_req3};
use memmap2::{MmapOptions, MmapRaw};

/// The name that stands for every interface, and the index that does.
pub const ANY_INTERFACE: &str = "any";
const ANY_INDEX: c_int = 0;

pub struct PacketSocket {
    descriptor: OwnedFd,
    /// The interface that it is for.
    interface_index: c_int,
}

impl PacketSocket {
    /// A socket that receives nothing until [`Self::bind`], so that no other interface's packets slip in.
    pub fn new(interface: &str) -> io::Result<Self> {
        // SAFETY: the name is a live C string.
        let interface_index =
            unsafe { libc::if_nametoindex(CString::new(interface)?.as_ptr()) } as c_int;
        if interface_index == ANY_INDEX && interface != ANY_INTERFACE {
            return Err(io::Error::from_raw_os_error(libc::ENODEV));
        }
        let no_protocol = 0;
        // SAFETY: the descriptor is new, and has no other owner.
        let descriptor = unsafe {
            let kind = libc::SOCK_RAW | libc::SOCK_CLOEXEC;
            OwnedFd::from_raw_fd(check(libc::socket(libc::AF_PACKET, kind, no_protocol))?)
        };
        Ok(Self {
            descriptor,
            interface_index,
        })
    }

    /// Drops every packet, until [`Self::keep_packets`].
    pub fn drop_packets(&self) -> io::Result<()> {
        self.attach_filter(&mut [bpf_keep_bytes(0)])
    }

    /// Keeps every packet but one kind. Loopback shows each packet leaving and again arriving, and dropping the first
    /// copy in the kernel keeps it out of the count of drops too.
    pub fn keep_packets(&self) -> io::Result<()> {
        self.attach_filter(&mut [
            bpf_load(libc::SKF_AD_HATYPE),
            bpf_skip_unless_equal(libc::ARPHRD_LOOPBACK.into(), 3),
            bpf_load(libc::SKF_AD_PKTTYPE),
            bpf_skip_unless_equal(libc::PACKET_OUTGOING.into(), 1),
            bpf_keep_bytes(0),
            bpf_keep_bytes(u32::MAX),
        ])
    }

    /// Replaces the socket's filter.
    fn attach_filter(&self, program: &mut [sock_filter]) -> io::Result<()> {
        let filter = libc::sock_fprog {
            len: program.len() as u16,
            filter: program.as_mut_ptr(),
        };
        self.set_option(libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, &filter)
    }

    /// Has the kernel make a TPACKET_V3 ring, and maps it.
    pub fn map_ring(&self, request: &tpacket_req3) -> io::Result<MmapRaw> {
        let version = libc::tpacket_versions::TPACKET_V3 as c_int;
        self.set_option(libc::SOL_PACKET, libc::PACKET_VERSION, &version)?;
        self.set_option(libc::SOL_PACKET, libc::PACKET_RX_RING, request)?;
        MmapOptions::new()
            .len(request.tp_block_size as usize * request.tp_block_nr as usize)
            .map_raw(&self.descriptor)
    }

    /// Makes the interface promiscuous for as long as the socket is open.
    pub fn set_promiscuous(&self) -> io::Result<()> {
        let membership = libc::packet_mreq {
            mr_ifindex: self.interface_index,
            mr_type: libc::PACKET_MR_PROMISC as u16,
            mr_alen: 0,
            mr_address: [0; 8],
        };
        self.set_option(libc::SOL_PACKET, libc::PACKET_ADD_MEMBERSHIP, &membership)
    }

    /// Starts to receive packets of every protocol.
    pub fn bind(&self) -> io::Result<()> {
        let address = sockaddr_ll {
            sll_family: libc::AF_PACKET as u16,
            sll_protocol: (libc::ETH_P_ALL as u16).to_be(),
            sll_ifindex: self.interface_index,
            sll_hatype: 0,
            sll_pkttype: 0,
            sll_halen: 0,
            sll_addr: [0; 8],
        };
        let length = size_of::<sockaddr_ll>() as u32;
        // SAFETY: the pointer and the length describe `address`.
        check(unsafe {
            libc::bind(
                self.descriptor.as_raw_fd(),
                (&raw const address).cast(),
                length,
            )
        })?;
        Ok(())
    }

    /// Joins the fanout group with this id, or else starts one, and returns its id. The socket must be bound.
    ///
    /// The kernel gives each packet to one of the group, by a hash that is the same for both directions of a flow.
    pub fn join_fanout(&self, group: Option<u16>) -> io::Result<u16> {
        let mode = match group {
            Some(_) => libc::PACKET_FANOUT_HASH,
            None => libc::PACKET_FANOUT_HASH | libc::PACKET_FANOUT_FLAG_UNIQUEID,
        };
        // The option has the mode above the id.
        let option: u32 = mode << u16::BITS | u32::from(group.unwrap_or(0));
        self.set_option(libc::SOL_PACKET, libc::PACKET_FANOUT, &option)?;
        let [joined] = self.get_option(libc::SOL_PACKET, libc::PACKET_FANOUT)?;
        Ok(joined as u16)
    }

    /// Returns the socket's pending error, which is how the kernel reports an interface that is down.
    pub fn take_error(&self) -> io::Result<()> {
        match self.get_option(libc::SOL_SOCKET, libc::SO_ERROR)? {
            [0] => Ok(()),
            [code] => Err(io::Error::from_raw_os_error(code as c_int)),
        }
    }

    /// The packets that found the ring full since the last call.
    pub fn take_drops(&self) -> io::Result<u32> {
        let [_packets, drops, _freezes] =
            self.get_option(libc::SOL_PACKET, libc::PACKET_STATISTICS)?;
        Ok(drops)
    }

    /// Waits until there are packets, a signal comes, or the time is up.
    pub fn wait(&self, timeout: Duration) -> io::Result<()> {
        let mut wanted = libc::pollfd {
            fd: self.descriptor.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        // SAFETY: the pointer is to one live `pollfd`.
        match check(unsafe { libc::poll(&raw mut wanted, 1, timeout.as_millis() as c_int) }) {
            Err(error) if error.kind() != ErrorKind::Interrupted => Err(error),
            _ => Ok(()),
        }
    }

    fn set_option<T>(&self, level: c_int, option: c_int, value: &T) -> io::Result<()> {
        let pointer = std::ptr::from_ref(value).cast();
        let length = size_of::<T>() as u32;
        // SAFETY: the pointer and the length describe one live value.
        check(unsafe {
            libc::setsockopt(self.descriptor.as_raw_fd(), level, option, pointer, length)
        })?;
        Ok(())
    }

    /// An option made of `N` 32-bit numbers.
    fn get_option<const N: usize>(&self, level: c_int, option: c_int) -> io::Result<[u32; N]> {
        let mut value = [0; N];
        let mut length = size_of_val(&value) as u32;
        let descriptor = self.descriptor.as_raw_fd();
        // SAFETY: the kernel writes at most `length` bytes, which is the size of `value`.
        check(unsafe {
            libc::getsockopt(
                descriptor,
                level,
                option,
                value.as_mut_ptr().cast(),
                &raw mut length,
            )
        })?;
        Ok(value)
    }
}

/// The result of a system call that is negative on failure.
fn check(result: c_int) -> io::Result<c_int> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}

/// The filter instruction that loads one of the kernel's facts about a packet.
fn bpf_load(ancillary_field: c_int) -> sock_filter {
    sock_filter {
        code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16,
        jt: 0,
        jf: 0,
        k: (libc::SKF_AD_OFF + ancillary_field) as u32,
    }
}

/// The instruction that skips some others unless `value` was loaded.
fn bpf_skip_unless_equal(value: u32, skipped_instructions: u8) -> sock_filter {
    sock_filter {
        code: (libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K) as u16,
        jt: 0,
        jf: skipped_instructions,
        k: value,
    }
}

/// The instruction that ends a filter. Keeping no bytes drops the packet.
fn bpf_keep_bytes(max_bytes: u32) -> sock_filter {
    sock_filter {
        code: (libc::BPF_RET | libc::BPF_K) as u16,
        jt: 0,
        jf: 0,
        k: max_bytes,
    }
}
