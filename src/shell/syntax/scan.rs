//! Small searches in text, shared by the parsers and the rules.

/// Whether `word` is in a list that is written with spaces between its items.
pub fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

/// The text up to the first of the `stops`, or all of it.
pub fn before<'a>(text: &'a str, stops: &[char]) -> &'a str {
    &text[..text.find(stops).unwrap_or(text.len())]
}

/// The offset of the first `end` with no backslash before it, or the text's length.
pub fn closing(text: &str, end: char) -> usize {
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            _ if character == end => return at,
            _ => {}
        }
    }
    text.len()
}

/// The offset of the bracket that closes one opened just before `text`, or the text's length.
pub(super) fn balanced(text: &str, open: char, close: char) -> usize {
    balanced_with(text, open, close, Some('\\'))
}

/// The same, where `escape` is the character that hides the next one, if any does.
pub(super) fn balanced_with(text: &str, open: char, close: char, escape: Option<char>) -> usize {
    let mut depth = 0;
    let mut quote = None;
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match (character, quote) {
            (_, None | Some('"')) if Some(character) == escape => _ = characters.next(),
            ('\'' | '"', None) => quote = Some(character),
            (_, Some(open_quote)) if character == open_quote => quote = None,
            (_, Some(_)) => {}
            _ if character == open => depth += 1,
            _ if character == close && depth == 0 => return at,
            _ if character == close => depth -= 1,
            _ => {}
        }
    }
    text.len()
}
