//! The addresses that a search may visit, and the numbers by which the hive knows them.

use std::collections::{BTreeMap, HashMap};

use url::Url;

use super::document::Document;
use super::terms::Terms;
use crate::column::text::printable;
use crate::error::{Error, Result};
use crate::hive::Lead;

const MAX_KNOWN: usize = 100_000;
const MAX_URL_BYTES: usize = 2_048;

/// Of one page, and of all pages together.
const MAX_PAGE_LINKS: usize = 5_000;
const MAX_LINKS: usize = 4_000_000;

/// Links that end so are not worth a request.
const NOT_PAGES: &str = "7z avi bz2 css deb dmg epub exe gif gz ico iso jar jpeg jpg js mov mp3 mp4 ogg pdf png rpm svg tar tgz wav webm webp whl woff woff2 xz zip";

/// A URL as it was typed. With no scheme, it is HTTPS.
pub fn start_url(text: &str) -> Result<Url> {
    let wrong = |why: &dyn std::fmt::Display| {
        Error::usage(format!(
            "{} won't do as a URL: {why}; write one such as https://example.org/",
            printable(text)
        ))
    };
    let whole = if text.contains("://") || text.starts_with(['/', '.']) {
        text.into()
    } else {
        format!("https://{text}")
    };
    plain(Url::parse(&whole).map_err(|error| wrong(&error))?).map_err(|why| wrong(&why))
}

fn plain(mut url: Url) -> Result<Url, &'static str> {
    url.set_fragment(None);
    match url.scheme() {
        _ if !url.username().is_empty() || url.password().is_some() => {
            Err("it has a user name or password")
        }
        _ if url.as_str().len() > MAX_URL_BYTES => {
            Err("it is longer than the limit of 2,048 bytes")
        }
        "http" | "https" => Ok(url),
        _ => Err("it is not HTTP or HTTPS"),
    }
}

/// The hosts that may be asked. Another port is another host, but HTTP and HTTPS on their usual ports are one.
#[derive(Clone)]
pub struct Sites(Vec<String>);

impl Sites {
    pub fn new(starts: &[Url], others: &[String]) -> Result<Self> {
        let others: Vec<Url> = others
            .iter()
            .map(|host| start_url(host))
            .collect::<Result<_>>()?;
        Ok(Self(
            starts
                .iter()
                .chain(&others)
                .map(|url| url.authority().into())
                .collect(),
        ))
    }

    fn has(&self, url: &Url) -> bool {
        self.0.iter().any(|site| site == url.authority())
    }

    /// Where a redirect leads, or why it is not followed.
    pub(super) fn redirect(&self, from: &Url, location: &str) -> Result<Url, String> {
        let url = from
            .join(location)
            .map_err(|error| format!("redirect to a bad address: {error}"))?;
        let url = plain(url).map_err(|why| format!("redirect to a bad address: {why}"))?;
        if self.has(&url) {
            Ok(url)
        } else {
            Err(format!(
                "redirect to another host; --allow-host {} follows it",
                url.authority()
            ))
        }
    }
}

pub struct Known {
    pub url: Url,
    pub depth: u32,
    links: usize,
}

pub struct Links {
    pub sites: Sites,
    pub known: Vec<Known>,
    numbers: HashMap<String, usize>,
    links: usize,
    /// Whether any link was dropped at a limit.
    pub has_overflowed: bool,
}

impl Links {
    pub fn new(sites: Sites) -> Self {
        Self {
            sites,
            known: Vec::new(),
            numbers: HashMap::new(),
            links: 0,
            has_overflowed: false,
        }
    }

    /// `None` if it is new, and there is no room.
    pub fn number(&mut self, url: Url, depth: u32) -> Option<usize> {
        if let Some(&number) = self.numbers.get(url.as_str()) {
            self.known[number].depth = depth.min(self.known[number].depth);
            return Some(number);
        } else if self.known.len() == MAX_KNOWN {
            self.has_overflowed = true;
            return None;
        }
        self.numbers.insert(url.as_str().into(), self.known.len());
        self.known.push(Known {
            url,
            depth,
            links: 0,
        });
        Some(self.known.len() - 1)
    }

    /// A page's links to other pages of the sites, one for each address.
    pub fn leads(&mut self, page: usize, document: &Document, terms: &Terms) -> Vec<Lead> {
        let Known { url, depth, links } = &self.known[page];
        let base = document
            .base
            .as_ref()
            .and_then(|base| url.join(base).ok())
            .filter(|base| base.as_str().len() <= MAX_URL_BYTES);
        let (base, depth, others) = (base.unwrap_or(url.clone()), depth + 1, self.links - links);
        let (mut numbers, mut texts) = (HashMap::new(), BTreeMap::<usize, String>::new());
        for (href, text) in &document.links {
            if texts.len() == MAX_PAGE_LINKS.min(MAX_LINKS - others) {
                self.has_overflowed = true;
                break;
            }
            let number = *numbers.entry(href).or_insert_with(|| {
                let url = plain(base.join(href).ok()?)
                    .ok()
                    .filter(|url| self.sites.has(url) && may_be_page(url))?;
                self.number(url, depth).filter(|&number| number != page)
            });
            if let Some(number) = number {
                texts.entry(number).or_default().push_str(text);
            }
        }
        (self.known[page].links, self.links) = (texts.len(), others + texts.len());
        texts
            .into_iter()
            .map(|(to, text)| Lead {
                to,
                hint: terms.hint(&self.known[to].url, &text),
            })
            .collect()
    }
}

fn may_be_page(url: &Url) -> bool {
    let ending = url.path().rsplit_once('.').map_or("", |(_, ending)| ending);
    url.path() != "/robots.txt"
        && !NOT_PAGES
            .split(' ')
            .any(|other| other.eq_ignore_ascii_case(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_its_name_and_any_unusual_port() {
        let start = start_url("http://Example.org/a#b").unwrap();
        let sites =
            Sites::new(std::slice::from_ref(&start), &["other.example:8080".into()]).unwrap();
        let is_followed = |location| sites.redirect(&start, location).is_ok();
        assert!(
            ["/b", "https://example.org:443/", "//other.example:8080"]
                .into_iter()
                .all(is_followed)
        );
        let others = [
            "//example.org:81",
            "//www.example.org",
            "//other.example",
            "//me@example.org",
            "ftp://example.org",
        ];
        assert!(!others.into_iter().any(is_followed));
    }

    #[test]
    fn the_known_addresses_have_a_limit() {
        let mut links = Links::new(Sites(Vec::new()));
        let mut number =
            |at: usize| links.number(start_url(&format!("a.example/{at}")).unwrap(), 1);
        assert_eq!((0..=MAX_KNOWN).filter_map(&mut number).count(), MAX_KNOWN);
        assert_eq!(number(7), Some(7));
        assert!(links.has_overflowed);
    }
}
