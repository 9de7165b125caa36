//! Focused search of a web site. `hive` chooses the pages; this fetches them as a good guest, judges them, and
//! makes them the rows of a stream.

mod answers;
mod crawl;
mod document;
mod guest;
mod http;
mod links;
mod robots;
mod terms;

pub use answers::Answers;
pub use crawl::{Crawl, Outcome, Page, Search};
pub use links::{Sites, start_url};
pub use terms::{RELEVANT, Terms};
