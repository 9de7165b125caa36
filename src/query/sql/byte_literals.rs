//! Reads quoted text that stands for BYTEA.
//!
//! `'\x1603'` is PostgreSQL's form of two bytes, and `'\x16\x03'` is DuckDB's, which may have text between them. Any
//! other backslash is an ordinary character.

/// The characters that mean more than themselves in a pattern of LIKE.
const LIKE_SYMBOLS: &[u8] = b"%_\\";

/// The bytes that have two hexadecimal digits each, with or without spaces between them.
pub fn from_hex(digits: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for run in digits.split(u8::is_ascii_whitespace) {
        for pair in run.chunks(2) {
            bytes.push(hex_byte(pair)?);
        }
    }
    Some(bytes)
}

fn hex_byte(digits: &[u8]) -> Option<u8> {
    let &[high, low] = digits else {
        return None;
    };
    let value = |digit: u8| char::from(digit).to_digit(16);
    Some((value(high)? << 4 | value(low)?) as u8)
}

pub fn unescape(text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    push_unescaped(text, &[], &mut bytes);
    bytes
}

/// The same for a pattern of LIKE, in which each part between wildcards is read by itself.
pub fn unescape_pattern(pattern: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for part in pattern.split_inclusive(|byte| matches!(byte, b'%' | b'_')) {
        let wildcards = usize::from(matches!(part, [.., b'%' | b'_']));
        let (text, wildcard) = part.split_at(part.len() - wildcards);
        push_unescaped(text, LIKE_SYMBOLS, &mut bytes);
        bytes.extend_from_slice(wildcard);
    }
    bytes
}

/// A byte that was given by its digits gets a backslash before it, if it is one of the `symbols`.
fn push_unescaped(mut text: &[u8], symbols: &[u8], out: &mut Vec<u8>) {
    let push_escaped = |byte: u8, out: &mut Vec<u8>| {
        if symbols.contains(&byte) {
            out.push(b'\\');
        }
        out.push(byte);
    };
    if let Some(bytes) = text.strip_prefix(b"\\x").and_then(from_hex) {
        for byte in bytes {
            push_escaped(byte, out);
        }
        return;
    }
    while let Some((&first, rest)) = text.split_first() {
        match text {
            [b'\\', b'x', high, low, after @ ..] if let Some(byte) = hex_byte(&[*high, *low]) => {
                push_escaped(byte, out);
                text = after;
            }
            _ => {
                out.push(first);
                text = rest;
            }
        }
    }
}

/// Whether it has a backslash that another language would read as an escape, and that is none here.
pub fn has_foreign_escape(text: &[u8]) -> bool {
    let is_foreign = |rest: &[u8]| match rest {
        [b'\\', b'x', high, low, ..] => hex_byte(&[*high, *low]).is_none(),
        [b'\\', b'r' | b'n' | b't' | b'x' | b'X' | b'0'..=b'3', ..] => true,
        _ => false,
    };
    (0..text.len()).any(|start| is_foreign(&text[start..]))
}
