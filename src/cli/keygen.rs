//! `keygen`: makes a key, or proves that a kept one fits.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use serde_json::json;

use super::context::{Context, DONE};
use super::output::{GREEN, Output, paint};
use super::projects::{self, PushScope};
use crate::config::Settings;
use crate::config::keys::{self, Identities, KeyProof};
use crate::{background, publish, text};

#[derive(clap::Args)]
pub struct KeygenArgs {
    /// Make no key: prove that the one in FILE, or on stdin, opens what is pushed
    #[arg(long, value_name = "FILE", num_args = 0..=1)]
    #[allow(clippy::option_option, reason = "clap's form of an optional value")]
    check: Option<Option<PathBuf>>,
}

pub struct NewKey {
    pub identity: String,
    pub recipient: String,
}

pub fn run(context: &Context, args: KeygenArgs) -> Result<i32> {
    let out = &context.out;
    match args.check {
        Some(Some(file)) => return check(out, &keys::read_identities(&file)?),
        Some(None) if context.identities.is_empty() => return check(out, &read_pasted(out)?),
        Some(None) => return check(out, &context.identities),
        None => {}
    }
    // No key is shown unless the settings can take its recipient.
    Settings::load()?;
    let key = NewKey::generate();
    if !out.json {
        key.print()?;
    }
    out.result(&json!({"identity": key.identity, "recipient": key.recipient}))?;
    out.finish()?;
    key.adopt(out)?;
    // The key is made whatever becomes of this, and what fails is retried with the next push.
    projects::push_all(out, PushScope::ForNewKey)?;
    Ok(DONE)
}

impl NewKey {
    pub fn generate() -> Self {
        let (identity, recipient) = keys::generate();
        Self {
            identity,
            recipient,
        }
    }

    pub fn as_file(&self) -> String {
        format!(
            "# claude-backup key. Public part: {}\n{}\n",
            self.recipient, self.identity
        )
    }

    pub fn print(&self) -> Result<()> {
        let mut stdout = std::io::stdout();
        let printed = stdout
            .write_all(self.as_file().as_bytes())
            .and_then(|()| stdout.flush());
        printed.context("could not print the key, so it was not set up")
    }

    /// Only for a key that has been shown: a recipient whose key nobody has seen would make the
    /// backups unreadable.
    pub fn adopt(&self, out: &Output) -> Result<()> {
        let file = publish::add_recipients(std::slice::from_ref(&self.recipient))?;
        out.aside(&format!(
            "\nPut this key in a password manager now. It is shown once and stored nowhere, \
             since a key in your\n\
             home folder would be lost along with it. `claude-backup rescue --identity FILE` \
             will need it,\n\
             and `claude-backup keygen --check` proves the copy that you kept.\n\n\
             Its public part was added to encrypt_to in {}.\n\
             From now on, private files and git state travel encrypted, in every project.",
            text::show_path(&file)
        ));
        Ok(())
    }
}

/// From a terminal it takes one line, so that Enter ends the input.
fn read_pasted(out: &Output) -> Result<Identities> {
    let stdin = std::io::stdin();
    if !stdin.is_terminal() {
        return keys::read_identities_from(stdin, "on stdin");
    }
    out.tell_regardless("Paste the line that starts with AGE-SECRET-KEY-:");
    let mut line = String::new();
    stdin.read_line(&mut line)?;
    keys::read_identities_from(line.as_bytes(), "what was pasted")
}

fn check(out: &Output, identities: &Identities) -> Result<i32> {
    let settings = Settings::load()?;
    if !publish::encrypts(&settings) {
        bail!(
            "encrypt_to is empty, so nothing is encrypted to any key. `claude-backup keygen` makes one"
        );
    }
    if !publish::can_open(identities, &settings)? {
        bail!(
            "this key cannot decrypt what is pushed: its public part is not in encrypt_to. If the \
             right one is lost, run `claude-backup keygen` while this machine still has your files"
        );
    }
    KeyProof::record(identities)?;
    out.say(format!(
        "{} It decrypts what this machine pushes.",
        paint(GREEN, "The key fits.")
    ));
    let behind = background::awaiting_recipients(&settings)?;
    let behind = Vec::from_iter(
        behind
            .iter()
            .map(|store| text::show_path(&store.project.root)),
    );
    if !behind.is_empty() {
        out.warn(&format!(
            "not yet pushed for today's keys: {}. Run `claude-backup projects --push`",
            text::first_names(&behind, 10)
        ));
    }
    out.result(&json!({"fits": true, "recipients": identities.recipients(), "behind": behind}))?;
    Ok(DONE)
}
