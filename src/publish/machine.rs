//! The name by which a remote's listings tell machines apart.

use crate::config::locations;
use crate::{platform, text};

/// The host's name, and four digits that differ between its users. Such as `laptop-3fa2`.
pub fn machine_name() -> String {
    let host = platform::host_name();
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || "-_".contains(*letter);
    let short: String = host
        .chars()
        .take_while(|letter| *letter != '.')
        .filter(is_plain)
        .take(40)
        .collect();
    // A name in another script leaves nothing, and `--machine` would take the rest for an option.
    let short = match short.trim_start_matches('-') {
        "" => "machine",
        short => short,
    };
    // Without a data folder there is nothing to push.
    let data = locations::data_dir().unwrap_or_default();
    let digest = text::digest(platform::path_bytes(&data));
    format!("{short}-{}", &digest[..4])
}

/// The name without its digits.
pub fn host_of(machine: &str) -> &str {
    machine.rsplit_once('-').map_or(machine, |(host, _)| host)
}
