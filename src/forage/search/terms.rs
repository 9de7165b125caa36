//! How well a page or a link fits the terms. The three parts of a page's quality are the paper's, and their weights
//! are ours.

use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::document::Document;
use crate::error::{Error, Result};

/// A page of a higher quality is relevant.
pub const RELEVANT: f64 = 0.5;

const MAX_TERMS: usize = 32;

/// In lower case. Each matches anywhere, inside a longer word too.
pub struct Terms(Vec<String>);

impl Terms {
    pub fn new(lists: &[String]) -> Result<Self> {
        let words = lists
            .iter()
            .flat_map(|list| list.split(|c: char| c == ',' || c.is_whitespace()));
        let mut terms = Vec::from_iter(words.filter(|word| !word.is_empty()).map(folded));
        terms.sort();
        terms.dedup();
        if !(1..=MAX_TERMS).contains(&terms.len()) {
            return Err(Error::usage(format!(
                "--terms takes 1 to {MAX_TERMS} words, as in --terms \"volcano ash\""
            )));
        }
        Ok(Self(terms))
    }

    fn mean(&self, score: impl Fn(&str) -> f64) -> f64 {
        self.0.iter().map(|term| score(term)).sum::<f64>() / self.0.len() as f64
    }

    pub(super) fn quality(&self, url: &Url, document: &Document) -> f64 {
        let (path, headings, text) = (
            path_of(url),
            folded(&document.headings),
            folded(&document.text),
        );
        let quality = self.mean(|term| {
            let count = text.matches(term).count() as f64;
            0.15 * f64::from(path.contains(term))
                + 0.25 * f64::from(headings.contains(term))
                + 0.6 * count / (count + 5.0)
        });
        (quality * 1e4).round() / 1e4
    }

    /// What a link promises, from its address and the text of all the links to that address on one page.
    pub(super) fn hint(&self, url: &Url, text: &str) -> f64 {
        let (path, text) = (path_of(url), folded(text));
        self.mean(|term| {
            let count = (text.matches(term).count() + 2 * usize::from(path.contains(term))) as f64;
            count / (count + 1.0)
        })
    }
}

fn path_of(url: &Url) -> String {
    folded(&percent_decode_str(&url[Position::BeforePath..]).decode_utf8_lossy())
}

/// Lower case, with Greek's two small sigmas as one.
fn folded(text: &str) -> String {
    text.to_lowercase().replace('ς', "σ")
}
