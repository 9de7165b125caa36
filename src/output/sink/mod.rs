//! Writes each query's rows as an aligned table, a chart, CSV, JSON or Parquet, or as the records of a capture file.
//!
//! Text from packets is untrusted. Every format writes it so that a terminal or a spreadsheet won't act on it.
//!
//! A run may have a thousand sinks. Between flushes, a sink either holds only a few kilobytes, or charges what it holds
//! to its query's memory account.

mod append;
mod appended_file;
mod capture;
mod chart;
mod folder;
mod format;
mod interface;
mod latest;
mod line_buffer;
mod lines;
mod locked_file;
mod parquet;
mod parquet_encoding;
mod parquet_group;
mod rotation;
mod series;
#[cfg(unix)]
mod standard_stream;
mod stdout;
mod stoppable;
mod table;

pub use capture::to_capture;
pub use chart::Screen;
pub use folder::{FileMode, to_folder};
pub use format::Format;
pub use interface::{Sink, Sinks, discard};
pub use latest::Latest;
pub use locked_file::create_locked;
pub use rotation::Rotation;
#[cfg(unix)]
pub use standard_stream::{limit_waits_after_stop, standard_error, standard_output};
#[cfg(not(unix))]
pub use std::io::{stderr as standard_error, stdout as standard_output};
pub use stdout::{to_prompt, to_stdout};
pub use stoppable::until_stopped;
