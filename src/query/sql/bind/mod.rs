//! Syntax to typed expressions.

pub mod call;
pub mod expr;
pub mod functions;
