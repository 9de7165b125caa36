//! What a run shows: `sink` writes the rows, and `view` draws the reports.

pub mod sink;
pub mod time_axis;
pub mod units;
pub mod view;
