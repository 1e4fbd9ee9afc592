//! Whether a stranger can read a remote.

use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;
use gix::url::Scheme;

use super::command::Git;
use super::config::user_config;
use super::failure::{Cause, Failure};
use super::output::TransferWatch;
use super::remote::Remote;
use super::rewriting::rewritten;
use crate::platform;

/// The hosts that are known to serve over HTTPS what they serve over SSH, under the same path.
const WEB_HOSTS: [&str; 4] = ["github.com", "gitlab.com", "bitbucket.org", "codeberg.org"];
/// What is needed to reach a host, and is no credential.
const ROUTE_SETTINGS: [&str; 4] = [
    "http.proxy",
    "http.sslVerify",
    "http.sslCAInfo",
    "http.sslBackend",
];
const PATIENCE: Duration = Duration::from_secs(15);

pub enum Exposure {
    Public,
    Private,
    /// Its address gives no way to ask as a stranger.
    Unaskable,
    Unanswered(Failure),
}

pub fn exposure(remote: &Remote) -> Result<Exposure> {
    let config = user_config();
    let Some(url) = strangers_url(&rewritten(&remote.url, &config, "insteadOf")) else {
        return Ok(Exposure::Unaskable);
    };
    let home = platform::temp_dir(&std::env::temp_dir())?;
    let mut git = Git::anywhere().like_a_stranger(home.path());
    for key in ROUTE_SETTINGS {
        if let Some(value) = config.string(key) {
            git = git.config(format!("{key}={value}"));
        }
    }
    let watch = TransferWatch {
        before_first_output: PATIENCE,
        between_outputs: PATIENCE,
        is_in_the_way: &|| false,
        progress: &|_| {},
    };
    let listing = git.args(["ls-remote", "--", &url, "HEAD"]);
    let output = listing.watched(watch).run()?;
    if output.success {
        return Ok(Exposure::Public);
    }
    let failure = Failure::of(&output);
    Ok(match failure.cause {
        Cause::Credentials | Cause::Missing => Exposure::Private,
        _ => Exposure::Unanswered(failure),
    })
}

fn strangers_url(url: &str) -> Option<String> {
    let url = gix::url::parse(url.as_bytes().as_bstr()).ok()?;
    match url.scheme {
        Scheme::Http | Scheme::Https | Scheme::Git => {
            let mut bare = url;
            bare.set_user(None);
            bare.set_password(None);
            Some(bare.to_bstring().to_string())
        }
        Scheme::Ssh => {
            let host = url.host()?.to_lowercase();
            let path = url.path.to_string();
            let web = format!("https://{host}/{}", path.trim_start_matches('/'));
            WEB_HOSTS.contains(&host.as_str()).then_some(web)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stranger_has_no_credentials_and_asks_only_where_the_address_leads() {
        for (given, asked) in [
            (
                "https://me:token@h.example/x.git",
                Some("https://h.example/x.git"),
            ),
            (
                "http://token@h.example:3000/x",
                Some("http://h.example:3000/x"),
            ),
            ("git://h.example/x", Some("git://h.example/x")),
            (
                "git@GitHub.com:me/x.git",
                Some("https://github.com/me/x.git"),
            ),
            ("ssh://git@gitlab.com/me/x", Some("https://gitlab.com/me/x")),
            ("git@h.example:me/x.git", None),
            ("/backups.git", None),
        ] {
            assert_eq!(strangers_url(given).as_deref(), asked);
        }
    }
}
