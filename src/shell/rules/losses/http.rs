//! Requests that delete a whole repository, branch, index or collection.

use super::call::{LossCall, LossFinding};
use super::{names, remotes};
use crate::shell::out_of_reach::{Aim, LossKind};
use crate::shell::syntax::scan::before;

pub fn is_delete(call: &LossCall) -> bool {
    let method = call.line.value("-X --method --request -method");
    method.is_some_and(|method| method.eq_ignore_ascii_case("delete"))
}

/// `gh api` and `glab api`.
pub fn api_delete(call: &LossCall) -> Vec<LossFinding> {
    call.names()
        .into_iter()
        .flat_map(remotes::deleted_at)
        .collect()
}

pub fn url_delete(call: &LossCall) -> Vec<LossFinding> {
    let urls = call.operand_texts().chain(call.line.values("--url -uri"));
    urls.flat_map(deleted_at).collect()
}

/// A server is known by its name or its usual port. Any other's paths say nothing about what they hold.
fn deleted_at(url: &str) -> Vec<LossFinding> {
    let place = url.split_once("://").map_or(url, |(_, rest)| rest);
    let Some((server, path)) = before(place, &['?']).split_once('/') else {
        return Vec::new();
    };
    if server.ends_with("api.github.com") {
        return remotes::deleted_at(path);
    }
    let is_search =
        server.ends_with(":9200") || server.contains("elastic") || server.contains("opensearch");
    let is_qdrant = server.ends_with(":6333") || server.contains("qdrant");
    let what = match path.trim_end_matches('/').split('/').collect::<Vec<_>>()[..] {
        ["api", "v3" | "v4", ref endpoint @ ..] if server.contains("git") => {
            return remotes::deleted_at(&endpoint.join("/"));
        }
        ["_all" | "*"] if is_search => "every search index".into(),
        [index] if is_search && !index.is_empty() && !index.starts_with('_') => {
            names::fill("the search index {}", &[index])
        }
        ["collections", name] if is_qdrant => names::fill("the collection {}", &[name]),
        _ => return Vec::new(),
    };
    vec![LossFinding {
        kind: LossKind::Database,
        what,
        aim: Aim::Elsewhere,
    }]
}
