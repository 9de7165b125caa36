//! What is wrong with some SQL, where, and what to try.
//!
//! A diagnostic starts with no place. Each caller that it passes through may offer one, and the
//! first offer, which is the narrowest, is kept.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use sqlparser::ast::Ident;
use sqlparser::tokenizer::{Location, Span};

use crate::column::text::printable;
use crate::error::Error;

/// A message can quote SQL of any length, so it is cut to a few lines of a terminal.
const MAX_MESSAGE_CHARS: usize = 300;

const DEFAULT_HINT: &str = "`weirq explain` lists the streams, columns and functions";

/// The result of any step from text to a plan.
pub type SqlResult<T> = Result<T, Diagnostic>;

/// One mistake in a script, or what may be one.
#[derive(Debug, PartialEq)]
pub struct Diagnostic {
    /// The text to underline. It is empty until [`Self::at`] is called.
    span: Span,
    /// What is wrong.
    message: String,
    /// What to try, if there is better advice than [`DEFAULT_HINT`].
    hint: Option<String>,
    /// The parts of a name that means no column, if that is the mistake.
    pub missing_column: Vec<Ident>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            span: Span::empty(),
            message: message.into(),
            hint: None,
            missing_column: Vec::new(),
        }
    }

    pub fn has_place(&self) -> bool {
        self.span != Span::empty()
    }

    /// Marks the place, unless an inner step has marked a narrower one.
    pub fn at(mut self, span: Span) -> Self {
        if !self.has_place() {
            self.span = span;
        }
        self
    }

    /// Its message alone, for another place.
    pub fn into_message(self) -> String {
        self.message
    }

    /// Says what to try.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// The error that the user sees: the message, the underlined part of `text`, and the hint.
    /// `origin` names the file or flag that `text` came from.
    pub fn render(&self, origin: &str, text: &str) -> Error {
        Error::usage(self.to_text(origin, text))
    }

    /// The same, with no word before the message. Whoever prints it says whether it is an error or a warning.
    pub fn to_text(&self, origin: &str, text: &str) -> String {
        let start = byte_offset(text, self.span.start);
        let end = byte_offset(text, self.span.end).max(start);
        let snippet = Snippet::source(text)
            .path(origin)
            .annotation(AnnotationKind::Primary.span(start..end));
        let message: String = printable(&self.message)
            .chars()
            .take(MAX_MESSAGE_CHARS)
            .collect();
        let hint = self.hint.as_deref().unwrap_or(DEFAULT_HINT);
        let report = Level::ERROR
            .primary_title(message)
            .element(snippet)
            .element(Level::HELP.message(printable(hint)));
        let rendered = Renderer::plain().render(&[report]);
        rendered.trim_start_matches("error: ").into()
    }
}

/// The offset in `text` of a line and a column, which count from 1.
pub fn byte_offset(text: &str, location: Location) -> usize {
    let lines_before = (location.line as usize).saturating_sub(1);
    let chars_before = (location.column as usize).saturating_sub(1);
    let line_start: usize = text
        .split_inclusive('\n')
        .take(lines_before)
        .map(str::len)
        .sum();
    match text[line_start..].char_indices().nth(chars_before) {
        Some((offset, _)) => line_start + offset,
        None => text.len(),
    }
}
