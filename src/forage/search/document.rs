//! Extracts a page's title, headings, text and links.
//!
//! It reads HTML's tokens and builds no tree, so its work is linear in the body's length however deep the nesting.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};

/// A title is a cell of a row, so a long one is cut.
const MAX_TITLE_CHARS: usize = 200;

/// How far into a page its character set may be declared. These bytes are parsed twice.
const PRESCAN_BYTES: usize = 4_096;

/// These tags may stand inside a word. Any other separates words.
const INLINE_TAGS: [&[u8]; 10] = [
    b"b", b"i", b"u", b"em", b"strong", b"span", b"code", b"mark", b"small", b"wbr",
];

/// How a body is to be read.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Markup {
    Html,
    #[default]
    PlainText,
}

/// The content of a page. Plain text has only `text`.
#[derive(Default)]
pub struct Document {
    /// The first `<title>`, with each run of white space as one space.
    pub title: Option<String>,
    /// The text of `<h1>` to `<h6>`.
    pub headings: String,
    /// All text that a reader would see, the title and the headings included.
    pub text: String,
    /// The `href` of the first `<base>`.
    pub base: Option<String>,
    /// The links that may be followed, in the page's order.
    pub links: Vec<Anchor>,
}

/// A link or a frame.
#[derive(Debug, PartialEq)]
pub struct Anchor {
    /// The address as the page gives it, less its fragment.
    pub href: String,
    /// The text between `<a>` and `</a>`.
    pub text: String,
}

impl Document {
    /// Decodes and parses a body. `charset` is the one that the reply's header names.
    pub fn read(body: &[u8], charset: Option<&str>, markup: Markup) -> Self {
        // A byte-order mark overrides the chosen encoding.
        let (text, ..) = choose_encoding(body, charset, markup).decode(body);
        if markup == Markup::PlainText {
            return Self {
                text: text.into_owned(),
                ..Self::default()
            };
        }
        let mut parser = HtmlParser::parse(text.as_bytes());
        if parser.is_page_nofollow {
            parser.document.links.clear();
        }
        parser.document
    }
}

/// The encoding that the header names, or else the page's own `<meta>`. With neither it is UTF-8 if that fits, and
/// otherwise Windows-1252.
fn choose_encoding(body: &[u8], charset: Option<&str>, markup: Markup) -> &'static Encoding {
    if let Some(label) = charset
        && let Some(encoding) = Encoding::for_label(label.trim_matches('"').as_bytes())
    {
        return encoding;
    }
    let start = &body[..body.len().min(PRESCAN_BYTES)];
    if markup == Markup::Html
        && let Some(encoding) = HtmlParser::parse(start).encoding
    {
        return encoding;
    }
    // An error with no length is a body that ends inside a character, as one that was cut short may.
    match str::from_utf8(body) {
        Err(error) if error.error_len().is_some() => WINDOWS_1252,
        _ => UTF_8,
    }
}

/// Builds a [`Document`] from the tokenizer's events.
#[derive(Default)]
struct HtmlParser {
    document: Document,
    /// The start tag whose attributes are being read.
    tag: StartTag,
    /// The name of the last tag if it was a start tag, and otherwise empty. A title or a script holds no tags, so this
    /// shows whether text lies in one.
    last_start_tag: Vec<u8>,
    /// Whether text now also belongs to the headings.
    is_in_heading: bool,
    /// Whether text now also belongs to the last link.
    is_in_link: bool,
    /// Whether a `<meta>` has told robots to follow none of the page's links.
    is_page_nofollow: bool,
    /// The first encoding that a `<meta>` has declared.
    encoding: Option<&'static Encoding>,
}

