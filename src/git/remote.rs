//! A remote's address.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bstr::ByteSlice;

use crate::config::locations;
use crate::{platform, text};

#[derive(Clone, Debug)]
pub struct Remote {
    /// What git is given. It may hold a password, so messages use `Display` instead.
    pub url: String,
    /// Where the repository is, if it is on this machine.
    pub path: Option<PathBuf>,
    /// The same for every spelling of one repository's address.
    pub identity: String,
    /// Under `encrypt_all`, a digest of who can read what is sent. Each audience has records of its own.
    pub sealed_for: Option<String>,
    /// The project for which the user's git settings choose keys and credentials.
    pub project: Option<PathBuf>,
}

impl Remote {
    /// A relative path is taken from `base`.
    pub fn parse(url: &str, base: &Path) -> Result<Self> {
        if url.is_empty() || url.starts_with('-') || url.contains(char::is_control) {
            bail!(
                "'{}' is not a git URL or a path",
                text::printable(mask_urls(url))
            );
        }
        let identity = match gix::url::parse(url.as_bytes().as_bstr()) {
            Ok(parsed) if parsed.scheme == gix::url::Scheme::File && !url.contains("::") => {
                return Ok(Self::on_this_machine(url, &parsed, base));
            }
            Ok(parsed) => identity_on_host(&parsed),
            Err(_) => None,
        };
        Ok(Self {
            url: url.into(),
            path: None,
            project: None,
            sealed_for: None,
            // Remote helpers define address forms of their own, which only git can judge.
            identity: identity.unwrap_or_else(|| mask_urls(url)),
        })
    }

    fn on_this_machine(url: &str, parsed: &gix::Url, base: &Path) -> Self {
        let written = locations::expand_home(&platform::bytes_path(&parsed.path));
        let full: PathBuf = base.join(written).components().collect();
        let path = platform::resolve(&full);
        let spelled = platform::path_bytes(&path).to_string();
        let trimmed = spelled.trim_start_matches('/').trim_end_matches("/.git");
        let url = if url.starts_with("file://") {
            url.into()
        } else {
            full.to_string_lossy().into_owned()
        };
        Self {
            url,
            path: Some(path),
            project: None,
            sealed_for: None,
            identity: format!("/{trimmed}"),
        }
    }

    /// An address from the settings, where a relative path starts at the settings file's folder.
    pub fn configured(url: &str) -> Result<Self> {
        let base = match locations::settings_file() {
            Some(file) => file.with_file_name(""),
            None => PathBuf::new(),
        };
        Self::parse(url, &base)
    }

    pub fn reached_from(self, project: &Path) -> Self {
        Self {
            project: Some(project.into()),
            ..self
        }
    }

    pub fn password(&self) -> Option<String> {
        // An address that is no URL has no place for a password.
        let parsed = gix::url::parse(self.url.as_bytes().as_bstr()).ok()?;
        parsed.password().map(String::from)
    }

    pub fn holds_secret(&self) -> bool {
        mask_urls(&self.url) != self.url
    }

    pub fn is_sealed(&self) -> bool {
        self.sealed_for.is_some()
    }

    /// The same repository, with the branches and records that it has without `encrypt_all`.
    pub fn unsealed(&self) -> Self {
        Self {
            sealed_for: None,
            ..self.clone()
        }
    }

    /// Names this remote's records in a store.
    pub fn key(&self) -> String {
        match &self.sealed_for {
            Some(audience) => text::digest(format!("{} {audience}", self.identity)),
            None => text::digest(&self.identity),
        }
    }
}

/// The host, any unusual port, and the path without `.git`.
fn identity_on_host(url: &gix::Url) -> Option<String> {
    let host = url.host()?.to_lowercase();
    let path = url.path.to_string();
    let path = path.trim_matches('/').trim_end_matches(".git");
    let path = path.trim_end_matches('/');
    Some(match url.port {
        None | Some(22 | 80 | 443) => format!("{host}/{path}"),
        Some(port) => format!("{host}:{port}/{path}"),
    })
}

impl fmt::Display for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&text::printable(mask_urls(&self.url)))
    }
}

/// An address as it may be written anywhere but in the settings.
pub fn without_credentials(url: &str) -> String {
    mask_urls(url).replace("://***@", "://")
}

/// Hides the credentials of every URL in `message`. Over HTTP a lone user name is often a token.
pub fn mask_urls(message: &str) -> String {
    let mut parts = message.split("://");
    let mut masked = parts.next().unwrap_or_default().to_string();
    for part in parts {
        let word = &part[..part.find(char::is_whitespace).unwrap_or(part.len())];
        let host_part = word.split('/').next().unwrap_or_default();
        // A password with an unescaped `/` makes what precedes it look like a host with a bad port.
        let is_cut_short = host_part
            .rsplit_once(':')
            .is_some_and(|(_, port)| port.parse::<u16>().is_err());
        let authority = if is_cut_short && !host_part.contains('@') {
            word
        } else {
            host_part
        };
        let is_http = masked.ends_with("http") || masked.ends_with("https");
        masked.push_str("://");
        match authority.rfind('@') {
            Some(at) if is_http || authority[..at].contains(':') => {
                masked.extend(["***", &part[at..]])
            }
            _ => masked.push_str(part),
        }
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_hidden_and_nothing_else() {
        for (given, shown) in [
            ("https://me:hunter2@host/x.git", "https://***@host/x.git"),
            (
                "fatal: 'https://token@host/x/' failed",
                "fatal: 'https://***@host/x/' failed",
            ),
            ("https://me:p@ss@host/x", "https://***@host/x"),
            ("https://me:a/b@host/x", "https://***@host/x"),
            ("ssh://git@host:2222/a@b", "ssh://git@host:2222/a@b"),
            ("https://host/a@b", "https://host/a@b"),
        ] {
            assert_eq!(mask_urls(given), shown);
        }
    }

    #[test]
    fn an_address_without_its_credentials_is_the_same_repository() {
        for (given, kept) in [
            ("https://me:hunter2@host/x.git", "https://host/x.git"),
            ("http://token@host:3000/x", "http://host:3000/x"),
            ("ssh://git@host/x", "ssh://git@host/x"),
            ("git@host:x", "git@host:x"),
        ] {
            let parse = |url| Remote::parse(url, Path::new("/")).unwrap();
            assert_eq!(without_credentials(given), kept);
            assert_eq!(parse(given).identity, parse(kept).identity);
        }
    }

    #[test]
    fn spellings_of_one_repository_share_an_identity() {
        let identity = |url| Remote::parse(url, Path::new("/")).unwrap().identity;
        for url in [
            "git@Host.example:me/x.git",
            "ssh://git@host.example:22/me/x",
            "https://t@host.example/me/x/",
        ] {
            assert_eq!(identity(url), "host.example/me/x");
        }
    }
}
