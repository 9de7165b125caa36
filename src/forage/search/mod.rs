//! makes them the rows of a stream.

mod crawl;
mod document;
mod http;
mod links;
mod politeness;
mod queries;
mod robots;
mod terms;

pub use crawl::{Crawl, Outcome, Page, Search};
pub use links::{Sites, start_url};
pub use queries::Answers;
pub use terms::{RELEVANT, Terms};

/// Reads the bytes as a page and as a robots.txt.
#[cfg(any(test, fuzzing))]
pub fn fuzz(bytes: &[u8]) {
    let url = start_url("example.org/a%2fb?c").expect("it is a URL");
    let terms = Terms::new(&["a".into()]).expect("it is a word");
    let mut links =
        links::Links::new(Sites::new(std::slice::from_ref(&url), &[]).expect("it has a host"));
    let (document, page) = (
        document::Document::read(bytes, None, true),
        links.number(url.clone(), 0),
    );
    drop((
        terms.quality(&url, &document),
        page.map(|page| links.leads(page, &document, &terms)),
    ));
    let reply = http::Reply {
        status: Some(200),
        body: bytes.into(),
        ..http::Reply::default()
    };
    robots::Robots::of(&reply)
        .map(|robots| (robots.allows(&url), robots.delay()))
        .ok();
}
