//! Text to a syntax tree.

pub mod tokens;
