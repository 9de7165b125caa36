//! The text traces of the Internet Traffic Archive, in any form that people save them.
//!
//! `line` defines what a line means. `scalar` and `vector` are faster ways to the same result for regular lines, which
//! are TCP or UDP lines of plain numbers, and they leave any other line to it. `head` finds the layout of a file, and
//! `parser` turns a chunk of it into the columns of `lines`.

mod head;
mod line;
mod line_packet;
mod lines;
mod parser;
mod scalar;
mod split;
#[cfg(target_arch = "x86_64")]
mod vector;

pub use head::{Head, read_head};
pub use line::{Layout, without_comment};
pub use line_packet::LinePacket;
pub use lines::Lines;
pub use parser::parse;
pub use split::{estimate_lines, find_long_line};
