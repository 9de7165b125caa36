//! Which URLs a search may request: those in HTTP or HTTPS, with no credentials, on the hosts that the user named.

use std::fmt::Display;

use url::Url;

use crate::column::text::printable;
use crate::error::{Error, Result};

/// Every known URL is kept in memory, so its length has a limit. [`normalize`] names this number in its message.
pub const MAX_URL_BYTES: usize = 2_048;

/// A URL as it was typed. With no scheme, it is HTTPS.
pub fn start_url(text: &str) -> Result<Url> {
    // A file's path gets no scheme, so that it is refused and not taken for a host.
    let parsed = if text.contains("://") || text.starts_with(['/', '.']) {
        Url::parse(text)
    } else {
        Url::parse(&format!("https://{text}"))
    };
    let url = parsed.map_err(|error| bad_url(text, error))?;
    normalize(url).map_err(|reason| bad_url(text, reason))
}

fn bad_url(text: &str, reason: impl Display) -> Error {
    Error::usage(format!(
        "{} won't do as a URL: {reason}; write one such as https://example.org/",
        printable(text)
    ))
}

/// The URL without its fragment, or the reason why it can't be requested from any host.
pub fn normalize(mut url: Url) -> Result<Url, &'static str> {
    url.set_fragment(None);
    if !url.username().is_empty() || url.password().is_some() {
        Err("it has a user name or password")
    } else if url.as_str().len() > MAX_URL_BYTES {
        Err("it is longer than the limit of 2,048 bytes")
    } else if !matches!(url.scheme(), "http" | "https") {
        Err("it is not HTTP or HTTPS")
    } else {
        Ok(url)
    }
}

/// The hosts that may be asked. Another port is another host, but HTTP and HTTPS on their usual ports are one.
#[derive(Clone)]
pub struct Sites {
    /// Each host's name, with its port unless that is the usual one for its scheme.
    authorities: Vec<String>,
}

impl Sites {
    /// The hosts of the start URLs, and those of `--allow-host`.
    pub fn new(starts: &[Url], other_hosts: &[String]) -> Result<Self> {
        let mut authorities: Vec<String> =
            starts.iter().map(|url| url.authority().into()).collect();
        for host in other_hosts {
            authorities.push(start_url(host)?.authority().into());
        }
        Ok(Self { authorities })
    }

    pub(super) fn contains(&self, url: &Url) -> bool {
        self.authorities.iter().any(|site| site == url.authority())
    }

    /// Where a redirect leads, or why it is not followed.
    pub(super) fn resolve_redirect(&self, from: &Url, location: &str) -> Result<Url, String> {
        let url = from
            .join(location)
            .map_err(|error| format!("redirect to a bad address: {error}"))?;
        let url =
            normalize(url).map_err(|reason| format!("redirect to a bad address: {reason}"))?;
        if !self.contains(&url) {
            return Err(format!(
                "redirect to another host; --allow-host {} follows it",
                url.authority()
            ));
        }
        Ok(url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_its_name_and_any_unusual_port() {
        let start = start_url("http://Example.org/a#b").unwrap();
        let sites =
            Sites::new(std::slice::from_ref(&start), &["other.example:8080".into()]).unwrap();
        for location in ["/b", "https://example.org:443/", "//other.example:8080"] {
            assert!(
                sites.resolve_redirect(&start, location).is_ok(),
                "{location}"
            );
        }
        let refused = [
            "//example.org:81",
            "//www.example.org",
            "//other.example",
            "//me@example.org",
            "ftp://example.org",
        ];
        for location in refused {
            assert!(
                sites.resolve_redirect(&start, location).is_err(),
                "{location}"
            );
        }
    }
}
