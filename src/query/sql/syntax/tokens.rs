//! Text to tokens, adjusted for what the parser's generic dialect lacks.
//!
//! The tokens outlive parsing, because the syntax tree keeps neither the places of most keywords
//! nor an expression as it was typed.

use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

use crate::query::sql::diagnostic::{Diagnostic, SqlResult};

/// The most names and operators in a script, which bounds the depth of its syntax tree. Literals
/// and commas don't count, so a long IN list is fine.
const MAX_WORDS: usize = 10_000;

/// As custom operators these bind alike and from the left, as in PostgreSQL. The generic dialect
/// would read `x >> 4 & 1` as `x >> (4 & 1)`.
const BIT_OPERATORS: [&str; 6] = ["&", "|", "^", "#", "<<", ">>"];

/// The tokens of a script, less white space and comments.
pub struct Tokens<'a> {
    text: &'a str,
    /// The text again, indexed as a [`Location`] is: by line, and then by character.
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

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> SqlResult<Self> {
        let raw = Tokenizer::new(&GenericDialect, text)
            .tokenize_with_location()
            .map_err(|error| {
                Diagnostic::new(error.message).at(Span::new(error.location, error.location))
            })?;
        let lines = text
            .split_inclusive('\n')
            .map(|line| line.chars().collect());
        let mut tokens = Self {
            text,
            lines: lines.collect(),
            list: Vec::new(),
        };
        for token in raw {
            if !matches!(token.token, Token::Whitespace(_)) {
                tokens.push(token);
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

    pub fn text(&self) -> &str {
        self.text
    }

    pub fn list(&self) -> &[TokenWithSpan] {
        &self.list
    }

    /// Appends a token, in the form that the parser needs.
    fn push(&mut self, mut token: TokenWithSpan) {
        // Flink writes `TUMBLE(TABLE stream, …)`, which means the same without TABLE.
        if let [.., function, parenthesis] = &self.list[..]
            && is_keyword(&function.token, &["tumble", "hop", "session"])
            && parenthesis.token == Token::LParen
            && is_keyword(&token.token, &["table"])
        {
            return;
        }
        // The tokenizer splits the subnet operators `<<=` and `>>=` in two.
        if token.token == Token::Eq
            && let Some(previous) = self.list.last_mut()
            && previous.span.end == token.span.start
            && let Token::CustomBinaryOperator(operator) = &mut previous.token
            && (operator == "<<" || operator == ">>")
        {
            operator.push('=');
            previous.span.end = token.span.end;
            return;
        }
        let typed = self.text_of(token.span);
        if BIT_OPERATORS.contains(&typed.as_str()) {
            token.token = Token::CustomBinaryOperator(typed);
        } else if matches!(token.token, Token::HexStringLiteral(_)) && typed.starts_with('0') {
            // `0x1f` is a number, and only `X'1f'` is a string of bytes.
            token.token = Token::Number(typed, false);
        }
        self.list.push(token);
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

/// Whether the token is one of these words, unquoted and in any letter case.
fn is_keyword(token: &Token, keywords: &[&str]) -> bool {
    let Token::Word(word) = token else {
        return false;
    };
    word.quote_style.is_none()
        && keywords
            .iter()
            .any(|keyword| word.value.eq_ignore_ascii_case(keyword))
}

/// Whether the token counts towards [`MAX_WORDS`].
fn counts_as_word(token: &Token) -> bool {
    !matches!(
        token,
        Token::Comma | Token::Number(..) | Token::SingleQuotedString(_)
    )
}
