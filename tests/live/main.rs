//! Capture from interfaces. Each test moves its thread into a new network namespace first, so nothing is sent or
//! captured anywhere else. That takes root, `ip` and `tcpdump`; without them the tests skip, unless CI is set.

#![cfg(target_os = "linux")]

mod capture;
#[path = "../common/mod.rs"]
mod common;
mod filter;
mod links;
mod loss;
#[path = "../cli/running.rs"]
mod running;

use std::ffi::CString;
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};
use std::process::Command;

use etherparse::PacketBuilder;
use running::{Running, until};

const READ: &str = "weirq_packets_read_total";

/// Settings under which a busy machine loses nothing.
const PATIENT: [&str; 6] = ["--tuner", "off", "--buffer", "200k", "--lateness", "10m"];

fn ip(args: &str) -> bool {
    Command::new("ip")
        .args(args.split(' '))
        .status()
        .is_ok_and(|status| status.success())
}

/// Enters a namespace with a loopback and the veth pair `near` and `far`, on which the kernel sends nothing itself.
fn enter_namespace() -> bool {
    // SAFETY: no memory is involved. Only this thread moves, and the processes that it starts.
    let is_ready = unsafe { libc::unshare(libc::CLONE_NEWNET) } == 0
        && Command::new("tcpdump").arg("--version").output().is_ok()
        && ip("link add near type veth peer name far");
    if !is_ready {
        let needs = "capture tests need root, ip, tcpdump and veth interfaces";
        assert!(std::env::var_os("CI").is_none(), "{needs}");
        // The test harness would hide `eprintln!`.
        std::io::stderr()
            .write_all(format!("skipped: {needs}\n").as_bytes())
            .unwrap();
        return false;
    }
    for name in ["near", "far"] {
        // This fails only where there is no IPv6 to silence.
        ip(&format!("link set {name} addrgenmode none"));
    }
    assert!(
        ["lo", "near", "far"]
            .iter()
            .all(|name| ip(&format!("link set {name} up")))
    );
    for name in ["near", "far"] {
        let shown = || {
            Command::new("ip")
                .args(["link", "show", name])
                .output()
                .unwrap()
                .stdout
        };
        until("the link", || {
            String::from_utf8(shown())
                .unwrap()
                .contains("state UP")
                .then_some(())
        });
    }
    true
}

/// A socket that sends each write as one frame.
fn wire(name: &str) -> File {
    // SAFETY: each pointer and length describes a live value, zeros are a valid address, and the descriptor is new.
    unsafe {
        let socket = libc::socket(libc::AF_PACKET, libc::SOCK_RAW | libc::SOCK_CLOEXEC, 0);
        let mut address: libc::sockaddr_ll = std::mem::zeroed();
        address.sll_family = libc::AF_PACKET as u16;
        address.sll_ifindex = libc::if_nametoindex(CString::new(name).unwrap().as_ptr()) as i32;
        assert_eq!(
            libc::bind(
                socket,
                (&raw const address).cast(),
                size_of_val(&address) as u32
            ),
            0
        );
        // The kernel now stamps each packet once for all who capture it, so they agree on its window.
        let on: libc::c_int = 1;
        assert_eq!(
            libc::setsockopt(
                socket,
                libc::SOL_SOCKET,
                libc::SO_TIMESTAMP,
                (&raw const on).cast(),
                4
            ),
            0
        );
        File::from_raw_fd(socket)
    }
}

/// One of a mix that gives every standard query rows. It is for no one's link address, so nothing answers.
fn frame(number: u64) -> Vec<u8> {
    let (mut frame, payload) = (Vec::new(), &[0; 1_400][..(number * 37 % 1_400) as usize]);
    let (src, dst) = (
        [192, 0, 2, (number % 13) as u8],
        [198, 51, 100, (number % 29) as u8],
    );
    let (packet, port) = (
        PacketBuilder::ethernet2([2; 6], [6; 6]).ipv4(src, dst, 64),
        [53, 80, 443][number as usize % 3],
    );
    if number.is_multiple_of(4) {
        packet.udp(4000, port).write(&mut frame, payload).unwrap();
    } else {
        packet
            .tcp(4000, port, 1, 512)
            .write(&mut frame, payload)
            .unwrap();
    }
    frame
}

fn capture(interface: &str, flags: &[&str]) -> Running {
    Running::start(&[&["run", "-i", interface], flags].concat())
}

/// A capture with no metrics, which would be loopback traffic.
fn capture_silently(interface: &str, flags: &[&str]) -> Running {
    let mut run = Running::spawn(&mut common::command(
        &[&["run", "-i", interface], flags].concat(),
    ));
    run.read_stdout();
    run.says("capturing on");
    run
}

/// A new tun device, which is up. Each write is a packet, after two zero bytes and its EtherType.
fn tun(name: &str) -> File {
    let device = File::options()
        .read(true)
        .write(true)
        .open("/dev/net/tun")
        .unwrap();
    // SAFETY: zeros are a valid request, and the pointer is to it.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        for (slot, byte) in request.ifr_name.iter_mut().zip(name.bytes()) {
            *slot = byte as libc::c_char;
        }
        request.ifr_ifru.ifru_flags = libc::IFF_TUN as libc::c_short;
        assert_eq!(
            libc::ioctl(device.as_raw_fd(), libc::TUNSETIFF, &raw mut request),
            0
        );
    }
    ip(&format!("link set {name} addrgenmode none"));
    assert!(ip(&format!("link set {name} up")));
    device
}
