//! Queries beyond one process: agents on other machines, the placement of operators on hosts, and export to Flink.

#[cfg(feature = "agents")]
pub mod agent;
pub mod export;
pub mod place;
pub mod sample;
