//! A search as a person at a terminal meets it. The requests have a thread of their own, so that windows close and
//! Ctrl-C works while a server stalls.

use std::collections::HashSet;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::flags::Flags;
use crate::cli::run::refuse_overwrites;
use crate::cli::signals::Signals;
use crate::cli::{Ending, console};
use crate::column::text::printable;
use crate::streams;

use crate::error::{Error, Result};
use crate::forage::search::{
    Answers, Crawl, Outcome, Page, RELEVANT, Search, Sites, Terms, start_url,
};
use crate::hive::Rules;
use crate::output::view::units;
use crate::query::plan::Query;
use crate::query::sql::{Script, compile_all};

const USUAL_BUDGET: u64 = 100;

/// How often signals and the clock are looked at.
const LOOK: Duration = Duration::from_millis(50);

const BEST: &str =
    "SELECT quality, url, title FROM pages WHERE quality > 0 ORDER BY quality DESC, url LIMIT 20";

/// A watch has no end at which to rank, so it tells of each page that becomes relevant or ceases to be.
const CHANGES: &str = "SELECT ts, quality, url, title FROM pages
    QUALIFY (quality > 0.5) <> (coalesce(lag(quality) OVER (PARTITION BY url ORDER BY ts), 0) > 0.5)";

/// A row, or none at the end, with the outcome so far.
type News = (Option<Page>, Outcome);

#[derive(Default)]
struct Tally {
    requests: u64,
    failed: u64,
    relevant: HashSet<usize>,
    outcome: Outcome,
    is_stuck: bool,
}

pub fn search(flags: &Flags) -> Result<Ending> {
    let (search, queries) = (plan(flags)?, queries(flags)?);
    refuse_overwrites(
        flags.queries.paths().iter(),
        flags.output.files(&queries).iter(),
    )?;
    let mut answers = Answers::new(&queries, flags.output.sinks(&queries)?)?;
    let (budget, started) = (search.budget, Instant::now());
    let tally =
        follow(flags, budget, &mut answers, start(search)?).inspect_err(|_| answers.abandon())?;
    if tally.requests > 0 || tally.outcome.failures.is_empty() {
        answers.finish()?;
    }
    if tally.requests > 0 && !answers.is_pipe_closed {
        tally.tell(started.elapsed());
    }
    match &tally.outcome.failures[..] {
        [] => Ok(Ending::Done),
        failures => Err(Error::failure(printable(&failures.join("; ")))),
    }
}

fn plan(flags: &Flags) -> Result<Search> {
    let starts: Vec<_> = flags
        .urls
        .iter()
        .map(|url| start_url(url))
        .collect::<Result<_>>()?;
    Ok(Search {
        sites: Sites::new(&starts, &flags.allow_host)?,
        starts,
        terms: Terms::new(&flags.terms)?,
        budget: flags
            .budget
            .unwrap_or(if flags.watch { u64::MAX } else { USUAL_BUDGET }),
        strategy: flags.strategy,
        rules: Rules::of(if flags.model.is_empty() {
            &Rules::BEST
        } else {
            &flags.model
        }),
        seed: flags.seed,
        is_watching: flags.watch,
        delay: flags.delay,
        timeout: flags.timeout,
    })
}

fn queries(flags: &Flags) -> Result<Vec<Query>> {
    let mut scripts = flags.queries.scripts()?;
    if scripts.is_empty() {
        let (name, text) = if flags.watch {
            ("changes", CHANGES)
        } else {
            ("best", BEST)
        };
        scripts.push(Script {
            name: name.into(),
            origin: name.into(),
            text: text.into(),
        });
    }
    compile_all(&scripts, &streams::over_pages())
}

/// Starts the requests. After each row they wait for a word to go on, so none is made that no query wants.
fn start(search: Search) -> Result<(Receiver<News>, Sender<()>)> {
    let ((tell, news), (go_on, word)) = (bounded(1), bounded(1));
    let work = move || {
        let mut emit = |page, so_far: &Outcome| {
            tell.send((Some(page), so_far.clone())).is_ok() && word.recv().is_ok()
        };
        let outcome = Crawl::run(search, &mut emit);
        tell.send((None, outcome)).ok();
    };
    std::thread::Builder::new()
        .spawn(work)
        .map_err(|error| Error::failure(format!("can't start a thread: {error}")))?;
    Ok((news, go_on))
}

fn follow(
    flags: &Flags,
    budget: u64,
    answers: &mut Answers,
    (news, go_on): (Receiver<News>, Sender<()>),
) -> Result<Tally> {
    let (signals, mut tally) = (Signals::default(), Tally::default());
    signals.register_stop()?;
    // Rows that come as they are found would tear a bar.
    let is_screen_busy = flags.output.is_on_screen() && (flags.watch || !flags.queries.is_empty());
    let template = if budget == u64::MAX {
        "{spinner} {pos} requests  {msg}"
    } else {
        "{wide_bar} {pos}/{len}  {msg}"
    };
    let bar = (!is_screen_busy).then(|| console::progress(template));
    // The wall clock is read once, since it may be set back.
    let (started, epoch) = (
        Instant::now(),
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
    );
    while !signals.stop.load(Relaxed)
        && flags
            .duration
            .is_none_or(|duration| started.elapsed() < duration)
    {
        let page = match news.recv_timeout(LOOK) {
            Ok((None, outcome)) => {
                return Ok(Tally {
                    is_stuck: tally.requests < budget && outcome.unread > 0,
                    outcome,
                    ..tally
                });
            }
            Ok((Some(page), outcome)) => Some(tally.count(page, outcome)),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::failure("the search ended unexpectedly"));
            }
        };
        answers.advance((epoch + started.elapsed()).as_nanos() as i64, page.as_ref())?;
        if !answers.wants_more() {
            break;
        }
        page.map(|_| go_on.send(()));
        if let Some((bar, _)) = &bar {
            bar.set_length(budget);
            bar.set_position(tally.requests);
            bar.set_message(format!("{} relevant", tally.relevant.len()));
        }
    }
    Ok(tally)
}

impl Tally {
    fn count(&mut self, page: Page, outcome: Outcome) -> Page {
        (self.requests, self.outcome) = (self.requests + 1, outcome);
        self.failed += u64::from(page.error.is_some());
        _ = if page.quality > RELEVANT {
            self.relevant.insert(page.number)
        } else {
            self.relevant.remove(&page.number)
        };
        page
    }

    fn tell(&self, elapsed: Duration) {
        let Self {
            requests,
            failed,
            relevant,
            outcome,
            is_stuck,
        } = self;
        let (time, relevant, unread) = (
            units::time(elapsed.as_nanos() as f64),
            relevant.len(),
            outcome.unread,
        );
        console::say(&format!(
            "requests: {requests} in {time}; relevant pages: {relevant}; links left unread: {unread}"
        ));
        if *failed > 0 {
            tracing::warn!(
                "{failed} of the requests gave no whole page; the column `error` of `pages` says why"
            );
        }
        for (reason, count) in &outcome.passed {
            tracing::warn!("{count} of the links went unasked: {}", printable(reason));
        }
        if outcome.has_overflowed {
            tracing::warn!(
                "some links were dropped, at the limit of 100,000 addresses, 5,000 links on a page or 4 million in all"
            );
        }
        if *is_stuck {
            tracing::warn!("the bees found no way to the unread links; try another --strategy");
        }
    }
}
