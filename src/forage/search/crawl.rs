//! The search itself: the start URLs, and then whatever the strategy chooses, until the budget is spent. Each request
//! for a page gives one row, be it a redirect, a failure or a repeat.

use std::collections::BTreeMap;
use std::time::Duration;

use url::Url;

use super::document::Document;
use super::http::Reply;
use super::links::{Known, Links, Sites};
use super::politeness::{Guest, MAX_PAGE_BYTES, MAX_REDIRECTS, MAX_RETRIES};
use super::terms::Terms;
use crate::hive::{Lead, Rules, Scouting, Strategy};

/// How many different reasons for passing over a link are counted.
const MAX_REASONS: usize = 20;

/// A watch that may ask for nothing looks again after this long.
const IDLE_PAUSE: Duration = Duration::from_secs(1);

pub struct Search {
    pub starts: Vec<Url>,
    pub sites: Sites,
    pub terms: Terms,
    pub budget: u64,
    pub strategy: Strategy,
    pub rules: Rules,
    pub seed: u64,
    pub is_watching: bool,
    pub delay: Duration,
    pub timeout: Duration,
}

/// A row of `pages`, less its time.
pub struct Page {
    /// The same for each request of one address.
    pub number: usize,
    pub url: String,
    pub status: Option<u16>,
    pub title: Option<String>,
    pub quality: f64,
    pub depth: u32,
    pub bytes: usize,
    pub error: Option<String>,
}

/// What a search has to say beyond its rows.
#[derive(Clone, Default)]
pub struct Outcome {
    /// The start URLs that gave no page, each with its cause.
    pub failures: Vec<String>,
    /// How often a link was not asked for, by reason.
    pub passed: BTreeMap<String, u64>,
    pub unread: usize,
    pub has_overflowed: bool,
}

pub struct Crawl<'a> {
    guest: Guest,
    links: Links,
    scouting: Scouting,
    terms: Terms,
    requests_left: u64,
    outcome: Outcome,
    /// Takes each row, with the outcome so far. It returns false to end the search.
    emit: &'a mut dyn FnMut(Page, &Outcome) -> bool,
}

impl<'a> Crawl<'a> {
    pub fn run(search: Search, emit: &'a mut dyn FnMut(Page, &Outcome) -> bool) -> Outcome {
        let Search {
            starts,
            sites,
            terms,
            budget,
            strategy,
            rules,
            seed,
            is_watching,
            delay,
            timeout,
        } = search;
        let (guest, mut links) = (Guest::new(sites.clone(), delay, timeout), Links::new(sites));
        starts.into_iter().for_each(|url| _ = links.number(url, 0));
        let starts = links.known.len();
        let scouting = Scouting::new(strategy, rules, seed, starts, is_watching);
        let mut crawl = Self {
            guest,
            links,
            scouting,
            terms,
            requests_left: budget,
            outcome: Outcome::default(),
            emit,
        };
        for start in 0..starts {
            if let Err(cause) = crawl.visit(start) {
                crawl.outcome.failures.push(format!(
                    "can't read {}: {cause}",
                    crawl.links.known[start].url
                ));
            }
        }
        let mut passed_in_a_row = 0;
        while crawl.requests_left > 0
            && crawl.outcome.failures.len() < starts
            && let Some(page) = crawl.scouting.next()
        {
            let before = crawl.requests_left;
            crawl.visit(page).ok();
            passed_in_a_row = if crawl.requests_left == before {
                passed_in_a_row + 1
            } else {
                0
            };
            if passed_in_a_row > crawl.links.known.len() {
                std::thread::sleep(IDLE_PAUSE);
            }
        }
        Outcome {
            unread: crawl.scouting.unread(),
            ..crawl.outcome
        }
    }

    /// Asks for a page, and for wherever it redirects. An error says why no page came of it.
    fn visit(&mut self, mut number: usize) -> Result<(), String> {
        let (mut chain, mut retries) = (Vec::new(), 0);
        while self.requests_left > 0 && !self.scouting.is_fresh(number) {
            let Known { url, depth, .. } = &self.links.known[number];
            let (url, depth) = (url.clone(), *depth);
            let reply = self
                .guest
                .get(&url)
                .inspect_err(|reason| self.pass(number, reason))?;
            let (status, bytes) = (reply.status, reply.body.len());
            let mut page = Page {
                number,
                url: url.to_string(),
                status,
                title: None,
                quality: 0.0,
                depth,
                bytes,
                error: None,
            };
            self.requests_left -= 1;
            chain.push(number);
            let (next, leads) = match &reply.location {
                Some(location) => match self.target(&url, location, depth, &chain) {
                    Ok(to) => (Ok(Some(to)), vec![Lead { to, hint: 0.0 }]),
                    Err(cause) => (Err(cause), Vec::new()),
                },
                None if reply.is_success() => (Ok(None), self.read(&url, &reply, &mut page)),
                None => (Err(reply.failure()), Vec::new()),
            };
            let will_retry = reply.is_busy() && retries < MAX_RETRIES && self.requests_left > 0;
            if !will_retry {
                self.scouting.learn(number, page.quality, leads);
            }
            page.error = page.error.or(next.clone().err());
            (self.outcome.unread, self.outcome.has_overflowed) =
                (self.scouting.unread(), self.links.has_overflowed);
            if !(self.emit)(page, &self.outcome) {
                self.requests_left = 0;
            }
            match next {
                _ if will_retry => retries += 1,
                Ok(Some(to)) => number = to,
                done => return done.map(drop),
            }
        }
        Ok(())
    }

    fn pass(&mut self, number: usize, reason: &str) {
        self.scouting.learn(number, 0.0, Vec::new());
        let is_counted =
            self.outcome.passed.len() < MAX_REASONS || self.outcome.passed.contains_key(reason);
        *self
            .outcome
            .passed
            .entry(if is_counted { reason } else { "other reasons" }.into())
            .or_default() += 1;
    }

    fn target(
        &mut self,
        from: &Url,
        location: &str,
        depth: u32,
        chain: &[usize],
    ) -> Result<usize, String> {
        if chain.len() > MAX_REDIRECTS {
            return Err(format!("more than {MAX_REDIRECTS} redirects"));
        }
        let url = self.links.sites.redirect(from, location)?;
        let to = self
            .links
            .number(url, depth)
            .ok_or("redirect with no room left for another address")?;
        if chain.contains(&to) {
            Err("redirect loop".into())
        } else {
            Ok(to)
        }
    }

    fn read(&mut self, url: &Url, reply: &Reply, page: &mut Page) -> Vec<Lead> {
        let document = Document::read(&reply.body, reply.charset.as_deref(), reply.is_html);
        page.quality = self.terms.quality(url, &document);
        page.error = reply
            .is_cut
            .then(|| format!("cut at the limit of {} MiB", MAX_PAGE_BYTES >> 20));
        let leads = self.links.leads(page.number, &document, &self.terms);
        page.title = document.title;
        leads
    }
}
