//! A body to its title, headings, text and links. It reads HTML's tokens and builds no tree, so its work is linear in
//! the body's length however deep the nesting.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};

const MAX_TITLE_CHARS: usize = 200;

/// How far into a page its character set may be declared.
const PRESCAN_BYTES: usize = 4_096;

/// These stand inside a word without ending it.
const INLINE: [&[u8]; 10] = [
    b"b", b"i", b"u", b"em", b"strong", b"span", b"code", b"mark", b"small", b"wbr",
];

#[derive(Default)]
pub struct Document {
    pub title: Option<String>,
    pub headings: String,
    pub text: String,
    pub base: Option<String>,
    /// Each link's address, less its fragment, and its text.
    pub links: Vec<(String, String)>,
}

/// The attributes that matter, of the tag that is being read.
#[derive(Default)]
struct Tag {
    name: Vec<u8>,
    attribute: Vec<u8>,
    href: Option<String>,
    is_nofollow: bool,
    is_for_robots: bool,
    charset: Option<&'static Encoding>,
}

#[derive(Default)]
struct Reader {
    document: Document,
    tag: Tag,
    /// The last tag, if it opened something, or else nothing. A title or a script holds no tags.
    opened: Vec<u8>,
    is_in_heading: bool,
    is_in_link: bool,
    is_nofollow: bool,
    charset: Option<&'static Encoding>,
}

impl Document {
    /// The character set is that of the byte-order mark, the header or the page's own tag. With none it is UTF-8 if
    /// that fits, and otherwise Windows-1252.
    pub fn read(body: &[u8], charset: Option<&str>, is_html: bool) -> Self {
        let declared = || {
            Reader::read(&body[..body.len().min(PRESCAN_BYTES)])
                .charset
                .filter(|_| is_html)
        };
        // A body that was cut short may end inside a character.
        let guess = || {
            if str::from_utf8(body).is_err_and(|error| error.error_len().is_some()) {
                WINDOWS_1252
            } else {
                UTF_8
            }
        };
        let encoding =
            charset.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes()));
        let (text, ..) = encoding
            .or_else(declared)
            .unwrap_or_else(guess)
            .decode(body);
        if !is_html {
            return Self {
                text: text.into_owned(),
                ..Self::default()
            };
        }
        let Reader {
            document,
            is_nofollow,
            ..
        } = Reader::read(text.as_bytes());
        if is_nofollow {
            Self {
                links: Vec::new(),
                ..document
            }
        } else {
            document
        }
    }
}

