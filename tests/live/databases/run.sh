#!/usr/bin/env bash
# Runs claude-backup against a real PostgreSQL on loopback, a busy SQLite writer, and XFS. Needs Linux.
# Usage: [SNAPSHOTS=200] run.sh BINARY [unittest options, such as -k PATTERN]
set -euo pipefail

if [ $# -lt 1 ] || [ ! -f "$1" ] || [ ! -x "$1" ]; then
  echo "usage: $0 BINARY [unittest options]" >&2
  exit 2
fi
binary=$(realpath "$1")
shift
PATH=$PATH:/usr/sbin

packages=()
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || packages+=(postgresql)
command -v mkfs.xfs >/dev/null || packages+=(xfsprogs)
if [ ${#packages[@]} -gt 0 ]; then
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -qq -y --no-install-recommends "${packages[@]}"
fi
initdb=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1)
# The programs themselves come first, since Debian's wrappers look for this machine's own clusters.
PATH=$(dirname "$initdb"):$PATH
postgres --version
python3 -c 'import sqlite3; print("SQLite", sqlite3.sqlite_version)'

cd "$(dirname "$0")"
LIVE_BINARY=$binary exec python3 -B -m unittest discover -v "$@"
