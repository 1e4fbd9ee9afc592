//! HTTP clients, which are read-only as long as they only ask for something and print it.

use super::analysis::Analysis;
use super::invocation::Invocation;
use crate::shell::syntax::scan::is_among;
use crate::shell::syntax::word::Word;

/// An address with one of these schemes can hold any command for a server such as Redis.
const RAW_SCHEMES: &[&str] = &["gopher:", "gophers:", "dict:", "telnet:"];

/// `curl` and `gh api`. Their rules name no option that sends a body.
pub fn fetch(analysis: &mut Analysis, call: &Invocation) {
    let arguments = &call.arguments;
    let mut methods = arguments.values("-X --request --method");
    if !methods.all(|method| is_among("GET HEAD", method.escaped()))
        || arguments.values("-H --header").any(overrides_method)
        || arguments.operands.iter().any(has_raw_scheme)
    {
        analysis.may_change(call, "sends a request that may change something");
    }
    if arguments.values("-w --write-out").any(may_name_output) {
        analysis.may_change(call, "may write its report to a file");
    }
}

fn overrides_method(header: &Word) -> bool {
    header.text().to_lowercase().contains("-method")
}

fn has_raw_scheme(address: &Word) -> bool {
    let address = address.text().to_lowercase();
    RAW_SCHEMES.iter().any(|scheme| address.starts_with(scheme))
}

/// A format that starts with `@` is read from a file.
fn may_name_output(format: &Word) -> bool {
    format
        .known()
        .is_none_or(|text| text.starts_with('@') || text.contains("%output"))
}

pub fn wget(analysis: &mut Analysis, call: &Invocation) {
    if !call.arguments.has("-O --output-document") {
        analysis.may_change(call, "saves what it fetches");
    }
}
