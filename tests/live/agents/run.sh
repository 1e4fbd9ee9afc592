#!/usr/bin/env bash
# Runs real coding agents, and the MCP SDK's client, against a built claude-backup. Linux only.
# The models are mocks, and the tests have no network but loopback.
#
#   run.sh BINARY [TEST...]      a TEST is a name such as test_codex or test_mcp.Server.test_undo
#
# The test `binstall` runs only when it is named, and needs BINSTALL set to a cargo-binstall.
set -euo pipefail

if [ $# -lt 1 ] || [ ! -f "$1" ] || [ ! -x "$1" ]; then
  echo "usage: $0 BINARY [TEST...], where BINARY is a built claude-backup" >&2
  exit 2
fi
binary=$(realpath "$1")
shift
here=$(dirname "$(realpath "$0")")
cache=$(realpath -m "${XDG_CACHE_HOME:-$HOME/.cache}/claude-backup-live")
tools=$cache/agents-$(cat "$here/package.json" "$here/requirements.txt" | sha256sum | cut -c1-12)

install_system_packages() {
  local missing=() sudo=() pair
  for pair in git:git ip:iproute2 unshare:util-linux node:nodejs npm:npm ps:procps; do
    command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
}

install_tools() {
  echo "Installing the agents and the MCP SDK into $tools"
  rm -rf "$tools"
  mkdir -p "$tools/home"
  cp "$here/package.json" "$tools"
  # npm's versions disagree on whether install scripts run, so those that are needed are run here.
  (cd "$tools" && npm install --ignore-scripts --no-audit --no-fund --loglevel=error)
  (cd "$tools/node_modules/@anthropic-ai/claude-code" && env -i PATH="$PATH" HOME="$tools/home" node install.cjs)
  (cd "$tools/node_modules/opencode-ai" && env -i PATH="$PATH" HOME="$tools/home" node postinstall.mjs)
  python3 -m venv "$tools/venv"
  "$tools/venv/bin/pip" install --quiet --disable-pip-version-check -r "$here/requirements.txt"
  touch "$tools/complete"
}

PATH=$PATH:/usr/sbin:/sbin
install_system_packages
if [ ! -e "$tools/complete" ] || [ ! -x "$tools/venv/bin/python" ]; then
  install_tools
fi

scratch=$(mktemp -d -t claude-backup-live.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/bin"
ln -s "$(node -p process.execPath)" "$(command -v npm)" "$(command -v npx)" "$(command -v git)" "$(command -v ip)" "$scratch/bin"

# The PID namespace takes every worker and server with it when the tests end. Its first process is a
# shell, which reaps the orphans.
namespaces=(--net --pid --fork --kill-child --mount-proc)
[ "$(id -u)" = 0 ] || namespaces+=(--map-root-user)
cd "$here"
# shellcheck disable=SC2016 # The inner shell expands these.
unshare "${namespaces[@]}" env -i \
  PATH="$scratch/bin:/usr/bin:/bin" HOME="$scratch" TMPDIR="$scratch" LANG=C.UTF-8 \
  LIVE_BINARY="$binary" LIVE_AGENTS="$tools/node_modules/.bin" ${BINSTALL:+"LIVE_BINSTALL=$(realpath "$BINSTALL")"} \
  bash -c 'ip link set lo up && "$@"; exit $?' bash "$tools/venv/bin/python" -B -m unittest -v "$@" </dev/null 2>&1