impl Reader {
    fn read(html: &[u8]) -> Self {
        let mut reader = Self::default();
        let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| {
            reader.take(event);
            None::<()>
        });
        emitter.naively_switch_states(true);
        Tokenizer::new_with_emitter(html, emitter).for_each(drop);
        reader
    }

    fn take(&mut self, event: CallbackEvent<'_>) {
        match event {
            CallbackEvent::OpenStartTag { name } => {
                self.tag = Tag {
                    name: name.into(),
                    ..Tag::default()
                }
            }
            CallbackEvent::AttributeName { name } => name.clone_into(&mut self.tag.attribute),
            CallbackEvent::AttributeValue { value } => self.tag.take(value),
            CallbackEvent::CloseStartTag { .. } => self.open(),
            CallbackEvent::EndTag { name } => {
                self.opened.clear();
                self.edge(name, false);
            }
            CallbackEvent::String { value } => self.text(&String::from_utf8_lossy(value)),
            _ => {}
        }
    }

    fn open(&mut self) {
        let Tag {
            name,
            href,
            is_nofollow,
            is_for_robots,
            charset,
            ..
        } = std::mem::take(&mut self.tag);
        self.edge(&name, true);
        match (&name[..], href) {
            (b"a" | b"area" | b"frame" | b"iframe", Some(href))
                if !is_nofollow && !href.is_empty() =>
            {
                self.document.links.push((href, String::new()));
                self.is_in_link = name == b"a";
            }
            (b"base", Some(href)) => _ = self.document.base.get_or_insert(href),
            (b"meta", _) => {
                self.is_nofollow |= is_for_robots && is_nofollow;
                self.charset = self.charset.or(charset);
            }
            _ => {}
        }
        self.opened = name;
    }

    fn edge(&mut self, name: &[u8], is_start: bool) {
        if !INLINE.contains(&name) {
            self.write(" ");
        }
        match name {
            [b'h', b'1'..=b'6'] => self.is_in_heading = is_start,
            b"a" => self.is_in_link = false,
            _ => {}
        }
    }

    fn text(&mut self, text: &str) {
        match &self.opened[..] {
            b"script" | b"style" | b"noscript" | b"iframe" => return,
            b"title" if self.document.title.is_none() => {
                let words = Vec::from_iter(text.split_ascii_whitespace().take(MAX_TITLE_CHARS));
                self.document.title = Some(words.join(" ").chars().take(MAX_TITLE_CHARS).collect());
            }
            _ => {}
        }
        self.write(text);
    }

    fn write(&mut self, text: &str) {
        let Document {
            text: all,
            headings,
            links,
            ..
        } = &mut self.document;
        let link = links
            .last_mut()
            .filter(|_| self.is_in_link)
            .map(|(_, text)| text);
        for place in [Some(all), self.is_in_heading.then_some(headings), link]
            .into_iter()
            .flatten()
        {
            place.push_str(text);
        }
    }
}

impl Tag {
    fn take(&mut self, value: &[u8]) {
        let lower = || String::from_utf8_lossy(value).to_ascii_lowercase();
        let has = |word| lower().split([' ', ',']).any(|other| other == word);
        // A page that could be read this far is not UTF-16, whatever it says.
        let encoding = |label: &[u8]| Encoding::for_label(label).map(Encoding::output_encoding);
        match (&self.name[..], &self.attribute[..]) {
            (_, b"href") | (b"frame" | b"iframe", b"src") => {
                self.href = String::from_utf8_lossy(value)
                    .split('#')
                    .next()
                    .map(String::from);
            }
            (b"a" | b"area", b"rel") => self.is_nofollow = has("nofollow"),
            (b"meta", b"name") => self.is_for_robots = has("robots") || has("weirq"),
            (b"meta", b"charset") => self.charset = encoding(value),
            (b"meta", b"content") => {
                self.is_nofollow = has("nofollow") || has("none");
                self.charset = lower()
                    .split_once("charset=")
                    .and_then(|(_, label)| encoding(label.as_bytes()));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(html: &str) -> Document {
        Document::read(html.as_bytes(), None, true)
    }

    #[test]
    fn text_is_what_a_reader_would_see() {
        let page = read(
            "<title> A &amp;\n B </title><script>x<y</script><H1>vol<b>ca</b>no</H1><p>a</p>sh<!-- no -->",
        );
        assert_eq!(page.title.as_deref(), Some("A & B"));
        assert_eq!(page.headings.trim(), "volcano");
        assert_eq!(
            Vec::from_iter(page.text.split_whitespace()),
            ["A", "&", "B", "volcano", "a", "sh"]
        );
    }

    #[test]
    fn links_keep_their_text_unless_they_are_not_to_be_followed() {
        let links =
            "<a href='a?x=1&amp;y#top'>one<a href=b rel='me nofollow'>two</a><a href='#top'>up</a>";
        assert_eq!(read(links).links, [("a?x=1&y".into(), "one ".into())]);
        assert!(
            read(&format!(
                "<meta name=ROBOTS content='index,nofollow'>{links}"
            ))
            .links
            .is_empty()
        );
    }

    #[test]
    fn deep_nesting_is_no_trouble() {
        assert_eq!(
            read(&("<div>".repeat(200_000) + "<a href=x>")).links.len(),
            1
        );
    }
}
