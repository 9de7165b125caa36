//! Text to a syntax tree, by way of a pass over the tokens for what the parser's generic dialect lacks.

use sqlparser::ast::Statement;
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

use crate::query::sql::diagnostic::{Bound, problem};

/// How deep expressions and subqueries may nest.
pub const MAX_DEPTH: usize = 100;

/// Literals and commas don't count, so a long IN list is fine.
const MAX_WORDS: usize = 10_000;

/// The tokens of a script, less white space and comments.
pub struct Tokens<'a> {
    lines: Vec<Vec<char>>,
    text: &'a str,
    list: Vec<TokenWithSpan>,
}

fn is_word(token: &Token, names: &[&str]) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && names.iter().any(|name| word.value.eq_ignore_ascii_case(name)))
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Bound<Self> {
        let raw = Tokenizer::new(&GenericDialect, text).tokenize_with_location();
        let raw = raw.map_err(|error| {
            problem(error.message).at(Span::new(error.location, error.location))
        })?;
        let lines = text
            .split_inclusive('\n')
            .map(|line| line.chars().collect())
            .collect();
        let mut tokens = Self {
            lines,
            text,
            list: Vec::new(),
        };
        raw.into_iter()
            .filter(|token| !matches!(token.token, Token::Whitespace(_)))
            .for_each(|token| tokens.push(token));
        let is_counted = |token: &&TokenWithSpan| {
            !matches!(
                token.token,
                Token::Comma | Token::Number(..) | Token::SingleQuotedString(_)
            )
        };
        if let Some(token) = tokens.list.iter().filter(is_counted).nth(MAX_WORDS) {
            return Err(problem(format!(
                "the SQL has more than {MAX_WORDS} names and operators"
            ))
            .at(token.span)
            .hint("split it into several files"));
        }
        Ok(tokens)
    }

    fn push(&mut self, mut token: TokenWithSpan) {
        let source = self.source(token.span);
        match (&mut self.list[..], &token.token) {
            // Flink's `TUMBLE(TABLE tcp, …)`.
            ([.., name, open], table)
                if is_word(table, &["table"])
                    && open.token == Token::LParen
                    && is_word(&name.token, &["tumble", "hop", "session"]) =>
            {
                return;
            }
            (
                [
                    ..,
                    TokenWithSpan {
                        token: Token::CustomBinaryOperator(shift),
                        span,
                    },
                ],
                Token::Eq,
            ) if (shift == "<<" || shift == ">>") && span.end == token.span.start => {
                shift.push('=');
                return span.end = token.span.end;
            }
            // As custom operators these bind alike and from the left, as in PostgreSQL. The generic dialect would
            // read `tcp_flags >> 4 & 1` as `tcp_flags >> (4 & 1)`.
            _ if ["&", "|", "^", "#", "<<", ">>"].contains(&source.as_str()) => {
                token.token = Token::CustomBinaryOperator(source)
            }
            (_, Token::HexStringLiteral(_)) if source.starts_with('0') => {
                token.token = Token::Number(source, false)
            }
            _ => {}
        }
        self.list.push(token);
    }

    fn source(&self, Span { start, end }: Span) -> String {
        let line = self
            .lines
            .get(start.line as usize - 1)
            .map_or(&[][..], |line| &line[start.column as usize - 1..]);
        let length = if start.line == end.line {
            (end.column - start.column) as usize
        } else {
            line.len()
        };
        line.iter().take(length).collect()
    }

    fn parser(&self, depth: usize) -> Parser<'static> {
        Parser::new(&GenericDialect)
            .with_recursion_limit(depth)
            .with_tokens_with_locations(self.list.clone())
    }

    pub fn parse(&self) -> Bound<Vec<Statement>> {
        let mut parser = self.parser(MAX_DEPTH);
        let mut result = parser.parse_statements();
        // Out of depth, the parser takes a keyword such as NOT for a name, and then blames the syntax.
        if result.is_err()
            && self.parser(2 * MAX_DEPTH).parse_statements().as_ref().err() != result.as_ref().err()
        {
            result = Err(ParserError::RecursionLimitExceeded);
        }
        let stop = parser.peek_token();
        let here = if stop.token == Token::EOF {
            self.list.last().map_or(Span::empty(), |token| token.span)
        } else {
            stop.span
        };
        match result {
            // The parser stops without complaint at a stray END.
            Ok(_) if stop.token != Token::EOF => {
                Err(problem(format!("unexpected `{}`", stop.token)).at(here))
            }
            Ok(statements) => Ok(statements),
            Err(ParserError::ParserError(message) | ParserError::TokenizerError(message)) => {
                let (message, place) = message.rsplit_once(" at Line: ").unwrap_or((&message, ""));
                let place = place
                    .split_once(", Column: ")
                    .and_then(|(line, column)| line.parse().ok().zip(column.parse().ok()));
                let token = place.and_then(|(line, column)| {
                    self.list
                        .iter()
                        .find(|token| token.span.start >= Location { line, column })
                });
                let message = message
                    .replace("Expected: ", "expected ")
                    .replace("found: EOF", "found the end")
                    .replace("found:", "found");
                Err(problem(message)
                    .at(token.map_or(here, |token| token.span))
                    .hint(self.syntax_hint()))
            }
            Err(_) => Err(problem(format!("the SQL nests more than {MAX_DEPTH} deep"))
                .at(here)
                .hint("name its parts with WITH")),
        }
    }

    fn syntax_hint(&self) -> &'static str {
        let has_bare_address = self.text.split_whitespace().any(|word| {
            word.split('/')
                .next()
                .is_some_and(|word| word.parse::<std::net::Ipv4Addr>().is_ok())
        });
        match () {
            () if has_bare_address => "an address goes in single quotes: src = '10.0.0.1'",
            () => {
                "a query looks like: SELECT window_start, count(*) FROM TUMBLE(tcp, ts, INTERVAL '1' SECOND) GROUP BY window_start"
            }
        }
    }

    /// Where a keyword first stands at or after `from`.
    pub fn find(&self, word: &str, from: Location) -> Span {
        let found = self
            .list
            .iter()
            .find(|token| token.span.start >= from && is_word(&token.token, &[word]));
        found.map_or(Span::new(from, from), |token| token.span)
    }

    /// The text, as typed, and the place of each item of the SELECT at `select`.
    pub fn select_items(&self, select: Location) -> Vec<(String, Span)> {
        let after = self
            .list
            .partition_point(|token| token.span.start <= select);
        let tokens = self.list[after..]
            .iter()
            .skip_while(|token| is_word(&token.token, &["distinct", "all"]));
        let (mut items, mut depth, mut previous) =
            (vec![(String::new(), Span::empty())], 0, &Token::Comma);
        for token in tokens {
            match &token.token {
                Token::Word(word)
                    if depth == 0
                        && word.keyword == Keyword::FROM
                        && !is_word(previous, &["distinct"]) =>
                {
                    break;
                }
                Token::RParen if depth == 0 => break,
                Token::Comma if depth == 0 => items.push((String::new(), Span::empty())),
                other => {
                    depth +=
                        i32::from(*other == Token::LParen) - i32::from(*other == Token::RParen);
                    let (text, span) = items.last_mut().expect("there is always an item");
                    text.extend((!text.is_empty() && span.end != token.span.start).then_some(' '));
                    text.push_str(&self.source(token.span));
                    *span = span.union(&token.span);
                }
            }
            previous = &token.token;
        }
        items
    }

    /// Refuses the first of these clauses that is present. Each is named by its keywords.
    pub fn refuse(&self, from: Location, clauses: &[(bool, &str)]) -> Bound<()> {
        let Some((_, clause)) = clauses.iter().find(|(present, _)| *present) else {
            return Ok(());
        };
        let span = self.find(clause.split(' ').next().unwrap_or(clause), from);
        Err(problem(format!("{clause} is not supported"))
            .at(span)
            .hint("leave it out; `weirq explain` lists what is supported"))
    }
}
