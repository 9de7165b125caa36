//! Text to sqlparser's syntax tree, and the checks on that tree that need no names or types.

mod arguments;
mod dialect;
mod parser;
mod repairs;
mod tokens;
pub mod unsupported;

pub use arguments::{Arguments, argument_list, call_arguments, call_order, plain_arguments};
pub use parser::{MAX_DEPTH, parse};
pub use tokens::{SourceText, Tokens, statement_ends};
