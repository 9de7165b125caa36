//! The rules of one robots.txt, as RFC 9309 reads them.

use std::time::Duration;

use texting_robots::Robot;
use url::{Position, Url};

use super::http::Reply;

/// The RFC asks for at least 500 KiB.
pub const MAX_BYTES: usize = 512 << 10;

const PRODUCT: &str = "weirq";

/// With none, all is allowed.
#[derive(Default)]
pub struct Robots(Option<Robot>);

impl Robots {
    /// A file that is unavailable allows all. One that is unreachable allows nothing, and gives the cause. A 429 is
    /// taken for that too: the RFC would let us go on, but the server has asked us not to.
    pub fn of(reply: &Reply) -> Result<Self, String> {
        match reply.status {
            _ if reply.is_success() => {
                // Half a rule could allow what the whole does not.
                let last_end = || {
                    reply
                        .body
                        .iter()
                        .rposition(|byte| b"\r\n".contains(byte))
                        .unwrap_or(0)
                };
                Self::parse(
                    &reply.body[..if reply.is_cut {
                        last_end()
                    } else {
                        reply.body.len()
                    }],
                )
            }
            Some(300..500) if !reply.is_busy() => Ok(Self::default()),
            _ => Err(reply.failure()),
        }
    }

    fn parse(body: &[u8]) -> Result<Self, String> {
        let text = normal(&String::from_utf8_lossy(body));
        let text = Vec::from_iter(
            text.trim_start_matches('\u{feff}')
                .split(['\r', '\n'])
                .map(plain_line),
        )
        .join("\n");
        Robot::new(PRODUCT, text.as_bytes())
            .map(|robot| Self(Some(robot)))
            .map_err(|_| "a rule is too long".into())
    }

    pub fn allows(&self, url: &Url) -> bool {
        self.0
            .as_ref()
            .is_none_or(|robot| robot.allowed(&normal(&url[Position::BeforePath..])))
    }

    /// Crawl-delay is no part of the RFC, but it is a plain wish.
    pub fn delay(&self) -> Duration {
        let seconds = self.0.as_ref().and_then(|robot| robot.delay).unwrap_or(0.0);
        Duration::try_from_secs_f32(seconds).unwrap_or(Duration::MAX)
    }
}

/// Mends two lines that the parser misreads. `weirq/1.0` names us, and an empty Disallow is no rule, where the parser
/// would let it outrank `Disallow: /`.
fn plain_line(line: &str) -> &str {
    let Some((key, value)) = line.split('#').next().and_then(|line| line.split_once(':')) else {
        return line;
    };
    match (key.trim().to_ascii_lowercase().as_str(), value.trim()) {
        ("disallow", "") => "allow:",
        ("user-agent", agent)
            if agent
                .split(['/', ' '])
                .next()
                .is_some_and(|name| name.eq_ignore_ascii_case(PRODUCT)) =>
        {
            "user-agent: weirq"
        }
        _ => line,
    }
}

/// One spelling for each path: unreserved characters bare, and the other escapes in upper case.
fn normal(text: &str) -> String {
    let mut parts = text.split('%');
    let mut out = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let digits = part
            .get(..2)
            .filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => {
                out.push(byte.into())
            }
            Some(byte) => out += &format!("%{byte:02X}"),
            None => out.push('%'),
        }
        out += &part[digits.map_or(0, str::len)..];
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_match_as_the_rfc_says() {
        let cases = [
            ("User-agent: *\nDisallow: /a\nAllow: /a/b", "/a/b/c", "/a/c"),
            ("User-agent: *\nAllow: /a\nDisallow: /a/b", "/a/c", "/a/b"),
            (
                "User-agent: *\nDisallow: /a\nAllow: /a\nDisallow: /b",
                "/a",
                "/b",
            ),
            ("User-agent: *\nDisallow: /*.php$", "/x.php?y", "/d/x.php"),
            (
                "User-agent: *\nDisallow: /a\n\nUser-agent: WeirQ/2\nDisallow: /b",
                "/a",
                "/b",
            ),
            (
                "User-agent: weirq\nDisallow: /a\nUser-agent: x\nDisallow: /c\nUser-agent: weirq\nDisallow: /b",
                "/c",
                "/b",
            ),
            (
                "User-agent: weirq\nDisallow:\nUser-agent: x\nDisallow: /",
                "/a",
                "",
            ),
            (
                "User-agent: *\nDisallow:\nDisallow: /\nAllow: /a",
                "/a",
                "/b",
            ),
            (
                "\u{feff}user-agent: *\rdisallow: /%62az # why",
                "/BAZ",
                "/b%61z",
            ),
            ("User-agent: *\nDisallow: /ツ", "/a", "/%e3%83%84"),
            ("User-agent: *\nDisallow: /a%2fb", "/a/b", "/a%2Fb"),
        ];
        for (text, allowed, forbidden) in cases {
            let robots = Robots::parse(text.as_bytes()).unwrap();
            let allows =
                |path| robots.allows(&Url::parse(&format!("http://a.example{path}")).unwrap());
            assert!(
                allows(allowed) && (forbidden.is_empty() || !allows(forbidden)),
                "{text}"
            );
        }
    }
}
