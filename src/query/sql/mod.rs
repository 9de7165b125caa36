//! SQL text to a plan, or to a diagnostic that marks the place. No clause is ever ignored: each part of the syntax
//! tree is either planned or refused.

mod bind;
mod diagnostic;
mod names;
mod planner;
mod relation;
mod script;
mod statement;
mod syntax;
mod types;

pub use bind::functions::FUNCTIONS;
pub use script::{MAX_QUERIES, compile_all};
pub use statement::Script;
