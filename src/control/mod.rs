//! The control path: which packets a query gets, which query runs next, and with what settings.
//!
//! Everything here is handed the time and returns decisions. It holds no thread, lock or clock and never sees a row,
//! so the engine and the simulator run the same code.

pub mod admit;
pub mod qos;
pub mod sched;
pub mod sim;
pub mod tune;
