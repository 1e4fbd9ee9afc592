//! The checks of `doctor` that ask who can read the backup, the user included.

use anyhow::anyhow;

use super::checks::Checks;
use crate::config::Settings;
use crate::config::keys::KeyProof;
use crate::git::Remote;
use crate::project::Project;
use crate::publish::{self, Publicity};
use crate::text;

const PRIVACY: &str = "privacy";
const KEY: &str = "key";

pub fn check_remote(checks: &mut Checks, project: Option<&Project>, remote: &Remote) {
    if remote.path.is_none() {
        check_publicity(checks, remote);
    }
    // The check of the remote itself reports one that cannot be reached.
    if remote.is_sealed()
        && let Ok(branches) = publish::check_reachable(project, remote)
        && let Some(leftovers) = publish::describe_leftovers(&branches, remote)
    {
        checks.warn(PRIVACY, leftovers);
    }
}

fn check_publicity(checks: &mut Checks, remote: &Remote) {
    let passed = |detail: &str| Ok(detail.to_string());
    let unknown = "Make sure yourself that it is private";
    match publish::publicity(remote) {
        Ok(Publicity::Private) => checks.add(
            PRIVACY,
            passed("the remote cannot be read without credentials"),
        ),
        Ok(Publicity::PublicButSealed) => {
            checks.add(
                PRIVACY,
                passed("the remote is public, and gets only ciphertext"),
            );
        }
        Ok(Publicity::PublicByChoice) => {
            checks.warn(
                PRIVACY,
                "the remote is public, as `init --allow-public` allowed".into(),
            );
        }
        Ok(Publicity::Leaking) => {
            let problem = anyhow!(
                "{remote} is public: it can be read without credentials. Make it private, or run \
                 `claude-backup init --encrypt`"
            );
            checks.add(PRIVACY, Err(problem));
        }
        Ok(Publicity::Unaskable | Publicity::Unanswered(_)) if remote.is_sealed() => {}
        Ok(Publicity::Unaskable) => {
            checks.warn(
                PRIVACY,
                format!("this kind of address cannot be tried as a stranger. {unknown}"),
            );
        }
        Ok(Publicity::Unanswered(failure)) => {
            checks.warn(
                PRIVACY,
                format!("a request without credentials got no answer: {failure} {unknown}"),
            );
        }
        Err(error) => checks.add(PRIVACY, Err(error)),
    }
}

pub fn check_key(checks: &mut Checks, settings: &Settings) {
    if !publish::encrypts(settings) {
        if settings.encrypt_all {
            let problem =
                anyhow!("encrypt_all is on, and there is no key. Run `claude-backup keygen`");
            checks.add(KEY, Err(problem));
        }
        return;
    }
    let advice = "`claude-backup keygen --check FILE` proves the copy that you kept";
    match KeyProof::read(&settings.encrypt_to) {
        Ok(Some(proof)) => checks.add(KEY, Ok(format!("last proved {}", text::ago(proof.time)))),
        Ok(None) => checks.warn(KEY, format!("never proved. {advice}")),
        Err(error) => checks.warn(KEY, format!("{error:#}. {advice}")),
    }
}
