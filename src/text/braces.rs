//! Brace expansion, for shell words and for patterns in the settings.

use std::ops::Range;

/// Past this many results, or bytes copied, the remaining braces stay as they are.
const MOST_RESULTS: usize = 1024;
const MOST_BYTES: usize = 256 * 1024;
/// The length of `65535..65535`.
const LONGEST_SEQUENCE: usize = 12;

/// One pair of braces, and the texts that it stands for.
struct BraceGroup {
    place: Range<usize>,
    choices: Vec<String>,
}

impl BraceGroup {
    /// How often the text around it is repeated, in bytes.
    fn copies(&self, word: &str) -> usize {
        self.choices.len() * (word.len() - self.place.len())
    }
}

/// Whether a result of [`expand_braces`] was past its limits, and so stands for several.
pub fn has_braces_to_expand(text: &str) -> bool {
    first_group(text).is_some()
}

/// Expands `a{b,c}` to `ab` and `ac`, and `{1..3}` to the numbers, as a shell does. A backslash hides
/// the character after it.
pub fn expand_braces(text: &str) -> Vec<String> {
    let mut done = Vec::new();
    let mut pending = vec![text.to_string()];
    let mut copied = 0;
    while let Some(word) = pending.pop() {
        let so_far = done.len() + pending.len();
        let fits = |group: &BraceGroup| {
            so_far + group.choices.len() <= MOST_RESULTS
                && copied + group.copies(&word) <= MOST_BYTES
        };
        match first_group(&word).filter(fits) {
            Some(group) => {
                copied += group.copies(&word);
                let before = &word[..group.place.start];
                let after = &word[group.place.end..];
                for choice in group.choices.iter().rev() {
                    pending.push(format!("{before}{choice}{after}"));
                }
            }
            None => done.push(word),
        }
    }
    done
}

fn first_group(word: &str) -> Option<BraceGroup> {
    // For each open brace, its position and those of its commas.
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut bytes = word.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'{' => open.push(vec![at]),
            b',' if !open.is_empty() => open.last_mut()?.push(at),
            b'}' if !open.is_empty() => {
                let mut marks = open.pop()?;
                marks.push(at);
                if let Some(choices) = choices_between(word, &marks) {
                    let place = marks[0]..at + 1;
                    return Some(BraceGroup { place, choices });
                }
            }
            _ => {}
        }
    }
    None
}

/// `marks` are the positions of an opening brace, its commas and its closing brace.
fn choices_between(word: &str, marks: &[usize]) -> Option<Vec<String>> {
    let between = |pair: &[usize]| &word[pair[0] + 1..pair[1]];
    if marks.len() == 2 {
        return sequence(between(marks));
    }
    Some(marks.windows(2).map(between).map(String::from).collect())
}

fn sequence(range: &str) -> Option<Vec<String>> {
    if range.len() > LONGEST_SEQUENCE {
        return None;
    }
    let (from, to) = range.split_once("..")?;
    if let (Ok(first), Ok(last)) = (from.parse::<u16>(), to.parse::<u16>()) {
        let width = if from.starts_with('0') { from.len() } else { 0 };
        let numbers = first.min(last)..=first.max(last);
        return Some(numbers.map(|number| format!("{number:0width$}")).collect());
    }
    let first = from.parse::<char>().ok()?;
    let last = to.parse::<char>().ok()?;
    if !first.is_ascii_alphabetic() || !last.is_ascii_alphabetic() {
        return None;
    }
    let letters = first.min(last)..=first.max(last);
    Some(letters.map(String::from).collect())
}
