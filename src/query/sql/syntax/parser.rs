//! Tokens to statements. sqlparser does the parsing, and its errors are reworded and placed here.

use std::net::Ipv4Addr;

use sqlparser::ast::Statement;
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token};

use super::tokens::Tokens;
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};

/// How deep expressions and subqueries may nest.
pub const MAX_DEPTH: usize = 100;

/// Every statement of a script, or its first syntax error.
pub fn parse(tokens: &Tokens<'_>) -> SqlResult<Vec<Statement>> {
    let mut parser = new_parser(tokens, MAX_DEPTH);
    let result = parser.parse_statements();
    let next = parser.peek_token();
    let is_at_end = next.token == Token::EOF;
    let stopped_at = if is_at_end {
        tokens.list().last().map_or(Span::empty(), |last| last.span)
    } else {
        next.span
    };
    let error = match result {
        Ok(statements) if is_at_end => return Ok(statements),
        // The parser stops without complaint at a stray END.
        Ok(_) => return Err(Diagnostic::new(format!("unexpected `{}`", next.token)).at(stopped_at)),
        Err(error) => error,
    };
    let diagnostic = match &error {
        ParserError::ParserError(message) | ParserError::TokenizerError(message)
            if !is_caused_by_depth(tokens, &error) =>
        {
            syntax_error(tokens, message)
        }
        _ => Diagnostic::new(format!("the SQL nests more than {MAX_DEPTH} deep"))
            .hint("name its parts with WITH"),
    };
    Err(diagnostic.at(stopped_at))
}

fn new_parser(tokens: &Tokens<'_>, max_depth: usize) -> Parser<'static> {
    Parser::new(&GenericDialect)
        .with_recursion_limit(max_depth)
        .with_tokens_with_locations(tokens.list().to_vec())
}

/// At its depth limit, the parser takes a keyword such as NOT for a name, and then reports a syntax
/// error. A real syntax error stays the same under a higher limit.
fn is_caused_by_depth(tokens: &Tokens<'_>, error: &ParserError) -> bool {
    let deeper = new_parser(tokens, 2 * MAX_DEPTH).parse_statements();
    deeper.as_ref().err() != Some(error)
}

/// Rewords a message such as "Expected: ), found: x at Line: 1, Column: 9", and marks its token.
fn syntax_error(tokens: &Tokens<'_>, message: &str) -> Diagnostic {
    let (message, place) = message.rsplit_once(" at Line: ").unwrap_or((message, ""));
    let message = message
        .replace("Expected: ", "expected ")
        .replace("found: EOF", "found the end")
        .replace("found:", "found");
    let diagnostic = Diagnostic::new(message).hint(syntax_hint(tokens.text()));
    if let Some(location) = parse_location(place)
        && let Some(token) = tokens
            .list()
            .iter()
            .find(|token| token.span.start >= location)
    {
        return diagnostic.at(token.span);
    }
    diagnostic
}

/// Reads what follows "Line: " in a message, such as "1, Column: 9".
fn parse_location(place: &str) -> Option<Location> {
    let (line, column) = place.split_once(", Column: ")?;
    Some(Location {
        line: line.parse().ok()?,
        column: column.parse().ok()?,
    })
}

fn syntax_hint(text: &str) -> &'static str {
    if text.split_whitespace().any(is_unquoted_address) {
        "an address goes in single quotes: src = '10.0.0.1'"
    } else {
        "a query looks like: SELECT window_start, count(*) \
         FROM TUMBLE(tcp, ts, INTERVAL '1' SECOND) GROUP BY window_start"
    }
}

/// Whether a word is an IPv4 address or network.
fn is_unquoted_address(word: &str) -> bool {
    let address = word.split_once('/').map_or(word, |(address, _)| address);
    address.parse::<Ipv4Addr>().is_ok()
}
