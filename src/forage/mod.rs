//! Focused search of a web site, whose requests are the rows of the stream `pages`.
//!
//! Every build has the stream's schema. The search itself needs the feature `forage`.

mod pages;
#[cfg(feature = "forage")]
pub mod search;

pub use pages::pages_stream;
#[cfg(all(feature = "forage", any(test, fuzzing)))]
pub use search::fuzz;
