//! Questions about the nodes of a parse tree.

use tree_sitter::Node;

/// The named children, without comments.
pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk())
        .filter(|child| child.kind() != "comment")
        .collect()
}

pub fn children_of_kind<'t>(node: Node<'t>, kind: &str) -> Vec<Node<'t>> {
    node.children(&mut node.walk())
        .filter(|child| child.kind() == kind)
        .collect()
}

pub fn fields<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk())
        .collect()
}

/// The first token that the grammar gives no name, such as `&&` or `>`.
pub fn operator<'t>(node: Node<'t>) -> Option<&'t str> {
    node.children(&mut node.walk())
        .find(|child| !child.is_named())
        .map(|child| child.kind())
}

/// Says where the substitutions in a node end. Offsets count from the byte `origin` of the source.
pub fn substitution_ends(within: Node, origin: usize) -> impl Fn(usize) -> Option<usize> {
    move |offset| {
        let start = origin + offset;
        let opener = within.descendant_for_byte_range(start, start + 1)?;
        if !matches!(opener.kind(), "$(" | "$((" | "${" | "<(" | ">(") {
            return None;
        }
        let end = opener.parent()?.end_byte();
        if end > within.end_byte() {
            return None;
        }
        Some(end - origin)
    }
}
