//! Counts what a search does, and prints the summary at its end.

use std::collections::HashSet;
use std::time::Duration;

use crate::cli::console;
use crate::column::text::printable;
use crate::forage::search::{CrawlSummary, Page, RELEVANCE_THRESHOLD};
use crate::output::units;

/// The totals of one search so far.
#[derive(Default)]
pub struct SearchTotals {
    /// Requests for pages, which is also the number of rows.
    pub requests: u64,
    /// Those of them that gave no whole page.
    failed_requests: u64,
    /// The numbers of the pages that were relevant when they were last read.
    pub relevant: HashSet<usize>,
    /// The crawler's latest summary.
    pub crawl: CrawlSummary,
    /// Whether the strategy gave up although links and budget were left.
    pub is_stuck: bool,
}

impl SearchTotals {
    pub fn count(&mut self, page: &Page) {
        self.requests += 1;
        if page.error.is_some() {
            self.failed_requests += 1;
        }
        if page.quality > RELEVANCE_THRESHOLD {
            self.relevant.insert(page.number);
        } else {
            self.relevant.remove(&page.number);
        }
    }

    /// Prints the totals on standard error, and a warning for each way in which pages were missed.
    pub fn print(&self, elapsed: Duration) {
        console::say(&format!(
            "requests: {} in {}; relevant pages: {}; links left unread: {}",
            self.requests,
            units::time(elapsed.as_nanos() as f64),
            self.relevant.len(),
            self.crawl.unread,
        ));
        if self.failed_requests > 0 {
            tracing::warn!(
                "{} of the requests gave no whole page; the column `error` of `pages` says why",
                self.failed_requests
            );
        }
        for (reason, count) in &self.crawl.skipped {
            tracing::warn!("{count} of the links went unasked: {}", printable(reason));
        }
        if self.crawl.has_overflowed {
            tracing::warn!(
                "some links were dropped, at the limit of 100,000 addresses, \
                 5,000 links on a page or 4 million in all"
            );
        }
        if self.is_stuck {
            tracing::warn!("the bees found no way to the unread links; try another --strategy");
        }
    }
}
