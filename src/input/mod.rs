//! Files, pipes and interfaces to batches of packets, whose columns are decoded on demand, and on to connections. It
//! knows nothing of queries.

pub mod flow;
mod packet;
mod protocol;
pub mod source;
