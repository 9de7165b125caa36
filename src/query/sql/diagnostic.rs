//! What is wrong with some SQL, where, and what to try.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use sqlparser::tokenizer::{Location, Span};

use crate::column::text::printable;
use crate::error::Error;

#[derive(Debug)]
pub struct Diagnostic {
    span: Span,
    message: String,
    hint: Option<String>,
}

pub type Bound<T> = Result<T, Box<Diagnostic>>;

pub fn problem(message: impl Into<String>) -> Box<Diagnostic> {
    Box::new(Diagnostic {
        span: Span::empty(),
        message: message.into(),
        hint: None,
    })
}

impl Diagnostic {
    pub fn is_placed(&self) -> bool {
        self.span != Span::empty()
    }

    /// Marks the place, unless an inner step has marked a closer one.
    pub fn at(mut self: Box<Self>, span: Span) -> Box<Self> {
        if !self.is_placed() {
            self.span = span;
        }
        self
    }

    pub fn hint(mut self: Box<Self>, hint: impl Into<String>) -> Box<Self> {
        self.hint = Some(hint.into());
        self
    }

    pub fn render(&self, origin: &str, text: &str) -> Error {
        let start = offset(text, self.span.start);
        let range = start..offset(text, self.span.end).max(start);
        let snippet = Snippet::source(text)
            .path(origin)
            .annotation(AnnotationKind::Primary.span(range));
        let message: String = printable(&self.message).chars().take(300).collect();
        let hint = self
            .hint
            .as_deref()
            .unwrap_or("`weirq explain` lists the streams, columns and functions");
        let report = Level::ERROR
            .primary_title(message)
            .element(snippet)
            .element(Level::HELP.message(printable(hint)));
        Error::usage(
            Renderer::plain()
                .render(&[report])
                .trim_start_matches("error: "),
        )
    }
}

/// The byte at a line and column, which count from 1.
pub fn offset(text: &str, Location { line, column }: Location) -> usize {
    let start: usize = text
        .split_inclusive('\n')
        .take((line as usize).saturating_sub(1))
        .map(str::len)
        .sum();
    let within = text[start..]
        .char_indices()
        .nth((column as usize).saturating_sub(1));
    within.map_or(text.len(), |(at, _)| start + at)
}
