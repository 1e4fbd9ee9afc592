//! What a command that destroys nothing leaves behind for later ones in the same line.

use super::context::AppStage;
use super::line::{OptionGrammar, SingleDash, ToolLine};
use super::services::TERRAFORMS;
use super::{aim, runners};
use crate::shell::rules::analysis::Analysis;
use crate::shell::syntax::scan::is_among;
use crate::shell::syntax::word::{self, Word};

/// These put another server behind a local port.
const TUNNELS: &str = "cloud-sql-proxy cloud_sql_proxy autossh socat";

pub fn note_settings(analysis: &mut Analysis, name: &str, arguments: &[Word]) {
    note_variable_files(analysis, name, arguments);
    analysis.surroundings.may_be_redirected |= may_redirect(name, arguments);
}

/// Whether later commands may reach another server than they seem to.
fn may_redirect(name: &str, arguments: &[Word]) -> bool {
    let has = |texts| arguments.iter().any(|word| is_among(texts, word.escaped()));
    match name {
        "eval" => arguments.iter().any(|word| word.known().is_none()),
        "source" | "." => arguments.first().map(Word::text).is_some_and(|path| {
            let file = path.rsplit('/').next().unwrap_or(&path);
            path.starts_with("/dev/") || aim::may_be_deployed(file)
        }),
        "docker" => word::join(arguments).starts_with("context use"),
        "kubectl" | "oc" | "fly" | "flyctl" | "pscale" => has("port-forward proxy connect"),
        "ssh" => arguments
            .iter()
            .map(Word::escaped)
            .any(|option| option.starts_with('-') && option.contains('L') && !option.contains('=')),
        _ => is_among(TUNNELS, name),
    }
}

/// A line that handles a deployment's file of variables may load it in more ways than can be followed.
fn note_variable_files(analysis: &mut Analysis, name: &str, arguments: &[Word]) {
    // These are followed exactly.
    if runners::loads_variables(name) {
        return;
    }
    let files = arguments
        .iter()
        .filter(|word| word.escaped().contains(".env"));
    for stage in files.filter_map(|word| AppStage::of_file(&word.text())) {
        let is_loaded = is_among("source .", name) || stage == AppStage::Other;
        let stage = if is_loaded {
            stage
        } else {
            stage.min(AppStage::Variant)
        };
        analysis.surroundings.stage = analysis.surroundings.stage.max(stage);
    }
}

/// `terraform apply` does not say that the plan which it is given destroys everything.
pub fn note_plan(analysis: &mut Analysis, name: &str, arguments: &[Word]) {
    if !is_among(TERRAFORMS, name) {
        return;
    }
    let grammar = OptionGrammar {
        valued: "-out",
        single_dash: SingleDash::Name,
    };
    let line = ToolLine::parse(arguments, grammar);
    if line.has("-destroy") {
        analysis
            .losses
            .destroy_plans
            .extend(line.value("-out").map(String::from));
    }
}
