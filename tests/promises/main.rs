//! What a release has promised. The snapshots here may gain lines, and never lose or change one.

mod api;
#[path = "../common/mod.rs"]
mod common;
mod names;
mod report;
mod surface;
