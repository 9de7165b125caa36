//! The rules of one robots.txt, as RFC 9309 reads them.
//!
//! `texting_robots` parses and matches. This file first rewrites what that crate reads differently from the RFC.

use std::time::Duration;

use texting_robots::Robot;
use url::{Position, Url};

use super::http::Reply;

/// The name by which robots.txt addresses this crawler.
const PRODUCT_TOKEN: &str = "weirq";

const BYTE_ORDER_MARK: char = '\u{feff}';

/// The rules that apply to this crawler on one origin.
pub struct Robots {
    /// `None` if the origin has no robots.txt, so that all is allowed.
    rules: Option<Robot>,
}

impl Robots {
    /// A file that is unavailable allows all. One that is unreachable allows nothing, and gives the cause. A 429 counts
    /// as unreachable: the RFC would let us go on, but the server has asked us not to.
    pub fn from_reply(reply: &Reply) -> Result<Self, String> {
        if reply.is_success() {
            let mut body = &reply.body[..];
            if reply.is_truncated {
                // Half a rule could allow what the whole does not.
                let last_line_end = body.iter().rposition(|byte| b"\r\n".contains(byte));
                body = &body[..last_line_end.unwrap_or(0)];
            }
            Self::parse(body)
        } else if matches!(reply.status, Some(300..500)) && !reply.is_busy() {
            Ok(Self { rules: None })
        } else {
            Err(reply.failure())
        }
    }

    fn parse(body: &[u8]) -> Result<Self, String> {
        let text = normalize_escapes(&String::from_utf8_lossy(body));
        let lines: Vec<&str> = text
            .trim_start_matches(BYTE_ORDER_MARK)
            .split(['\r', '\n'])
            .map(normalize_line)
            .collect();
        match Robot::new(PRODUCT_TOKEN, lines.join("\n").as_bytes()) {
            Ok(rules) => Ok(Self { rules: Some(rules) }),
            Err(_) => Err("a rule is too long".into()),
        }
    }

    pub fn allows(&self, url: &Url) -> bool {
        match &self.rules {
            Some(rules) => rules.allowed(&normalize_escapes(&url[Position::BeforePath..])),
            None => true,
        }
    }

    /// The pause between requests that the file asks for. Crawl-delay is not in the RFC, but is obeyed all the same.
    pub fn crawl_delay(&self) -> Duration {
        let seconds = self.rules.as_ref().and_then(|rules| rules.delay);
        Duration::try_from_secs_f32(seconds.unwrap_or(0.0)).unwrap_or(Duration::MAX)
    }
}

/// Rewrites two lines that the parser misreads. `weirq/1.0` names this crawler. An empty Disallow is no rule, where the
/// parser would let it outrank `Disallow: /`.
fn normalize_line(line: &str) -> &str {
    let before_comment = line.split('#').next().unwrap_or_default();
    let Some((key, value)) = before_comment.split_once(':') else {
        return line;
    };
    let key = key.trim();
    let value = value.trim();
    let product = value.split(['/', ' ']).next().unwrap_or_default();
    if key.eq_ignore_ascii_case("disallow") && value.is_empty() {
        "allow:"
    } else if key.eq_ignore_ascii_case("user-agent") && product.eq_ignore_ascii_case(PRODUCT_TOKEN)
    {
        "user-agent: weirq"
    } else {
        line
    }
}

/// One spelling for each path: unreserved characters bare, and the other escapes in upper case.
fn normalize_escapes(text: &str) -> String {
    let mut normalized = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('%') {
        normalized.push_str(before);
        let Some(byte) = leading_hex_byte(after) else {
            normalized.push('%');
            rest = after;
            continue;
        };
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            normalized.push(byte.into());
        } else {
            normalized.push_str(&format!("%{byte:02X}"));
        }
        rest = &after[2..];
    }
    normalized + rest
}

/// The value of the first two characters, if both are hex digits.
fn leading_hex_byte(text: &str) -> Option<u8> {
    let digits = text.get(..2)?;
    // `from_str_radix` would also take a sign.
    if !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return None;
    }
    u8::from_str_radix(digits, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_match_as_the_rfc_says() {
        // A file, a path that it allows, and one that it forbids if there is one.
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
