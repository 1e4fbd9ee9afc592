//! Decides whether a parse can be believed. The grammar misreads some valid commands without
//! reporting an error. In each such case it skips text, or joins or splits words where the shell
//! would not, so those are the things checked here.

use tree_sitter::Node;

use super::boundaries::{Heredoc, HeredocOpener, NO_TREE, word_length};
use super::nodes::{children_of_kind, substitution_ends};

/// Nodes that are one word to the shell. Their insides are read from the text, not from the tree.
const WORDS: &[&str] = &[
    "word",
    "string",
    "raw_string",
    "ansi_c_string",
    "translated_string",
    "concatenation",
    "number",
    "simple_expansion",
    "expansion",
    "command_substitution",
    "process_substitution",
    "arithmetic_expansion",
    "brace_expression",
];

/// Nodes that end at a line break, unless a backslash continues it.
const ONE_LINE: &[&str] = &[
    "command",
    "file_redirect",
    "herestring_redirect",
    "redirected_statement",
    "declaration_command",
    "unset_command",
    "variable_assignments",
];

pub fn is_trusted(root: Node, source: &str) -> bool {
    let covers_source =
        is_blank(&source[..root.start_byte()]) && is_blank(&source[root.end_byte()..]);
    if root.has_error() || !covers_source {
        return false;
    }
    let mut pending = vec![root];
    let mut cursor = root.walk();
    while let Some(node) = pending.pop() {
        let is_sound = match node.kind() {
            "comment" => can_start_comment(&source[..node.start_byte()]),
            "heredoc_body" => true,
            kind if WORDS.contains(&kind) => is_one_word(node, source),
            "regex" | "extglob_pattern" if node.child_count() == 0 => {
                !source[node.byte_range()].contains('\n')
            }
            _ if node.child_count() == 0 => true,
            _ => {
                let children: Vec<Node> = node.children(&mut cursor).collect();
                pending.extend(&children);
                is_sound_parent(node, &children, source)
            }
        };
        if !is_sound {
            return false;
        }
    }
    true
}

fn is_blank(text: &str) -> bool {
    let joined = text.replace("\\\n", " ");
    joined.bytes().all(|byte| b" \t\n".contains(&byte))
}

/// Whether a `#` after this text starts a comment, and is not the middle of a word.
fn can_start_comment(before: &str) -> bool {
    match before.strip_suffix([' ', '\t', '\n', ';']) {
        Some(earlier) => !earlier.ends_with('\\'),
        None => before.is_empty(),
    }
}

/// Whether the shell would also end the word exactly where the node ends.
fn is_one_word(node: Node, source: &str) -> bool {
    let text = &source[node.byte_range()];
    let ends = substitution_ends(node, node.start_byte());
    word_length(text, &ends) == Some(text.len())
}

fn is_sound_parent(node: Node, children: &[Node], source: &str) -> bool {
    let is_sound = |pair: &[Node]| is_sound_gap(node, pair[0], pair[1], source);
    if !children.windows(2).all(is_sound) {
        return false;
    }
    node.kind() != "heredoc_redirect" || heredoc(node, source).is_some()
}

/// Whether the text between two children is blank, and separates them for the shell too.
fn is_sound_gap(parent: Node, left: Node, right: Node, source: &str) -> bool {
    let Some(gap) = source.get(left.end_byte()..right.start_byte()) else {
        return false;
    };
    let joined = gap.replace("\\\n", "");
    let splits_word = joined.is_empty() && (!gap.is_empty() || (is_word(left) && is_word(right)));
    let runs_past_line = joined.contains('\n') && ends_with_its_line(parent, source);
    is_blank(gap) && !splits_word && !runs_past_line
}

fn is_word(node: Node) -> bool {
    WORDS.contains(&node.kind()) || matches!(node.kind(), "command_name" | "variable_assignment")
}

fn ends_with_its_line(node: Node, source: &str) -> bool {
    match node.kind() {
        "test_command" => !source[node.byte_range()].starts_with("[["),
        kind => ONE_LINE.contains(&kind),
    }
}

/// A here-document's body, if the tree has it end where the shell would.
pub fn heredoc<'a>(node: Node, source: &'a str) -> Option<Heredoc<'a>> {
    let child = |kind: &str| children_of_kind(node, kind).first().copied();
    let start = child("heredoc_start")?;
    let end = child("heredoc_end")?;
    let opener = HeredocOpener {
        delimiter: &source[start.byte_range()],
        strips_tabs: child("<<-").is_some(),
    };
    if word_length(opener.delimiter, NO_TREE) != Some(opener.delimiter.len()) {
        return None;
    }
    // Whatever else the tree put before the body has to be on the line that opened it.
    let opening_end = node
        .children(&mut node.walk())
        .take_while(|child| !matches!(child.kind(), "heredoc_body" | "heredoc_end"))
        .last()?
        .end_byte();
    let opening_line = source[start.end_byte()..opening_end].replace("\\\n", "");
    if opening_line.contains('\n') {
        return None;
    }
    let body_start = opening_end + source[opening_end..].find('\n')? + 1;
    let (heredoc, length) = opener.read(&source[body_start..]);
    let end_for_shell = source[..body_start + length].trim_end_matches('\n').len();
    if end_for_shell != end.end_byte() {
        return None;
    }
    Some(heredoc)
}
