//! Seeded synthetic traffic, and the files that hold it.

mod generator;
mod packet;

pub use generator::{Recipe, Synthetic};
pub use packet::write_pcap;
