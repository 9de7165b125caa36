//! Finds the end of a message's body and counts its bytes. None of them is kept.

use memchr::memchr;

/// How the end of a body is marked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    Length(u64),
    Chunked,
    UntilClose,
    /// The head was cut short, or contradicts itself.
    Unknown,
}

impl Framing {
    pub const NO_BODY: Framing = Framing::Length(0);
}

/// What the next byte of a body is. The parts of a chunked body are those of RFC 9112, section 7.1.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    /// Content of a known length. `left` is never zero.
    Content {
        left: u64,
    },
    ContentUntilClose,
    /// The first digit of a chunk's size, or the line ending after the chunk before it.
    ChunkStart,
    /// A further digit, after those that made `size`.
    ChunkSize {
        size: u64,
    },
    /// The rest of the line with the size.
    ChunkExtension {
        size: u64,
    },
    /// `left` is never zero.
    ChunkContent {
        left: u64,
    },
    /// The start of a trailer line, or of the empty line that ends the body.
    TrailerStart,
    TrailerRest,
    Ended,
    /// The end cannot be found.
    Broken,
}

/// The place reached in a body.
#[derive(Clone, Copy)]
pub struct Body {
    part: Part,
    /// Whether any of its bytes has been passed.
    has_begun: bool,
}

impl Body {
    pub fn new(framing: Framing) -> Body {
        let part = match framing {
            Framing::Length(0) => Part::Ended,
            Framing::Length(left) => Part::Content { left },
            Framing::Chunked => Part::ChunkStart,
            Framing::UntilClose => Part::ContentUntilClose,
            Framing::Unknown => Part::Broken,
        };
        Body {
            part,
            has_begun: false,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub fn has_ended(&self) -> bool {
        self.part == Part::Ended
    }

    pub fn is_broken(&self) -> bool {
        self.part == Part::Broken
    }

    /// How many of the next bytes are known to be content.
    pub fn content_ahead(&self) -> u64 {
        match self.part {
            Part::Content { left } | Part::ChunkContent { left } => left,
            Part::ContentUntilClose => u64::MAX,
            _ => 0,
        }
    }

    /// Passes up to `len` bytes of content without looking at them. Returns how many it passed.
    pub fn skip(&mut self, len: u64) -> u64 {
        let skipped = len.min(self.content_ahead());
        self.has_begun |= skipped > 0;
        self.part = match self.part {
            Part::Content { left } if left == skipped => Part::Ended,
            Part::Content { left } => Part::Content {
                left: left - skipped,
            },
            Part::ChunkContent { left } if left == skipped => Part::ChunkStart,
            Part::ChunkContent { left } => Part::ChunkContent {
                left: left - skipped,
            },
            part => part,
        };
        skipped
    }

    /// Takes from the front of `bytes` all that belong to the body. Returns how many of them were content.
    pub fn take(&mut self, bytes: &mut &[u8]) -> u64 {
        let mut content_bytes = 0;
        while let Some(&byte) = bytes.first() {
            let used = match self.part {
                Part::Ended | Part::Broken => break,
                Part::Content { .. } | Part::ChunkContent { .. } | Part::ContentUntilClose => {
                    let skipped = self.skip(bytes.len() as u64);
                    content_bytes += skipped;
                    skipped as usize
                }
                Part::ChunkStart | Part::ChunkSize { .. } => {
                    self.take_size_byte(byte);
                    1
                }
                Part::ChunkExtension { size } => self.pass_line(bytes, after_size_line(size)),
                Part::TrailerStart => {
                    self.part = match byte {
                        b'\r' => Part::TrailerStart,
                        b'\n' => Part::Ended,
                        _ => Part::TrailerRest,
                    };
                    1
                }
                Part::TrailerRest => self.pass_line(bytes, Part::TrailerStart),
            };
            self.has_begun = true;
            *bytes = &bytes[used..];
        }
        content_bytes
    }

    fn take_size_byte(&mut self, byte: u8) {
        let digit = char::from(byte).to_digit(16).map(u64::from);
        self.part = match (self.part, digit, byte) {
            (Part::ChunkStart, Some(size), _) => Part::ChunkSize { size },
            (Part::ChunkStart, None, b'\r' | b'\n' | b' ') => Part::ChunkStart,
            (Part::ChunkSize { size }, Some(digit), _) => match size.checked_mul(16) {
                Some(shifted) => Part::ChunkSize {
                    size: shifted + digit,
                },
                None => Part::Broken,
            },
            (Part::ChunkSize { size }, None, b'\n') => after_size_line(size),
            (Part::ChunkSize { size }, None, b'\r' | b';' | b' ' | b'\t') => {
                Part::ChunkExtension { size }
            }
            _ => Part::Broken,
        };
    }

    /// Goes on to `next` if the line ends in `bytes`. Returns how many of them belong to the line.
    fn pass_line(&mut self, bytes: &[u8], next: Part) -> usize {
        let Some(end) = memchr(b'\n', bytes) else {
            return bytes.len();
        };
        self.part = next;
        end + 1
    }
}

fn after_size_line(size: u64) -> Part {
    match size {
        0 => Part::TrailerStart,
        left => Part::ChunkContent { left },
    }
}
