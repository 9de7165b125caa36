//! `string_agg`. It keeps each text with what orders it, and joins them when its result is asked for.

use serde::{Deserialize, Serialize};

use super::function::{Aggregate, Input};
use super::pick::RowPosition;
use crate::column::{Cell, Value};
use crate::error::Result;

/// Repeats are not looked for until there are this many new texts.
const MIN_UNCHECKED: usize = 32;

/// The arguments are the text, the separator, the sort key, and the two parts of a [`RowPosition`].
#[derive(Clone, Copy)]
pub struct StringAgg {
    /// Whether only the first of equal texts is kept.
    pub distinct: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    text: Box<[u8]>,
    sort_key: Box<[u8]>,
    position: RowPosition,
}

impl Entry {
    fn order(&self) -> (&[u8], RowPosition) {
        (&self.sort_key, self.position)
    }

    /// Equal texts come together, with the first of them in front.
    fn cmp_by_text(&self, other: &Self) -> std::cmp::Ordering {
        (&self.text, self.order()).cmp(&(&other.text, other.order()))
    }

    fn string_bytes(&self) -> usize {
        self.text.len() + self.sort_key.len()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Texts {
    entries: Vec<Entry>,
    separator: Box<[u8]>,
    /// How many entries there were when repeats were last dropped. That is done again once they have doubled.
    checked: usize,
    /// The sum of [`Entry::string_bytes`].
    string_bytes: usize,
}

impl StringAgg {
    fn push(self, texts: &mut Texts, entry: Entry, separator: &[u8]) {
        if texts.entries.is_empty() {
            texts.separator = separator.into();
        }
        texts.string_bytes += entry.string_bytes();
        texts.entries.push(entry);
        if self.distinct && texts.entries.len() >= 2 * texts.checked + MIN_UNCHECKED {
            texts.entries.sort_unstable_by(Entry::cmp_by_text);
            texts.entries.dedup_by(|a, b| a.text == b.text);
            texts.checked = texts.entries.len();
            texts.string_bytes = texts.entries.iter().map(Entry::string_bytes).sum();
        }
    }
}

impl Aggregate for StringAgg {
    type State = Texts;

    const OWNS_MEMORY: bool = true;

    const GROWS_WITH_INPUT: bool = true;

    fn add(self, texts: &mut Texts, input: Input<'_>) {
        let bytes = |argument| input.cell(argument).bytes().unwrap_or_default();
        let entry = Entry {
            text: bytes(0).into(),
            sort_key: bytes(2).into(),
            position: RowPosition::of(input, 3),
        };
        self.push(texts, entry, bytes(1));
    }

    fn merge(self, texts: &mut Texts, other: &Texts) {
        for entry in &other.entries {
            self.push(texts, entry.clone(), &other.separator);
        }
    }

    fn result<'a>(self, texts: &'a Texts, scratch: &'a mut Value) -> Result<Cell<'a>> {
        if texts.entries.is_empty() {
            return Ok(Cell::Null);
        }
        let mut entries: Vec<&Entry> = texts.entries.iter().collect();
        if self.distinct {
            entries.sort_unstable_by(|a, b| a.cmp_by_text(b));
            entries.dedup_by(|a, b| a.text == b.text);
        }
        entries.sort_unstable_by_key(|entry| entry.order());
        let parts: Vec<&[u8]> = entries.iter().map(|entry| &*entry.text).collect();
        *scratch = Value::Bytes(parts.join(&*texts.separator).into());
        Ok(scratch.cell())
    }

    /// It includes the separators of the result, which are not held until then.
    fn owned_bytes(texts: &Texts) -> usize {
        let separator_bytes = texts.entries.len() * texts.separator.len();
        texts.entries.capacity() * size_of::<Entry>() + texts.string_bytes + separator_bytes
    }
}
