//! One request, with a limit on its time and on its size after decompression. It follows no redirect.

use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ureq::tls::TlsConfig;
use ureq::{Agent, Proxy};
use url::{Host, Url};

const USER_AGENT: &str = concat!("weirq/", env!("CARGO_PKG_VERSION"), " (forage)");

pub struct Client {
    direct: Agent,
    /// It takes a proxy from the environment.
    proxied: Agent,
    timeout: Duration,
}

#[derive(Default)]
pub struct Reply {
    pub status: Option<u16>,
    /// Where a redirect leads.
    pub location: Option<String>,
    pub retry_after: Option<Duration>,
    pub charset: Option<String>,
    pub is_html: bool,
    pub body: Vec<u8>,
    /// Whether the body went on past the limit.
    pub is_cut: bool,
    /// Why the reply did not come, or not in full.
    pub fault: Option<String>,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        self.fault.is_none() && matches!(self.status, Some(200..300))
    }

    /// Whether the server asks to be tried again later.
    pub fn is_busy(&self) -> bool {
        self.status == Some(429) || self.status == Some(503) && self.retry_after.is_some()
    }

    pub fn failure(&self) -> String {
        let status = self
            .status
            .and_then(|status| ureq::http::StatusCode::from_u16(status).ok());
        self.fault
            .clone()
            .or(status.map(|status| status.to_string()))
            .unwrap_or_default()
    }
}

impl Client {
    pub fn new(timeout: Duration) -> Self {
        let agent = |proxy| {
            #[allow(
                deprecated,
                reason = "it lacks post-quantum key exchange, and we send no secret"
            )]
            let ring = Arc::new(rustls::crypto::ring::default_provider());
            let config = Agent::config_builder().tls_config(
                TlsConfig::builder()
                    .unversioned_rustls_crypto_provider(ring)
                    .build(),
            );
            // A kept connection may have been closed during the pause, and a page would fail for no fault of its own.
            let config = config
                .proxy(proxy)
                .max_idle_connections(0)
                .timeout_global(Some(timeout));
            config
                .user_agent(USER_AGENT)
                .max_redirects(0)
                .http_status_as_error(false)
                .build()
                .new_agent()
        };
        Self {
            direct: agent(None),
            proxied: agent(Proxy::try_from_env()),
            timeout,
        }
    }

    /// With `is_page`, a body that is neither HTML nor plain text is left unread.
    pub fn get(&self, url: &Url, max_bytes: usize, is_page: bool) -> Reply {
        let agent = if is_loopback(url) {
            &self.direct
        } else {
            &self.proxied
        };
        // URLs may hold a few characters that a request line may not.
        let escape = |text: String, c: char| text.replace(c, &format!("%{:02X}", c as u8));
        let mut response = match agent
            .get(['`', '^'].into_iter().fold(url.to_string(), escape))
            .call()
        {
            Ok(response) => response,
            Err(error) => {
                return Reply {
                    fault: Some(self.cause(error)),
                    ..Reply::default()
                };
            }
        };
        let status = response.status().as_u16();
        let header = |name| {
            response
                .headers()
                .get(name)
                .map(|value| String::from_utf8_lossy(value.as_bytes()))
        };
        let kind = response
            .body()
            .mime_type()
            .unwrap_or("text/html")
            .trim()
            .to_ascii_lowercase();
        let mut reply = Reply {
            status: Some(status),
            location: header("location")
                .filter(|_| matches!(status, 301..=303 | 307 | 308))
                .map(String::from),
            retry_after: header("retry-after")
                .and_then(|text| wait(text.trim(), header("date").as_deref())),
            charset: response.body().charset().map(String::from),
            is_html: kind.contains("html"),
            ..Reply::default()
        };
        if reply.is_success() && is_page && !reply.is_html && kind != "text/plain" {
            reply.fault = Some("neither HTML nor plain text".into());
        } else if reply.is_success() {
            let read = response
                .body_mut()
                .as_reader()
                .take(max_bytes as u64 + 1)
                .read_to_end(&mut reply.body);
            (reply.fault, reply.is_cut) = (
                read.err().map(|error| self.cause(error.into())),
                reply.body.len() > max_bytes,
            );
            reply.body.truncate(max_bytes);
        }
        reply
    }

    fn cause(&self, error: ureq::Error) -> String {
        match error {
            ureq::Error::Timeout(_) => format!(
                "timed out after {}",
                humantime::format_duration(self.timeout)
            ),
            ureq::Error::Decompress(_, error)
                if error
                    .get_ref()
                    .is_some_and(|inner| inner.is::<ureq::Error>()) =>
            {
                self.cause(error.into())
            }
            ureq::Error::Io(error) => error.to_string(),
            error => error.to_string(),
        }
    }
}

/// A proxy's loopback is not ours.
fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// Retry-After is seconds or a date. A date is taken by the server's clock, if it says what that reads.
fn wait(text: &str, date: Option<&str>) -> Option<Duration> {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(Duration::from_secs(text.parse().unwrap_or(u64::MAX)));
    }
    let now = date
        .and_then(|date| httpdate::parse_http_date(date).ok())
        .unwrap_or_else(SystemTime::now);
    Some(
        httpdate::parse_http_date(text)
            .ok()?
            .duration_since(now)
            .unwrap_or_default(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let seconds =
            |text| wait(text, Some("Sun, 06 Nov 1994 08:49:37 GMT")).map(|wait| wait.as_secs());
        let texts = [
            "120",
            "Sun, 06 Nov 1994 08:50:07 GMT",
            "Sat, 05 Nov 1994 00:00:00 GMT",
            "99999999999999999999",
            "-1",
        ];
        assert_eq!(
            texts.map(seconds),
            [Some(120), Some(30), Some(0), Some(u64::MAX), None]
        );
    }
}
