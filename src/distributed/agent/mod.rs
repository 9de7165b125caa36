//! Queries over several machines, after the stream management agents of the honey-bee placement paper.
//!
//! Every process joins one [`Mesh`]. A run has a [`Lead`], in the process of `weirq run`, and a member in each process
//! that takes part. A member may be a tap, which folds its input into parcels, and may host fragments, which merge
//! the parcels of all taps into rows.
//!
//! A tap keeps each parcel until the lead holds a checkpoint that covers it. So a fragment can always start again
//! elsewhere and give the same rows, and a move and a host's death are the same thing.

mod conductor;
mod connections;
mod directory;
mod endpoints;
mod fragment;
mod host_choice;
mod lead;
mod link;
mod member;
mod merge;
mod mesh;
mod message;
mod pack;
mod remote_query;
mod split;
mod survey;
mod tap;
mod totals;

pub use directory::Card;
pub use endpoints::{Endpoints, Tls};
pub use lead::{Lead, Remote};
pub use member::serve;
pub use mesh::Mesh;
pub use survey::listing;
