use std::io::Write;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::context::{Context, DONE};
use crate::config::{Settings, keys};
use crate::{publish, text};

pub fn run(context: &Context) -> Result<i32> {
    let out = &context.out;
    // No key is shown unless the settings can take its recipient.
    Settings::load()?;
    let (identity, recipient) = keys::generate();
    // Shown first: a recipient whose key nobody has seen would make the backups unreadable.
    if !out.json {
        let key_file = format!("# claude-backup key. Public part: {recipient}\n{identity}\n");
        let printed = std::io::stdout().write_all(key_file.as_bytes());
        printed.context("could not print the key, so it was not set up")?;
    }
    out.result(&json!({"identity": identity, "recipient": recipient}))?;
    out.finish()?;
    let file = publish::add_recipient(&recipient)?;
    out.aside(&format!(
        "\nPut this key in a password manager now. It is shown once and stored nowhere, \
         since a key in your\n\
         home folder would be lost along with it. `claude-backup rescue --identity FILE` \
         will need it.\n\n\
         Its public part was added to encrypt_to in {}.\n\
         From the next push on, private files and git state travel encrypted. \
         Run `claude-backup push`.",
        text::show_path(&file)
    ));
    Ok(DONE)
}
