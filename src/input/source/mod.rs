//! Text traces, captures, interfaces and the generator; merging and pacing.
//!
//! Bytes become chunks of one input, chunks get positions in time, and parts of them merge into batches. Nothing here
//! knows of queries, and no answer depends on where a chunk or a batch ends.

mod batch;
mod bytes;
mod capture;
mod chunk;
mod feed;
mod input;
mod live;
mod pace;
mod pushed;
mod reader;
#[cfg(target_os = "linux")]
mod ring;
mod slice;
mod status;
mod streams;
mod synthetic;
mod text;
mod watermark;

pub use batch::Batch;
pub use bytes::decode;
pub use feed::{Feed, Looping, Progress};
pub use input::Input;
pub use live::{Delivery, Live};
pub use pace::{Pace, Pacer, Stretch, Survey};
pub use pushed::Pusher;
pub use status::{Counts, InputStatus};
pub use streams::PacketStream;
pub use synthetic::{Recipe, Synthetic, write_pcap};
pub use text::without_comment;
