//! Flattens a chain such as `a && b | c > f || d`. It leans to the left in the tree and can be
//! thousands of commands long, so recursing into it would pass the limit on nesting.

use tree_sitter::Node;

use super::nodes::children;

/// A statement, with the redirects that apply to its last command.
pub struct ChainLink<'t> {
    pub node: Node<'t>,
    pub redirects: Vec<Node<'t>>,
}

pub struct CommandChain<'t> {
    /// `None` if the chain starts with redirects alone, as in `> file && ls`.
    pub first: Option<Node<'t>>,
    pub first_redirects: Vec<Node<'t>>,
    /// The lists, pipelines and negations that follow, in the order in which they run.
    pub links: Vec<ChainLink<'t>>,
}

impl<'t> CommandChain<'t> {
    /// The grammar hangs a redirect on a whole list or pipeline. The shell applies it to the last
    /// command only, so it is moved there.
    pub fn flatten(top: Node<'t>, outer_redirects: &[Node<'t>]) -> Self {
        let mut first = Some(top);
        let mut redirects = outer_redirects.to_vec();
        let mut links = Vec::new();
        while let Some(node) = first {
            match node.kind() {
                "redirected_statement" => {
                    first = node.child_by_field_name("body");
                    let mut own = children(node);
                    own.retain(|child| Some(*child) != first);
                    redirects = [own, redirects].concat();
                }
                "list" | "pipeline" => {
                    first = children(node).first().copied();
                    let redirects = std::mem::take(&mut redirects);
                    links.push(ChainLink { node, redirects });
                }
                "negated_command" => {
                    first = children(node).first().copied();
                    let redirects = Vec::new();
                    links.push(ChainLink { node, redirects });
                }
                _ => break,
            }
        }
        links.reverse();
        Self {
            first,
            first_redirects: redirects,
            links,
        }
    }
}
