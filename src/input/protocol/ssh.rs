//! Tells SSH by the line that each end sends first (RFC 4253, section 4.2). Nothing after it is read.

use super::record::{Recognition, Role};

/// The major version follows. Version 1.99 is a server that speaks both.
const OPENINGS: [&[u8]; 2] = [b"SSH-2.", b"SSH-1."];

/// Both ends send the same, so the role says nothing.
#[inline]
pub fn recognize(bytes: &[u8]) -> Recognition {
    if bytes.first() != Some(&b'S') {
        Recognition::No
    } else if OPENINGS.iter().any(|opening| bytes.starts_with(opening)) {
        Recognition::Yes(Role::Client)
    } else if OPENINGS.iter().any(|opening| opening.starts_with(bytes)) {
        Recognition::TooShort
    } else {
        Recognition::No
    }
}
