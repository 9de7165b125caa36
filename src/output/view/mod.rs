//! The summary, the dashboard, the HTML report and the metrics. Each is drawn from a snapshot of the run's report, so a
//! slow one never delays the queries.

mod chart;
pub mod compare;
pub mod dashboard;
pub mod hdr;
pub mod html;
pub mod metrics;
pub mod metrics_server;
pub mod overview;
mod page;
mod result_metrics;
mod result_names;
mod run_charts;
mod served_window;
pub mod summary;

pub use chart::Chart;
pub use page::Page;
pub use result_metrics::ResultMetrics;
pub use result_names::check_result_names;
