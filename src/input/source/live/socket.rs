//! The system calls on a Linux AF_PACKET socket, as packet(7) describes them.

use std::ffi::{CStr, CString};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::time::Duration;

use libc::{c_int, sockaddr_ll, tpacket_req3};
use memmap2::{MmapOptions, MmapRaw};

use crate::input::source::filter::Instruction;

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
        let interface_index = match interface_index(interface) {
            Some(index) => index as c_int,
            None if interface == ANY_INTERFACE => ANY_INDEX,
            None => return Err(io::Error::from_raw_os_error(libc::ENODEV)),
        };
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

    /// Replaces the socket's filter.
    pub fn attach_filter(&self, program: &[Instruction]) -> io::Result<()> {
        let filter = libc::sock_fprog {
            // The kernel refuses anything near that length.
            len: program.len().try_into().unwrap_or(u16::MAX),
            // The two types have one layout, and the kernel only reads it.
            filter: program.as_ptr().cast_mut().cast(),
        };
        self.set_option(libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, &filter)
    }

    /// The MTU of any interface.
    pub fn mtu(&self, interface: &str) -> io::Result<u32> {
        // SAFETY: zeros are a valid request. Its name stays ended by one, and the kernel fills in the MTU.
        unsafe {
            let mut request: libc::ifreq = std::mem::zeroed();
            let name = &mut request.ifr_name[..libc::IFNAMSIZ - 1];
            for (slot, byte) in name.iter_mut().zip(interface.bytes()) {
                *slot = byte as libc::c_char;
            }
            check(libc::ioctl(
                self.descriptor.as_raw_fd(),
                libc::SIOCGIFMTU as _,
                &raw mut request,
            ))?;
            Ok(request.ifr_ifru.ifru_mtu as u32)
        }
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

pub fn interface_index(name: &str) -> Option<u32> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name is a live C string.
    let index = unsafe { libc::if_nametoindex(name.as_ptr()) };
    (index != 0).then_some(index)
}

pub fn interface_name(index: u32) -> Option<String> {
    let mut name = [0u8; libc::IF_NAMESIZE];
    // SAFETY: the buffer has the size that the call asks for.
    if unsafe { libc::if_indextoname(index, name.as_mut_ptr().cast()) }.is_null() {
        return None;
    }
    Some(
        CStr::from_bytes_until_nul(&name)
            .ok()?
            .to_string_lossy()
            .into_owned(),
    )
}

/// The filter of any socket. It is empty if there is none.
pub fn attached_filter(socket: BorrowedFd<'_>) -> io::Result<Vec<Instruction>> {
    let mut program = vec![Instruction::default(); libc::BPF_MAXINSNS as usize];
    // This option's length counts instructions, and not bytes.
    let mut length = program.len() as u32;
    // SAFETY: the kernel writes at most `length` instructions.
    check(unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_GET_FILTER,
            program.as_mut_ptr().cast(),
            &raw mut length,
        )
    })?;
    program.truncate(length as usize);
    Ok(program)
}
