//! What git and the clients of its hosts destroy on a remote.

use super::call::{LossCall, LossFinding};
use super::names;
use crate::shell::out_of_reach::{Aim, LossKind};

fn on_remote(kind: LossKind, what: String) -> Vec<LossFinding> {
    vec![LossFinding {
        kind,
        what,
        aim: Aim::Elsewhere,
    }]
}

/// `--force-with-lease` takes only commits that this repository has, but `--force` and `+` override it.
pub fn git_push(call: &LossCall) -> Vec<LossFinding> {
    let refspecs: Vec<&str> = call.operand_texts().skip(1).collect();
    let marked = |mark: char| {
        let marked = refspecs.iter().filter_map(|spec| spec.strip_prefix(mark));
        marked.filter(|name| !name.is_empty()).collect::<Vec<_>>()
    };
    let (phrase, specs) = if call.line.has("--mirror --prune") {
        ("the remote branches that this repository lacks", Vec::new())
    } else if call.line.has("-d --delete") {
        ("the remote branch {}", refspecs.clone())
    } else if call.line.has("-f --force") {
        ("commits of the remote branch {}", refspecs.clone())
    } else if !marked(':').is_empty() {
        ("the remote branch {}", marked(':'))
    } else if !marked('+').is_empty() {
        ("commits of the remote branch {}", marked('+'))
    } else {
        return Vec::new();
    };
    let destinations = specs
        .iter()
        .filter_map(|spec| spec.rsplit([':', '+']).next());
    let branches: Vec<&str> = destinations.filter(|name| *name != "HEAD").collect();
    let remote = Vec::from_iter(call.operand(0));
    let mut what = names::fill(phrase, &branches);
    if !remote.is_empty() {
        what += &names::fill(" on {}", &remote);
    }
    on_remote(LossKind::RemoteBranch, what)
}

/// What deleting this path of GitHub's or GitLab's API destroys.
pub fn deleted_at(endpoint: &str) -> Vec<LossFinding> {
    match endpoint.trim_matches('/').split('/').collect::<Vec<_>>()[..] {
        ["repos", _, name] | ["projects", name] => {
            let what = names::fill("the repository {}", &[name]);
            on_remote(LossKind::RemoteRepository, what)
        }
        ["repos", _, _, "git", "refs", "heads", ref branch @ ..]
        | ["projects", _, "repository", "branches", ref branch @ ..] => {
            let what = names::fill("the remote branch {}", &[branch.join("/")]);
            on_remote(LossKind::RemoteBranch, what)
        }
        _ => Vec::new(),
    }
}
