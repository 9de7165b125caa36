//! The URLs that a search has found, and the numbers by which `hive` knows them.
//!
//! A URL keeps its number for the whole search. URLs and links have limits, so that no site can exhaust memory. The
//! warning in `cli/forage/totals.rs` names those limits.

use std::collections::{BTreeMap, HashMap};

use url::Url;

use super::document::Document;
use super::sites::{MAX_URL_BYTES, Sites, normalize};
use super::terms::Terms;
use crate::hive::Link;

const MAX_URLS: usize = 100_000;
const MAX_LINKS_PER_PAGE: usize = 5_000;
const MAX_TOTAL_LINKS: usize = 4_000_000;

/// Links with these extensions are not worth a request.
const NON_PAGE_EXTENSIONS: &[&str] = &[
    "7z", "avi", "bz2", "css", "deb", "dmg", "epub", "exe", "gif", "gz", "ico", "iso", "jar",
    "jpeg", "jpg", "js", "mov", "mp3", "mp4", "ogg", "pdf", "png", "rpm", "svg", "tar", "tgz",
    "wav", "webm", "webp", "whl", "woff", "woff2", "xz", "zip",
];

/// A URL that has been found, whether or not it has been requested.
pub struct KnownUrl {
    pub url: Url,
    /// The links from a start URL to this one, by the shortest way found so far.
    pub depth: u32,
    /// How many links its page had when it was last read.
    link_count: usize,
}

/// All known URLs, numbered from 0 in the order in which they were found.
pub struct UrlTable {
    /// Links to any other host are ignored.
    pub sites: Sites,
    /// Indexed by number.
    pub known: Vec<KnownUrl>,
    /// The number of each URL in `known`.
    numbers: HashMap<String, usize>,
    /// The sum of their `link_count`.
    total_links: usize,
    /// Whether any link was dropped at a limit.
    pub has_overflowed: bool,
}

impl UrlTable {
    pub fn new(sites: Sites) -> Self {
        Self {
            sites,
            known: Vec::new(),
            numbers: HashMap::new(),
            total_links: 0,
            has_overflowed: false,
        }
    }

    /// Records that `url` was found at `depth`, and returns its number. `None` if it is new, and there is no room.
    pub fn insert(&mut self, url: Url, depth: u32) -> Option<usize> {
        if let Some(&number) = self.numbers.get(url.as_str()) {
            let known = &mut self.known[number];
            known.depth = known.depth.min(depth);
            return Some(number);
        }
        if self.known.len() == MAX_URLS {
            self.has_overflowed = true;
            return None;
        }
        let number = self.known.len();
        self.numbers.insert(url.as_str().into(), number);
        self.known.push(KnownUrl {
            url,
            depth,
            link_count: 0,
        });
        Some(number)
    }

    /// Records the links of `page`, in place of those that it had before. Returns one lead for each other page of the
    /// sites that it links to.
    pub fn add_links(&mut self, page: usize, document: &Document, terms: &Terms) -> Vec<Link> {
        let known = &self.known[page];
        let base = base_url(&known.url, document);
        let depth = known.depth + 1;
        let links_elsewhere = self.total_links - known.link_count;
        let max_links = MAX_LINKS_PER_PAGE.min(MAX_TOTAL_LINKS - links_elsewhere);

        // A page may repeat an href many times, so each is resolved only once.
        let mut targets: HashMap<&str, Option<usize>> = HashMap::new();
        // For each page that is linked to, the text of all the links to it.
        let mut texts: BTreeMap<usize, String> = BTreeMap::new();
        for link in &document.links {
            if texts.len() == max_links {
                self.has_overflowed = true;
                break;
            }
            let target = *targets
                .entry(&link.href)
                .or_insert_with(|| self.insert_link(&base, &link.href, depth));
            if let Some(target) = target
                && target != page
            {
                texts.entry(target).or_default().push_str(&link.text);
            }
        }
        self.known[page].link_count = texts.len();
        self.total_links = links_elsewhere + texts.len();

        let links = texts.into_iter().map(|(to, text)| Link {
            to,
            hint: terms.hint(&self.known[to].url, &text),
        });
        links.collect()
    }

    /// The number of a link's target. `None` if it is not to be followed.
    fn insert_link(&mut self, base: &Url, href: &str, depth: u32) -> Option<usize> {
        let url = normalize(base.join(href).ok()?).ok()?;
        if !self.sites.contains(&url) || !may_be_page(&url) {
            return None;
        }
        self.insert(url, depth)
    }
}

/// What a page's links are relative to: its `<base>` if that is usable, and otherwise its own URL.
fn base_url(page_url: &Url, document: &Document) -> Url {
    if let Some(href) = &document.base
        && let Ok(base) = page_url.join(href)
        && base.as_str().len() <= MAX_URL_BYTES
    {
        return base;
    }
    page_url.clone()
}

fn may_be_page(url: &Url) -> bool {
    if url.path() == "/robots.txt" {
        return false;
    }
    let Some((_, extension)) = url.path().rsplit_once('.') else {
        return true;
    };
    !NON_PAGE_EXTENSIONS
        .iter()
        .any(|other| other.eq_ignore_ascii_case(extension))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forage::search::sites::start_url;

    #[test]
    fn the_known_addresses_have_a_limit() {
        let mut urls = UrlTable::new(Sites::new(&[], &[]).unwrap());
        let mut insert =
            |index: usize| urls.insert(start_url(&format!("a.example/{index}")).unwrap(), 1);
        assert_eq!((0..=MAX_URLS).filter_map(&mut insert).count(), MAX_URLS);
        assert_eq!(insert(7), Some(7));
        assert!(urls.has_overflowed);
    }
}
