//! Where an address leads once git has applied `url.<base>.insteadOf` to it.

use std::path::Path;

use gix::config::File as Config;

use super::remote::Remote;

/// The longest prefix that is listed under `key` is replaced.
pub(super) fn rewritten(url: &str, config: &Config, key: &str) -> String {
    let mut longest: Option<(usize, String)> = None;
    for section in config.sections_by_name("url").into_iter().flatten() {
        let Some(base) = section.header().subsection_name() else {
            continue;
        };
        for prefix in section.values(key) {
            let is_longer = longest
                .as_ref()
                .is_none_or(|(most, _)| prefix.len() > *most);
            if is_longer && let Some(rest) = url.strip_prefix(&prefix.to_string()) {
                longest = Some((prefix.len(), format!("{base}{rest}")));
            }
        }
    }
    longest.map_or(url.into(), |(_, rewritten)| rewritten)
}

/// The address as it is written, and the repositories that a fetch from it and a push to it reach.
/// A value that is no address leads nowhere.
pub fn destinations(url: &str, config: &Config, base: &Path) -> Vec<Remote> {
    let spellings = [
        url.into(),
        rewritten(url, config, "insteadOf"),
        rewritten(url, config, "pushInsteadOf"),
    ];
    let parse = |url: String| Remote::parse(&url, base).ok();
    spellings.into_iter().filter_map(parse).collect()
}
