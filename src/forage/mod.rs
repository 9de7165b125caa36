//! Focused search of a web site. `hive` chooses the pages; this fetches them as a good guest, judges them, and
//! makes them the rows of a stream.

#[cfg(feature = "forage")]
mod answers;
#[cfg(feature = "forage")]
mod crawl;
#[cfg(feature = "forage")]
mod document;
#[cfg(feature = "forage")]
mod http;
#[cfg(feature = "forage")]
mod links;
mod pages;
#[cfg(feature = "forage")]
mod politeness;
#[cfg(feature = "forage")]
mod robots;
#[cfg(feature = "forage")]
mod terms;

#[cfg(feature = "forage")]
pub use answers::Answers;
#[cfg(feature = "forage")]
pub use crawl::{Crawl, Outcome, Page, Search};
#[cfg(feature = "forage")]
pub use links::{Sites, start_url};
pub use pages::pages_stream;
#[cfg(feature = "forage")]
pub use terms::{RELEVANT, Terms};

/// Reads the bytes as a page and as a robots.txt.
#[cfg(all(feature = "forage", any(test, fuzzing)))]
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
