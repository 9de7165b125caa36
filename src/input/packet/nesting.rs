//! The packets that tunnels nest in one frame, from the outermost inwards.
//!
//! [`Layers`] holds only the packet that the columns describe. What is rarely asked for, such as an outer address, is
//! found by following the tunnels again.

use super::ip::{Layers, fixed_header_bytes};
use super::link::{Header, Link, LinkHeaders};
use super::tunnel::Tunnel;

/// More tunnels than this, one inside another, are not opened.
const MAX_DEPTH: usize = 8;

/// One of the packets in a frame.
#[derive(Clone, Copy)]
pub struct Nested {
    pub layers: Layers,
    /// The first of its link headers, and where that is in the frame.
    first_header: Header,
    start: usize,
    /// Where it ends in the frame as it was on the wire.
    pub end: usize,
}

impl Nested {
    pub fn outermost(frame: &[u8], wire_len: u32, link: Link) -> Self {
        Self {
            layers: Layers::outermost(frame, wire_len, link),
            first_header: link.first_header(),
            start: 0,
            end: (wire_len as usize).max(frame.len()),
        }
    }

    /// This packet, and then each that is in the tunnel of the one before.
    pub fn and_inner(self, frame: &[u8]) -> impl Iterator<Item = Self> {
        let inner = |outer: &Self| Some(outer.contents(frame, &outer.layers.tunnel(frame)?));
        std::iter::successors(Some(self), inner).take(1 + MAX_DEPTH)
    }

    /// The packet in this one's tunnel.
    fn contents(&self, frame: &[u8], tunnel: &Tunnel) -> Self {
        let mut inner = Self {
            layers: Layers::default(),
            first_header: tunnel.first_header,
            start: tunnel.contents.start,
            end: tunnel.contents.end,
        };
        let headers = inner.link_headers(frame);
        let mut layers =
            Layers::from_ip(inner.captured(frame), inner.end, headers.ip, headers.vlan);

        // What follows the outer packet is padding, and must not be read as part of the inner one.
        let room_bytes = inner.end.saturating_sub(layers.ip_offset as usize);
        layers.ip_len = layers.ip_len.min(room_bytes as u32);
        layers.is_sound &= room_bytes >= fixed_header_bytes(layers.version);

        layers.is_tunnelled = true;
        layers.is_fragment |= self.layers.is_fragment;
        // The rest of its headers may be in the outer packet's next fragment.
        layers.is_malformed &= !self.layers.is_fragment;
        inner.layers = layers;
        inner
    }

    /// What was captured of the frame, up to this packet's end.
    pub fn captured<'a>(&self, frame: &'a [u8]) -> &'a [u8] {
        &frame[..self.end.min(frame.len())]
    }

    pub fn link_headers(&self, frame: &[u8]) -> LinkHeaders {
        LinkHeaders::walk_from(self.captured(frame), self.first_header, self.start)
    }

    /// Whether these are its layers. No two packets of a frame start at one offset, and only the last can lack IP.
    pub fn has_layers(&self, layers: &Layers) -> bool {
        (self.layers.version, self.layers.ip_offset) == (layers.version, layers.ip_offset)
    }
}

/// The layers of the innermost packet in a frame.
#[inline(never)]
pub fn innermost(frame: &[u8], wire_len: u32, link: Link) -> Layers {
    let outermost = Nested::outermost(frame, wire_len, link);
    let packets = outermost.and_inner(frame);
    packets.last().unwrap_or(outermost).layers
}
