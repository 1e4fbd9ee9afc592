#!/bin/sh
# shellcheck source-path=SCRIPTDIR/..
# Finds claude-backup and runs it: as the hook, unless other arguments are given.
# This runs around every tool call, so it starts no other process on its way to the binary.
root=${CLAUDE_PLUGIN_ROOT:-${0%/*}/..}
data=${CLAUDE_PLUGIN_DATA:-${XDG_DATA_HOME:-$HOME/.local/share}/claude-backup/plugin}
cargo_bin=${CARGO_HOME:-$HOME/.cargo}/bin
next='Run /agent-backup:setup.'
[ $# -gt 0 ] || set -- hook
export CLAUDE_BACKUP_PLUGIN="$root"

# A shell runs an empty file with success, which would let every command pass.
is_program() { [ -f "$1" ] && [ -s "$1" ] && [ -x "$1" ]; }

# An agent runs the command after any exit code but 2, so a hook's failure has to be answered here.
launch() {
  [ "$2" = hook ] || exec "$@"
  "$@" && exit 0
  code=$?
  . "$root/hooks/fallback.sh"
}

if [ -d "$root/binaries" ]; then
  . "$root/hooks/bundled.sh"
  pick_bundled ''
  is_program "$root/binaries/$bundled" && launch "$root/binaries/$bundled" "$@"
else
  is_program "$root/bin/claude-backup" && launch "$root/bin/claude-backup" "$@"
fi
folders=$PATH:
while [ -n "$folders" ]; do
  found=${folders%%:*}/claude-backup
  is_program "$found" && launch "$found" "$@"
  folders=${folders#*:}
done
is_program "$cargo_bin/claude-backup" && launch "$cargo_bin/claude-backup" "$@"

version='' built=''
[ -r "$root/.claude-plugin/plugin.json" ] && while read -r line; do
  case $line in *'"version"'*) version=${line#*\"version\"*\"} && version=${version%%\"*} ;; esac
done <"$root/.claude-plugin/plugin.json"
[ -r "$data/version" ] && read -r built <"$data/version"

# Succeeds if a build is under way. The lock outlives a failed build, which is tried again after an hour.
build_in_background() {
  cargo=$(command -v cargo) || cargo=$cargo_bin/cargo
  [ -f "$root/Cargo.toml" ] && is_program "$cargo" && mkdir -p "$data" || return 1
  lock=$data/building-$version
  find "$lock" -maxdepth 0 -mmin +60 -exec rmdir {} \; 2>/dev/null
  mkdir "$lock" 2>/dev/null || return 0
  # Forked twice, since the agent kills a hook's descendants.
  (
    (
      trap '' HUP TERM
      cd "$data" && "$cargo" install --locked --force --path "$root" --root "$data" --target-dir "$data/target" &&
        echo "$version" >"$data/version" && rm -rf "$data/target" "$lock"
    ) </dev/null >"$data/build.log" 2>&1 &
  )
}

if is_program "$data/bin/claude-backup"; then
  [ "$built" = "$version" ] || build_in_background
  launch "$data/bin/claude-backup" "$@"
fi

if [ "$1" != hook ]; then
  echo "claude-backup is not installed. Run /agent-backup:setup" >&2
  exit 1
fi
config=${CLAUDE_BACKUP_CONFIG:-${CLAUDE_CONFIG_DIR:-$HOME/.claude}/backup-config.json}
if [ -n "${CLAUDE_PLUGIN_OPTION_REMOTE:-}" ] ||
  { [ -f "$config" ] && LC_ALL=C tr -d '\000\r\n\t ' <"$config" | LC_ALL=C grep -aq '"remote_url":"[^"]'; }; then
  next="Install Rust or a release archive of the plugin, then run /agent-backup:setup."
  build_in_background && next="It is being built in the background, which takes some minutes. If this message stays, run /agent-backup:setup."
fi
code=127
. "$root/hooks/fallback.sh"
