//! Whether a parse can be believed. The grammar misreads some valid commands without reporting an error,
//! and what those have in common is text that it skips, or joins or splits where the shell would not.

use tree_sitter::Node;

/// Nodes that are one word to the shell. Their insides are read from the text, not from the tree.
pub const WORDS: &[&str] = &[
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
    let is_blank = |text: &str| {
        text.replace("\\\n", " ")
            .bytes()
            .all(|byte| b" \t\n".contains(&byte))
    };
    if root.has_error()
        || !is_blank(&source[..root.start_byte()])
        || !is_blank(&source[root.end_byte()..])
    {
        return false;
    }
    let (mut pending, mut cursor) = (vec![root], root.walk());
    while let Some(node) = pending.pop() {
        let (kind, text) = (node.kind(), &source[node.byte_range()]);
        let is_sound = match kind {
            "comment" => {
                node.start_byte() == 0
                    || source[..node.start_byte()].ends_with([' ', '\t', '\n', ';'])
                        && !source[..node.start_byte() - 1].ends_with('\\')
            }
            "heredoc_body" => true,
            _ if WORDS.contains(&kind) => is_one_word(node, source),
            _ if node.child_count() == 0 => {
                !matches!(kind, "regex" | "extglob_pattern") || !text.contains('\n')
            }
            _ => {
                let children: Vec<Node> = node.children(&mut cursor).collect();
                pending.extend(&children);
                let is_sound_gap = |pair: &[Node]| {
                    let gap = source
                        .get(pair[0].end_byte()..pair[1].start_byte())
                        .unwrap_or("?");
                    let joined = gap.replace("\\\n", "");
                    let is_word = |node: &Node| {
                        WORDS.contains(&node.kind())
                            || matches!(node.kind(), "command_name" | "variable_assignment")
                    };
                    let splits_word = joined.is_empty()
                        && (!gap.is_empty() || (is_word(&pair[0]) && is_word(&pair[1])));
                    let is_past_line = ONE_LINE.contains(&kind)
                        || (kind == "test_command" && !text.starts_with("[["));
                    is_blank(gap) && !splits_word && !(is_past_line && joined.contains('\n'))
                };
                children.windows(2).all(is_sound_gap)
                    && (kind != "heredoc_redirect" || heredoc(node, source).is_some())
            }
        };
        if !is_sound {
            return false;
        }
    }
    true
}

/// Whether the shell would also end the word exactly where the node ends.
fn is_one_word(node: Node, source: &str) -> bool {
    let start = node.start_byte();
    let ends = |offset: usize| substitution_end(node, start + offset).map(|end| end - start);
    let text = &source[node.byte_range()];
    super::loose::word_length(text, &ends) == Some(text.len())
}

/// Where the `$(`, `${` or `<(` at `start` is closed, going by the tree.
pub fn substitution_end(within: Node, start: usize) -> Option<usize> {
    let opener = within.descendant_for_byte_range(start, start + 1)?;
    let substitution = opener
        .parent()
        .filter(|_| matches!(opener.kind(), "$(" | "$((" | "${" | "<(" | ">("))?;
    Some(substitution.end_byte()).filter(|end| *end <= within.end_byte())
}

pub struct Heredoc<'a> {
    pub body: &'a str,
    pub is_quoted: bool,
}

/// A here-document's body, if the tree has it end where the shell would.
pub fn heredoc<'a>(node: Node, source: &'a str) -> Option<Heredoc<'a>> {
    let child = |kind: &str| {
        node.children(&mut node.walk())
            .find(|child| child.kind() == kind)
    };
    let (start, end) = (child("heredoc_start")?, child("heredoc_end")?);
    let written = &source[start.byte_range()];
    let before_body = node
        .children(&mut node.walk())
        .take_while(|child| !matches!(child.kind(), "heredoc_body" | "heredoc_end"))
        .last()?;
    // Whatever else the tree put before the body has to be on the line that opened it.
    let opening_line = source[start.end_byte()..before_body.end_byte()].replace("\\\n", "");
    let body_start = before_body.end_byte() + source[before_body.end_byte()..].find('\n')? + 1;
    let (body, after) =
        super::loose::heredoc_body(&source[body_start..], written, child("<<-").is_some());
    let is_same_end = source[..body_start + after].trim_end_matches('\n').len() == end.end_byte();
    let is_plain = super::loose::word_length(written, &|_| None) == Some(written.len())
        && !opening_line.contains('\n');
    (is_same_end && is_plain).then_some(Heredoc {
        body,
        is_quoted: written.contains(['\'', '"', '\\']),
    })
}
