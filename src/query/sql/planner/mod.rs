//! Clauses to operators.

pub mod from;
pub mod group;
pub mod join;
pub mod over;
pub mod query;
pub mod select;
