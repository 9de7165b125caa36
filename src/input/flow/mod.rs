//! The table of connections, and the streams that come from it. It knows nothing of queries.
//!
//! One table serves all the queries that read it, and does only what one of them needs. A batch passes through it once, and
//! `table` says on which threads:
//!
//! | step | module | gives |
//! | --- | --- | --- |
//! | Hash each packet's endpoints, and leave out the connections that are not in the sample. | `partition` | packets by shard |
//! | Put IP fragments together. | `fragments` | more packets |
//! | Find each packet's connection, and fire the timers that the watermark has reached. | `shard`, `slots` | |
//! | Follow TCP's state. | `connection`, with `opening`, `sequence` and `reuse` | `connections`, `handshakes` and `retransmitted` |
//! | Put bytes in order, tell their protocol and parse them. | `application`, with `reassembly`, `detect` and `names` | `dns`, `tls` and `http` |
//! | Merge the shards' rows. | `step`, `rows` | |
//! | Give each query the rows of the connections that it has had whole. | `reader`, with `history` and `columns` | tables |
//!
//! Packets are taken in the merged order of the input, and none is held back. Each connection makes up for disorder
//! itself: a reply may come before its request, and bytes are ordered by their sequence numbers. No row depends on where
//! a batch ends, or on which thread did the work.

mod application;
mod columns;
mod community_id;
mod connection;
mod detect;
mod fragments;
mod history;
mod key;
mod names;
mod needs;
mod opening;
mod packet;
mod partition;
mod reader;
mod reassembly;
mod reuse;
mod rows;
mod sequence;
mod shard;
mod slots;
mod step;
mod streams;
mod table;
#[cfg(test)]
mod tests;

pub use history::ReaderHistory;
pub use needs::{ByClass, Needs};
pub use partition::Sample;
pub use reader::{Reading, RowFate};
pub use step::{Drain, StepInput};
pub use streams::FlowStream;
pub use table::ConnectionTable;
