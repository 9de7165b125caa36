//! Good manners: robots.txt before any page, a pause between requests to a host, and Retry-After. Every request goes
//! through here.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use url::{Origin, Url};

use super::http::{Client, Reply};
use super::links::Sites;
use super::robots::{self, Robots};

pub const MAX_PAGE_BYTES: usize = 8 << 20;
pub const MAX_REDIRECTS: usize = 10;

/// How often a request is repeated when the server says that it is busy.
pub const MAX_RETRIES: usize = 2;

/// A host that asks for a longer pause is passed over until then.
const MAX_WAIT: Duration = Duration::from_secs(600);

/// For a 429 that names no time.
const BUSY_PAUSE: Duration = Duration::from_secs(5);

/// How long robots.txt is kept, and how long a failure to get it is.
const ROBOTS_LIFE: Duration = Duration::from_secs(24 * 3_600);
const FAILURE_LIFE: Duration = Duration::from_secs(60);

/// A pause, as its start and its length, which may be beyond any clock.
struct Pause(Instant, Duration);

impl Pause {
    fn left(&self) -> Duration {
        self.1.saturating_sub(self.0.elapsed())
    }
}

pub struct Guest {
    client: Client,
    sites: Sites,
    delay: Duration,
    /// By host name, since two ports are likely one machine.
    pauses: HashMap<String, Pause>,
    robots: HashMap<Origin, (Pause, Result<Robots, String>)>,
}

impl Guest {
    pub fn new(sites: Sites, delay: Duration, timeout: Duration) -> Self {
        Self {
            client: Client::new(timeout),
            sites,
            delay,
            pauses: HashMap::new(),
            robots: HashMap::new(),
        }
    }

    /// Asks for a page, or says why it may not be asked for.
    pub fn get(&mut self, url: &Url) -> Result<Reply, String> {
        if self
            .robots
            .get(&url.origin())
            .is_none_or(|(life, _)| life.left().is_zero())
        {
            let robots = self.fetch_robots(url);
            if let Some((Pause(_, length), robots)) =
                self.pauses.get_mut(host(url)).zip(robots.as_ref().ok())
            {
                *length = robots.delay().max(*length);
            }
            let life = Pause(
                Instant::now(),
                if robots.is_ok() {
                    ROBOTS_LIFE
                } else {
                    FAILURE_LIFE
                },
            );
            self.robots.insert(url.origin(), (life, robots));
        }
        match &self.robots[&url.origin()].1 {
            Ok(robots) if robots.allows(url) => {
                self.request(url, robots.delay(), MAX_PAGE_BYTES, true)
            }
            Ok(_) => Err("robots.txt forbids it".into()),
            Err(cause) => Err(format!("{cause}, on asking for robots.txt")),
        }
    }

    /// The RFC would have a redirect followed to any host. We stay on ours, and so take all to be forbidden.
    fn fetch_robots(&mut self, page: &Url) -> Result<Robots, String> {
        let (mut url, mut redirects, mut retries) =
            (self.sites.redirect(page, "/robots.txt")?, 0, 0);
        loop {
            let reply = self.request(&url, Duration::ZERO, robots::MAX_BYTES, false)?;
            match &reply.location {
                Some(location) if redirects < MAX_REDIRECTS => {
                    (url, redirects) = (self.sites.redirect(&url, location)?, redirects + 1);
                }
                None if reply.is_busy() && retries < MAX_RETRIES => retries += 1,
                _ => return Robots::of(&reply),
            }
        }
    }

    fn request(
        &mut self,
        url: &Url,
        crawl_delay: Duration,
        max_bytes: usize,
        is_page: bool,
    ) -> Result<Reply, String> {
        let (host, shown) = (host(url), |span: Duration| {
            humantime::format_duration(Duration::from_secs(span.as_secs()))
        });
        if let Some(pause @ Pause(_, length)) = self.pauses.get(host) {
            if pause.left() > MAX_WAIT.max(self.delay) {
                return Err(format!(
                    "{host} asks for a pause of {}, and the limit is {}",
                    shown(*length),
                    shown(MAX_WAIT)
                ));
            } else if pause.left() > self.delay.max(crawl_delay).max(Duration::from_secs(2)) {
                tracing::info!("{host} asks for a pause of {}", shown(*length));
            }
            std::thread::sleep(pause.left());
        }
        let reply = self.client.get(url, max_bytes, is_page);
        let asked = reply
            .retry_after
            .or(reply.is_busy().then_some(BUSY_PAUSE))
            .unwrap_or_default();
        self.pauses.insert(
            host.into(),
            Pause(Instant::now(), self.delay.max(crawl_delay).max(asked)),
        );
        Ok(reply)
    }
}

fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default()
}
