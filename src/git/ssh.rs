//! The SSH command for a transfer: it never prompts, and shares one connection between pushes.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;

use super::Remote;
use crate::config::locations;
use crate::{platform, text};

/// A socket's path may have 104 bytes on macOS, and ssh adds 17 while it creates one.
const LONGEST_SOCKET: usize = 86;

/// What to set `GIT_SSH_COMMAND` to. `None` leaves git with the user's own choice.
pub fn command(remote: &Remote) -> Option<String> {
    let url = gix::url::parse(remote.url.as_bytes().as_bstr())
        .ok()
        .filter(|url| url.scheme == gix::url::Scheme::Ssh)?;
    let own = match std::env::var_os("GIT_SSH_COMMAND") {
        Some(command) => Some(command.into_string().ok()?),
        None => super::user_config()
            .string("core.sshCommand")
            .map(|command| command.to_string()),
    };
    if own.is_none() && std::env::var_os("GIT_SSH").is_some() {
        return None;
    }
    let base = own.unwrap_or("ssh".into());
    let words = shell_words::split(&base).ok()?;
    // Any other program cannot prompt either, having no terminal and no askpass.
    if Path::new(words.first()?).file_stem()? != "ssh" || base.contains([';', '|', '&', '#']) {
        return None;
    }
    // The first value given for an option wins, so the user's own stay in force.
    let mut options = vec!["BatchMode=yes".to_string(), "ServerAliveInterval=10".into()];
    if !platform::IS_WINDOWS && !decides_sharing(&words, &url) {
        let name = text::digest(format!("{base} {}", remote.url));
        options.extend(socket(&name).into_iter().flat_map(|socket| {
            [
                "ControlMaster=auto".into(),
                "ControlPersist=90".into(),
                format!("ControlPath={socket}"),
            ]
        }));
    }
    Some(format!(
        "{base} {}",
        shell_words::join(options.iter().flat_map(|option| ["-o", option]))
    ))
}

fn decides_sharing(words: &[String], url: &gix::Url) -> bool {
    let user = url
        .user()
        .map(|user| format!("{user}@"))
        .unwrap_or_default();
    let mut query = Command::new(&words[0]);
    query
        .args(&words[1..])
        .args(["-G", "-v"])
        .args(url.port.map(|port| format!("-p{port}")));
    let Ok(found) = query
        .arg("--")
        .arg(format!("{user}{}", url.host().unwrap_or_default()))
        .stdin(Stdio::null())
        .output()
    else {
        return true;
    };
    // An explicit "no" looks just like the default there, so the files that ssh read are searched for one.
    let says_no = |line: &[u8]| {
        let line = line.to_ascii_lowercase().replace("=", " ");
        matches!(
            line.fields().collect::<Vec<_>>()[..],
            [b"controlmaster", b"no" | b"false", ..] | [b"controlpath", b"none", ..]
        )
    };
    let files = found
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix(b"debug1: Reading configuration data "));
    let mut contents = files
        .filter_map(|file| platform::read_regular(&platform::bytes_path(file.trim_end())).ok()?);
    !found.stdout.contains_str("\ncontrolmaster false")
        || found.stdout.contains_str("\ncontrolpath ")
        || words
            .iter()
            .any(|word| says_no(word.trim_start_matches("-o").as_bytes()))
        || contents.any(|content| content.lines().any(says_no))
}

fn socket(name: &str) -> Option<String> {
    let data = locations::data_dir().ok()?;
    let short = format!("cb-{}", text::digest(platform::path_bytes(&data)));
    let usable = |folder: PathBuf| {
        let socket = folder.join(name).into_os_string().into_string().ok()?;
        let is_plain =
            socket.len() <= LONGEST_SOCKET && !socket.contains([' ', '%', '"', '\'', '\\', '$']);
        is_plain.then(|| platform::create_private_dir(&folder).ok())??;
        let is_private = platform::lstat(&folder).ok()?.permissions() == 0o700;
        (is_private && platform::is_ours(&folder.symlink_metadata().ok()?)).then_some(socket)
    };
    [
        data.join("ssh"),
        std::env::temp_dir().join(&short),
        Path::new("/tmp").join(&short),
    ]
    .into_iter()
    .find_map(usable)
}
