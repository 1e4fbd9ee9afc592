//! Names from a command line, as a question may show them.

use crate::shell::syntax::scan::before;
use crate::shell::syntax::word::is_marker;
use crate::text;

const MAX_NAME_LENGTH: usize = 60;
const NAMES_SHOWN: usize = 3;

/// Puts the names in the place of `{}`. With none the phrase has to read well without it.
pub fn fill(phrase: &str, names: &[impl AsRef<str>]) -> String {
    let shown: Vec<String> = names
        .iter()
        .filter_map(|name| show(name.as_ref()))
        .collect();
    let list = match (shown.len(), names.len()) {
        (_, 0) => return phrase.replace(" {}", ""),
        (0, _) => "(not known until it runs)".into(),
        (known, all) if known < all => text::first_names(&shown, NAMES_SHOWN) + " and others",
        _ => text::first_names(&shown, NAMES_SHOWN),
    };
    phrase.replace("{}", &list)
}

/// `None` if the name is not known, or may be all credentials, as `key=value` settings are.
fn show(name: &str) -> Option<String> {
    let bare = without_credentials(name)?;
    let can_be_shown = !bare.is_empty() && !bare.contains(is_marker) && !bare.contains('=');
    can_be_shown.then(|| text::shorten(&bare, MAX_NAME_LENGTH))
}

/// A URL without its user, password and query. `None` if they cannot be told from the rest.
pub fn without_credentials(name: &str) -> Option<String> {
    let (scheme, rest) = match name.find("://") {
        Some(at) => name.split_at(at + "://".len()),
        None => ("", name),
    };
    let (credentials, place) = rest.rsplit_once('@').unwrap_or(("", rest));
    if credentials.contains(['?', ';', '=']) {
        return None;
    }
    Some(format!("{scheme}{}", before(place, &['?', ';'])))
}
