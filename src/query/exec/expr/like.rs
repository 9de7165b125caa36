//! SQL's LIKE. `%` matches any characters, `_` matches one, and `\` makes the next byte match only itself.
//!
//! On a mismatch the search backs up only to the last `%`, so its steps are at most the product of the two lengths.

use crate::column::Type;

/// How far a match has come, in bytes.
#[derive(Clone, Copy)]
struct Offsets {
    text: usize,
    pattern: usize,
}

/// Whether `pattern` matches all of `text`. In BYTEA, each byte is a character.
pub fn like(text: &[u8], pattern: &[u8], kind: Type) -> bool {
    let char_bytes_at = |offset: usize| {
        if kind == Type::Text {
            utf8_char_bytes(&text[offset..])
        } else {
            1
        }
    };
    let mut next = Offsets {
        text: 0,
        pattern: 0,
    };
    // Just after the last `%`, in the pattern and in the text that it has matched so far.
    let mut after_wildcard: Option<Offsets> = None;
    while next.text < text.len() {
        let byte = text[next.text];
        match pattern[next.pattern..] {
            [b'%', ..] => {
                next.pattern += 1;
                after_wildcard = Some(next);
            }
            [b'_', ..] => {
                next.text += char_bytes_at(next.text);
                next.pattern += 1;
            }
            [b'\\', escaped, ..] if escaped == byte => {
                next.text += 1;
                next.pattern += 2;
            }
            // A backslash at the end of the pattern escapes nothing, and is an ordinary byte.
            [literal, ref rest @ ..]
                if literal == byte && (literal != b'\\' || rest.is_empty()) =>
            {
                next.text += 1;
                next.pattern += 1;
            }
            _ => {
                // Try again with the last `%` matching one more character.
                let Some(retry) = &mut after_wildcard else {
                    return false;
                };
                retry.text += char_bytes_at(retry.text);
                next = *retry;
            }
        }
    }
    pattern[next.pattern..].iter().all(|&byte| byte == b'%')
}

/// The length of the first character of `text`: one byte, and the continuation bytes after it.
fn utf8_char_bytes(text: &[u8]) -> usize {
    let continuation = text[1..].iter().take_while(|&&byte| byte >> 6 == 0b10);
    1 + continuation.count()
}

#[cfg(test)]
mod tests {
    #[test]
    fn like_matches_characters_and_escapes() {
        let like = |text: &str, pattern: &str| {
            super::like(text.as_bytes(), pattern.as_bytes(), super::Type::Text)
        };
        assert!(like("www.example.com", "%.ex%e.com"));
        assert!(like("é", "_"));
        assert!(like("5%", "5\\%"));
        assert!(like("", "%%"));
        assert!(!like("example.com.", "%.com"));
        assert!(!like("é", "__"));
        assert!(!like("55", "5\\%"));
        assert!(!like("a", ""));
    }
}
