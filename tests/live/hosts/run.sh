#!/usr/bin/env bash
# Runs claude-backup against real OpenSSH and Gitea servers on loopback. Needs Linux.
# Usage: run.sh BINARY [unittest options, such as -k PATTERN]
set -euo pipefail

if [ $# -lt 1 ] || [ ! -f "$1" ] || [ ! -x "$1" ]; then
  echo "usage: $0 BINARY [unittest options]" >&2
  exit 2
fi
binary=$(realpath "$1")
shift
gitea=${XDG_CACHE_HOME:-$HOME/.cache}/claude-backup-live/gitea
PATH=$PATH:/usr/sbin

if ! command -v sshd >/dev/null || ! command -v ssh >/dev/null; then
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -qq -y --no-install-recommends openssh-server openssh-client
fi
if [ ! -x "$gitea/bin/gitea" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "$0: micromamba is needed to install Gitea, and is not on PATH" >&2
    exit 1
  fi
  micromamba create -q -y -p "$gitea" -c conda-forge gitea
fi
ssh -V
"$gitea/bin/gitea" --version

cd "$(dirname "$0")"
LIVE_BINARY=$binary LIVE_GITEA=$gitea/bin/gitea exec python3 -B -m unittest discover -v "$@"
