//! Continuous SQL over network packets.

// Saving and splitting a query's state serves only the agents.
#![cfg_attr(not(feature = "agents"), allow(dead_code))]

#[cfg(feature = "agents")]
mod agent;
mod bench;
mod cli;
mod column;
mod engine;
mod error;
mod exec;
mod export;
#[cfg(feature = "forage")]
mod forage;
mod hive;
mod packet;
mod place;
mod plan;
mod qos;
mod sample;
mod sched;
mod sim;
mod sink;
mod source;
mod sql;
mod tune;
mod view;

#[doc(hidden)]
pub use cli::main as command_line;
pub use error::{Error, ErrorKind};
