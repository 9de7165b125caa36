//! Tokens to statements. sqlparser does the parsing, and its errors are reworded and placed here.

use sqlparser::ast::Statement;
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token};

use super::repairs::is_keyword;
use super::tokens::Tokens;
use crate::query::sql::diagnostic::{Diagnostic, SqlResult};

/// How deep expressions and subqueries may nest.
pub const MAX_DEPTH: usize = 100;

const USUAL_FORM: &str =
    "a query looks like: SELECT src, count(*) FROM packets WHERE port = 443 GROUP BY src";

/// Every statement of a script, or its first syntax error.
pub fn parse(tokens: &Tokens) -> SqlResult<Vec<Statement>> {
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

fn new_parser(tokens: &Tokens, max_depth: usize) -> Parser<'static> {
    Parser::new(&GenericDialect)
        .with_recursion_limit(max_depth)
        .with_tokens_with_locations(tokens.list().to_vec())
}

/// At its depth limit, the parser takes a keyword such as NOT for a name, and then reports a syntax
/// error. A real syntax error stays the same under a higher limit.
fn is_caused_by_depth(tokens: &Tokens, error: &ParserError) -> bool {
    let deeper = new_parser(tokens, 2 * MAX_DEPTH).parse_statements();
    deeper.as_ref().err() != Some(error)
}

/// Rewords a message such as "Expected: ), found: x at Line: 1, Column: 9", and marks its token.
fn syntax_error(tokens: &Tokens, message: &str) -> Diagnostic {
    let (message, place) = message.rsplit_once(" at Line: ").unwrap_or((message, ""));
    let message = message
        .replace("Expected: ", "expected ")
        .replace("found: EOF", "found the end")
        .replace("found:", "found");
    let diagnostic = Diagnostic::new(message);
    if let Some(location) = parse_location(place)
        && let Some(token) = tokens
            .list()
            .iter()
            .find(|token| token.span.start >= location)
    {
        return diagnostic.at(token.span).hint(syntax_hint(&token.token));
    }
    diagnostic.hint(USUAL_FORM)
}

/// Reads what follows "Line: " in a message, such as "1, Column: 9".
fn parse_location(place: &str) -> Option<Location> {
    let (line, column) = place.split_once(", Column: ")?;
    Some(Location {
        line: line.parse().ok()?,
        column: column.parse().ok()?,
    })
}

/// What to try, given the token at which the parser stopped.
fn syntax_hint(token: &Token) -> &'static str {
    if *token == Token::Colon {
        "addresses and times go in single quotes: src = '2001:db8::1'"
    } else if *token == Token::ExclamationMark {
        "write NOT"
    } else if is_keyword(token, &["contains"]) {
        "write contains(payload, 'text')"
    } else if is_keyword(token, &["matches"]) {
        "write payload ~ 'pattern'"
    } else {
        USUAL_FORM
    }
}
