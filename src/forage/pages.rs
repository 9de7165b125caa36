//! The stream `pages`, which has a row for each request. Every build knows its schema, for `weirq explain`.

use std::sync::Arc;

use crate::catalog::{Stream, declare_columns};

declare_columns! {
    /// A column of a page.
    pub enum PageColumn {
        Url: "url", Text, "the address that was asked for";
        Status: "status", Int, "HTTP status; NULL if no reply came";
        Title: "title", Text, "the page's title";
        Quality: "quality", Float, "how well the page fits the terms, from 0 to 1; above 0.5 is relevant";
        Depth: "depth", Int, "links from a start URL, by the shortest way known";
        Bytes: "bytes", Int, "bytes of the body that were read, after decompression";
        Error: "error", Text, "why the page was not read in full; NULL if it was";
    }
}

/// The name and schema of `pages`.
pub fn pages_stream() -> Arc<Stream> {
    PageColumn::stream("pages")
}
