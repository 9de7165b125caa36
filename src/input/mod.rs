//! Files, pipes and interfaces to batches of packets, whose columns are decoded on demand. It knows nothing of queries.

mod packet;
pub mod source;
