//! Text to tokens.
//!
//! The tokens outlive parsing, because the syntax tree keeps neither the places of most keywords
//! nor an expression as it was typed.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer, Whitespace};

use super::dialect::TokenDialect;
use super::repairs::{self, is_keyword};
use crate::query::sql::diagnostic::{Diagnostic, SqlResult, byte_offset};

/// The most names and operators in a script, which bounds the depth of its syntax tree. Literals
/// and commas don't count, so a long IN list is fine.
const MAX_WORDS: usize = 10_000;

/// The tokens of a script, less white space and comments.
pub struct Tokens {
    /// The text, indexed as a [`Location`] is: by line, and then by character.
    lines: Vec<Vec<char>>,
    /// In the order of the text.
    list: Vec<TokenWithSpan>,
}

/// A run of tokens as it was typed, with each gap reduced to one space.
#[derive(Clone)]
pub struct SourceText {
    pub text: String,
    pub span: Span,
}

impl SourceText {
    fn empty() -> Self {
        Self {
            text: String::new(),
            span: Span::empty(),
        }
    }

    fn push(&mut self, text: &str, span: Span) {
        if !self.text.is_empty() && self.span.end != span.start {
            self.text.push(' ');
        }
        self.text.push_str(text);
        self.span = self.span.union(&span);
    }
}

impl Tokens {
    pub fn new(text: &str) -> SqlResult<Self> {
        let raw = Tokenizer::new(&TokenDialect, text)
            .tokenize_with_location()
            .map_err(|error| {
                Diagnostic::new(error.message).at(Span::new(error.location, error.location))
            })?;
        let lines = text
            .split_inclusive('\n')
            .map(|line| line.chars().collect());
        let mut tokens = Self {
            lines: lines.collect(),
            list: Vec::new(),
        };
        for token in raw {
            refuse_comment_over_lines(&token)?;
            if !matches!(token.token, Token::Whitespace(_)) {
                let typed = tokens.text_of(token.span);
                repairs::push(&mut tokens.list, token, typed);
            }
        }
        let mut words = tokens
            .list
            .iter()
            .filter(|token| counts_as_word(&token.token));
        if let Some(excess) = words.nth(MAX_WORDS) {
            let message = format!("the SQL has more than {MAX_WORDS} names and operators");
            return Err(Diagnostic::new(message)
                .at(excess.span)
                .hint("split it into several files"));
        }
        Ok(tokens)
    }

    pub fn list(&self) -> &[TokenWithSpan] {
        &self.list
    }

    /// A warning for each `^` that stands beside a decimal number, where most people mean a power.
    pub fn caret_warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for [left, operator, right] in self.list.array_windows() {
            let numbers = [left, right]
                .into_iter()
                .filter_map(|side| match &side.token {
                    Token::Number(digits, _) => Some(digits),
                    _ => None,
                });
            let are_decimal: Vec<bool> = numbers
                .map(|digits| !digits.contains(['x', 'X', 'b', 'B']))
                .collect();
            if matches!(&operator.token, Token::CustomBinaryOperator(symbol) if symbol == "^")
                && !are_decimal.is_empty()
                && !are_decimal.contains(&false)
            {
                let hint = "for a power, write power(10, 6) or 1e6; for exclusive or with no warning, write #";
                warnings.push(
                    Diagnostic::new("^ is exclusive or, and not a power")
                        .at(operator.span)
                        .hint(hint),
                );
            }
        }
        warnings
    }

    /// Whether AS stands just before this place.
    pub fn follows_as(&self, place: Location) -> bool {
        let earlier = self.list.partition_point(|token| token.span.start < place);
        self.list[..earlier]
            .last()
            .is_some_and(|token| is_keyword(&token.token, &["as"]))
    }

    /// The text of a token, as far as the end of its first line.
    fn text_of(&self, Span { start, end }: Span) -> String {
        let Some(line) = self.lines.get(start.line as usize - 1) else {
            return String::new();
        };
        let rest = &line[start.column as usize - 1..];
        let length = if start.line == end.line {
            (end.column - start.column) as usize
        } else {
            rest.len()
        };
        rest.iter().take(length).collect()
    }

    /// Where a keyword first stands at or after `from`. If it is nowhere, `from` itself.
    pub fn find_keyword(&self, keyword: &str, from: Location) -> Span {
        for token in &self.list {
            if token.span.start >= from && is_keyword(&token.token, &[keyword]) {
                return token.span;
            }
        }
        Span::new(from, from)
    }

    /// The text of each item of the SELECT whose keyword starts at `select`.
    pub fn select_items(&self, select: Location) -> Vec<SourceText> {
        let first = self
            .list
            .partition_point(|token| token.span.start <= select);
        let tokens = self.list[first..]
            .iter()
            .skip_while(|token| is_keyword(&token.token, &["distinct", "all"]));
        let mut items = Vec::new();
        let mut item = SourceText::empty();
        let mut open_parentheses = 0;
        let mut follows_distinct = false;
        for TokenWithSpan { token, span } in tokens {
            // The FROM of `IS DISTINCT FROM` starts no clause.
            let is_from = matches!(token, Token::Word(word) if word.keyword == Keyword::FROM);
            let starts_from_clause = is_from && !follows_distinct;
            follows_distinct = is_keyword(token, &["distinct"]);
            if open_parentheses == 0 {
                if starts_from_clause || *token == Token::RParen {
                    break;
                }
                if *token == Token::Comma {
                    items.push(item);
                    item = SourceText::empty();
                    continue;
                }
            }
            match token {
                Token::LParen => open_parentheses += 1,
                Token::RParen => open_parentheses -= 1,
                _ => {}
            }
            item.push(&self.text_of(*span), *span);
        }
        items.push(item);
        items
    }
}

/// Whether the token counts towards [`MAX_WORDS`].
fn counts_as_word(token: &Token) -> bool {
    !matches!(
        token,
        Token::Comma | Token::Number(..) | Token::SingleQuotedString(_)
    )
}

/// The tokenizer ends a `--` comment only at a line feed, and would take the lines after a lone carriage return for part of it.
fn refuse_comment_over_lines(token: &TokenWithSpan) -> SqlResult<()> {
    match &token.token {
        Token::Whitespace(Whitespace::SingleLineComment { comment, .. })
            if comment.trim_end().contains('\r') =>
        {
            Err(
                Diagnostic::new("a carriage return alone does not end this comment")
                    .at(token.span)
                    .hint("end each line with a line feed, or give the file to -q"),
            )
        }
        _ => Ok(()),
    }
}

/// The offset of each semicolon that ends a statement. There is none if a quote or a comment is left open.
pub fn statement_ends(text: &str) -> Vec<usize> {
    let tokens = Tokenizer::new(&TokenDialect, text)
        .tokenize_with_location()
        .unwrap_or_default();
    let semicolons = tokens
        .iter()
        .filter(|token| token.token == Token::SemiColon);
    semicolons
        .map(|token| byte_offset(text, token.span.start))
        .collect()
}
