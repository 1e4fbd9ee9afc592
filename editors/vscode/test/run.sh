#!/usr/bin/env bash
# Packs the extension, and tests it in code-server and Chromium against a built claude-backup. Linux only.
# Needs `npm ci`, Debian, root or sudo, and micromamba. The tests have no network but loopback.
#
#   run.sh BINARY [FILE...]      a FILE is one of test/*.test.mjs, or test/benchmark.mjs
#
# With SCREENSHOTS set to a folder, views.test.mjs leaves a picture of each view there.
set -euo pipefail

if [ $# -lt 1 ] || [ ! -f "$1" ] || [ ! -x "$1" ]; then
  echo "usage: $0 BINARY [FILE...], where BINARY is a built claude-backup" >&2
  exit 2
fi
binary=$(realpath "$1")
shift
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- test/*.test.mjs

PATH=$PATH:/usr/sbin:/sbin
if ! command -v chromium >/dev/null || ! command -v ip >/dev/null; then
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core iproute2 >/dev/null
fi
editor=${XDG_CACHE_HOME:-$HOME/.cache}/claude-backup-live/code-server
[ -x "$editor/bin/code-server" ] ||
  micromamba create -y -q -p "$editor" --override-channels -c conda-forge code-server=4.114.0 >/dev/null

scratch=$(mktemp -d -t claude-backup-editor.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch"/{plain,bundled}
npm run --silent package >/dev/null
mv claude-backup-*[0-9].vsix "$scratch/plain"
target=$scratch/built/$(uname -m)-unknown-linux-gnu
mkdir -p "$target"
cp "$binary" "$target/claude-backup"
../../scripts/editor-packages.sh "$scratch/built" "$scratch/released" >/dev/null
mv "$scratch"/released/*-linux-*.vsix "$scratch/bundled"
(cd test/caller && npx vsce pack --no-dependencies --allow-missing-repository --skip-license \
  --out "$scratch/plain/caller.vsix" >/dev/null 2>&1)

# The PID namespace takes every worker and server with it when the tests end.
namespaces=(--net --pid --fork --kill-child --mount-proc)
[ "$(id -u)" = 0 ] || namespaces+=(--map-root-user)
# shellcheck disable=SC2016 # The inner shell expands these.
unshare "${namespaces[@]}" env -i PATH=/usr/bin:/bin:/usr/sbin HOME="$scratch" TMPDIR="$scratch" LANG=C.UTF-8 \
  LIVE_BINARY="$binary" LIVE_EDITOR="$editor/bin" LIVE_PACKAGES="$scratch" SCREENSHOTS="${SCREENSHOTS:-}" \
  bash -c 'ip link set lo up && "$@"; exit $?' bash \
  "$(node -p process.execPath)" --test --test-concurrency=1 --test-reporter=spec "$@" </dev/null
