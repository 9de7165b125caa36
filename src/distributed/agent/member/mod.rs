//! The side of a run that obeys the lead: it reads packets as a tap, runs fragments as a host, or both.

mod fragment;
mod outbox;
mod parcel;
mod run;
mod server;
mod tap;

pub use server::{serve, spawn};
