//! Writes each query's rows as an aligned table, CSV, JSON or Parquet, or as the records of a capture file.
//!
//! Text from packets is untrusted. Every format writes it so that a terminal or a spreadsheet won't act on it.
//!
//! A run may have a thousand sinks. Between flushes, a sink either holds only a few kilobytes, or charges what it holds
//! to its query's memory account.

mod capture;
mod destination;
mod interface;
mod latest;
mod line_buffer;
mod lines;
mod parquet;
mod parquet_encoding;
mod parquet_group;
mod table;

pub use capture::to_capture;
pub use destination::{Format, to_folder, to_stdout};
pub use interface::{Sink, Sinks, discard};
pub use latest::Latest;
