//! The SSH command for a transfer: it never prompts, and shares one connection between pushes.

use std::path::Path;
use std::process::{Command, Stdio};

use bstr::ByteSlice;

use super::command::GitSetting;
use super::config::user_config;
use super::remote::Remote;
use crate::config::locations;
use crate::{platform, text};

/// What to set `GIT_SSH_COMMAND` to. `None` leaves git with the user's own choice, which is also
/// the answer to any address or command that is not understood here.
pub fn command(remote: &Remote, access: &[GitSetting]) -> Option<String> {
    let url = gix::url::parse(remote.url.as_bytes().as_bstr()).ok()?;
    if url.scheme != gix::url::Scheme::Ssh {
        return None;
    }
    let base = users_command(access)?;
    let words = shell_words::split(&base).ok()?;
    // Any other program cannot prompt either, having no terminal and no askpass.
    if Path::new(words.first()?).file_stem()? != "ssh" || base.contains([';', '|', '&', '#']) {
        return None;
    }
    // The first value given for an option wins, so the user's own stay in force.
    let mut options = vec!["BatchMode=yes".to_string(), "ServerAliveInterval=5".into()];
    if !platform::IS_WINDOWS
        && !user_decides_sharing(&words, &url)
        && let Some(socket) = socket(&base, remote)
    {
        options.push("ControlMaster=auto".into());
        options.push("ControlPersist=90".into());
        options.push(format!("ControlPath={socket}"));
    }
    let arguments = options.iter().flat_map(|option| ["-o", option]);
    Some(format!("{base} {}", shell_words::join(arguments)))
}

/// Makes the next transfer open a new connection, in case the shared one is what has stalled.
pub fn abandon_connection(remote: &Remote, access: &[GitSetting]) {
    if let Some(socket) = users_command(access).and_then(|base| socket(&base, remote)) {
        // Without a socket there is no shared connection. One that stays ends when its pings fail.
        let _ = std::fs::remove_file(socket);
    }
}

/// The command that git would run. `None` if it is one to which no options can be added.
fn users_command(access: &[GitSetting]) -> Option<String> {
    if let Some(command) = std::env::var_os("GIT_SSH_COMMAND") {
        return command.into_string().ok();
    }
    if let Some((_, command)) = access.iter().find(|(key, _)| key == "core.sshcommand") {
        return Some(command.to_string());
    }
    if let Some(command) = user_config().string("core.sshCommand") {
        return Some(command.to_string());
    }
    match std::env::var_os("GIT_SSH") {
        Some(_) => None,
        None => Some("ssh".into()),
    }
}

/// Whether the user's setup says anything about shared connections. In doubt, it does.
fn user_decides_sharing(words: &[String], url: &gix::Url) -> bool {
    let host = url.host().unwrap_or("");
    let destination = match url.user() {
        Some(user) => format!("{user}@{host}"),
        None => host.into(),
    };
    let query = Command::new(&words[0])
        .args(&words[1..])
        .args(["-G", "-v"])
        .args(url.port.map(|port| format!("-p{port}")))
        .args(["--", &destination])
        .stdin(Stdio::null())
        .output();
    let Ok(answer) = query else {
        return true;
    };
    let has_defaults = answer.stdout.contains_str("\ncontrolmaster false")
        && !answer.stdout.contains_str("\ncontrolpath ");
    if !has_defaults {
        return true;
    }
    // An explicit "no" looks just like the default there, so the command and the files that ssh
    // read are searched for one.
    let mut options = words.iter().map(|word| word.trim_start_matches("-o"));
    let lines = answer.stderr.lines();
    let mut files =
        lines.filter_map(|line| line.strip_prefix(b"debug1: Reading configuration data "));
    options.any(|option| forbids_sharing(option.as_bytes())) || files.any(file_forbids_sharing)
}

fn file_forbids_sharing(path: &[u8]) -> bool {
    match platform::read_regular(&platform::bytes_path(path.trim_end())) {
        Ok(Some(content)) => content.lines().any(forbids_sharing),
        Ok(None) => false,
        Err(_) => true,
    }
}

fn forbids_sharing(line: &[u8]) -> bool {
    let line = line.to_ascii_lowercase().replace("=", " ");
    matches!(
        line.fields().collect::<Vec<_>>()[..],
        [b"controlmaster", b"no" | b"false", ..] | [b"controlpath", b"none", ..]
    )
}

/// `None` if no folder will do, for whatever reason. Each push then makes its own connection.
fn socket(command: &str, remote: &Remote) -> Option<String> {
    let name = text::digest(format!("{command} {}", remote.url));
    let mut sockets =
        locations::sockets_named(&name).filter_map(|path| path.into_os_string().into_string().ok());
    sockets.find(|socket| !socket.contains([' ', '%', '"', '\'', '\\', '$']))
}
