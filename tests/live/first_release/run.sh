#!/usr/bin/env bash
# Runs claude-backup beside version 0.1, which it builds from this repository's history. Needs Linux.
# Usage: run.sh BINARY [unittest options, such as -k PATTERN]. FIRST_RELEASE names a ready build of 0.1.
set -euo pipefail

LIVE_BINARY=$(realpath -e "${1:?usage: $0 BINARY [unittest options]}")
shift
cd "$(dirname "$0")"
if [ -z "${FIRST_RELEASE:-}" ]; then
  source=${XDG_CACHE_HOME:-$HOME/.cache}/claude-backup-live/first-release
  mkdir -p "$source"
  git -C ../../.. archive 527b6b4 | tar -x -C "$source"
  cargo build --locked --manifest-path "$source/Cargo.toml" --target-dir "$source/target"
  FIRST_RELEASE=$source/target/debug/claude-backup
fi
export LIVE_BINARY FIRST_RELEASE
exec python3 -B -m unittest discover -v "$@"
