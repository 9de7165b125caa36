//! The classic BPF programs that the kernel runs on a capture's socket, as its networking/filter document describes them.
//!
//! For `--filter`, libpcap opens the interface and attaches the filter just as under tcpdump. The program is then read
//! back from its socket. So it tests VLAN tags that the kernel has stripped, and directions, as tcpdump's does.

use libc::{BPF_ABS, BPF_IND, BPF_JA, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_LDX, BPF_MSH, BPF_W};
use libc::{BPF_ALU, BPF_LEN, BPF_MEM, BPF_RET, BPF_ST, BPF_STX, BPF_SUB};

use super::socket::{ANY_INTERFACE, attached_filter};
use crate::error::{Error, Result};
use crate::input::source::filter::{Filter, Instruction};

/// The link types for which libpcap's socket gives frames with no link header.
const LINUX_SLL: i32 = 113;
const LINUX_SLL2: i32 = 276;

/// The parts of an instruction's code.
const CLASS_MASK: u32 = 0x07;
const MODE_MASK: u32 = 0xe0;

const ETHERNET_HEADER_BYTES: u32 = 14;

/// The hardware types that have an Ethernet header, and the usual ones that have none.
const WITH_ETHERNET_HEADER: [u16; 2] = [libc::ARPHRD_ETHER, libc::ARPHRD_LOOPBACK];
const WITH_NO_HEADER: [u16; 2] = [libc::ARPHRD_NONE, libc::ARPHRD_PPP];

pub fn drop_all() -> Vec<Instruction> {
    vec![keep_bytes(0)]
}

/// Keeps the packets that pass the filter, if there is one. Loopback shows each packet leaving and again arriving, and
/// dropping the first copy in the kernel keeps it out of the count of drops too.
pub fn keep(interface: &str, filter: Option<&Filter>) -> Result<Vec<Instruction>> {
    let mut program = vec![
        load_fact(libc::SKF_AD_HATYPE),
        jump_if_equal(libc::ARPHRD_LOOPBACK.into(), 0, 3),
        load_fact(libc::SKF_AD_PKTTYPE),
        jump_if_equal(libc::PACKET_OUTGOING.into(), 0, 1),
        keep_bytes(0),
    ];
    match filter {
        Some(filter) => program.extend(compile(interface, filter)?),
        None => program.push(keep_bytes(u32::MAX)),
    }
    Ok(program)
}

pub fn not_for_kernel() -> Error {
    Error::usage(
        "the kernel can't run this --filter, which is too large or reads a field that it lacks; \
         simplify it, or pipe from tcpdump with --live",
    )
}

fn compile(interface: &str, filter: &Filter) -> Result<Vec<Instruction>> {
    let handle = Filter::open_interface(interface)?;
    if interface == ANY_INTERFACE {
        // An older libpcap lacks it, and tcpdump then goes on with the first version too.
        handle.set_link(LINUX_SLL2).ok();
    }
    let compiled = handle.compile(filter.expression());
    let socket = compiled
        .and_then(|program| handle.attach(&program))
        .map_err(|reason| filter.refusal(&reason))?;
    let program = attached_filter(socket).unwrap_or_default();
    if program.is_empty() {
        return Err(not_for_kernel());
    }
    if !matches!(handle.link(), LINUX_SLL | LINUX_SLL2) {
        return Ok(program);
    }
    for_whole_frames(&program).ok_or_else(not_for_kernel)
}

/// Adapts a program for frames that start at the network layer to ours, which start with their link's header.
///
/// The kernel has offsets that count from the network layer, but in many versions they reach only the part of a packet
/// that is in one piece. So the usual links each get a copy of the program with plain offsets.
fn for_whole_frames(program: &[Instruction]) -> Option<Vec<Instruction>> {
    let mut whole = Vec::new();
    for ([one_type, other_type], copy) in [
        (WITH_ETHERNET_HEADER, after_ethernet_header(program)?),
        (WITH_NO_HEADER, program.to_vec()),
    ] {
        whole.extend([
            load_fact(libc::SKF_AD_HATYPE),
            jump_if_equal(one_type.into(), 2, 0),
            jump_if_equal(other_type.into(), 1, 0),
            instruction(BPF_JMP | BPF_JA, copy.len() as u32),
        ]);
        whole.extend(copy);
    }
    whole.extend(with_offsets_moved(program, libc::SKF_NET_OFF as u32));
    Some(whole)
}

/// The frame's length must leave the header out too. That is kept in a word of scratch memory, so that no instruction is
/// added between a jump and its target. `None` if no word is free.
fn after_ethernet_header(program: &[Instruction]) -> Option<Vec<Instruction>> {
    let mut moved = with_offsets_moved(program, ETHERNET_HEADER_BYTES);
    if !moved.iter().any(|step| load_mode(step) == Some(BPF_LEN)) {
        return Some(moved);
    }
    let is_stored = |word: u32| {
        let stores =
            |step: &Instruction| matches!(class(step), BPF_ST | BPF_STX) && step.operand == word;
        program.iter().any(stores)
    };
    let word = (0..libc::BPF_MEMWORDS as u32).find(|&word| !is_stored(word))?;
    for step in &mut moved {
        if load_mode(step) == Some(BPF_LEN) {
            *step = instruction(class(step) | BPF_MEM, word);
        }
    }
    let store_length = [
        instruction(BPF_LD | BPF_W | BPF_LEN, 0),
        instruction(BPF_ALU | BPF_SUB | BPF_K, ETHERNET_HEADER_BYTES),
        instruction(BPF_ST, word),
    ];
    Some([&store_length[..], &moved].concat())
}

fn with_offsets_moved(program: &[Instruction], distance: u32) -> Vec<Instruction> {
    let mut moved = program.to_vec();
    for step in &mut moved {
        let is_fact = step.operand >= libc::SKF_AD_OFF as u32;
        if matches!(load_mode(step), Some(BPF_ABS | BPF_IND | BPF_MSH)) && !is_fact {
            step.operand = step.operand.wrapping_add(distance);
        }
    }
    moved
}

fn class(step: &Instruction) -> u32 {
    u32::from(step.code) & CLASS_MASK
}

/// Where an instruction loads from; `None` if it is no load.
fn load_mode(step: &Instruction) -> Option<u32> {
    matches!(class(step), BPF_LD | BPF_LDX).then_some(u32::from(step.code) & MODE_MASK)
}

fn instruction(code: u32, operand: u32) -> Instruction {
    Instruction {
        code: code as u16,
        operand,
        ..Instruction::default()
    }
}

/// Loads one of the kernel's facts about a packet.
fn load_fact(ancillary_field: i32) -> Instruction {
    instruction(
        BPF_LD | BPF_W | BPF_ABS,
        (libc::SKF_AD_OFF + ancillary_field) as u32,
    )
}

fn jump_if_equal(value: u32, skip_if_true: u8, skip_if_false: u8) -> Instruction {
    Instruction {
        skip_if_true,
        skip_if_false,
        ..instruction(BPF_JMP | BPF_JEQ | BPF_K, value)
    }
}

/// Ends a program. Keeping no bytes drops the packet.
fn keep_bytes(max_bytes: u32) -> Instruction {
    instruction(BPF_RET | BPF_K, max_bytes)
}
