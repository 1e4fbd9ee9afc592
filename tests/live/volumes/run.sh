#!/usr/bin/env bash
# Runs claude-backup on a volume that compares names as a Mac's does, and as root in a container. Needs Linux.
# Usage: run.sh BINARY [unittest options, such as -k PATTERN]
set -euo pipefail

if [ $# -lt 1 ] || [ ! -f "$1" ] || [ ! -x "$1" ]; then
  echo "usage: $0 BINARY [unittest options]" >&2
  exit 2
fi
binary=$(realpath "$1")
shift

as_root=(env DEBIAN_FRONTEND=noninteractive)
[ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
if ! /usr/bin/python3 -c 'import fusepy' 2>/dev/null || ! command -v fusermount >/dev/null; then
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -qq -y --no-install-recommends fuse3 python3-fusepy
fi

cd "$(dirname "$0")"
# In a namespace of its own, no mount outlives the run.
exec "${as_root[@]}" LIVE_BINARY="$binary" unshare --mount python3 -B -m unittest discover -v "$@"
