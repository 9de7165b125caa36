//! Summary, dashboard, HTML report and metrics. All are drawn from snapshots, and none can hold a run up.

mod chart;
pub mod dashboard;
pub mod hdr;
pub mod html;
pub mod metrics;
mod page;
pub mod summary;
pub mod units;

pub use chart::Chart;
pub use page::Page;