impl HtmlParser {
    fn parse(html: &[u8]) -> Self {
        let mut parser = Self::default();
        let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| {
            parser.on_event(event);
            None::<()>
        });
        // This makes the content of a script or a title text, as a browser's tree builder would.
        emitter.naively_switch_states(true);
        // The callback does all the work, and gives no tokens.
        for _ in Tokenizer::new_with_emitter(html, emitter) {}
        parser
    }

    fn on_event(&mut self, event: CallbackEvent<'_>) {
        match event {
            CallbackEvent::OpenStartTag { name } => {
                self.tag = StartTag {
                    name: name.into(),
                    ..StartTag::default()
                }
            }
            CallbackEvent::AttributeName { name } => name.clone_into(&mut self.tag.attribute),
            CallbackEvent::AttributeValue { value } => self.tag.on_attribute_value(value),
            CallbackEvent::CloseStartTag { .. } => self.on_start_tag(),
            CallbackEvent::EndTag { name } => self.on_end_tag(name),
            CallbackEvent::String { value } => self.on_text(&String::from_utf8_lossy(value)),
            _ => {}
        }
    }

    /// Acts on a start tag, once all its attributes have been read.
    fn on_start_tag(&mut self) {
        let tag = std::mem::take(&mut self.tag);
        self.on_any_tag(&tag.name);
        if is_heading(&tag.name) {
            self.is_in_heading = true;
        }
        match (&tag.name[..], tag.href) {
            (b"a" | b"area" | b"frame" | b"iframe", Some(href))
                if !tag.is_nofollow && !href.is_empty() =>
            {
                self.document.links.push(Anchor {
                    href,
                    text: String::new(),
                });
                self.is_in_link = tag.name == b"a";
            }
            (b"base", Some(href)) if self.document.base.is_none() => {
                self.document.base = Some(href)
            }
            (b"meta", _) => {
                self.is_page_nofollow |= tag.is_for_robots && tag.is_nofollow;
                self.encoding = self.encoding.or(tag.encoding);
            }
            _ => {}
        }
        self.last_start_tag = tag.name;
    }

    fn on_end_tag(&mut self, name: &[u8]) {
        self.last_start_tag.clear();
        self.on_any_tag(name);
        if is_heading(name) {
            self.is_in_heading = false;
        }
    }

    /// Ends the current word and the current link, if a tag of this name does. Links don't nest, so `<a>` ends one too.
    fn on_any_tag(&mut self, name: &[u8]) {
        if !INLINE_TAGS.contains(&name) {
            self.append_text(" ");
        }
        if name == b"a" {
            self.is_in_link = false;
        }
    }

    fn on_text(&mut self, text: &str) {
        match &self.last_start_tag[..] {
            b"script" | b"style" | b"noscript" | b"iframe" => return,
            b"title" if self.document.title.is_none() => {
                let words: Vec<&str> = text
                    .split_ascii_whitespace()
                    .take(MAX_TITLE_CHARS)
                    .collect();
                self.document.title = Some(words.join(" ").chars().take(MAX_TITLE_CHARS).collect());
            }
            _ => {}
        }
        self.append_text(text);
    }

    fn append_text(&mut self, text: &str) {
        self.document.text.push_str(text);
        if self.is_in_heading {
            self.document.headings.push_str(text);
        }
        if self.is_in_link
            && let Some(link) = self.document.links.last_mut()
        {
            link.text.push_str(text);
        }
    }
}

fn is_heading(tag_name: &[u8]) -> bool {
    matches!(tag_name, [b'h', b'1'..=b'6'])
}

/// A start tag, with what its attributes so far have said.
#[derive(Default)]
struct StartTag {
    /// In lower case.
    name: Vec<u8>,
    /// The name of the attribute whose value comes next.
    attribute: Vec<u8>,
    /// The `href`, or a frame's `src`, less its fragment.
    href: Option<String>,
    /// Whether a link's `rel` or a `<meta>`'s `content` says not to follow.
    is_nofollow: bool,
    /// Whether it is a `<meta>` that addresses all robots, or this one.
    is_for_robots: bool,
    /// The encoding that a `<meta>` declares.
    encoding: Option<&'static Encoding>,
}

impl StartTag {
    fn on_attribute_value(&mut self, value: &[u8]) {
        match (&self.name[..], &self.attribute[..]) {
            (_, b"href") | (b"frame" | b"iframe", b"src") => {
                let address = String::from_utf8_lossy(value);
                self.href = address.split('#').next().map(String::from);
            }
            (b"a" | b"area", b"rel") => self.is_nofollow = has_word(value, "nofollow"),
            (b"meta", b"name") => {
                self.is_for_robots = has_word(value, "robots") || has_word(value, "weirq")
            }
            (b"meta", b"charset") => self.encoding = declared_encoding(value),
            (b"meta", b"content") => {
                self.is_nofollow = has_word(value, "nofollow") || has_word(value, "none");
                let content = String::from_utf8_lossy(value).to_ascii_lowercase();
                self.encoding = content
                    .split_once("charset=")
                    .and_then(|(_, label)| declared_encoding(label.as_bytes()));
            }
            _ => {}
        }
    }
}

/// Whether a list that spaces or commas separate has `word`, in any case.
fn has_word(list: &[u8], word: &str) -> bool {
    list.split(|byte| b" ,".contains(byte))
        .any(|item| item.eq_ignore_ascii_case(word.as_bytes()))
}

/// The encoding that a label in a page means. A page that could be read this far is not UTF-16, whatever it says.
fn declared_encoding(label: &[u8]) -> Option<&'static Encoding> {
    Encoding::for_label(label).map(Encoding::output_encoding)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(html: &str) -> Document {
        Document::read(html.as_bytes(), None, Markup::Html)
    }

    #[test]
    fn text_is_what_a_reader_would_see() {
        let page = read(
            "<title> A &amp;\n B </title><script>x<y</script><H1>vol<b>ca</b>no</H1><p>a</p>sh<!-- no -->",
        );
        assert_eq!(page.title.as_deref(), Some("A & B"));
        assert_eq!(page.headings.trim(), "volcano");
        assert_eq!(
            page.text.split_whitespace().collect::<Vec<_>>(),
            ["A", "&", "B", "volcano", "a", "sh"]
        );
    }

    #[test]
    fn links_keep_their_text_unless_they_are_not_to_be_followed() {
        let links =
            "<a href='a?x=1&amp;y#top'>one<a href=b rel='me nofollow'>two</a><a href='#top'>up</a>";
        let followed = Anchor {
            href: "a?x=1&y".into(),
            text: "one ".into(),
        };
        assert_eq!(read(links).links, [followed]);
        let page = read(&format!(
            "<meta name=ROBOTS content='index,nofollow'>{links}"
        ));
        assert!(page.links.is_empty());
    }

    #[test]
    fn deep_nesting_is_no_trouble() {
        assert_eq!(
            read(&("<div>".repeat(200_000) + "<a href=x>")).links.len(),
            1
        );
    }
}
