//! Reads statements at a prompt, with history and completion.

use std::path::PathBuf;

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Context, Editor, Helper};

use super::statement::{is_complete, split};
use crate::error::{Error, Result};

const PROMPT: &str = "weirq> ";
const MAX_HISTORY_ENTRIES: usize = 1_000;

pub struct Prompt {
    editor: Editor<Words, FileHistory>,
    /// `None` if the user has no home, or the file can't be written.
    history_path: Option<PathBuf>,
}

/// What Tab completes.
pub struct Words(pub Vec<String>);

impl Prompt {
    pub fn new(words: Words) -> Result<Self> {
        let config = rustyline::Config::builder().completion_type(CompletionType::List);
        let config = config
            .max_history_size(MAX_HISTORY_ENTRIES)
            .map_err(cannot_read)?;
        let mut editor = Editor::with_config(config.build()).map_err(cannot_read)?;
        editor.set_helper(Some(words));
        let history_path = std::env::home_dir().map(|home| home.join(".weirq_history"));
        if let Some(path) = &history_path {
            // There is none at first, and the prompt works without.
            editor.load_history(path).ok();
        }
        Ok(Self {
            editor,
            history_path,
        })
    }

    pub fn add_word(&mut self, word: &str) {
        if let Some(words) = self.editor.helper_mut() {
            words.0.push(word.into());
        }
    }

    /// The next statements, with no semicolons. `None` at the end of the input. Ctrl-C drops what has been typed.
    pub fn read(&mut self) -> Result<Option<Vec<String>>> {
        let text = match self.editor.readline(PROMPT) {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => return Ok(Some(Vec::new())),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(cannot_read(error)),
        };
        self.editor
            .add_history_entry(text.trim_end())
            .map_err(cannot_read)?;
        if let Some(path) = &self.history_path
            && let Err(error) = self.editor.append_history(path)
        {
            tracing::warn!("the history can't be kept in {}: {error}", path.display());
            self.history_path = None;
        }
        Ok(Some(split(&text)))
    }
}

fn cannot_read(error: ReadlineError) -> Error {
    Error::failure(format!("can't read from the terminal: {error}"))
}

impl Completer for Words {
    type Candidate = String;

    /// Keywords are offered in the letter case that was typed.
    fn complete(
        &self,
        line: &str,
        end: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let start = line[..end]
            .trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_')
            .len();
        let typed = &line[start..end];
        let mut candidates = Vec::new();
        for word in &self.0 {
            if let Some((head, rest)) = word.split_at_checked(typed.len())
                && head.eq_ignore_ascii_case(typed)
                && !typed.is_empty()
            {
                let is_lower_case = typed.contains(|c: char| c.is_ascii_lowercase());
                candidates.push(format!(
                    "{typed}{}",
                    if is_lower_case {
                        rest.to_lowercase()
                    } else {
                        rest.into()
                    }
                ));
            }
        }
        candidates.sort();
        candidates.dedup();
        Ok((start, candidates))
    }
}

impl Validator for Words {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        Ok(if is_complete(context.input()) {
            ValidationResult::Valid(None)
        } else {
            ValidationResult::Incomplete
        })
    }
}

impl Hinter for Words {
    type Hint = String;
}

impl Highlighter for Words {}

impl Helper for Words {}
