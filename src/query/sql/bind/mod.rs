//! Binding: an expression's syntax to a typed expression over the columns of a scope.
//!
//! `binder` holds the state, and `expr` and `call` add the methods that walk the syntax. Those two
//! recurse into each other, as the grammar does. The other files work on values that are already
//! bound: `operators`, `scalar` and `aggregate` check the types of one call each.

mod aggregate;
mod binder;
mod call;
mod deferred;
mod estimate;
mod expr;
mod functions;
mod literal;
mod operators;
mod scalar;

pub use binder::{Binder, Mention, NamedValue};
pub use call::sort_direction;
pub use deferred::{Allowed, FIRST_AGGREGATE, FIRST_OVER, OverCall, OverFrame, reads_span};
pub use estimate::Losses;
pub use functions::FUNCTIONS;
pub use operators::compare;
