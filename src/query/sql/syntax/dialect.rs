//! The dialect in which text is cut into tokens.

use std::any::TypeId;

use sqlparser::dialect::{Dialect, GenericDialect};

/// sqlparser's generic dialect, except that a comment is always a comment. That one runs what stands in `/*! … */`, as
/// MySQL does. Only what the tokenizer asks is answered here.
#[derive(Debug)]
pub struct TokenDialect;

impl Dialect for TokenDialect {
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        GenericDialect.is_delimited_identifier_start(c)
    }

    fn is_identifier_start(&self, c: char) -> bool {
        GenericDialect.is_identifier_start(c)
    }

    fn is_identifier_part(&self, c: char) -> bool {
        GenericDialect.is_identifier_part(c)
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }

    fn supports_unicode_string_literal(&self) -> bool {
        true
    }

    fn supports_pipe_operator(&self) -> bool {
        true
    }
}
