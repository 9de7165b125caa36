//! SQL text to a plan, or to a diagnostic that marks the place. No clause is ever ignored: each part of the syntax
//! tree is either planned or refused.

mod calls;
mod diagnostic;
mod expr;
mod from;
mod functions;
mod group;
mod join;
mod names;
mod over;
mod query;
mod relation;
mod scripts;
mod select;
mod statement;
mod tokens;
mod types;

pub use functions::FUNCTIONS;
pub use scripts::{MAX_QUERIES, compile_all};
pub use statement::Script;
