#!/bin/sh
# Finds claude-backup and runs it: as the hook, unless other arguments are given.
# This runs around every tool call, so it starts no other process on its way to the binary.
root=${CLAUDE_PLUGIN_ROOT:-${0%/*}/..}
data=${CLAUDE_PLUGIN_DATA:-${XDG_DATA_HOME:-$HOME/.local/share}/claude-backup/plugin}
cargo_bin=${CARGO_HOME:-$HOME/.cargo}/bin
[ $# -gt 0 ] || set -- hook
export CLAUDE_BACKUP_PLUGIN="$root"

is_program() { [ -f "$1" ] && [ -x "$1" ]; }

is_program "$root/bin/claude-backup" && exec "$root/bin/claude-backup" "$@"
command -v claude-backup >/dev/null 2>&1 && exec claude-backup "$@"
is_program "$cargo_bin/claude-backup" && exec "$cargo_bin/claude-backup" "$@"

version='' built=''
[ -r "$root/.claude-plugin/plugin.json" ] && while read -r line; do
  case $line in *'"version"'*) version=${line#*\"version\"*\"} && version=${version%%\"*} ;; esac
done <"$root/.claude-plugin/plugin.json"
[ -r "$data/version" ] && read -r built <"$data/version"

# Succeeds if a build is under way. The lock outlives a failed build, which is tried again after an hour.
build_in_background() {
  cargo=$(command -v cargo) || cargo=$cargo_bin/cargo
  is_program "$cargo" && mkdir -p "$data" || return 1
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
  exec "$data/bin/claude-backup" "$@"
fi

if [ "$1" != hook ]; then
  echo "claude-backup is not installed. Run /agent-backup:setup" >&2
  exit 1
fi
# The hook for prompts prints nothing. `grep -c` reads all of the payload, as some agents require.
LC_ALL=C grep -ac '"hook_event_name": *"UserPromptSubmit"' >/dev/null && exit 0
config=${CLAUDE_BACKUP_CONFIG:-${CLAUDE_CONFIG_DIR:-$HOME/.claude}/backup-config.json}
[ -f "$config" ] && LC_ALL=C tr -d '\000\r\n\t ' <"$config" | LC_ALL=C grep -aq '"remote_url":"[^"]' || exit 0
next="Install Rust or a release archive of the plugin, then run /agent-backup:setup."
build_in_background && next="It is being built in the background, which takes some minutes. If this message stays, run /agent-backup:setup."
echo "{\"systemMessage\": \"claude-backup: NOTHING IS PROTECTED, because its binary is missing. $next\"}"
exit 0
