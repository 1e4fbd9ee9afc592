//! The text that stands for patterns and paths in the digest of a snapshot's privacy settings.
//!
//! The first release hashed Rust's `Debug` output, and its snapshots hold those digests. That text
//! is written out here, so that no update of a dependency can change it.

use bstr::BString;
use gix::glob::Pattern;
use gix::glob::pattern::Mode;

const MODE_NAMES: [(Mode, &str); 5] = [
    (Mode::NO_SUB_DIR, "NO_SUB_DIR"),
    (Mode::ENDS_WITH, "ENDS_WITH"),
    (Mode::MUST_BE_DIR, "MUST_BE_DIR"),
    (Mode::NEGATIVE, "NEGATIVE"),
    (Mode::ABSOLUTE, "ABSOLUTE"),
];

/// Any bytes, in double quotes.
///
/// Which characters beyond ASCII are escaped follows the Unicode tables of the standard library, as
/// it did then. A digest that changes with them only has a snapshot filtered again before a push.
pub fn of_bytes(bytes: &[u8]) -> String {
    let mut form = String::from('"');
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            push_escaped(&mut form, character);
        }
        for byte in chunk.invalid() {
            form += &format!("\\x{byte:02x}");
        }
    }
    form + "\""
}

fn push_escaped(form: &mut String, character: char) {
    match character {
        '\0' => form.push_str("\\0"),
        '\t' => form.push_str("\\t"),
        '\n' => form.push_str("\\n"),
        '\r' => form.push_str("\\r"),
        '\'' | '"' | '\\' => form.extend(['\\', character]),
        ' '..='~' => form.push(character),
        '\x01'..='\x7f' => form.push_str(&format!("\\x{:02x}", character as u8)),
        _ => form.extend(character.escape_debug()),
    }
}

/// A set of paths, in its order.
pub fn of_paths<'a>(paths: impl IntoIterator<Item = &'a BString>) -> String {
    let paths: Vec<String> = paths.into_iter().map(|path| of_bytes(path)).collect();
    format!("{{{}}}", paths.join(", "))
}

pub(super) fn of_pattern(pattern: &Pattern) -> String {
    let text = of_bytes(&pattern.text);
    let mode = of_mode(pattern.mode);
    let wildcard = match pattern.first_wildcard_pos {
        Some(position) => format!("Some({position})"),
        None => "None".into(),
    };
    format!("Pattern {{ text: {text}, mode: Mode({mode}), first_wildcard_pos: {wildcard} }}")
}

fn of_mode(mode: Mode) -> String {
    let set = MODE_NAMES.iter().filter(|(flag, _)| mode.contains(*flag));
    let names: Vec<&str> = set.map(|(_, name)| *name).collect();
    if names.is_empty() {
        return "0x0".into();
    }
    names.join(" | ")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::config::Globs;
    use crate::text;

    #[test]
    fn bytes_keep_their_released_form() {
        let cases: [(&[u8], &str); 6] = [
            (b"", r#""""#),
            (b"a b/~", r#""a b/~""#),
            (b"'\"\\", r#""\'\"\\""#),
            (b"\0\x01\t\n\r\x1f\x7f", r#""\0\x01\t\n\r\x1f\x7f""#),
            (b"\xff\xe4\xb8a", r#""\xff\xe4\xb8a""#),
            (
                "é中e\u{301}\u{a0}\u{fffd}".as_bytes(),
                "\"é中e\\u{301}\\u{a0}\u{fffd}\"",
            ),
        ];
        for (bytes, form) in cases {
            assert_eq!(of_bytes(bytes), form);
        }
    }

    #[test]
    fn patterns_keep_their_released_form() {
        assert_eq!(Globs::default().stored_form(), "Globs([])");
        assert_eq!(
            Globs::parse(b"*.pem\n!/a/\nb/c").stored_form(),
            "Globs([\
             Pattern { text: \"*.pem\", mode: Mode(NO_SUB_DIR | ENDS_WITH), first_wildcard_pos: Some(0) }, \
             Pattern { text: \"a\", mode: Mode(NO_SUB_DIR | MUST_BE_DIR | NEGATIVE | ABSOLUTE), first_wildcard_pos: None }, \
             Pattern { text: \"b/c\", mode: Mode(0x0), first_wildcard_pos: None }])"
        );
    }

    /// The digest is the `Policy` of a snapshot that the first release made with these settings.
    #[test]
    fn a_released_digest_comes_out_the_same() {
        let globs = |json| serde_json::from_str::<Globs>(json).unwrap().stored_form();
        let local_only = globs(r#"["*.pem", "!/it's/", "caf\u00e9/**"]"#);
        let exclude = globs(r#"["a/b", "*.{x,y}"]"#);
        let refused = BTreeSet::from([BString::from("big file"), BString::from(b"\xff\n")]);
        let form = format!("({local_only}, {exclude}, {})", of_paths(&refused));
        assert_eq!(text::digest(form), "6036e68ffc02");
    }
}
