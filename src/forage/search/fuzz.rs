//! The fuzz target for everything that reads what a server sends.

use super::document::{Document, Markup};
use super::http::Reply;
use super::links::UrlTable;
use super::robots::Robots;
use super::sites::{Sites, start_url};
use super::terms::Terms;

/// Reads the bytes as a page and as a robots.txt. Nothing is requested.
pub fn fuzz(bytes: &[u8]) {
    let url = start_url("example.org/a%2fb?c").expect("it is a URL");
    let terms = Terms::new(&["a".into()]).expect("it is a word");
    let sites = Sites::new(std::slice::from_ref(&url), &[]).expect("it has a host");

    let document = Document::read(bytes, None, Markup::Html);
    terms.quality(&url, &document);
    let mut urls = UrlTable::new(sites);
    if let Some(page) = urls.insert(url.clone(), 0) {
        urls.add_links(page, &document, &terms);
    }

    let reply = Reply {
        status: Some(200),
        body: bytes.into(),
        ..Reply::default()
    };
    if let Ok(robots) = Robots::from_reply(&reply) {
        robots.allows(&url);
        robots.crawl_delay();
    }
}
