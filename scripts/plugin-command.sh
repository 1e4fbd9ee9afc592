#!/bin/sh
# shellcheck source-path=SCRIPTDIR/..
# This is bin/claude-backup on the plugin's branch, which Claude Code puts on the PATH of its Bash tool.
root=${0%/*}/..
. "$root/hooks/bundled.sh"
pick_bundled ''
if [ -z "$bundled" ]; then
  echo "claude-backup: the plugin has no binary for this system. Build it from source, with cargo install." >&2
  exit 127
fi
CLAUDE_BACKUP_PLUGIN=$root exec "$root/binaries/$bundled" "$@"
