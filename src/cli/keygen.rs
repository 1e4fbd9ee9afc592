use anyhow::{Context as _, Result};
use serde_json::json;

use super::{Context, DONE};
use crate::config::{Settings, keys};
use crate::text;

pub fn run(context: &Context) -> Result<i32> {
    let (out, (identity, recipient)) = (&context.out, keys::generate());
    Settings::load()?;
    // Shown first: a recipient whose key nobody has seen would make the backups unreadable.
    if !out.json {
        std::io::Write::write_all(
            &mut std::io::stdout(),
            format!("# claude-backup key. Public part: {recipient}\n{identity}\n").as_bytes(),
        )
        .map_err(|error| {
            anyhow::anyhow!("could not print the key, so it was not set up: {error}")
        })?;
    }
    out.result(&json!({"identity": identity, "recipient": recipient}))
        .and_then(|()| out.finish())?;
    let file = Settings::update(|settings| {
        settings
            .entry("encrypt_to")
            .or_insert(json!([]))
            .as_array_mut()
            .context("encrypt_to is not a list")?
            .push(json!(recipient));
        Ok(())
    })?;
    out.aside(&format!(
        "\nPut this key in a password manager now. It is shown once and stored nowhere, since a key in your\n\
         home folder would be lost along with it. `claude-backup rescue --identity FILE` will need it.\n\n\
         Its public part was added to encrypt_to in {}.\n\
         From the next push on, private files and git state travel encrypted. Run `claude-backup push`.",
        text::show_path(&file)
    ));
    Ok(DONE)
}
