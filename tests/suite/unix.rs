//! For the tests that need Unix: its shell, its signals, and modes that forbid reading.

use std::os::unix::process::CommandExt;

use crate::sandbox::{BINARY, Ran, Sandbox, finish};

impl Sandbox {
    pub fn with_bash(script: &str) -> Self {
        let sandbox = Self::with("");
        sandbox.bash(script);
        sandbox
    }

    pub fn try_bash(&self, script: &str) -> Ran {
        let mut command = self.command("bash");
        let script = format!("cb() {{ claude-backup \"$@\"; }}\n{script}");
        command.args(["-ec", &script]);
        finish(command, b"")
    }

    #[track_caller]
    pub fn bash(&self, script: &str) -> String {
        self.try_bash(script).exits(0).out.trim_end().into()
    }

    /// Runs a script as somebody to whom file permissions apply, even if the tests run as root.
    pub fn as_a_user(&self, script: &str) -> Ran {
        if self.bash("id -u") != "0" {
            return self.try_bash(script);
        }
        self.bash(&format!(
            "[ -e \"$ROOT/claude-backup\" ] || cp '{BINARY}' \"$ROOT\"; chown -R 65534 \"$ROOT\""
        ));
        let mut command = self.command("bash");
        command.uid(65534).gid(65534).args([
            "-ec",
            &format!("PATH=$ROOT:/usr/local/bin:/usr/bin:/bin; {script}"),
        ]);
        finish(command, b"")
    }

    /// The same with `cb`, and hands the sandbox back to the test's own user.
    pub fn with_modes(&self, script: &str) -> Ran {
        let ran = self.as_a_user(&format!("cb() {{ claude-backup \"$@\"; }}\n{script}"));
        self.bash(r#"chown -R "$(id -u)" "$ROOT""#);
        ran
    }
}
